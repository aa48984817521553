"""Failures of the model's API, as the real programs report them."""

import asyncio
import time
from datetime import UTC, datetime

import pytest

from experiments.rig.agents import DUMMY_KEY
from experiments.rig.model_server import ModelServer, Reply
from optimizer.core.errors import HostError, UsageLimitError
from optimizer.hosts.agents.transcript import api_failure
from tests.hosts.contract import make_collection

CAPACITY = "You have exhausted your capacity on this model."
SILENT_RETRIES = "opencode 2 does not say why it tries a request again"


def test_an_outage_and_a_rate_limit_are_errors_of_one_run(rig, tmp_path):
    if rig.agent.kind == "opencode2":
        pytest.skip(SILENT_RETRIES)
    collection = make_collection(tmp_path)

    async def fail_in_turn(host):
        for status, kind in ((500, "api"), (429, "rate_limit")):
            message = "Rate limit exceeded." if status == 429 else f"Failed for {DUMMY_KEY}."
            rig.server.script = lambda request, reply=Reply(message, status=status): reply  # noqa: B008
            rig.server.requests.clear()
            run = await host.observe(collection, "Hello")
            assert (run.error.kind, run.throttled) == (kind, status == 429)
            assert len(rig.server.requests) <= 4
            assert DUMMY_KEY not in run.model_dump_json()

    rig.run(fail_in_turn)


def test_a_refused_connection_stops_the_job(rig, tmp_path):
    if rig.agent.kind == "opencode2":
        pytest.skip(SILENT_RETRIES)
    with ModelServer() as closed:
        pass
    for name, value in rig.agent.env.items():
        rig.agent.env[name] = value.replace(rig.server.url, closed.url)
    for file in filter(lambda path: path.is_file(), rig.agent.home.rglob("*")):
        file.write_text(file.read_text("utf-8").replace(rig.server.url, closed.url), "utf-8")
    with pytest.raises(HostError, match="cannot reach its model"):
        rig.observe(make_collection(tmp_path))


@pytest.mark.parametrize("kind", ["claude-code"])
def test_a_rate_limit_that_is_ridden_out_is_still_reported(rig, tmp_path):
    rig.server.script = lambda request: Reply("Words.", status=429 if request.number == 1 else 200)
    run = rig.observe(make_collection(tmp_path))
    assert (run.error, run.throttled) == (None, True)


@pytest.mark.parametrize("hours", [2, 100])
@pytest.mark.parametrize("kind", ["claude-code", "codex"])
def test_a_usage_limit_says_when_it_ends(rig, kind, hours, tmp_path):
    reset = int(time.time()) + hours * 3600
    if kind == "codex":
        body = {"error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}}
        reply = Reply(status=429, body=body)
    else:
        rig.agent.log_in()
        limit = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in limit.items()}
        reply = Reply("Limit.", status=429, headers=headers)
    rig.server.script = lambda request: reply
    with pytest.raises(UsageLimitError) as raised:
        rig.observe(make_collection(tmp_path))
    late = raised.value.resets_at - datetime.fromtimestamp(reset, UTC)
    assert 0 <= late.total_seconds() < 60


@pytest.mark.parametrize(
    ("kind", "key"),
    [("claude-code", "ANTHROPIC_API_KEY"), ("codex", "SCRIPTED_KEY"), ("gemini", "GEMINI_API_KEY")],
)
def test_no_login_is_found_out_before_any_run(rig, key):
    del rig.agent.env[key]
    with pytest.raises(HostError, match=key):
        rig.info()


@pytest.mark.parametrize(
    ("message", "kind", "seconds"),
    [
        (f"{CAPACITY} Your quota will reset after 1s.", "rate_limit", 1),
        (f"{CAPACITY} Your quota will reset after 4h28m20s.", "usage_limit", 16_100),
        ("You exceeded your current quota. Please retry in 50.5s.", "rate_limit", 50.5),
        ("Quota exceeded for requests, limit: 0. Please retry in 9s.", "usage_limit", None),
        ("You have exhausted your daily quota on this model.", "usage_limit", None),
        (CAPACITY, "rate_limit", None),
    ],
)
def test_googles_limits_are_told_apart_by_how_long_they_last(message, kind, seconds):
    failure = api_failure(message, 429)
    left = failure.resets_at and (failure.resets_at - datetime.now(UTC)).total_seconds()
    assert (failure.kind, left) == (kind, seconds and pytest.approx(seconds, abs=1))


@pytest.mark.parametrize("kind", ["gemini"])
def test_gemini_is_paused_for_as_long_as_it_is_told_and_its_thinking_is_counted(
    rig, tmp_path, monkeypatch
):
    collection, pauses = make_collection(tmp_path), []
    limit = {"code": 429, "message": f"{CAPACITY} Your quota will reset after 50s."}

    async def pause(seconds):
        pauses.append(seconds)

    async def twice(host):
        rig.server.script = lambda request: Reply(status=429, body={"error": limit})
        first = await host.observe(collection, "Hello")
        rig.server.script = lambda request: Reply("Done.", thinking_tokens=1000)
        monkeypatch.setattr(asyncio, "sleep", pause)
        return first, await host.observe(collection, "Hello")

    limited, answered = rig.run(twice)
    assert (limited.error.kind, limited.throttled) == ("rate_limit", True)
    assert pauses == [pytest.approx(50, abs=5)]
    assert answered.usage.output_tokens == 1050


@pytest.mark.parametrize("kind", ["claude-code"])
def test_after_a_refusal_no_other_model_is_scored(rig, tmp_path):
    def script(request):
        if request.model == rig.requests[0].model:
            return Reply(stop="refusal")
        return Reply(calls=[rig.load(request, "ledger")])

    rig.server.script = script
    run = rig.observe(make_collection(tmp_path))
    assert run.loaded == () and "refused" in run.error.message
    assert len({request.model for request in rig.requests}) == 1
