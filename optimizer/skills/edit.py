"""Put a candidate's texts into a collection, and say which texts cannot be written."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from optimizer.core.collection import Candidate, Collection, Skill, SkillMap, Slot
from optimizer.core.text import one_line
from optimizer.skills.frontmatter import read_frontmatter
from optimizer.skills.lines import splice
from optimizer.skills.maps.lines import MAX_LINE_CHARS, names_only, readings
from optimizer.skills.maps.new_router import with_router

MAX_DESCRIPTION_CHARS = 1024
_LINK_ADDRESS = re.compile(r"\]\(([^)\s]+)")
_OPENS_BLOCK = re.compile(r"[#>+|\\│├└─]|[-*•](?:\s|-|$)|\d+[.)]\s|\[[ xX]\]|~~~|\[[^\]]*\]:")


def with_candidate(collection: Collection, candidate: Candidate) -> Collection:
    """The collection as a host would see it after the edits.

    `sources` and the slots' spans still describe the files on disk, so diffs are made from the
    original collection.
    """
    changed = {
        slot.id: slot.model_copy(update={"text": text})
        for slot_id, text in candidate.items()
        if (slot := collection.slot_by_id[slot_id]).text != text
    }
    if not changed:
        return collection
    slots = tuple(changed.get(slot.id, slot) for slot in collection.slots)
    descriptions = {s.skill: s.text for s in changed.values() if s.kind in ("description", "agent")}
    skills = tuple(
        skill.model_copy(update={"description": descriptions[skill.name]})
        if skill.name in descriptions
        else skill
        for skill in collection.skills
    )
    edited = collection.model_copy(update={"slots": slots, "skills": skills})
    if files := {slot.file for slot in changed.values() if slot.kind in ("route", "index")}:
        edited = _with_goals(edited, files)
    for slot in changed.values():
        if slot.kind == "new_file":
            edited = with_router(edited, slot)
    return edited


def text_problem(slot: Slot, text: str) -> str | None:
    """Why this text cannot safely be written to this slot, as words that follow "The text"."""
    if not text.strip():
        return "is empty"
    if slot.kind == "new_file":
        return None
    if len(text.splitlines()) > 1 or text != text.strip():
        return "must be one line, with no blank space around it"
    for character in text:
        category = unicodedata.category(character)
        if category in ("Cc", "Cs") or character in "\ufeff\ufffe\uffff":
            return f"holds the control character U+{ord(character):04X}"
    if slot.kind in ("route", "index"):
        return _goal_problem(slot, text)
    if len(text) > MAX_DESCRIPTION_CHARS:
        return f"has {len(text):,} characters, and Codex cuts at {MAX_DESCRIPTION_CHARS:,}"
    if "---" in text:
        return "holds `---`, which Claude Code takes for the end of the frontmatter"
    if "<" in text or ">" in text:
        return "holds an angle bracket (< or >), which Claude Code shows escaped"
    return None


def _goal_problem(slot: Slot, text: str) -> str | None:
    if text == slot.text:
        return None
    if lost := set(_LINK_ADDRESS.findall(slot.text)) - set(_LINK_ADDRESS.findall(text)):
        return f"drops the link to {min(lost)}"
    if _leaves_markdown_open(text):
        return "leaves Markdown open (a backtick, `**` or a comment)"
    if text.endswith("\\"):
        return "ends with a backslash"
    if len(text) > MAX_LINE_CHARS // 2:
        return f"is longer than {MAX_LINE_CHARS // 2:,} characters, too long for a map's line"
    return _shape_problem(slot, text)


def _leaves_markdown_open(text: str) -> bool:
    return bool(text.count("`") % 2 or text.count("**") % 2) or "```" in text or "<!--" in text


def _shape_problem(slot: Slot, text: str) -> str | None:
    """Why the map's line would no longer read as it did."""
    if re.search(r"(?<!\\)\|", text) and (slot.around is None or "|" not in slot.text):
        return "holds `|`, which would start a new table cell"
    if any(each.mark or each.name.islower() for each in names_only(text)[:1]) and " " not in text:
        return "would be read as a skill's name, not as a goal"
    if slot.around is None:
        return None
    if not slot.around[0] and _OPENS_BLOCK.match(text):
        return "starts with a Markdown marker"
    if _line_shape(slot.around, text) != _line_shape(slot.around, slot.text):
        return "would change which part of the line names the skill; use plain words, no arrows"
    return None


def _line_shape(around: tuple[str, str], goal: str) -> list[object]:
    """The names in each reading of the line, up to the one in which `goal` is the goal."""
    before, after = around
    shape: list[object] = []
    for reading in readings(before + goal + after):
        if (reading.start, reading.end) == (len(before), len(before) + len(goal)):
            return [*shape, reading.mentions]
        # A capitalised first word, as in "Invoices: `ledger`", is no skill's name.
        shape += [mention for mention in reading.mentions if mention.name.islower()]
    return []


def _with_goals(collection: Collection, files: set[Path]) -> Collection:
    changes = defaultdict[Path, list[tuple[int, int, str]]](list)
    for slot in collection.slots:
        is_goal = slot.file in files and slot.kind in ("route", "index")
        if is_goal and slot.text != one_line(collection.sources[slot.file][slot.start : slot.end]):
            changes[slot.file].append((slot.start, slot.end, slot.text))
    texts = {file: splice(collection.sources[file], changes[file]) for file in files}

    def with_body(skill: Skill) -> Skill:
        text = texts[skill.path]
        body = text[read_frontmatter(text, skill.path).body_start :]
        return skill.model_copy(update={"body": body})

    def with_routes(found: SkillMap) -> SkillMap:
        routes = tuple(
            route.model_copy(update={"goal": collection.slot_by_id[route.slot].text})
            if route.slot
            else route
            for route in found.routes
        )
        return found.model_copy(update={"routes": routes})

    return collection.model_copy(
        update={
            "skills": tuple(with_body(s) if s.path in files else s for s in collection.skills),
            "maps": tuple(with_routes(m) if m.file in files else m for m in collection.maps),
            "instructions": tuple(
                file.model_copy(update={"text": texts[file.path]}) if file.path in files else file
                for file in collection.instructions
            ),
        }
    )
