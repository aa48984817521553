"""Take the flags of skill-creator's `run_loop` and `run_eval`, and do what they promise."""

import shutil
import webbrowser
from dataclasses import replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optimizer.cli import console
from optimizer.cli.flags import FLAGS
from optimizer.cli.options import Options
from optimizer.core.errors import InputError
from optimizer.skills.layout import one_skill

if TYPE_CHECKING:
    from optimizer.core.result import Result
    from optimizer.core.spec import RunSpec

_OURS = {
    "eval_set": "queries",
    "skill_path": "path",
    "num_workers": "concurrency",
    "runs_per_query": "runs",
    "trigger_threshold": "threshold",
    "holdout": "validation",
    "max_iterations": "rewrites",
    "results_dir": "out",
}


def translate(options: Options, *, evaluating: bool) -> Options:
    """The same options, with skill-creator's flags turned into ours."""
    given = dict(options.given)
    spelled = {}
    for theirs, ours in _OURS.items():
        if theirs in given:
            spelled[ours] = FLAGS[theirs].flag
            if ours in given:
                name = FLAGS[ours].flag if ours in FLAGS else "PATH"
                raise InputError(f"{spelled[ours]} and {name} set the same thing; give only one.")
            given[ours] = _convert(theirs, given.pop(theirs))
    if given.get("report", "none") not in ("none", "auto"):
        from optimizer.report.folder import refuse_other_content

        refuse_other_content(Path(given["report"]), "html", "--report")
    if "eval_set" in options.given and "path" in given and "skills" not in given:
        given["path"] = one_skill(given["path"])
    if model := given.pop("model", None):
        given.setdefault("hosts", [f"claude-code:{model}"])
    description = given.pop("description", None)
    if description and evaluating:
        given["description"] = description
    elif description:
        given["candidates"] = [description, *given.get("candidates", ())]
    return replace(options, given=given, spelled=spelled)


def require_one_skill(spec: "RunSpec") -> None:
    """Its JSON speaks of one skill, and to find that out afterwards would waste the run."""
    folder = spec.path.is_dir() and not any(spec.path.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"))
    if folder and len(spec.skills) != 1:
        raise InputError(
            f"{spec.path} has no SKILL.md, and --eval-set reports on one skill. Name a skill's "
            "folder, or give --queries in place of --eval-set to work on a collection."
        )


def hand_back(options: Options, result: "Result") -> None:
    """Do what `--verbose`, `--results-dir` and `--report` ask for."""
    from optimizer.report.skill_creator import skill_creator_json
    from optimizer.report.text import visible_line

    if options.given.get("verbose"):
        for row in result.queries:
            mark = {True: "PASS", False: "FAIL", None: "UNANSWERED"}[row.passed]
            facts = f"rate={row.triggers}/{row.runs} expected={row.should_trigger}"
            console.notice(f"[{mark}] {facts}: {visible_line(row.query, 100)}")
    if result.folder is None:
        return
    folder, report = Path(result.folder), options.given.get("report", "none")
    if "results_dir" in options.given:
        (folder / "results.json").write_text(skill_creator_json(result), encoding="utf-8")
    page = (folder / "report.html").resolve()
    if report == "auto":
        if console.at_terminal():
            webbrowser.open(page.as_uri())
    elif report != "none" and Path(report).resolve() != page:
        Path(report).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(page, report)


def _convert(flag: str, value: Any) -> object:
    if flag == "max_iterations":
        if value < 1:
            raise InputError("--max-iterations should be at least 1: the original is the first.")
        return value - 1
    if flag == "results_dir":
        stamp = datetime.now().strftime("%Y-%m-%d_%H%M%S")
        folders = (value / (f"{stamp}-{number}" if number > 1 else stamp) for number in count(1))
        return next(folder for folder in folders if not folder.exists())
    return value
