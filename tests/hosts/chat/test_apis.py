"""Keys, endpoints and each vendor's peculiarities."""

import asyncio
import json
from pathlib import Path

import openai
import pytest

from experiments.rig.model_server import Call, Reply
from optimizer.core.errors import InputError
from optimizer.core.observation import Usage
from optimizer.core.spec import Price, RunSpec
from optimizer.hosts.factory import open_model
from optimizer.hosts.prices import cost_of
from tests.hosts.chat_rig import chat_rig
from tests.hosts.contract import make_collection
from tests.support.apis import ANTHROPIC, KEY, OPENAI


def complete(spec_text, **options):
    async def ask():
        model = await open_model(spec_text, RunSpec(path=Path(), **options))
        try:
            return model.info, await model.complete("Say it.", "rewrite")
        finally:
            await model.close()

    return asyncio.run(ask())


@pytest.mark.parametrize("spec_text", [ANTHROPIC, OPENAI])
def test_a_text_model_gets_the_prompt_alone_and_names_who_pays(api_server, spec_text):
    info, completion = complete(spec_text)
    (request,) = api_server.requests
    assert (request.prompt, request.tools, completion.text) == ("Say it.", (), "Done.")
    assert info.route == f"{spec_text.partition(':')[0].upper()}_API_KEY at {api_server.url[7:]}"
    assert info.paid and info.retries and completion.usage.cost > 0
    assert KEY not in info.model_dump_json()


def test_a_reply_that_was_cut_is_not_passed_on(api_server):
    api_server.script = lambda request: Reply("Half a sent", stop="max_tokens")
    _, completion = complete(ANTHROPIC)
    assert (completion.text, completion.error.kind) == ("", "no_decision")


@pytest.mark.parametrize(
    ("spec_text", "changes", "message"),
    [
        (ANTHROPIC, {"ANTHROPIC_API_KEY": None}, "Set ANTHROPIC_API_KEY"),
        (ANTHROPIC, {"ANTHROPIC_API_KEY": ""}, "Set ANTHROPIC_API_KEY"),
        (ANTHROPIC, {"ANTHROPIC_API_KEY": "“key”"}, "Copy the key again"),
        (ANTHROPIC, {"ANTHROPIC_BASE_URL": "127.0.0.1:1"}, "ANTHROPIC_BASE_URL is not a URL"),
        (OPENAI, {"OPENAI_API_KEY": None, "OPENAI_BASE_URL": None}, "Set OPENAI_API_KEY"),
        (OPENAI, {"OPENAI_BASE_URL": "http://127.0.0.1:port"}, "OPENAI_BASE_URL is not a URL"),
        ("local", {}, "cannot write text"),
    ],
)
def test_a_wrong_set_up_is_refused_on_opening(api_server, monkeypatch, spec_text, changes, message):
    for name, value in changes.items():
        monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=message):
        asyncio.run(open_model(spec_text, RunSpec(path=Path())))


def test_a_key_saved_with_its_line_end_works(api_server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", f"{KEY}\r\n")
    assert complete(ANTHROPIC)[1].text == "Done."


def test_a_compatible_server_needs_no_key_and_has_no_price(api_server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    info, completion = complete("openai:my-own:7b")
    assert (completion.text, api_server.requests[0].model) == ("Done.", "my-own:7b")
    assert (info.priced, completion.usage.cost) == (False, None)
    assert "no key" in info.route


def test_another_model_or_endpoint_is_another_identity(api_server, monkeypatch):
    identities = {complete(OPENAI)[0].identity, complete("openai:other")[0].identity}
    monkeypatch.setenv("OPENAI_BASE_URL", f"{api_server.url}/other/v1")
    assert len({*identities, complete(OPENAI)[0].identity}) == 3


def test_a_server_that_knows_only_max_tokens(api_server):
    refusal = Reply("Extra input: max_completion_tokens", status=422)
    api_server.script = lambda request: "Fine." if "max_tokens" in request.body else refusal
    assert complete(OPENAI)[1].text == "Fine."


def test_the_sloppy_replies_of_compatible_servers(api_server, tmp_path):
    bare_call = {"function": {"name": "Skill", "arguments": {"skill": "ledger"}}}
    rig = chat_rig(OPENAI, api_server)
    rig.play(
        Reply(calls=[Call("Skill", '{"skill": "char')]),
        Reply(body={"choices": [{"message": {"tool_calls": [bare_call]}}]}),
        Reply(body={"choices": [{"message": {"content": [{"type": "text", "text": "Hi."}]}}]}),
    )
    run = rig.observe(make_collection(tmp_path))
    assert (run.loaded, run.reply, run.error) == (("ledger",), "Hi.", None)
    _, _, broken, _, bare, result = rig.requests[-1].body["messages"]
    assert broken["tool_calls"][0]["function"]["arguments"] == "{}"
    assert bare["tool_calls"][0]["id"] == result["tool_call_id"]


def test_thinking_that_a_server_counts_only_in_its_total_is_output(api_server):
    usage = {"prompt_tokens": 200, "completion_tokens": 50, "total_tokens": 1_250}
    body = {"choices": [{"message": {"content": "Hi."}}], "usage": usage}
    api_server.script = lambda request: Reply(body=body)
    assert complete(OPENAI)[1].usage.output_tokens == 1_050


def test_thinking_goes_back_unchanged_and_is_no_answer(api_server, tmp_path):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    use = {"type": "tool_use", "id": "t1", "name": "Skill", "input": {"skill": "nonesuch"}}
    rig = chat_rig(ANTHROPIC, api_server)
    rig.play(Reply(body={"content": [thinking, use]}), Reply(body={"content": [thinking]}))
    assert rig.observe(make_collection(tmp_path)).error.kind == "no_decision"
    assert rig.requests[1].body["messages"][1]["content"] == [thinking, use]


def test_bedrock(api_server, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-dummy-1")
    monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", api_server.url)
    model = "eu.anthropic.claude-haiku-4-5-20251001-v1:0"
    with pytest.raises(InputError, match="needs AWS credentials"):
        complete(f"anthropic:{model}", anthropic_client="bedrock")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    info, completion = complete(f"anthropic:{model}", anthropic_client="bedrock")
    (request,) = api_server.requests
    assert (request.path, completion.text) == (f"/model/{model}/invoke", "Done.")
    assert "Credential=dummy-id/" in request.headers["authorization"]
    assert "Bedrock" in info.route and "dummy" not in info.model_dump_json()
    assert completion.usage.cost > 0


def test_vertex(api_server, monkeypatch, tmp_path):
    login = tmp_path / "google.json"
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(login))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "dummy-project")
    monkeypatch.setenv("ANTHROPIC_VERTEX_BASE_URL", api_server.url)
    with pytest.raises(InputError, match="Set CLOUD_ML_REGION"):
        complete(ANTHROPIC, anthropic_client="vertex")
    monkeypatch.setenv("CLOUD_ML_REGION", "dummy-region")
    with pytest.raises(InputError, match="needs Google credentials"):
        complete(ANTHROPIC, anthropic_client="vertex")
    secrets = dict.fromkeys(("client_id", "client_secret", "refresh_token", "token"), "dummy")
    unexpired = {"type": "authorized_user", "expiry": "2999-01-01T00:00:00Z", **secrets}
    login.write_text(json.dumps(unexpired), "utf-8")
    info, completion = complete(ANTHROPIC, anthropic_client="vertex")
    (request,) = api_server.requests
    assert request.path.startswith("/projects/dummy-project/locations/dummy-region/")
    assert (request.model, completion.text) == ("claude-haiku-4-5", "Done.")
    assert request.headers["authorization"] == "Bearer dummy"
    assert "Vertex" in info.route and "dummy" not in info.model_dump_json()


def test_prices():
    usage = Usage(
        input_tokens=10_000, output_tokens=1_000, cache_read_tokens=6_000, cache_write_tokens=2_000
    )
    haiku = (2_000 + 600 + 2_500 + 5 * 1_000) / 1e6
    assert cost_of("claude-haiku-4-5", usage, {}) == pytest.approx(haiku)
    doubled = {"claude-haiku-4-5": Price(input=2, output=10)}
    assert cost_of("claude-haiku-4-5", usage, doubled) == pytest.approx(2 * haiku)
    assert cost_of("my-own", usage, {}) is None
    assert cost_of("claude-haiku-4-5", Usage(input_tokens=5), {}) is None


def test_a_model_that_refuses_chat_completions_gets_the_responses_api(api_server, tmp_path):
    refusal = "Function tools are not supported in /v1/chat/completions. Use /v1/responses."
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    call = {"type": "function_call", "call_id": "c1", "name": "Skill"}
    call["arguments"] = '{"skill": "ledger"}'
    cache = {"cached_tokens": 2_000, "cache_write_tokens": 6_000}
    usage = {"input_tokens": 10_000, "output_tokens": 0, "input_tokens_details": cache}

    def script(request):
        if request.api == "chat":
            return Reply(refusal, status=400)
        if request.turn == 1:
            return Reply(body={"output": [thought, {**call, "id": "fc_1"}], "usage": usage})
        return Reply("Done.", input_tokens=0, output_tokens=0)

    api_server.script = script
    run = chat_rig("openai:gpt-5.6", api_server).observe(make_collection(tmp_path))
    assert (run.loaded, run.reply, run.error) == (("ledger",), "Done.", None)
    assert run.usage.cost == pytest.approx((2_000 + 200 + 7_500) * 5 / 1e6)
    assert [request.api for request in api_server.requests] == ["chat", "responses", "responses"]
    last = api_server.requests[-1].body
    assert last["input"][1:3] == [thought, call]
    assert (last["input"][3]["call_id"], last["store"]) == ("c1", False)


def test_openai_itself_gets_the_responses_api_at_once(api_server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    client = openai.AsyncOpenAI
    at_our_server = {"base_url": f"{api_server.url}/v1"}
    monkeypatch.setattr(openai, "AsyncOpenAI", lambda **given: client(**given | at_our_server))
    assert complete(OPENAI)[1].text == "Done."
    api_server.script = lambda request: Reply("Half a sent", stop="max_output_tokens")
    assert complete(OPENAI)[1].error.kind == "no_decision"
    assert [request.api for request in api_server.requests] == ["responses"] * 2
