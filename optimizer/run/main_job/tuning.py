"""The main job: set up the search that a spec asks for, plan it and run it."""

from collections.abc import Sequence
from dataclasses import replace

from optimizer.core.collection import Candidate
from optimizer.core.evidence import BehaviorCheck
from optimizer.core.labels import label_of
from optimizer.measure.inherited import InheritedRuns, check_demands
from optimizer.measure.plan import Demand, make_plan, on_cap
from optimizer.run.fail_under import gate_demands
from optimizer.run.inputs import Inputs
from optimizer.run.session import Session
from optimizer.run.work import Measured
from optimizer.run.writers import Writers, can_draft, model_demands, open_writers
from optimizer.search.authors import plan as authors_plan
from optimizer.search.authors.method import AuthorQueries
from optimizer.search.char_budget import counted_slots, total_budget
from optimizer.search.choose import cap_for_sealed_proof, choose_method, is_too_low
from optimizer.search.driver import Search
from optimizer.search.fresh import plan as fresh_plan
from optimizer.search.fresh.plan import Calls
from optimizer.search.fresh.supply import FEWEST_DRAFTS
from optimizer.search.outcome import Refusal, Remarks, SearchOutcome, merged
from optimizer.search.propose import Proposer
from optimizer.search.skill_search import router_subjects


async def open_tuning(
    session: Session, inputs: Inputs, router_draft: Candidate | None, given: Candidate | None = None
) -> "Tuning":
    spec, writers, behavior_demands = session.spec, Writers(), []
    if spec.rewrites or can_draft(spec):
        writers = await open_writers(session, spec.rewriter_spec, inputs.collection)
    if spec.check_behavior:
        from optimizer.run.behavior_check import plan_check

        behavior_demands = await plan_check(session, inputs.collection, inputs.queries.targets)
    return Tuning(session, inputs, writers, behavior_demands, router_draft, given)


class Tuning:
    """Look for better texts. If texts are `given`, they are the candidates."""

    def __init__(
        self,
        session: Session,
        inputs: Inputs,
        writers: Writers,
        behavior_demands: Sequence[Demand],
        router_draft: Candidate | None,
        given: Candidate | None,
    ) -> None:
        self._session, self._spec, self._given = session, session.spec, given
        self._query_set, self._router_draft = inputs.queries, router_draft
        self.evaluator = session.evaluator(inputs.collection)
        self.writers, self.behavior_demands = writers, behavior_demands
        self._routers = router_subjects(self.evaluator, inputs.queries, self._spec)
        self._skill_count = len({*inputs.queries.targets, *(one.skill for one in self._routers)})
        self._cap = self._runs_beside(self._calls_with_drafts()) if writers.drafting else None
        self.demands, self.notes = self._demands_and_notes()
        self.plan = make_plan(self.demands, self._spec, self.notes)
        self._search: Search | None = None
        self._remarks = Remarks()
        self._behavior: dict[str, BehaviorCheck] = {}
        self._behavior_checked = self._checking_stored_runs = False

    @property
    def stage(self) -> str:
        return self._search.stage if self._search else "Drafting queries"

    async def run(self) -> None:
        self.evaluator.forget()
        self._search, self._behavior = None, {}
        self._behavior_checked = self._checking_stored_runs = False
        inherited = self._inherited_runs()
        writers, declined = self.writers, self._session.hooks.declined
        proposer = Proposer(
            self.evaluator, self._spec, writers.writer, declined, self._skill_count, self._given
        )
        method, self._remarks = await choose_method(
            proposer, self._query_set, writers.drafting, self._cap
        )
        if isinstance(method, AuthorQueries):
            self._query_set = self._query_set.without_drafts()
        search = self._search = Search(method, self._query_set, self._router_draft)
        await search.run()
        if search.outcome.proposed and inherited:
            self._checking_stored_runs = True
            await inherited.check()
            self._checking_stored_runs = False
        while search.outcome.proposed and (held := await self.held_back(search.outcome)):
            await search.withdraw(held)
        self._behavior_checked = True

    @property
    def measured(self) -> Measured:
        if self._search is None:
            return Measured(self.evaluator, SearchOutcome())
        outcome, checks = self._search.outcome, list(self._behavior.values())
        if self._checking_stored_runs or (self._spec.check_behavior and not self._behavior_checked):
            outcome = replace(outcome, proposed=False)
        outcome = replace(outcome, remarks=self._remarks + self._on_budget() + outcome.remarks)
        return Measured(
            self._search.evaluator, outcome, behavior_checks=checks, query_set=self._query_set
        )

    def _demands_and_notes(self) -> tuple[list[Demand], list[str]]:
        spec, evaluator, query_set = self._spec, self.evaluator, self._query_set
        drafts, notes = self.writers.drafting is not None, []
        if is_too_low(self._cap, query_set, len(evaluator.hosts)):
            notes.append(self._on_low_cap())
            drafts = not query_set.without_drafts().targets
            evaluator = evaluator.with_repeats("misses")
        if drafts:
            runs = fresh_plan.plan_runs(evaluator, query_set, self._skill_count)
            calls = self._calls_with_drafts()
            if spec.grow and spec.grow < FEWEST_DRAFTS:
                notes.append(
                    f"--grow {spec.grow} leaves too few new queries to prove any but the largest "
                    f"gain. Allow {FEWEST_DRAFTS} or more, or 0 to confirm on your own queries."
                )
        else:
            query_set = query_set.without_drafts()
            runs = authors_plan.plan_runs(evaluator, query_set, spec, self._routers)
            rewrites = spec.rewrites * self._skill_count
            calls = model_demands(
                self.writers.model,
                evaluator.collection,
                query_set,
                Calls(rewrites, rewrites),
                Calls(0, 0),
            )
        notes += on_cap(evaluator, runs, rigid=not drafts)
        rechecks = gate_demands(spec, runs) or check_demands(runs)
        return [*runs, *calls, *self.behavior_demands, *rechecks], notes

    def _calls_with_drafts(self) -> list[Demand]:
        rewrites = fresh_plan.plan_rewrites(self._spec, self._skill_count)
        batches = fresh_plan.plan_batches(self._skill_count)
        collection = self.evaluator.collection
        return model_demands(self.writers.model, collection, self._query_set, rewrites, batches)

    def _inherited_runs(self) -> InheritedRuns | None:
        """None where a gate, or a job's canary, checks the stored runs."""
        spec = self._spec
        if spec.fail_under is not None or self._session.hooks.gate:
            return None
        search = spec.candidates, label_of(spec.rewriter_spec)
        return InheritedRuns(self.evaluator, self._query_set.queries, search)

    def _runs_beside(self, calls: list[Demand]) -> int | None:
        """The runs that the caps allow, once one skill's likely model calls are paid for."""
        runs, most_cost = self.evaluator.runs_left(), self._spec.max_cost
        each = self.evaluator.estimate(self.evaluator.deciding_hosts[0])
        if runs is None or most_cost is None or not (each and each.likely):
            return runs
        cost = (
            sum(call.likely * call.each.likely for call in calls if call.each) / self._skill_count
        )
        return max(0, min(runs, int((most_cost - cost) / each.likely)))

    def _on_low_cap(self) -> str:
        needed = cap_for_sealed_proof(self._query_set, len(self.evaluator.hosts))
        lead = (
            f"The cap allows about {self._cap} runs, too few to prove a gain on new queries, "
            f"which needs {needed} or more."
        )
        if not self._query_set.without_drafts().targets:
            return f"{lead} The run stops at the cap with no verdict, and the same command goes on."
        return f"{lead} So none are drafted, and a gain is confirmed on your own queries only."

    async def held_back(self, outcome: SearchOutcome) -> dict[str, Refusal]:
        """The leaders that make their skills' behavior cases go worse."""
        if not self._spec.check_behavior:
            return {}
        from optimizer.run.behavior_check import results_worsen

        edits, held = merged(outcome.leaders), {}
        for skill in (leader.skill for leader in outcome.leaders):
            if check := await results_worsen(
                self._session, self.evaluator.collection, edits, skill
            ):
                self._behavior[skill] = check
                if check.held_back:
                    held[skill] = Refusal("held_back", check.held_back)
        return held

    def _on_budget(self) -> Remarks:
        collection = self.evaluator.collection
        if (budget := total_budget(collection, self._spec)) is None:
            return Remarks()
        size = sum(len(slot.text) for slot in counted_slots(collection, self._spec))
        return Remarks(notes=(f"The descriptions already fit: {size:,} of {budget:,} characters.",))
