"""`verify`: an earlier run's texts, tested on another host."""

import asyncio
import json
import shlex
import shutil
from pathlib import Path

import pytest

from experiments.simulator.host import SimulatedHost
from optimizer import InputError, RunSpec
from optimizer.run.apply import apply_run
from optimizer.run.hooks import Hooks
from optimizer.run.verify import verify
from tests.support import drafting
from tests.support.drafting import TOPICS, decide, rows, write
from tests.support.in_process import prompts, run_on
from tests.support.project import git, write_skill
from tests.support.queries import save
from tests.support.small_project import run_main

RELEASED = Path(__file__).parents[1] / "fixtures/0.1.0"
BETTER = drafting.description(TOPICS["books"])


def verified(run, decides=decide, model=None, approve=True, **options):
    hooks = Hooks(
        hosts={"command:other": SimulatedHost(decides, "other")},
        models={"command:model": model},
        approve=lambda plan: approve,
    )
    usual = {"hosts": ["command:other"], "rewriter": "command:model" if model else None}
    folder = Path(getattr(run, "folder", run))
    return asyncio.run(verify(folder, RunSpec(path=folder, **usual | options), hooks))


def labelled(name, **options):
    save(write(name, **options) / "queries.json", rows(name, 12, 4))
    return Path("skills", name)


@pytest.fixture
def run():
    git("init")
    return run_on(labelled("books"), decide, candidates=[BETTER])


def by_first_topic(collection, prompt, earlier):
    """A host on which no wording matters."""
    return ["books"] if prompt.startswith(("invoices", "Use the")) else []


def test_a_proposal_that_holds_gets_a_folder_that_apply_takes(run):
    result = verified(run)
    assert (result.verdict, result.covers, result.edits) == ("improved", "these_queries", run.edits)
    assert (result.verifies, [host.host for host in result.hosts]) == (run.folder, ["other"])
    assert {row.query: row.split for row in result.queries} == {
        row.query: row.split for row in run.queries
    }
    assert result.runs.launched <= result.plan.max_runs
    apply_run(Path(result.folder))
    assert BETTER in Path("skills/books/SKILL.md").read_text("utf-8")


def test_with_a_model_it_is_confirmed_on_sealed_queries_and_nothing_is_rewritten(run):
    model = drafting.model()
    result = verified(run, model=model)
    assert (result.verdict, result.covers) == ("improved", "unseen_queries")
    assert {task for task, _ in model.calls} == {"draft", "label"}
    assert not any(BETTER in prompt for prompt in prompts(model, "draft"))
    assert verified(run, model=model).runs.launched == 0


@pytest.mark.parametrize("has_model", [False, True])
def test_a_proposal_that_does_not_hold_gets_no_diff(run, has_model):
    result = verified(run, by_first_topic, drafting.model() if has_model else None)
    assert (result.verdict, result.edits) == ("unchanged", ())
    assert not Path(result.folder, "proposed.diff").exists()


def test_it_keeps_to_the_plan_and_the_caps(run):
    assert verified(run, approve=False).status == verified(run, dry_run=True).status == "planned"
    capped = verified(run, max_runs=5)
    assert (capped.status, capped.runs.launched, capped.edits) == ("capped", 5, ())
    assert verified(run).runs.reused >= 5


def test_only_a_collections_edited_skills_are_searched_and_each_text_keeps_its_writer():
    write("books"), write("trips"), write("plants", named=3)
    run = run_on("skills", decide, model=drafting.model())
    with pytest.raises(InputError, match=r"a model must draft.*verify .* --rewriter"):
        verified(run)
    result = verified(run, model=drafting.model())
    assert (result.edits, list(result.skills)) == (run.edits, ["books", "trips"])
    assert {(one.origin, one.audited) for one in result.candidates} == {("simulated model", True)}


def test_what_the_rewriter_saw_never_confirms_its_text():
    run = run_on(write("books"), decide, model=drafting.model())
    seen = [row for row in run.drafted if row.split == "train"]
    offered = [{"query": row.query, "should_trigger": row.should_trigger} for row in seen]
    model = drafting.model()

    def repeating(task, prompt):
        reply = drafting.answer(task, prompt)
        is_sealed = task == "draft" and len(prompts(model, "draft")) > 1
        return json.dumps([*offered, *json.loads(reply)]) if is_sealed else reply

    model.reply = repeating
    result = verified(run, model=model, seed=1)
    sealed = {row.query for row in result.drafted if row.split == "test"}
    assert sealed
    assert sealed.isdisjoint(row.query for row in seen)


def test_a_text_that_takes_a_neighbours_queries_there_is_refused(run):
    labelled("trips", named=3)

    def greedy(collection, prompt, earlier):
        widened = "payroll" in collection.by_name["books"].description
        return ["books"] if widened and "hotels" in prompt else decide(collection, prompt)

    assert verified(run, greedy).reason == "theft"


def test_a_routers_description_and_map_line_are_tested():
    table = "| Goal | Skill |\n|---|---|\n| invoices | `books` |\n| {} | `trips` |"
    everything = "Entry point for invoices, flights, hotels and visas."
    write_skill("skills", "overview", everything, table.format("flights hotels visas"))
    labelled("books"), labelled("trips")

    def through_the_map(collection, prompt, earlier):
        topic, router = prompt.split()[0], collection.by_name["overview"]
        if topic not in router.description:
            return [prompt.split()[2]] if prompt.startswith("Use the ") else []
        lines = [line for line in router.body.splitlines() if topic in line]
        return ["overview", *(line.split("`")[1] for line in lines)]

    model = drafting.model()
    run = run_on("skills", through_the_map, model=model)
    assert {(edit.skill, edit.kind) for edit in run.edits} == {
        ("overview", "description"),
        ("books", "route"),
    }
    for at_hand in (None, model):
        assert verified(run, through_the_map, at_hand).edits == run.edits


def test_a_cut_only_has_to_do_no_harm():
    books = labelled("books", named=3)
    file = books / "SKILL.md"
    file.write_text(file.read_text("utf-8").replace(BETTER, f"{BETTER} Kept up." * 2), "utf-8")
    run = run_on(books, decide, candidates=[BETTER], max_chars=50)
    assert (run.verdict, verified(run).edits) == ("shorter", run.edits)

    def needs_it_all(collection, prompt, earlier):
        return decide(collection, prompt) if "Kept" in collection.skills[0].description else []

    assert verified(run, needs_it_all, fresh=True).edits == ()


def test_a_collection_cut_to_a_shared_budget_is_checked_on_sealed_queries():
    for name in ("books", "trips"):
        text = f"{drafting.description(TOPICS[name])} It is kept up by the team, with much care."
        write_skill("skills", name, text, (write(name) / "SKILL.md").read_text().split("---")[2])
    run = run_on("skills", decide, model=drafting.model(), total_chars=80)
    result = verified(run, model=drafting.model())
    assert (run.verdict, result.verdict, result.fit) == ("shorter", "shorter", run.fit)
    assert (result.covers, result.edits) == ("unseen_queries", run.edits)


def test_a_drafted_router_is_tested_with_and_without_it():
    labelled("books"), labelled("trips")

    def only_through_a_router(collection, prompt, earlier):
        if not collection.routers:
            return decide(collection, prompt)
        return [name for name, topics in TOPICS.items() if prompt.split()[0] in topics]

    run = run_on("skills", only_through_a_router, draft_router=True)
    assert [edit.kind for edit in run.edits] == ["new_file"]
    assert verified(run, only_through_a_router, drafting.model()).edits == run.edits
    assert verified(run, fresh=True).edits == ()


def test_a_run_is_found_from_any_folder_and_in_another_checkout(tmp_path, monkeypatch):
    Path("first").mkdir()
    monkeypatch.chdir("first")
    git("init")
    save(write("books") / "mine.json", rows("books", 12, 4))
    write("trips")
    monkeypatch.chdir("skills/books")
    run = run_on(".", decide, queries="mine.json", candidates=[BETTER], out=tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    assert verified(run).edits == run.edits
    Path("first").rename("second")
    monkeypatch.chdir("second")
    assert verified(run).root == str(tmp_path / "second")
    Path("skills/books/mine.json").unlink()
    with pytest.raises(InputError, match=r"mine\.json: the run read this, and it is gone"):
        verified(run)


def test_it_refuses_changed_files_a_run_with_no_proposal_and_its_own_folder(run):
    with pytest.raises(InputError, match="Name another --out"):
        verified(run, out=run.folder)
    with pytest.raises(InputError, match="proposed nothing"):
        verified(run_on("skills/books", decide, command="evaluate"))
    apply_run(Path(run.folder))
    with pytest.raises(InputError, match="already applied"):
        verified(run)
    write("books", named=2)
    with pytest.raises(InputError, match=r"SKILL\.md has changed since the run"):
        verified(run)


def test_the_command_verifies_a_run_of_the_first_release(capsys):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.db"))
    assert run_main("verify", "run") == 2
    assert "`optimize-description verify run --host " in capsys.readouterr().err

    command = ["verify", "run", "--host", "command:sh agent.sh", "--out", "checked"]
    assert run_main(*command, "--max-runs", "20") == 4
    again = next(line for line in capsys.readouterr().out.splitlines() if " verify " in line)
    assert shlex.split(again)[1:5] == command[:4]
    assert run_main(*command, "--json") == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == "improved"
    assert run_main("apply", "checked") == 0
