"""The contract, on every host that needs no agent program."""

import shlex
import sys

import pytest

from experiments.rig.model_server import Call
from optimizer.core.errors import InputError
from optimizer.hosts.base import Task
from tests.hosts.chat_rig import chat_rig
from tests.hosts.contract import HostContract, ModelHostContract, Rig, make_collection
from tests.support import command_agent
from tests.support.apis import ANTHROPIC, OPENAI


class TestLocal(HostContract):
    @pytest.fixture
    def rig(self):
        return Rig("local")

    def test_it_cannot_work_and_says_which_hosts_can(self, rig, tmp_path):
        task = Task(prompt="Balance the books.", workspace=tmp_path)
        with pytest.raises(InputError, match="claude-code"):
            rig.run(lambda host: host.perform(make_collection(tmp_path), task))


class TestApi(ModelHostContract):
    @pytest.fixture(params=[ANTHROPIC, OPENAI])
    def rig(self, request, api_server):
        return chat_rig(request.param, api_server)


class TestCommand(ModelHostContract):
    @pytest.fixture
    def rig(self, api_server):
        line = shlex.join(
            [sys.executable, "-I", "-S", command_agent.__file__, str(api_server.port)]
        )
        return Rig(
            f"command:{line}",
            api_server,
            load=lambda request, name: Call("load", {"name": name}),
            look=lambda request: Call("look", {}),
            write=lambda request, path, text: Call("write", {"file": path.name, "text": text}),
        )
