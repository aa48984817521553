"""The few plain lines that open a diff."""

from optimizer.model.result import Result
from optimizer.report import phrases
from optimizer.report.sections import describe_test, score_groups
from optimizer.report.text import one_line

_LONGEST_LINE = 400


def diff_header(result: Result, *, confirmed: bool) -> str:
    """Each line opens with words of ours, so that no text can pass for a part of the patch."""
    lines = [f"{'Proposed' if confirmed else 'NOT CONFIRMED'}: {result.headline}"]
    lines += [f"Host: {phrases.host_line(host)}" for host in result.hosts]
    lines += [
        f"Passing, {split}{f' on {host}' if host else ''}: {phrases.rate(score.before_rate)} "
        f"before, {phrases.rate(score.after_rate)} after"
        for host, scores in score_groups(result)
        for split, score in scores
        if split != "all"
    ]
    lines.append(f"Queries: {len(result.gained):,} gained, {len(result.lost):,} lost")
    if result.confirmation:
        tests = result.confirmation.tests
        lines += [describe_test(test) for test in tests if not test.skill or len(tests) <= 2]
    if note := phrases.proxy_note(result):
        lines.append(note.replace("`", ""))
    return "".join(f"{one_line(line, _LONGEST_LINE)}\n" for line in lines)
