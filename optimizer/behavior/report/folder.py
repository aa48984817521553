"""Write an iteration's folder, in our dialect or in the one that skill-creator's viewer reads."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from optimizer.behavior.records import Arm, ArmSummary, BehaviorResult, CaseRun, Summary
from optimizer.behavior.report.sections import render_report
from optimizer.behavior.scripted import RunOutput
from optimizer.behavior.workspace import on_disk
from optimizer.report.folder import write_text, writing_in

_MEASURES = ("pass_rate", "time_seconds", "tokens")


def write_iteration(
    result: BehaviorResult, folder: Path, outputs: Sequence[RunOutput], *, skill_creator: bool
) -> None:
    """`outputs` match `result.case_runs`."""
    dialect = _SkillCreator(result) if skill_creator else _Dialect(result)
    runs = result.case_runs
    with writing_in(folder):
        for run, output in zip(runs, outputs, strict=True):
            _write_run(folder / on_disk(run.folder or ""), run, output, dialect)
        for name, content in dialect.files(runs).items():
            _write_json(folder / on_disk(name), content)
        write_text(folder / "report.html", render_report(result))
        write_text(folder / "result.json", result.to_json())  # last: it marks a whole iteration


class _Dialect:
    def __init__(self, result: BehaviorResult) -> None:
        self.result = result
        self.names = {case.id: case.name for case in result.cases}

    @staticmethod
    def arm(arm: Arm) -> str:
        return arm

    @staticmethod
    def further_run(arm_folder: str, number: int) -> str:
        return f"{arm_folder}/run-{number}"

    def eval_id(self, case: str) -> int | str:
        numbered = all(name.isdecimal() and str(int(name)) == name for name in self.names)
        return int(case) if numbered else case

    def assertions(self, run: CaseRun) -> dict[str, Any]:
        return {"assertion_results": _assertion_rows(run)}

    def arm_summary(self, summary: ArmSummary) -> dict[str, Any]:
        return summary.model_dump()

    def delta(self, summary: Summary) -> dict[str, Any]:
        return summary.delta.model_dump()

    def feedback(self) -> dict[str, Any]:
        return dict.fromkeys(self.names, "")

    def files(self, runs: Sequence[CaseRun]) -> dict[str, object]:
        return {"benchmark.json": self._benchmark(runs), "feedback.json": self.feedback()}

    def _run_summary(self, summary: Summary) -> dict[str, Any]:
        return {
            self.arm("with_change"): self.arm_summary(summary.change),
            self.arm(self.result.baseline_arm): self.arm_summary(summary.baseline),
            "delta": self.delta(summary),
        }

    def _benchmark(self, runs: Sequence[CaseRun]) -> dict[str, Any]:
        result = self.result
        assert result.summary is not None
        difference = result.summary.difference
        return {
            "metadata": {
                "skill_name": result.subject,
                "baseline": result.baseline,
                "status": result.status,
                "timestamp": result.started_at and result.started_at.isoformat("T", "seconds"),
                "evals_run": [self.eval_id(case) for case in self.names],
                "runs_per_configuration": max((run.number for run in runs), default=0),
            },
            "run_summary": self._run_summary(result.summary),
            "difference": difference and difference.model_dump(),
            "hosts": {host: self._run_summary(found) for host, found in result.hosts.items()},
            "runs": [self._benchmark_row(run) for run in runs if self._is_listed(run)],
            "notes": [result.headline, *(finding.sentence for finding in result.findings)],
        }

    def _is_listed(self, run: CaseRun) -> bool:
        return True

    def _benchmark_row(self, run: CaseRun) -> dict[str, Any]:
        return {
            "eval_id": self.eval_id(run.case),
            "eval_name": self.names[run.case],
            "configuration": self.arm(run.arm),
            "host": run.host,
            "run_number": run.number,
            "folder": run.folder,
            "result": {**_tally(run), "time_seconds": run.seconds, "tokens": run.total_tokens},
            **self.assertions(run),
        }


class _SkillCreator(_Dialect):
    """Its viewer shows an unknown as a failure or a zero, so unknowns are kept out of its way."""

    @staticmethod
    def arm(arm: Arm) -> str:
        return "with_skill" if arm == "with_change" else "without_skill"

    @staticmethod
    def further_run(arm_folder: str, number: int) -> str:
        return f"{arm_folder}-run-{number}"  # the viewer never looks inside a run's folder

    def assertions(self, run: CaseRun) -> dict[str, Any]:
        rows = _assertion_rows(run)
        return {
            "expectations": [row for row in rows if row["passed"] is not None],
            "not_graded": [row for row in rows if row["passed"] is None],
        }

    def arm_summary(self, summary: ArmSummary) -> dict[str, Any]:
        fields = summary.model_dump()
        for name in _MEASURES:
            spread = {**fields[name], "stddev": fields[name]["stddev"] or 0}
            fields[name] = None if spread["mean"] is None else spread
        return fields

    def delta(self, summary: Summary) -> dict[str, Any]:
        gains = {name: getattr(summary.delta, name) for name in _MEASURES}
        return {
            name: None if gain is None else f"{gain:+.{digits}f}"
            for (name, gain), digits in zip(gains.items(), (2, 1, 0), strict=True)
        }

    def feedback(self) -> dict[str, Any]:
        return {"reviews": [], "status": "in_progress"}

    def files(self, runs: Sequence[CaseRun]) -> dict[str, object]:
        metadata: dict[str, object] = {
            f"{case.id}/eval_metadata.json": {
                "eval_id": self.eval_id(case.id),
                "eval_name": case.name,
                "prompt": case.prompt,
                "assertions": [assertion.text for assertion in case.assertions],
            }
            for case in self.result.cases
        }
        return super().files(runs) | metadata

    def _is_listed(self, run: CaseRun) -> bool:
        return run.pass_rate() is not None


def with_folders(runs: Sequence[CaseRun], *, skill_creator: bool) -> tuple[CaseRun, ...]:
    """Each arm's first answered run has the arm's own folder. The rest are numbered from 2."""
    dialect = _SkillCreator if skill_creator else _Dialect
    placed, taken = list(runs), Counter[str]()
    for index, run in sorted(enumerate(runs), key=lambda found: not found[1].answered):
        folder = f"{run.case}/{dialect.arm(run.arm)}"
        taken[folder] += 1
        if taken[folder] > 1:
            folder = dialect.further_run(folder, taken[folder])
        placed[index] = run.model_copy(update={"folder": folder})
    return tuple(placed)


def _write_run(folder: Path, run: CaseRun, output: RunOutput, dialect: _Dialect) -> None:
    outputs = folder / "outputs"
    outputs.mkdir(parents=True, exist_ok=True)
    output.outputs.write(outputs)
    if run.error is None:
        names = ("response.md" if n == 1 else f"response-{n}.md" for n in count(1))
        write_text(
            next(outputs / name for name in names if not (outputs / name).exists()), run.reply
        )
    if output.observation.trace:
        write_text(folder / "trace.txt", output.observation.trace)
    timing = {"total_tokens": run.total_tokens, "duration_ms": run.duration_ms}
    _write_json(folder / "timing.json", timing)
    about = run.model_dump(include={"host", "number", "error", "limits", "triggered"})
    _write_json(
        folder / "grading.json", {**dialect.assertions(run), "summary": _tally(run), **about}
    )


def _assertion_rows(run: CaseRun) -> list[dict[str, Any]]:
    return [{"text": g.text, "passed": g.passed, **g.model_dump()} for g in run.grades]


def _tally(run: CaseRun) -> dict[str, Any]:
    passes = run.passes()
    return {
        "passed": sum(passes),
        "failed": len(passes) - sum(passes),
        "total": len(passes),
        "pass_rate": run.pass_rate(),
        "errors": sum(grade.outcome == "error" for grade in run.grades),
        "ungraded": sum(grade.outcome == "ungraded" for grade in run.grades),
    }


def _write_json(file: Path, content: object) -> None:
    file.parent.mkdir(exist_ok=True)
    write_text(file, json.dumps(content, indent=2) + "\n")
