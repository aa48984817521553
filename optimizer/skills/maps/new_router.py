"""Draft a router for a collection that has none, from its skills' own words."""

import json
import os
import re
from collections import Counter
from pathlib import Path

from optimizer.core.collection import Candidate, Collection, Skill, Slot
from optimizer.core.errors import InputError
from optimizer.core.text import one_line
from optimizer.skills.frontmatter import read_frontmatter
from optimizer.skills.maps.routes import RouteTargets, read_named_map

_DESCRIPTION_CHARS = 600
_GOAL_CHARS = 300
_STOCK_OPENING = re.compile(r"(?i)^use (this skill |this |it )?(to|for|when(ever)?) (?=\S)")
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?])\s+(?=[A-Z])|(?<=。)")
_SAYS_WHEN = re.compile(r"(?i)(use|trigger|invoke|load)\b.{0,30}\b(when|for|if)")
_BODY = """
# {title}

Find the row that matches what the user wants, then load that skill and follow it.
If several rows match, load each of their skills. If none does, carry on without one.

## Skill map

| Goal | Skill |
|---|---|
{rows}
"""


def draft_router(collection: Collection) -> tuple[Collection, Candidate]:
    """The collection with an empty slot for a new router, and the candidate that fills it."""
    if collection.routers:
        raise InputError(
            f"{collection.root}: `{min(collection.routers)}` is already a router. "
            "Leave out --draft-router to tune its map."
        )
    skills = [s for s in collection.skills if s.kind == "skill" and not s.manual_only]
    if len(skills) < 2:
        raise InputError(
            f"{collection.root}: a router needs at least two skills to lead to. "
            "Name a folder of skills, or leave out --draft-router."
        )
    folder = Counter(skill.path.parent.parent for skill in skills).most_common(1)[0][0]
    family = _family(skills)
    name = _free_name(f"{family}-overview" if family else "skills-overview", collection, folder)
    slot = Slot(
        id=f"{name}:new_file", kind="new_file", skill=name, text="", file=folder / name / "SKILL.md"
    )
    description = json.dumps(_description(family, skills), ensure_ascii=False)
    rows = "\n".join(f"| {_goal(skill)} | `{skill.name}` |" for skill in skills)
    body = _BODY.format(title=name.replace("-", " ").capitalize(), rows=rows)
    text = f"---\nname: {name}\ndescription: {description}\n---\n{body}"
    return collection.model_copy(update={"slots": (*collection.slots, slot)}), {slot.id: text}


def with_router(collection: Collection, slot: Slot) -> Collection:
    """The collection with the router that a `new_file` slot holds, or without it if empty."""
    skills = [skill for skill in collection.skills if skill.path != slot.file]
    maps = [found for found in collection.maps if found.file != slot.file]
    if slot.text:
        front = read_frontmatter(slot.text, slot.file)
        beside = (s.plugin for s in skills if s.path.parent.parent == slot.file.parent.parent)
        router = Skill(
            name=slot.skill,
            description=front.fields["description"].value,
            path=slot.file,
            body=slot.text[front.body_start :],
            plugin=next(beside, None),
        )
        skills = sorted([*skills, router], key=lambda skill: skill.name)
        if found := read_named_map(slot.text, slot.file, router, RouteTargets(skills)):
            # The whole file is one slot, so its lines are not slots of their own.
            routes = tuple(route.model_copy(update={"slot": None}) for route in found.map.routes)
            maps.append(found.map.model_copy(update={"routes": routes}))
    return collection.model_copy(update={"skills": tuple(skills), "maps": tuple(maps)})


def _family(skills: list[Skill]) -> str:
    """What the skills have in common: the first word of most names, or their plugin."""
    prefix, count = Counter(skill.name.split("-")[0] for skill in skills).most_common(1)[0]
    family = prefix if count > len(skills) / 2 else skills[0].plugin or ""
    return re.sub(r"[^a-z0-9]+", "-", family.lower())[:40].strip("-")


def _free_name(name: str, collection: Collection, folder: Path) -> str:
    free, number = name, 1
    while free in collection.by_name or os.path.lexists(folder / free):
        number += 1
        free = f"{name}-{number}"
    return free


def _description(family: str, skills: list[Skill]) -> str:
    opening = f"Entry point for {family or 'these'} skills. Use first when a request involves "
    closing = ". Picks the right specialised skill for the goal and loads it."
    topics: list[str] = []
    room = _DESCRIPTION_CHARS - len(opening) - len(closing)
    for skill in skills:
        topic = " ".join(re.findall(r"[^\W_]+", skill.name.removeprefix(f"{family}-")))
        room -= len(topic) + 2
        if room < 0:
            topics.append("related work")
            break
        topics.append(topic)
    return f"{opening}{', '.join(topics[:-1])} or {topics[-1]}{closing}"


def _goal(skill: Skill) -> str:
    """What the skill does and, if its description says so briefly, when to use it."""
    first, *rest = _SENTENCE_END.split(one_line(skill.description))
    when = [] if _SAYS_WHEN.match(first) else list(filter(_SAYS_WHEN.match, rest))
    goal = _STOCK_OPENING.sub("", first)
    if when and len(goal) + len(when[0]) < _GOAL_CHARS:
        goal += f" {when[0]}"
    return (goal[:1].upper() + goal[1:]).replace("|", "\\|")
