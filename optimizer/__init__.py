"""Measure and improve the descriptions by which coding agents choose skills.

The names in `__all__` are the public Python API. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from optimizer.api import evaluate, optimize
    from optimizer.config import RunSpec
    from optimizer.errors import HostError, InputError, OptimizerError
    from optimizer.model.result import Result

__all__ = ["HostError", "InputError", "OptimizerError", "Result", "RunSpec", "evaluate", "optimize"]

_HOMES = {"evaluate": "api", "optimize": "api", "RunSpec": "config", "Result": "model.result"}


def __getattr__(name: str) -> object:
    # Imported on use, so that `--help` and `check` start quickly.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'errors')}"), name)
