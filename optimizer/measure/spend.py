"""Count what is spent, and refuse the call that could pass a cap."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Protocol

from optimizer.core.errors import Cap, CapReachedError, InputError
from optimizer.core.observation import Estimate, Provider, RunError, Usage
from optimizer.core.plan import Spend
from optimizer.store.waiting import unblocked

_HEADROOM = 1.5  # over the worst underestimate so far
_ROUNDING = 1e-9


class SpendGate(Protocol):
    """A cap that is kept elsewhere, such as the service's daily one."""

    @property
    def cost_cap(self) -> Cap:
        """The setting from which the run's own `max_cost` was worked out."""
        ...

    def reserve(self, runs: int, cost: float) -> Any:
        """Return a ticket, or raise CapReachedError. `runs` is 0 for a rewriter or grader."""
        ...

    def settle(self, ticket: Any, cost: float) -> None:
        """Replace the ticket's reserved cost with the real one."""
        ...


class _PatientGate:
    """Waits for this run's calls in flight before it gives up: they may free what they reserved."""

    def __init__(self, gate: SpendGate) -> None:
        self._gate = gate
        self._tickets = 0
        self._turn = asyncio.Condition()

    async def reserve(self, runs: int, cost: float) -> Any:
        async with self._turn:
            while True:
                try:
                    ticket = await unblocked(self._gate.reserve, runs, cost)
                except CapReachedError as refusal:
                    if not (self._tickets and refusal.cap in ("max_cost", "daily_max_cost")):
                        raise
                    await self._turn.wait()
                else:
                    self._tickets += 1
                    return ticket

    async def settle(self, ticket: Any, cost: float) -> None:
        async with self._turn:
            self._tickets -= 1
            self._turn.notify_all()
            await unblocked(self._gate.settle, ticket, cost)


@dataclass
class _History:
    """What one provider has charged so far."""

    estimate: Estimate | None = None
    calls: int = 0
    cost: float = 0
    overrun: float = 1
    """What estimates are multiplied by, once a charge has passed one."""


class Spending:
    def __init__(
        self,
        max_runs: int | None = None,
        max_cost: float | None = None,
        gate: SpendGate | None = None,
    ) -> None:
        self.max_runs, self.max_cost, self.gate = max_runs, max_cost, gate
        self.launched = self.in_flight = 0
        self._patient_gate = _PatientGate(gate) if gate else None
        self._model_calls = self._paid_model_calls = self._model_errors = 0
        self._spent = 0.0
        self._reserved: dict[CallBill, float] = {}
        self._all_priced = True
        self._histories: dict[str, _History] = defaultdict(_History)
        self._tokens = dict.fromkeys(("input_tokens", "output_tokens", "cache_read_tokens"), 0)
        self._released = asyncio.Event()

    @property
    def cost(self) -> float | None:
        return self._spent if self._all_priced else None

    def spend(self, seconds: float) -> Spend:
        calls = {"model_calls": self._model_calls, "model_errors": self._model_errors}
        return Spend(cost=self.cost, seconds=seconds, **calls, **self._tokens)

    @property
    def _cost_setting(self) -> str:
        return self.gate.cost_cap if self.gate else "--max-cost"

    @property
    def _runs_setting(self) -> str:
        return "max_runs" if self.gate else "--max-runs"

    def require_price(self, provider: Provider) -> None:
        if self.max_cost is not None and not provider.priced:
            raise InputError(
                f"{self._cost_setting} cannot be kept, as no price is known for {provider.label}. "
                "Give one (--price MODEL=INPUT,OUTPUT in dollars per million tokens, or "
                "--run-cost for a command), or cap with --max-runs."
            )

    def runs_left(self, provider: Provider, each: Estimate | None = None) -> int | None:
        """The likely number of runs that the caps still allow; None if none binds.

        It goes by what the provider's runs have cost, and before the first by `each`.
        """
        allowed = []
        if self.max_runs is not None:
            allowed.append(self.max_runs - self.launched)
        history = self._histories[provider.identity]
        each = each or history.estimate
        if self.max_cost is not None and each:
            likely = history.cost / history.calls if history.calls else each.likely
            spare = self.max_cost + _ROUNDING - self._spent - each.to_start * history.overrun
            if spare < 0:
                allowed.append(0)
            elif likely:
                allowed.append(int(spare / likely) + 1)
        return min(allowed, default=None)

    async def start(self, provider: Provider, each: Estimate | None, *, is_run: bool) -> "CallBill":
        """Wait until the call fits under the caps, or raise CapReachedError."""
        bill = CallBill(self, provider, priced=each is not None, is_run=is_run)
        self._histories[provider.identity].estimate = each
        if provider.paid and not is_run:
            self._count_paid_model_call()
        await self.reserve(bill, each.to_start if each else 0, runs=int(is_run))
        if not is_run:
            self._model_calls += 1
        self.in_flight += 1
        return bill

    async def end(self, bill: "CallBill", usage: Usage, error: RunError | None) -> None:
        cost = usage.cost
        # A refused call is free. Any other may have been billed, so assume that it was.
        refused = error is not None and error.kind in ("rate_limit", "api")
        if cost is None and not refused and not bill.priced:
            self._all_priced = False
        if bill.itemised or (cost is None and refused):
            cost = 0
        self.in_flight -= 1
        if error and not bill.is_run:
            self._model_errors += 1
        for name in self._tokens:
            self._tokens[name] += getattr(usage, name) or 0
        if not refused:
            self._histories[bill.provider.identity].calls += 1
        await self.release(bill, cost)

    async def reserve(self, bill: "CallBill", most: float, runs: int = 0) -> None:
        """Set money aside for the bill's next request, in place of what it holds."""
        history = self._histories[bill.provider.identity]
        if bill in self._reserved:
            if most <= bill.allowed + _ROUNDING:
                return
            await self.release(bill, 0)
        while any(self._reserved.values()) and self._must_wait(most, history):
            self._released.clear()
            await self._released.wait()
        cost = most * history.overrun
        self._require_room(bill.provider, runs, cost)
        self.launched += runs
        self._reserved[bill], bill.allowed = cost, most
        if self._patient_gate:
            try:
                bill.ticket = await self._patient_gate.reserve(runs, cost)
            except BaseException:
                self.launched -= runs
                del self._reserved[bill]
                self._released.set()
                raise

    async def release(self, bill: "CallBill", cost: float | None) -> None:
        """Replace what the bill holds with its real cost. With None, all of it is spent."""
        if bill not in self._reserved:
            return
        held = self._reserved.pop(bill)
        history = self._histories[bill.provider.identity]
        if cost is None:
            cost = held
        elif bill.allowed and cost > bill.allowed + _ROUNDING:
            history.overrun = max(history.overrun, cost / bill.allowed * _HEADROOM)
        self._spent += cost
        history.cost += cost
        self._released.set()
        if self._patient_gate:
            await self._patient_gate.settle(bill.ticket, cost)

    def _count_paid_model_call(self) -> None:
        """Drafting and grading need launch no run, so the cap on runs bounds them apart."""
        if self.max_runs is not None and self._paid_model_calls >= self.max_runs:
            raise CapReachedError(
                f"Stopped at the cap of {self.max_runs} paid model calls ({self._runs_setting}).",
                "max_runs",
                self.max_runs,
            )
        self._paid_model_calls += 1

    def _require_room(self, provider: Provider, runs: int, cost: float) -> None:
        if runs and self.max_runs is not None and self.launched >= self.max_runs:
            message = f"Stopped at the cap of {self.max_runs} runs ({self._runs_setting})."
            raise CapReachedError(message, "max_runs", self.max_runs)
        if not self._fits(cost):
            raise CapReachedError(
                f"Stopped at the cap of ${self.max_cost:g} ({self._cost_setting}): "
                f"${self._spent:.4g} is spent, and the next call to {provider.label} could cost "
                f"${cost:.4g}.",
                self.gate.cost_cap if self.gate else "max_cost",
                self.max_cost,
            )

    def _fits(self, cost: float) -> bool:
        if self.max_cost is None or not cost:
            return True
        return self._spent + sum(self._reserved.values()) + cost <= self.max_cost + _ROUNDING

    def _must_wait(self, most: float, history: _History) -> bool:
        """Calls in flight may free their reserve, or show that the estimate is too low."""
        if self.max_cost is None or not most:
            return False
        untried = not (history.cost or history.calls)
        return untried or not self._fits(most * history.overrun)


@dataclass(eq=False)
class CallBill:
    """One call's account. An API's call has each of its requests allowed and charged."""

    spending: Spending
    provider: Provider
    priced: bool
    is_run: bool
    allowed: float = 0
    ticket: Any = None
    itemised: bool = False

    @property
    def is_capped(self) -> bool:
        return self.spending.max_cost is not None or self.spending.gate is not None

    async def allow(self, most: float) -> None:
        self.itemised = True
        await self.spending.reserve(self, most)

    async def charge(self, cost: float | None) -> None:
        await self.spending.release(self, cost)
