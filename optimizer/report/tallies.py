"""The counts that the plain sentences of a report rest on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from optimizer.core.collection import Edit
from optimizer.core.evidence import Rate, Test
from optimizer.core.result import CandidateRecord, QueryRow, Result, Score


class PassCount(NamedTuple):
    right: int = 0
    total: int = 0

    @property
    def wrong(self) -> int:
        return self.total - self.right


def summed(rates: Iterable[Rate | None]) -> PassCount:
    found = [rate for rate in rates if rate]
    return PassCount(sum(rate.count for rate in found), sum(rate.total for rate in found))


def before_and_after(scores: Iterable[Score]) -> tuple[PassCount, PassCount]:
    """Only the splits that both texts were run on."""
    both = [score for score in scores if score.after_rate]
    return summed(s.before_rate for s in both), summed(s.after_rate for s in both)


def original(result: Result) -> tuple[PassCount, PassCount]:
    """The author's queries and the drafted ones, with the descriptions as they are."""
    own = summed(score.before_rate for score in result.scores.values())
    drafted = [row.passed for row in deciding(result, result.drafted) if row.passed is not None]
    return own, PassCount(sum(drafted), len(drafted))


def deciding(result: Result, rows: Sequence[QueryRow]) -> list[QueryRow]:
    """Beside a real host, the proxy decides nothing."""
    proxies = {host.host for host in result.hosts if host.proxy and not result.proxy}
    return [row for row in rows if row.host not in proxies]


def loads_by_skill(result: Result) -> list[PassCount]:
    """How each skill does, on each host, on the queries that should load it."""
    rows = deciding(result, [*result.queries, *result.drafted])
    wanted = [row for row in rows if row.should_trigger and row.passed is not None]
    totals = Counter((row.skill, row.host) for row in wanted)
    right = Counter((row.skill, row.host) for row in wanted if row.passed)
    return [PassCount(right[key], total) for key, total in totals.items()]


def shown_edits(result: Result) -> tuple[Edit, ...]:
    """The edits that the verdict is about."""
    return result.edits or result.unconfirmed_edits


def edited_skills(result: Result) -> list[str]:
    return list(dict.fromkeys(edit.skill for edit in shown_edits(result)))


def unseen_tests(result: Result) -> list[Test]:
    """Those of the edits that the verdict is about."""
    tests, edited = result.confirmation.tests if result.confirmation else (), edited_skills(result)
    return [
        test
        for test in tests
        if test.claim == "unseen_queries" and test.queries and test.skill in (None, *edited)
    ]


def measured_texts(result: Result) -> list[CandidateRecord]:
    return [record for record in result.candidates if record.status != "rejected"]
