import json

import pytest

from optimizer.core.errors import InputError
from optimizer.core.result import Result, Trace
from optimizer.report.folder import write_folder
from optimizer.run.folders import new_run_folder
from tests.support.results import ACTING_CHARACTERS, HOSTILE, sample_result, sample_traces

DIFF = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-\ufeffalt\r\n+neu: Überweisung\r\n"


def test_the_folder_holds_the_record_and_the_exact_diff(tmp_path):
    result, folder = sample_result(), tmp_path / "new" / "run"
    traces = sample_traces(result)
    write_folder(result, folder, traces, {"proposed.diff": DIFF})

    names = {"result.json", "proposed.diff", "summary.md", "report.html", "traces"}
    assert {file.name for file in folder.iterdir()} == names
    assert (folder / "proposed.diff").read_bytes() == DIFF.encode()
    assert Result.model_validate_json((folder / "result.json").read_bytes()) == result
    for name, trace in traces.items():
        assert Trace.model_validate_json((folder / name).read_bytes()) == trace


def test_a_reused_folder_loses_our_stale_files_and_nothing_else(tmp_path):
    first = sample_result(queries=10)
    first = first.model_copy(update={"unconfirmed_edits": first.edits})
    diffs = {"proposed.diff": DIFF, "unconfirmed.diff": DIFF}
    write_folder(first, tmp_path, sample_traces(first, HOSTILE), diffs)
    for name in ("mine.diff", "traces/mine.json", "traces/notes.txt"):
        (tmp_path / name).write_text('{"query": "mine"}', encoding="utf-8")

    second = sample_result(queries=1, verdict="unchanged", edits=())
    write_folder(second, tmp_path, sample_traces(second), {})

    assert [file.name for file in tmp_path.glob("*.diff")] == ["mine.diff"]
    left = {file.name for file in (tmp_path / "traces").iterdir()}
    assert left == {"ledger-0.json", "mine.json", "notes.txt"}


@pytest.mark.parametrize("after_a_run", [False, True])
@pytest.mark.parametrize("name", ["summary.md", "proposed.diff", "result.json", "report.html"])
def test_a_file_that_no_run_wrote_is_never_replaced(tmp_path, name, after_a_run):
    result = sample_result(queries=1, verdict="unchanged", edits=())
    if after_a_run:
        write_folder(result, tmp_path, {}, {})
    (tmp_path / name).write_text('{"mine": 1}', encoding="utf-8")
    for write in (
        lambda: new_run_folder(tmp_path, "ledger"),
        lambda: write_folder(result, tmp_path, {}, {}),
    ):
        with pytest.raises(InputError, match=f"{name}.* no earlier run wrote"):
            write()
    assert (tmp_path / name).read_text(encoding="utf-8") == '{"mine": 1}'


def test_a_trace_keeps_any_text_that_a_host_sent(tmp_path):
    result = sample_result(queries=1)
    write_folder(result, tmp_path, sample_traces(result, HOSTILE), {})
    text = (tmp_path / "traces/ledger-0.json").read_text(encoding="utf-8")
    assert json.loads(text)["runs"][0]["observation"]["reply"].endswith(HOSTILE)
    assert not set(text) & set(ACTING_CHARACTERS)


def test_a_folder_that_cannot_be_written_is_one_message(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"Cannot write .*file.*--out"):
        write_folder(sample_result(), tmp_path / "file", {}, {})
