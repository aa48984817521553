"""Put each case to each host, in both arms, through the runner."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import ceil

from optimizer.behavior.arms import Setup
from optimizer.behavior.scripted import Work
from optimizer.behavior.workspace import Inputs, Outputs, collect_outputs, digests, new_workspace
from optimizer.errors import CapReachedError
from optimizer.hosts.base import Host, Task
from optimizer.measure.runner import Runner
from optimizer.measure.together import together
from optimizer.model.base import fingerprint
from optimizer.model.behavior import Case
from optimizer.model.observation import Observation


@dataclass(frozen=True, eq=False)
class Job:
    """One run that the evaluation needs."""

    case: Case
    setup: Setup
    host: Host
    repeat: int
    inputs: Inputs
    input_digests: Mapping[str, str]
    scene: str
    """All that the agent can see besides the prompt. The assertions are no part of it."""

    @property
    def prompt(self) -> str:
        return self.setup.preamble + self.case.prompt


class CaseRunner:
    def __init__(
        self,
        runner: Runner,
        hosts: Sequence[Host],
        setups: Sequence[Setup],
        cases: Sequence[Case],
        *,
        runs: int,
        allow_shell: bool,
        max_turns: int,
    ) -> None:
        self._runner, self._allow_shell, self._max_turns = runner, allow_shell, max_turns
        self._outputs: dict[str, Outputs] = {}
        self._observations: dict[Job, Observation] = {}
        self.jobs: list[Job] = []
        for setup in setups:
            project = digests(setup.project)
            for case in cases:
                inputs = {**setup.project, **case.inputs}
                own = digests(case.inputs)
                hashed = {**project, **own}
                scene = fingerprint("behavior", setup.digest, own, allow_shell, max_turns)
                self.jobs += [
                    Job(case, setup, host, repeat, inputs, hashed, scene)
                    for host, repeat in product(hosts, range(runs))
                ]
        # Enough repeats at a time to keep the workers busy.
        workers = max(runner.concurrency(host.info) for host in hosts)
        self._repeats_at_once = ceil(workers / len(cases))

    def is_stored(self, job: Job) -> bool:
        return self._runner.is_stored(job.host.info, job.scene, job.prompt, job.repeat)

    async def recall(self) -> None:
        """Take up the stored runs. Nothing is launched."""
        await self._run_together(filter(self.is_stored, self.jobs))

    async def run(self) -> None:
        """The arms take turns: while one works, no workspace of the other's exists to be seen."""
        await self.recall()
        turns: dict[tuple[int, str], list[Job]] = {}
        for job in sorted(self.jobs, key=lambda job: job.repeat):
            if job not in self._observations:
                turn = job.repeat // self._repeats_at_once, job.setup.arm
                turns.setdefault(turn, []).append(job)
        for jobs in turns.values():
            await self._run_together(jobs)

    def finished(self) -> dict[Job, Work]:
        """The runs so far, answered or not, in the jobs' order."""
        return {
            job: Work(observation, job.inputs, self._load(observation.outputs))
            for job in self.jobs
            if (observation := self._observations.get(job))
        }

    async def _run_together(self, jobs: Iterable[Job]) -> None:
        # A cap is raised only once the runs that it let through have finished.
        for cap in await together(map(self._run_job, jobs)):
            if cap:
                raise cap

    async def _run_job(self, job: Job) -> CapReachedError | None:
        try:
            self._observations[job] = await self._runner.run(
                job.host.info, job.scene, job.prompt, job.repeat, partial(self._perform, job)
            )
        except CapReachedError as cap:
            return cap
        return None

    async def _perform(self, job: Job) -> Observation:
        with new_workspace(job.inputs) as workspace:
            task = Task(
                prompt=job.prompt,
                workspace=workspace,
                allow_shell=self._allow_shell,
                max_turns=self._max_turns,
            )
            observation = await job.host.perform(job.setup.collection, task)
            if observation.error:
                return observation
            outputs = collect_outputs(observation.reply, workspace, job.input_digests).dumps()
        # Stored first and by content, so that no kill can pair a run with another's files.
        key = fingerprint("outputs", outputs)
        self._runner.records.add_reply(key, outputs)
        return observation.model_copy(update={"outputs": key})

    def _load(self, key: str | None) -> Outputs:
        if key is None:
            return Outputs()
        if key not in self._outputs:
            stored = self._runner.records.reply(key)
            assert stored is not None
            self._outputs[key] = Outputs.loads(stored)
        return self._outputs[key]
