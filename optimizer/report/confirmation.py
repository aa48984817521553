"""The statistics of the tests that decided whether a gain is real."""

from optimizer.core.evidence import Test
from optimizer.core.result import Result
from optimizer.report import phrases
from optimizer.report.blocks import Item, Section, first
from optimizer.report.certainty import interval_level


def confirmation(result: Result, limit: int) -> Section:
    found = result.confirmation
    if found is None or not (tests := [test for test in found.tests if test.queries]):
        return Section("", [])
    blocks = first([Item(describe_test(t), mark="+" if t.passed else "x") for t in tests], limit)
    if found.attempt > 1:
        blocks.append(
            f"This is try {found.attempt} on the same original. Each is stricter, so that all "
            f"together keep the chance of a false claim within {found.error_rate * 100:g}%."
        )
    return Section("Is the gain real?", blocks)


def describe_test(test: Test) -> str:
    repeated = test.claim == "these_queries"
    on = f"repeat runs of {phrases.queries(test.queries)}" if repeated else "new queries"
    text = (
        f"{'Confirmed' if test.passed else 'Not shown'}{f' for {test.skill}' if test.skill else ''}"
        f" on {on}: {test.before.count}/{test.before.total} right before, "
        f"{test.after.count}/{test.after.total} after"
    )
    if gain := test.gain:
        text += (
            f"; {gain.gained:,} gained, {gain.lost:,} lost; {phrases.points(gain.mean)} points "
            f"({interval_level(test)} interval {phrases.points(gain.low)} to "
            f"{phrases.points(gain.high)})"
        )
    return f"{text}; p = {test.p_value:.2g}, needs {test.level:.2g} or less"
