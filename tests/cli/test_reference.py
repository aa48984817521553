"""docs/commands.md is the real help. Running this file writes it again."""

import re
import textwrap
from pathlib import Path

from typer.main import get_command

from optimizer.cli.main import build_app
from optimizer.cli.parsing import HELP_ALL, MAIN_JOB, PROGRAM

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
OPENING = """\
# Commands

The output of `--help-all` for each command, with each option explained once.
`python tests/cli/test_reference.py` writes this page.

`python -m optimizer` is the same program. Name a skill's folder that is called like a command as
`./check`. `--install-completion` sets up completion for bash, zsh, fish or PowerShell.
"""


OPTION = re.compile(r"^  (?:-h, )?(--[\w-]+).*\n(?: {3,}.*\n)*", re.M)
EMPTY_SECTION = re.compile(r"^\S.*:\n(?:\n|\Z)", re.M)


def without_repeats(help_text, explained):
    """Options that an earlier command explains in the same words are only named."""
    repeated = []

    def once(option):
        words = " ".join(option[0].split())
        if words not in explained:
            explained.add(words)
            return option[0]
        repeated.append(option[1])
        return ""

    text = EMPTY_SECTION.sub("", OPTION.sub(once, f"{help_text}\n")).rstrip()
    if names := ", ".join(name for name in repeated if name != "--help"):
        lines = textwrap.wrap(names, 98, break_on_hyphens=False)
        text += "\n  ".join(["\n\nOptions as above:", *lines])
    return text


def reference():
    explained = set()

    def sections(command, name, parent):
        context = command.make_context(
            name, [], parent=parent, resilient_parsing=True, terminal_width=100
        )
        context.meta[HELP_ALL] = True
        text = without_repeats(command.get_help(context), explained)
        yield f"\n## {context.command_path}\n\n```text\n{text}\n```\n"
        for child_name, child in getattr(command, "commands", {}).items():
            if child_name != MAIN_JOB:  # its flags are in the program's own help
                yield from sections(child, child_name, context)

    return OPENING + "".join(sections(get_command(build_app()), PROGRAM, None))


def test_the_reference_is_the_real_help():
    assert PAGE.read_text(encoding="utf-8") == reference(), f"run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
