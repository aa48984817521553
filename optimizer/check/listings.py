"""What each agent's listing keeps of each description."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from optimizer.hosts import listing
from optimizer.model.collection import Collection, Listed, Skill
from optimizer.skills.finding import Finding

OPENING_CHARS = 60
_CLAUDE_200K_BUDGET = 8_000
_ENTRY_CHARS = {"claude-code": listing.CLAUDE_ENTRY_CHARS, "codex": listing.CODEX_ENTRY_CHARS}
# The leading words that any skill could start with.
_FILLER = re.compile(
    r"(?i)(?:(?:an?|any|asks?|asking|be|helps?|if|is|it|needs?|or|requests?|says|should|skill"
    r"|someone|the|this|to|used?|users?|wants?|when(?:ever)?|you)(?: |$))*"
)


class View(NamedTuple):
    """One agent's listing, at one budget."""

    label: str
    rule: str
    budget: int | None
    unit: Literal["characters", "tokens"] | None
    built_ins: bool = True


class Kept(NamedTuple):
    state: Literal["whole", "cut", "hidden", "not_listed"]
    chars: int
    cost: int | None
    """What the whole entry takes of the budget, in the view's unit."""


def views_for(rule: str | None, budget: int | None) -> list[View]:
    """A budget that the user gives is the chosen agent's, and goes to these skills alone."""
    views = [
        View("claude-code", "claude-code", listing.CLAUDE_BUDGET, "characters"),
        View("claude-code-200k", "claude-code", _CLAUDE_200K_BUDGET, "characters"),
        View("codex", "codex", listing.CODEX_BUDGET, "tokens"),
        View("gemini", "gemini", None, None),
        View("opencode", "opencode", None, None),
    ]
    if budget:
        chosen = next(view for view in views if view.label == (rule or "claude-code"))
        return [chosen._replace(budget=budget, built_ins=False)]
    return [view for view in views if rule in (None, view.rule)]


def kept_by(view: View, collection: Collection, skills: Sequence[Skill]) -> dict[str, Kept]:
    entries = listing.listing_for(view.rule, collection, view.budget, built_ins=view.built_ins)
    listed = {entry.name: entry for entry in entries}
    return {skill.name: _kept(view, skill, listed.get(skill.name)) for skill in skills}


def opening(skill: Skill) -> str:
    return " ".join(skill.description.split())[:OPENING_CHARS]


def overflow_findings(
    view: View, kept: dict[str, Kept], collection: Collection
) -> Iterator[Finding]:
    """One finding a listing, at the first description that suffers: the cause is shared."""
    skills = [collection.by_name[name] for name in kept]
    offered = [skill for skill in skills if listing.is_offered(skill, view.rule)]
    losing = [skill for skill in offered if kept[skill.name].state != "whole"]
    crowded = [s for s in losing if kept[s.name].chars < _ENTRY_CHARS[view.rule]]
    for skill in losing:
        # A description that is too long by itself breaks the specification, and is reported so.
        if view.label == "claude-code" and skill.when_to_use and kept[skill.name].state == "cut":
            message = (
                f"Claude Code shows {kept[skill.name].chars:,} of the "
                f"{len(listing.full_text(skill)):,} characters of `description` and `when_to_use`."
            )
            yield _finding(collection, skill, "entry-cut", message, "Shorten `when_to_use`.")
    if crowded:
        effect = "cuts the tail of" if view.rule == "codex" else "shows only the name for"
        if any(kept[skill.name].state == "not_listed" for skill in crowded):
            effect = "drops or shows only the name for"
        named = ", ".join(f"`{skill.name}`" for skill in crowded[:3]) + ", ..." * (len(crowded) > 3)
        message = (
            f"The {view.label} listing overflows its budget of {view.budget:,} {view.unit}: it "
            f"{effect} {len(crowded):,} of {len(offered):,} checked ({named})."
        )
        remedy = "Shorten the descriptions with --total-chars, or install fewer skills."
        yield _finding(collection, crowded[0], "listing-overflow", message, remedy)


def opening_findings(collection: Collection, skills: Sequence[Skill]) -> Iterator[Finding]:
    remedy = "Put what sets this skill apart first: a crowded listing cuts the rest."
    first: dict[str, Skill] = {}
    twins: dict[str, Skill] = {}
    for skill in collection.skills:
        if (other := first.setdefault(opening(skill).casefold(), skill)) is not skill:
            twins |= {skill.name: other, other.name: skill}
    for skill in skills:
        if skill.kind != "skill" or skill.manual_only:
            continue
        stock = _FILLER.match(opening(skill))
        filler = stock[0].rstrip() if stock else ""
        if twin := twins.get(skill.name):
            message = f"The first {OPENING_CHARS} characters are the same as in `{twin.name}`."
            yield _finding(collection, skill, "same-opening", message, remedy)
        elif len(filler) > OPENING_CHARS / 2:
            message = f"{len(filler)} of the first {OPENING_CHARS} characters go to `{filler}`."
            yield _finding(collection, skill, "empty-opening", message, remedy)


def _kept(view: View, skill: Skill, entry: Listed | None) -> Kept:
    if entry is None:
        return Kept("not_listed", 0, None)
    has_cost = view.unit and skill.kind == "skill"
    cost = listing.entry_cost(view.rule, skill) if has_cost else None
    return Kept(entry.state, len(entry.shown), cost)


def _finding(collection: Collection, skill: Skill, rule: str, message: str, remedy: str) -> Finding:
    line = collection.slot_by_id[f"{skill.name}:description"].line
    return Finding(skill.path, line, "warning", rule, message, remedy)
