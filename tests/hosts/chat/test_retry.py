"""Failures of an HTTP API, through the real SDKs."""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest

from experiments.rig.model_server import Reply
from optimizer.core.errors import HostError, UsageLimitError
from optimizer.hosts.chat.statuses import status_error
from optimizer.hosts.retry import TRIES_IF_BILLED, TRIES_WITHOUT_PROGRESS
from tests.hosts.chat_rig import chat_rig
from tests.hosts.contract import make_collection
from tests.support.apis import ANTHROPIC, KEY, OPENAI

SOON = {"retry-after-ms": "10"}


@pytest.fixture(params=[ANTHROPIC, OPENAI])
def rig(request, api_server):
    return chat_rig(request.param, api_server)


@pytest.mark.parametrize("workers", [1, 16])
def test_a_529_on_every_third_call_changes_no_score(rig, tmp_path, workers):
    collection, prompts = make_collection(tmp_path), ["books", "other"] * 16

    def script(request):
        if request.number % 3 == 0:
            return Reply(status=529, headers=SOON)
        wanted = request.prompt == "books" and request.turn == 1
        return Reply(calls=[rig.load(request, "ledger")]) if wanted else "Done."

    async def observe_all(host):
        places = asyncio.Semaphore(workers)

        async def observe(prompt):
            async with places:
                return await host.observe(collection, prompt)

        return await asyncio.gather(*map(observe, prompts))

    rig.server.script = script
    runs = rig.run(observe_all)
    assert [(run.loaded, run.error) for run in runs] == [(("ledger",), None), ((), None)] * 16
    assert not any(run.throttled for run in runs)
    assert sum(request.number % 3 > 0 for request in rig.requests) == 16 * 2 + 16


@pytest.mark.parametrize(
    ("failure", "seconds"),
    [(Reply(status=429, headers={"retry-after": "0.5"}), 0.5), (Reply(status=503), 0.15)],
)
def test_it_waits_before_trying_again(rig, tmp_path, failure, seconds):
    rig.server.script = lambda request: failure if request.number == 1 else "Done."
    run = rig.observe(make_collection(tmp_path))
    first, second = rig.requests
    assert second.time - first.time >= seconds
    assert (run.error, run.throttled) == (None, failure.status == 429)
    assert f"HTTP {failure.status}" in run.trace


def test_an_outage_gives_errors_ever_sooner_and_the_sdk_adds_no_tries(rig, tmp_path):
    collection = make_collection(tmp_path)
    rig.server.script = lambda request: Reply(status=500, headers=SOON)

    async def twice(host):
        return [(await host.observe(collection, "a"), len(rig.requests)) for _ in range(2)]

    (first, tries), (second, total) = rig.run(twice)
    assert (first.error.kind, second.error.kind) == ("api", "api")
    assert (tries, total - tries) == (TRIES_WITHOUT_PROGRESS, 3)


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [
        (Reply(f"bad key {KEY}", status=401), "Check [A-Z]+_API_KEY"),
        (Reply("model: nope", status=404), "Check its name"),
        (Reply("The provided model identifier is invalid.", status=400), "Check its name"),
        (Reply(status=402), "no credit"),
        (Reply("Your credit balance is too low", status=400), "no credit"),
        (Reply(status=429, body={"error": {"code": "insufficient_quota"}}), "no credit"),
        (Reply("You have reached your specified API usage limits.", status=400), "usage limit"),
        (Reply(status=429, headers={"retry-after": "1e99"}), "wait until"),
    ],
)
def test_a_lasting_failure_stops_everything_after_one_request(rig, tmp_path, failure, remedy):
    collection = make_collection(tmp_path)
    rig.server.script = lambda request: failure
    with pytest.raises(HostError, match=remedy) as caught:
        rig.run(lambda host: asyncio.gather(*(host.observe(collection, p) for p in "abcd")))
    assert len(rig.requests) == 1
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("failure", "kind", "tries"),
    [
        (Reply("prompt is too long", status=400), "api", 1),
        (Reply(status=500, headers={"x-should-retry": "false"}), "api", 1),
        (Reply(body="<html>Sign in</html>"), "format", TRIES_IF_BILLED),
        (Reply(body={"choices": [], "content": None}), "format", TRIES_IF_BILLED),
    ],
)
def test_a_fault_of_one_call_is_that_runs_error(rig, tmp_path, failure, kind, tries):
    rig.server.script = lambda request: failure
    assert rig.observe(make_collection(tmp_path)).error.kind == kind
    assert len(rig.requests) == tries


@pytest.mark.parametrize(("header", "wait"), [("7", 7), ("-1", 0), ("nan", 0), ("soon", None)])
def test_retry_after_in_seconds(header, wait):
    assert status_error("m", "KEY", 429, {"retry-after": header}, None).wait == wait


def test_a_distant_retry_after_date_is_a_usage_limit():
    date = formatdate(time.time() + 3600, usegmt=True)
    error = status_error("m", "KEY", 429, {"retry-after": date}, None)
    assert isinstance(error, UsageLimitError)
    assert abs(error.resets_at - datetime.now(UTC) - timedelta(hours=1)) < timedelta(minutes=1)


def test_the_monthly_spend_cap_is_a_usage_limit_although_it_is_a_429(api_server, tmp_path):
    error = {
        "type": "rate_limit_error",
        "message": "You will regain access on 2027-01-01 at 00:00 UTC.",
        "details": {"error_code": "enforced_spend_limit_reached"},
    }
    api_server.script = lambda request: Reply(status=429, body={"type": "error", "error": error})
    with pytest.raises(UsageLimitError) as caught:
        chat_rig(ANTHROPIC, api_server).observe(make_collection(tmp_path))
    assert (len(api_server.requests), caught.value.resets_at) == (
        1,
        datetime(2027, 1, 1, tzinfo=UTC),
    )
