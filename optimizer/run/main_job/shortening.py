"""The main job where descriptions are over a budget: plan the cuts, and run them."""

from dataclasses import replace

from optimizer.core.collection import Candidate
from optimizer.core.errors import InputError
from optimizer.core.query import QuerySet
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.plan import Demand, make_plan, on_cap
from optimizer.run.fail_under import gate_demands
from optimizer.run.inputs import Inputs
from optimizer.run.main_job.tuning import Tuning
from optimizer.run.session import Session
from optimizer.run.work import Measured
from optimizer.run.writers import Writers, can_draft, model_demands, open_writers
from optimizer.search.char_budget import too_long
from optimizer.search.fresh.plan import Calls
from optimizer.search.outcome import Remarks, SearchOutcome, merged
from optimizer.search.shorten import plan as cut_plan
from optimizer.search.shorten.conclude import with_rewrites_that_fit
from optimizer.search.shorten.fit import Fitter
from optimizer.search.shorten.goal import Goal, goal_of


async def open_shortening(
    session: Session, inputs: Inputs, tuning: Tuning | None, given: Candidate | None = None
) -> "Shortening":
    spec = session.spec
    evaluator = tuning.evaluator if tuning else session.evaluator(inputs.collection)
    goal = goal_of(evaluator, inputs.queries, spec, given=given)
    if tuning:
        writers = tuning.writers
    elif spec.check_behavior:
        raise InputError(
            "--check-behavior does not cover fitting to --total-chars, or a cut with no "
            "queries. Leave it out, apply the diff, and run "
            "`optimize-description behavior SKILL --baseline HEAD`."
        )
    elif spec.rewrites or can_draft(spec) or goal.sharing:
        writers = await open_writers(session, spec.rewriter_spec, inputs.collection)
    else:
        writers = Writers()
    return Shortening(session, evaluator, inputs.queries, goal, writers, tuning, given)


class Shortening:
    """Cut descriptions to `--total-chars`, and to `--max-chars`.

    With a `tuning`, that goes first, and only what it leaves too long is cut. If texts are `given`,
    none is written: they are put to the same checks.
    """

    def __init__(
        self,
        session: Session,
        evaluator: Evaluator,
        query_set: QuerySet,
        goal: Goal,
        writers: Writers,
        tuning: Tuning | None,
        given: Candidate | None,
    ) -> None:
        self._session, self._spec, self._query_set = session, session.spec, query_set
        self.evaluator, self._tuning, self._given = evaluator, tuning, given
        self._fitter: Fitter | None = None
        self._behavior_checked = False
        self._cap = evaluator.runs_left()
        self.notes = [*tuning.notes] if tuning else []
        needed = cut_plan.fewest_runs(evaluator, query_set, goal)
        needed += 2 * len(query_set.queries) if tuning else 0
        is_too_low = self._cap is not None and self._cap < needed
        if writers.drafting and is_too_low and query_set.queries:
            writers = replace(writers, drafting=None)
            self.notes.append(
                f"The cap allows about {self._cap} runs, too few to confirm a cut on new "
                f"queries, which needs {needed} or more. So it is checked on your own queries only."
            )
        self._writers = writers
        runs, calls = self._runs_and_calls(goal)
        # The behavior cases are run for the tuning, and again for the cuts.
        earlier = [*tuning.demands, *tuning.behavior_demands] if tuning else []
        self.demands = [*earlier, *runs, *calls, *gate_demands(self._spec, runs)]
        self.notes += on_cap(evaluator, runs)
        self.plan = make_plan(self.demands, self._spec, self.notes)

    @property
    def stage(self) -> str:
        if self._fitter:
            return self._fitter.stage
        return self._tuning.stage if self._tuning else "Starting"

    async def run(self) -> None:
        self._fitter, self._behavior_checked = None, False
        self.evaluator.forget()
        if self._tuning:
            await self._tuning.run()
        tuned = self._tuned
        edited = merged(tuned.leaders) if tuned.proposed else {}
        goal = goal_of(self.evaluator, self._query_set, self._spec, edited, self._given)
        if (not goal.slots and not goal.before) or tuned.left_for_later:
            return
        writers = [] if self._writers.writer is None else [self._writers.writer]
        if self._writers.model:
            free = await open_writers(self._session, "local", self.evaluator.collection)
            writers += filter(None, [free.writer])
        fitter = self._fitter = Fitter(
            self.evaluator,
            self._query_set,
            self._spec,
            goal,
            writers,
            self._writers.drafting if goal.slots else None,
            tuned,
            self._given,
            self._session.hooks.declined,
            self._cap,
        )
        await fitter.run()
        while self._tuning and fitter.texts:
            cuts = tuple(attempt for attempt in fitter.outcome.leaders if attempt.is_cut)
            if not (held := await self._tuning.held_back(SearchOutcome(attempts=cuts))):
                break
            await fitter.withdraw(held)
        self._behavior_checked = True

    @property
    def measured(self) -> Measured:
        measured = self._tuning.measured if self._tuning else Measured(self.evaluator)
        outcome = self._fitter.outcome if self._fitter else self._tuned
        if self._fitter and self._spec.check_behavior and not self._behavior_checked:
            outcome = self._tuned
        if self._spec.draft_router and not self._tuning:
            warning = "No router is drafted until the descriptions fit the budget."
            outcome = replace(outcome, remarks=outcome.remarks + Remarks(warnings=(warning,)))
        long = too_long(self.evaluator.collection, self._spec, self._query_set.targets)
        return replace(measured, search=with_rewrites_that_fit(outcome, long, self._spec))

    @property
    def _tuned(self) -> SearchOutcome:
        search = self._tuning.measured.search if self._tuning else None
        return search or SearchOutcome()

    def _runs_and_calls(self, goal: Goal) -> tuple[list[Demand], list[Demand]]:
        evaluator, query_set = self.evaluator, self._query_set
        drafts = self._writers.drafting is not None
        runs = cut_plan.plan_runs(
            evaluator, query_set, goal, drafts=drafts, is_measured=bool(self._tuning)
        )
        calls = model_demands(
            self._writers.model,
            evaluator.collection,
            query_set.model_copy(update={"targets": tuple(goal.subjects)}),
            Calls(0, 0) if self._given else cut_plan.plan_rewrites(goal),
            cut_plan.plan_batches(goal) if drafts else Calls(0, 0),
        )
        return runs, calls
