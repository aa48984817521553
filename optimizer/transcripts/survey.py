"""From saved conversations to each skill's counts, and the queries for review."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from optimizer.core.collection import Collection, Skill
from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_QUERY_CHARS
from optimizer.transcripts.masking import mask_prompt
from optimizer.transcripts.saved import ReadCounts, SavedConversations
from optimizer.transcripts.similarity import group_alike, near_prompts
from optimizer.transcripts.usage import Evidence, LoadCounts

_MOST_ROWS: dict[Evidence, int] = {"asked_by_hand": 50, "loaded": 30, "near": 20}
"""For one skill: as many as a person will read."""
_MOST_GROUPED = 2_000
_SECONDS_A_DAY = 86_400


class SkillUse(NamedTuple):
    name: str
    loads: int
    """Turns in which the agent chose it."""
    by_hand: int
    """Turns in which the user asked for it."""


class ReviewRow(NamedTuple):
    query: str
    skill: str
    should_trigger: bool | None
    evidence: Evidence
    seen: int
    """The prompts that the row stands for."""


@dataclass(frozen=True)
class TranscriptSurvey:
    skills: list[SkillUse]
    rows: list[ReviewRow]
    reading: ReadCounts
    left_out: int
    no_room: int


def survey(
    collection: Collection,
    names: Sequence[str],
    *,
    project: Path,
    source: Path | None = None,
    days: float | None = None,
) -> TranscriptSurvey:
    """`names` are the skills to report on; with none, those that the collection was read for."""
    skills = [skill for skill in collection.skills if skill.kind == "skill"]
    reported = _reported(skills, names or ([collection.focus] if collection.focus else []))
    since = 0.0 if days is None else time.time() - days * _SECONDS_A_DAY
    saved = SavedConversations(project, source, since)
    usage = LoadCounts(skills, since)
    for turns in saved:
        usage.add(turns)
    return TranscriptSurvey(
        skills=[SkillUse(s.name, usage.loads[s.name], usage.by_hand[s.name]) for s in reported],
        rows=list(_rows(usage, skills, reported)),
        reading=saved.reading,
        left_out=usage.left_out,
        no_room=usage.loaded.no_room + usage.missed.no_room + usage.unclaimed.no_room,
    )


def _reported(skills: list[Skill], names: Sequence[str]) -> list[Skill]:
    known = [skill.name for skill in skills]
    for name in names:
        if name not in known:
            raise InputError(f"No skill is named {name!r}. There are: {', '.join(known[:20])}.")
    return [skill for skill in skills if skill.name in names or not names]


def _rows(usage: LoadCounts, skills: list[Skill], reported: list[Skill]) -> Iterator[ReviewRow]:
    # No description can make an agent choose a skill that is for use by hand only.
    automatic = [skill for skill in skills if not skill.manual_only]
    missed, loaded = usage.missed.by_skill, usage.loaded.by_skill
    unclaimed = usage.unclaimed.by_skill[""]
    examples = {skill.name: [*missed[skill.name], *loaded[skill.name]] for skill in automatic}
    near = near_prompts(list(unclaimed), automatic, examples)
    for name in (skill.name for skill in reported if not skill.manual_only):
        prompts: dict[Evidence, Counter[str]] = {
            "asked_by_hand": missed[name],
            "loaded": loaded[name],
            "near": Counter({text: unclaimed[text] for text in near.get(name, ())}),
        }
        rows: dict[str, ReviewRow] = {}
        for evidence, counts in prompts.items():
            for row in _grouped(counts, name, evidence):
                rows.setdefault(row.query.casefold(), row)
        yield from rows.values()


def _grouped(counts: Counter[str], skill: str, evidence: Evidence) -> Iterator[ReviewRow]:
    """The largest groups, or the nearest of the near ones, each as its commonest prompt."""
    groups = group_alike(list(counts)[:_MOST_GROUPED])
    sized = [(sum(counts[text] for text in group), group) for group in groups]
    label = None
    if evidence != "near":
        sized.sort(key=lambda pair: -pair[0])
        label = True
    for seen, group in sized[: _MOST_ROWS[evidence]]:
        query = mask_prompt(max(group, key=counts.__getitem__))
        yield ReviewRow(query[:MAX_QUERY_CHARS], skill, label, evidence, seen)
