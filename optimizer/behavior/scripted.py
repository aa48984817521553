"""Grade the assertions that need no model and no other program."""

import csv
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

import regex

from optimizer.behavior.records import Assertion, Grade
from optimizer.behavior.workspace import InputFiles, Outputs, as_text
from optimizer.core.observation import Observation
from optimizer.core.redact import redact

REGEX_SECONDS = 1.0
_CONTEXT_CHARS = 60
_Verdict = tuple[bool, str]


class _UndecidedError(Exception):
    """The output neither meets the assertion nor breaks it."""


@dataclass(frozen=True)
class RunOutput:
    """All that an answered run produced."""

    observation: Observation
    inputs: InputFiles
    outputs: Outputs

    @cached_property
    def texts(self) -> dict[str, str]:
        """The reply and the text files written, by where they are."""
        texts = {"the reply": self.outputs.reply}
        for name, data in self.outputs.written.items():
            if (text := as_text(data)) is not None:
                texts[f"the file {name}"] = text
        return texts

    def find(self, pattern: str) -> list[str]:
        """The files in the finished workspace that a path or a glob names."""
        names = [*self.outputs.written, *self.outputs.omitted, *self.outputs.untouched(self.inputs)]
        return [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]

    def read(self, name: str) -> str:
        if name in self.outputs.omitted:
            raise _UndecidedError(f"{name} was not kept: it is a link, or past the size limits")
        data = self.outputs.written.get(name)
        data = self.inputs[name].read_bytes() if data is None else data
        return data.decode("utf-8-sig", errors="replace")


def graded(assertion: Assertion, passed: bool | None, evidence: str) -> Grade:
    """`passed` is None where the grading itself failed."""
    return Grade(
        text=assertion.text,
        signal=assertion.signal,
        outcome="error" if passed is None else "pass" if passed else "fail",
        evidence=redact(evidence),
    )


def grade_scripted(assertion: Assertion, output: RunOutput) -> Grade:
    try:
        return graded(assertion, *_CHECKS[assertion.type](assertion, output))
    except _UndecidedError as error:
        return graded(assertion, None, str(error))


def _all_or_none(assertion: Assertion, found: list[_Verdict]) -> _Verdict:
    """Every value must be found or, if the assertion is negated, none."""
    against = [evidence for is_there, evidence in found if is_there == assertion.negated]
    return not against, "; ".join(against or [evidence for _, evidence in found])


def _search(assertion: Assertion, output: RunOutput) -> _Verdict:
    texts = output.texts
    if assertion.file:
        texts = {f"the file {name}": output.read(name) for name in output.find(assertion.file)}
        if not texts:
            return False, f"there is no file {assertion.file}"
    flags = regex.MULTILINE | (regex.IGNORECASE if assertion.ignore_case else 0)

    def search(value: str) -> _Verdict:
        pattern = value if assertion.type == "regex" else regex.escape(value)
        for place, text in texts.items():
            text = text.replace("\r\n", "\n")
            try:
                match = regex.search(pattern, text, flags, timeout=REGEX_SECONDS, concurrent=True)
            except (TimeoutError, MemoryError):
                raise _UndecidedError(
                    f"the pattern took over {REGEX_SECONDS:g} s on {place}; "
                    "rewrite it without nested repeats"
                ) from None
            if match:
                start = max(0, match.start() - _CONTEXT_CHARS)
                end = min(match.end(), match.start() + 4 * _CONTEXT_CHARS) + _CONTEXT_CHARS
                return True, f"in {place}: {' '.join(text[start:end].split())}"
        return False, f'"{value}" is not in {assertion.file or "the reply or any file written"}'

    return _all_or_none(assertion, [search(value) for value in assertion.values])


def _file_exists(assertion: Assertion, output: RunOutput) -> _Verdict:
    def exists(pattern: str) -> _Verdict:
        names = output.find(pattern) or output.find(f"{pattern}/*")
        return bool(names), f"found {names[0]}" if names else f"there is no file {pattern}"

    return _all_or_none(assertion, [exists(value) for value in assertion.values])


def _load_json(text: str) -> object:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    try:
        return json.loads(text, parse_constant=refuse)
    except RecursionError:
        raise _UndecidedError("the JSON is nested too deeply to read") from None


def _valid_json(assertion: Assertion, output: RunOutput) -> _Verdict:
    texts: dict[str, str] = {}
    for pattern in assertion.values:
        if not (names := output.find(pattern)):
            return False, f"there is no file {pattern}"
        texts |= {name: output.read(name) for name in names}
    if not texts:
        reply = output.outputs.reply.strip()
        fenced = regex.fullmatch(r"(?s)```\w*\r?\n(.*)```", reply)
        texts = {"the reply": fenced[1] if fenced else reply}
    for place, text in texts.items():
        try:
            _load_json(text)
        except ValueError as error:
            return False, f"{place} is not valid JSON: {error}"
    return True, f"{', '.join(texts)} parsed as JSON"


def _count_rows(name: str, text: str) -> int:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix == ".json":
        rows = _load_json(text)
        if not isinstance(rows, list):
            raise ValueError("it is not a JSON array")
        return len(rows)
    if suffix in (".csv", ".tsv"):
        delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
        table = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        return max(0, sum(any(cell.strip() for cell in row) for row in table) - 1)
    return sum(bool(line.strip()) for line in text.split("\n"))


def _row_count(assertion: Assertion, output: RunOutput) -> _Verdict:
    found = []
    for name in output.find(assertion.file or ""):
        text = output.read(name)
        if "\0" in text:
            raise _UndecidedError(f"{name} is not text; count its rows with a command")
        try:
            count = _count_rows(name, text)
        except ValueError as error:
            return False, f"{name} has no rows to count: {error}"
        except csv.Error as error:
            raise _UndecidedError(f"{name} could not be read: {error}") from None
        most = count if assertion.max_rows is None else assertion.max_rows
        found.append((assertion.min_rows <= count <= most, f"{name} has {count} rows"))
    return _all_or_none(assertion, found or [(False, f"there is no file {assertion.file}")])


def same_name(wanted: str, called: str) -> bool:
    """Agents differ in letter case, and put a plugin's name before its skills'."""
    wanted, called = wanted.casefold(), called.casefold()
    return wanted == called or called.endswith(f":{wanted}") or wanted.endswith(f":{called}")


def _used(assertion: Assertion, output: RunOutput) -> _Verdict:
    tools = assertion.type == "tool_used"
    calls = output.observation.tools if tools else output.observation.loaded
    evidence = f"{'tools used' if tools else 'skills loaded'}: {', '.join(calls) or 'none'}"
    if assertion.negated:
        return not any(same_name(v, call) for v in assertion.values for call in calls), evidence
    later = iter(calls)
    return all(any(same_name(v, call) for call in later) for v in assertion.values), evidence


_CHECKS: dict[str, Callable[[Assertion, RunOutput], _Verdict]] = {
    "contains": _search,
    "regex": _search,
    "file_exists": _file_exists,
    "valid_json": _valid_json,
    "row_count": _row_count,
    "tool_used": _used,
    "skill_used": _used,
}
