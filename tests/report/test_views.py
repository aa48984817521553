import re
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from optimizer.cli.options import Options
from optimizer.cli.outcome import print_report
from optimizer.core.collection import Skipped
from optimizer.core.result import Fit, Result
from optimizer.report.evidence import diff_header
from optimizer.report.html import report_html
from optimizer.report.sections import Room, all_sections
from optimizer.report.summary import summary_markdown
from optimizer.report.terminal import TerminalLayout
from optimizer.run.apply import read_result
from tests.support.results import (
    ACTING_CHARACTERS,
    AFTER,
    BEFORE,
    HOSTILE,
    sample_result,
    sample_traces,
    with_drafts,
)


@pytest.fixture
def terminal(capsys):
    def printed(result, **given):
        print_report(result, Options({"path": "my skills", **given}))
        return capsys.readouterr().out

    return printed


@pytest.fixture
def views(terminal):
    return lambda result, text="": [
        terminal(result),
        summary_markdown(result),
        report_html(result, sample_traces(result, text)),
        diff_header(result, confirmed=True),
    ]


def test_the_terminal_tells_the_whole_story_of_one_skill_on_one_screen(terminal):
    shown = terminal(sample_result(folder="run"))
    for expected in (
        "better on these queries",
        f"Before  {BEFORE}",
        f"After   {AFTER}",
        'Gained "query 0 for ledger" (ledger now loads)',
        "taken by invoices; ledger loaded in 0 of 3 runs; load order: start > invoices",
        "Narrow the rival.",
        "trace: run/traces/ledger-2.json",
        'Varies "query 1',
        'Unanswered "query 3',
        "Confirmed on repeat runs of 2 queries: 0/6 right before, 6/6 after",
        "96 runs launched, 12 reused, 3 errors, $1.92",
        "Cache hits: 1,500 tokens, 75%",
    ):
        assert expected in shown
    assert re.search(
        r"validation \(to choose on\) +2/4 50% \(30-80%\) +4/4 100% \(60-100%\)", shown
    )
    assert shown.endswith("optimize-description apply run\n")
    assert len(shown.splitlines()) <= 60


def test_the_terminal_stays_readable_for_forty_skills(terminal):
    shown = terminal(sample_result(skills=40, hosts=("claude-code", "codex")))
    assert len(shown.splitlines()) <= 160
    for expected in (
        "proposed.diff holds 37 more edits",
        "Dropped the text ledger-3: with it, ledger would load on queries meant for payroll (1)",
        'payroll: "pay them"',
        "invoices loads on queries meant for ledger (1)",
        "Runs that load the router first",
        "start > ledger (5)",
        "With the edits they fit, at 3,900.",
        "deploy: manual only",
    ):
        assert expected in shown
    assert re.search(r"codex +train \(to learn from\) +3/6", shown)
    assert re.search(r"at main +claude-code +9/10 90% \(54-96%\) +5/10 50%", shown)


def test_a_real_terminal_gets_prose_wrapped_to_its_width():
    result = with_drafts(sample_result(text=" and more" * 30), " and more" * 30)
    layout = TerminalLayout(Console(force_terminal=True, width=70))
    lines = [line.plain for line in layout.sections(all_sections(result, Room(3, 5, 10)))]
    assert {line.split()[0] for line in lines if len(line) > 70} == {"trace:"}


def test_every_view_of_a_local_run_says_that_it_is_a_proxy(views):
    for view in views(sample_result(hosts=("local",), folder="run")):
        assert "No agent has confirmed this: local is a free proxy" in view
        assert "--host claude-code" in view
    for view in views(sample_result(hosts=("local", "codex"))):
        assert "figures for local are a proxy" in view
    for view in views(sample_result()):
        assert "proxy" not in view


def test_an_unconfirmed_leader_is_never_shown_as_a_proposal(terminal):
    result = sample_result(folder="run")
    undecided = result.confirmation.model_copy(update={"more_runs": 9, "more_queries": 12})
    result = sample_result(
        folder="run",
        verdict="inconclusive",
        edits=(),
        unconfirmed_edits=result.edits,
        confirmation=undecided,
    )
    shown = terminal(result, hosts=["codex"], fresh=True)
    for view in (shown, summary_markdown(result), report_html(result, {})):
        assert "Not confirmed, so not proposed" in view
        assert "optimize-description apply" not in view
    assert "optimize-description 'my skills' --host codex --confirm-runs 9\n" in shown
    too_few = undecided.model_copy(update={"more_runs": None})
    shown = terminal(result.model_copy(update={"confirmation": too_few}), hosts=["codex"])
    assert "optimize-description draft-queries 'my skills' --host codex --test\n" in shown
    assert diff_header(result, confirmed=False).startswith("NOT CONFIRMED")


def test_drafted_queries_stand_apart_with_losses_first(views):
    for view in views(with_drafts(sample_result()))[:3]:
        assert "Your queries: 1 gained, 0 lost" in view
        assert "3 drafted queries (model-labelled): 1 gained, 1 lost" in view
        assert view.index("draft on refunds") < view.index("draft on fees")
        by_situation = view.partition("by situation")[2]
        assert re.findall("refunds|fees|wages", by_situation)[:3] == ["refunds", "fees", "wages"]


def test_the_authors_warning_and_what_a_cut_dropped_stand_with_the_edit(views):
    warning = "A rebuild will undo this edit."
    edit = sample_result().edits[0].model_copy(update={"caution": warning, "dropped": ("for VAT",)})
    for view in views(sample_result(edits=[edit], warnings=[warning]))[:3]:
        assert view.count(warning) == 1
        assert view.index(warning) < view.index("for VAT") < view.index("Your queries")


def test_a_result_of_the_first_release_has_every_view(views):
    result = read_result(Path(__file__).parents[1] / "fixtures/0.1.0/run")
    for view in views(result):
        assert result.headline in view and "Repeat runs confirm the gain" in view
        assert "parent" not in view


def test_a_query_that_names_several_skills_is_listed_once_under_the_one_at_fault(terminal):
    missing = sample_result().queries[2]
    innocent = missing.model_copy(update={"skill": "payroll", "should_trigger": False})
    shown = terminal(sample_result().model_copy(update={"queries": (innocent, missing)}))
    assert shown.count("query 2 for ledger") == 1
    assert "ledger loaded in 0 of 3 runs" in shown


def test_skills_that_are_skipped_for_one_reason_share_a_line(terminal):
    skipped = [Skipped(name=name, reason="it has no queries") for name in ("east", "west")]
    assert "2 skills skipped\n  - east, west: it has no queries\n" in terminal(
        sample_result(skipped=skipped)
    )


def test_a_collection_that_cannot_fit_says_how_close_it_gets(terminal):
    fit = Fit(budget=100, before=900, after=640, fits=False)
    assert "the closest without harm is 640" in terminal(sample_result(skills=2, fit=fit))


def test_a_run_that_stopped_before_any_answer_still_has_every_view(views):
    result = Result(command="optimize", status="capped", proxy=False, headline="Stopped at once.")
    for view in views(result):
        assert "Stopped at once." in view


def test_no_view_lets_a_control_character_through(views):
    result = sample_result(skills=2, text=HOSTILE, stopped=HOSTILE, folder=HOSTILE)
    for view in views(with_drafts(result, HOSTILE), HOSTILE):
        assert not set(view) & set(ACTING_CHARACTERS)
        assert "script" in view


def test_rich_markup_stays_text_in_the_terminal(terminal):
    assert "[bold red]rich[/] [/nothing]" in terminal(sample_result(text=HOSTILE))


def test_hostile_text_adds_no_markup_or_mention_to_the_summary():
    def structure(text):
        result = sample_result(skills=2, text=text, stopped=f"Capped.{text}", folder=f"run{text}")
        markdown = summary_markdown(with_drafts(result, text))
        tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
        inline = [child for token in tokens for child in token.children or ()]
        prose = " ".join(child.content for child in inline if child.type == "text")
        assert not re.search("@octocat|#123", prose)
        return [t.type for t in (*tokens, *inline) if t.type not in ("text", "code_inline")]

    assert structure(HOSTILE) == structure("")


def test_hostile_text_in_the_header_cannot_change_what_a_diff_does(tmp_path):
    (tmp_path / "file").write_text("old\n", encoding="utf-8")
    header = diff_header(sample_result(text=HOSTILE), confirmed=True)
    patch = header + "\n--- a/file\n+++ b/file\n@@ -1 +1 @@\n-old\n+new\n"
    listed = subprocess.run(
        ["git", "apply", "--numstat"], input=patch.encode(), cwd=tmp_path, capture_output=True
    )
    assert listed.stdout == b"1\t1\tfile\n"


@pytest.mark.parametrize("text", ["", " <&> 对账" * 500])
def test_the_summary_fits_a_pull_request(text):
    summary = summary_markdown(sample_result(skills=60, queries=4, text=text))
    assert len(summary.encode()) < 65_536
    assert "queries that pass" in summary


def test_the_page_stops_growing_and_keeps_every_skills_failures():
    def page(queries):
        result = sample_result(skills=200, queries=queries)
        return report_html(result, sample_traces(result, " event" * 2_000))

    large = page(20)
    assert len(large) < 1.05 * len(page(10)) < 3_000_000
    assert all(f"query 2 for ledger{number} " in large for number in range(1, 200))
    assert "more in result.json" in large
