"""Count what is spent, and refuse the call that could pass a cap."""

import asyncio
from dataclasses import dataclass
from typing import Any, Protocol

from optimizer.errors import CapReachedError
from optimizer.model.observation import Provider, RunError, Usage
from optimizer.model.result import Spend

_HEADROOM = 1.5  # over the dearest call so far, for one that takes an extra turn
_ROUNDING = 1e-9


class SpendGate(Protocol):
    """A cap that is kept elsewhere, such as the service's daily one."""

    def reserve(self, runs: int, cost: float) -> Any:
        """Return a ticket, or raise CapReachedError. `runs` is 0 for a rewriter or grader."""
        ...

    def settle(self, ticket: Any, cost: float) -> None:
        """Replace the ticket's reserved cost with the real one."""
        ...


@dataclass(frozen=True)
class Reservation:
    provider: Provider
    cost: float
    ticket: Any


class Budget:
    def __init__(
        self,
        max_runs: int | None = None,
        max_cost: float | None = None,
        gate: SpendGate | None = None,
    ) -> None:
        self.max_runs, self.max_cost, self._gate = max_runs, max_cost, gate
        self.launched = 0
        self._model_calls = 0
        self._spent = self._reserved = 0.0
        self.in_flight = 0
        self._all_priced = True
        self._dearest: dict[str, float] = {}
        self._tokens = dict.fromkeys(("input_tokens", "output_tokens", "cache_read_tokens"), 0)
        self._settled = asyncio.Event()

    @property
    def cost(self) -> float | None:
        return self._spent if self._all_priced else None

    def spend(self, seconds: float) -> Spend:
        return Spend(cost=self.cost, model_calls=self._model_calls, seconds=seconds, **self._tokens)

    def runs_left(self, provider: Provider) -> int | None:
        """About how many more runs the caps allow; None if there is no cap."""
        allowed = []
        if self.max_runs is not None:
            allowed.append(self.max_runs - self.launched)
        if self.max_cost is not None and (cost := self._estimate(provider)):
            allowed.append(int((self.max_cost - self._spent) / cost))
        return min(allowed, default=None)

    async def reserve(self, provider: Provider, *, is_run: bool) -> Reservation:
        while self.in_flight and self._must_wait(provider):
            self._settled.clear()
            await self._settled.wait()
        cost = self._estimate(provider)
        if is_run and self.max_runs is not None and self.launched >= self.max_runs:
            raise CapReachedError(f"Stopped at the cap of {self.max_runs} runs (--max-runs).")
        if not self._fits(cost):
            raise CapReachedError(
                f"Stopped at the cap of ${self.max_cost:g} (--max-cost): ${self._spent:.4g} is "
                f"spent, and the next call to {provider.label} could cost ${cost:.4g}."
            )
        ticket = self._gate.reserve(int(is_run), cost) if self._gate else None
        self.launched += is_run
        self._model_calls += not is_run
        self._reserved += cost
        self.in_flight += 1
        return Reservation(provider, cost, ticket)

    def settle(self, reservation: Reservation, usage: Usage, error: RunError | None) -> None:
        provider, cost = reservation.provider, usage.cost
        if cost:
            self._dearest[provider.identity] = max(cost, self._dearest.get(provider.identity, 0))
        elif cost is None:
            # A refused call is free. Any other may have been billed, so assume that it was.
            refused = error is not None and error.kind in ("rate_limit", "api")
            cost = 0 if refused else reservation.cost
            self._all_priced &= refused or provider.run_cost is not None
        self._spent += cost or 0
        self._reserved -= reservation.cost
        self.in_flight -= 1
        for name in self._tokens:
            self._tokens[name] += getattr(usage, name) or 0
        self._settled.set()
        if self._gate:
            self._gate.settle(reservation.ticket, cost or 0)

    def _estimate(self, provider: Provider) -> float:
        expected = provider.run_cost or 0
        dearest = self._dearest.get(provider.identity)
        if dearest is None:
            return expected
        return expected if dearest == expected else dearest * _HEADROOM

    def _fits(self, cost: float) -> bool:
        committed = self._spent + self._reserved + cost
        return self.max_cost is None or committed <= self.max_cost + _ROUNDING

    def _must_wait(self, provider: Provider) -> bool:
        """Calls in flight may free their reserve, or show that the estimate is too low."""
        if self.max_cost is None or not provider.run_cost:
            return False
        return provider.identity not in self._dearest or not self._fits(self._estimate(provider))
