"""What each agent's listing keeps of each description."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from optimizer.core.backends import AGENTS
from optimizer.core.collection import Collection, Listed, Skill
from optimizer.core.text import one_line
from optimizer.hosts import listing
from optimizer.hosts.agents.layout import BudgetedLayout, homes_of, layout_of
from optimizer.skills.finding import Finding

OPENING_CHARS = 60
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
    note: str = ""
    built_ins: bool = True

    @property
    def budgeted(self) -> BudgetedLayout:
        layout = layout_of(self.rule)
        assert isinstance(layout, BudgetedLayout)
        return layout


class Kept(NamedTuple):
    state: Literal["whole", "cut", "hidden", "not_listed"]
    chars: int
    cost: int | None
    """What the whole entry takes of the budget, in the view's unit."""


def views_for(rule: str | None, budget: int | None) -> list[View]:
    """A budget that the user gives is the chosen agent's, and goes to these skills alone."""
    views = [view for agent in AGENTS if rule in (None, agent) for view in _views_of(agent)]
    if budget:
        return [views[0]._replace(budget=budget, built_ins=False)]
    return views


def _views_of(agent: str) -> list[View]:
    layout = layout_of(agent)
    if isinstance(layout, BudgetedLayout):
        return [View(label, agent, size, layout.unit, note) for label, size, note in layout.budgets]
    return [View(agent, agent, None, None)]


def kept_by(view: View, collection: Collection, skills: Sequence[Skill]) -> dict[str, Kept]:
    entries = listing.listing_for(view.rule, collection, view.budget, built_ins=view.built_ins)
    listed = {entry.name: entry for entry in entries}
    return {skill.name: _kept(view, skill, listed.get(skill.name)) for skill in skills}


def opening(skill: Skill) -> str:
    return one_line(skill.description)[:OPENING_CHARS]


def some_names(names: Sequence[str]) -> str:
    shown = ", ".join(f"`{name}`" for name in names[:3])
    return f"{shown}, ..." if len(names) > 3 else shown


def overflow_findings(
    view: View, kept: dict[str, Kept], collection: Collection, remedy: Callable[[], str]
) -> Iterator[Finding]:
    """One finding a listing, at the first description that suffers: the cause is shared."""
    if view.budget is None:
        return
    layout, skills = view.budgeted, [collection.by_name[name] for name in kept]
    offered = [skill for skill in skills if layout.obstacle(skill) is None]
    losing = [skill for skill in offered if kept[skill.name].state != "whole"]
    crowded = [s for s in losing if kept[s.name].chars < layout.entry_chars]
    if view.label == view.rule:
        yield from _entries_cut(view, losing, kept, collection)
    if crowded:
        effect = _effect_of_crowding(layout, [kept[skill.name] for skill in crowded])
        named = some_names([skill.name for skill in crowded])
        message = (
            f"The {view.label} listing overflows its budget of {view.budget:,} {view.unit}: it "
            f"{effect} {len(crowded):,} of {len(offered):,} checked ({named})."
        )
        if commands := sum(len(home.commands) for home in homes_of(collection.skills)):
            message += f" The {commands:,} commands beside the skills share that budget."
        yield _finding(collection, crowded[0], "listing-overflow", message, remedy())


def _effect_of_crowding(layout: BudgetedLayout, crowded: list[Kept]) -> str:
    if any(each.state == "not_listed" for each in crowded):
        return "drops or shows only the name for"
    return "cuts the tail of" if layout.cuts_tails else "shows only the name for"


def _entries_cut(
    view: View, skills: Sequence[Skill], kept: dict[str, Kept], collection: Collection
) -> Iterator[Finding]:
    layout = view.budgeted
    for skill in skills:
        # A description that is too long by itself breaks the specification, and is reported so.
        if kept[skill.name].chars == layout.entry_chars > len(skill.description):
            message = (
                f"{layout.title} shows {layout.entry_chars:,} of the {len(skill.full_text):,} "
                "characters of `description` and `when_to_use`."
            )
            yield _finding(collection, skill, "entry-cut", message, "Shorten `when_to_use`.")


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
    cost = view.budgeted.entry_cost(skill) if has_cost else None
    return Kept(entry.state, 0 if entry.state == "hidden" else len(entry.shown), cost)


def _finding(collection: Collection, skill: Skill, rule: str, message: str, remedy: str) -> Finding:
    line = collection.slot_by_id[f"{skill.name}:description"].line
    return Finding(skill.path, line, "warning", rule, message, remedy)
