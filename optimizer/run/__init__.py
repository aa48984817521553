"""Wire the parts into whole jobs. `optimize` and `evaluate` are the public way in."""

from collections.abc import Coroutine
from contextlib import closing
from typing import TYPE_CHECKING, Literal

from optimizer.core.errors import HostError

if TYPE_CHECKING:
    from optimizer.core.result import Result
    from optimizer.core.spec import RunSpec

__all__ = ["evaluate", "optimize"]

_POLL_SECONDS = 0.05


def optimize(spec: "RunSpec") -> "Result":
    """Search for better descriptions, write the run's folder and return its result.

    Raises InputError for bad input, and HostError if a host fails or gives no signal. A run that
    reaches a cap returns what it has, with `status` "capped". No skill file is changed.
    """
    return _run_to_the_end(spec, "optimize")


def evaluate(spec: "RunSpec") -> "Result":
    """Measure the skills as they are. It raises and returns as `optimize` does."""
    return _run_to_the_end(spec, "evaluate")


def _run_to_the_end(spec: "RunSpec", command: Literal["optimize", "evaluate"]) -> "Result":
    import asyncio

    from optimizer.run.command import run

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        in_a_loop = False
    else:  # as in a notebook, whose own loop cannot be entered again
        in_a_loop = True
    result = _run_in_a_thread(run(spec, command)) if in_a_loop else asyncio.run(run(spec, command))
    if result.status == "host_failed":
        raise HostError(result.stopped)
    if result.status == "interrupted":
        raise KeyboardInterrupt
    return result


def _run_in_a_thread(job: Coroutine[None, None, "Result"]) -> "Result":
    """An interrupt of the calling thread, or of its task, cancels the job."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor, wait

    caller = asyncio.current_task()
    cancelled_before = caller.cancelling() if caller else 0
    loop = asyncio.new_event_loop()
    task = loop.create_task(job)
    with closing(loop), ThreadPoolExecutor(1) as thread:
        ended = thread.submit(loop.run_until_complete, task)
        try:
            # asyncio.run turns Ctrl-C into a cancellation of its task, which raises nothing here.
            while wait([ended], _POLL_SECONDS).not_done:
                if caller and caller.cancelling() > cancelled_before:
                    break
        finally:
            loop.call_soon_threadsafe(task.cancel)
    return ended.result()
