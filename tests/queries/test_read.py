"""Finding the files, and deciding which skills a run works on."""

import subprocess
import sys
from pathlib import Path

import pytest

from optimizer.core.collection import Skill, Skipped
from optimizer.core.errors import InputError
from optimizer.queries.read import read_queries
from optimizer.skills.discover import read_collection
from tests.support.queries import NO, YES, collection_of, labels, read_for_ledger, rows, save

REPOSITORY = Path(__file__).parents[2]
BEHAVIOR_CASES = {"skill_name": "ledger", "evals": [{"prompt": "x", "expected_output": "y"}]}


def read(root, *names, focus=None, file=None, skills=(), need_split=True, **fields):
    collection = collection_of(root, *names, focus=focus, **fields)
    return read_queries(collection, [file] if file else [], skills, need_split=need_split)


def routing(*names):
    return [{"query": f"{n} {i}", "expected_skills": [n]} for n in names for i in range(2)]


@pytest.mark.parametrize(
    "place",
    [
        "skills/ledger/queries.json",
        "skills/ledger/eval_queries.json",
        "skills/ledger/Labels.JSON",
        "skills/ledger/evals/trigger-evals.json",
        "skills/ledger/evals/evals.json",
        "skills/ledger/tests/evals/eval_queries.json",
        "evals/ledger/triggering.json",
        "evals/ledger/tasks/first.json",
        "evaluations/ledger.json",
        "queries/ledger.json",
    ],
)
def test_the_usual_places(tmp_path, place):
    save(tmp_path / place, rows())
    found = read(tmp_path / "skills", "ledger", "tax", focus="ledger")
    assert labels(found) == (sorted(YES), sorted(NO))
    assert [tmp_path / file.file for file in found.files] == [tmp_path / place]
    assert {query.owner for query in found.queries} == {"ledger"}


def test_the_train_and_validation_pair(tmp_path):
    save(tmp_path / "ledger/train_queries.json", rows(YES[:1], NO[:1]))
    save(tmp_path / "ledger/validation_queries.json", rows(YES[1:], NO[1:]))
    save(tmp_path / "ledger/eval_queries.json", rows())
    found = read(tmp_path, "ledger", focus="ledger")
    assert [query.split for query in found.queries] == ["train"] * 2 + ["validation"] * 2
    assert len(found.files) == 2


def test_files_that_disagree_are_ambiguous(tmp_path):
    save(tmp_path / "ledger/queries.json", rows())
    save(tmp_path / "ledger/evals/triggers.json", rows(NO, YES))
    with pytest.raises(InputError, match=r"queries.json.* of .*triggers.json.*opposite label"):
        read(tmp_path, "ledger", focus="ledger")


def test_behavior_cases_are_passed_over(tmp_path):
    save(tmp_path / "ledger/evals/evals.json", BEHAVIOR_CASES)
    with pytest.raises(InputError, match=r"(?s)draft-queries .*Passed over .*evals.json"):
        read(tmp_path, "ledger", focus="ledger")
    save(tmp_path / "ledger/queries.json", rows())
    assert read(tmp_path, "ledger", focus="ledger").warnings == ()

    save(tmp_path / "ledger/evals/evals.json", rows(NO, YES))
    found = read(tmp_path, "ledger", focus="ledger")
    assert labels(found)[0] == sorted(YES)
    assert "Only the first was read" in found.warnings[0]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (rows(YES[:1], NO[:1]), "too few queries to split: 1 should trigger and 1 should not"),
        (rows(YES, []), "2 should trigger and 0 should not"),
        (rows(split="test"), "outside the test split"),
        (rows(split="train"), "leave no query that should trigger in validation"),
    ],
)
def test_an_empty_split_is_refused(tmp_path, document, message):
    file = save(tmp_path / "q.json", document)
    with pytest.raises(InputError, match=f"q.json: .*{message}"):
        read_for_ledger(file, need_split=True)
    assert read_for_ledger(file).targets == ("ledger",)


def test_one_skill_never_stops_the_rest(tmp_path):
    manual = Skill(name="manual", description="d", path=tmp_path / "manual/S", manual_only=True)
    for name, content in {"good": rows(), "manual": rows(), "few": rows(["a"]), "bad": "["}.items():
        save(tmp_path / name / "queries.json", content)
    found = read(tmp_path, "good", manual, "few", "bad", "bare")
    assert found.targets == ("good",)
    assert {query.owner for query in found.queries} == {"good"}
    assert {query.owner for query in found.sibling_queries} == {"manual", "few"}
    reasons = {skipped.name: skipped.reason for skipped in found.skipped}
    for name, reason in [("manual", "automatic"), ("few", "too few"), ("bad", "not valid JSON")]:
        assert reason in reasons.pop(name)
    assert "draft-queries" in reasons.pop("bare")

    with pytest.raises(InputError, match=r"(?s)No skill is left.*few: .*bad: "):
        read(tmp_path, "few", "bad")
    assert "automatic loading off" in read(tmp_path, manual, focus="manual").warnings[0]
    assert "not valid JSON" in read(tmp_path, "good", "bad", focus="good").warnings[0]


def test_other_skills_positives_serve_as_negatives(tmp_path):
    save(tmp_path / "ledger/queries.json", rows(YES, []))
    save(tmp_path / "tax/queries.json", rows(NO, []))
    assert read(tmp_path, "ledger", "tax").targets == ("ledger", "tax")


def test_the_collections_file(tmp_path):
    save(tmp_path / "labels.json", routing("ledger", "tax"))
    assert read(tmp_path, "ledger", "tax", "bare").targets == ("ledger", "tax")
    for found in (
        read(tmp_path, "ledger", "tax", focus="tax"),
        read(tmp_path, "ledger", "tax", skills=["TAX"]),
    ):
        assert found.targets == ("tax",)
        assert (found.files[0].positive, found.files[0].negative) == (2, 2)
    with pytest.raises(InputError, match=r"no skill named 'taxx'.*Did you mean tax"):
        read(tmp_path, "ledger", "tax", skills=["taxx"])


def test_a_plugins_file_speaks_of_its_own_skills(tmp_path):
    skills = [
        Skill(name=name, description="d", path=tmp_path / plugin / "skills" / name / "SKILL.md")
        for plugin, name in [("money", "ledger"), ("money", "tax"), ("docs", "pdf")]
    ]
    save(tmp_path / "money/labels.json", [*routing("ledger", "tax"), {"q": "x", "skills": []}])
    assert read(tmp_path, *skills).queries[-1].forbidden == {"ledger", "tax"}


def test_a_yes_or_no_needs_one_skill(tmp_path):
    file = save(tmp_path / "mine.json", rows())
    with pytest.raises(InputError, match="does not say of which"):
        read(tmp_path, "ledger", "tax", file=file)
    assert read(tmp_path, "ledger", "tax", file=file, skills=["tax"]).targets == ("tax",)
    assert read(tmp_path, "ledger", file=file).targets == ("ledger",)


def test_a_folder_of_files_named_after_skills(tmp_path):
    save(tmp_path / "sets/ledger.json", rows())
    save(tmp_path / "sets/tax.json", rows(NO, YES))
    found = read(tmp_path, "ledger", "tax", focus="ledger", file=tmp_path / "sets")
    assert labels(found) == (sorted(YES), sorted(NO))


def test_a_file_copied_from_a_sibling(tmp_path):
    save(tmp_path / "ledger/queries.json", {"skill": "tax", "queries": rows()})
    with pytest.raises(InputError, match="lies with ledger, but says that it is for tax"):
        read(tmp_path, "ledger", "tax", focus="ledger")


@pytest.mark.parametrize(
    "name", ["ledger", "books:ledger", "books:accounts", "Accounts", "/ledger"]
)
def test_names_resolve(tmp_path, name):
    skill = Skill(name="ledger", description="d", path=tmp_path, folder="accounts", plugin="books")
    file = save(tmp_path / "q.json", routing(name))
    assert read(tmp_path, skill, file=file, need_split=False).queries[0].expected == {"ledger"}


def test_a_name_that_is_no_skill(tmp_path):
    file = save(tmp_path / "q.json", routing("ledger", "tax", "payroll"))
    with pytest.raises(InputError, match=r"\(row 5\): no skill is named 'payroll'.*--catalog"):
        read(tmp_path, "ledger", "tax", file=file)

    payroll = Skill(name="payroll", description="d", path=tmp_path / "elsewhere")
    assert read(tmp_path, "ledger", "tax", file=file, catalog=(payroll,)).warnings == ()

    broken = (Skipped(name="payroll", reason="no frontmatter"),)
    found = read(tmp_path, "ledger", "tax", file=file, skipped=broken)
    assert len(found.queries) == 4
    assert "cannot be read: 'payroll'" in found.warnings[0]

    alone = read(tmp_path, "ledger", focus="ledger", file=file)
    assert [query.forbidden for query in alone.queries[2:]] == [{"ledger"}] * 4
    assert "count as negatives for ledger: 'tax', 'payroll'" in alone.warnings[0]


def test_routing_duplicates(tmp_path):
    extra = {"query": "ledger 0", "forbidden_skills": ["tax"]}
    file = save(tmp_path / "q.json", [*routing("ledger", "tax"), extra])
    merged = read(tmp_path, "ledger", "tax", file=file).queries[0]
    assert (merged.expected, merged.forbidden) == ({"ledger"}, {"tax"})
    save(file, [*routing("ledger", "tax"), {"query": "ledger 0", "expected_skills": []}])
    with pytest.raises(InputError, match="other expected skills"):
        read(tmp_path, "ledger", "tax", file=file)


@pytest.mark.parametrize(
    ("path", "file", "targets", "queries"),
    [
        ("examples/ledger", None, 1, 20),
        ("examples/changelog", "queries/changelog.json", 1, 20),
        ("examples/toolkit", None, 5, 48),
        ("examples/toolkit/skills/database-guide", None, 1, 48),
        ("skills/optimize-description", None, 1, 20),
    ],
)
def test_the_examples(path, file, targets, queries):
    collection = read_collection(REPOSITORY / path)
    found = read_queries(collection, [REPOSITORY / file] if file else [], (), need_split=True)
    assert len(found.targets) == targets
    assert found.files[0].positive >= queries / 2
    assert len(found.queries) == queries
    assert (found.warnings, found.skipped) == ((), ())


def test_reading_loads_no_heavy_library():
    program = (
        "import sys, pathlib, optimizer.queries.read as q, optimizer.skills.discover as s\n"
        "q.read_queries(s.read_collection(pathlib.Path(sys.argv[1])), (), (), need_split=True)\n"
        "print(*{'numpy', 'sklearn', 'openpyxl'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, REPOSITORY / "examples/ledger"]
    assert subprocess.run(command, capture_output=True, check=True).stdout.strip() == b""
