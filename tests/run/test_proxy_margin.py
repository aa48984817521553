"""On a proxy, a score that only crosses its line has not moved."""

import pytest

from experiments.simulator.host import SimulatedHost
from optimizer.core.observation import Observation
from tests.support.in_process import run_on
from tests.support.project import write_queries, write_skill

NARROWER = "Keeps the ledger, and nothing else."


@pytest.mark.parametrize(("close_after", "verdict"), [(True, "unchanged"), (False, "improved")])
def test_only_a_clear_move_is_a_gain_and_no_agent_has_confirmed_it(close_after, verdict):
    def decide(collection, prompt, earlier):
        is_new = collection.skills[0].description == NARROWER
        if prompt.startswith("ledger"):
            return ["books"]
        unsure = ("books",) * (close_after or not is_new)
        return Observation(loaded=() if is_new else ("books",), unsure=unsure)

    skill = write_skill("skills", "books", "Keeps the ledger.")
    write_queries(skill / "queries.json", ["ledger"], ["rain"])
    proxy = SimulatedHost(decide)
    proxy.info = proxy.info.model_copy(update={"proxy": True})
    result = run_on(skill, proxy, candidates=[NARROWER])
    assert (result.verdict, bool(result.edits)) == (verdict, not close_after)
    assert ("no agent has confirmed it" in result.headline) == (not close_after)
