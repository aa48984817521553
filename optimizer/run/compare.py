"""Other settings for `evaluate` to measure beside the main one."""

from dataclasses import dataclass
from pathlib import Path

from optimizer.change.labels import names_today
from optimizer.core.collection import Collection
from optimizer.core.errors import InputError
from optimizer.core.query import Query
from optimizer.core.result import Comparison
from optimizer.core.spec import RunSpec
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.scores import PassRule, Scores
from optimizer.measure.stats import wilson
from optimizer.measure.theft import Wanted
from optimizer.skills.discover import read_collection
from optimizer.skills.history import export, successors

CLEAN = "clean (no catalog)"


@dataclass(frozen=True)
class _RuleForOldNames(PassRule):
    """Judges an old version's loads by today's labels, across renames, splits and merges."""

    heirs: dict[str, frozenset[str]]
    wanted: Wanted

    def is_right(self, query: Query, loaded: tuple[str, ...]) -> bool:
        return super().is_right(query, names_today(loaded, self.heirs, self.wanted[query.text]))


def other_settings(
    spec: RunSpec, main: Evaluator, wanted: Wanted, scratch: Path
) -> list[Evaluator]:
    today = main.collection

    def evaluator(collection: Collection, label: str) -> Evaluator:
        hosts = list(main.hosts.values())
        return Evaluator(
            main.runner,
            hosts,
            collection,
            runs=spec.runs,
            threshold=spec.threshold,
            repeats="all",
            label=label,
        )

    settings = []
    if spec.compare_clean:
        if not today.catalog:
            raise InputError("--compare-clean needs other skills to leave out: add --catalog.")
        settings.append(evaluator(today.model_copy(update={"catalog": ()}), CLEAN))
    if spec.baseline:
        path = export(spec.path, spec.baseline, scratch)
        old = read_collection(path, catalogs=spec.catalogs, workspace=spec.workspace)
        then = evaluator(old, f"at {spec.baseline}")
        settings.append(then)
        own, routers = then.rule.own | main.rule.own, then.rule.routers | main.rule.routers
        then.rule = _RuleForOldNames(own, routers, spec.threshold, successors(old, today), wanted)
    return settings


def comparisons(label: str, other: Scores, main: Scores) -> list[Comparison]:
    found = []
    for host in dict.fromkeys(host for host, _ in other):
        there = [t for t in other.values() if t.host == host and t.passed is not None]
        moves = [(t.query.text, t.passed, main[t.cell].passed) for t in there]
        found.append(
            Comparison(
                label=label,
                host=host,
                rate=wilson(sum(bool(score.passed) for score in there), len(there)),
                gained=tuple(text for text, was, now in moves if now and not was),
                lost=tuple(text for text, was, now in moves if was and now is False),
            )
        )
    return found
