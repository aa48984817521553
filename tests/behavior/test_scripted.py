import pytest

from optimizer.behavior import scripted, workspace
from optimizer.behavior.assertions import read_assertion
from optimizer.behavior.scripted import RunOutput, grade_scripted
from optimizer.behavior.workspace import Outputs, collect_outputs, digests, new_workspace
from optimizer.core.observation import Observation
from tests.support.behavior import write

FILES = {
    "out/rows.csv": b'name;note\r\na;"two\r\nlines"\r\n\r\nb;x\r\n',
    "rows.json": b"[1, 2, 3]",
    "nan.json": b"[NaN]",
    "notes.txt": b"first\r\nsecond\r\n",
    "chart.png": b"\x89PNG\0hidden",
}


@pytest.fixture
def work(tmp_path):
    inputs = {name: write(tmp_path / name, "given") for name in ("kept.txt", "gone.txt")}
    outputs = Outputs("Run it with --Keep 3.", FILES, deleted=("gone.txt",), omitted=("big.csv",))
    observation = Observation(tools=("Read", "Skill", "Write"), loaded=("kit:router", "ledger"))
    return RunOutput(observation, inputs, outputs)


@pytest.mark.parametrize(
    ("kind", "value", "more", "outcome"),
    [
        ("contains", "--Keep 3.", {}, "pass"),
        ("contains", "--keep", {}, "fail"),
        ("Contains", "--keep", {"ignore_case": True}, "pass"),
        ("contains", 3, {}, "pass"),
        ("contains", "second", {}, "pass"),
        ("contains", "given", {}, "fail"),
        ("contains", "hidden", {}, "fail"),
        ("contains", "given", {"file": "kept.txt"}, "pass"),
        ("contains", "--Keep", {"file": "*.txt"}, "fail"),
        ("contains", ["first", "third"], {}, "fail"),
        ("contains", "a", {"file": "big.csv"}, "error"),
        ("not_contains", ["third", "fourth"], {}, "pass"),
        ("not-contains", ["third", "first"], {}, "fail"),
        ("not_contains", "a", {"file": "absent.txt"}, "fail"),
        ("regex", "^first$", {}, "pass"),
        ("regex", r"--Keep \d\d", {}, "fail"),
        ("regex", r"(\w+ ){2}[(+]?\(?[\s\S]{0,90000}\.", {}, "pass"),
        ("not_regex", r"--Keep \d", {}, "fail"),
        ("file_exists", "out/*.csv", {}, "pass"),
        ("file_exists", "out", {}, "pass"),
        ("file_exists", "kept.txt", {}, "pass"),
        ("file_exists", "gone.txt", {}, "fail"),
        ("not_file_exists", "gone.txt", {}, "pass"),
        ("valid_json", "rows.json", {}, "pass"),
        ("valid_json", None, {"file": "nan.json"}, "fail"),
        ("valid_json", "absent.json", {}, "fail"),
        ("valid_json", None, {}, "fail"),
        ("row_count", 2, {"file": "out/rows.csv"}, "pass"),
        ("row_count", "2", {"file": "rows.json"}, "fail"),
        ("row_count", None, {"file": "notes.txt", "min": 2}, "pass"),
        ("row_count", None, {"file": "notes.txt", "max": 1}, "fail"),
        ("row_count", 0, {"file": "absent.csv"}, "fail"),
        ("row_count", 1, {"file": "chart.png"}, "error"),
        ("tool_used", ["read", "write"], {}, "pass"),
        ("tool_used", ["Write", "Read"], {}, "fail"),
        ("not_tool_used", "Bash", {}, "pass"),
        ("skill_used", ["router", "ledger"], {}, "pass"),
        ("skill_used", ["ledger", "router"], {}, "fail"),
        ("not_skill_used", "ledger", {}, "fail"),
    ],
)
def test_each_type(work, kind, value, more, outcome):
    grade = grade_scripted(read_assertion({"type": kind, "value": value, **more}, "here"), work)
    assert grade.outcome == outcome
    assert grade.evidence and grade.text


def test_a_fenced_reply_is_json():
    work = RunOutput(Observation(), {}, Outputs('```json\n{"a": 1}\n```\n'))
    assert grade_scripted(read_assertion({"type": "valid_json"}, "here"), work).passed


def test_a_pattern_that_would_never_end_is_an_error(monkeypatch):
    monkeypatch.setattr(scripted, "REGEX_SECONDS", 0.05)
    assertion = read_assertion({"type": "not_regex", "value": "^(a|aa)+$"}, "here")
    grade = grade_scripted(assertion, RunOutput(Observation(), {}, Outputs("a" * 200 + "!")))
    assert grade.outcome == "error" and "nested repeats" in grade.evidence


def test_outputs_are_what_changed_and_rebuild_the_workspace(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_OUTPUT_BYTES", 100)
    inputs = {name: write(tmp_path / name, name) for name in ("same", "edited", "deleted")}
    inputs["edited"].chmod(0o444)
    with new_workspace(inputs) as folder:
        write(folder / "edited", "new")
        (folder / "deleted").unlink()
        write(folder / "bin/run", "#!/bin/sh").chmod(0o755)
        write(folder / "big", "x" * 101)
        (folder / "link").symlink_to(write(tmp_path / "private", "private"))
        outputs = Outputs.loads(collect_outputs("Done.", folder, digests(inputs)).dumps())
    assert not folder.exists()
    assert outputs == Outputs(
        "Done.",
        {"edited": b"new", "bin/run": b"#!/bin/sh"},
        executable=("bin/run",),
        deleted=("deleted",),
        omitted=("big", "link"),
    )
    with new_workspace(inputs, outputs) as folder:
        assert sorted(path.name for path in folder.iterdir()) == ["bin", "edited", "same"]
        assert (folder / "bin/run").stat().st_mode & 0o100
