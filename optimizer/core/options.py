"""What RunSpec's fields say of themselves, for those who read flags and config files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import NoneType
from typing import Annotated, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from optimizer.core.spec import Flag, RunSpec


@dataclass(frozen=True)
class Option:
    flag: str
    help: str
    declared: Flag
    kind: type = str
    """The type of one value on the command line."""
    repeatable: bool = False
    is_path: bool = False


def _option(name: str, field: FieldInfo) -> Option:
    declared = next((found for found in field.metadata if isinstance(found, Flag)), Flag("", ""))
    types = set(_types_in(field.annotation))
    repeatable = bool(types & {tuple, dict})
    values = types - {tuple, NoneType}
    kind = values.pop() if len(values) == 1 else str
    return Option(
        flag=declared.name or f"--{name.replace('_', '-')}",
        help=_help(field, repeatable),
        declared=declared,
        kind=kind if kind in (bool, int, float, Path) else str,
        repeatable=repeatable,
        is_path=Path in types,
    )


def _types_in(annotation: object) -> Iterator[type]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        yield str
    elif origin is Annotated:
        yield from _types_in(arguments[0])
    elif origin is dict:
        yield dict
    elif arguments:
        if origin is tuple:
            yield tuple
        for argument in arguments:
            yield from _types_in(argument)
    elif isinstance(annotation, type):
        yield annotation


def _help(field: FieldInfo, repeatable: bool) -> str:
    text = field.description or ""
    if repeatable:
        text += " Repeatable."
    default = field.default
    if type(default) in (int, float, str):
        text += f" Default: {default}."
    elif isinstance(default, Path):
        text += f" Default: {default.as_posix()}."
    return text


OPTIONS = {name: _option(name, field) for name, field in RunSpec.model_fields.items()}
"""Every field. Those declared without a Flag have no section, and no flag on the command line."""
