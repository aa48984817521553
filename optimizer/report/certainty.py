"""How sure a result is, in plain sentences."""

from collections.abc import Iterator

from optimizer.core.evidence import Test
from optimizer.core.result import Result
from optimizer.measure.stats import wilson
from optimizer.report import tallies
from optimizer.report.change import change_certainty, was_measured
from optimizer.report.phrases import count, named, percent, points, queries
from optimizer.report.shortening import sealed_evidence
from optimizer.report.tallies import PassCount

_DOUBT = 0.05
_PROXY = "local is a free proxy that only estimates what an agent would load."


def certainty(result: Result) -> str:
    if result.status == "planned":
        return "The plan is an estimate. --max-runs and --max-cost are hard limits."
    if result.change and result.status == "finished":
        of_change = change_certainty(result, result.change)
        return " ".join([*(_of_host(result) if was_measured(result.change) else ()), *of_change])
    sentences = [*_of_host(result), *_of_outcome(result), *_of_labels(result), *_of_texts(result)]
    return " ".join(sentences)


def _of_host(result: Result) -> Iterator[str]:
    if result.proxy:
        said = "no agent has confirmed" in result.headline
        yield f"Not very: {_PROXY}" if said else f"No agent has confirmed this: {_PROXY}"
    elif any(host.proxy for host in result.hosts):
        yield "The figures for local are a proxy; those of the other hosts are measured."


def _of_outcome(result: Result) -> Iterator[str]:
    if result.status != "finished" and not result.edits:
        yield "Nothing is confirmed, and any figures are partial. Finished runs are stored."
    elif result.command == "evaluate":
        yield from _of_measurement(result)
    elif result.verdict == "shorter":
        yield from _of_shortening(result)
    elif result.verdict == "improved":
        yield from _of_gain(result)
    elif result.reason == "no_fit":
        yield "Another rewriter may still find a harmless cut."
    elif result.verdict == "inconclusive":
        yield from _of_doubt(result)
    else:
        yield from _of_no_change(result)


def _of_measurement(result: Result) -> Iterator[str]:
    rates = [rate for host in result.hosts if (rate := host.overall.before_rate) and rate.total]
    if rates and not result.proxy:
        worst = min(rates, key=lambda rate: rate.value or 0)
        yield (
            f"On other requests like these, between {percent(worst.low)} and "
            f"{percent(worst.high)} would pass (95% interval)."
        )
    if unanswered := sum(host.unanswered for host in result.hosts):
        yield f"That leaves out {queries(unanswered)} with no answer."


def _of_gain(result: Result) -> Iterator[str]:
    tests = tallies.unseen_tests(result)
    if result.confirmation is None:
        yield from _on_held_out(result)
        return
    if result.covers == "unseen_queries":
        yield f"Confirmed on queries that had no part in finding it{_moves(tests)}."
        yield from _on_size(tests)
    elif any(test.skill for test in tests):
        yield (
            "Repeat runs confirm the new router on your queries, and the other edits are "
            f"confirmed on queries that had no part in finding them{_moves(tests)}."
        )
    else:
        yield "Repeat runs confirm the gain on your queries."
        if tests:
            yield f"Your {tests[0].queries:,} test queries do not show that it holds for others."
        else:
            yield "Whether it holds for other requests was not tested."
    yield (
        f"Where there is no gain, luck passes this check at most "
        f"{result.confirmation.error_rate * 100:g}% of the time."
    )


def _on_held_out(result: Result) -> Iterator[str]:
    held_out = [score for split, score in result.scores.items() if split != "train"]
    before, after = tallies.before_and_after(held_out)
    if after.total:
        yield (
            f"Of the {queries(after.total)} that no rewriter saw, {after.right:,} pass now, and "
            f"{before.right:,} did before."
        )


def _new(tests: list[Test]) -> str:
    return count(sum(test.queries for test in tests), "new query", "new queries")


def _moves(tests: list[Test]) -> str:
    gains = [test.gain for test in tests if test.gain]
    if not gains:
        return ""
    return f": {sum(g.gained for g in gains):,} gained, {sum(g.lost for g in gains):,} lost"


def _on_size(tests: list[Test]) -> Iterator[str]:
    if len(tests) == 1 and (gain := tests[0].gain):
        yield (
            f"The true change on such queries is between {points(gain.low)} and "
            f"{points(gain.high)} percentage points ({interval_level(tests[0])} interval)."
        )
    even = [t.gain.on_even_mix for t in tests if t.gain and t.gain.on_even_mix is not None]
    if even:
        overall = f": about {points(even[0])} points" if len(tests) == 1 else ""
        yield (
            "To save runs, more of those queries were taken from the situations that changed, so "
            f"over all requests the change is smaller{overall}."
        )


def interval_level(test: Test) -> str:
    """Each end of `Test.gain` is wrong with a chance of at most the test's level."""
    return f"{int((1 - 2 * test.level) * 100 + 1e-9)}%"


def _of_doubt(result: Result) -> Iterator[str]:
    if result.reason in ("held_back", "worse_on_test", "worse_on_host"):
        yield "It may do harm, so the original stays."
    elif (tests := tallies.unseen_tests(result)) and _moves(tests):
        yield f"It is not shown to be better or worse. On {_new(tests)}{_moves(tests)}."
        yield from _on_size(tests)
    elif result.confirmation and result.confirmation.more_runs:
        yield "The gain may be real: it showed again, but not often enough to rule out luck."
    elif result.reason == "not_confirmed":
        yield "Little or none of the gain showed again, so it was probably luck."
    else:
        yield "The gain may be real, or luck."


def _of_no_change(result: Result) -> Iterator[str]:
    if result.reason in ("no_candidate", "no_usable_candidate"):
        yield "No other wording was measured, so this does not show that the original is good."
    elif result.reason not in ("nothing_missed", "nothing_to_win"):
        tried = count(len(tallies.measured_texts(result)), "try", "tries")
        yield f"A better wording may still exist: {tried} cannot rule it out."
    elif not result.proxy and (loads := tallies.loads_by_skill(result)):
        worst = max(loads, key=most_wrong)
        subject = "It" if len(result.skills) == 1 else "The skill that is least sure"
        yield (
            f"{subject} missed {worst.wrong or 'none'} of {queries(worst.total)} that should load "
            f"it, so it misses at most {percent(most_wrong(worst))} of requests like them (95% "
            "bound). That says nothing of requests of other kinds."
        )


def _of_shortening(result: Result) -> Iterator[str]:
    kept, _ = sealed_evidence(result)
    rates = [host.overall.before_rate for host in result.hosts]
    several = ", and more for a single skill" if len(result.edits) > 1 else ""
    if kept.total:
        moved = " The rest did not stay lost on repeat runs, or gains made up for them."
        yield (
            f"Of the new queries that the old wording got right, the shorter gets {kept.right:,} "
            f"of {kept.total:,}.{moved if kept.wrong else ''} It could still lose up to "
            f"{percent(most_wrong(kept))} of such requests (95% bound){several}."
        )
    elif passing := max((rate.count for rate in rates if rate), default=0):
        yield (
            f"Losing none of {queries(passing)} proves little: shorter wording could still lose "
            f"up to {percent(most_wrong(PassCount(passing, passing)))} of such requests (95% bound)"
            f"{several}."
        )


def most_wrong(tally: PassCount) -> float:
    """The highest rate of mistakes that could well give so few: exact for none, else Wilson's."""
    if tally.wrong:
        return wilson(tally.wrong, tally.total).high
    return float(1 - _DOUBT ** (1 / tally.total))


def _of_labels(result: Result) -> Iterator[str]:
    if any(row.labelled_by == "author" for row in result.queries):
        if result.drafted and result.status == "finished":
            yield "The drafted queries are model-labelled."
    elif result.queries or result.drafted:
        where = " They are in queries.drafted.json." if result.drafted else ""
        yield f"All labels are a model's, so read them before you trust the figures.{where}"


def _of_texts(result: Result) -> Iterator[str]:
    if unmeasured := [edit.skill for edit in result.edits if not edit.measured]:
        yield f"Shortened with no queries to check them, so unmeasured: {named(unmeasured)}."
    yield from on_audits(result)


def on_audits(result: Result) -> Iterator[str]:
    edited = tallies.edited_skills(result)
    best = [one for one in result.candidates if one.status == "leader" and one.skill in edited]
    if unaudited := [record.skill for record in best if record.audited is False]:
        yield (
            f"The new text of {named(unaudited)} was not checked against the body: read it for "
            "claims that the skill cannot keep."
        )
