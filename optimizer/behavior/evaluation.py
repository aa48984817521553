"""Cases run in two arms, and graded."""

from collections.abc import Sequence
from statistics import fmean

from optimizer.behavior.arms import ArmSetup
from optimizer.behavior.cases import CaseFile
from optimizer.behavior.grading import GRADER_TRIES, Grading
from optimizer.behavior.options import CaseOptions
from optimizer.behavior.records import Arm, CaseRun
from optimizer.behavior.runs import CaseRunner, PlannedRun
from optimizer.behavior.scripted import RunOutput
from optimizer.core.errors import CapReachedError, HostError, StaleRunsError
from optimizer.core.observation import Estimate, Observation
from optimizer.hosts.base import Host
from optimizer.hosts.text_model import TextModel
from optimizer.measure.plan import Demand
from optimizer.measure.runner import Runner
from optimizer.measure.scores import require_answered


class Evaluation:
    def __init__(
        self,
        runner: Runner,
        hosts: Sequence[Host],
        setups: Sequence[ArmSetup],
        case_file: CaseFile,
        grader: TextModel | None,
        options: CaseOptions,
    ) -> None:
        self._runner, self._hosts, self._grader = runner, hosts, grader
        self._grading = Grading(runner, case_file, grader)
        self._cases = CaseRunner(runner, hosts, setups, case_file.cases, options)
        self._rechecks: list[PlannedRun] = []
        self._stored: dict[PlannedRun, RunOutput] = {}

    async def plan(self, *, gated: bool) -> list[Demand]:
        """A gate first checks the stored runs with a few new ones."""
        for _ in self._hosts:
            try:
                await self._cases.recall()
                break
            except StaleRunsError as stale:  # they came from two models
                self._cases.forget(stale.host)
        self._stored = stored = self.outputs()
        if gated:
            self._rechecks = self._cases.rechecks()
            if (cap := self._runner.spending.max_runs) is not None:
                room = cap - (len(self._cases.planned) - len(stored))
                self._rechecks = self._rechecks[: max(room, len(self._hosts))]
        demands = [self._host_demand(host, stored) for host in self._hosts]
        if self._grader:
            new = [*self._cases.planned, *self._rechecks]
            calls = sum(self._grading.new_gradings(run, stored.get(run)) for run in new)
            # If the stored runs are retired, so are their grades.
            retired = stored if any(demand.most > demand.least for demand in demands) else {}
            again = sum(self._grading.new_gradings(run, None) for run in retired)
            demands.append(
                Demand(
                    provider=self._grader.info,
                    each=self._grading.estimate(),
                    least=0,
                    likely=calls,
                    most=(calls + again) * GRADER_TRIES,
                    is_run=False,
                )
            )
        return demands

    async def run(self) -> None:
        """Raises CapReachedError or HostError; `case_runs` then holds what had finished.

        After StaleRunsError, a second call measures that host again.
        """
        try:
            await self._measure()
            await self._recheck()  # last, so that a capped command still gets further each time
        except StaleRunsError as stale:
            self._cases.forget(stale.host)
            self._rechecks = [run for run in self._rechecks if run.host.info.label != stale.host]
            raise

    def require_answers(self, *arms: Arm) -> None:
        """Stop where the hosts in these arms, or the grader, failed too often for a score."""
        tasks: dict[tuple[str, str, str], list[Observation]] = {}
        outputs = self.outputs()
        for run, output in outputs.items():
            if run.setup.arm in arms:
                tasks.setdefault(run.task, []).append(output.observation)
        asked = ((host, runs) for (host, _, _), runs in tasks.items())
        require_answered(asked, "tasks (each case, in each arm)")
        self._grading.require_gradings(outputs)

    def outputs(self) -> dict[PlannedRun, RunOutput]:
        return self._cases.finished(self._cases.planned)

    def case_runs(self) -> tuple[CaseRun, ...]:
        """In the order of `outputs`."""
        return tuple(self._grading.case_run(*each) for each in self.outputs().items())

    def _host_demand(self, host: Host, stored: dict[PlannedRun, RunOutput]) -> Demand:
        own = [run for run in self._cases.planned if run.host is host]
        # Runs that show a host the very same things are one run.
        every = {(run.variant, run.prompt, run.repeat): run for run in own}
        kept = [stored[run] for run in every.values() if run in stored]
        rechecks = sum(run.host is host for run in self._rechecks)
        new = len(every) - len(kept) + rechecks
        # Only a new run can show that the host has changed. All are then made again.
        may_be_stale = rechecks or (new and any(output.observation.model for output in kept))
        return Demand(
            provider=host.info,
            each=_typical([self._cases.estimate(run) for run in own if run.repeat == 0]),
            least=new,
            likely=new,
            most=len(every) + new if may_be_stale else new,
            stored=len(kept),
        )

    async def _measure(self) -> None:
        try:
            await self._cases.recall()
            await self._cases.run(self._cases.planned)
        except CapReachedError:
            await self._grading.grade(self.outputs())
            raise
        await self._grading.grade(self.outputs())

    async def _recheck(self) -> None:
        """Retire a host's stored runs if a new run is graded as none of them was."""
        if not self._rechecks:
            return
        await self._cases.run(self._rechecks)
        fresh = self._cases.finished(self._rechecks)
        await self._grading.grade(fresh)
        earlier: dict[tuple[object, str], set[bool]] = {}
        for run, output in self._stored.items():
            for grade in self._grading.case_run(run, output).grades:
                if grade.passed is not None:
                    earlier.setdefault((run.task, grade.text), set()).add(grade.passed)

        unchecked = None
        for run, output in fresh.items():
            for grade in self._grading.case_run(run, output).grades:
                outcomes = earlier.get((run.task, grade.text))
                if outcomes and grade.passed is None:
                    unchecked = f"case {run.case.id} on {run.host.info.label}: {grade.evidence}"
                elif outcomes and grade.passed not in outcomes:
                    self._runner.start_over(run.host.info, f"now does case {run.case.id} otherwise")
        if unchecked:
            raise HostError(
                f"A gate checks stored runs with new ones, and could not for {unchecked}. "
                "Run this again."
            )


def _typical(estimates: Sequence[Estimate | None]) -> Estimate | None:
    known = [estimate for estimate in estimates if estimate]
    if len(known) < len(estimates):
        return None
    return Estimate(likely=fmean(e.likely for e in known), most=fmean(e.most for e in known))
