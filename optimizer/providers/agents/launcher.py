"""Start an agent in a private folder, follow it, and say how the run went."""

import asyncio
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from optimizer.config import RunSpec, parse_spec
from optimizer.errors import HostError, InputError, UsageLimitError
from optimizer.model.base import fingerprint
from optimizer.model.observation import Provider, RunError, Usage
from optimizer.providers.agents.base import CONFIG, PROJECT, TEMP, Agent, Job
from optimizer.providers.agents.claude import ClaudeCode
from optimizer.providers.agents.codex import Codex
from optimizer.providers.agents.gemini import GeminiCli
from optimizer.providers.agents.opencode import Opencode
from optimizer.providers.agents.transcript import Failure, Transcript
from optimizer.providers.folders import Files, FolderPool, git_root
from optimizer.providers.process import Finished, run_process

_AGENTS: dict[str, type[Agent]] = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "gemini": GeminiCli,
    "opencode": Opencode,
}
_TIMEOUTS = {"trigger": 180.0, "text": 300.0, "work": 900.0}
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
        self.agent = _AGENTS[self.kind](model, spec)
        self._label = label
        self._spec = spec
        self._pool = FolderPool(self.agent.caches)
        self._version: str | None = None
        self._has_answered = False

    @classmethod
    async def open(cls, label: str, spec: RunSpec) -> Self:
        launcher = cls(label, spec)
        try:
            async with launcher._pool.lease(_EMPTY_FOLDER) as scratch:
                # In this order, so that not even `--version` gets a key that is withheld.
                await launcher.agent.prepare(scratch)
                await launcher._check_version(scratch)
        except BaseException:
            launcher.close()
            raise
        return launcher

    def close(self) -> None:
        self._pool.close()

    def describe(self, generous: Usage, *options: object) -> Provider:
        """`generous` is what one run may use; `options` are all else that the model can notice."""
        agent = self.agent
        return Provider(
            label=self._label,
            identity=fingerprint(self.kind, self._version, agent.setup_digest(), *options),
            version=self._version,
            route=agent.route,
            run_cost=agent.price(agent.model, generous),
            concurrency=agent.concurrency,
            warnings=tuple(agent.warnings),
        )

    async def run(self, job: Job, staged: Files, prompt: str) -> Run:
        async with self._pool.lease({**_EMPTY_FOLDER, **staged, **self.agent.files(job)}) as root:
            transcript = self.agent.transcript(job, root)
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
        answer = await agent.ask(["--version"], scratch)
        if answer.returncode:
            raise InputError(
                f"{agent.program} does not run: {self._quote(answer.stderr or answer.stdout)} "
                f"Install it again with `npm install -g {agent.package}`."
            )
        found = re.search(r"\d+\.\d+\.\d+[\w.+-]*", answer.stdout)
        self._version = found[0] if found else None
        if self._version != agent.tested_version:
            agent.warnings.append(
                f"{agent.title} {self._version or 'of unknown version'} is untested; the tested "
                f"version is {agent.tested_version}. Its listing and events may differ."
            )

    async def _follow(
        self, job: Job, root: Path, prompt: str, transcript: Transcript, timeout: float
    ) -> Finished | None:
        """None if the program was ended for what its own files said."""
        agent, cwd = self.agent, job.workspace or root / PROJECT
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
        if finished is None or transcript.out_of_turns:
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
                return RunError(kind=failure.kind, message=f"{title}: {said}")

    def _priced(self, transcript: Transcript) -> Usage:
        usage, model = transcript.usage, transcript.model or self.agent.model
        configured = [name for name in (model, self.agent.model) if name in self._spec.prices]
        if usage.cost and not configured:
            return usage
        cost = self.agent.price(configured[0] if configured else model, usage)
        return usage.model_copy(update={"cost": cost})

    def _quote(self, text: str) -> str:
        text = " ".join(self.agent.redacted(text).split())
        half = _QUOTED_CHARS // 2
        text = text if len(text) <= _QUOTED_CHARS else f"{text[:half]} ... {text[-half:]}"
        return text.rstrip(".") + "."
