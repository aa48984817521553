"""A verdict or a gate rests on evidence that is current, answered and clear."""

import json
from pathlib import Path

import pytest

from tests.support.project import BY_TOPIC, agent, logged, rewriter, rows, write_queries
from tests.support.project import write_skill as write_any_skill
from tests.support.small_project import run_main

BETTER = "Keeps the ledger and runs the payroll."


def write_skill(name="books", description="Keeps the ledger.", topics=("ledger", "payroll")):
    folder = write_any_skill("skills", name, description, "Also runs the payroll.")
    write_queries(folder / "queries.json", topics, ["rain"])
    return folder


def command(*arguments):
    code = run_main(*arguments, "--runs=1", "--out=run")
    return code, json.loads(Path("run/result.json").read_bytes())


@pytest.mark.parametrize(("least", "code"), [(0.9, 1), (0.8, 0)])
@pytest.mark.parametrize("words", [["evaluate"], ["--rewriter=none"]])
def test_a_gate_passes_only_if_unanswered_queries_could_not_overturn_it(words, least, code):
    write_skill(description=BETTER)
    host = agent(f"{BY_TOPIC}\nif 'auditors' in prompt and loaded: sys.exit('crashed')")
    found, result = command(*words, "skills/books", f"--host={host}", f"--fail-under={least}")
    assert (found, result["gate"]["unanswered"]) == (code, 2)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("SKILL.md", b"---\nname: trips\ndescription: Books a flight.\n"),
        ("SKILL.md", b"---\nname: trips\n---\n"),
        ("SKILL.md", b"\x00\xff\x00\x01"),
        ("SKILL.md", b""),
        ("SKILL.md", None),
        ("queries.json", b'[{"query": "flight home", "should_trigger": tr'),
        ("queries.json", b'[{"query": "flight home", "should_trigger": "ture"}]'),
        ("queries.json", b"<<<<<<< HEAD\n[]\n=======\n[]\n>>>>>>> other\n"),
        ("queries.json", b""),
        ("queries.json", b"[]\n"),
        ("queries.json", None),
    ],
)
def test_a_gate_does_not_pass_over_a_skill_with_an_unreadable_file(name, content, capsys):
    write_queries(write_skill() / "queries.json", ["ledger"], train=1, validation=0)
    file = write_skill("trips", "Books a flight.", ["flight"]) / name
    file.unlink()
    file.symlink_to("nowhere") if content is None else file.write_bytes(content)
    flags = [f"--host={agent()}", "--runs=1", "--fail-under=0.5"]
    assert run_main("evaluate", "skills", *flags) == 1
    assert "trips" in capsys.readouterr().out
    assert run_main("evaluate", "skills/books", *flags) == 0


CHANGING = f"""
{BY_TOPIC}
model = open("model").read()
if model == "new" and topic == "payroll":
    loaded = [] if loaded else list(skills)
sys.exit(print(json.dumps({{"loaded": loaded, "model": model}})))
"""


def test_a_text_is_not_compared_with_runs_of_an_earlier_model(capsys):
    write_skill()
    flags = ["skills/books", f"--host={agent(CHANGING)}"]
    Path("model").write_text("old")
    assert command("evaluate", *flags)[1]["hosts"][0]["overall"]["before"] == 8 / 12
    Path("model").write_text("new")
    code, result = command(*flags, "--rewriter=none", f"--candidate={BETTER}")
    assert (code, result["verdict"], result["hosts"][0]["models"]) == (0, "unchanged", ["new"])
    assert result["hosts"][0]["overall"]["before"] == 1
    assert "earlier runs were retired" in capsys.readouterr().err


def test_a_gate_that_passed_fails_once_the_model_has_changed():
    write_skill(description=BETTER)
    gate = ["evaluate", "skills/books", f"--host={agent(CHANGING)}", "--fail-under=1"]
    Path("model").write_text("old")
    assert command(*gate)[0] == 0
    Path("model").write_text("new")
    code, result = command(*gate)
    assert (code, result["hosts"][0]["overall"]["before"]) == (1, 8 / 12)


@pytest.mark.parametrize("label", [{"should_trigger": False}, {"expected_skills": []}])
@pytest.mark.parametrize(("threshold", "passes"), [(0.2, False), (0.8, True)])
def test_the_threshold_means_the_same_for_both_kinds_of_negative(label, threshold, passes):
    folder = write_skill()
    positive = dict.fromkeys(label, True if "should_trigger" in label else ["books"])
    both = rows("ledger", 1, 0, **positive) + rows("rain", 1, 0, **label)
    (folder / "queries.json").write_text(json.dumps(both))
    host = agent(f"{BY_TOPIC}\nif open('agent.log').read().count('rain') == 1: loaded = ['books']")
    flags = [f"--host={host}", f"--threshold={threshold}", "--concurrency=1", "--out=run"]
    assert run_main("evaluate", "skills/books", *flags) == 0
    found = json.loads(Path("run/result.json").read_bytes())["queries"]
    assert [row["pass"] for row in found if not row["should_trigger"]] == [passes]


def test_corrected_labels_buy_a_new_rewrite_and_unchanged_ones_do_not():
    folder = write_skill(topics=["ledger", "payroll", "haiku"])
    writer = rewriter(f"print({BETTER!r})")
    flags = ["skills/books", f"--host={agent()}", f"--rewriter={writer}", "--rewrites=1"]
    for _ in range(2):
        command(*flags, "--grow=0")
    write_queries(folder / "queries.json", ["ledger", "payroll"], ["rain", "haiku"])
    command(*flags, "--grow=0")
    before, after = logged("briefs")
    assert (before.count("haiku") > 0, after == before) == (True, False)


def test_the_drafted_queries_of_a_run_are_not_replaced_once_they_are_the_authors(capsys):
    write_skill()
    flags = ["skills/books", f"--host={agent()}", "--runs=1", "--out=run"]
    _, result = command("evaluate", *flags[:2])
    row = {"query": "ledger of May", "skill": "books", "should_trigger": True}
    Path("run/result.json").write_text(json.dumps(result | {"drafted": [row]}))
    file = Path("run/queries.drafted.json")
    for label, more, code in [(False, [], 2), (True, [f"--queries={file}"], 2), (True, [], 0)]:
        file.write_text(json.dumps([row | {"should_trigger": label}]))
        assert (run_main("evaluate", *flags, *more), file.exists()) == (code, code == 2)
        assert ("queries.drafted.json" in capsys.readouterr().err) == (code == 2)


def test_a_folder_with_the_users_own_files_is_refused_before_any_run():
    write_skill()
    Path("docs").mkdir()
    own = [Path("docs/summary.md"), Path("docs/proposed.diff")]
    for file in own:
        file.write_text("Mine.")
    assert run_main("evaluate", "skills/books", f"--host={agent()}", "--out=docs") == 2
    assert ([file.read_text() for file in own], logged()) == (["Mine."] * 2, [])
