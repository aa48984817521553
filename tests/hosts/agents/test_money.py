"""What a run on a real agent is expected to cost, and when it is ended."""

import asyncio
import time

import pytest

from experiments.rig.agents import KINDS, QUICK_KINDS
from experiments.rig.billing import Biller
from experiments.rig.model_server import Reply
from optimizer.core.collection import Collection
from optimizer.core.errors import UsageLimitError
from tests.hosts.contract import LEDGER, make_collection, make_skill

claude_only = pytest.mark.parametrize("kind", ["claude-code"])


@pytest.mark.parametrize("kind", [*QUICK_KINDS, "gemini"])
def test_a_run_ends_once_no_load_could_change_its_score(rig, tmp_path):
    rig.play(["ledger"], ["charts"], Reply("Too late.", delay=100))
    run = rig.observe(make_collection(tmp_path), timeout=60)
    assert (run.loaded, run.error, run.limits) == (("ledger", "charts"), None, ())
    assert run.usage.output_tokens == 100 and run.usage.cost > 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_that_passes_its_reserve_is_ended_and_is_no_miss(rig, tmp_path):
    def script(request):
        delay = 100 if request.turn > 1 else 0
        tokens = {"output_tokens": 30_000, "cache_read_tokens": 600, "cache_write_tokens": 300}
        return Reply(calls=[rig.look(request)], delay=delay, **tokens)

    rig.server.script = script
    run = rig.observe(make_collection(tmp_path), max_cost=50, timeout=60)
    assert "was ended once it had cost" in run.error.message
    assert (run.usage.output_tokens, run.usage.cache_read_tokens) == (30_000, 600)
    assert rig.requests[0].api != "anthropic" or run.usage.cache_write_tokens == 300


@claude_only
def test_with_no_cap_a_run_still_has_a_limit_of_which_the_model_is_not_told(rig, tmp_path):
    def script(request):
        delay = 100 if request.turn > 1 else 0
        return Reply(calls=[rig.load(request, "ledger")], input_tokens=900_000, delay=delay)

    rig.server.script = script
    run = rig.observe(make_collection(tmp_path), timeout=60)
    assert (run.loaded, run.error) == (("ledger",), None)
    assert "USD" not in rig.requests[0].text


@claude_only
@pytest.mark.parametrize("others", [0, 174])
def test_the_estimate_follows_the_listing_and_repeats_come_from_the_cache(rig, tmp_path, others):
    rig.agent.log_in()
    catalog = tuple(make_skill(tmp_path, f"s{n}", "Some task. " * 27) for n in range(others))
    skills = (make_skill(tmp_path, "ledger", LEDGER),)
    collection = Collection(root=tmp_path, skills=skills, catalog=catalog)
    biller = Biller(4, 20, 0.2)
    rig.server.script = lambda request: biller.billed(request, Reply("Done.", output_tokens=300))
    rig.spec_text = "claude-code:opus"

    async def side_by_side(host):
        prompts = ("Warm up", "Hello", "Hello")
        runs = await asyncio.gather(*(host.observe(collection, prompt) for prompt in prompts))
        return host.info, host.estimate(collection, "Hello"), [run.usage for run in runs]

    info, estimate, (cold, first, repeat) = rig.run(side_by_side)
    assert info.model == rig.requests[0].model
    assert repeat.cache_write_tokens == 0 < first.cache_read_tokens
    assert 1 / 1.5 < estimate.likely / first.cost < 1.5
    assert 1 / 1.5 < estimate.repeat / repeat.cost < 1.6
    assert cold.cost < estimate.most
    assert biller.dollars == pytest.approx(cold.cost + first.cost + repeat.cost)


@claude_only
def test_a_subscription_stops_at_paid_credits_unless_a_cap_allows_them(rig, tmp_path):
    rig.agent.log_in()
    reset = int(time.time()) + 3600
    limit = {"status": "rejected", "reset": reset, "overage-status": "allowed"}
    headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in limit.items()}
    rig.server.script = lambda request: Reply("Done.", headers=headers)
    with pytest.raises(UsageLimitError, match="--max-cost") as raised:
        rig.observe(make_collection(tmp_path))
    assert raised.value.resets_at.timestamp() == reset
    assert rig.observe(make_collection(tmp_path), max_cost=5).error is None
