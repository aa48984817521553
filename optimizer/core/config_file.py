"""Options as people write them, in a TOML file or as flags, turned into a RunSpec."""

import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from optimizer.core.errors import InputError
from optimizer.core.files import read_text
from optimizer.core.options import OPTIONS
from optimizer.core.redact import redact
from optimizer.core.spec import RunSpec

_SINGULARS = {
    option.flag.removeprefix("--"): name for name, option in OPTIONS.items() if option.repeatable
}
_LONGEST_QUOTED_VALUE = 80


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        hint = (
            "Write paths with forward slashes, or between 'single quotes'."
            if "\\" in str(error) or "hex value" in str(error)
            else 'Write one key = value a line, each key once, with text in "straight quotes" '
            "and true or false in lower case."
        )
        # Escaped, the line shows what an editor hides: a no-break space, or a curly quote.
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].rstrip("\r") if place else ""
        quote = f" in {redact(line)[:_LONGEST_QUOTED_VALUE]!a}" if line else ""
        raise InputError(f"{path} is not valid TOML: {error}{quote}. {hint}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply; options need one level of lists.") from None


def build_spec(values: Mapping[str, Any], *, base: Path, where: str) -> RunSpec:
    """The RunSpec for a table of options. Paths start at `base`; messages start with `where`."""
    return validate_spec(read_values(values, base=base, where=where), lambda key: f"{where}: {key}")


def read_values(
    values: Mapping[str, Any], *, base: Path, where: str, extra_keys: Iterable[str] = ()
) -> dict[str, Any]:
    """A table of options under RunSpec's field names, with its paths made absolute."""
    known = [*RunSpec.model_fields, *extra_keys]
    base = base.resolve()
    fields: dict[str, Any] = {"cwd": base}
    spelled: dict[str, str] = {}
    for key, value in values.items():
        field = _field_name(key)
        if field not in known:
            raise InputError(f"{where}: unknown key {key!r}. {_suggestion(field, value, known)}")
        if spelled.setdefault(field, key) != key:
            raise InputError(f"{where}: {spelled[field]!r} and {key!r} are one option; keep one.")
        fields[field] = _read_value(field, value, base, where) if field in OPTIONS else value
    return fields


def _read_value(field: str, value: object, base: Path, where: str) -> object:
    option = OPTIONS[field]
    if option.repeatable and isinstance(value, str):
        value = [value]
    if not option.is_path:
        return value
    if option.repeatable and isinstance(value, list):
        return [_anchor(field, item, base, where) for item in value]
    return _anchor(field, value, base, where)


def validate_spec(fields: Mapping[str, Any], label: Callable[[str], str]) -> RunSpec:
    """`label` tells a message where a field's value came from: a flag, or a file and key."""
    fields = dict(fields)
    for field, value in fields.items():
        # pydantic would read `runs = true` as 1.
        if isinstance(value, bool) and OPTIONS[field].kind is not bool:
            raise InputError(f"{label(field)} needs a value, not {str(value).lower()}.")
    if fields.get("routers") in (["none"], [Path("none")]):
        fields["routers"] = []
    if isinstance(fields.get("prices"), list):
        fields["prices"] = dict(_price(text, label("prices")) for text in fields["prices"])
    try:
        return RunSpec.model_validate(fields)
    except ValidationError as error:
        raise InputError(redact(_explain(error, label))) from None


def _field_name(key: str) -> str:
    name = "_".join(key.lower().replace("-", " ").split())
    return _SINGULARS.get(name, name)


def _suggestion(field: str, value: object, known: list[str]) -> str:
    if field == "job":
        return "This is a jobs file: run it with `optimize-description jobs run --config FILE`."
    if isinstance(value, dict) and any(_field_name(key) in known for key in value):
        return "Options go at the top level: remove that [section] line."
    if close := get_close_matches(field, known, n=1):
        return f"Did you mean {close[0]!r}?"
    return "The keys are the flags of `optimize-description --help-all`, without the dashes."


def _anchor(field: str, value: object, base: Path, where: str) -> object:
    if not isinstance(value, str):
        return value
    if value in OPTIONS[field].declared.words or (field == "state" and "://" in value):
        return value
    if not value.strip() or any(character < " " for character in value):
        raise InputError(
            f"{where}: {field} = {value!r} is not a path. Write it with forward slashes."
        )
    # Unlike Path.expanduser, this leaves a name such as `~draft` alone.
    return Path(os.path.normpath(base / os.path.expanduser(value)))  # noqa: PTH111


def _price(text: object, label: str) -> tuple[str, dict[str, str]]:
    model, _, amounts = str(text).rpartition("=")
    parts = [part.strip().removeprefix("$") for part in amounts.split(",")]
    if not model.strip() or len(parts) != 2:
        raise InputError(
            f"{label}: {text!r} is not MODEL=IN,OUT. Give US dollars per million input and "
            "output tokens, such as my-model=3,15."
        )
    return model.strip(), {"input": parts[0], "output": parts[1]}


def _explain(error: ValidationError, label: Callable[[str], str]) -> str:
    first, *others = error.errors()
    field = str(first["loc"][0])
    inner = [str(part) for part in first["loc"][1:] if field == "prices"]
    name = " ".join([label(field), *inner])
    if first["type"] == "missing":
        remedy = ": name a skill's folder, or a folder of skills" if field == "path" else ""
        return f"{name} is missing{remedy}."
    if first["type"] == "value_error":
        return f"{name}: {first['msg'].removeprefix('Value error, ')}."
    # A field that takes a number or a word fails once for each.
    alike = [other for other in others if field == other["loc"][0] == "total_chars"]
    wanted = " or ".join(_wanted(found["type"], found["msg"]) for found in (first, *alike))
    return f"{name} should be {wanted}, not {repr(first['input'])[:_LONGEST_QUOTED_VALUE]}."


def _wanted(kind: str, message: str) -> str:
    plain = {
        "path_type": "one path, in quotes",
        "string_type": "text, in quotes",
        "tuple_type": "a list",
        "too_short": "a list of at least one",
        "model_type": "a table such as { input = 3, output = 15 }",
        "extra_forbidden": "left out",
    }
    by_type = {"int": "a whole number", "float": "a number", "bool": "true or false"}
    usual = message.removeprefix("Input should be ")
    return plain.get(kind) or by_type.get(kind.partition("_")[0], usual)
