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

from optimizer.cli import console
from optimizer.cli.review import TerminalReviewer
from optimizer.core.plan import Plan, Progress
from optimizer.core.redact import redact
from optimizer.report import phrases
from optimizer.report.terminal import TerminalLayout
from optimizer.report.text import visible_line
from optimizer.run.hooks import Hooks
from optimizer.run.signals import stop_signals

T = TypeVar("T")

_LOG_EVERY_SECONDS = 300  # some CI services end a job that is silent for ten minutes
_LEAST_SECONDS = 10
# `timeout` and CI runners signal twice at once, which is not a person insisting.
_INSISTING_AFTER_SECONDS = 2


def watch(start: Callable[[Hooks], Coroutine[Any, Any, T]], *, yes: bool = False) -> T:
    """Run `start(hooks)` to its end. Ctrl-C and SIGTERM cancel it, and it may still return."""
    watcher = _Watcher(yes)
    hooks = Hooks(
        on_notice=console.notice,
        on_warning=console.warn,
        on_progress=watcher.show_progress,
        approve=watcher.approve,
        reviewer=TerminalReviewer(watcher.asking) if console.can_ask() and not yes else None,
    )
    try:
        return asyncio.run(_cancel_on_signal(start(hooks)))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    finally:
        watcher.close()


def progress_line(progress: Progress) -> str:
    """Within 80 columns, for all but the longest stage."""
    parts = []
    if progress.launched:
        parts.append(f"run {progress.launched:,} of at most {progress.most_runs:,}")
    if progress.errors:
        parts.append(phrases.count(progress.errors, "error"))
    if progress.cost:
        parts.append(phrases.money(progress.cost))
    if progress.seconds_left is not None:
        parts.append(f"about {phrases.duration(max(progress.seconds_left, _LEAST_SECONDS))} left")
    return ": ".join(filter(None, (visible_line(progress.stage), ", ".join(parts))))


class _Watcher:
    def __init__(self, yes: bool) -> None:
        self._yes = yes
        self._spinner: Status | None = None
        self._logged_at = time.monotonic()

    def show_progress(self, progress: Progress) -> None:
        if console.stderr.is_interactive:
            line = Text(progress_line(progress))
            if self._spinner is None:
                self._spinner = console.stderr.status(line, spinner="line")
                self._spinner.start()
            self._spinner.update(line)
        elif time.monotonic() - self._logged_at >= _LOG_EVERY_SECONDS:
            self._logged_at = time.monotonic()
            console.notice(progress_line(progress))

    def approve(self, plan: Plan) -> bool:
        self.close()
        for label, value in phrases.plan_rows(plan):
            console.stderr.print(
                *TerminalLayout(console.stderr).labelled(label, redact(value)),
                sep="\n",
                soft_wrap=True,
            )
        if self._yes or not console.can_ask():
            return True
        cost = "an unknown cost" if plan.max_cost is None else phrases.plan_cost(plan)
        with self.asking():
            return console.confirm(f"Go ahead, for {cost}?")

    @contextmanager
    def asking(self) -> Iterator[None]:
        """A question blocks the loop, so Ctrl-C must raise."""
        self.close()
        with _on_stop_signals(signal.default_int_handler):
            try:
                yield
            except KeyboardInterrupt:
                raise asyncio.CancelledError from None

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
