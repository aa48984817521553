"""`evaluate --baseline REF --gate no-worse`: plan and run what a change could affect."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from optimizer.change.difference import ShownDifference
from optimizer.change.findings import Findings
from optimizer.change.judge import Judge
from optimizer.change.labels import Labels
from optimizer.change.listings import newly_cut, off_the_map
from optimizer.change.selection import select
from optimizer.core.change import ChangeReport, Fault
from optimizer.core.errors import CapReachedError, HostError
from optimizer.core.plan import Plan
from optimizer.core.query import QuerySet
from optimizer.core.redact import redact
from optimizer.measure.evaluator import Variant
from optimizer.measure.staleness import PROBES, require_current
from optimizer.run.change.drafts import Drafts
from optimizer.run.change.fix import Fix, Fixer
from optimizer.run.change.inputs import ChangeInputs, measures_everything
from optimizer.run.change.listings import listing_faults, listings_of, pushed_out_elsewhere
from optimizer.run.change.plan import plan_change
from optimizer.run.evaluation import Measurement
from optimizer.run.fail_under import unreadable_skills
from optimizer.run.session import Session
from optimizer.run.work import Measured
from optimizer.run.writers import Writers, is_model, open_writers
from optimizer.search.writer import Writer

_SHORT_HASH = 8


class ChangeGate:
    def __init__(self, session: Session, change: ChangeInputs, scratch: Path) -> None:
        self._session, self._spec, self._change = session, session.spec, change
        self._whole = None
        if measures_everything(self._spec):
            self._whole = Measurement(session, change.inputs, scratch, with_baseline=False)
        self.evaluator = (
            self._whole.evaluator if self._whole else session.evaluator(change.inputs.collection)
        )
        ref, commit = str(self._spec.baseline), change.baseline.commit
        self._ref = commit[:_SHORT_HASH] if ref == commit else ref
        self._old = Variant(f"at {self._ref}", change.difference.old)
        variants = self._old, self.evaluator.original
        self._listings = listings_of(self.evaluator, variants, change.difference, self._spec)
        self._writers, self._fix = Writers(), Fix()
        self._drafts = Drafts(change.difference, change.labels, change.asked, self._spec)
        self.stage = "Measuring the change"
        self._begin(change.labels)

    async def prepare(self) -> Plan:
        """Give the warnings, and open a model if there is anything for it to write."""
        spec, collection = self._spec, self.evaluator.collection
        warnings = [
            *self._change.baseline.warnings,
            *pushed_out_elsewhere(self._change.difference, spec),
        ]
        if self.evaluator.hosts:
            warnings += [*collection.warnings, *self._change.inputs.queries.warnings]
        for warning in warnings:
            self._session.warn(warning)
        drafts = bool(self._drafts.skills) and is_model(spec.rewriter_spec)
        if drafts or (self._offers_a_fix and any(self._selection)):
            self._writers = await open_writers(self._session, spec.rewriter_spec, collection)
        return plan_change(
            self._judge,
            self._selection,
            spec,
            model=self._writers.model,
            drafts=self._drafts,
            fixes=self._offers_a_fix,
            besides=self._whole.demands if self._whole else [],
        )

    async def run(self) -> None:
        self.evaluator.forget()
        self._begin(self._change.labels)
        if self._whole:
            await self._whole.run()
        if self._writers.model and self._drafts.skills:
            self.stage = "Drafting queries"
            drafted = await self._drafts.write(self._writers.model, self._session.warn)
            self._begin(self._change.labels.with_drafts(drafted))
        self.stage = "Measuring the change"
        await self._judge.run(self._selection)
        await self._check_stored_runs()
        if self._judge.failing:
            await self._after_the_verdict()

    @property
    def measured(self) -> Measured:
        whole = self._whole.measured if self._whole else Measured(self.evaluator)
        report = self._report()
        query_set = None if self._whole else self._queries_run(report)
        return replace(whole, change=report, fix=self._fix.texts, query_set=query_set)

    @property
    def _offers_a_fix(self) -> bool:
        return self._spec.rewriter not in (None, "none") and not self._spec.description

    def _begin(self, labels: Labels) -> None:
        difference, asked = self._change.difference, self._change.asked
        cut = {
            n: words for each in self._listings for n, words in newly_cut(difference, each).items()
        }
        variants = self._old, self.evaluator.original
        self._judge = Judge(self.evaluator, variants, difference, labels, asked)
        self._selection = select(difference, labels.queries, asked, cut, free=self.evaluator.proxy)

    async def _check_stored_runs(self) -> None:
        """Those that the verdict leans on most. A stale miss at the baseline would hide a loss."""
        evaluator, selection = self.evaluator, self._selection
        now, then = evaluator.scores(evaluator.original), evaluator.scores(self._old)
        nearest = selection.others[: max(PROBES // 4, PROBES - len(selection.own))]
        moved = [s.found.after.query for charge in self._judge.failing for s in charge.standing]
        telling = {query.id for query in (*selection.own, *nearest, *moved)}
        launched = evaluator.runner.counts.launched
        await require_current(
            evaluator, [s for s in now.values() if self._whole or s.query.id in telling]
        )
        if evaluator.runner.counts.launched > launched:
            then = {cell: s for cell, s in then.items() if not s.passed and not now[cell].passed}
        await require_current(evaluator, then.values(), self._old)

    async def _after_the_verdict(self) -> None:
        """The gate has failed, and no cap or outage from here on can change that."""
        try:
            await self._judge.follow_up(self._selection)
            if self._offers_a_fix and self._writers.writer:
                self.stage = "Looking for a fix"
                self._fix = await self._find_a_fix(self._writers.writer)
        except (CapReachedError, HostError) as stop:
            await self._session.runner.finish()
            if self._offers_a_fix:
                self._fix = Fix(
                    refusal=redact(f"the search for one ended early. {stop}").rstrip(".")
                )

    async def _find_a_fix(self, writer: Writer) -> Fix:
        if self._judge.unanswered or any(self._faults_without_runs()):
            return Fix(refusal="the gate has other faults, which no wording mends")
        fix = await Fixer(self._judge, writer, self._spec).run(self._selection)
        was, fixed = self._change.difference, self.evaluator.variant(fix.texts, "fix")
        difference = ShownDifference(was.old, fixed.collection, was.renames)
        listings = listings_of(self.evaluator, (self._old, fixed), difference, self._spec)
        if fix.texts and listing_faults(listings, difference, set(), self._spec):
            return Fix(refusal="the best rewrite would push a skill out of the listing")
        return fix

    def _faults_without_runs(self) -> Iterator[Fault]:
        change, spec = self._change, self._spec
        expected = {name for query in change.labels.queries for name in query.expected}
        found = listing_faults(self._listings, change.difference, expected, spec)
        for fault in chain(found, off_the_map(change.difference)):
            if not change.asked.isdisjoint((fault.skill, *fault.caused_by)):
                yield fault
        for skipped in unreadable_skills(spec, change.inputs):
            yield Fault(skill=skipped.name, kind="unreadable", detail=skipped.reason)

    def _report(self) -> ChangeReport:
        change, findings = self._change, Findings(self._judge)
        faults = [*findings.faults(), *self._faults_without_runs()]
        moved = tuple(findings.moved())
        texts = {one.query for one in moved}
        skills = (skill.name for skill in change.inputs.collection.skills)
        run = {query_id for _, query_id in self._judge.versions.new.pooled()}
        others = [*self._selection.others, *self._selection.unasked]
        return ChangeReport(
            baseline=self._ref,
            commit=change.baseline.commit,
            skills=tuple(name for name in skills if name in change.asked),
            rows=tuple(findings.rows(fault.skill for fault in faults)),
            faults=tuple(faults),
            moved=moved,
            dropped_labels=tuple(
                label
                for label in change.labels.dropped.values()
                if label.skill is None or label.skill in change.asked or label.query in texts
            ),
            others_tried=sum(query.id in run for query in others),
            others_in_all=len(others),
            no_fix=self._fix.refusal,
        )

    def _queries_run(self, report: ChangeReport) -> QuerySet:
        """A result has rows for the author's queries of today that were run, and for no others."""
        read, labels = self._change.inputs.queries, self._judge.labels
        run = {query_id for _, query_id in self._judge.versions.new.pooled()}
        shown = run - labels.dropped.keys() - labels.drafted
        affected = dict.fromkeys(row.skill for row in report.rows)
        update = {
            "targets": tuple(name for name in affected if name in self.evaluator.rule.own),
            "queries": tuple(query for query in labels.queries if query.id in shown),
            "sibling_queries": tuple(
                query for query in self._change.labels.queries if query.id not in shown
            ),
            "skipped": tuple(skipped for skipped in read.skipped if skipped.unreadable),
        }
        return read.model_copy(update=update)
