"""The protocol for anything that answers a prompt with text."""

from typing import Protocol

from optimizer.model.observation import Completion, Provider


class TextModel(Protocol):
    """Writes rewrites, drafts queries and grades outputs. Safe to call concurrently."""

    @property
    def info(self) -> Provider: ...

    async def complete(self, prompt: str) -> Completion:
        """A passing failure comes back in `error`; a lasting one raises HostError."""
        ...

    async def close(self) -> None: ...
