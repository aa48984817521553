"""Other settings for `evaluate` to measure beside the main one."""

from dataclasses import dataclass
from pathlib import Path

from optimizer.config import RunSpec
from optimizer.errors import InputError
from optimizer.measure.figures import Wanted
from optimizer.measure.meter import Meter
from optimizer.measure.tally import Rule, Tallies
from optimizer.model.collection import Collection
from optimizer.model.query import Query
from optimizer.model.result import Comparison
from optimizer.skills.discover import read_collection
from optimizer.skills.history import export, successors
from optimizer.stats import wilson

CLEAN = "clean (no catalog)"


@dataclass(frozen=True)
class _RuleForOldNames(Rule):
    """Judges an old version's loads by today's labels, across renames, splits and merges."""

    heirs: dict[str, frozenset[str]]
    wanted: Wanted

    def is_right(self, query: Query, loaded: tuple[str, ...]) -> bool:
        today: list[str] = []
        for name in loaded:
            heirs = self.heirs.get(name) or frozenset([name])
            today += (heirs & self.wanted[query.text]) or heirs
        return super().is_right(query, tuple(today))


def other_settings(spec: RunSpec, main: Meter, wanted: Wanted, scratch: Path) -> dict[str, Meter]:
    today = main.collection

    def meter(collection: Collection) -> Meter:
        hosts = list(main.hosts.values())
        return Meter(
            main.runner,
            hosts,
            collection,
            runs=spec.runs,
            threshold=spec.threshold,
            stop_early=False,
        )

    settings = {}
    if spec.compare_clean:
        if not today.catalog:
            raise InputError("--compare-clean needs other skills to leave out: add --catalog.")
        settings[CLEAN] = meter(today.model_copy(update={"catalog": ()}))
    if spec.baseline:
        path = export(spec.path, spec.baseline, scratch)
        old = read_collection(path, catalogs=spec.catalogs, workspace=spec.workspace)
        settings[f"at {spec.baseline}"] = then = meter(old)
        own, routers = then.rule.own | main.rule.own, then.rule.routers | main.rule.routers
        then.rule = _RuleForOldNames(own, routers, spec.threshold, successors(old, today), wanted)
    return settings


def comparisons(label: str, other: Tallies, main: Tallies) -> list[Comparison]:
    found = []
    for host in dict.fromkeys(host for host, _ in other):
        there = [t for t in other.values() if t.host == host and t.passed is not None]
        moves = [(t.query.text, t.passed, main[t.cell].passed) for t in there]
        found.append(
            Comparison(
                label=label,
                host=host,
                rate=wilson(sum(bool(tally.passed) for tally in there), len(there)),
                gained=tuple(text for text, was, now in moves if now and not was),
                lost=tuple(text for text, was, now in moves if was and now is False),
            )
        )
    return found
