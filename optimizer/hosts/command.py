"""Any other agent, through a program that reads and writes JSON."""

import asyncio
import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from optimizer.config import RunSpec
from optimizer.hosts.base import Task
from optimizer.hosts.offer import Offers
from optimizer.hosts.staging import Layout, lay_out, staged_in
from optimizer.model.base import fingerprint
from optimizer.model.collection import Collection, Listed
from optimizer.model.observation import Observation, RunError
from optimizer.providers.command import Command
from optimizer.providers.folders import FolderPool
from optimizer.providers.process import Finished
from optimizer.redact import redact

_TRIGGER_SECONDS, _TASK_SECONDS = 120, 600
_QUOTED_STDOUT_CHARS = 200


class _Answer(BaseModel):
    model_config = ConfigDict(strict=True)

    loaded: list[str]
    text: str | None = None
    tools: list[str] = []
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
            finished, error = await self._command.run(
                json.dumps(request) + "\n", seconds, workspace
            )

        run = Observation(
            usage=self._command.usage, seconds=finished.seconds, trace=_trace(prompt, finished)
        )
        answer = error or _read_answer(finished.stdout)
        if isinstance(answer, RunError):
            return run.model_copy(update={"error": answer})
        # A name that is not ours is one of the agent's own skills, which can take a query too.
        names = (offer.find(name) or name.strip() for name in answer.loaded)
        loaded = [n for n in names if n in offer.names or (n and n not in collection.by_name)]
        return run.model_copy(
            update={
                "loaded": tuple(dict.fromkeys(loaded)),
                "reply": answer.text or "",
                "tools": tuple(answer.tools),
            }
        )


def _read_answer(stdout: str) -> _Answer | RunError:
    try:
        answer = _Answer.model_validate_json(stdout)
    except ValidationError:
        printed = redact(stdout.strip())[:_QUOTED_STDOUT_CHARS]
        return RunError(
            kind="format",
            message='the command must print {"loaded": [names], "text": optional reply} and '
            f"nothing else on stdout; it printed {repr(printed) if printed else 'nothing'}",
        )
    if answer.error:
        said = redact(str(answer.error))[:_QUOTED_STDOUT_CHARS]
        return RunError(kind="crash", message=f"the command reported an error: {said}")
    return answer


def _trace(prompt: str, finished: Finished) -> str:
    parts = {"prompt": prompt, "stdout": finished.stdout, "stderr": finished.stderr}
    return "".join(f"--- {name}\n{text.rstrip()}\n" for name, text in parts.items() if text)
