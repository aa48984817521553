"""Give a command PATH and shared flags, and turn them and `--config` into a RunSpec.

@takes("path", "rewriter", *flags.SPENDING, "config")
def draft(options: Options, count: Annotated[int, typer.Option()] = 20) -> None:
    spec = options.spec()
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Optional

import typer

from optimizer.cli.flags import FLAGS, SECTIONS
from optimizer.errors import InputError

if TYPE_CHECKING:
    from optimizer.config import RunSpec

Command = Callable[..., None]

_SWITCHES = ("json", "yes")
_WORDS = ("skills", "candidates", "pins")


@dataclass(frozen=True)
class Options:
    given: dict[str, Any]
    """What the command line gave, by the names of `flags.FLAGS`, and `path`."""
    spelled: dict[str, str] = field(default_factory=dict)
    """The flag that was typed, where it is not the usual one."""

    @property
    def json(self) -> bool:
        return self._switch("json")

    @property
    def yes(self) -> bool:
        return self._switch("yes")

    def spec(self, **overrides: object) -> "RunSpec":
        """The config file's options, then the flags, then `overrides`."""
        from optimizer.config import RunSpec
        from optimizer.config_file import validate_spec

        flagged = {**self.given, **overrides}
        fields = {
            name: value
            for name, value in {**self._configured, **flagged}.items()
            if name in RunSpec.model_fields
        }
        if "path" not in fields:
            raise InputError(
                "PATH is missing: name a skill's folder, or a folder of skills. "
                "`optimize-description --help` has examples."
            )
        if flagged.get("routers") == [Path("none")]:
            fields["routers"] = []
        for name in flagged.keys() & _WORDS:
            fields[name] = [typed_text(text) for text in fields[name]]
        if not any("command:" in str(fields[name]).lower() for name in self._specs_kept(flagged)):
            # A command line typed as a flag runs where it was typed.
            fields.pop("cwd", None)

        def label(name: str) -> str:
            if name in flagged:
                return self.spelled.get(name, FLAGS[name].flag if name in FLAGS else name)
            return f"{self.given['config']}: {name}"

        return validate_spec(fields, label)

    def _specs_kept(self, flagged: dict[str, Any]) -> set[str]:
        return {"hosts", "rewriter", "grader"} & self._configured.keys() - flagged.keys()

    def _switch(self, name: str) -> bool:
        value = self.given.get(name, self._configured.get(name, False))
        if not isinstance(value, bool):
            raise InputError(f"{self.given['config']}: {name} should be true or false.")
        return value

    @cached_property
    def _configured(self) -> dict[str, Any]:
        if (file := self.given.get("config")) is None:
            return {}
        from optimizer.config_file import read_toml, read_values

        return read_values(read_toml(file), base=file.parent, where=str(file), extra_keys=_SWITCHES)


def typed_text(argument: str) -> str:
    """An argument as it was typed: an ASCII locale hands UTF-8 over as surrogates."""
    return argument.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def takes(*names: str, hidden: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Add the named flags, and PATH for `path`, to a command whose first parameter is Options."""

    def decorate(command: Command) -> Command:
        _, *own = inspect.signature(command, eval_str=True).parameters.values()
        shared = [_parameter(name, name in hidden) for name in dict.fromkeys((*names, *hidden))]

        @wraps(command)
        def with_options(**arguments: Any) -> None:
            given = {parameter.name: arguments.pop(parameter.name) for parameter in shared}
            command(Options({k: v for k, v in given.items() if v not in (None, [])}), **arguments)

        # Typer reads a command's flags from its signature.
        parameters = [found.replace(kind=found.KEYWORD_ONLY) for found in (*shared, *own)]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {found.name: found.annotation for found in parameters}
        return with_options

    return decorate


def _parameter(name: str, hidden: bool) -> inspect.Parameter:
    kind: Any = Path
    if name == "path":
        info = typer.Argument(
            metavar="PATH", help="A skill's folder or SKILL.md, or a folder of skills."
        )
    else:
        flag, metavar, kind, help_text = FLAGS[name]
        section = next(title for title, flags in SECTIONS.items() if name in flags)
        info = typer.Option(
            flag, metavar=metavar or None, help=help_text, hidden=hidden, rich_help_panel=section
        )
    annotation = Annotated[Optional[kind], info]  # noqa: UP045
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
