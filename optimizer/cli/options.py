"""Give a command PATH and shared flags, and turn them and `--config` into a RunSpec.

@takes("path", "rewriter", *flags.SPENDING, "config")
def draft(options: Options, count: Annotated[int, typer.Option()] = 20) -> None:
    spec = options.spec()
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any, Optional

import typer

from optimizer.cli import console
from optimizer.cli.flags import FLAGS
from optimizer.core.errors import InputError
from optimizer.core.options import OPTIONS
from optimizer.core.spec import RunSpec

Command = Callable[..., None]

_SWITCHES = ("json", "yes")


@dataclass(frozen=True)
class Options:
    given: dict[str, Any]
    """What the command line gave, by the names of `flags.FLAGS`, and `path`."""
    spelled: dict[str, str] = field(default_factory=dict)
    """The flag that was typed, where it is not the usual one."""
    left_out: frozenset[str] = frozenset()
    """Keys of the config file that the command does not use."""

    @property
    def json(self) -> bool:
        return self._switch("json")

    @property
    def yes(self) -> bool:
        return self._switch("yes")

    def spec(self, **overrides: object) -> RunSpec:
        """The config file's options, then the flags, then `overrides`."""
        from optimizer.core.config_file import validate_spec

        flagged = {**self.given, **overrides}
        fields = {
            name: value
            for name, value in {**self.configured, **flagged}.items()
            if name in RunSpec.model_fields
        }
        if "path" not in fields:
            raise InputError(
                "PATH is missing: name a skill's folder, or a folder of skills. "
                "`optimize-description --help` has examples."
            )
        for name in self.given.keys() & fields.keys():
            if OPTIONS[name].declared.prose:
                fields[name] = _as_typed(fields[name])
        if not any("command:" in str(fields[name]).lower() for name in self._specs_kept(flagged)):
            # A command line typed as a flag runs where it was typed.
            fields.pop("cwd", None)

        def label(name: str) -> str:
            if name in flagged:
                return self.spelled.get(name, FLAGS[name].flag if name in FLAGS else name)
            return f"{self.given['config']}: {name}"

        return validate_spec(fields, label)

    def without(self, names: Iterable[str], reason: str) -> "Options":
        """Drop these flags and config keys, with a warning if any was given."""
        dropped = frozenset(names)
        if keys := sorted(dropped & self.configured.keys()):
            console.warn(f"{self.given['config']}: {reason} {', '.join(keys)}.")
        if typed := sorted(FLAGS[name].flag for name in dropped & self.given.keys()):
            console.warn(f"{reason} {', '.join(typed)}.")
        given = {name: value for name, value in self.given.items() if name not in dropped}
        return replace(self, given=given, left_out=self.left_out | dropped)

    def _specs_kept(self, flagged: dict[str, Any]) -> set[str]:
        return {"hosts", "rewriter", "grader"} & self.configured.keys() - flagged.keys()

    def _switch(self, name: str) -> bool:
        value = self.given.get(name, self.configured.get(name, False))
        if not isinstance(value, bool):
            raise InputError(f"{self.given['config']}: {name} should be true or false.")
        return value

    @cached_property
    def configured(self) -> dict[str, Any]:
        if (file := self.given.get("config")) is None:
            return {}
        from optimizer.core.config_file import read_toml, read_values

        values = read_values(
            read_toml(file), base=file.parent, where=str(file), extra_keys=_SWITCHES
        )
        return {name: value for name, value in values.items() if name not in self.left_out}


def _as_typed(value: str | list[str]) -> str | list[str]:
    return typed_text(value) if isinstance(value, str) else [typed_text(text) for text in value]


def typed_text(argument: str) -> str:
    """An argument as it was typed: an ASCII locale hands UTF-8 over as surrogates."""
    return argument.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def takes(
    *names: str, hidden: tuple[str, ...] = (), reworded: Mapping[str, tuple[str, str]] = {}
) -> Callable[[Command], Command]:
    """Add the named flags, and PATH for `path`, to a command whose first parameter is Options.

    `reworded` adds flags that mean something else to this command, each with its metavar and help.
    """

    def decorate(command: Command) -> Command:
        _, *own = inspect.signature(command, eval_str=True).parameters.values()
        taken = dict.fromkeys((*names, *reworded, *hidden))
        shared = [_parameter(name, name in hidden, reworded.get(name)) for name in taken]

        @wraps(command)
        def with_options(**arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in taken}
            given = {name: value for name, value in values.items() if value not in (None, [])}
            options = Options(given)
            unused = options.configured.keys() - {*taken, "path", "cwd"}
            command(options.without(unused, "this command does not use"), **arguments)

        # Typer reads a command's flags from its signature.
        parameters = [found.replace(kind=found.KEYWORD_ONLY) for found in (*shared, *own)]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {found.name: found.annotation for found in parameters}
        return with_options

    return decorate


def _parameter(name: str, hidden: bool, words: tuple[str, str] | None) -> inspect.Parameter:
    kind: Any = Path
    if name == "path":
        metavar, help_text = words or ("PATH", OPTIONS[name].help)
        info = typer.Argument(metavar=metavar, help=help_text)
    else:
        option = FLAGS[name]
        kind = GenericAlias(list, option.kind) if option.repeatable else option.kind
        metavar, help_text = words or (option.declared.metavar, option.help)
        info = typer.Option(
            option.flag,
            metavar=metavar or None,
            help=help_text,
            hidden=hidden,
            rich_help_panel=option.declared.section,
        )
    annotation = Annotated[Optional[kind], info]  # noqa: UP045
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
