"""Every ending says what happened, how sure it is and what to do next, in an author's words."""

import html
import re
import shlex
import sys
from pathlib import Path
from typing import get_args

import pytest
from rich.console import Console

from optimizer.cli import console
from optimizer.cli.main import COMMANDS
from optimizer.cli.options import Options
from optimizer.cli.outcome import print_report
from optimizer.core.plan import Plan, Runs
from optimizer.core.result import Reason
from optimizer.report.certainty import certainty, most_wrong
from optimizer.report.commands import COMMAND_NAMES, Commands
from optimizer.report.headline import headline
from optimizer.report.html import report_html
from optimizer.report.next_step import next_step
from optimizer.report.summary import summary_markdown
from optimizer.report.tallies import PassCount
from tests.support.endings import ENDINGS
from tests.support.results import sample_result, with_drafts
from tests.support.small_project import BETTER, run_main, write_project

SKILL = "'my skills/ledger' --host command:host0"
WITH_MODEL = f"{SKILL} --rewriter command:model"
EXPECTED = {
    "improved": (
        r"A new description for ledger gets (\d+) of \1 new queries right, up from \d+\.",
        r"no part in finding it: \d+ gained, 0 lost\. The true change .* between \+\S+ and \+\d+",
        "apply RUN",
    ),
    "improved_with_no_queries": ("new queries right", "All labels are a model's", "apply RUN"),
    "improved_collection": ("New wording for 2 skills gets", "at most 5% of the", "apply RUN"),
    "improved_on_own_queries": (
        "gets 20 of your 20 queries right, up from 15.",
        "Whether it holds for other requests was not tested.",
        "apply RUN",
    ),
    "improved_unaudited": ("A new description", "not checked against the body", "apply RUN"),
    "improved_on_local": (
        "on local, a proxy; no agent has confirmed it.",
        "only estimates what an agent would load",
        "verify RUN --host claude-code",
    ),
    "shorter": ("168 to 128 characters", "95%", "apply RUN"),
    "within_limit": ("within the limit of 150", r"could still lose up to \d+%", "apply RUN"),
    "over_limit": ("over the limit of 20", "harmless cut", ".* --rewriter claude-code .*"),
    "verified": ("gets 20 of your 20 queries right", "Repeat runs confirm", "apply RUN"),
    "verify_refuted": (
        "The proposal did no better",
        "A better wording may still exist",
        "'my skills/ledger' --host command:real",
    ),
    "verify_capped": (
        "did not finish",
        "partial",
        "verify first --host command:real --runs 1 --max-runs 5",
    ),
    "nothing_missed": (
        r"20 of your 20 queries right \(and (\d+) of \1 drafted ones\), so there was nothing to",
        r"missed none of \d+ queries that should load it, so it misses at most \d+% of requests",
        "transcripts 'my skills/ledger'",
    ),
    "nothing_to_win": (
        "gets 20 of 20 queries right",
        "none of 10 queries .* at most 26% .* nothing of requests of other kinds",
        f"{SKILL} --rewriter claude-code --candidate 'Keeps books.'",
    ),
    "no_candidate": (
        "No rewrite could be written: rewriting is turned off",
        "does not show that the original is good",
        f"{SKILL} --rewriter claude-code",
    ),
    "no_usable_candidate": (
        r"No rewrite could be written: all \d tries were unusable",
        "does not show that the original is good",
        f"{WITH_MODEL} --rewrites 8",
    ),
    "no_gain": ("did no better", "A better wording may still exist", f"{WITH_MODEL} --rewrites 8"),
    "no_gain_on_local": ("on local, a proxy", "No agent has confirmed", ".* --host claude-code .*"),
    "no_sealed_queries": (
        "looked better, but no more new queries could be drafted",
        "real, or luck",
        "transcripts .*",
    ),
    "out_of_runs": (
        "Nothing is proposed.* too few to confirm it",
        "(not shown to be better or worse|real, or luck)",
        ".* --max-runs 300",
    ),
    "not_tested": ("does not check whether that is luck", "real, or luck", "(?!.*--protocol).*"),
    "not_confirmed": ("did not confirm the gain", "may be real", ".* --confirm-runs 2"),
    "no_fit": ("budget of 10", "", ".* --rewriter claude-code --total-chars 10"),
    "capped": ("did not finish.*cap of 10 runs", "partial", f"{WITH_MODEL} --max-runs 10"),
    "capped_at_once": ("did not finish", "partial", f"evaluate {SKILL} --rewriter none --dry-run"),
    "failed": ("did not finish.*the agent is down", "partial", f"evaluate {SKILL} .*"),
    "interrupted": ("did not finish", "Finished runs are stored", f"{SKILL} --rewriter none"),
    "planned": ("Nothing was run or spent", "an estimate", WITH_MODEL),
    "measured": ("15 of 20 queries pass", "between 53% and 89%", f"{SKILL} --rewriter none"),
    "measured_on_local": ("on local, a proxy", "No agent", "evaluate .* --host claude-code .*"),
    "gate_failed": ("The gate asks for 90%", "between 53% and 89%", f"{SKILL} --rewriter none"),
    "gate_passed": ("20 of 20 queries pass", "between 84% and 100%", "transcripts .*"),
}
NO_TEXT_LED = (
    *("nothing_missed", "nothing_to_win", "no_candidate", "no_usable_candidate", "no_gain"),
    *("theft", "no_fit"),
)
JARGON = re.compile(
    r"\b(leaders?|beaten|parent|race|sealed|theft|unseen|overlap\)|Keep the original|"
    r"(?<!-)candidates?|[a-z]+_[a-z_]+(?![\w.]*\.json))\b",
    re.IGNORECASE,
)


def page_text(page):
    return html.unescape(re.sub(r"<style>.*</style>|<[^>]+>", " ", page, flags=re.DOTALL))


@pytest.mark.parametrize("name", ENDINGS)
def test_an_ending_says_what_happened_how_sure_it_is_and_what_to_do(name, monkeypatch):
    result = ENDINGS[name]()
    happened, sure, command = EXPECTED[name]
    command = f"optimize-description {command.replace('RUN', re.escape(result.folder or ''))}"
    command = command.replace(re.escape(f"{Path.cwd()}/"), "")
    narrow = Console(force_terminal=True, width=80, color_system=None)
    monkeypatch.setattr(console, "stdout", narrow)
    with narrow.capture() as printed:
        print_report(result, Options(Commands(result).given))
    terminal = printed.get()

    assert re.fullmatch(command, next_step(result).command)
    for view in (terminal, summary_markdown(result), page_text(report_html(result, {}))):
        plain = " ".join(view.replace("\\", "").split())
        told = re.search(f"{happened}.*?How sure.*?{sure}.*?Next.*?optimize-description ", plain)
        assert told and "95% interval)" not in plain[: told.start()], plain
        assert next_step(result).command in view
        assert not JARGON.search(plain)
    too_wide = [line for line in terminal.splitlines() if len(line) > 80]
    assert all(line.startswith(("  optimize-", "Report: ", "    trace: ")) for line in too_wide)


@pytest.mark.parametrize(
    ("typed", "code", "then"),
    [
        (["--rewriter", "none", "--candidate", BETTER], 0, "Applied"),
        (["--rewriter", "none", "--candidate", BETTER, "--protocol", "fixed"], 0, "Improved"),
        (["evaluate", "--runs", "1", "--max-runs", "4", "--price", "m=1,2.5"], 4, "Measured"),
        (["evaluate", "--max-runs", "0", "--router", "none"], 4, "Plan"),
        (["evaluate", "--fail-under", "0.9", "--runs", "1"], 1, "How sure"),
    ],
)
def test_the_command_in_a_page_works_when_pasted(tmp_path, capsys, typed, code, then):
    write_project(tmp_path)
    Path("books").rename("check")  # which must not be taken for the command
    agent = Path("agent.py")
    agent.write_text(f"#!{sys.executable} -IS\n{agent.read_text('utf-8')}", "utf-8")
    agent.chmod(0o755)
    flags = ["--queries", "queries.json", "--host", "command:./agent.py", "--out", "my run"]
    assert run_main(*typed, "./check", *flags) == code
    printed = capsys.readouterr().out

    (command,) = re.findall("```sh\n(.*)\n```", Path("my run/summary.md").read_text("utf-8"))
    assert command in page_text(Path("my run/report.html").read_text("utf-8"))
    assert printed.count(command.partition(" --price")[0]) in (1, 2)
    assert run_main(*shlex.split(command)[1:]) == 0
    assert then in capsys.readouterr().out


@pytest.mark.parametrize("reason", get_args(Reason))
def test_every_reason_has_words_of_its_own(reason):
    no_text_led = reason in NO_TEXT_LED
    ending = {"verdict": "unchanged" if no_text_led else "inconclusive", "reason": reason}
    edits = {"edits": (), "unconfirmed_edits": () if no_text_led else sample_result().edits}
    said = headline(sample_result(reason_detail="DETAIL", **ending, **edits))
    assert ("DETAIL" in said) == (reason in ("worse_on_host", "held_back", "no_fit"))
    assert ("did no better" in said) == (reason == "no_gain")
    assert not JARGON.search(said)


def test_the_next_step_names_an_agent_that_is_installed(monkeypatch):
    monkeypatch.setattr("optimizer.report.next_step.installed_agents", lambda: ["codex"])
    step = next_step(sample_result(hosts=("local",), folder="run"))
    assert step.command == "optimize-description verify run --host codex"


def test_no_command_is_missing_from_those_that_a_path_could_be_taken_for():
    assert set(COMMANDS) <= COMMAND_NAMES


def test_a_page_says_where_a_commands_arguments_are_left_out():
    settings = {"path": "books", "hosts": ["command:python#0a1b2c3d"]}
    runs = Runs(launched=3)
    step = next_step(sample_result(status="capped", edits=(), settings=settings, runs=runs))
    assert step.command == "optimize-description books --host 'command:[redacted]'"
    assert "Put back what [redacted] hides" in step.purpose


@pytest.mark.parametrize(
    ("reason", "settings", "command"),
    [
        ("no_sealed_queries", {"grow": 4}, "books --host codex --grow 8"),
        ("no_sealed_queries", {"grow": 400}, "transcripts books"),
        ("out_of_runs", {"max_cost": 2}, "books --host codex --max-cost 4"),
        ("out_of_runs", {"max_runs": 900}, "transcripts books"),
    ],
)
def test_only_a_limit_that_was_reached_is_raised(reason, settings, command):
    plan = Plan(min_runs=20, max_runs=300, max_cost=2)
    settings = {"path": "books", "hosts": ["codex"], **settings}
    ending = {"verdict": "inconclusive", "reason": reason, "edits": (), "confirmation": None}
    result = with_drafts(sample_result(plan=plan, settings=settings, **ending))
    assert next_step(result).command == f"optimize-description {command}"


def test_a_program_that_was_started_by_its_path_is_named_by_it(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [".venv/bin/optimize-description"])
    monkeypatch.setenv("PATH", "")
    print_report(sample_result(folder="run"), Options({}))
    assert capsys.readouterr().out.endswith("  .venv/bin/optimize-description apply run\n")


def test_it_is_said_when_no_label_is_the_authors():
    mixed = with_drafts(sample_result())
    drafted_before = [row.model_copy(update={"labelled_by": "model"}) for row in mixed.queries]
    assert "All labels" not in certainty(mixed) and "model-labelled" in certainty(mixed)
    for queries in ((), tuple(drafted_before)):
        assert "All labels are a model's" in certainty(
            mixed.model_copy(update={"queries": queries})
        )


@pytest.mark.parametrize(("wrong", "total", "exact"), [(0, 26, 0.109), (1, 38, 0.119)])
def test_the_bound_on_misses_is_never_under_the_exact_one(wrong, total, exact):
    assert exact - 0.001 <= most_wrong(PassCount(total - wrong, total)) <= exact + 0.02
