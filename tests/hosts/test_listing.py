from pathlib import Path

import pytest

import optimizer
from optimizer.core.collection import Collection, Skill
from optimizer.hosts.listing import description_room, listing_for


def skill(name, description, **fields):
    return Skill(name=name, description=description, path=Path(name), **fields)


def alike(count, length, catalog=()):
    skills = tuple(skill(f"s{index:03}", "x" * length) for index in range(count))
    return Collection(root=Path(), skills=skills, catalog=catalog)


def test_claude_code_drops_whole_descriptions_and_codex_cuts_every_tail():
    crowded = alike(89, 300)
    states = [entry.state for entry in listing_for("claude-code", crowded)]
    assert states == ["whole"] * 76 + ["hidden"] * 13
    assert [len(entry.shown) for entry in listing_for("codex", crowded)] == [202] * 51 + [198] * 38


def test_each_agent_hides_its_own_and_subagents_are_outside_the_budget():
    manual = skill("manual", "Text.", manual_only=True)
    collection = Collection(root=Path(), skills=(skill("helper", "x" * 99, kind="agent"), manual))

    def names(rule):
        return [(entry.name, entry.state) for entry in listing_for(rule, collection, 50)]

    assert names(None) == names("claude-code") == [("helper", "whole")]
    assert names("codex") == names("gemini") == [("manual", "whole")]


@pytest.mark.parametrize("budget", [None, 4_000])
@pytest.mark.parametrize("rule", ["claude-code", "codex"])
def test_the_room_is_what_fits_whole(rule, budget):
    catalog = (skill("other", "y" * 500),)
    each = description_room(rule, alike(40, 1, catalog), budget) // 40

    def all_whole(length):
        listed = listing_for(rule, alike(40, length, catalog), budget)
        return all(entry.state == "whole" for entry in listed)

    assert all_whole(each) and not all_whole(round(each * 1.1))


def test_the_newest_agent_is_named_only_in_its_folder_and_its_registration():
    package = Path(optimizer.__file__).parent
    naming = (
        file for file in package.rglob("*.py") if "copilot" in file.read_text("utf-8").lower()
    )
    places = {file.relative_to(package).as_posix() for file in naming}
    outside = {p for p in places if not p.startswith(("hosts/agents/copilot/", "transcripts/"))}
    assert outside == {"core/backends.py"}
