"""What happened, in one plain sentence and in a word or two."""

from collections.abc import Sequence

from optimizer.core.result import Reason, Result
from optimizer.report import tallies
from optimizer.report.change import change_headline
from optimizer.report.phrases import ENDINGS, count, named, percent, queries, short_host
from optimizer.report.shortening import cuts_beside_gains, what_was_cut
from optimizer.report.tallies import PassCount
from optimizer.report.text import visible_line

# Each completes "..., but".
_OBJECTIONS: dict[Reason, str] = {
    "too_small": "it fixes too few queries for new ones to confirm it",
    "not_on_sealed": "it did not do clearly better on new queries",
    "no_sealed_queries": "no more new queries could be drafted to confirm it",
    "out_of_runs": "the runs that were allowed are too few to confirm it",
    "not_confirmed": "repeat runs did not confirm the gain",
    "worse_on_host": "it did worse on {detail}",
    "worse_on_test": "it loses at least as many of your test queries as it gains",
    "not_alone": "it helps only beside other edits that were not confirmed",
    "not_tested": "--protocol fixed does not check whether that is luck",
}
_NO_REWRITE = ("no_candidate", "no_usable_candidate")
_LONGEST_REASON = 200


def label(result: Result) -> tuple[str, str]:
    """One or two words for how the run ended, and their tone: good, bad, warn or none."""
    if result.status != "finished":
        return ENDINGS[result.status]
    if result.gate_passed is not None:
        return ("Gate passed", "good") if result.gate_passed else ("Gate failed", "bad")
    if result.verdict is None:
        return "Measured", ""
    if result.reason in _NO_REWRITE:
        return "No result", "warn"
    if result.reason == "no_fit":
        return "Over budget", "warn"
    word = result.verdict.capitalize()
    if result.edits:
        return (f"{word} on local", "warn") if result.proxy else (word, "good")
    return word, "warn" if result.verdict == "inconclusive" else ""


def headline(result: Result) -> str:
    if result.status == "planned":
        return "Nothing was run or spent."
    if result.status != "finished" and not result.edits:
        what = "measurement" if result.command == "evaluate" else "search"
        lead = " One text is ahead so far." if result.unconfirmed_edits else ""
        return f"The {what} did not finish.{lead}"
    if result.change:
        rate = f" {_measured(result)}{_on_gate(result)}" if result.gate else ""
        return change_headline(result, result.change) + rate
    what = _measured(result) if result.command == "evaluate" else _searched(result)
    return what + _on_gate(result)


def why_stopped(result: Result) -> str:
    """Without the advice on going on, which a report gives as its next step."""
    if result.status == "interrupted" or not result.stopped:
        return ""
    return result.stopped.partition(" The same command")[0]


def _searched(result: Result) -> str:
    if result.verdict == "shorter" or result.reason == "no_fit":
        return what_was_cut(result)
    if result.verdict == "unchanged":
        return _unchanged(result)
    if result.verdict == "inconclusive":
        why = objection(result.reason or "not_confirmed", result.reason_detail)
        return f"Nothing is proposed. {_new_texts(result)} looked better, but {why}."
    unconfirmed = "; no agent has confirmed it" if result.proxy else ""
    return f"{_gain(result)}{unconfirmed}.{cuts_beside_gains(result)}"


def objection(reason: Reason, detail: str) -> str:
    """Why the best text is not proposed, as a clause."""
    return _OBJECTIONS.get(reason, "{detail}").format(detail=detail) or "it was not confirmed"


def left_for_later(skills: Sequence[str]) -> str:
    return (
        f"The cap left no room for {count(len(skills), 'skill')}: {named(skills)}. "
        "Those that did worst on a sample went first."
    )


def _on_proxy(result: Result) -> str:
    return " on local, a proxy" if result.proxy else ""


def _new_texts(result: Result) -> str:
    skills = tallies.edited_skills(result)
    if len(skills) != 1:
        return f"New wording for {count(len(skills), 'skill')}"
    if all(edit.kind == "description" for edit in tallies.shown_edits(result)):
        return f"A new description for {skills[0]}"
    return f"New wording for {skills[0]}"


def _gain(result: Result) -> str:
    if result.covers == "unseen_queries" and (tests := tallies.unseen_tests(result)):
        before = tallies.summed(test.before for test in tests)
        after, which = tallies.summed(test.after for test in tests), "{} new"
    else:
        (before, after), which = tallies.before_and_after(result.scores.values()), "your {}"
    if not after.total:
        return f"{_new_texts(result)} does better{_on_proxy(result)}"
    if _hosts(result) > 1:
        was = percent(before.right / max(1, before.total))
    else:
        was = f"{before.right:,}" + f" of {before.total:,}" * (before.total != after.total)
    change = "up from" if after.right > before.right else "against"
    return f"{_new_texts(result)} gets {_right(result, after, which)}, {change} {was}" + (
        f",{_on_proxy(result)}" if result.proxy else ""
    )


def _hosts(result: Result) -> int:
    return sum(host.proxy == result.proxy for host in result.hosts)


def _right(result: Result, tally: PassCount, which: str = "{}") -> str:
    """`15 of your 20 queries right`. A query counts once on each host, so several get a share."""
    if (hosts := _hosts(result)) > 1:
        share = percent(tally.right / max(1, tally.total))
        return f"{share} of {which.format('').strip() or 'the'} queries right on {hosts} hosts"
    noun = "query" if tally.total == 1 else "queries"
    return f"{tally.right:,} of {which.format(f'{tally.total:,}')} {noun} right"


def _right_of_each(result: Result, own: PassCount, drafted: PassCount) -> str:
    if not drafted.total:
        return _right(result, own)
    if not own.total:
        return _right(result, drafted, "{} drafted")
    share = percent(drafted.right / drafted.total) + " of the"
    count = share if _hosts(result) > 1 else f"{drafted.right:,} of {drafted.total:,}"
    return f"{_right(result, own, 'your {}')} (and {count} drafted ones)"


def _unchanged(result: Result) -> str:
    (own, drafted), tried = tallies.original(result), len(tallies.measured_texts(result))
    subject = "description gets" if len(result.skills) == 1 else "descriptions get"
    state = f"The {subject} {_right_of_each(result, own, drafted)}{_on_proxy(result)}"
    texts = "The one new text" if tried == 1 else f"The {tried:,} new texts"
    if result.verifies:
        texts = "The proposal"
    match result.reason:
        case "nothing_missed" | "nothing_to_win" if not own.wrong + drafted.wrong:
            return f"{state}, so there was nothing to fix."
        case "nothing_missed":
            return f"{state}, and the mistakes are too few to rewrite from."
        case "nothing_to_win":
            return f"{state}, including all that a rewrite is judged on, so none could do better."
        case "no_candidate" | "no_usable_candidate":
            return f"No rewrite could be written: {_why_none(result)}. {state}."
        case "theft":
            return f"What did better also took other skills' queries, so it was dropped. {state}."
        case "not_alone":
            return f"No edit helps without others that were not confirmed. {state}."
    return f"{texts} did no better. {state}."


def _why_none(result: Result) -> str:
    if result.candidates:
        last = visible_line(result.candidates[-1].reason, _LONGEST_REASON).rstrip(".")
        if all(record.origin == "local" for record in result.candidates):
            return last
        if len(result.candidates) == 1:
            return f"the one try was unusable ({last})"
        return f"all {len(result.candidates):,} tries were unusable (the last: {last})"
    if result.settings.get("rewriter") == "none" or result.settings.get("rewrites") == 0:
        return "rewriting is turned off, and you gave no --candidate"
    if is_hidden(result):
        return "the host does not show the description"
    return "no mistake that a rewriter may learn from could be mended by wording"


def is_hidden(result: Result) -> bool:
    """Whether every failure comes from the host's listing."""
    causes = {row.cause for row in result.queries if row.cause}
    return bool(causes) and causes <= {"not_listed", "description_hidden"}


def _measured(result: Result) -> str:
    rates = [(host.overall.before_rate, host.host) for host in result.hosts]
    rate, host = min(((r, h) for r, h in rates if r), key=lambda pair: pair[0].value or 0)
    where = _on_proxy(result) or f" on {short_host(host)}" + ", the worst host" * (len(rates) > 1)
    return f"{rate.count} of {queries(rate.total)} pass ({percent(rate.value)}){where}."


def _on_gate(result: Result) -> str:
    if (gate := result.gate) is None:
        return ""
    text = f" The gate asks for {percent(gate.least)}."
    if gate.unanswered and not gate.passed:
        text += f" It counts the {queries(gate.unanswered)} with no answer against it."
    if gate.unreadable:
        text += f" It cannot pass while the files of {named(gate.unreadable)} are unreadable."
    if gate.not_shown:
        text += f" It cannot pass while the agent does not list {named(gate.not_shown)} as written."
    return text
