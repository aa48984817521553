import json

import pytest

from optimizer.behavior.cases import read_cases
from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_CASES
from tests.support.behavior import contains, write


@pytest.fixture
def read(tmp_path):
    def read(data, encoding="utf-8"):
        file = tmp_path / "skill" / "evals" / "evals.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(data if isinstance(data, str) else json.dumps(data), encoding=encoding)
        return read_cases(file, tmp_path / "skill")

    return read


def one(**fields):
    return {"evals": [{"id": 1, "prompt": "Do it", **fields}]}


@pytest.mark.parametrize(
    "data",
    [
        {"skill_name": "ledger", **one(expected_output="Done", expectations=["It is done"])},
        one(expected_output="Done", assertions=["It is done"], files=[]),
        one(expectedOutput="Done", Assertions=["", None, " It is done "], files=None),
        one(expected_output="Done", assertions=["It is done"], expectations=["It is done"]),
        one(expected_output="Done", assertions=[{"id": "a", "text": "It is done", "type": "soft"}]),
        one(expected_output="Done", assertions=[{"name": "done", "check": "It is done"}]),
        one(expected_output="Done", assertions=[{"check": "It is done", "category": "form"}]),
        [{"prompt": "Do it", "expected_output": "Done", "assertions": "It is done"}, {}],
    ],
)
def test_dialects_and_spellings_read_alike(read, data):
    found = read(data)
    (case,) = found.cases
    assert (case.id, case.prompt, case.expected_output) == ("1", "Do it", "Done")
    assert [(each.type, each.text) for each in case.assertions] == [("sentence", "It is done")]
    assert not found.warnings


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(read, encoding):
    text = json.dumps(one(prompt="Grüße, 世界"), ensure_ascii=False)
    assert read(text, encoding).cases[0].prompt == "Grüße, 世界"


def test_a_misspelt_key_is_named(read):
    assert "asertions" in read(one(asertions=["It is done"])).warnings[0]


@pytest.mark.parametrize(
    "fields",
    [{"files": ["gone.csv"]}, {"prompt": ""}, {"assertions": [{"type": "llm", "value": "Kind"}]}],
)
def test_a_case_that_cannot_be_run_is_left_out_and_counted(read, fields):
    found = read([{"prompt": "One"}, {"prompt": "Two", **fields}])
    assert [case.prompt for case in found.cases] == ["One"]
    assert "Left out 1 of 2 cases" in found.warnings[0] and "case 2" in found.left_out[0]


def test_a_slip_in_an_assertion_is_still_an_error(read):
    slip = {"prompt": "Two", "assertions": [{"type": "contians", "value": "a"}]}
    with pytest.raises(InputError, match="contians"):
        read([{"prompt": "One"}, slip])


def test_assertions_with_one_text_stay_apart(read):
    (case,) = read(one(assertions=[contains("a", text="Good"), contains("b", text="Good")])).cases
    assert [each.text for each in case.assertions] == ["Good", "Good (2)"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('{"evals": [', "not valid JSON"),
        ({"evals": []}, "no cases"),
        ({"cases": [{"prompt": "Do it"}]}, "no cases"),
        ({"evals": ["Do it"]}, "not an object"),
        ({"evals": [{"prompt": "a"}] * (MAX_CASES + 1)}, "limit"),
        (one(prompt=" "), 'no "prompt"'),
        ([{"id": "A", "prompt": "a"}, {"id": "a", "prompt": "b"}], "earlier case"),
        *[(one(id=bad), "folder") for bad in ("../x", "/x", "a\\b", "..", "", [1], "result.json")],
        *[(one(files=[bad]), "relative") for bad in ("../x", "/x", "C:\\x", "a/../../x", ".")],
        (one(files=["missing.csv"]), "neither"),
        (one(files=["evals/evals.json"]), "show the agent the assertions"),
        (one(files=["evals"]), "show the agent the assertions"),
        (one(files=[{"path": "a"}]), "must list paths"),
        (one(assertions=[3]), "write a sentence"),
        (one(assertions=[{"type": "contans", "value": "a"}]), "'contans' is not known"),
        (one(assertions=[{"type": "contains", "text": "a"}]), 'needs a "value"'),
        (one(assertions=[contains("")]), "'value' is wrong"),
        (one(assertions=[contains("a", ignorecase=True)]), "'ignorecase' is not known"),
        (one(assertions=[contains("a", signal="style")]), "'signal' is wrong"),
        (one(assertions=[contains("a", file="../a")]), "relative"),
        (one(assertions=[{"type": "regex", "value": "(a"}]), "regular expression"),
        (one(assertions=[{"type": "regex", "value": "(a{9999}){9999}"}]), "too large"),
        (one(assertions=[{"type": "regex", "value": "(" * 30 + "a" + ")+b" * 30}]), "too large"),
        (one(assertions=[{"type": "regex", "value": "(?L)(?u)a"}]), "regular expression"),
        (one(files=["a" * 5000]), "neither"),
        (one(assertions=[{"type": "row_count", "value": 3}]), 'needs a "file"'),
        (one(assertions=[{"type": "row_count", "file": "a", "min": 3, "max": 2}]), "range"),
        (one(assertions=[{"type": "command", "value": "a | b"}]), "without a shell"),
    ],
)
def test_a_bad_file_gets_one_message(read, data, cause):
    with pytest.raises(InputError, match=r"evals\.json") as raised:
        read(data)
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("entry", "prompt", "place"),
    [
        ("evals/files/data/a.csv", "Sum data/a.csv", "data/a.csv"),
        ("evals\\files\\data\\a.csv", "Sum it", "data/a.csv"),
        ("files/data/a.csv", "Sum it", "data/a.csv"),
        ("data/a.csv", "Sum it", "data/a.csv"),
        ("evals/files/data", "Sum the data", "data/a.csv"),
        ("evals/files/data/a.csv", "Sum evals/files/data/a.csv", "evals/files/data/a.csv"),
    ],
)
def test_where_inputs_are_put(read, tmp_path, entry, prompt, place):
    source = write(tmp_path / "skill/evals/files/data/a.csv", "1")
    assert read(one(prompt=prompt, files=[entry])).cases[0].inputs == {place: source}


def test_an_input_cannot_be_a_link_out_of_its_folder(read, tmp_path):
    folder = write(tmp_path / "skill/evals/files/a.csv", "1").parent
    (folder / "b.csv").symlink_to(write(tmp_path / "private.csv", "2"))
    for entry in ("evals/files/b.csv", "evals/files"):
        with pytest.raises(InputError, match="link that leaves"):
            read(one(files=[entry]))
