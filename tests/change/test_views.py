"""The summary and the JUnit file, and the gate as a command."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from optimizer import InputError
from tests.support.skill_files import commit_all, write
from tests.support.small_project import ORIGINAL, calls, run_main, write_project

HOSTILE = (
    "invoice @octocat <img src=x> ![a](http://example.invalid/a) | a |\n# ]]> </failure> \x1b\uffff"
)


def cases(file="junit.xml"):
    suite = ElementTree.parse(file).getroot().find("testsuite")
    found = {case.get("name"): case[0].tag for case in suite}
    assert int(suite.get("tests")) == len(suite) == len(found)
    assert int(suite.get("failures")) == list(found.values()).count("failure")
    return found


def test_the_summary_opens_with_the_skills_and_then_says_who_took_what(office):
    office.describe("ledger", "journal", "balance", "accrual")
    office.describe("greedy", "invoice", "wages")
    result = office.gate(junit="reports/junit.xml")
    summary = Path(result.folder, "summary.md").read_text("utf-8")
    in_order = [
        "## Gate failed",
        "| greedy | new | \\- | \\- | Fails: now loads on 2 queries not meant for it |",
        "| ledger | edited | loads on 4 of 4 | loads on 3 of 4 | 1 query taken by greedy |",
        "**How sure:** Both versions were run",
        "--gate no-worse",
        "Meant for ledger; greedy took it.",
        "Meant for payroll; greedy now loads on it.",
    ]
    places = [summary.index(text) for text in in_order]
    assert places == sorted(places) and "travel" not in summary
    assert "greedy took it" in Path(result.folder, "report.html").read_text("utf-8")
    assert cases("reports/junit.xml") == {
        "greedy": "failure",
        "ledger": "system-out",
        "payroll": "system-out",
        "travel": "skipped",
    }


def test_junit_replaces_no_file_but_an_earlier_report(office):
    notes = write(office.root / "notes.md", "Mine.")
    with pytest.raises(InputError, match="no earlier report"):
        office.gate(junit=notes)
    assert notes.read_text("utf-8") == "Mine."


def test_hostile_text_stays_text(office):
    file = office.skills / "ledger/queries.json"
    write(file, json.dumps([{"query": HOSTILE.replace("\x1b", ""), "should_trigger": True}]))
    office.commit()
    file.unlink()
    office.describe("ledger", "nothing")
    write(office.skills / "odd/SKILL.md", '---\nname: "<b>|@me\\e"\ndescription: wages\n---\n')
    result = office.gate(junit="junit.xml")
    summary = Path(result.folder, "summary.md").read_text("utf-8")
    tokens = MarkdownIt("commonmark").enable("table").parse(summary)
    inline = [child for token in tokens for child in token.children or ()]
    assert not {"html_inline", "html_block", "image", "link_open"} & {
        t.type for t in tokens + inline
    }
    assert "@octocat" in summary and not any("@" in t.content for t in inline if t.type == "text")
    assert [token.type for token in tokens].count("table_open") == 1
    assert list(cases().values()).count("failure") == 2
    assert "<img src=x>" in "".join(ElementTree.parse("junit.xml").getroot().itertext())


@pytest.mark.parametrize(("least", "ledger"), [(0.9, "failure"), (0.7, "system-out")])
def test_under_fail_under_the_skills_below_the_rate_fail_if_the_gate_does(office, least, ledger):
    office.describe("ledger", "journal")
    office.describe("garden", "roses")
    office.gate(gate=None, baseline=None, fail_under=least, junit="junit.xml")
    assert cases() == {
        "ledger": ledger,
        "payroll": "system-out",
        "travel": "system-out",
        "garden": "skipped",
    }


@pytest.mark.parametrize("options", [{}, {"gate": None, "baseline": None, "fail_under": 0}])
def test_an_unreadable_skill_is_a_failure_and_a_stop_is_an_error(office, options):
    office.describe("ledger", "journal")
    office.gate(junit="junit.xml", max_runs=2, **options)
    assert set(cases().values()) == {"error"}
    write(office.skills / "travel/queries.json", "[{")
    office.gate(junit="junit.xml", **options)
    assert cases()["travel"] == "failure"


def test_the_gate_of_a_config_file_is_used(tmp_path, capsys):
    flags = write_project(tmp_path)
    write(tmp_path / "run.toml", "path = 'books'\ngate = 'no-worse'\njunit = 'junit.xml'")
    commit_all(tmp_path)
    command = ["evaluate", "--config", "run.toml", "--baseline", "HEAD", *flags]
    assert (run_main(*command), calls(tmp_path)) == (0, 0)
    skill = tmp_path / "books/SKILL.md"
    write(skill, skill.read_text("utf-8").replace(ORIGINAL, "Helper for the team."))
    assert run_main(*command, "--rewriter", "none") == 1
    printed = capsys.readouterr()
    assert "books lost 2 queries" in printed.out and "warning" not in printed.err
    assert cases() == {"books": "failure"}
