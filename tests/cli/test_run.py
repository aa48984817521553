import json
import shlex
from pathlib import Path

import pytest

from optimizer.cli.options import Options
from optimizer.cli.skill_creator import translate
from tests.support.small_project import BETTER, ORIGINAL, calls, run_main, write_project

OWN_TEXT = ["--rewriter", "none", "--candidate", BETTER]


@pytest.fixture
def flags(tmp_path):
    return write_project(tmp_path)


def next_command(printed, purpose):
    line = next(line for line in printed.splitlines() if line.strip().startswith(purpose))
    return shlex.split(line.partition("optimize-description ")[2])


def test_the_printed_next_command_applies_the_proposal(flags, capsys):
    assert run_main("books", *flags, *OWN_TEXT, "--out", "my run") == 0
    printed = capsys.readouterr()
    assert f"After   {BETTER}" in printed.out
    assert "queries.json" in printed.err
    assert BETTER not in Path("books/SKILL.md").read_text(encoding="utf-8")

    assert run_main(*next_command(printed.out, "Apply it")) == 0
    assert BETTER in Path("books/SKILL.md").read_text(encoding="utf-8")
    assert "books/SKILL.md" in capsys.readouterr().out


def test_hosts_that_differ_only_in_a_secret_are_refused(flags, capsys):
    hosts = [f"--host=command:env API_KEY=hunter2-{n} true" for n in (1, 2)]
    assert run_main("evaluate", "books", *flags, *hosts) == 2
    printed = capsys.readouterr().err
    assert "could not be told apart" in printed
    assert "hunter2" not in printed


def test_json_is_result_json_and_nothing_else_even_when_the_gate_fails(flags, capsys):
    assert run_main("evaluate", "books", *flags, "--fail-under=0.9", "--json", "--out=run") == 1
    assert capsys.readouterr().out == Path("run/result.json").read_text(encoding="utf-8")


def test_a_dry_run_prints_the_plan_and_launches_nothing(flags, capsys, tmp_path):
    assert run_main("books", *flags, *OWN_TEXT, "--dry-run", "--run-cost", "0.1") == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("at least", "at most", "about $", "Who pays"))
    assert "--dry-run" not in next_command(printed, "Run it")
    assert calls(tmp_path) == 0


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


def test_model_names_claude_code_unless_a_host_is_given():
    def hosts(**given):
        return translate(Options({"path": "books", **given}), evaluating=False).spec().hosts

    assert hosts(model="sonnet") == ("claude-code:sonnet",)
    assert hosts(model="sonnet", hosts=["codex"]) == ("codex",)
