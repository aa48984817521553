"""Wire the parts into whole jobs. `optimize` and `evaluate` are the public way in."""

from typing import TYPE_CHECKING, Literal

from optimizer.errors import HostError

if TYPE_CHECKING:
    from optimizer.config import RunSpec
    from optimizer.model.result import Result

__all__ = ["evaluate", "optimize"]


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
    from concurrent.futures import ThreadPoolExecutor

    from optimizer.api.run import run

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        result = None
    else:  # as in a notebook, whose own loop cannot be entered again
        with ThreadPoolExecutor(1) as thread:
            result = thread.submit(asyncio.run, run(spec, command)).result()
    result = result or asyncio.run(run(spec, command))
    if result.status == "host_failed":
        raise HostError(result.stopped)
    if result.status == "interrupted":
        raise KeyboardInterrupt
    return result
