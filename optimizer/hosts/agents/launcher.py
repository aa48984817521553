"""Start an agent in a private folder, follow it, and say how the run went."""

import asyncio
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Self

from optimizer.core.base import fingerprint
from optimizer.core.errors import HostError, InputError, UsageLimitError
from optimizer.core.observation import Estimate, Provider, RunError, Usage
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.core.text import one_line
from optimizer.hosts.agents.base import CONFIG, PROJECT, TEMP, AgentJob
from optimizer.hosts.agents.estimates import Turns, estimate_run
from optimizer.hosts.agents.transcript import Failure, Transcript
from optimizer.hosts.billing import current_bill
from optimizer.hosts.factory import agent_class
from optimizer.hosts.folders import Files, FolderPool, git_root
from optimizer.hosts.process import Finished, run_process

_TIMEOUTS = {"trigger": 180.0, "text": 300.0, "work": 900.0}
_UNCAPPED_TRIGGER_DOLLARS_A_TURN = 0.5
_POLL_SECONDS = 0.05
_QUOTED_CHARS = 600
_TRACED_LINE_CHARS = 6_000
_EMPTY_FOLDER = {**git_root(f"{PROJECT}/"), f"{CONFIG}/.keep": "", f"{TEMP}/.keep": ""}


@dataclass(frozen=True)
class Run:
    """One finished run. Only `transcript` may still hold secrets."""

    transcript: Transcript
    error: RunError | None
    usage: Usage
    seconds: float
    trace: str


class Launcher:
    """Runs one agent. A lasting failure raises HostError; a passing one is in `Run.error`."""

    def __init__(self, label: str, spec: RunSpec) -> None:
        self.kind, model = parse_spec(label)
        self.agent = agent_class(self.kind)(model, spec)
        self._label = label
        self._spec = spec
        self._pool = FolderPool(self.agent.caches)
        self._has_answered = False
        self._resumes_at = datetime.now(UTC)
        self._first_run: asyncio.Event | None = None

    @classmethod
    async def open(cls, label: str, spec: RunSpec) -> Self:
        launcher = cls(label, spec)
        try:
            async with launcher._pool.lease(_EMPTY_FOLDER) as scratch:
                await launcher._check_version(scratch)
                await launcher.agent.prepare(scratch)
        except BaseException:
            launcher.close()
            raise
        return launcher

    def close(self) -> None:
        self._pool.close()

    def describe(self, *options: object) -> Provider:
        """`options` are all that the model can notice besides the agent's own set-up."""
        agent = self.agent
        return Provider(
            label=self._label,
            identity=fingerprint(self.kind, agent.version, agent.setup_digest(), *options),
            version=agent.version,
            model=agent.redacted(agent.expected_model) or None,
            route=agent.route,
            priced=self.estimate(AgentJob("text", max_turns=1), 0) is not None,
            concurrency=agent.concurrency,
            repeats_in_turn=agent.caches_by_prompt,
            warnings=tuple(agent.warnings),
        )

    def estimate(self, job: AgentJob, our_bytes: int) -> Estimate | None:
        """`our_bytes` are what we add to the first request: listing, instructions and prompt."""
        size = self.agent.prompt_size(job)
        return estimate_run(
            partial(self._price, self.agent.expected_model),
            size._replace(fresh=size.fresh + our_bytes),
            *_turns_of(job),
            repeats_are_cached=job.purpose == "trigger" and self.agent.caches_by_prompt,
        )

    async def run(
        self,
        job: AgentJob,
        staged: Files,
        prompt: str,
        estimate: Estimate | None,
        *,
        is_settled: Callable[[Transcript], bool] = lambda transcript: False,
        series: str | None = None,
    ) -> Run:
        """Runs of one `series` differ in nothing, so that they can share the model's cache."""
        limit = _money_limit(
            job, estimate, is_capped=current_bill.get().is_capped or self._spec.max_cost is not None
        )
        await self._wait_for_turn()
        files = {**_EMPTY_FOLDER, **staged, **self.agent.files(job)}
        try:
            async with self._pool.lease(
                files, series if self.agent.caches_by_prompt else None
            ) as root:
                transcript = self.agent.transcript(job, root)
                transcript.is_settled = is_settled
                transcript.is_too_dear = lambda seen: (self._priced(seen).cost or 0) > limit
                return await self._launch(job, root, prompt, transcript)
        finally:
            if self._first_run:
                self._first_run.set()

    async def _wait_for_turn(self) -> None:
        """The first run goes alone, to fill the cache. All sit out a pause that was asked for."""
        if self._first_run:
            await self._first_run.wait()
        elif self.agent.caches_by_prompt:
            self._first_run = asyncio.Event()
        if (pause := (self._resumes_at - datetime.now(UTC)).total_seconds()) > 0:
            await asyncio.sleep(pause)

    async def _launch(self, job: AgentJob, root: Path, prompt: str, transcript: Transcript) -> Run:
        timeout = self._spec.timeout or _TIMEOUTS[job.purpose]
        started = time.monotonic()
        finished = await self._follow(job, root, prompt, transcript, timeout)
        seconds = time.monotonic() - started
        stderr = finished.stderr if finished else ""
        by_itself = finished and not (finished.stopped or finished.timed_out)
        transcript.finish(finished.returncode if finished and by_itself else None, stderr)

        failure = transcript.failure or self._unexplained(transcript, finished, timeout)
        error = self._passing_error(failure) if failure else None
        self._has_answered |= error is None
        lines = self.agent.redacted("\n".join([*transcript.lines, stderr])).strip().split("\n")
        trace = "\n".join(line[:_TRACED_LINE_CHARS] for line in lines)
        return Run(transcript, error, self._priced(transcript), seconds, trace)

    async def _check_version(self, scratch: Path) -> None:
        agent = self.agent
        answer = await agent.ask_version(scratch)
        if answer.returncode:
            raise InputError(
                f"{agent.program} does not run: {self._quote(answer.stderr or answer.stdout)} "
                f"Install it again with `npm install -g {agent.package}`."
            )
        found = re.search(r"\d+\.\d+\.\d+[\w.+-]*", answer.stdout)
        agent.version = found[0].rstrip(".") if found else None
        if agent.version not in agent.tested_versions:
            agent.warnings.append(
                f"{agent.title} {agent.version or 'of unknown version'} is untested (tested: "
                f"{', '.join(agent.tested_versions)}). Its listing and events may differ."
            )

    async def _follow(
        self, job: AgentJob, root: Path, prompt: str, transcript: Transcript, timeout: float
    ) -> Finished | None:
        """None if the program was ended for what its own files said."""
        agent, cwd = self.agent, job.workspace or root / PROJECT
        agent.before_launch(root, cwd)
        process = asyncio.create_task(
            run_process(
                [agent.program, *agent.arguments(job, root)],
                stdin=agent.stdin(job, prompt),
                cwd=cwd,
                env=agent.environment(root, cwd),
                timeout=timeout,
                on_line=transcript.feed,
            )
        )
        try:
            while not process.done():
                await asyncio.wait([process], timeout=_POLL_SECONDS if transcript.polls else None)
                transcript.poll()
                if transcript.stop and not process.done():
                    return None
            return process.result()
        finally:
            process.cancel()
            await asyncio.wait([process])

    def _unexplained(
        self, transcript: Transcript, finished: Finished | None, timeout: float
    ) -> Failure | None:
        if finished is None or transcript.out_of_turns or transcript.cut_short:
            return None
        if finished.timed_out:
            return Failure("timeout", f"no answer within {timeout:g} s; --timeout sets the limit")
        if transcript.complete:
            return None
        said = finished.stderr or finished.stdout
        if finished.returncode:
            return Failure("crash", f"exit code {finished.returncode}: {said}")
        return Failure("format", f"its output ended with no result: {said}")

    def _passing_error(self, failure: Failure) -> RunError:
        title, said = self.agent.title, self._quote(failure.message)
        match failure.kind:
            case "login":
                raise HostError(
                    f"{title} could not authenticate with {self.agent.route}: {said} "
                    f"{self.agent.login_help}"
                )
            case "usage_limit":
                when = failure.resets_at
                wait = (
                    f"after {when.astimezone():%Y-%m-%d %H:%M %Z}" if when else "once it is lifted"
                )
                raise UsageLimitError(
                    f"{title} has reached the limit of {self.agent.route}: {said} "
                    f"Run the same command again {wait}.",
                    when,
                )
            case "setup":
                raise HostError(f"{title} cannot run as it is set up: {said}")
            case "unreachable" if not self._has_answered:
                raise HostError(
                    f"{title} cannot reach its model: {said} Check the network and the base URL."
                )
            case "unreachable":
                return RunError(kind="api", message=f"{title}: {said}")
            case _:
                self._resumes_at = max(self._resumes_at, failure.resets_at or self._resumes_at)
                return RunError(kind=failure.kind, message=f"{title}: {said}")

    def _priced(self, transcript: Transcript) -> Usage:
        usage, model = transcript.usage, transcript.model or self.agent.expected_model
        if usage.cost and not self._spec.prices.keys() & {model, self.agent.model}:
            return usage
        return usage.model_copy(update={"cost": self._price(model, usage)})

    def _price(self, model: str, usage: Usage) -> float | None:
        """A price that the user gave may be for the model's alias."""
        configured = (name for name in (model, self.agent.model) if name in self._spec.prices)
        return self.agent.price(next(configured, model), usage)

    def _quote(self, text: str) -> str:
        text = one_line(self.agent.redacted(text))
        half = _QUOTED_CHARS // 2
        text = text if len(text) <= _QUOTED_CHARS else f"{text[:half]} ... {text[-half:]}"
        return text.rstrip(".") + "."


def _turns_of(job: AgentJob) -> tuple[Turns, Turns]:
    """What a run likely takes, and the most that is reserved for it."""
    if job.purpose == "text":
        return Turns(1, reply=1_000), Turns(1, reply=8_000)
    most = Turns(job.max_turns, reply=2_000, results=4_000)
    if job.purpose == "work":
        return Turns(min(6, job.max_turns), reply=600, results=1_500), most
    # A stub's body and a look around the project are short.
    turns = 1.25 if job.ends_at_load else 1.5
    return Turns(min(turns, job.max_turns), reply=200, results=200), most


def _money_limit(job: AgentJob, estimate: Estimate | None, *, is_capped: bool) -> float:
    """The US dollars past which a run is ended."""
    most = estimate.most if estimate else 0
    if is_capped and most:
        return most
    if job.purpose == "trigger":
        return max(most, _UNCAPPED_TRIGGER_DOLLARS_A_TURN * (job.max_turns + 1))
    return math.inf
