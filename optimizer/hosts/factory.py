"""From a SPEC to a host or a text model. Only the backend that is named gets imported."""

from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol, cast

from optimizer.core.backends import AGENTS, BACKENDS
from optimizer.core.spec import RunSpec, parse_spec
from optimizer.hosts.base import Host
from optimizer.hosts.process import find_program
from optimizer.hosts.text_model import TextModel

if TYPE_CHECKING:
    from optimizer.hosts.agents.base import Agent


class _BackendModule(Protocol):
    async def open_host(self, spec_text: str, spec: RunSpec, *, real_loads: bool) -> Host: ...

    async def open_model(self, spec_text: str, spec: RunSpec) -> TextModel: ...


async def open_host(spec_text: str, spec: RunSpec, *, real_loads: bool = False) -> Host:
    """Checks the set-up and spends nothing. The caller closes the host.

    `real_loads` says that a skill's body must reach the model, as for a router or a task.
    """
    return await _backend(spec_text).open_host(spec_text, spec, real_loads=real_loads)


async def open_model(spec_text: str, spec: RunSpec) -> TextModel:
    """Checks the set-up and spends nothing. The caller closes the model."""
    return await _backend(spec_text).open_model(spec_text, spec)


def agent_class(name: str) -> "type[Agent]":
    """All that is known of an agent. Its program need not be installed."""
    return cast("type[Agent]", resolve_name(f"optimizer.hosts.agents.{AGENTS[name].driver}"))


def installed_agents() -> list[str]:
    """Those whose programs are on PATH. None is started."""
    return [name for name in AGENTS if find_program(agent_class(name).program_name)]


def _backend(spec_text: str) -> _BackendModule:
    return cast(_BackendModule, import_module(BACKENDS[parse_spec(spec_text).kind].module))
