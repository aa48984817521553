"""The few plain lines that open a diff."""

from optimizer.core.result import Result
from optimizer.report import phrases
from optimizer.report.certainty import certainty
from optimizer.report.commands import PROGRAM
from optimizer.report.confirmation import describe_test
from optimizer.report.sections import score_groups
from optimizer.report.text import visible_line

_LONGEST_LINE = 800


def diff_header(result: Result, *, confirmed: bool) -> str:
    """Each line opens with words of ours, so that no text can pass for a part of the patch."""
    lines = [f"{'Proposed' if confirmed else 'NOT CONFIRMED'}: {result.headline}"]
    lines.append(f"How sure: {certainty(result)}")
    lines += [f"Host: {phrases.host_line(host)}" for host in result.hosts]
    if result.change:
        return _as_lines([f"A fix for this: {result.headline}", *lines[1:]])
    lines += [
        f"Passing, {split}{f' on {host}' if host else ''}: {phrases.rate(score.before_rate)} "
        f"before, {phrases.rate(score.after_rate)} after"
        for host, scores in score_groups(result)
        for split, score in scores
    ]
    if result.queries:
        lines.append(f"Your queries: {len(result.gained):,} gained, {len(result.lost):,} lost")
    if result.confirmation:
        tests = [test for test in result.confirmation.tests if test.queries]
        lines += [describe_test(test) for test in tests if not test.skill or len(tests) <= 2]
    if result.proxy and confirmed:
        lines.append(f"Next: {PROGRAM} verify RUN_DIR --host claude-code")
    return _as_lines(lines)


def _as_lines(lines: list[str]) -> str:
    return "".join(f"{visible_line(line, _LONGEST_LINE)}\n" for line in lines)
