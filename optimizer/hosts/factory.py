"""From a SPEC to a host. Only what is named gets imported."""

import asyncio

from optimizer.config import AGENTS, RunSpec, parse_spec
from optimizer.hosts.base import Host


async def open_host(spec_text: str, spec: RunSpec, *, real_loads: bool = False) -> Host:
    """Checks the set-up and spends nothing. The caller closes the host.

    `real_loads` says that a skill's body must reach the model, as for a router or a task.
    """
    kind = parse_spec(spec_text).kind
    if kind == "local":
        from optimizer.hosts.local import LocalHost

        return LocalHost(spec)
    if kind in AGENTS:
        from optimizer.hosts.agent import open_agent_host

        return await open_agent_host(spec_text, spec, real_loads=real_loads)
    if kind == "command":
        from optimizer.hosts.command import CommandHost
        from optimizer.providers.command import Command

        return CommandHost(await asyncio.to_thread(Command, spec_text, spec), spec)
    from optimizer.hosts.chat import ChatHost
    from optimizer.providers.factory import open_chat

    return ChatHost(open_chat(spec_text, spec), spec)
