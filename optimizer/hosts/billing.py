"""How a call that makes several requests keeps each of them under the caps."""

from contextvars import ContextVar
from typing import Protocol


class Bill(Protocol):
    """The account of one call, in US dollars."""

    @property
    def is_capped(self) -> bool:
        """Whether a cap on money binds the call."""
        ...

    async def allow(self, most: float) -> None:
        """Wait until a request that costs so much fits. Raises CapReachedError if it cannot."""
        ...

    async def charge(self, cost: float | None) -> None:
        """End the request that was allowed. With None, it counts at what it was allowed."""
        ...


class _Uncapped:
    is_capped = False

    async def allow(self, most: float) -> None:
        pass

    async def charge(self, cost: float | None) -> None:
        pass


current_bill: ContextVar[Bill] = ContextVar("current_bill", default=_Uncapped())  # noqa: B039
"""The runner sets it around each call. A call that never uses it is charged when it ends."""
