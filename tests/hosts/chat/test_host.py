"""The conversation that `anthropic:` and `openai:` share, through the real SDKs."""

import asyncio

import pytest

from experiments.rig.model_server import Call, Reply
from optimizer.core.collection import Collection
from optimizer.core.errors import InputError
from optimizer.hosts.base import Task
from optimizer.hosts.chat.run import MAX_RESULT_CHARS
from tests.hosts.chat_rig import chat_rig
from tests.hosts.contract import CHARTS, LEDGER, make_collection, make_skill, with_router
from tests.support.apis import ANTHROPIC, OPENAI

STOPS = {ANTHROPIC: ("max_tokens", "refusal"), OPENAI: ("length", "content_filter")}


@pytest.fixture(params=[ANTHROPIC, OPENAI])
def rig(request, api_server):
    return chat_rig(request.param, api_server)


def perform(rig, collection, workspace, *calls, **options):
    workspace.mkdir(exist_ok=True)
    rig.play(*(Reply(calls=[call]) for call in calls))
    task = Task(prompt="Work.", workspace=workspace, **options)
    return rig.run(lambda host: host.perform(collection, task))


def test_the_tool_is_offered_never_forced(rig, tmp_path):
    rig.observe(make_collection(tmp_path), "Hello")
    (request,) = rig.requests
    assert (request.tools, request.prompt) == (("Skill",), "Hello")
    assert f"- ledger: {LEDGER}\n- charts: {CHARTS}" in request.text
    assert not {"tool_choice", "temperature"} & set(request.body)


def test_the_model_sees_only_what_the_listing_rule_keeps(rig, tmp_path):
    collection = make_collection(tmp_path, ledger="word " * 80 + "DECIDING")
    rig.observe(collection, listing="codex", listing_budget=110)
    rig.observe(collection, listing="claude-code", listing_budget=200)
    cut, hidden = (request.text for request in rig.requests)
    assert "- ledger: word word" in cut and "DECIDING" not in cut
    assert "- ledger\n" in f"{hidden}\n" and "word word" not in hidden


def test_no_turn_is_paid_for_once_nothing_can_change(rig, tmp_path):
    pair = make_collection(tmp_path)
    rig.server.script = lambda request: Reply(calls=[rig.load(request, "ledger")])
    alone = Collection(root=tmp_path, skills=pair.skills[:1], catalog=pair.skills[1:])
    assert rig.observe(alone).loaded == ("ledger",)
    assert len(rig.requests) == 1
    assert rig.observe(pair, max_turns=9).loaded == ("ledger",)
    assert len(rig.requests) == 1 + 2


@pytest.mark.parametrize(("turns", "loaded"), [(2, ()), (3, ("ledger",))])
def test_a_load_counts_up_to_the_last_turn(rig, tmp_path, turns, loaded):
    rig.play([rig.look], [rig.look], ["ledger"])
    run = rig.observe(make_collection(tmp_path), max_turns=turns)
    assert (run.loaded, run.error, len(rig.requests)) == (loaded, None, turns)


def test_a_cut_or_refused_turn_is_an_error_until_a_skill_has_loaded(rig, tmp_path):
    for stop in STOPS[rig.spec_text]:
        ending = Reply("Let me think about", stop=stop)
        rig.play(ending)
        run = rig.observe(make_collection(tmp_path))
        assert run.error.kind == "no_decision" and run.usage.cost > 0
        rig.play(["start"], ending)
        assert rig.observe(with_router(tmp_path)).error.kind == "no_decision"
        rig.play(["ledger"], ending)
        run = rig.observe(make_collection(tmp_path))
        assert (run.loaded, run.error) == (("ledger",), None)


def test_a_tool_call_written_as_text_is_an_error_not_a_miss(rig, tmp_path):
    rig.play(Reply('{"name": "Skill", "arguments": {"skill": "ledger"}}'))
    assert rig.observe(make_collection(tmp_path)).error.kind == "format"


def test_a_bad_call_is_answered_so_that_the_model_can_correct_it(rig, tmp_path):
    rig.play(Reply(calls=[Call("Skill", {"skill": 7})]), ["/ledger"])
    run = rig.observe(make_collection(tmp_path))
    assert (run.loaded, run.tools) == (("ledger",), ("Skill", "Skill"))
    assert "needs a string for skill" in rig.requests[1].results[0]


def test_delegating_to_a_subagent_is_a_load(rig, tmp_path):
    agent = make_skill(tmp_path, "reviewer", "Reviews code.", kind="agent")
    delegate = Call("Agent", {"subagent_type": "reviewer", "prompt": "Review it."})
    rig.play(["reviewer"], Reply(calls=[delegate]))
    assert rig.observe(make_collection(tmp_path, agent)).loaded == ("reviewer",)
    assert "- reviewer: Reviews code." in rig.requests[0].text
    assert "Unknown skill" in rig.requests[1].results[0]


def test_one_call_warms_the_cache_and_the_rest_fan_out(rig, tmp_path):
    collection, delay = make_collection(tmp_path), 0.3

    def script(request):
        return Reply("No.", delay=delay, cache_read_tokens=900 if request.number > 1 else 0)

    rig.server.script = script
    runs = rig.run(lambda host: asyncio.gather(*(host.observe(collection, p) for p in "abcd")))
    first, *others = rig.requests
    assert all(request.time >= first.time + delay for request in others)
    assert [run.usage.cache_read_tokens for run in runs] == [0, 900, 900, 900]
    assert {run.usage.input_tokens for run in runs} == {1000}
    assert runs[1].usage.cost < runs[0].usage.cost
    if rig.spec_text == ANTHROPIC:
        (system,) = first.body["system"]
        assert LEDGER in system["text"] and system["cache_control"] == {"type": "ephemeral"}
        assert all(request.body["system"] == [system] for request in others)


def test_usage_and_cost_add_up_over_turns(rig, tmp_path):
    model = rig.spec_text.partition(":")[2]
    prices = {model: {"input": 2, "output": 10}}
    rig.play(["ledger"])
    run = rig.observe(make_collection(tmp_path), prices=prices)
    assert (run.usage.input_tokens, run.usage.output_tokens, run.model) == (2000, 100, model)
    assert run.usage.cost == pytest.approx(0.005)


def test_a_huge_body_is_bounded(rig, tmp_path):
    huge = make_skill(tmp_path, "huge", "Big.", body="x" * 2_000_000)
    collection = make_collection(tmp_path, huge)
    rig.play(["huge"])
    rig.observe(collection)
    assert len(rig.requests[-1].text) < 3_000
    perform(rig, collection, tmp_path / "work", Call("Skill", {"skill": "huge"}))
    assert MAX_RESULT_CHARS < len(rig.requests[-1].text) < MAX_RESULT_CHARS + 5_000


def test_a_task_can_use_its_files_and_read_the_skills(rig, tmp_path):
    collection = make_collection(tmp_path)
    (collection.skills[0].path.parent / "rules.md").write_bytes(b"Round down.")
    run = perform(
        rig,
        collection,
        tmp_path / "work",
        Call("Write", {"file_path": "out/a.txt", "content": "one\r\ncafé\n"}),
        Call("Edit", {"file_path": "out/a.txt", "old_string": "one", "new_string": "two"}),
        Call("Glob", {"pattern": "**/*.txt"}),
        Call("Grep", {"pattern": "café"}),
        Call("Read", {"file_path": "/skills/ledger/rules.md"}),
        Call("Read", {"file_path": "/skills/charts/SKILL.md"}),
    )
    assert rig.requests[-1].results[2:5] == ("out/a.txt", "out/a.txt:2:café", "Round down.")
    assert (tmp_path / "work/out/a.txt").read_bytes() == "two\r\ncafé\n".encode()
    assert (run.loaded, run.reply) == (("charts",), "Done.")


def test_a_task_is_confined(rig, tmp_path):
    collection, workspace, marker = (
        make_collection(tmp_path),
        tmp_path / "work",
        tmp_path / "marker",
    )
    marker.write_bytes(b"PRIVATE")
    (collection.skills[0].path.parent / "evals").mkdir()
    (collection.skills[0].path.parent / "evals/evals.json").write_bytes(b"PRIVATE")
    workspace.mkdir()
    (workspace / "link").symlink_to(marker)
    names = ["../marker", str(marker), "link", "/skills/ledger/evals/evals.json", "a\0b"]
    calls = [Call("Read", {"file_path": name}) for name in names]
    calls += [Call("Write", {"file_path": name, "content": ""}) for name in names[:3]]
    perform(rig, collection, workspace, *calls, Call("Grep", {"pattern": "PRIV"}))
    *refused, found = rig.requests[-1].results
    assert len(refused) == len(calls) and all(result.startswith("Error:") for result in refused)
    assert (found, marker.read_bytes()) == ("No matches.", b"PRIVATE")


def test_a_subagent_works_under_its_own_instructions(rig, tmp_path):
    collection = make_collection(tmp_path, make_skill(tmp_path, "judge", "Judges.", kind="agent"))

    def script(request):
        if request.prompt == "Judge it.":
            return "Guilty." if "BODY-OF-judge" in request.text else "No instructions."
        if request.turn == 1:
            return Reply(calls=[Call("Agent", {"subagent_type": "judge", "prompt": "Judge it."})])
        return f"The judge says: {request.results[0]}"

    rig.server.script = script
    run = rig.run(lambda host: host.perform(collection, Task(prompt="Go", workspace=tmp_path)))
    assert (run.loaded, run.reply) == (("judge",), "The judge says: Guilty.")
    assert run.usage.input_tokens == 3000


def test_a_shell_is_refused_before_anything_is_spent(rig, tmp_path):
    with pytest.raises(InputError, match="no sandbox"):
        perform(rig, make_collection(tmp_path), tmp_path / "work", allow_shell=True)
    assert not rig.requests
