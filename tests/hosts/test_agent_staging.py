"""What is copied for an agent, and what never is."""

import json

import pytest

from optimizer.hosts.agents.staging import stage
from optimizer.skills.discover import read_collection
from optimizer.skills.edit import with_candidate
from optimizer.skills.inert import inert_header
from tests.support.layouts import write_command, write_plugin
from tests.support.skill_files import write

HEADER = "---\r\n# Ours\r\nname: sowing\r\ndescription: 'Old text.'\r\ntags: [a,  b]\r\n---\r\n"


def test_a_plugin_is_copied_with_one_slot_changed_and_nothing_that_runs_or_answers(tmp_path):
    servers = {"db": {"command": "PRIVATE"}}
    write_plugin(tmp_path, "garden", skills=["./more"], mcpServers=servers, hooks="./h.json")
    write(tmp_path / "more/sowing/SKILL.md", HEADER + "PRIVATE body")
    write_command(tmp_path / "commands", "weed", "Weeds.", "allowed-tools: PRIVATE\n")
    for name in ("hooks/hooks.json", ".mcp.json", "more/sowing/queries.json", "more/sowing/.env"):
        write(tmp_path / name, '{"PRIVATE": 1}')
    edited = with_candidate(read_collection(tmp_path), {"sowing:description": "New text."})

    files = stage("claude-code", edited, real_bodies=False, workspace={}).files

    assert files["plugins/garden/more/sowing/SKILL.md"].startswith(HEADER.replace("Old", "New"))
    assert "description: Weeds." in files["plugins/garden/commands/weed.md"]
    manifest = json.loads(files["plugins/garden/.claude-plugin/plugin.json"])
    assert manifest == {"name": "garden", "skills": ["./more"]}
    assert not any("private" in text.lower() or "any other" in text for text in files.values())


@pytest.mark.parametrize(
    ("fields", "left"),
    [
        ("hooks:\n  Stop:\n  - a\nname: a\nmodel: opus", "name: a"),
        ('name: a\n"allowed-tools":\n- Bash\ntags: b', "name: a\ntags: b"),
        ("name: a\nmetadata:\n  model: kept", "name: a\nmetadata:\n  model: kept"),
        ('name: a\nallowed-tools: "A" B', 'name: a\nx-allowed-tools: "A" B'),
        ("model: &m opus\nname: *m", "x-model: &m opus\nname: *m"),
        ("{name: a, hooks: {Stop: b}}", "{name: a, x-hooks: {Stop: b}}"),
        ("  name: a\n  hooks: b", "  name: a\n  x-hooks: b"),
        ("k: &k {hooks: b}\n<<: *k", "k: &k {hooks: b}"),
    ],
)
def test_keys_that_act_go_and_a_fault_among_them_stays(fields, left, tmp_path):
    assert inert_header(f"---\n{fields}\n---\n", tmp_path) == f"---\n{left}\n---\n"
