"""The sections about skills in each other's company."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from optimizer.core.evidence import Rate
from optimizer.core.result import HostResult, QueryRow, Result
from optimizer.report import phrases
from optimizer.report.blocks import Block, Item, Section, first, table
from optimizer.report.tallies import PassCount, edited_skills

_FIGURES = {
    "any_skill": "Runs that load any skill",
    "entry_first": "Runs that load the router first",
    "specialised": "Runs that get past the router",
    "recall": "Wanted loads that happen",
    "precision": "Loads that are wanted",
}
_OWNERS_NAMED = 3


class Standing(NamedTuple):
    """One skill's queries, over all hosts."""

    skill: str | None
    own: PassCount
    drafted: PassCount
    gained: int
    lost: int
    """Both count the author's queries."""
    edited: bool

    @property
    def share(self) -> float:
        total = self.own.total + self.drafted.total
        return (self.own.right + self.drafted.right) / total if total else 1


class Taker(NamedTuple):
    """A skill that loads on others' queries, as it is or with a candidate."""

    skill: str
    candidate: str | None
    taken: list[tuple[str, str]]
    """Each query after the skill that it is meant for."""

    def __str__(self) -> str:
        owners = Counter(owner for owner, _ in self.taken)
        named = [f"{owner} ({number})" for owner, number in owners.most_common(_OWNERS_NAMED)]
        rest = f" and {len(owners) - len(named)} more" if len(owners) > len(named) else ""
        whose = f"queries meant for {', '.join(named)}{rest}"
        if self.candidate:
            return f"Dropped the text {self.candidate}: with it, {self.skill} would load on {whose}"
        return f"{self.skill} loads on {whose}"


def standings(result: Result) -> list[Standing]:
    """The worst first."""
    own, drafted = _by_skill(result.queries), _by_skill(result.drafted)
    gained = Counter(change.skill for change in result.gained)
    lost = Counter(change.skill for change in result.lost)
    edited = set(edited_skills(result))
    found = [
        Standing(name, own[name], drafted[name], gained[name], lost[name], name in edited)
        for name in dict.fromkeys(row.skill for row in (*result.queries, *result.drafted))
    ]
    return sorted(found, key=lambda standing: standing.share)


def _by_skill(rows: Sequence[QueryRow]) -> dict[str | None, PassCount]:
    answered = Counter(row.skill for row in rows if row.passed is not None)
    passed = Counter(row.skill for row in rows if row.passed)
    return defaultdict(
        PassCount, {name: PassCount(passed[name], n) for name, n in answered.items()}
    )


def skills(result: Result, limit: int) -> Section:
    edit = "proposed" if result.edits else "not confirmed"
    rows = [
        (
            found.skill or "(none should load)",
            *(
                f"{one.right}/{one.total}" if one.total else ""
                for one in (found.own, found.drafted)
            ),
            str(found.gained or ""),
            str(found.lost or ""),
            edit if found.edited else "",
        )
        for found in standings(result)
        if found.own.total or found.drafted.total
    ]
    blocks = table(("Skill", "Your queries", "Drafted", "Gained", "Lost", "Edit"), rows, limit)
    title = "Queries that pass" + " before any edit" * bool(edited_skills(result))
    return Section(f"{title}, the weakest skill first", blocks if len(result.skills) > 1 else [])


def fit(result: Result) -> Section:
    if (found := result.fit) is None:
        return Section("Budget", [])
    sizes = (
        f"The descriptions have {found.before:,} characters, and the budget is {found.budget:,}."
    )
    if not found.fits and result.status != "finished":
        outcome = "The run stopped before it had found a harmless fit."
    elif not found.fits:
        outcome = f"They do not fit: the closest without harm is {found.after:,}."
    elif found.after != found.before:
        outcome = f"With the edits they fit, at {found.after:,}."
    else:
        outcome = "They fit."
    return Section("Budget", [f"{sizes} {outcome}"])


def takers(result: Result, *, blocked: bool) -> list[Taker]:
    """The greediest first: the candidates that were blocked, or else the skills as they are."""
    grouped: dict[tuple[str, str | None], list[tuple[str, str]]] = defaultdict(list)
    for theft in sorted(result.thefts, key=lambda theft: -len(theft.queries)):
        if bool(theft.candidate) == blocked:
            owner = theft.owner or "no skill"
            grouped[theft.taker, theft.candidate] += [(owner, query) for query in theft.queries]
    found = [Taker(skill, candidate, taken) for (skill, candidate), taken in grouped.items()]
    return sorted(found, key=lambda taker: -len(taker.taken))


def thefts(result: Result, limit: int) -> Section:
    blocks: list[Block] = []
    for blocked in (True, False):
        found = takers(result, blocked=blocked)
        quotes = limit // max(len(found), 1) or int(blocked)
        items = [
            Item(str(taker), [f"{owner}: {phrases.quoted(q)}" for owner, q in taker.taken[:quotes]])
            for taker in found
        ]
        blocks += first(items, limit)
    return Section("Who takes whose queries", blocks)


def figure_rows(result: Result, host: HostResult) -> list[tuple[str, Rate, Rate | None]]:
    after = host.figures_after if result.edits or result.unconfirmed_edits else None
    has_router = bool(host.figures_before and host.figures_before.entry_first)
    return [
        (label, before, getattr(after, name, None))
        for name, label in _FIGURES.items()
        if (before := getattr(host.figures_before, name, None)) and before.total
        if has_router or name != "specialised"
    ]


def routing(result: Result) -> Section:
    blocks: list[Block] = []
    for host in result.hosts:
        figures = figure_rows(result, host)
        rows = [
            (name, phrases.rate(before), phrases.rate(after)) for name, before, after in figures
        ]
        name = phrases.short_host(host.host) if len(result.hosts) > 1 else ""
        led = any(after for _, _, after in figures)
        blocks += table((name, "Before" if led else "Now", "After"), rows, len(rows))
        stages = [(" before" * led, host.figures_before), (" after", host.figures_after)]
        for stage, found in stages[: 1 + led]:
            if found and (orders := found.load_orders[:4]):
                listed = ", ".join(f"{phrases.load_order(o)} ({runs})" for o, runs in orders)
                blocks.append(f"Commonest load orders{stage}: {listed}.")
    return Section("Routing", blocks)


def skipped(result: Result, limit: int) -> Section:
    names: dict[str, list[str]] = defaultdict(list)
    for found in result.skipped:
        names[found.reason].append(found.name)
    items = [Item(f"{phrases.named(alike)}: {reason}") for reason, alike in names.items()]
    return Section(f"{phrases.count(len(result.skipped), 'skill')} skipped", first(items, limit))
