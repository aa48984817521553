"""Watch a run from the terminal: progress, the one question, and Ctrl-C."""

import asyncio
import signal
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, TypeVar

from rich.status import Status
from rich.text import Text

from optimizer.api.hooks import Hooks
from optimizer.api.signals import stop_signals
from optimizer.cli import console
from optimizer.model.result import Plan, Progress
from optimizer.report import phrases
from optimizer.report.text import one_line

T = TypeVar("T")

_LOG_EVERY_SECONDS = 15
_RUNS_FOR_AN_ESTIMATE = 4
# `timeout` and CI runners signal twice at once, which is not a person insisting.
_INSISTING_AFTER_SECONDS = 2


def watch(start: Callable[[Hooks], Coroutine[Any, Any, T]], *, yes: bool = False) -> T:
    """Run `start(hooks)` to its end. Ctrl-C and SIGTERM cancel it, and it may still return."""
    watcher = _Watcher(yes)
    hooks = Hooks(
        on_notice=watcher.notice,
        on_warning=console.warn,
        on_progress=watcher.show_progress,
        approve=watcher.approve,
    )
    try:
        return asyncio.run(_cancel_on_signal(start(hooks)))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    finally:
        watcher.close()


def _progress_line(progress: Progress) -> str:
    parts = [phrases.count(progress.launched, "run")]
    if progress.reused:
        parts.append(f"{progress.reused:,} reused")
    if progress.errors:
        parts.append(phrases.count(progress.errors, "error"))
    if progress.cost:
        parts.append(f"{phrases.money(progress.cost)} spent")
    if progress.seconds_left and progress.launched >= _RUNS_FOR_AN_ESTIMATE:
        parts.append(f"about {phrases.duration(progress.seconds_left)} left")
    return f"{one_line(progress.stage)}: {', '.join(parts)}"


class _Watcher:
    def __init__(self, yes: bool) -> None:
        self._yes = yes
        self._spinner: Status | None = None
        self._logged_at: float | None = None
        self._notices: list[str] = []

    def notice(self, text: str) -> None:
        self._notices.append(text)
        console.notice(text)

    def show_progress(self, progress: Progress) -> None:
        if console.stderr.is_interactive:
            line = Text(_progress_line(progress))
            if self._spinner is None:
                self._spinner = console.stderr.status(line, spinner="line")
                self._spinner.start()
            self._spinner.update(line)
        elif self._logged_at is None or time.monotonic() - self._logged_at >= _LOG_EVERY_SECONDS:
            self._logged_at = time.monotonic()
            console.notice(_progress_line(progress))

    def approve(self, plan: Plan) -> bool:
        self.close()
        told = "\n".join(self._notices)
        routes = {spec: route for spec, route in plan.routes.items() if route not in told}
        for label, value in phrases.plan_rows(plan.model_copy(update={"routes": routes})):
            console.notice(f"{label}: {one_line(value)}")
        if self._yes or not console.at_terminal():
            return True
        with _on_stop_signals(signal.default_int_handler):
            try:
                answer = console.stderr.input("Go ahead? [y/N] ", markup=False)
            except EOFError:
                return False
            except KeyboardInterrupt:
                raise asyncio.CancelledError from None
        return answer.strip().lower() in ("y", "yes")

    def close(self) -> None:
        if self._spinner is not None:
            self._spinner.stop()
            self._spinner = None


async def _cancel_on_signal(work: Coroutine[Any, Any, T]) -> T:
    task = asyncio.create_task(work)
    first_signal_at: float | None = None

    def cancel() -> None:
        task.cancel()
        console.notice("Stopping. Finished runs are stored; press Ctrl-C again to quit at once.")

    def on_signal(number: int, frame: FrameType | None) -> None:
        nonlocal first_signal_at
        if first_signal_at is None:
            first_signal_at = time.monotonic()
            task.get_loop().call_soon_threadsafe(cancel)
        elif time.monotonic() - first_signal_at > _INSISTING_AFTER_SECONDS:
            raise KeyboardInterrupt

    with _on_stop_signals(on_signal):
        return await task


@contextmanager
def _on_stop_signals(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    earlier = {number: signal.signal(number, handler) for number in stop_signals()}
    try:
        yield
    finally:
        for number, earlier_handler in earlier.items():
            signal.signal(number, earlier_handler)
