"""What counts as a load, on the real programs."""

import asyncio
import re
from pathlib import Path

import pytest

from experiments.rig.agents import listed_path
from experiments.rig.model_server import Reply
from optimizer.core.collection import Collection, Instructions
from optimizer.core.errors import InputError
from optimizer.hosts.factory import open_model
from tests.hosts.contract import LEDGER, make_collection, make_skill, manual_skill, with_router


def test_reading_the_file_in_the_last_turn_counts_and_a_later_load_does_not(rig, tmp_path):
    rig.play(
        [rig.look],
        [lambda request: rig.agent.read(f"{rig.skills_folder}/ledger/SKILL.md")],
        ["charts"],
        [rig.look],
    )
    run = rig.observe(make_collection(tmp_path), max_turns=2)
    assert (run.loaded, run.error) == (("ledger",), None)
    assert run.usage.input_tokens >= 2000 and run.usage.output_tokens >= 100
    assert run.model


def test_a_subagent_and_a_plugin_skill_go_by_their_own_names(rig, kind, tmp_path):
    reviewer = make_skill(tmp_path, "reviewer", "Reviews pull requests.", kind="agent")
    plugin = make_skill(tmp_path, "taxes", "File tax returns.", plugin="office", folder="tax")
    has_subagents = kind in ("claude-code", "copilot")

    def script(request):
        if "Hello" not in request.prompt or request.turn > 1:
            return Reply("Done.")
        name = {"claude-code": "office:tax", "opencode2": "tax"}.get(kind, "taxes")
        delegations = [rig.agent.delegate("reviewer")] if has_subagents else []
        return Reply(calls=[rig.load(request, name), *delegations])

    rig.server.script = script
    run = rig.observe(make_collection(tmp_path, reviewer, plugin), "Hello", lean=True)
    assert run.error is None
    assert sorted(run.loaded) == (["reviewer", "taxes"] if has_subagents else ["taxes"])
    assert ("Reviews pull requests." in rig.requests[0].text) == has_subagents
    assert ("- office:tax" in rig.requests[0].text) == (kind in ("claude-code", "codex"))


@pytest.mark.parametrize("kind", ["claude-code", "codex"])
def test_edited_map_and_index_lines_reach_the_model(rig, kind, tmp_path):
    original = with_router(tmp_path)
    router = original.by_name["start"]
    body = router.body.replace("Balance the books", "Find the missing cent")
    name = "CLAUDE.md" if kind == "claude-code" else "AGENTS.md"
    index = Instructions(name=name, text="- Sums that are off: ledger\n", path=tmp_path / name)
    skills = (*original.skills[:2], router.model_copy(update={"body": body}))
    edited = original.model_copy(update={"skills": skills, "instructions": (index,)})
    rig.play(["start"], ["ledger"])

    async def in_turn(host):
        seen = []
        for collection in (edited, original):
            assert (await host.observe(collection, "Hello")).loaded == ("start", "ledger")
            text = rig.requests[-1].text
            seen.append(("Find the missing cent" in text, "Sums that are off" in text))
        return seen

    assert rig.run(in_turn, real_loads=True) == [(True, True), (False, False)]


@pytest.mark.parametrize("kind", ["codex"])
def test_one_command_reads_two_skills_and_another_only_diffs_a_third(rig, tmp_path):
    def read_two(request):
        first, second = (listed_path(request, name) for name in ("charts", "ledger"))
        return rig.agent.shell(f"sed -n 1,80p {first}; cat -n {second}; cat missing/SKILL.md")

    def compare(request):
        return rig.agent.shell(f"diff /dev/null {listed_path(request, 'weather')}")

    rig.play([read_two], [compare])
    run = rig.observe(make_collection(tmp_path, make_skill(tmp_path, "weather", "Forecasts.")))
    assert "Forecasts." in rig.requests[-1].results[-1]
    assert (run.loaded, run.error) == (("charts", "ledger"), None)


@pytest.mark.parametrize(
    ("kind", "prompt"), [("claude-code", "/ledger go"), ("codex", "$ledger go")]
)
def test_a_prompt_that_invokes_the_skill_loads_it(rig, prompt, tmp_path):
    run = rig.observe(make_collection(tmp_path), prompt)
    assert "no further instructions" in rig.requests[0].text
    assert run.loaded == ("ledger",)


@pytest.mark.parametrize("kind", ["claude-code"])
def test_a_built_in_skill_is_a_rival_and_never_passes_for_ours(rig, tmp_path):
    rig.play(["simplify", "dataviz", "taxes"])
    ours = [make_skill(tmp_path, name, "Ours.", plugin="office") for name in ("simplify", "taxes")]
    run = rig.observe(make_collection(tmp_path, *ours))
    assert run.loaded == ("built-in:simplify", "dataviz", "taxes")
    assert run.usage.cost > 0


@pytest.mark.parametrize("kind", ["claude-code"])
def test_a_stored_login_observes_without_loading_or_counting(rig, tmp_path):
    rig.agent.log_in()
    reviewer = make_skill(tmp_path, "reviewer", "Reviews pull requests.", kind="agent")
    collection = make_collection(tmp_path, reviewer, manual_skill(tmp_path))
    rig.play(["nonesuch", "deploy", "ledger"], [lambda request: rig.agent.delegate("reviewer")])

    async def twice(host):
        assert host.info.route == "your Claude login"
        return [await host.observe(collection, prompt) for prompt in ("Hello", "/charts go")]

    assert [run.loaded for run in rig.run(twice)] == [
        ("ledger", "reviewer"),
        ("charts", "ledger", "reviewer"),
    ]
    assert rig.requests[0].headers["authorization"] == "Bearer stored-login-token"
    assert not any("no further instructions" in request.text for request in rig.requests)
    assert "skillUsage" not in (rig.agent.home / ".claude.json").read_text("utf-8")

    spent = len(rig.server.requests)
    with pytest.raises(InputError, match="claude setup-token"):
        rig.info(real_loads=True)
    assert len(rig.server.requests) == spent


@pytest.mark.parametrize("kind", ["codex"])
def test_codex_without_descriptions_stops_before_spending(rig, tmp_path):
    collection = make_collection(tmp_path)
    for real_loads in (False, True):
        with pytest.raises(InputError, match=r"wording cannot matter.*--show-descriptions"):
            rig.observe(collection, show_descriptions=False, real_loads=real_loads)
    assert not rig.server.requests

    config = (rig.agent.home / ".codex/config.toml").read_text("utf-8")
    rig.agent.put(".codex/config.toml", f"features.omit_skill_descriptions = false\n{config}")
    rig.observe(collection, show_descriptions=False)
    assert LEDGER in rig.requests[0].text


@pytest.mark.parametrize("kind", ["claude-code", "codex"])
def test_awkward_names_stay_inside_the_staged_folder(rig, tmp_path):
    names = ("../../escape", "PDF Tools", "Ledger", "ledger")
    skills = tuple(
        make_skill(tmp_path, f"s{index}", f"Number {index}.").model_copy(update={"name": name})
        for index, name in enumerate(names)
    )
    assert rig.observe(Collection(root=tmp_path, skills=skills)).error is None
    assert all(f"Number {index}." in rig.requests[0].text for index in range(len(names)))


def test_as_a_text_model_it_has_no_skills_and_no_shell(rig, kind):
    rig.server.script = lambda request: Reply("  A better description.\n")

    async def complete():
        model = await open_model(rig.spec_text, rig.spec(show_descriptions=False))
        try:
            return await model.complete("/rewrite this & that", "rewrite")
        finally:
            await model.close()

    completion = asyncio.run(complete())
    assert (completion.text, completion.error) == ("A better description.", None)
    assert completion.usage.input_tokens == 1000
    (request,) = rig.server.requests
    assert "/rewrite this & that" in request.text
    # opencode 2 always offers its skill tool, here with nothing to load.
    offered = {*request.tools} - ({"skill"} if kind == "opencode2" else set())
    assert not {"Skill", "skill", "activate_skill", "Bash", "bash", "read_file"} & offered
    assert not any(
        word in request.text for word in ("skill-creator:", "dataviz", "### `exec_command")
    )


@pytest.mark.parametrize("kind", ["claude-code"])
def test_a_plugins_file_can_be_read_though_nothing_points_to_it(rig, tmp_path):
    def read(request):
        project = re.search(r"working directory: (.*)", request.text)[1]
        return rig.agent.read(Path(project).parent / "plugins/office/skills/taxes/SKILL.md")

    rig.play([read])
    plugin = make_skill(tmp_path, "taxes", "File tax returns.", plugin="office")
    assert rig.observe(make_collection(tmp_path, plugin)).loaded == ("taxes",)
    assert "Additional working directories" not in rig.requests[0].text
