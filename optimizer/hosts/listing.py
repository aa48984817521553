"""What each agent shows its model of a collection, as pure functions."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence

from optimizer.model.collection import Collection, Listed, Skill

CLAUDE_BUDGET = 30_000
"""Characters, for the models that have a window of a million tokens."""
CODEX_BUDGET = 5_440
"""Tokens, for the default model."""

CLAUDE_ENTRY_CHARS = 1_536
_CLAUDE_BUILT_IN_CHARS = 6_315
CODEX_ENTRY_CHARS = 1_024
_CODEX_BYTES_PER_TOKEN = 4
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
# Bytes of the line without its description, and characters of the description.
_CODEX_BUILT_INS = ((41, 570), (47, 624), (51, 106), (55, 225))


def listing_for(
    rule: str | None, collection: Collection, budget: int | None = None, *, built_ins: bool = False
) -> tuple[Listed, ...]:
    """The skills that an agent lists, in its order, and then the subagents.

    `rule` is an agent's name, or None for all but the manual-only skills, whole. The agent's
    built-in skills take their share of its default budget. A `budget` that is given goes to the
    collection and its catalog alone, unless `built_ins` is set.
    """
    offered = [s for s in (*collection.skills, *collection.catalog) if is_offered(s, rule)]
    if rule is None:
        return tuple(_whole(skill, full_text(skill)) for skill in offered)
    skills = [skill for skill in offered if skill.kind == "skill"]
    built_ins = built_ins or budget is None
    if rule == "claude-code":
        listed = _claude_listing(skills, _claude_room(skills, budget, built_ins))
    elif rule == "codex":
        listed = _codex_listing(skills, budget or CODEX_BUDGET, built_ins)
    else:
        skills.sort(key=lambda skill: skill.name.lower())  # Gemini CLI keeps no fixed order
        listed = [_whole(skill, skill.description) for skill in skills]
    return (*listed, *(_whole(s, s.description) for s in offered if s.kind == "agent"))


def description_room(rule: str, collection: Collection, budget: int | None = None) -> int:
    """Characters of description that the own skills can have together, with all shown whole.

    The catalog keeps its descriptions. Text is taken to be ASCII: wider characters cost more.
    """
    own, others = (
        [skill for skill in skills if skill.kind == "skill" and is_offered(skill, rule)]
        for skills in (collection.skills, collection.catalog)
    )
    if rule == "claude-code":
        room = _claude_room([*own, *others], budget, budget is None)
        room -= sum(_claude_cost(_claude_text(skill)) for skill in others)
        room -= sum(_claude_cost(f" - {s.when_to_use}" if s.when_to_use else "") for s in own)
    elif rule == "codex":
        lines = [_codex_line(skill) for skill in others]
        lines += _codex_built_in_lines() if budget is None else []
        tokens = (budget or CODEX_BUDGET) - sum(_tokens(bare, text) for bare, text in lines)
        # Each line has a space after its description, and is rounded up to a whole token.
        room = tokens * _CODEX_BYTES_PER_TOKEN
        room -= sum(_codex_line(skill)[0] + _CODEX_BYTES_PER_TOKEN for skill in own)
    else:
        raise ValueError(f"{rule} has no listing budget")
    return max(room, 0)


def entry_cost(rule: str, skill: Skill) -> int:
    """What a skill takes of the budget when shown whole: characters, or tokens for Codex."""
    if rule == "codex":
        return _tokens(*_codex_line(skill))
    return _width(_claude_label(skill)) + len("- \n") + _claude_cost(_claude_text(skill))


def is_offered(skill: Skill, rule: str | None) -> bool:
    """Whether the agent lets its model choose this skill at all."""
    if rule is None:
        return not skill.manual_only
    if skill.manual_only and not skill.hidden_on:
        return rule not in ("claude-code", "codex")
    return rule not in skill.hidden_on


def full_text(skill: Skill) -> str:
    return f"{skill.description} - {skill.when_to_use}" if skill.when_to_use else skill.description


def bare_name(skill: Skill) -> str:
    """The name without its plugin."""
    return skill.name.removeprefix(f"{skill.plugin}:") if skill.plugin else skill.name


def qualified(skill: Skill, name: str) -> str:
    return f"{skill.plugin}:{name}" if skill.plugin else name


def _whole(skill: Skill, text: str) -> Listed:
    return Listed(name=skill.name, shown=text, state="whole")


def _shown(skill: Skill, shown: str, text: str) -> Listed:
    if shown == text:
        return _whole(skill, text)
    return Listed(name=skill.name, shown=shown, state="cut" if shown else "hidden")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _claude_listing(skills: Sequence[Skill], room: int) -> list[Listed]:
    """Descriptions are kept whole, in order, wherever they still fit."""
    listed = []
    for skill in sorted(skills, key=_claude_order):
        shown = _claude_text(skill)
        cost = _claude_cost(shown)
        if cost <= room:
            room -= cost
        else:
            shown = ""
        listed.append(_shown(skill, shown, _claude_line(skill)))
    return listed


def _claude_order(skill: Skill) -> tuple[str, str, str]:
    """Plugins last, and names as in a dictionary: punctuation first, and case only for ties."""
    folder = skill.folder or bare_name(skill)
    return skill.plugin or "", folder.lower().replace("_", " "), folder.swapcase()


def _claude_room(skills: Sequence[Skill], budget: int | None, built_ins: bool) -> int:
    names = sum(_width(_claude_label(skill)) + len("- \n") for skill in skills) - 1
    return (budget or CLAUDE_BUDGET) - names - (_CLAUDE_BUILT_IN_CHARS if built_ins else 0)


def _claude_label(skill: Skill) -> str:
    name = bare_name(skill)
    if skill.folder and skill.folder != name:
        return f"{qualified(skill, skill.folder)} ({qualified(skill, name)})"
    return qualified(skill, name)


def _claude_line(skill: Skill) -> str:
    return " ".join(full_text(skill).strip().splitlines())


def _claude_text(skill: Skill) -> str:
    text = _claude_line(skill)
    return text if len(text) <= CLAUDE_ENTRY_CHARS else text[: CLAUDE_ENTRY_CHARS - 1] + "…"


def _claude_cost(text: str) -> int:
    return _width(text.replace("<", "&lt;").replace(">", "&gt;")) + len(": ")


def _width(text: str) -> int:
    """Terminal columns, which is what Claude Code counts."""
    others = _NOT_ASCII.findall(text)
    narrow = len(text) - len(others)
    return narrow + sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in others
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )


def _codex_listing(skills: Sequence[Skill], budget: int, built_ins: bool) -> list[Listed]:
    """Every description loses its tail; if even the names do not fit, the last are dropped."""
    ordered = sorted(skills, key=lambda s: (s.plugin is not None, qualified(s, bare_name(s))))
    first = _codex_built_in_lines() if built_ins else []
    shown = _share_tokens([*first, *map(_codex_line, ordered)], budget)[len(first) :]
    return [
        _shown(skill, text, _one_line(skill.description))
        for skill, text in zip(ordered, shown, strict=True)
        if text is not None
    ]


def _codex_built_in_lines() -> list[tuple[int, str]]:
    return [(bare, "x" * length) for bare, length in _CODEX_BUILT_INS]


def _codex_line(skill: Skill) -> tuple[int, str]:
    """The bytes of a skill's line without its description, and that description."""
    name = bare_name(skill)
    folder = (f"{skill.plugin}/skills/" if skill.plugin else "") + (skill.folder or name)
    bare = f"- {qualified(skill, name)}: (file: r0/{folder}/SKILL.md)\n"
    text = _one_line(skill.description)
    if len(text) > CODEX_ENTRY_CHARS:
        text = text[: CODEX_ENTRY_CHARS - 3] + "..."
    return _bytes(bare), text


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def _tokens(bare: int, text: str) -> int:
    return -(-(bare + _bytes(text) + bool(text)) // _CODEX_BYTES_PER_TOKEN)


def _share_tokens(lines: Sequence[tuple[int, str]], budget: int) -> Sequence[str | None]:
    """The text that each line keeps, or None for a line that is dropped."""

    def total(length: int) -> int:
        return sum(_tokens(bare, text[:length]) for bare, text in lines)

    if total(CODEX_ENTRY_CHARS) <= budget:
        return [text for _, text in lines]
    if total(0) > budget:
        kept: list[str | None] = []
        for bare, _ in lines:
            fits = _tokens(bare, "") <= budget
            budget -= _tokens(bare, "") if fits else 0
            kept.append("" if fits else None)
        return kept
    # Codex deals out one character a line in turn. Skip the rounds in which every line gets one.
    common = bisect_right(range(CODEX_ENTRY_CHARS), budget, key=total) - 1
    left = budget - total(common)
    shown = [text[:common] for _, text in lines]
    growing = list(range(len(lines)))
    while growing:
        grown = []
        for index in growing:
            bare, text = lines[index]
            longer = text[: len(shown[index]) + 1]
            step = _tokens(bare, longer) - _tokens(bare, shown[index])
            if longer != shown[index] and step <= left:
                shown[index], left = longer, left - step
                grown.append(index)
        growing = grown
    return shown
