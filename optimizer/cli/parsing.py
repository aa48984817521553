"""Teach Typer that `optimize-description PATH` needs no command, and to print help in sections."""

from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from typer.core import TyperCommand, TyperGroup, TyperOption

from optimizer.cli.flags import FLAGS, SECTIONS

if TYPE_CHECKING:
    from typer._click import Context, HelpFormatter, Parameter
    from typer._click.shell_completion import CompletionItem

PROGRAM = "optimize-description"
MAIN_JOB = "optimize"
HELP_ALL = "--help-all"
_FEW_OPTIONS = 16


class Sectioned(TyperCommand):
    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        _write_options(self.get_params(ctx), ctx, formatter)


class SectionedGroup(TyperGroup):
    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        self.format_commands(ctx, formatter)
        _write_options(self.get_params(ctx), ctx, formatter)


class Root(TyperGroup):
    def parse_args(self, ctx: "Context", args: list[str]) -> list[str]:
        ctx.meta[HELP_ALL] = HELP_ALL in args  # subcommands share `meta`
        own_flags = {flag for parameter in self.get_params(ctx) for flag in parameter.opts}
        if args and args[0] not in own_flags and args[0] not in self.commands:
            args = self._command_first(ctx, args)
        return super().parse_args(ctx, args)

    def format_usage(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        formatter.write_usage(PROGRAM, "[COMMAND] PATH [OPTIONS]")

    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        self.format_commands(ctx, formatter)
        parameters = [*self.commands[MAIN_JOB].params, *self.get_params(ctx)]
        _write_options(parameters, ctx, formatter)

    def shell_complete(self, ctx: "Context", incomplete: str) -> list["CompletionItem"]:
        found = super().shell_complete(ctx, incomplete)
        found += self.commands[MAIN_JOB].shell_complete(ctx, incomplete)
        return list({item.value: item for item in found}.values())

    def _command_first(self, ctx: "Context", args: list[str]) -> list[str]:
        with_value = {
            flag
            for command in self.commands.values()
            for option in command.params
            if isinstance(option, TyperOption) and not option.is_flag
            for flag in option.opts
        }
        words = [
            index
            for index, word in enumerate(args)
            if not word.startswith("-") and (index == 0 or args[index - 1] not in with_value)
        ]
        if words and "--" not in args[: words[0]]:
            word = args[words[0]]
            if word in self.commands:
                return [word, *args[: words[0]], *args[words[0] + 1 :]]
            close = get_close_matches(word, self.commands, n=1)
            if close and len(words) > 1 and not ctx.resilient_parsing and not Path(word).exists():
                ctx.fail(f"No such command {word!r}. Did you mean {close[0]!r}?")
        return [MAIN_JOB, *args]


def _write_options(
    parameters: list["Parameter"], ctx: "Context", formatter: "HelpFormatter"
) -> None:
    """Every option in sections for `--help-all`; for `--help`, the common ones."""
    records = [(found, record) for found in parameters if (record := found.get_help_record(ctx))]
    short = len(records) > _FEW_OPTIONS and not ctx.meta.get(HELP_ALL)
    sections: dict[str, list[tuple[str, str]]] = {
        title: [] for title in ("Arguments", *SECTIONS, "Options")
    }
    for parameter, record in records:
        if not isinstance(parameter, TyperOption):
            sections["Arguments"].append((parameter.metavar or record[0], record[1]))
        elif HELP_ALL in parameter.opts:
            continue
        elif not short:
            sections.setdefault(parameter.rich_help_panel or "Options", []).append(record)
        elif _is_common(parameter):
            sections["Options"].append(record)
    if short:
        sections["Options"].append((HELP_ALL, "Show every option."))
    else:
        sections["Options"].append(("-h, --help", "Show help."))
    for title, rows in sections.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)


def _is_common(option: TyperOption) -> bool:
    if option.is_eager or "completion" in option.opts[0]:
        return False
    shared = FLAGS.get(option.name or "")
    return shared is None or option.rich_help_panel is None or shared.declared.common
