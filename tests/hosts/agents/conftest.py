"""Fixtures for tests of the agent hosts."""

import os
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from experiments.rig.agents import KINDS, QUICK_KINDS, RealAgent, real_agent
from experiments.rig.model_server import ModelServer
from optimizer.core.spec import RunSpec
from optimizer.hosts.agents.layout import layout_of
from optimizer.hosts.factory import open_host
from tests.hosts.contract import Rig


@dataclass
class AgentRig(Rig):
    agent: RealAgent = None
    monkeypatch: pytest.MonkeyPatch = None

    @property
    def skills_folder(self):
        """Where a skill that is not installed is staged."""
        return next(iter(layout_of(self.spec_text.partition(":")[0]).folders))

    def spec(self, **options):
        """Also puts the agent's environment, as it now is, in the place of ours."""
        self.agent.activate(self.monkeypatch)
        return RunSpec(path=Path(), **{**self.options, **options})

    @asynccontextmanager
    async def open(self, real_loads=False, **options):
        host = await open_host(self.spec_text, self.spec(**options), real_loads=real_loads)
        try:
            yield host
        finally:
            await host.close()

    def info(self, **options):
        async def read(host):
            return host.info

        return self.run(read, **options)


@pytest.fixture(params=KINDS if os.environ.get("OPTIMIZER_TEST_ALL_AGENTS") else QUICK_KINDS)
def kind(request):
    """The agents that start quickly, unless a test names its own. The rest get a few cases."""
    return request.param


@pytest.fixture
def rig(kind, tmp_path, monkeypatch):
    with ModelServer() as server:
        agent = real_agent(kind, server, tmp_path)
        options = {"show_descriptions": True}
        calls = agent.load, agent.look, agent.write
        yield AgentRig(agent.spec_text, server, *calls, options, agent, monkeypatch)
