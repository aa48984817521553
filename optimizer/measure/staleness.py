"""Check stored runs against a few new ones, before a gate or a proposal rests on them."""

import random
import uuid
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from optimizer.core.errors import HostError
from optimizer.measure.evaluator import SEARCH, Evaluator, Variant
from optimizer.measure.scores import QueryScore
from optimizer.measure.stats import Stratum, change_test
from optimizer.measure.together import together

PROBES = 8
"""New runs for each host, when nothing has changed."""
_CLOSER_LOOK = 5  # runs of a query, once a probe has surprised
MOST_RUNS = PROBES * _CLOSER_LOOK
_FALSE_ALARMS = 0.05


async def require_current(
    evaluator: Evaluator, scores: Iterable[QueryScore], variant: Variant | None = None
) -> None:
    """Raise StaleRunsError, with the host's runs retired, if it no longer answers as they say.

    `scores` are those of `variant`, by default the original. After the error nothing stored is
    left to check, so measuring again and calling this again ends.
    """
    variant = variant or evaluator.original
    reused: dict[str, list[QueryScore]] = {}
    for score in scores:
        host = evaluator.hosts[score.host]
        key = variant.key(host, SEARCH)
        stored = evaluator.runner.is_stored(host.info, key, score.query.text, 0)
        if stored and score.answered and not host.info.proxy:
            reused.setdefault(score.host, []).append(score)
    for label, of_host in reused.items():
        await _check(evaluator, label, variant, _probes(of_host))


async def _check(
    evaluator: Evaluator, host: str, variant: Variant, probes: Sequence[QueryScore]
) -> None:
    phase = f"check {uuid.uuid4().hex}"  # never answered from the store

    async def ask(scores: Sequence[QueryScore], runs: int) -> list[QueryScore]:
        asked = (evaluator.sample(host, variant, score.query, runs, phase) for score in scores)
        return await together(asked)

    first = await ask(probes, 1)
    _require_answers(host, first)
    suspects = _overturned(probes, first)
    if not _overturned(suspects, await ask(suspects, _CLOSER_LOOK)):
        return
    # All the probes are tested. The suspects alone would favour a false alarm.
    fresh = await ask(probes, _CLOSER_LOOK)
    strata = [
        Stratum(new.right, len(new.answered), old.right, len(old.answered))
        for old, new in zip(probes, fresh, strict=True)
    ]
    # Where every query always gets the same answer, a single one that has turned is a change.
    is_steady = not any(score.flaky for score in (*probes, *fresh))
    if is_steady or change_test(strata) <= _FALSE_ALARMS:
        changed = f"{len(_overturned(probes, fresh))} of {len(probes)} sampled queries"
        evaluator.runner.start_over(evaluator.hosts[host].info, f"now answers {changed} otherwise")


def _probes(scores: Sequence[QueryScore]) -> list[QueryScore]:
    """Positives and negatives in turn, at random, so that repeated gates come to cover them all."""
    shuffled = random.sample(scores, len(scores))
    positives = [score for score in shuffled if score.query.expected]
    negatives = [score for score in shuffled if not score.query.expected]
    return [score for pair in zip_longest(positives, negatives) for score in pair if score][:PROBES]


def _overturned(stored: Sequence[QueryScore], fresh: Sequence[QueryScore]) -> list[QueryScore]:
    pairs = zip(stored, fresh, strict=True)
    return [old for old, new in pairs if new.answered and new.passed != old.passed]


def _require_answers(host: str, fresh: Sequence[QueryScore]) -> None:
    errors = [score.errors[0].error for score in fresh if not score.answered]
    if len(errors) > len(fresh) / 2 and errors[0]:
        raise HostError(
            f"{host} answered too few new runs to show that its stored ones still hold. "
            f"One error ({errors[0].kind}): {errors[0].message}"
        )
