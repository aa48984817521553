"""A checkup as JSON, and as lines of plain text."""

from collections.abc import Iterator

from optimizer.check.checkup import Checkup
from optimizer.check.listings import OPENING_CHARS, Kept, View, opening
from optimizer.queries.place import shown
from optimizer.queries.rows import count

_NAME_COLUMNS = 40
_NOTES = {
    "claude-code": "models with a window of 1M tokens",
    "claude-code-200k": "models with a window of 200k tokens",
    "codex": "with descriptions switched on; by default Codex 0.177 lists names only",
}


def as_json(checkup: Checkup) -> dict[str, object]:
    return {
        "format_version": 1,
        "errors": checkup.count("error"),
        "warnings": checkup.count("warning"),
        "findings": [
            {**finding._asdict(), "file": shown(finding.file).as_posix()}
            for finding in checkup.findings
        ],
        "listings": [
            {"host": view.label, "budget": view.budget, "unit": view.unit} for view in checkup.views
        ],
        "skills": [
            {
                "name": skill.name,
                "file": shown(skill.path).as_posix(),
                "chars": len(skill.description),
                "opening": opening(skill),
                "listings": {label: each._asdict() for label, each in kept.items()},
            }
            for skill, kept in checkup.skills
        ],
        "maps": [
            {
                "file": shown(found.file).as_posix(),
                "router": found.router,
                "routes": [route.model_dump(exclude={"slot"}) for route in found.routes],
                "left_out": found.left_out,
            }
            for collection in checkup.collections
            for found in collection.maps
        ],
        "query_files": [file.model_dump() for file in checkup.query_files],
        "skipped": [skipped.model_dump() for skipped in checkup.skipped],
    }


def as_lines(checkup: Checkup) -> Iterator[tuple[str, str]]:
    """Each line with its style. Findings come last, where a long output leaves them in sight."""
    if checkup.skills:
        yield "What each listing keeps, and (in brackets) what the entry costs there", "bold"
        yield from ((line, "") for line in _table(checkup))
        yield from ((_legend(view), "dim") for view in checkup.views if view.unit)
        yield "", ""
    for collection in checkup.collections:
        for found in collection.maps:
            what = "Router map" if found.router else "Skill index"
            yield f"{what} in {shown(found.file)}: {count(len(found.routes), 'line')}", ""
    for file in checkup.query_files:
        yield f"Read {file.file}: {file.positive} should trigger, {file.negative} should not", ""
    for skipped in checkup.skipped:
        yield f"Skipped {skipped.name}: {skipped.reason}", "dim"
    for path, line, severity, rule, message, remedy in checkup.findings:
        style = "red" if severity == "error" else "yellow"
        yield f"{shown(path)}:{line}: {severity}: {message} [{rule}]", style
        yield f"    {remedy}", ""
    totals = ", ".join(count(checkup.count(kind), kind) for kind in ("error", "warning"))
    yield f"Checked {count(len(checkup.skills), 'skill')}: {totals}.", "bold"


def _table(checkup: Checkup) -> Iterator[str]:
    labels = [view.label for view in checkup.views]
    rows = [["skill", "chars", *labels, f"first {OPENING_CHARS} characters"]]
    rows += [
        [skill.name, str(len(skill.description)), *map(_cell, kept.values()), opening(skill)]
        for skill, kept in checkup.skills
    ]
    widths = [min(_NAME_COLUMNS, max(map(len, column))) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def _cell(kept: Kept) -> str:
    words = {
        "whole": "whole",
        "cut": f"first {kept.chars}",
        "hidden": "name only",
        "not_listed": "not listed",
    }
    return words[kept.state] + (f" ({kept.cost})" if kept.cost else "")


def _legend(view: View) -> str:
    if not view.built_ins:
        return f"{view.label}: {view.budget:,} {view.unit}"
    budget = f"{view.budget:,} {view.unit}, shared with its built-in skills"
    return f"{view.label}: {budget} ({_NOTES[view.label]})"
