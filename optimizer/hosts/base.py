"""The protocol for anything that decides which skills load.

A new one also needs its kind in core/backends.py, and to pass tests/hosts/contract.py.
"""

from pathlib import Path
from typing import Protocol

from optimizer.core.base import Frozen
from optimizer.core.collection import Collection, Listed
from optimizer.core.observation import Estimate, Observation, Provider


class Task(Frozen):
    """A piece of real work, for a behavior evaluation."""

    prompt: str
    workspace: Path
    """This run's private folder, holding its input files. The agent may write in it."""
    allow_shell: bool = False
    max_turns: int = 20


class Host(Protocol):
    """A host sees skills and a prompt, never a label.

    Its methods are safe to call concurrently, with the same or different collections. A passing
    failure comes back as `Observation.error`; a lasting one (bad key, usage limit, skills that
    cannot be listed) raises HostError. Cancelling a call ends whatever it started.
    """

    @property
    def info(self) -> Provider: ...

    def estimate(self, collection: Collection, prompt: str) -> Estimate | None:
        """The cost of one trigger run; None if no price is known."""
        ...

    def listing(self, collection: Collection) -> tuple[Listed, ...]:
        """What the model is shown, in order. A skill that is not listed is absent."""
        ...

    async def observe(self, collection: Collection, prompt: str) -> Observation:
        """One trigger run. Routers have their real bodies; other skills have stubs."""
        ...

    async def perform(self, collection: Collection, task: Task) -> Observation:
        """One run with real bodies and their files. Nothing staged is left in the workspace."""
        ...

    async def close(self) -> None: ...
