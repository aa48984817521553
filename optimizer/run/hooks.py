"""How the command and the service watch and steer a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from optimizer.core.plan import Plan, Progress

if TYPE_CHECKING:
    from optimizer.hosts.base import Host
    from optimizer.hosts.text_model import TextModel
    from optimizer.measure.spend import SpendGate
    from optimizer.queries.write import Draft
    from optimizer.store.records import Store


class Reviewer(Protocol):
    """The author, at a terminal."""

    def review(self, skill: str, rows: "Sequence[Draft]") -> "list[Draft]":
        """The rows as the author wants them; none if the review is skipped."""
        ...

    def wants_saved(self, files: Sequence[Path]) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class Hooks:
    on_notice: Callable[[str], None] = lambda text: None
    """What was read, as soon as it is known."""
    on_warning: Callable[[str], None] = lambda text: None
    on_progress: Callable[[Progress], None] | None = None
    approve: Callable[[Plan], bool] = lambda plan: True
    """Asked once before a paid run. Declining gives a result with status `planned`."""
    reviewer: Reviewer | None = None
    """Shown the first drafts for a skill that has no queries, once the plan is approved."""
    store: "Store | None" = None
    """Used, and left open, in place of the spec's `state`."""
    hosts: "Mapping[str, Host]" = field(default_factory=dict)
    models: "Mapping[str, TextModel]" = field(default_factory=dict)
    """Hosts and models by SPEC, used in place of those that the SPEC would open."""
    gate: "SpendGate | None" = None
    """A cap that outlives this run, on top of the spec's own."""
    fresh_token: str | None = None
    """With `fresh`, runs that share a token share their observations, so one can resume."""
    declined: frozenset[str] = frozenset()
    """Texts that must not be proposed."""
