"""Any other agent, through a program that reads and writes JSON."""

import asyncio
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from optimizer.core.base import fingerprint
from optimizer.core.collection import Collection, Listed
from optimizer.core.limits import MAX_TRACE_CHARS
from optimizer.core.observation import Estimate, Observation, RunError
from optimizer.core.redact import mask_values, redact
from optimizer.core.spec import RunSpec
from optimizer.hosts.base import Task
from optimizer.hosts.command.program import Command
from optimizer.hosts.folders import FolderPool
from optimizer.hosts.offer import Offers
from optimizer.hosts.staging import Layout, lay_out, staged_in

_TRIGGER_SECONDS, _TASK_SECONDS = 120, 600
_QUOTED_STDOUT_CHARS = 200
_MOST_NAMES, _LONGEST_NAME = 1_000, 200


class _Answer(BaseModel):
    model_config = ConfigDict(strict=True)

    loaded: list[str]
    text: str | None = None
    tools: list[str] = []
    model: object = None
    error: object = None
    """Other keys are ignored, but a failure reported beside `"loaded": []` is not a miss."""


class CommandHost:
    def __init__(self, command: Command, spec: RunSpec) -> None:
        self._command = command
        self._offers = Offers(spec)
        self._pool = FolderPool()
        self.info = command.info.model_copy(
            update={
                "identity": fingerprint(command.info.identity, spec.listing, spec.listing_budget)
            }
        )

    def estimate(self, collection: Collection, prompt: str) -> Estimate | None:
        return self._command.estimate

    def listing(self, collection: Collection) -> tuple[Listed, ...]:
        return self._offers.of(collection).listing

    async def observe(self, collection: Collection, prompt: str) -> Observation:
        offer = self._offers.of(collection)
        return await self._run(collection, offer.stubs, prompt, None)

    async def perform(self, collection: Collection, task: Task) -> Observation:
        layout = await asyncio.to_thread(lay_out, collection, "skills", real_bodies=True)
        instructions = {file.name: file.text for file in collection.instructions}
        async with staged_in(task.workspace, instructions):
            return await self._run(collection, layout, task.prompt, task.workspace)

    async def close(self) -> None:
        self._pool.close()

    async def _run(
        self, collection: Collection, layout: Layout, prompt: str, workspace: Path | None
    ) -> Observation:
        offer = self._offers.of(collection)
        async with self._pool.lease(layout.files) as root:
            request: dict[str, object] = {
                "prompt": prompt,
                "skills": [
                    {
                        "name": entry.name,
                        "description": entry.shown,
                        "path": f"{root}/{layout.paths[entry.name]}",
                    }
                    for entry in offer.listing
                ],
            }
            if collection.instructions:
                request["instructions"] = [
                    {"name": file.name, "text": file.text} for file in collection.instructions
                ]
            seconds = _TASK_SECONDS if workspace else _TRIGGER_SECONDS
            stdin = json.dumps(request) + "\n"
            finished, error = await self._command.run(stdin, seconds, workspace)

        masked = partial(self._command.masked, stdin=stdin)
        trace = _trace(prompt, masked(finished.stdout), masked(finished.stderr))
        run = Observation(usage=self._command.usage, seconds=finished.seconds, trace=trace)
        answer = error or _read_answer(finished.stdout, masked)
        if isinstance(answer, RunError):
            return run.model_copy(update={"error": answer})
        # A name that is not ours is one of the agent's own skills, which can take a query too.
        names = (offer.find(name) or self._name(name) for name in answer.loaded[:_MOST_NAMES])
        loaded = [n for n in names if n in offer.names or (n and n not in collection.by_name)]
        reply, credentials = answer.text or "", self._command.secrets.credentials
        return run.model_copy(
            update={
                "loaded": tuple(dict.fromkeys(loaded)),
                # A task's reply is graded, so it loses real credentials and nothing else.
                "reply": mask_values(reply, credentials) if workspace else masked(reply),
                "tools": tuple(map(self._name, answer.tools[:_MOST_NAMES])),
                "model": self._name(answer.model) if isinstance(answer.model, str) else None,
            }
        )

    def _name(self, printed: str) -> str:
        credentials = self._command.secrets.credentials
        name = mask_values(printed[:MAX_TRACE_CHARS].strip(), credentials)
        return redact(name)[:_LONGEST_NAME]


def _read_answer(stdout: str, masked: Callable[[str], str]) -> _Answer | RunError:
    try:
        answer = _Answer.model_validate_json(stdout)
    except ValidationError:
        printed = masked(stdout.strip())[:_QUOTED_STDOUT_CHARS]
        return RunError(
            kind="format",
            message='the command must print {"loaded": [names], "text": optional reply} and '
            f"nothing else on stdout; it printed {repr(printed) if printed else 'nothing'}",
        )
    if answer.error:
        said = masked(str(answer.error))[:_QUOTED_STDOUT_CHARS]
        return RunError(kind="crash", message=f"the command reported an error: {said}")
    return answer


def _trace(prompt: str, stdout: str, stderr: str) -> str:
    parts = {"prompt": prompt, "stdout": stdout, "stderr": stderr}
    return "".join(f"--- {name}\n{text.rstrip()}\n" for name, text in parts.items() if text)
