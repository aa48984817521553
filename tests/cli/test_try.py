"""`try`, on a `command:` agent and on the proxy."""

import json
from pathlib import Path

import pytest

from tests.support.project import BY_TOPIC, agent, logged, write_skill
from tests.support.small_project import run_main


@pytest.fixture(autouse=True)
def skills():
    write_skill("skills", "books", "Posts invoices to the ledger.")
    write_skill("skills", "payroll", "Pays wages each month.")


def tried(capsys, path, prompt, *flags, decide=BY_TOPIC):
    code = run_main("try", path, prompt, "--host", agent(decide), *flags)
    return code, *capsys.readouterr()


def test_json_has_a_row_for_each_run_and_nothing_is_reused(capsys):
    for runs in (1, 2):
        flags = ["--runs", "2"] if runs == 2 else []
        code, out, _ = tried(capsys, "skills", "wages for May", "--json", *flags)
        assert (code, [run["loaded"] for run in json.loads(out)["runs"]]) == (
            0,
            [["payroll"]] * runs,
        )
    assert len(logged()) == 3
    assert not Path(".optimize-description/runs").exists()


def test_it_names_the_rival_and_shows_the_listing_and_the_agents_words(capsys):
    speaks = f"{BY_TOPIC}\ntext = 'That is \\x1b[31m[bold]payroll\\nwork.'"
    _, out, _ = tried(capsys, "skills/books", "wages for May", decide=speaks)
    assert out.splitlines()[0].endswith(" loaded payroll.")
    assert out.splitlines()[1:] == [
        "  Not books: taken by payroll.",
        '  books is listed as: "Posts invoices to the ledger."',
        "  It said: That is \\x1b[31m[bold]payroll work.",
    ]


def test_in_a_collection_it_explains_the_nearest_skill(capsys):
    _, out, _ = tried(capsys, "skills", "check the ledger for me", decide="loaded = []")
    assert "loaded no skill.\n  Not books: answered without a skill." in out


def test_an_error_is_no_miss(capsys):
    down = "sys.exit('the agent is down')"
    code, out, err = tried(capsys, "skills/books", "invoices", decide=down)
    assert (code, "no skill" in out, "the agent is down" in err) == (3, False, True)
    code, out, _ = tried(capsys, "skills/books", "invoices", "--json", decide=down)
    (run,) = json.loads(out)["runs"]
    assert (code, run["loaded"], run["error"]["kind"]) == (3, None, "crash")


@pytest.mark.parametrize(
    ("prompt", "flags", "code"),
    [("wages", ["--dry-run"], 0), ("wages", ["--max-runs", "0"], 4), (" ", [], 2)],
)
def test_a_dry_run_a_cap_and_an_empty_prompt_launch_nothing(capsys, prompt, flags, code):
    exit_code, _, err = tried(capsys, "skills", prompt, *flags)
    assert (exit_code, logged(), "stored runs" in err) == (code, [], False)


def test_on_the_proxy_it_shows_the_scores_and_a_description_that_is_not_listed(capsys):
    assert run_main("try", "skills", "pay this month's wages") == 0
    out = capsys.readouterr().out
    assert out.startswith("local loaded payroll.")
    assert "Scores: " in out
    assert "local is a proxy" in out

    tight = ["--listing", "claude-code", "--listing-budget", "20"]
    assert run_main("try", "skills/books", "post these invoices", *tight) == 0
    assert "books is listed by name alone" in capsys.readouterr().out
