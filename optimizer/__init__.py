"""Measure and improve the descriptions by which coding agents choose skills.

The names in `__all__` are the public Python API. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from optimizer.core.errors import HostError, InputError, OptimizerError
    from optimizer.core.result import Result
    from optimizer.core.spec import RunSpec
    from optimizer.run import evaluate, optimize

__all__ = ["HostError", "InputError", "OptimizerError", "Result", "RunSpec", "evaluate", "optimize"]

_HOMES = {"evaluate": "run", "optimize": "run", "RunSpec": "core.spec", "Result": "core.result"}


def __getattr__(name: str) -> object:
    # Imported on use, so that `--help` and `check` start quickly.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'core.errors')}"), name)
