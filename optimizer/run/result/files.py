"""Write a run's folder: the result, its reports, its diffs and its traces."""

from pathlib import Path

from optimizer.core.collection import Collection
from optimizer.core.result import Result
from optimizer.queries.write import drafted_text
from optimizer.report.evidence import diff_header
from optimizer.report.folder import DRAFTED, write_folder
from optimizer.run.inputs import Inputs
from optimizer.run.result.drafted import DraftedScores
from optimizer.run.result.rows import traces
from optimizer.run.work import Measured
from optimizer.skills.diff import render_diff


def write_run_folder(folder: Path, result: Result, inputs: Inputs, measured: Measured) -> None:
    files = _diffs(result, inputs.collection)
    if result.drafted:
        files[DRAFTED] = drafted_text(DraftedScores(measured, inputs.queries).queries)
    write_folder(result, folder, traces([measured.evaluator, *measured.others]), files)


def _diffs(result: Result, collection: Collection) -> dict[str, str]:
    diffs, root = {}, Path(result.root)
    if result.edits:
        header = diff_header(result, confirmed=True)
        diffs["proposed.diff"] = render_diff(collection, result.edits, root, header)
    if result.unconfirmed_edits:
        header = diff_header(result, confirmed=False)
        diffs["unconfirmed.diff"] = render_diff(collection, result.unconfirmed_edits, root, header)
    return diffs
