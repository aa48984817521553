"""Read one assertion as its author wrote it."""

import shlex
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal, cast

import regex
from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from optimizer.behavior.records import Assertion, AssertionType
from optimizer.core.base import Frozen
from optimizer.core.errors import InputError

_CLAIMS = {
    "contains": "contains",
    "not_contains": "does not contain",
    "regex": "matches",
    "not_regex": "does not match",
    "file_exists": "has the file",
    "not_file_exists": "has no file",
    "tool_used": "used the tool",
    "not_tool_used": "did not use the tool",
    "skill_used": "loaded the skill",
    "not_skill_used": "did not load the skill",
}
_TYPES = (*_CLAIMS, "valid_json", "row_count", "command", "sentence")
_TEXT_KEYS = ("text", "assertion", "check", "criterion", "expectation", "description", "name")
_IGNORED_KEYS = ("id", "comment", "notes")
_MAX_PATTERN_SIZE = 100_000
_PATTERN_PIECE = regex.compile(
    r"(?s)\\.|\[\^?\]?(?:\\.|[^]\\])*+\]|\{([0-9]{1,12})(?:,[0-9]*)?\}|."
)


class UnusableCaseError(InputError):
    """A case is of a shape that we do not know, or lacks a file. The others can still be run."""


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


class _Written(Frozen):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    type: str = ""
    value: Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(_listed)] = []
    file: str | None = Field(None, min_length=1)
    ignore_case: bool = False
    min: int | None = Field(None, ge=0)
    max: int | None = Field(None, ge=0)
    signal: Annotated[Literal["uptake", "result"], BeforeValidator(_lowered)] = "result"


def plain_name(name: str) -> str:
    """`Expected Output`, `expected-output` and `expectedOutput` are all `expected_output`."""
    return regex.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()


def plain_keys(row: dict[str, Any], where: str) -> dict[str, Any]:
    """The row under plain names, without its nulls."""
    fields = {plain_name(key): value for key, value in row.items()}
    if len(fields) < len(row):
        raise InputError(f"{where}: one key is given twice, in two spellings. Keep one.")
    return {key: value for key, value in fields.items() if value is not None}


def inner_path(path: str, where: str) -> str:
    """`path` with forward slashes, if it stays inside the folder that it is relative to."""
    parsed = PureWindowsPath(path.strip())  # it knows both kinds of slash and of root
    if parsed.anchor or ".." in parsed.parts or not parsed.parts or "\0" in path:
        raise InputError(
            f"{where}: the path {path!r} does not lead into its folder. "
            "Write a relative path without '..'."
        )
    return parsed.as_posix()


def read_assertion(row: object, where: str) -> Assertion:
    if isinstance(row, str):
        return Assertion(text=row.strip(), type="sentence")
    if not isinstance(row, dict):
        raise UnusableCaseError(
            f'{where}: write a sentence, or an object such as {{"type": "contains", "value": "x"}}.'
        )
    fields = plain_keys(row, where)
    if "type" not in fields and plain_name(str(fields.get("check"))) in _TYPES:
        fields["type"] = fields.pop("check")
    text = next((str(fields[key]).strip() for key in _TEXT_KEYS if fields.get(key)), "")
    name = _type_of(fields, text, where)
    if name == "sentence":  # whatever else its author files it under, such as a weight
        fields = {key: fields[key] for key in fields if _is_near(key, _Written.model_fields)}
    assertion = _built(_validate(fields, where), name, text, where)
    return assertion.model_copy(update={"text": assertion.text or _claim(assertion, name)})


def _type_of(fields: dict[str, Any], text: str, where: str) -> str:
    given = str(fields.get("type", ""))
    name = plain_name(given)
    if name in _TYPES:
        return name
    # Authors label their sentences with types of their own, such as "qualitative".
    if text and not fields.get("value"):
        return "sentence"
    cause = f"the type {given!r} is not known" if name else 'it has no "type"'
    is_slip = _is_near(name, _TYPES) or ("type" not in fields and "value" in fields)
    error = InputError if is_slip else UnusableCaseError
    raise error(f"{where}: {cause}. Use one of {', '.join(_TYPES)}.")


def _is_near(word: str, known: Iterable[str]) -> bool:
    return bool(get_close_matches(word, list(known), cutoff=0.8))


def _built(written: _Written, name: str, text: str, where: str) -> Assertion:
    kind = cast(AssertionType, name.removeprefix("not_"))
    values, file = tuple(written.value), written.file
    if kind in ("file_exists", "valid_json") and file:
        values, file = (*values, file), None
    if kind == "sentence":
        text, values = " ".join(values) or text, ()
    if not (values or kind in ("valid_json", "row_count") or (kind == "sentence" and text)):
        raise InputError(f'{where}: {name} needs a "value". Add one.')
    if file and kind not in ("contains", "regex", "row_count"):
        raise InputError(f'{where}: {name} takes no "file". Remove it.')

    rows: tuple[int, int | None] = (0, None)
    if kind == "row_count":
        rows, values = _row_bounds(written, where), ()
    elif written.min is not None or written.max is not None:
        raise InputError(f'{where}: only row_count takes "min" and "max". Remove them.')

    return Assertion(
        text=text,
        type=kind,
        values=_checked_values(kind, values, where),
        negated=name.startswith("not_"),
        file=file and inner_path(file, where),
        ignore_case=written.ignore_case,
        min_rows=rows[0],
        max_rows=rows[1],
        signal=written.signal,
    )


def _checked_values(kind: AssertionType, values: tuple[str, ...], where: str) -> tuple[str, ...]:
    if kind in ("file_exists", "valid_json"):
        return tuple(inner_path(value, where) for value in values)
    if kind == "command":
        return _arguments(values, where)
    if kind == "regex":
        for pattern in values:
            _check_pattern(pattern, where)
    return values


def _validate(fields: dict[str, Any], where: str) -> _Written:
    known = {key: fields[key] for key in fields if key not in (*_TEXT_KEYS, *_IGNORED_KEYS)}
    try:
        return _Written.model_validate(known)
    except ValidationError as error:
        first = error.errors()[0]
        key = first["loc"][0]
        if first["type"] == "extra_forbidden":
            keys = ", ".join([*_Written.model_fields, "text"])
            raise InputError(f"{where}: the key {key!r} is not known. Use {keys}.") from None
        raise InputError(f"{where}: {key!r} is wrong ({first['msg']}). Correct it.") from None


def _row_bounds(written: _Written, where: str) -> tuple[int, int | None]:
    bounded = written.min is not None or written.max is not None
    exact = "\n".join(written.value).strip()
    if written.file and not bounded and regex.fullmatch(r"[0-9]{1,12}", exact):
        return int(exact), int(exact)
    least = written.min or 0
    if written.file and bounded and not exact and (written.max is None or least <= written.max):
        return least, written.max
    raise InputError(
        f'{where}: row_count needs a "file", and either a whole number as "value" or a range '
        'as "min" and "max". Correct it.'
    )


def _arguments(values: tuple[str, ...], where: str) -> tuple[str, ...]:
    try:
        arguments = tuple(shlex.split(values[0])) if len(values) == 1 else values
    except ValueError as error:
        raise InputError(f"{where}: the command cannot be split ({error}). Correct it.") from None
    if (
        not arguments
        or "\0" in "".join(arguments)
        or {"|", "&&", "||", ">", "<", ";"} & set(arguments)
    ):
        raise InputError(
            f"{where}: a command is one program and its arguments, run without a shell. "
            "Put pipes and redirections in a script."
        )
    return arguments


def _check_pattern(pattern: str, where: str) -> None:
    try:
        if _unrolled_size(pattern) > _MAX_PATTERN_SIZE:
            raise regex.error("its repeats are too large")
        regex.compile(pattern)
    except (regex.error, ValueError, RecursionError) as error:
        raise InputError(
            f"{where}: {pattern!r} is not a usable regular expression ({error}). "
            "Correct it, or use contains for plain text."
        ) from None


def _unrolled_size(pattern: str) -> int:
    """`regex` writes each repeat out as it compiles, which no timeout covers."""
    groups = [[0]]  # the sizes of the items in each open group
    for piece in _PATTERN_PIECE.finditer(pattern):
        if piece[0] == "(":
            groups.append([0])
        elif piece[0] == ")" and len(groups) > 1:
            size = sum(groups.pop())
            groups[-1].append(size)
        elif piece[0] == "+" or piece[1]:
            groups[-1][-1] *= int(piece[1] or 1) + 1
        else:
            groups[-1].append(1)
    return sum(map(sum, groups))


def _claim(assertion: Assertion, name: str) -> str:
    if name == "command":
        return f"`{shlex.join(assertion.values)}` succeeds"
    if name == "valid_json":
        return f"{' and '.join(assertion.values) or 'The reply'} is valid JSON"
    if name == "row_count":
        least, most = assertion.min_rows, assertion.max_rows
        count = f"at least {least}" if most is None else f"{least} to {most}"
        return f"{assertion.file} has {least if least == most else count} rows"
    calls = name.endswith("_used")
    joint = " or " if assertion.negated else " then " if calls else " and "
    subject = "The agent" if calls else "The workspace" if "file" in name else "The output"
    values = joint.join(f'"{value}"' for value in assertion.values)
    manner = " in any case" if assertion.ignore_case else ""
    return f"{assertion.file or subject} {_CLAIMS[name]} {values}{manner}"
