"""What `check` and a run say of a skill that an agent does not list as it is written."""

import json
from pathlib import Path

import pytest

from experiments.rig.agents import real_agent
from experiments.rig.model_server import ModelServer
from optimizer.check.listings import views_for
from optimizer.core.backends import AGENTS
from optimizer.core.spec import RunSpec
from tests.check.test_check import check
from tests.support.layouts import write_command, write_marketplace, write_plugin, write_project
from tests.support.skill_files import git, write, write_skill


def states(report, host="claude-code"):
    return {skill["name"]: skill["listings"][host]["state"] for skill in report["skills"]}


def rules(report):
    return [(finding["rule"], finding["file"]) for finding in report["findings"]]


def test_a_plugin_loses_skills_to_commands_categories_and_its_marketplace():
    write_marketplace(Path())
    report = check(".")
    unlisted = {name for name, state in states(report).items() if state != "whole"}
    assert unlisted == {"sowing", "pruning", "compost", "passed-over", "torn"}
    assert {
        ("shadowed-by-command", "plugins/garden/commands/sowing.md"),
        ("not-in-plugin", "plugins/garden/skills/trees/pruning/SKILL.md"),
        ("not-in-plugin", "plugins/garden/skills/ground/soil/compost/SKILL.md"),
        ("too-deep", "plugins/garden/skills/ground/soil/compost/SKILL.md"),
        ("not-in-plugin", "skills/passed-over/SKILL.md"),
        ("invalid-yaml", "plugins/garden/skills/torn/SKILL.md"),
    } == {found for found in rules(report) if found[0] not in ("name-folder", "listing-overflow")}
    assert set(states(report, "gemini").values()) == {"whole"}


def test_skills_that_a_plugin_keeps_for_another_agent_are_no_finding():
    write_skill(write_plugin(Path(), "garden") / "codex/skills", "sowing")
    write(Path(".codex-plugin/plugin.json"), '{"name": "garden", "skills": "./codex/skills/"}')
    report = check(".")
    assert (states(report), rules(report)) == ({"sowing": "not_listed"}, [])


def test_a_skill_that_is_linked_out_of_its_category_is_listed():
    skills = write_plugin(Path(), "garden") / "skills"
    write_skill(skills / "trees", "pruning")
    (skills / "pruning").symlink_to("trees/pruning")
    assert states(check(".")) == {"pruning": "whole"}


def test_commands_come_first_and_fill_a_small_listing():
    write_skill(write_plugin(Path(), "garden") / "skills", "sowing", "Plans dates. " * 20)
    for number in range(14):
        write_command(Path("commands"), f"task{number}", "Weed the bed. " * 9)
    report = check(".")
    assert states(report) == {"sowing": "whole"}
    assert states(report, "claude-code-200k") == {"sowing": "hidden"}
    assert "14 commands" in report["findings"][0]["message"]


def test_a_manifest_that_claude_code_refuses_is_one_error():
    for name in ("a", "b"):
        write_skill(write_plugin(Path(), "garden", skills="skills/") / "skills", name)
    report = check(".")
    assert rules(report) == [("plugin-manifest", ".claude-plugin/plugin.json")]
    assert set(states(report).values()) == {"not_listed"}


def test_each_key_that_only_seems_to_steer_is_a_warning():
    keys = ("when-to-use", "use-when", "triggers", "disable_model_invocation")
    write_skill(Path("skills"), "a", extra="".join(f"{key}: true\n" for key in (*keys, "tags")))
    report = check("skills")
    assert [finding["message"].split("`")[1] for finding in report["findings"]] == list(keys)
    assert (report["errors"], states(report)) == (0, {"a": "whole"})


def test_overrides_and_hooks_in_a_projects_settings():
    for name in ("a", "b", "c"):
        write_skill(Path(".claude/skills"), name)
    hooks = {"SessionStart": [{"hooks": []}], "Stop": [{"hooks": []}]}
    settings = {"skillOverrides": {"a": "off", "b": "name-only", "c": "off"}, "hooks": hooks}
    write(Path(".claude/settings.json"), json.dumps(settings))
    write(Path(".claude/settings.local.json"), json.dumps({"skillOverrides": {"c": "on"}}))
    report = check(".")
    assert states(report) == {"a": "not_listed", "b": "hidden", "c": "whole"}
    assert [rule for rule, _ in rules(report)] == ["overridden", "overridden", "steering-hook"]


def test_another_agents_folder_is_a_finding_once_the_project_is_meant_for_that_agent():
    git(Path(), "init", "-q")
    for name in ("a", "b"):
        write_skill(Path(".agents/skills"), name)
    report = check(".")
    assert (set(states(report).values()), rules(report)) == ({"not_listed"}, [])
    write(Path("CLAUDE.md"), "Be brief.")
    assert rules(check(".")) == [("unread-folder", ".agents/skills/a/SKILL.md")]
    write(Path(".claude/settings.json"), "{}")
    Path(".claude/skills").symlink_to("../.agents/skills")
    report = check(".")
    assert (set(states(report).values()), rules(report)) == ({"whole"}, [])


@pytest.mark.agents
@pytest.mark.parametrize("kind", ["claude-code", "codex", "gemini", "opencode", "copilot"])
def test_the_live_listing_is_what_the_rules_say_and_uses_nothing_of_the_users(
    kind, tmp_path, monkeypatch
):
    root = write_project(
        tmp_path / "repository", ".claude/skills" if "claude" in kind else ".agents/skills"
    )
    write_marketplace(root)
    expected = states(check(root), kind)
    with ModelServer() as users_own:
        real_agent(kind, users_own, tmp_path).activate(monkeypatch)
        report = check(root, "--live", kind, "--show-descriptions")
    assert not users_own.requests
    assert states(report, kind) == expected
    [live] = report["live"]
    assert live["version"] and {"name": "crlf", "description": "Plain."} in live["entries"]


@pytest.mark.parametrize("agent", AGENTS)
def test_every_budget_that_check_can_advise_is_accepted(agent):
    labels = tuple(view.label for view in views_for(agent, None) if view.budget)
    assert labels == AGENTS[agent].budgets
    for label in labels:
        assert RunSpec(path=Path(), listing=agent, total_chars=label).total_chars == label


@pytest.mark.agents
@pytest.mark.parametrize(
    ("kind", "file", "settings", "state"),
    [
        ("claude-code", ".claude/settings.json", '{"skillListingBudgetFraction": 0.001}', "hidden"),
        ("codex", ".codex/config.toml", "features.omit_skill_descriptions = false", "whole"),
    ],
)
def test_the_live_listing_needs_no_login_and_follows_the_users_own_settings(
    kind, file, settings, state, tmp_path, monkeypatch
):
    write_skill(Path("skills"), "sowing")
    with ModelServer() as unused:
        agent = real_agent(kind, unused, tmp_path)
    agent.env = {name: agent.env[name] for name in ("PATH", "HOME", "TMPDIR")}
    agent.activate(monkeypatch).put(file, settings)
    assert states(check("skills", "--live", kind), kind) == {"sowing": state}
