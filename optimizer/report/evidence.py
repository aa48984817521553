"""The few plain lines that open a diff."""

from optimizer.model.result import Result
from optimizer.report import phrases
from optimizer.report.text import one_line


def diff_header(result: Result, *, confirmed: bool) -> str:
    """Each line opens with words of ours, so that no text can pass for a part of the patch."""
    lines = [f"{'Proposed' if confirmed else 'NOT CONFIRMED'}: {result.headline}"]
    lines += [f"Host: {host.host} {host.version or ''}" for host in result.hosts]
    lines += [
        f"{split.capitalize()} queries passing: {phrases.rate(score.before_rate)} before, "
        f"{phrases.rate(score.after_rate)} after"
        for split, score in result.scores.items()
    ]
    if result.proxy:
        lines.append("Measured on local, a proxy. --host claude-code measures a real agent.")
    return "".join(f"{one_line(line)}\n" for line in lines)
