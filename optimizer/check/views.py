"""A checkup as JSON, and as lines of plain text."""

from collections.abc import Iterator

from optimizer.check.checkup import Checkup
from optimizer.check.listings import OPENING_CHARS, Kept, View, opening
from optimizer.core.paths import shown
from optimizer.queries.rows import count

_NAME_COLUMNS = 40


def as_json(checkup: Checkup) -> dict[str, object]:
    return {
        "format_version": 1,
        "errors": checkup.count("error"),
        "warnings": checkup.count("warning"),
        "findings": [
            {**finding._asdict(), "file": shown(finding.file).as_posix()}
            for finding in checkup.findings
        ],
        "waived": checkup.waived,
        "overlaps": [pair._asdict() for pair in checkup.overlaps],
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
        "live": [
            {
                "host": sent.host,
                "version": sent.version,
                "entries": [{"name": name, "description": text} for name, text in sent.entries],
            }
            for sent in checkup.live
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
    """Each line with its style."""
    for part in (_findings, _overlaps, _listings, _live, _files_read):
        if lines := list(part(checkup)):
            yield from lines
            yield "", ""
    totals = ", ".join(count(checkup.count(kind), kind) for kind in ("error", "warning"))
    if checkup.waived:
        totals += f"; {checkup.waived:,} waived"
    yield f"Checked {count(len(checkup.skills), 'skill')}: {totals}.", "bold"


def _findings(checkup: Checkup) -> Iterator[tuple[str, str]]:
    errors_first = sorted(checkup.findings, key=lambda finding: finding.severity != "error")
    for path, line, severity, rule, message, remedy in errors_first:
        style = "red" if severity == "error" else "yellow"
        yield f"{shown(path)}:{line}: {severity}: {message} [{rule}]", style
        yield f"    {remedy}", ""


def _overlaps(checkup: Checkup) -> Iterator[tuple[str, str]]:
    if checkup.overlaps:
        yield "Descriptions that overlap most, and may take each other's requests", "bold"
    for similarity, (one, other), words in checkup.overlaps:
        yield f"{similarity:4.0%}  {one} and {other}: {', '.join(words)}", ""


def _listings(checkup: Checkup) -> Iterator[tuple[str, str]]:
    if checkup.skills:
        yield "What each listing keeps, and (in brackets) what the entry costs there", "bold"
        yield from ((line, "") for line in _table(checkup))
        yield from ((_legend(view), "dim") for view in checkup.views if view.unit)


def _live(checkup: Checkup) -> Iterator[tuple[str, str]]:
    for sent in checkup.live:
        program = f"{sent.host} {sent.version}" if sent.version else sent.host
        yield (
            f"What {program} really sends; the {checkup.views[0].label} column is from this",
            "bold",
        )
        for name, text in sent.entries:
            yield (f"- {name}: {' '.join(text.split())}" if text else f"- {name}"), ""
        if sent.hides_descriptions:
            yield "It lists names only, unless told otherwise: see --show-descriptions.", "yellow"


def _files_read(checkup: Checkup) -> Iterator[tuple[str, str]]:
    for collection in checkup.collections:
        for found in collection.maps:
            what = "Router map" if found.router else "Skill index"
            yield f"{what} in {shown(found.file)}: {count(len(found.routes), 'line')}", ""
    for file in checkup.query_files:
        yield f"Read {file.file}: {file.positive} should trigger, {file.negative} should not", ""
    for skipped in checkup.skipped:
        yield f"Skipped {skipped.name}: {skipped.reason}", "dim"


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
    return f"{view.label}: {budget} ({view.note})"
