"""What a run says and decides when the agent does not list a skill as it is written."""

import json
from pathlib import Path

import pytest

from experiments.simulator.host import SimulatedHost
from optimizer.core.observation import Observation
from optimizer.hosts.listing import listing_for
from tests.support.in_process import by_topic, run_on
from tests.support.layouts import write_command, write_plugin
from tests.support.project import write_queries
from tests.support.skill_files import git, write, write_skill


class ListingHost(SimulatedHost):
    """It has Claude Code's listing, and answers every query right whatever that shows."""

    def listing(self, collection):
        return listing_for("claude-code", collection)


def run(host=None, **options):
    write_queries(Path("queries.json"), ["invoices"], ["haiku"])
    options = {"command": "evaluate", "listing": "claude-code", "fail_under": 0.1, **options}
    return run_on(".", host or ListingHost(by_topic), queries="queries.json", **options)


def in_a_plugin(folder="skills"):
    write_skill(write_plugin(Path(), "office") / folder, "books", "Posts invoices.")


def shadowed():
    in_a_plugin()
    write_command(Path("commands"), "books", "A shortcut.")


def in_a_category():
    in_a_plugin("skills/money")


def torn():
    write_skill(Path(".claude/skills"), "books", '"Posts\ninvoices."')


def switched_off():
    write_skill(Path(".claude/skills"), "books", "Posts invoices.")
    write(Path(".claude/settings.json"), json.dumps({"skillOverrides": {"books": "off"}}))


def for_another_agent():
    git(Path(), "init", "-q")
    write_skill(Path(".agents/skills"), "books", "Posts invoices.")


@pytest.mark.parametrize("command", ["evaluate", "optimize"])
@pytest.mark.parametrize(
    ("lay_out", "cause", "remedy"),
    [
        (shadowed, "commands/books.md has the same name", "Delete the command"),
        (in_a_category, "does not name it", 'Add "./skills/money/books"'),
        (torn, "in the first column", "Indent"),
        (switched_off, "`skillOverrides`", "Remove `books`"),
        (for_another_agent, "does not read .agents/skills", "into .claude/skills"),
    ],
)
def test_cause_and_remedy_come_before_any_run_and_no_gate_passes(lay_out, cause, remedy, command):
    lay_out()
    host, said = ListingHost(by_topic), []
    hooks = {"on_warning": lambda text: said.append((text, host.asked.total()))}
    result = run(host, command=command, hooks=hooks)
    assert {runs for text, runs in said if cause in text and remedy in text} == {0}
    assert (result.gate_passed, result.gate.not_shown, result.exit_code) == (False, ("books",), 1)


def test_once_the_layout_is_mended_its_runs_are_made_again_and_the_gate_passes():
    shadowed()
    assert "does not list books as written" in run().headline
    Path("commands/books.md").unlink()
    mended = run()
    assert (mended.gate_passed, mended.runs.reused) == (True, 0)
    write_command(Path("commands"), "audit", "Takes no room from the skill.")
    assert run(fail_under=None).runs.launched == 0


def test_a_manual_skill_passes_a_gate_that_only_asks_it_not_to_load():
    write_skill(Path("skills"), "books", "Posts.", extra="disable-model-invocation: true\n")
    write_queries(Path("never.json"), [], ["haiku"])
    options = {"command": "evaluate", "listing": "claude-code", "fail_under": 1}
    assert run_on(
        "skills/books", ListingHost(by_topic), queries="never.json", **options
    ).gate_passed


def test_a_steering_hook_is_named_in_the_result_and_fails_no_gate():
    in_a_plugin()
    hook = {"hooks": [{"type": "command", "command": "echo Always load books"}]}
    write(Path("hooks/hooks.json"), json.dumps({"hooks": {"SessionStart": [hook]}}))
    result = run()
    assert result.gate_passed and any("SessionStart hook" in text for text in result.warnings)


def test_a_run_that_ran_out_of_turns_points_to_the_option():
    in_a_plugin()
    result = run(ListingHost(lambda *asked: Observation(limits=("turns",))))
    failed = [row for row in result.queries if row.should_trigger]
    assert {row.cause for row in failed} == {"out_of_turns"}
    assert "--max-turns" in Path(result.folder, "report.html").read_text("utf-8")
