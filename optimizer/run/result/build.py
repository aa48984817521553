"""Build the Result, once, from what was measured and found."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import get_args

from optimizer.core.collection import Candidate, Edit, Skipped
from optimizer.core.evidence import Covers
from optimizer.core.labels import public_settings
from optimizer.core.plan import Ending, Plan
from optimizer.core.query import QuerySet, Split
from optimizer.core.result import Gate, HostResult, Result, Score, Theft
from optimizer.core.spec import RunSpec
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.figures import routing_figures
from optimizer.measure.scores import QueryScore, Scores
from optimizer.measure.theft import thefts, wanted_by_text
from optimizer.report.headline import left_for_later
from optimizer.report.notes import with_wording
from optimizer.rewrite.meaning import dropped_parts
from optimizer.run.fail_under import decide_gate, passes
from optimizer.run.inputs import Inputs
from optimizer.run.result.drafted import DraftedScores, situation_rates
from optimizer.run.result.rows import Rows, pass_rate
from optimizer.run.session import Session
from optimizer.run.work import Measured
from optimizer.search.outcome import Attempt, SearchOutcome, merged
from optimizer.skills.diff import base_hashes, cautions, diff_root, make_edits


def build_result(
    session: Session,
    inputs: Inputs,
    plan: Plan,
    measured: Measured,
    ending: Ending,
    folder: Path | None,
    started: datetime,
) -> Result:
    evaluator, search = measured.evaluator, measured.search or SearchOutcome()
    ran = ending.status != "planned"
    searched = ran and measured.search is not None
    rates = _Rates(evaluator, inputs.queries, search if searched else None)
    proposal = _Proposal(evaluator, search, measured.fix)
    ending = _with_skills_left(ending, search, session.resume)
    gate = gate_passed = None
    if ending.status == "finished":
        gate = _gate(session.spec, inputs, evaluator, search, rates)
        gate_passed = passes(gate, measured.change)
    drafted = DraftedScores(measured, inputs.queries).rows(rates.rows)
    result = Result(
        command="evaluate" if measured.search is None else "optimize",
        verdict=search.verdict if searched else None,
        reason=search.refusal.reason if search.refusal else None,
        reason_detail=search.refusal.detail if search.refusal else "",
        status=ending.status,
        stopped=ending.stopped,
        usage_limit=ending.usage_limit,
        resets_at=ending.resets_at,
        no_signal=ending.no_signal,
        proxy=evaluator.proxy,
        covers=proposal.covers,
        scores=rates.by_split(evaluator.deciding_hosts) if ran else {},
        edits=proposal.edits,
        unconfirmed_edits=proposal.unconfirmed,
        runs=ending.runs,
        queries=tuple(rates.rows.queries(rates.before)) if ran else (),
        skills={
            name: inputs.collection.by_name[name].description for name in inputs.queries.targets
        },
        drafted=drafted,
        situations=situation_rates(drafted),
        gained=tuple(rates.rows.changes(rates.all_before, rates.all_after, gained=True)),
        lost=tuple(rates.rows.changes(rates.all_before, rates.all_after, gained=False)),
        candidates=tuple(
            rates.rows.candidate(attempt, search.attempt_scores.get(attempt.id, {}))
            for attempt in search.attempts
        ),
        confirmation=search.evidence.confirmation,
        behavior_checks=tuple(measured.behavior_checks),
        hosts=tuple(map(rates.on_host, evaluator.hosts)) if ran else (),
        thefts=(*search.thefts, *rates.thefts(rates.before.values())),
        comparisons=tuple(measured.comparisons),
        fit=search.fit,
        over_limit=search.over_limit,
        validation_uses=search.validation_uses,
        gate_passed=gate_passed,
        gate=gate,
        change=measured.change if ran else None,
        notes=search.remarks.notes,
        warnings=(*session.warnings, *cautions(proposal.edits)),
        skipped=_skipped(inputs, search),
        query_files=inputs.queries.files,
        plan=plan,
        spend=ending.spend,
        settings=public_settings(session.spec),
        root=str(proposal.root) if searched or proposal.edits else "",
        base_files=proposal.base_files,
        folder=str(folder) if folder else None,
        started_at=started,
        verifies=str(measured.verifies) if measured.verifies else None,
    )
    return with_wording(result, inputs.collection, rates.thefts_left())


def _with_skills_left(ending: Ending, search: SearchOutcome, resume: str) -> Ending:
    """A search that kept within a cap by leaving skills for later has not finished."""
    if ending.status != "finished" or not search.left_for_later:
        return ending
    stopped = f"{left_for_later(search.left_for_later)} {resume}"
    return ending.model_copy(update={"status": "capped", "stopped": stopped})


def _gate(
    spec: RunSpec, inputs: Inputs, evaluator: Evaluator, search: SearchOutcome, rates: "_Rates"
) -> Gate | None:
    """On the proposed texts if there are any, and else on the original."""
    scores, variant = rates.before, evaluator.original
    if search.proposed and rates.after:
        scores, variant = rates.after, evaluator.variant(merged(search.leaders), "leaders")
    return decide_gate(spec, inputs, list(evaluator.hosts), variant.collection, scores)


def _skipped(inputs: Inputs, search: SearchOutcome) -> tuple[Skipped, ...]:
    edited = {attempt.skill for attempt in search.leaders}
    skipped = (*inputs.collection.skipped, *inputs.queries.skipped)
    return tuple(each for each in skipped if each.name not in edited)


class _Rates:
    """The outcomes of the author's queries, without and with the leaders."""

    def __init__(
        self, evaluator: Evaluator, query_set: QuerySet, search: SearchOutcome | None
    ) -> None:
        self._evaluator, self._query_set, self._search = evaluator, query_set, search
        self._wanted = wanted_by_text(query_set)
        self.rows = Rows(evaluator, query_set, self._wanted)
        self.all_before = evaluator.scores(evaluator.original)
        self.all_after: Scores = {}
        """With siblings' queries too."""
        if search:
            self.all_before |= search.evidence.before
            if search.after:
                self.all_after = search.after | search.evidence.after
        ids = {query.id for query in query_set.queries}
        self.before = {cell: score for cell, score in self.all_before.items() if cell[1] in ids}
        self.after = self._after()

    def by_split(self, hosts: Sequence[str]) -> dict[Split, Score]:
        before = [score for score in self.before.values() if score.host in hosts]
        present = {query.split for query in self._query_set.queries}
        return {
            split: self._score([score for score in before if score.query.split == split])
            for split in get_args(Split)
            if split in present
        }

    def on_host(self, host: str) -> HostResult:
        evaluator, rule = self._evaluator, self._evaluator.rule
        before = [score for score in self.before.values() if score.host == host]
        figures_before = figures_after = None
        if len(rule.own) > 1 and evaluator.collection.focus in (None, *rule.routers):
            figures_before = routing_figures(rule, before, self._wanted)
            if self.after and self.all_after:
                now = [self.after.get(score.cell, score) for score in before]
                figures_after = routing_figures(rule, now, self._wanted)
        info, listing = evaluator.hosts[host].info, evaluator.listing(host, evaluator.original)
        models = evaluator.runner.stored_models[host] | evaluator.runner.launched_models[host]
        return HostResult(
            host=host,
            version=info.version,
            models=tuple(sorted(models)),
            route=info.route,
            proxy=info.proxy,
            overall=self._score(before),
            scores=self.by_split([host]),
            unanswered=sum(score.passed is None for score in before),
            listing=tuple(entry for entry in listing.values() if entry.name in rule.own),
            figures_before=figures_before,
            figures_after=figures_after,
        )

    def thefts(self, scores: Iterable[QueryScore]) -> list[Theft]:
        return thefts(self._evaluator.rule, scores, self._wanted)

    def thefts_left(self) -> list[Theft]:
        """Those that the leaders do not mend."""
        return self.thefts(score for score in (self.after or {}).values() if score.passed is False)

    def _after(self) -> Scores | None:
        """None if there was no search, or its leaders were never all measured.

        A training or validation query that was not asked again is one that no edit touches.
        """
        if self._search is None:
            return None
        if not self._search.leaders:
            return self.before
        if not self.all_after:
            return None
        return {
            cell: self.all_after.get(cell, was)
            for cell, was in self.before.items()
            if cell in self.all_after or was.query.split != "test"
        }

    def _score(self, before: Sequence[QueryScore]) -> Score:
        was, after = pass_rate(before), self.after or {}
        now = pass_rate(after[score.cell] for score in before if score.cell in after)
        return Score(
            before=was.value,
            before_rate=was,
            after=now.value,
            after_rate=now if now.total else None,
        )


class _Proposal:
    """The leaders' texts as edits of the author's files."""

    def __init__(self, evaluator: Evaluator, search: SearchOutcome, fix: Candidate) -> None:
        self._collection, self._search = evaluator.collection, search
        self.root = diff_root(self._collection, fix or merged([*search.leaders, *search.set_aside]))
        self.covers: Covers | None = None
        self.unconfirmed: tuple[Edit, ...] = ()
        if fix:
            self.edits = make_edits(self._collection, fix, self.root)
        elif search.verdict in ("improved", "shorter"):
            self.covers = "unseen_queries" if search.evidence.unseen else "these_queries"
            self.edits = self._edits(search.leaders)
            self.unconfirmed = self._edits(search.set_aside)
        else:
            self.edits, self.unconfirmed = (), self._edits([*search.set_aside, *search.leaders])
        self.base_files = base_hashes(self._collection, [*self.edits, *self.unconfirmed], self.root)

    def _edits(self, attempts: Sequence[Attempt]) -> tuple[Edit, ...]:
        edits = make_edits(self._collection, merged(attempts), self.root)
        cut = {attempt.skill for attempt in attempts if attempt.is_cut}
        cut |= {found.skill for found in self._search.over_limit}
        unmeasured = {attempt.skill for attempt in attempts if not attempt.measured}

        def as_cut(edit: Edit) -> Edit:
            dropped = dropped_parts(edit.before, edit.after)
            measured = edit.skill not in unmeasured
            return edit.model_copy(update={"dropped": dropped, "measured": measured})

        return tuple(as_cut(edit) if edit.skill in cut else edit for edit in edits)
