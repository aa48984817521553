"""How the command and the service watch and steer a run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from optimizer.model.result import Plan, Progress

if TYPE_CHECKING:
    from optimizer.measure.budget import SpendGate
    from optimizer.store.records import Store


@dataclass(frozen=True, kw_only=True)
class Hooks:
    on_notice: Callable[[str], None] = lambda text: None
    """What was read and who pays, as soon as it is known."""
    on_warning: Callable[[str], None] = lambda text: None
    reword: Callable[[str], str] = lambda text: text
    """Applied to warnings and to the reasons for skipping, before they are told or stored."""
    on_progress: Callable[[Progress], None] | None = None
    approve: Callable[[Plan], bool] = lambda plan: True
    """Asked once before a paid run. Declining gives a result with status `planned`."""
    store: "Store | None" = None
    """Used, and left open, in place of the spec's `state`."""
    gate: "SpendGate | None" = None
    """A cap that outlives this run, on top of the spec's own."""
    fresh_token: str | None = None
    """With `fresh`, runs that share a token share their observations, so one can resume."""
    declined: frozenset[str] = frozenset()
    """Texts that must not be proposed."""
