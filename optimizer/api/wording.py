"""The verdict and the findings in plain words."""

from collections.abc import Iterator

from optimizer.model.collection import Collection
from optimizer.model.query import Split
from optimizer.model.result import Rate, Result, Theft
from optimizer.report.phrases import count, interval, percent, queries, short_host
from optimizer.search.contest import Findings

WORN_AFTER = 5
"""Choices made on one validation set before its score stops meaning much."""
_ROUTER_WORTHY = 10
_MOST_NAMED = 8


def headline(result: Result, findings: Findings) -> str:
    proxy = " on local, a proxy" if result.proxy else ""
    if result.status == "planned":
        return "Nothing was run."
    if result.status != "finished" and not result.edits:
        leader = " A candidate leads so far, unconfirmed." if result.unconfirmed_edits else ""
        what = "measurement" if result.command == "evaluate" else "search"
        return f"The {what} did not finish, so these figures are partial.{leader}"
    if result.command == "evaluate":
        return _measured(result, proxy)
    if result.fit and result.verdict == "shorter":
        fit = result.fit
        harm = f"lose no query{proxy}" if result.queries else "are unmeasured: there are no queries"
        return (
            f"The descriptions go from {fit.before:,} to {fit.after:,} characters, within the "
            f"budget of {fit.budget:,}, and {harm}."
        )
    if result.fit:
        return f"Nothing is proposed{proxy}: {findings.reason}."
    if result.verdict == "unchanged":
        return f"Keep the original{proxy}: {findings.reason}."
    split: Split = "validation" if "validation" in result.scores else "train"
    score = result.scores[split]
    gain = f"{_count(score.before_rate)} to {_count(score.after_rate)}"
    edits = len({edit.skill for edit in result.edits or result.unconfirmed_edits})
    lead = "A rewrite raises" if edits <= 1 else f"Rewrites for {edits} skills raise"
    lead += f" passing {split} queries from {gain}" if score.after_rate else " the score"
    if result.verdict == "inconclusive":
        return f"{lead}{proxy}{',' * bool(proxy)} but {findings.reason}."
    if result.proxy:
        return f"{lead}{proxy}; no significance is claimed."
    if result.covers == "unseen_queries":
        return f"{lead}, and fresh runs confirm a gain on these queries and on unseen ones too."
    return f"{lead}, and fresh runs confirm a gain on these queries; unseen ones are not covered."


def _count(rate: Rate | None) -> str:
    return f"{rate.count} of {rate.total}" if rate else "none"


def _measured(result: Result, proxy: str) -> str:
    rates = [(host.overall.before_rate, host.host) for host in result.hosts]
    rate, host = min(((r, h) for r, h in rates if r), key=lambda pair: pair[0].value or 0)
    where = proxy or f" on {short_host(host)}" + ", the worst host" * (len(rates) > 1)
    figure = f"{percent(rate.value)}, 95% interval {interval(rate)}"
    gate = ""
    if result.gate_passed is not None:
        gate = f" The gate asks for {percent(result.settings['fail_under'])}."
    return f"{rate.count} of {queries(rate.total)} pass ({figure}){where}.{gate}"


def notes(result: Result, findings: Findings, collection: Collection) -> Iterator[str]:
    yield from _on_confirmation(result, findings)
    yield from _on_fit(result)
    yield from findings.notes
    if result.validation_uses >= WORN_AFTER:
        yield (
            f"These validation queries have been used to choose {result.validation_uses} times, so "
            "their scores now flatter the winner. Add fresh queries with `draft-queries`."
        )
    for found in collection.maps if collection.focus in (None, *collection.routers) else ():
        for route in found.dangling:
            yield f"{found.file}:{route.line}: this line points nowhere ({named(route.targets)})."
        if found.left_out:
            yield f"{found.file}: the map leaves out {named(found.left_out)}."
    drafted = result.settings.get("draft_router")
    unaided = len(result.skills) > 1 and any(q.cause == "answered_unaided" for q in result.queries)
    if (unaided or len(result.skills) >= _ROUTER_WORTHY) and not (collection.routers or drafted):
        yield "This collection has no router. --draft-router drafts one, measured with and without."


def _on_confirmation(result: Result, findings: Findings) -> Iterator[str]:
    found = result.confirmation
    if held := sorted({entry.skill for entry in findings.set_aside if entry.origin != "draft"}):
        yield f"Edits for {named(held)} led but are not proposed. They are in unconfirmed.diff."
    if found is None or result.status == "interrupted":
        return
    more = found.more_queries and f"About {found.more_queries} more `test` queries"
    failed = [test for test in found.tests if test.skill and not test.passed]
    if found.more_runs:
        yield (
            f"About {found.more_runs} fresh runs of each changed query would decide it: "
            f"--confirm-runs {found.more_runs}."
        )
    elif any(test.p_value > test.level for test in failed):
        yield (
            "Little or none of the gain showed on fresh runs, so it was probably luck, and more "
            f"runs of the same queries are unlikely to change that. {more or 'More queries'} would "
            "show whether there is a gain of the size first seen."
        )
    elif more and result.edits:
        yield f"{more} would show whether the gain holds on unseen ones (see `draft-queries`)."
    elif more and found.tests[-1].claim == "unseen_queries":
        yield f"{more} would show whether the loss is real (see `draft-queries`)."


def _on_fit(result: Result) -> Iterator[str]:
    if result.verdict != "shorter":
        return
    if passing := max((host.overall.before_rate or _NONE).count for host in result.hosts):
        bound = 1 - 0.05 ** (1 / passing)
        yield (
            f"Losing none of {queries(passing)} proves little: the shorter texts could still lose "
            f"up to {percent(bound)} of such requests (95% bound), and more for a single skill."
        )
    if unmeasured := [edit.skill for edit in result.edits if not edit.measured]:
        yield f"Shortened with no queries to check them, so unmeasured: {named(unmeasured)}."


def on_overlaps(thefts: list[Theft], own: frozenset[str], tried: set[str]) -> Iterator[str]:
    """`thefts` are those left after the search; `tried` are skills that had candidates measured."""
    pairs: dict[tuple[str, ...], list[Theft]] = {}
    for theft in thefts:
        if theft.owner and theft.taker in own:
            pairs.setdefault(tuple(sorted((theft.taker, theft.owner))), []).append(theft)
    stuck = [
        (pair, size)
        for pair, found in pairs.items()
        if (size := sum(len(theft.queries) for theft in found)) >= 2 and tried.intersection(pair)
    ]
    stuck.sort(key=lambda item: -item[1])
    if overlaps := [f"{one} and {other} overlap on {queries(n)}" for (one, other), n in stuck]:
        yield (
            f"{named(overlaps)}. No wording that was tried separates them: consider merging "
            "them, or narrowing one."
        )


def stopped_early(skills: list[str]) -> str:
    return (
        f"The cap left no room for {count(len(skills), 'skill')}: {named(skills)}. "
        "Those that did worst on a sample went first."
    )


def named(names: tuple[str, ...] | list[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


_NONE = Rate(count=0, total=0, low=0, high=1)
