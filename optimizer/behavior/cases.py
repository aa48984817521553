"""Read `evals.json`, in skill-creator's dialect or in that of agentskills.io."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from optimizer.behavior.assertions import UnusableCaseError, inner_path, plain_keys, read_assertion
from optimizer.behavior.records import Assertion, Case
from optimizer.behavior.workspace import files_under, on_disk
from optimizer.core import files
from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_ASSERTIONS, MAX_CASES, MAX_QUERY_CHARS

SHAPE = '{"evals": [{"id": 1, "prompt": "...", "assertions": ["..."]}]}'

_ID_KEYS = ("id", "eval_id")
_NAME_KEYS = ("name", "eval_name")
_ASSERTION_KEYS = ("assertions", "expectations")
_KEYS = {*_ID_KEYS, *_NAME_KEYS, *_ASSERTION_KEYS, "prompt", "expected_output", "files"}
_ITERATION_FILES = {"benchmark.json", "feedback.json", "result.json", "report.html"}
_MAX_ID_BYTES = 100


class CaseFile(NamedTuple):
    path: Path
    cases: tuple[Case, ...]
    warnings: tuple[str, ...]
    left_out: tuple[str, ...]
    """For each case that cannot be run, why."""

    @property
    def sentences(self) -> int:
        """How many assertions need a model."""
        return sum(each.type == "sentence" for case in self.cases for each in case.assertions)


def read_cases(path: Path, root: Path) -> CaseFile:
    """Input files are looked for in `root`, the instructions' folder, then beside the file."""
    data = files.load_json(files.read_text(path), path)
    rows = plain_keys(data, str(path)).get("evals") if isinstance(data, dict) else data
    if not isinstance(rows, list) or not (rows := [row for row in rows if row not in (None, {})]):
        raise InputError(f"{path}: there are no cases in it. Write them as {SHAPE}.")
    if len(rows) > MAX_CASES:
        raise InputError(f"{path}: past the limit of {MAX_CASES:,} cases. Split the file.")

    cases: dict[str, Case] = {}
    unread: set[str] = set()
    left_out: list[str] = []
    for position, row in enumerate(rows, 1):
        where = f"{path}: case {position}"
        if not isinstance(row, dict):
            left_out.append(f"{where} is not an object. Write the file as {SHAPE}.")
            continue
        fields = plain_keys(row, where)
        unread |= fields.keys() - _KEYS
        try:
            case = _read_case(fields, position, path, root)
        except UnusableCaseError as problem:
            left_out.append(str(problem))
            continue
        # Folder names that differ only in case are one folder on Windows and macOS.
        if cases.setdefault(case.id.casefold(), case) is not case:
            raise InputError(f"{where}: an earlier case has the id {case.id!r}. Give each its own.")

    if not cases:
        raise InputError(left_out[0])
    warnings = []
    if left_out:
        warnings.append(f"Left out {len(left_out)} of {len(rows)} cases. {left_out[0]}")
    if unread:
        warnings.append(
            f"{path}: not read: {', '.join(sorted(unread))}. A case has id, name, prompt, "
            "expected_output, files, and assertions or expectations."
        )
    return CaseFile(path, tuple(cases.values()), tuple(warnings), tuple(left_out))


def _read_case(fields: dict[str, Any], position: int, path: Path, root: Path) -> Case:
    where = f"{path}: case {position}"
    prompt = fields.get("prompt")
    if not isinstance(prompt, str) or not prompt.strip():
        raise UnusableCaseError(f'{where} has no "prompt". Add the text that a user would type.')
    if len(prompt) > MAX_QUERY_CHARS:
        raise InputError(
            f"{where}: the prompt is past the limit of {MAX_QUERY_CHARS:,} characters. "
            'Move long material to "files".'
        )
    name = next((str(fields[key]) for key in _NAME_KEYS if key in fields), "")
    given = next((fields[key] for key in _ID_KEYS if key in fields), None)
    case_id = _folder_name(name.replace("/", "-") or position if given is None else given, where)

    inputs: dict[str, Path] = {}
    for entry in _entries(fields.get("files")):
        for place, source in _read_input(entry, prompt, path, root, where).items():
            if inputs.setdefault(place, source) != source:
                raise InputError(f"{where}: two input files would be {place!r}. Rename one.")
    return Case(
        id=case_id,
        name=name or case_id,
        prompt=prompt,
        expected_output="\n".join(map(str, _entries(fields.get("expected_output")))),
        inputs=inputs,
        assertions=_read_assertions(fields, where),
    )


def _entries(value: object) -> list[object]:
    """A list's items without the empty ones; a lone value is a list of one."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if item not in (None, {}) and str(item).strip()]


def _folder_name(case_id: object, where: str) -> str:
    if isinstance(case_id, float) and case_id.is_integer():
        case_id = int(case_id)
    text = str(case_id).strip()
    name = re.sub(r'[<>:"|?*\x00-\x1f\x7f-\x9f\ud800-\udfff]', "-", text).rstrip(". ")
    if (
        not isinstance(case_id, str | int | float)
        or not re.fullmatch(r"[^./\\][^/\\]*", name)
        or len(name.encode()) > _MAX_ID_BYTES
        or name.casefold() in _ITERATION_FILES
    ):
        raise InputError(
            f"{where}: the id {text[:_MAX_ID_BYTES]!r} cannot name the case's folder. Use a "
            f"number, or a name of up to {_MAX_ID_BYTES} bytes with no slash or leading dot."
        )
    return name


def _read_assertions(fields: dict[str, Any], where: str) -> tuple[Assertion, ...]:
    rows = [row for key in _ASSERTION_KEYS for row in _entries(fields.get(key))]
    if len(rows) > MAX_ASSERTIONS:
        raise InputError(f"{where}: past the limit of {MAX_ASSERTIONS} assertions. Split the case.")
    read = (read_assertion(row, f"{where}, assertion {n}") for n, row in enumerate(rows, 1))
    seen: Counter[str] = Counter()
    assertions = []
    for assertion in dict.fromkeys(read):  # files that serve both dialects list each one twice
        seen[assertion.text] += 1
        if (count := seen[assertion.text]) > 1:
            assertion = assertion.model_copy(update={"text": f"{assertion.text} ({count})"})
        assertions.append(assertion)
    return tuple(assertions)


def _read_input(entry: object, prompt: str, path: Path, root: Path, where: str) -> dict[str, Path]:
    """An input file, or each file of an input folder, by its place in the workspace."""
    if not isinstance(entry, str):
        raise UnusableCaseError(
            f'{where}: "files" must list paths, such as "evals/files/sales.csv".'
        )
    written = inner_path(entry, where)
    homes = (root, path.parent, path.parent / "files", path.parent.parent)
    home = next((home for home in homes if os.path.exists(home / on_disk(written))), None)  # noqa: PTH110
    if home is None:
        raise UnusableCaseError(
            f"{where}: the input {entry!r} is in neither {root} nor {path.parent}. "
            "Add the file, or correct the path."
        )
    source = home / on_disk(written)
    found = {written: source}
    if source.is_dir():
        found = {f"{written}/{name}": file for name, file in files_under(source).items()}
    for file in (source, *found.values()):
        if not file.resolve().is_relative_to(home.resolve()):
            raise InputError(f"{where}: {file} is a link that leaves {home}. Copy the file in.")
        if path.resolve().is_relative_to(file.resolve()):
            raise InputError(
                f"{where}: the input {entry!r} would show the agent the assertions. "
                "Name only the files that the task needs."
            )
    if written in prompt:
        return found
    return {re.sub(r"^(evals/)?(files/)?", "", place): file for place, file in found.items()}
