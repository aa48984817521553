"""Put each case to each host, in both arms, through the runner."""

import random
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product, zip_longest
from math import ceil

from optimizer.behavior.arms import ArmSetup
from optimizer.behavior.options import CaseOptions
from optimizer.behavior.records import Case
from optimizer.behavior.scripted import RunOutput
from optimizer.behavior.workspace import (
    InputFiles,
    Outputs,
    collect_outputs,
    digests,
    new_workspace,
)
from optimizer.core.base import fingerprint
from optimizer.core.errors import CapReachedError
from optimizer.core.observation import Estimate, Observation
from optimizer.hosts.base import Host, Task
from optimizer.measure.runner import Runner
from optimizer.measure.together import together

RECHECKED_CASES = 5


@dataclass(frozen=True, eq=False)
class PlannedRun:
    """One run that the evaluation needs."""

    case: Case
    setup: ArmSetup
    host: Host
    repeat: int
    inputs: InputFiles
    input_digests: Mapping[str, str]
    variant: str
    """All that the agent can see besides the prompt. The assertions are no part of it."""

    @property
    def prompt(self) -> str:
        return self.setup.preamble + self.case.prompt

    @property
    def task(self) -> tuple[str, str, str]:
        """What its repeats have in common: host, arm and case."""
        return self.host.info.label, self.setup.arm, self.case.id


class CaseRunner:
    def __init__(
        self,
        runner: Runner,
        hosts: Sequence[Host],
        setups: Sequence[ArmSetup],
        cases: Sequence[Case],
        options: CaseOptions,
    ) -> None:
        self._runner, self._options = runner, options
        self._outputs: dict[str, Outputs] = {}
        self._observations: dict[PlannedRun, Observation] = {}
        self.planned: list[PlannedRun] = []
        for setup in setups:
            project = digests(setup.project)
            for case in cases:
                inputs = {**setup.project, **case.inputs}
                own = digests(case.inputs)
                hashed = {**project, **own}
                variant = fingerprint(
                    "behavior", setup.digest, own, options.allow_shell, options.max_turns
                )
                self.planned += [
                    PlannedRun(case, setup, host, repeat, inputs, hashed, variant)
                    for host, repeat in product(hosts, range(options.runs))
                ]
        # Enough repeats at a time to keep the workers busy.
        workers = max(runner.concurrency(host.info) for host in hosts)
        self._repeats_at_once = ceil(workers / len(cases))

    def estimate(self, run: PlannedRun) -> Estimate | None:
        return self._options.estimate(run.host, run.setup.collection, run.prompt)

    async def recall(self) -> None:
        """Take up the stored runs. Nothing is launched."""
        await self._run_together(filter(self._is_stored, self.planned))

    def forget(self, host: str) -> None:
        """Drop the runs of a host that has changed."""
        self._observations = {
            run: seen for run, seen in self._observations.items() if run.host.info.label != host
        }

    async def run(self, runs: Iterable[PlannedRun]) -> None:
        """The arms take turns: while one works, no workspace of the other's exists to be seen."""
        batches: dict[tuple[int, str], list[PlannedRun]] = {}
        for run in sorted(runs, key=lambda run: run.repeat):
            if run not in self._observations:
                batch = run.repeat // self._repeats_at_once, run.setup.arm
                batches.setdefault(batch, []).append(run)
        for runs_at_once in batches.values():
            await self._run_together(runs_at_once)

    def rechecks(self) -> list[PlannedRun]:
        """New runs of a few tasks that the store answers, in each arm and on each host.

        The first few cover as many of the arms and hosts as they can.
        """
        stored: dict[tuple[str, str], list[PlannedRun]] = {}
        for run in self.planned:
            if run.repeat == 0 and run.case.assertions and run in self._observations:
                stored.setdefault((run.setup.arm, run.host.info.label), []).append(run)
        # Other cases each time, so that a gate that runs often comes to them all.
        samples = [random.sample(runs, min(len(runs), RECHECKED_CASES)) for runs in stored.values()]
        token = uuid.uuid4().hex
        return [
            replace(run, variant=fingerprint(run.variant, token))
            for one_of_each in zip_longest(*samples)
            for run in one_of_each
            if run
        ]

    def finished(self, runs: Iterable[PlannedRun]) -> dict[PlannedRun, RunOutput]:
        """Those that have ended, answered or not."""
        return {
            run: RunOutput(observation, run.inputs, self._load(observation.outputs))
            for run in runs
            if (observation := self._observations.get(run))
        }

    def _is_stored(self, run: PlannedRun) -> bool:
        return self._runner.is_stored(run.host.info, run.variant, run.prompt, run.repeat)

    async def _run_together(self, runs: Iterable[PlannedRun]) -> None:
        # A cap is raised only once the runs that it let through have finished.
        for cap in await together(map(self._run_one, runs)):
            if cap:
                raise cap

    async def _run_one(self, run: PlannedRun) -> CapReachedError | None:
        perform, pricing = partial(self._perform, run), partial(self.estimate, run)
        try:
            self._observations[run] = await self._runner.run(
                run.host.info, run.variant, run.prompt, run.repeat, perform, pricing
            )
        except CapReachedError as cap:
            return cap
        return None

    async def _perform(self, run: PlannedRun) -> Observation:
        with new_workspace(run.inputs) as workspace:
            task = Task(
                prompt=run.prompt,
                workspace=workspace,
                allow_shell=self._options.allow_shell,
                max_turns=self._options.max_turns,
            )
            observation = await run.host.perform(run.setup.collection, task)
            if observation.error:
                return observation
            outputs = collect_outputs(observation.reply, workspace, run.input_digests).dumps()
        # Stored first and by content, so that no kill can pair a run with another's files.
        key = fingerprint("outputs", outputs)
        self._runner.records.add_reply(key, outputs)
        # Without the workspace's own path, runs that did the same share one grading.
        calls = tuple(call.replace(str(workspace), ".") for call in observation.calls)
        return observation.model_copy(update={"outputs": key, "calls": calls})

    def _load(self, key: str | None) -> Outputs:
        if key is None:
            return Outputs()
        if key not in self._outputs:
            stored = self._runner.records.reply(key)
            assert stored is not None
            self._outputs[key] = Outputs.loads(stored)
        return self._outputs[key]
