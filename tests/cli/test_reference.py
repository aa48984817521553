"""docs/commands.md is the real help. Running this file writes it again."""

from pathlib import Path

from typer.main import get_command

from optimizer.cli.main import build_app
from optimizer.cli.parsing import MAIN_JOB, PROGRAM

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
OPENING = """\
# Commands

The output of `--help` for each command. `python tests/cli/test_reference.py` writes this page.
`python -m optimizer` is the same program. Name a skill's folder that is called like a command as
`./check`. `--install-completion` sets up completion for bash, zsh, fish or PowerShell.
"""


def reference():
    def sections(command, name, parent):
        context = command.make_context(
            name, [], parent=parent, resilient_parsing=True, terminal_width=100
        )
        yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
        for child_name, child in getattr(command, "commands", {}).items():
            if child_name != MAIN_JOB:  # its flags are in the program's own help
                yield from sections(child, child_name, context)

    return OPENING + "".join(sections(get_command(build_app()), PROGRAM, None))


def test_the_reference_is_the_real_help():
    assert PAGE.read_text(encoding="utf-8") == reference(), f"run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
