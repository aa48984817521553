"""Cases run in two arms, and graded."""

from collections.abc import Sequence

from optimizer.behavior.arms import Setup
from optimizer.behavior.cases import CaseFile
from optimizer.behavior.grading import Grading
from optimizer.behavior.runs import CaseRunner, Job
from optimizer.behavior.scripted import Work
from optimizer.behavior.verdict import require_gradings
from optimizer.errors import CapReachedError
from optimizer.hosts.base import Host
from optimizer.measure.runner import Runner
from optimizer.measure.tally import require_answered
from optimizer.model.behavior import CaseRun
from optimizer.model.observation import Observation
from optimizer.model.result import Plan
from optimizer.providers.base import TextModel

MAX_TURNS = 20


class Evaluation:
    def __init__(
        self,
        runner: Runner,
        hosts: Sequence[Host],
        setups: Sequence[Setup],
        case_file: CaseFile,
        grader: TextModel | None,
        *,
        runs: int,
        allow_shell: bool,
        max_turns: int = MAX_TURNS,
    ) -> None:
        self._hosts, self._grader, self._cases = hosts, grader, case_file.cases
        self._grading = Grading(runner, case_file, grader)
        self._runner = CaseRunner(
            runner,
            hosts,
            setups,
            case_file.cases,
            runs=runs,
            allow_shell=allow_shell,
            max_turns=max_turns,
        )

    async def plan(self) -> Plan:
        await self._runner.recall()
        stored, jobs = self.finished(), self._runner.jobs
        # Jobs that show a host the very same things share one run.
        new = {
            (job.host.info.identity, job.scene, job.prompt, job.repeat): job.host.info
            for job in jobs
            if job not in stored
        }
        calls = sum(self._grading.most_model_calls(job, stored.get(job)) for job in jobs)
        graders = [self._grader.info] if self._grader and calls else []
        payers = [*new.values(), *graders]
        least = sum(host.run_cost or 0 for host in new.values())
        most = least + sum(grader.run_cost or 0 for grader in graders) * calls
        priced = all(payer.run_cost is not None for payer in payers)
        return Plan(
            min_runs=len(new),
            max_runs=len(new),
            stored_runs=len(stored),
            max_model_calls=calls,
            min_cost=least if priced else None,
            max_cost=most if priced else None,
            routes={p.label: p.route for p in (*(host.info for host in self._hosts), *graders)},
            paid=any(payer.paid for payer in payers),
        )

    async def run(self) -> None:
        """Raises CapReachedError or HostError; `case_runs` then holds what had finished."""
        try:
            await self._runner.run()
        except CapReachedError:
            await self._grading.grade(self.finished())
            raise
        works = self.finished()
        await self._grading.grade(works)
        tasks: dict[tuple[str, str, str], list[Observation]] = {}
        for job, work in works.items():
            task = job.host.info.label, job.case.id, job.setup.arm
            tasks.setdefault(task, []).append(work.observation)
        asked = ((host, runs) for (host, _, _), runs in tasks.items())
        require_answered(asked, "tasks (each case, in each arm)")
        require_gradings(self._cases, self.case_runs())

    def finished(self) -> dict[Job, Work]:
        return self._runner.finished()

    def case_runs(self) -> tuple[CaseRun, ...]:
        return tuple(self._grading.case_run(job, work) for job, work in self.finished().items())
