"""The protocol for anything that answers a prompt with text."""

from typing import Protocol

from optimizer.core.observation import Completion, Estimate, ModelTask, Provider


class TextModel(Protocol):
    """Writes rewrites, drafts queries and grades outputs. Safe to call concurrently."""

    @property
    def info(self) -> Provider: ...

    def estimate(self, prompt: str) -> Estimate | None:
        """The cost of one call; None if no price is known."""
        ...

    async def complete(self, prompt: str, task: ModelTask) -> Completion:
        """A passing failure comes back in `error`; a lasting one raises HostError."""
        ...

    async def close(self) -> None: ...
