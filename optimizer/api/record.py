"""Put what was measured and found into a Result."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from optimizer.api import wording
from optimizer.api.rows import Rows, pass_rate
from optimizer.measure.figures import Wanted, routing_figures, takings
from optimizer.measure.meter import Meter
from optimizer.measure.tally import Tallies, Tally
from optimizer.model.collection import Edit
from optimizer.model.query import QuerySet, Split
from optimizer.model.result import HostResult, Result, Score
from optimizer.search.contest import Entry, Findings, merged
from optimizer.skills.diff import base_hashes, diff_root, make_edits


@dataclass
class Recorder:
    meter: Meter
    query_set: QuerySet
    wanted: Wanted
    findings: Findings

    def __post_init__(self) -> None:
        self._rows = Rows(self.meter, self.query_set, self.wanted)
        self._all_before = self.meter.tallies(self.meter.original) | self.findings.before
        ids = {query.id for query in self.query_set.queries}
        self._before = {cell: tally for cell, tally in self._all_before.items() if cell[1] in ids}

    def complete(self, result: Result) -> Result:
        """`result` comes with its command, status and settings."""
        after = self._after() if result.command == "optimize" else None
        thefts = takings(self.meter.rule, self._before.values(), self.wanted)
        fields: dict[str, Any] = {
            "scores": self._scores(self.meter.judges, after),
            "hosts": tuple(self._host(host, after) for host in self.meter.hosts),
            "queries": tuple(self._rows.queries(self._before)),
            "thefts": (*self.findings.thefts, *thefts),
        }
        if result.command == "optimize":
            fields |= self._search_fields()
            edited = {entry.skill for entry in self.findings.leaders}
            fields["skipped"] = tuple(each for each in result.skipped if each.name not in edited)
        result = result.model_copy(update=fields)
        if (least := result.settings.get("fail_under")) is not None and result.status == "finished":
            worst = min(self._gated(host) for host in result.hosts)
            result = result.model_copy(update={"gate_passed": worst >= least})
        notes = [*wording.notes(result, self.findings, self.meter.collection)]
        notes += self._overlaps(after) if after and result.status == "finished" else ()
        headline = wording.headline(result, self.findings)
        return result.model_copy(update={"headline": headline, "notes": tuple(notes)})

    def _gated(self, host: HostResult) -> float:
        score = host.overall
        return (score.after if self.findings.verdict == "improved" else score.before) or 0

    def _after(self) -> Tallies | None:
        """Each query's outcome with the leaders in place; None if they were never all measured.

        A training or validation query that was not asked again is one that no edit touches.
        """
        findings = self.findings
        if not findings.leaders:
            return self._before
        if not findings.after:
            return None
        return {
            cell: findings.after.get(cell, was)
            for cell, was in self._before.items()
            if cell in findings.after or was.query.split != "test"
        }

    def _scores(self, hosts: list[str], after: Tallies | None) -> dict[Split, Score]:
        before = [tally for tally in self._before.values() if tally.host in hosts]
        present = {query.split for query in self.query_set.queries}
        return {
            split: _score([tally for tally in before if tally.query.split == split], after)
            for split in get_args(Split)
            if split in present
        }

    def _host(self, host: str, after: Tallies | None) -> HostResult:
        meter, info = self.meter, self.meter.hosts[host].info
        before = [tally for tally in self._before.values() if tally.host == host]
        figures = {}
        if len(meter.rule.own) > 1 and meter.collection.focus in (None, *meter.rule.routers):
            figures["figures_before"] = routing_figures(meter.rule, before, self.wanted)
            if after and self.findings.leaders:
                now = [after.get(tally.cell, tally) for tally in before]
                figures["figures_after"] = routing_figures(meter.rule, now, self.wanted)
        listing = meter.listing(host, meter.original).values()
        models = meter.runner.stored_models[host] | meter.runner.launched_models[host]
        return HostResult(
            host=host,
            version=info.version,
            models=tuple(sorted(models)),
            route=info.route,
            proxy=info.proxy,
            overall=_score(before, after),
            scores=self._scores([host], after),
            unanswered=sum(tally.passed is None for tally in before),
            listing=tuple(entry for entry in listing if entry.name in meter.rule.own),
            **figures,
        )

    def _search_fields(self) -> dict[str, Any]:
        findings, collection = self.findings, self.meter.collection
        proposed = findings.verdict in ("improved", "shorter")
        verdict = findings.verdict if proposed or not findings.leaders else "inconclusive"
        root = diff_root(collection, merged([*findings.leaders, *findings.set_aside]))
        edits = self._edits(findings.leaders if proposed else (), root)
        unconfirmed = self._edits([*findings.set_aside, *findings.leaders * (not proposed)], root)
        covers = "unseen_queries" if findings.unseen else "these_queries"
        return {
            "verdict": verdict,
            "covers": covers if proposed else None,
            "edits": edits,
            "unconfirmed_edits": unconfirmed,
            "root": str(root),
            "base_files": base_hashes(collection, [*edits, *unconfirmed], root),
            "gained": tuple(self._rows.changes(self._all_before, findings.after, gained=True)),
            "lost": tuple(self._rows.changes(self._all_before, findings.after, gained=False)),
            "candidates": tuple(map(self._rows.candidate, findings.entries)),
            "confirmation": findings.confirmation,
            "fit": findings.fit,
            "validation_uses": findings.validation_uses,
        }

    def _edits(self, entries: Iterable[Entry], root: Path) -> tuple[Edit, ...]:
        edits = make_edits(self.meter.collection, merged(entries), root)
        if self.findings.fit is None:
            return edits
        labelled = frozenset().union(*self.wanted.values())
        return tuple(edit.model_copy(update={"measured": edit.skill in labelled}) for edit in edits)

    def _overlaps(self, after: Tallies) -> Iterator[str]:
        failing = [tally for tally in after.values() if tally.passed is False]
        left = takings(self.meter.rule, failing, self.wanted)
        improved = {entry.skill for entry in self.findings.leaders}
        left += [theft for theft in self.findings.thefts if theft.taker not in improved]
        tried = {entry.skill for entry in self.findings.entries if entry.tallies}
        return wording.on_overlaps(left, self.meter.rule.own, tried)


def _score(before: list[Tally], after: Tallies | None) -> Score:
    was = pass_rate(before)
    now = pass_rate(after[t.cell] for t in before if t.cell in after) if after else None
    return Score(
        before=was.value,
        before_rate=was,
        after=now.value if now else None,
        after_rate=now if now and now.total else None,
    )
