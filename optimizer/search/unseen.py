"""The author's test queries: a veto on a leader, and evidence that can be used once."""

from collections import Counter
from collections.abc import Iterable, Sequence

from optimizer.core.base import fingerprint
from optimizer.core.query import Query
from optimizer.measure.evaluator import Evaluator, Variant
from optimizer.measure.scores import QueryScore, Scores, move, require_answers
from optimizer.measure.sequential import Moves
from optimizer.measure.together import together
from optimizer.queries.labels import normalise
from optimizer.store.waiting import unblocked


async def measure_both(
    evaluator: Evaluator, old: Variant, new: Variant, queries: Sequence[Query], phase: str
) -> tuple[Scores, Scores]:
    before, after = await together(evaluator.settle_all(arm, queries, phase) for arm in (old, new))
    require_answers([*before.values(), *after.values()], "test queries")
    return before, after


def count_moves(before: Scores, after: Iterable[QueryScore]) -> Moves:
    """A query counts once, however many hosts or labels it has."""
    moves: Counter[str] = Counter()
    for now in after:
        was = before.get(now.cell)
        if was and was.answered and now.answered:
            moves[now.query.text] += move(was, now)
    gains = sum(change > 0 for change in moves.values())
    return Moves(gains, sum(change < 0 for change in moves.values()), len(moves))


def fails_on_test(before: Scores, after: Scores) -> bool:
    """Whether, on some host, it loses test queries and gains no more than it loses."""
    for host in {host for host, _ in after}:
        moves = count_moves(before, (score for score in after.values() if score.host == host))
        if moves.losses and moves.losses >= moves.gains:
            return True
    return False


async def claim_unused(
    evaluator: Evaluator, attempt_key: str, queries: Iterable[Query]
) -> list[Query]:
    """The queries that no other attempt has had as evidence. They become this attempt's."""
    ordinal = evaluator.runner.records.ordinal
    kept = []
    for query in queries:
        series = fingerprint(
            "sealed", sorted(evaluator.deciding_hosts), query.owner, normalise(query.text)
        )
        if await unblocked(ordinal, fingerprint(attempt_key, series), [series]) == 1:
            kept.append(query)
    return kept


def attempt_number(evaluator: Evaluator, key: str, skills: Iterable[str]) -> int:
    """Which try this is at confirming a rewrite of these originals. A key keeps its number."""
    slots = evaluator.collection.slots
    originals = {skill: [slot.text for slot in slots if slot.skill == skill] for skill in skills}
    series = [
        fingerprint("confirm", host, skill, texts)
        for host in evaluator.deciding_hosts
        for skill, texts in originals.items()
    ]
    return evaluator.runner.records.ordinal(key, series)
