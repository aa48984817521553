"""Skills that a change pushes out of a listing, or off a map."""

import asyncio

import pytest

from experiments.simulator.host import SimulatedHost
from optimizer import RunSpec
from optimizer.report.next_step import next_step
from optimizer.run.command import run
from optimizer.run.hooks import Hooks
from tests.change.conftest import MAP, TOPICS, BudgetedHost, faults, moved, row
from tests.support.in_process import by_topic
from tests.support.skill_files import write, write_skill


def test_a_skill_that_is_pushed_out_of_the_listing_fails(office):
    assert not faults(office.gate(BudgetedHost(by_topic)))
    office.describe("archive", *["boxes"] * 18)
    result = office.gate(BudgetedHost(by_topic))
    assert {kind for _, kind in faults(result)} == {"unlisted"}
    assert "pushed out by archive" in result.headline


def test_where_no_agent_is_named_a_full_listing_is_told_of(office):
    office.describe("archive", *["boxes"] * 18)
    result = office.gate(listing_budget=260)
    assert not faults(result) and "out of claude-code's listing" in result.warnings[0]


@pytest.mark.parametrize(("sign", "fails"), [("CLAUDE.md", True), ("GEMINI.md", False)])
def test_where_no_agent_is_named_the_one_whose_files_are_there_counts(office, sign, fails):
    write(office.root / sign, "Be brief.")
    office.commit()
    assert not faults(office.gate(listing_budget=260))
    office.describe("archive", *["boxes"] * 18)
    result = office.gate(listing_budget=260)
    assert bool(faults(result)) == fails
    assert ("on claude-code, pushed out by archive" in result.headline) == fails


@pytest.mark.parametrize(
    ("host", "agent", "budget"),
    [("local", "claude-code", 260), ("anthropic:m", "claude-code", 260), ("openai:m", "codex", 90)],
)
def test_with_no_sign_of_an_agent_a_host_stands_in_for_one(office, host, agent, budget):
    for number in range(6):
        office.describe(f"archive{number}", *["boxes"] * 18)
    options = {"baseline": "main", "gate": "no-worse", "listing_budget": budget, "grow": 0}
    hooks = Hooks(hosts={host: SimulatedHost(by_topic)})
    result = asyncio.run(
        run(RunSpec(path=office.skills, hosts=[host], **options), "evaluate", hooks)
    )
    assert {kind for _, kind in faults(result)} == {"unlisted"}
    assert f"on {agent}, pushed out by archive0" in result.headline


def test_the_row_of_a_skill_that_only_left_a_listing_counts_more_than_its_misses(office):
    write(office.root / "CLAUDE.md", "Be brief.")
    for name, topics in TOPICS.items():
        office.describe(name, "chores", "errands", *topics[1:])
    office.commit()
    office.describe("archive", *["boxes"] * 18)
    result = office.gate(listing_budget=260)
    _, _, (right, total) = row(result, result.change.faults[0].skill)
    assert right == total - 1 > 0


def test_a_header_that_hides_a_skill_from_the_agent_fails_with_no_run(office):
    office.describe("ledger", *TOPICS["ledger"])
    write(office.root / ".claude/skills/tax/SKILL.md", "---\nname: tax\ndescription: Tax.\n---\n")
    office.commit()
    write(office.root / ".claude/settings.json", '{"skillOverrides": {"tax": "off"}}')
    result = office.gate(path=office.root, listing="claude-code")
    assert (faults(result), result.runs.launched) == ({("tax", "unlisted")}, 0)
    office.commit()
    assert not faults(office.gate(path=office.root / ".claude/skills/tax", listing="claude-code"))


@pytest.mark.parametrize("owner", ["start", "AGENTS.md"])
def test_a_skill_that_falls_off_a_map_fails(office, owner):
    def write_map(text):
        if owner == "start":
            write_skill(office.skills, "start", "Start here for office work.", body=text)
        else:
            write(office.root / owner, f"## Skills\n\n{text}")

    write_map(MAP)
    office.commit()
    write_map("".join(MAP.splitlines(keepends=True)[:2]))
    result = office.gate()
    assert faults(result) == {("travel", "off_map")}
    assert f"map of {owner}" in result.headline
    assert next_step(result).purpose.startswith("Put travel back on the map")


def test_a_loss_through_a_line_of_a_map_is_laid_to_the_router(office):
    def routed(collection, prompt, earlier):
        routes = collection.maps[0].routes
        return ["start", *(r.targets[0] for r in routes if prompt.split()[0] in r.goal)]

    write_skill(office.skills, "start", "Start here for office work.", body=MAP)
    office.commit()
    write_skill(office.skills, "start", "Start here for office work.", MAP.replace("wages", "pay"))
    result = office.gate(routed)
    assert (faults(result), moved(result)) == ({("start", "loses")}, {"wages"})
