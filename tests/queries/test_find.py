"""Query files are found by what they hold, and tied to a skill by path or name."""

import re

import pytest

from optimizer.core.errors import InputError, NoQueriesError
from optimizer.queries import find, walk
from optimizer.queries.read import read_queries
from optimizer.skills.discover import read_collection
from tests.queries.test_formats import SHAPES
from tests.support.queries import NO, YES, labels, rows, save

RIGHT = (sorted(YES), sorted(NO))
LISTS = "## Should trigger\n- {}\n- {}\n## Should not trigger\n- {}\n- {}\n".format(*YES, *NO)
GUIDE = "# Testing\n" + "Write cases of both kinds.\n" * 4 + LISTS


def add_skill(folder):
    save(folder / "SKILL.md", f"---\nname: {folder.name}\ndescription: Does {folder.name}.\n---\n")


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "project"
    (root / ".git").mkdir(parents=True)
    add_skill(root / "skills/ledger")
    add_skill(root / "skills/tax")
    return root


def read(path, *files):
    return read_queries(read_collection(path), files, (), need_split=False)


@pytest.mark.parametrize("path", [".", "skills/ledger"])
@pytest.mark.parametrize(
    ("place", "content"),
    [
        ("skills/ledger/skill-tests.yaml", rows()),
        ("skills/ledger/qa/deep/set-a.json", rows()),
        ("skills/ledger/references/trigger-evals.json", rows()),
        ("misc/checks/ledger/first.json", rows()),
        ("testing/ledger.trigger-eval.json", rows()),
        ("skills/ledger-workspace/eval_set.json", rows()),
        (".github/evals/2026-06-04-ledger/corpus.json", rows()),
        ("anything.json", {"skill": "ledger", "cases": rows()}),
        (
            "qa/one.csv",
            "Prompt;Skill;Should trigger?\nx;ledger;yes\ny;ledger;no\n".encode("utf-16"),
        ),
        ("tests/ledger/prompts.md", LISTS),
        ("skills/ledger/NOTES.md", LISTS),
        ("skills/ledger/SOURCES.md", re.sub("(?m)^- (.*)", r"- “\1”", GUIDE)),
        ("docs/testing/ledger.md", LISTS),
        ("qa/ledger-checks.md", LISTS),
        ("skills/ledger/tests/prompts.md", "## Positive cases\n- x\n## Negative cases\n- y\n"),
        ("data/gold.csv", "text,label\nBook it,ledger\nSing,none\n"),
        ("evals/triggers.md", "# `ledger`\n" + LISTS),
        ("skills/ledger/TESTS.md", "| Prompt | Triggers? |\n|-|-|\n| x | ✅ Yes |\n| y | No ❌ |"),
        ("skills/ledger/qa/set.json", {"triggers": {"should": YES, "should_not": NO}}),
        ("skills/ledger/triggers.json", [["Book it", True], ["Sing", False]]),
    ],
)
def test_any_name_and_place(repository, path, place, content):
    save(repository / place, content)
    found = read(repository / path)
    assert found.targets == ("ledger",)
    assert [file.file.endswith(place) for file in found.files] == [True]
    assert all(labels(found))
    assert found.warnings == ()


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_is_recognised(repository, shape):
    save(repository / "qa/activation/ledger/set-a.json", SHAPES[shape])
    assert labels(read(repository / "skills/ledger")) == RIGHT


@pytest.mark.parametrize(
    ("place", "content", "why"),
    [
        ("skills/ledger/assets/moods.csv", "text,label\ngood,positive\nbad,negative\n", None),
        ("skills/ledger/references/testing.md", GUIDE, "it is prose"),
        ("plans/2026-01-02-how-we-test-the-ledger.md", GUIDE, None),
        ("evals/ledger/results/last.json", rows(), "its path says 'results'"),
        ("skills/ledger/last-trigger-run.json", rows(trigger_rate=1.0), "scores of an earlier run"),
        ("evals/ledger/uplift.without-skill.json", rows(), "its path says 'without skill'"),
        ("skills/ledger/references/triggers-and-views.md", "# Triggers\nUse them sparingly.", None),
        ("evals/_template/triggering.json", rows(), "its path says 'template'"),
        ("qa/set.json", rows(), "does not say of which"),
        ("qa/set.json", {"skill": "payroll", "cases": rows()}, "no skill is named 'payroll'"),
        ("evals/ledger/cases.json", [{"prompt": "x", "forbidden": ["(?i)a b"]}], "no row says"),
        ("node_modules/kit/ledger/triggers.json", rows(), None),
        (".optimize-description/transcripts/ledger.json", rows(), None),
        ("out/ledger/queries.json", rows(), None),
        ("evals/ledger/queries.drafted.json", rows(), None),
    ],
)
def test_what_is_passed_over_and_why(repository, place, content, why):
    save(repository / place, content)
    save(repository / "out/result.json", {"queries": rows(skill="ledger")})
    save(repository / "out/report.html", "")
    with pytest.raises(NoQueriesError) as caught:
        read(repository)
    if why:
        assert caught.match(f"Passed over .*{place}.*{why}")
    else:
        assert "Passed over" not in str(caught.value)


def test_another_plugins_files_are_not_taken(tmp_path):
    (tmp_path / ".git").mkdir()
    add_skill(tmp_path / "plugins/money/skills/ledger")
    add_skill(tmp_path / "plugins/office/skills/pdf")
    save(tmp_path / "plugins/office/evals/triggers.json", rows())
    save(tmp_path / "plugins/office/skills/pdf/queries.json", rows())
    save(tmp_path / "evals/triggers.json", rows())
    with pytest.raises(NoQueriesError):
        read(tmp_path / "plugins/money/skills/ledger")


@pytest.mark.parametrize("skills", ["Downloads", ".claude/skills"])
def test_the_search_stays_out_of_a_users_own_folders(tmp_path, monkeypatch, skills):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    (tmp_path / ".git").mkdir()
    add_skill(tmp_path / skills / "ledger")
    for place in (".claude/projects/ledger/a.jsonl", ".claude/history.jsonl", "Downloads/x/a.json"):
        save(tmp_path / place, rows())
    with pytest.raises(NoQueriesError):
        read(tmp_path / skills / "ledger")


def test_files_that_agree_are_one_set(repository):
    save(repository / "skills/ledger/queries.json", rows(YES, []))
    save(repository / "tests/ledger/should_not_trigger.txt", "\n".join(NO))
    save(repository / "skills/ledger-workspace/smoke.json", rows(YES[:1], []))
    found = read(repository)
    assert (labels(found), len(found.files), found.warnings) == (RIGHT, 2, ())

    save(repository / "skills/ledger-workspace/smoke.json", rows([], YES[:1]))
    found = read(repository)
    assert labels(found) == RIGHT
    assert "smoke.json hold different queries" in found.warnings[0]


@pytest.mark.parametrize("path", [".", "skills/ledger"])
@pytest.mark.parametrize(
    "negatives", [rows([], NO), [{"prompt": text, "expected_skill": ""} for text in NO], NO]
)
def test_negatives_for_the_whole_collection(repository, path, negatives):
    save(repository / "tests/activation/ledger.json", rows(YES, []))
    save(repository / "tests/activation/negative.json", negatives)
    found = read(repository / path)
    assert labels(found) == RIGHT
    assert {(q.owner, q.forbidden) for q in found.queries if q.text in NO} == {(None, frozenset())}


def test_several_named_files(repository):
    yes = save(repository / "a.json", rows(YES, [], skill="ledger"))
    assert labels(read(repository, yes, save(repository / "b.json", rows([], NO)))) == RIGHT
    with pytest.raises(InputError, match="opposite label"):
        read(repository, yes, save(repository / "b.json", rows([], YES, skill="ledger")))


def test_a_broken_file_is_told_from_none(repository):
    add_skill(repository / "skills/bare")
    save(repository / "skills/torn/SKILL.md", b"\x00\x01\x02")
    save(repository / "skills/ledger/queries.json", rows())
    save(repository / "skills/tax/skill-tests.yaml", "- {prompt: a, should_trigger: ture}")
    save(repository / "evals/routing.json", "[{")
    collection = read_collection(repository)
    skipped = (*collection.skipped, *read(repository).skipped)
    unreadable = {each.name: each.unreadable for each in skipped}
    assert unreadable == {"torn": True, "tax": True, "bare": False, "shared queries": True}


@pytest.mark.parametrize(
    ("name", "content", "unreadable"),
    [
        ("queries.json", "", True),
        ("queries.json", {"todo": "write these"}, True),
        ("evals/triggers.csv", "Book it,yes\nSing,no\n", True),
        ("evals/evals.json", [{"prompt": "Book it", "expected_output": "An entry"}], False),
    ],
)
def test_a_skills_usual_file_that_gives_no_row_is_broken(repository, name, content, unreadable):
    save(repository / "skills/ledger/queries.json", rows())
    save(repository / "skills/tax" / name, content)
    [skipped] = read(repository).skipped
    assert (skipped.unreadable, name in skipped.reason) == (unreadable, unreadable)


@pytest.mark.parametrize("limit", [(walk, "MAX_SEARCH_FILES"), (find, "MAX_SEARCH_SECONDS")])
def test_a_limit_is_reported_and_spares_the_usual_places(repository, monkeypatch, limit):
    save(repository / "skills/ledger/queries.json", rows())
    save(repository / "far/away/tax.json", rows())
    monkeypatch.setattr(*limit, 0)
    found = read(repository)
    assert found.targets == ("ledger",)
    assert "the search for query files stops at" in found.warnings[0]


def test_a_yes_or_no_at_the_root(repository):
    file = save(repository / "evals/triggers.json", rows())
    with pytest.raises(NoQueriesError, match=r"Passed over .*does not say of which"):
        read(repository)
    add_skill(repository)
    assert read(repository).targets == read(repository, file).targets == ("project",)


def test_a_yes_or_no_at_the_root_is_not_for_the_authors_own_tools(tmp_path):
    (tmp_path / ".git").mkdir()
    add_skill(tmp_path / "skills/ledger")
    add_skill(tmp_path / ".claude/skills/release")
    save(tmp_path / "evals/prompts.json", rows())
    assert read(tmp_path).targets == ("ledger",)


def test_prose_that_speaks_of_a_verdict_is_no_score(repository):
    save(repository / "skills/ledger/evals/evals.json", rows(notes="A verdict, then a pass: done"))
    assert labels(read(repository)) == RIGHT


def test_splits_hold_beside_a_file_of_all_their_rows(repository):
    evals = repository / "skills/ledger/evals"
    save(evals / "trigger_cases.json", rows())
    save(evals / "train/trigger_cases.json", rows(YES[:1], NO[:1]))
    save(evals / "holdout/trigger_cases.json", rows(YES[1:], NO[1:]))
    assert [query.split for query in read(repository).queries] == ["train", "validation"] * 2


def test_a_broken_fixture_is_no_concern(repository):
    save(repository / "skills/ledger/queries.json", rows())
    save(repository / "tests/tax/fixtures/malformed.json", '{"status": ')
    assert read(repository).warnings == ()


def test_a_skills_own_file_may_leave_out_its_prefix(repository):
    add_skill(repository / "skills/acme-quarterly-payroll-returns")
    cases = [{"question": text, "expected_skill": "quarterly-payroll-returns"} for text in YES]
    save(repository / "skills/acme-quarterly-payroll-returns/evals/evals.json", cases)
    found = read(repository)
    assert labels(found, "acme-quarterly-payroll-returns")[0] == sorted(YES)
    assert "though written for: 'quarterly-payroll-returns'" in found.warnings[0]


ROUTED = [
    {"prompt": "Book it", "expected": "ledger", "type": "positive"},
    {"prompt": "File it", "expected": "tax", "type": "positive"},
]


@pytest.mark.parametrize(
    ("more", "why"),
    [
        ({"expected": "wallet"}, "expect a skill that is not known"),
        ({"expected": "tax", "type": "negative"}, "say no and yet expect a skill"),
    ],
)
def test_a_few_rows_do_not_refuse_a_foreign_file(repository, more, why):
    save(repository / "evals/routing.json", ROUTED + [{"prompt": text, **more} for text in NO])
    found = read(repository)
    assert [query.text for query in found.queries] == ["Book it", "File it"]
    [warning] = found.warnings
    assert "(2 rows, lines 13, " in warning
    assert f"were left out, as they {why}" in warning


@pytest.mark.parametrize(
    "more",
    [
        [{"prompt": "x", "expected": "nnoe"}],
        [{"prompt": text, "expected": "legder"} for text in NO],
        [{"prompt": text, "expected_skills": ["wallet"]} for text in NO],
    ],
)
def test_a_slip_in_a_name_is_still_an_error(repository, more):
    save(repository / "evals/routing.json", ROUTED + more)
    with pytest.raises(InputError, match="no skill is named"):
        read(repository)


def test_a_file_named_after_a_skill_may_lie_near_other_skills(repository):
    add_skill(repository / "tools/drafts/poems")
    save(repository / "tools/tests/fixtures/triggers/ledger.json", rows())
    assert read(repository).targets == ("ledger",)


def test_a_plugins_file_is_not_given_to_another_plugins_skill(repository):
    add_skill(repository / "plugins/books/skills/bookkeeping")
    save(repository / "plugins/books/evals/ledger.json", rows())
    assert read(repository).targets == ("bookkeeping",)


def test_queries_that_stand_only_in_turns_are_found(repository):
    graders = [{"type": "skill-invocation", "config": {"required": ["ledger"]}}]
    cases = [{"turns": [text], "graders": graders} for text in YES]
    save(repository / "checks/ledger/suite.json", {"stimuli": cases})
    assert read(repository).targets == ("ledger",)
