"""The agents that are slow to start get these few cases, and the isolation tests.

With OPTIMIZER_TEST_ALL_AGENTS=1 they get every case that the others get.
"""

import pytest

from experiments.rig.agents import SLOW_KINDS
from experiments.rig.model_server import Reply
from optimizer.core.errors import HostError
from tests.hosts.contract import make_collection


@pytest.mark.parametrize("kind", SLOW_KINDS)
def test_loads_turns_and_usage_are_seen_and_a_bad_key_stops_the_job(rig, tmp_path):
    collection = make_collection(tmp_path)

    async def twice(host):
        rig.play([rig.look, "nonesuch"], ["ledger"], ["charts"])
        run = await host.observe(collection, "Hello")
        assert (run.loaded, run.error, run.limits) == (("ledger",), None, ("turns",))
        assert run.usage.input_tokens >= 2000 and run.usage.cost > 0

        rig.server.script = lambda request: Reply("Revoked.", status=401)
        with pytest.raises(HostError, match="could not authenticate"):
            await host.observe(collection, "Hello")

    rig.run(twice, max_turns=2)
