"""Open an agent program, as a host or as a text model."""

import asyncio

from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.hosts.agents.host import AgentHost
from optimizer.hosts.agents.launcher import Launcher
from optimizer.hosts.agents.model import AgentModel
from optimizer.hosts.agents.workspace import workspace_digest, workspace_files
from optimizer.hosts.base import Host
from optimizer.hosts.text_model import TextModel


async def open_host(spec_text: str, spec: RunSpec, *, real_loads: bool) -> Host:
    workspace = await asyncio.to_thread(workspace_files, spec)
    digest = await asyncio.to_thread(workspace_digest, workspace)
    launcher = await Launcher.open(spec_text, spec)
    # A behavior case can do without descriptions, so with `real_loads` only a trigger run objects.
    agent = launcher.agent
    if agent.observe_only if real_loads else agent.hides_descriptions:
        launcher.close()
        raise InputError(agent.real_loads_help if real_loads else agent.descriptions_help)
    if agent.hides_descriptions:
        agent.warnings.append(agent.descriptions_help)
    return AgentHost(launcher, spec, workspace, digest)


async def open_model(spec_text: str, spec: RunSpec) -> TextModel:
    return AgentModel(await Launcher.open(spec_text, spec))
