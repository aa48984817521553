import json
import shlex
from pathlib import Path

import pytest

from optimizer.cli.options import Options
from optimizer.cli.skill_creator import translate
from optimizer.cli.watching import watch
from optimizer.core.plan import Plan
from tests.support.small_project import BETTER, ORIGINAL, calls, run_main, write_project

OWN_TEXT = ["--rewriter", "none", "--candidate", BETTER]


@pytest.fixture
def flags(tmp_path):
    return write_project(tmp_path)


def next_command(printed, purpose):
    line = printed.partition(f"Next: {purpose}")[2].splitlines()[1]
    return shlex.split(line.partition("optimize-description ")[2])


def test_the_printed_next_command_applies_the_proposal(flags, capsys):
    assert run_main("books", *flags, *OWN_TEXT, "--out", "my run") == 0
    printed = capsys.readouterr()
    assert f"After   {BETTER}" in printed.out
    assert "queries.json" in printed.err
    assert BETTER not in Path("books/SKILL.md").read_text(encoding="utf-8")

    assert run_main(*next_command(printed.out, "Read the new wording, then apply it")) == 0
    assert BETTER in Path("books/SKILL.md").read_text(encoding="utf-8")
    assert "books/SKILL.md" in capsys.readouterr().out


def test_json_is_result_json_and_nothing_else_even_when_the_gate_fails(flags, capsys):
    assert run_main("evaluate", "books", *flags, "--fail-under=0.9", "--json", "--out=run") == 1
    assert capsys.readouterr().out == Path("run/result.json").read_text(encoding="utf-8")


def test_a_dry_run_prints_the_plan_and_launches_nothing(flags, capsys, tmp_path):
    assert run_main("books", *flags, *OWN_TEXT, "--dry-run", "--run-cost", "0.1") == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("Runs: about", "at most $", "Who pays"))
    assert "--dry-run" not in next_command(printed, "Run it")
    assert calls(tmp_path) == 0


def test_the_plan_names_the_model_the_payer_and_the_likely_cost_beside_the_most(capsys):
    plan = Plan(
        min_runs=20,
        likely_runs=60,
        max_runs=200,
        min_cost=0.5,
        likely_cost=1.5,
        max_cost=12,
        routes={"claude-code": "your Claude login"},
        models={"claude-code": "claude-opus-5-6"},
        paid=True,
        notes=("A cap of $1.00 cannot reach a verdict.",),
    )

    async def start(hooks):
        return hooks.approve(plan)

    assert watch(start, yes=True)
    assert capsys.readouterr().err.splitlines() == [
        "Runs: about 60, at most 200",
        "Estimated cost: about $1.50, at most $12.00",
        "Who pays: your Claude login, for claude-opus-5-6 on claude-code",
        "Note: A cap of $1.00 cannot reach a verdict.",
    ]


def test_a_cap_exits_4_and_the_next_command_goes_on(flags, capsys, tmp_path):
    assert run_main("evaluate", "books", *flags, "--runs=1", "--max-runs=4", "--fresh") == 4
    printed = capsys.readouterr()
    assert "--max-runs" in printed.err
    assert run_main(*next_command(printed.out, "Go on")) == 0
    assert calls(tmp_path) == 7


def test_a_dead_host_exits_3_with_its_own_words(flags, capsys):
    Path("broken").touch()
    assert run_main("evaluate", "books", *flags, "--runs=1") == 3
    assert "the agent is down" in capsys.readouterr().err


def test_a_config_file_names_everything_from_its_own_folder(flags, tmp_path, monkeypatch, capsys):
    config = f'path = "books"\nqueries = "queries.json"\nhost = {json.dumps(flags[3])}\nruns = 3\n'
    Path("run.toml").write_text(config, encoding="utf-8")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert run_main("evaluate", "--config", "../run.toml", "--runs", "1", "--json") == 0
    assert json.loads(capsys.readouterr().out)["runs"]["launched"] == calls(tmp_path) == 7


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("evaluate", "gate = 'improved'"),
        ("evaluate", "gate = 'no-worse'"),
        ("evaluate", "rewrites = 2"),
        ("optimize", "junit = 'junit.xml'"),
        ("check", "max_cost = 2"),
    ],
)
def test_a_config_key_that_the_command_does_not_use_is_named(flags, capsys, command, line):
    Path("run.toml").write_text(f"path = 'books'\nqueries = 'queries.json'\n{line}", "utf-8")
    plan_only = [] if command == "check" else [*flags[2:], "--dry-run"]
    assert run_main(command, "--config", "run.toml", *plan_only) == 0
    (warning,) = [found for found in capsys.readouterr().err.splitlines() if "run.toml" in found]
    assert warning.startswith("warning: ") and warning.endswith(f" {line.split()[0]}.")


def test_run_evals_command_line_measures_the_given_description(flags, capsys):
    theirs = "--eval-set queries.json --skill-path books --model unused --num-workers 2 "
    theirs += "--timeout 30 --runs-per-query 1 --trigger-threshold 0.5 --verbose"
    assert run_main("evaluate", *theirs.split(), *flags[2:], "--description", BETTER) == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)
    assert (found["skill_name"], found["description"]) == ("books", BETTER)
    assert found["summary"] == {"total": 7, "passed": 7, "failed": 0}
    assert printed.err.count("[PASS]") == 7


def test_run_loops_command_line_gives_its_json_and_its_files(flags, capsys):
    theirs = "--eval-set queries.json --skill-path books --holdout 0.4 --max-iterations 1 "
    theirs += "--report pages/mine.html --results-dir results"
    assert run_main(*theirs.split(), *flags[2:], "--description", BETTER) == 0
    printed = capsys.readouterr().out
    found = json.loads(printed)
    assert (found["original_description"], found["best_description"]) == (ORIGINAL, BETTER)
    assert (found["best_score"], found["verdict"]) == ("3/3", "improved")
    (folder,) = Path("results").iterdir()
    assert (folder / "results.json").read_text(encoding="utf-8") == printed
    assert Path("pages/mine.html").read_bytes() == (folder / "report.html").read_bytes()


def test_report_replaces_no_file_but_a_page(flags, capsys):
    Path("notes.md").write_text("Mine.", encoding="utf-8")
    assert run_main("evaluate", "books", *flags, "--report", "notes.md") == 2
    assert "no earlier report" in capsys.readouterr().err
    assert Path("notes.md").read_text(encoding="utf-8") == "Mine."


def test_model_names_claude_code_unless_a_host_is_given():
    def hosts(**given):
        return translate(Options({"path": "books", **given}), evaluating=False).spec().hosts

    assert hosts(model="sonnet") == ("claude-code:sonnet",)
    assert hosts(model="sonnet", hosts=["codex"]) == ("codex",)


def test_a_path_that_the_locale_cannot_decode_still_gets_its_result(flags):
    folder = Path("books").rename("b\udcf6cker")
    assert run_main(str(folder), *flags, *OWN_TEXT, "--out", "run") == 0
    assert json.loads(Path("run/result.json").read_bytes())["verdict"] == "improved"
    assert run_main("apply", "run") == 0
    assert BETTER in (folder / "SKILL.md").read_text(encoding="utf-8")
