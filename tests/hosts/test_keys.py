"""Stored runs are reused exactly where the host sees the same."""

from types import SimpleNamespace

from optimizer.hosts.keys import shown_digest
from optimizer.hosts.listing import listing_for
from optimizer.skills.discover import read_collection
from tests.support.layouts import write_command, write_plugin, write_project
from tests.support.skill_files import write, write_skill


def keys(root):
    def host(label, rule):
        return SimpleNamespace(
            info=SimpleNamespace(label=label), listing=lambda shown: listing_for(rule, shown)
        )

    hosts = {
        "agent": host("claude-code:haiku", "claude-code"),
        "command": host("command:host", None),
        "command with --listing": host("command:host", "claude-code"),
    }
    return {name: shown_digest(each, read_collection(root)) for name, each in hosts.items()}


def test_a_key_changes_with_what_its_host_is_shown(tmp_path):
    write_skill(write_plugin(tmp_path, "garden") / "skills", "sowing")
    last = keys(tmp_path)

    def changed():
        before, now = dict(last), keys(tmp_path)
        last.update(now)
        return {name for name in now if now[name] != before[name]}

    assert last["command"] == last["command with --listing"] == read_collection(tmp_path).digest
    command = write_command(tmp_path / "commands", "weed", "Weeds.")
    assert changed() == {"agent"}
    write(command, command.read_text("utf-8") + "One more step.\n")
    write_skill(tmp_path / "skills", "sowing", body="Other steps.\n")
    assert changed() == set()
    write_skill(tmp_path / "skills", "sowing", extra="user-invocable: false\n")
    assert changed() == {"agent"}
    write_command(tmp_path / "commands", "sowing", "A shortcut.")
    assert changed() == {"agent", "command with --listing"}


def test_the_digest_of_odd_files_is_that_of_the_first_release(tmp_path):
    skills = write_project(tmp_path, ".claude/skills") / ".claude/skills"
    assert read_collection(skills, routers=()).digest == "fc76e0997305163cf5e936dba80602aa"
