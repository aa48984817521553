"""What `--check-behavior` found."""

from optimizer.core.evidence import BehaviorCheck, BehaviorEvidence, Difference
from optimizer.core.result import Result
from optimizer.report import phrases
from optimizer.report.blocks import Item, Section, first


def behavior_checks(result: Result, limit: int) -> Section:
    checks = sorted(result.behavior_checks, key=lambda check: check.held_back is None)
    return Section("Behavior cases, new text against old", first([*map(_item, checks)], limit))


def in_words(difference: Difference) -> str:
    points = 100 * (difference.after - difference.before)
    return (
        f"{difference.after:.0%} of assertions pass against {difference.before:.0%} "
        f"({points:+.0f} points, 95% interval {100 * difference.low:+.0f} to "
        f"{100 * difference.high:+.0f})"
    )


def _item(check: BehaviorCheck) -> Item:
    details = [_evidence(evidence) for evidence in check.evidence]
    if check.held_back:
        return Item(f"{check.skill} is held back: {check.held_back}", details, "x")
    cases = phrases.count(check.cases, "case")
    return Item(f"{check.skill} was not shown to do worse on its {cases}", details, "+")


def _evidence(evidence: BehaviorEvidence) -> str:
    found = evidence.difference
    parts = [in_words(found) if found else "nothing was graded with both texts"]
    parts.append(phrases.count(evidence.runs, "run"))
    if evidence.unanswered_before or evidence.unanswered_after:
        parts.append(
            f"{evidence.unanswered_after} unanswered with the new text, "
            f"{evidence.unanswered_before} with the old"
        )
    return f"On {phrases.short_host(evidence.host)}: {'; '.join(parts)}"
