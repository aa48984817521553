"""A text model whose replies are stored, so that no prompt is paid for twice."""

from dataclasses import dataclass

from optimizer.core.base import fingerprint
from optimizer.core.observation import Completion, Estimate, ModelTask, Provider
from optimizer.hosts.text_model import TextModel
from optimizer.measure.records import Records
from optimizer.store.waiting import unblocked


@dataclass(frozen=True)
class StoredModel:
    model: TextModel
    records: Records
    key: str
    """Stands for the model in stored keys."""

    @property
    def info(self) -> Provider:
        return self.model.info

    def estimate(self, prompt: str) -> Estimate | None:
        return self.model.estimate(prompt)

    async def complete(self, prompt: str, task: ModelTask) -> Completion:
        key = fingerprint("reply", self.key, task, prompt)
        if await unblocked(self.records.reply, key) is None:
            completion = await self.model.complete(prompt, task)
            if completion.error:
                return completion
            await unblocked(self.records.add_reply, key, completion.text)
        # The first reply wins, so two commands side by side go on with the same one.
        return Completion(text=await unblocked(self.records.reply, key) or "")

    async def close(self) -> None:
        await self.model.close()
