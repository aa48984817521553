"""`--junit`: a run's gate as JUnit XML, with one test case for each skill."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from optimizer.core.change import ChangeReport
from optimizer.core.errors import InputError
from optimizer.core.result import Gate, QueryRow, Result
from optimizer.report import phrases
from optimizer.report.change import describe_fault, describe_move, verdict
from optimizer.report.text import visible, visible_line

_SUITE = "optimize-description"
_NO_SKILL = "(no skill should load)"
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


class _Mark(NamedTuple):
    """What a test case says. `system-out` is a pass."""

    skill: str
    kind: Literal["failure", "error", "skipped", "system-out"]
    message: str
    lines: tuple[str, ...] = ()


def write_junit(result: Result, file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(junit_xml(result), encoding="utf-8", newline="\n")
    except OSError as error:
        raise InputError(
            f"Cannot write {file}: {error.strerror}. Name another file with --junit; the runs are "
            "stored, and will not be paid for again."
        ) from None


def junit_xml(result: Result) -> str:
    marks = defaultdict[str, list[_Mark]](list)
    for mark in _marks(result):
        marks[mark.skill].append(mark)
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name=_SUITE)
    for skill, own in marks.items():
        kinds = {mark.kind for mark in own}
        kind = next(k for k in ("failure", "error", "system-out", "skipped") if k in kinds)
        case = ElementTree.SubElement(suite, "testcase", classname=_SUITE, name=visible_line(skill))
        message = "; ".join(visible_line(mark.message) for mark in own if mark.kind == kind)
        lines = [visible(line) for mark in own if mark.kind == kind for line in mark.lines]
        detail = ElementTree.SubElement(
            case, kind, {} if kind == "system-out" else {"message": message}
        )
        detail.text = "\n".join([message, *lines])
    counts = {"tests": ".", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for name, tag in counts.items():
        for element in (suites, suite):
            element.set(name, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", f"{result.spend.seconds:.2f}")
    ElementTree.indent(suites)
    text = _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(suites, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _marks(result: Result) -> Iterator[_Mark]:
    skills = result.change.skills if result.change else tuple(result.skills)
    if result.status != "finished":
        yield from (_Mark(skill, "error", result.stopped or result.headline) for skill in skills)
        return
    if result.change:
        yield from _of_change(result.change)
    if result.gate or not result.change:
        yield from _of_pass_rates(result, result.gate)


def _of_change(change: ChangeReport) -> Iterator[_Mark]:
    for skill in change.skills:
        if not any(row.skill == skill for row in change.rows):
            yield _Mark(skill, "skipped", f"Not edited since {change.baseline}")
    for row in change.rows:
        if row.skill in change.skills or row.change:
            yield _Mark(row.skill, "system-out" if row.after else "skipped", verdict(row, change))
    for fault in change.faults:
        lines = [
            f"{phrases.quoted(moved.query)}: {describe_move(moved)}"
            for moved in change.moved
            if moved.fails_gate and (moved.cause, moved.host) == (fault.skill, fault.host)
        ]
        details = (fault.detail,) if fault.kind == "unreadable" else tuple(lines)
        yield _Mark(fault.skill, "failure", describe_fault(fault), details)


def _below_the_gate(
    rows: dict[tuple[str, str], list[QueryRow]], gate: Gate
) -> set[tuple[str, str]]:
    shares = {key: sum(bool(row.passed) for row in own) / len(own) for key, own in rows.items()}
    below = {key for key, share in shares.items() if share < gate.least}
    if shares and not (below or gate.unreadable or gate.not_shown):
        return {min(shares, key=shares.__getitem__)}  # a query can count for several skills
    return below


def _of_pass_rates(result: Result, gate: Gate | None) -> Iterator[_Mark]:
    """The gate is on all queries together. Where it fails, the skills below its rate do."""
    rows = defaultdict[tuple[str, str], list[QueryRow]](list)
    for row in result.queries:
        rows[row.skill or _NO_SKILL, row.host].append(row)
    faulty = set[tuple[str, str]]()
    if gate and not gate.passed:
        faulty = _below_the_gate(rows, gate)
        for skill in gate.not_shown:
            yield _Mark(skill, "failure", "An agent does not list it as it is written")
    for (skill, host), own in rows.items():
        failing = [row for row in own if not row.passed]
        message = f"{len(own) - len(failing)} of {phrases.queries(len(own))} pass on {host}"
        lines = tuple(
            f"{'No answer' if row.passed is None else 'Fails'}: {phrases.quoted(row.query)}"
            for row in failing
        )
        if gate and (skill, host) in faulty:
            message += f", and the gate asks for {phrases.percent(gate.least)}"
            yield _Mark(skill, "failure", message, lines)
        elif skill != _NO_SKILL:
            yield _Mark(skill, "system-out", message, lines)
    for skipped in result.skipped:
        fails = gate is not None and skipped.name in gate.unreadable
        yield _Mark(skipped.name, "failure" if fails else "skipped", skipped.reason)
