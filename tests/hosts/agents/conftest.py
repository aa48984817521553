"""Fixtures for tests of the agent hosts."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from optimizer.config import RunSpec
from optimizer.hosts.agent import open_agent_host
from tests.hosts.contract import Rig
from tests.support.agents import KINDS, RealAgent, real_agent
from tests.support.model_server import ModelServer


@dataclass
class AgentRig(Rig):
    agent: RealAgent = None
    monkeypatch: pytest.MonkeyPatch = None

    def spec(self, **options):
        """Also puts the agent's environment, as it now is, in the place of ours."""
        self.agent.activate(self.monkeypatch)
        return RunSpec(path=Path(), **{**self.options, **options})

    @asynccontextmanager
    async def open(self, real_loads=False, **options):
        host = await open_agent_host(self.spec_text, self.spec(**options), real_loads=real_loads)
        try:
            yield host
        finally:
            await host.close()

    def info(self, **options):
        async def read(host):
            return host.info

        return self.run(read, **options)


@pytest.fixture(params=KINDS)
def kind(request):
    """Every agent, unless a test names its own."""
    return request.param


@pytest.fixture
def rig(kind, tmp_path, monkeypatch):
    with ModelServer() as server:
        agent = real_agent(kind, server, tmp_path)
        options = {"show_descriptions": True}
        calls = agent.load, agent.look, agent.write
        yield AgentRig(agent.spec_text, server, *calls, options, agent, monkeypatch)
