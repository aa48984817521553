"""Before a text is proposed, check the original's runs that another command stored."""

from collections.abc import Sequence
from dataclasses import replace

from optimizer.core.base import fingerprint
from optimizer.core.query import Query
from optimizer.measure.evaluator import SEARCH, Evaluator
from optimizer.measure.plan import Demand
from optimizer.measure.staleness import MOST_RUNS, require_current


class InheritedRuns:
    """A host that names no model can change unseen, and hide what a new text loses.

    A search that is resumed or repeated has made its runs itself, and pays for no check.
    """

    def __init__(self, evaluator: Evaluator, queries: Sequence[Query], search: object) -> None:
        """Call it before the first run. `search` tells this search from others."""
        self._evaluator, runner = evaluator, evaluator.runner
        self._keys: dict[str, str] = {}
        for name, host in evaluator.hosts.items():
            if host.info.proxy:
                continue
            variant, texts = evaluator.original.key(host, SEARCH), sorted(q.text for q in queries)
            key = fingerprint("inherited", runner.key(host.info), variant, texts, search)
            stored = any(runner.is_stored(host.info, variant, text, 0) for text in texts)
            runner.records.add_reply(key, "yes" if stored else "no")  # the first answer stays
            if runner.records.reply(key) == "yes":
                self._keys[name] = f"{key} checked"

    async def check(self) -> None:
        """Raises StaleRunsError, with the host's runs retired, if they no longer hold."""
        evaluator, runner = self._evaluator, self._evaluator.runner
        for name, key in self._keys.items():
            if not runner.stored_models[name] and runner.records.reply(key) is None:
                scores = evaluator.scores(evaluator.original).values()
                await require_current(evaluator, (score for score in scores if score.host == name))
                runner.records.add_reply(key, "")


def check_demands(runs: Sequence[Demand]) -> list[Demand]:
    return [
        replace(demand, least=0, likely=0, most=MOST_RUNS, stored=0)
        for demand in runs
        if demand.stored and not demand.provider.proxy
    ]
