"""Teach Typer that `optimize-description PATH` needs no command, and to print help in sections."""

from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from typer.core import TyperCommand, TyperGroup, TyperOption

if TYPE_CHECKING:
    from typer._click import Context, HelpFormatter, Parameter
    from typer._click.shell_completion import CompletionItem

PROGRAM = "optimize-description"
MAIN_JOB = "optimize"


class Sectioned(TyperCommand):
    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        _write_sections(self.get_params(ctx), ctx, formatter)


class Root(TyperGroup):
    def parse_args(self, ctx: "Context", args: list[str]) -> list[str]:
        own_flags = {flag for parameter in self.get_params(ctx) for flag in parameter.opts}
        if args and args[0] not in own_flags and args[0] not in self.commands:
            args = self._command_first(ctx, args)
        return super().parse_args(ctx, args)

    def format_usage(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        formatter.write_usage(PROGRAM, "[COMMAND] PATH [OPTIONS]")

    def format_options(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        self.format_commands(ctx, formatter)
        parameters = [*self.commands[MAIN_JOB].params, *self.get_params(ctx)]
        _write_sections(parameters, ctx, formatter)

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


def _write_sections(
    parameters: list["Parameter"], ctx: "Context", formatter: "HelpFormatter"
) -> None:
    sections: dict[str, list[tuple[str, str]]] = {}
    for parameter in parameters:
        if record := parameter.get_help_record(ctx):
            if isinstance(parameter, TyperOption):
                sections.setdefault(parameter.rich_help_panel or "Options", []).append(record)
            else:
                name = parameter.metavar or record[0]
                sections.setdefault("Arguments", []).append((name, record[1]))
    for title, records in sorted(sections.items(), key=lambda found: found[0] != "Arguments"):
        with formatter.section(title):
            formatter.write_dl(records)
