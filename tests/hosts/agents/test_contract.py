import pytest

from experiments.rig.agents import DUMMY_KEY
from experiments.rig.model_server import Reply
from optimizer.core.errors import HostError
from tests.hosts.contract import ModelHostContract, make_collection


class TestRealAgents(ModelHostContract):
    def test_a_failing_model_is_never_a_miss(self, rig, tmp_path):
        """Stricter than the contract: a bad key stops the job, and is not repeated back."""
        rig.server.script = lambda request: Reply(f"{DUMMY_KEY} is revoked.", status=401)
        with pytest.raises(HostError, match="could not authenticate") as raised:
            rig.observe(make_collection(tmp_path))
        assert DUMMY_KEY not in str(raised.value)
