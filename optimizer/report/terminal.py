"""Lay sections out as lines for a terminal."""

from collections.abc import Iterable, Iterator

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from optimizer.model.collection import Edit
from optimizer.model.result import Plan
from optimizer.report import phrases
from optimizer.report.blocks import Block, Item, Section, Table
from optimizer.report.text import one_line, visible
from optimizer.report.word_diff import word_diff

_INDENT = "  "
WIDEST = 110
_TONE_STYLES = {"good": "bold green", "bad": "bold red", "warn": "bold yellow", "": "bold"}
_MARK_STYLES = {"-": "dim", "+": "green", "x": "red"}


class Layout:
    """Text is wrapped only for a terminal: in a log, a sentence stays on the line for grep."""

    def __init__(self, console: Console) -> None:
        self._console = console

    def headline(self, label: str, tone: str, sentence: str) -> Iterator[Text]:
        yield Text()
        yield from self.paragraph(
            Text.assemble((f"{label}. ", _TONE_STYLES[tone]), (one_line(sentence), "bold"))
        )

    def plan(self, plan: Plan) -> Iterator[Text]:
        rows = [f"{name}: {value}" for name, value in phrases.plan_rows(plan)]
        return self.sections([Section("Plan", rows)])

    def sections(self, sections: Iterable[Section]) -> Iterator[Text]:
        for section in sections:
            if section.blocks:
                yield Text()
                yield Text(one_line(section.title), "bold")
                for block in section.blocks:
                    yield from self._block(block)

    def paragraph(self, text: Text, lead: Text | str = "") -> Iterator[Text]:
        """`lead` opens the first line, and the others hang under its end."""
        hang = " " * len(lead)
        if self._console.is_terminal:
            width = max(min(self._console.width, WIDEST) - len(lead), 20)
            lines = text.wrap(self._console, width)
        else:
            lines = text.split("\n", allow_blank=True)
        for number, line in enumerate(lines):
            line.rstrip()
            yield Text.assemble(hang if number else lead, line)

    def _block(self, block: Block) -> Iterator[Text]:
        match block:
            case str():
                yield from self.paragraph(Text(one_line(block)), _INDENT)
            case Item():
                mark = Text.assemble(_INDENT, (block.mark, _MARK_STYLES[block.mark]), " ")
                yield from self.paragraph(Text(one_line(block.text)), mark)
                for detail in block.details:
                    yield from self.paragraph(Text(one_line(detail), "dim"), _INDENT * 2)
            case Table():
                yield from self._table(block)
            case Edit():
                yield from self._edit(block)

    def _table(self, table: Table) -> Iterator[Text]:
        rows = [[one_line(cell) for cell in row] for row in (table.header, *table.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for number, row in enumerate(rows):
            padded = (cell + " " * (widths[at] - cell_len(cell)) for at, cell in enumerate(row))
            if line := "   ".join(padded).rstrip():
                yield Text(_INDENT + line, "" if number else "dim")

    def _edit(self, edit: Edit) -> Iterator[Text]:
        yield from self.paragraph(Text(one_line(phrases.edit_title(edit)), "cyan"), _INDENT)
        pieces = word_diff(*(phrases.excerpt(text) for text in (edit.before, edit.after)))
        for label, kind, style in (("Before", "removed", "red"), ("After", "added", "green")):
            text = Text()
            for found, words in pieces:
                if found in ("same", kind):
                    text.append(visible(words), style if found == kind else "")
            if text:
                text.rstrip()
                yield from self.paragraph(text, Text.assemble((f"{_INDENT * 2}{label:8}", "dim")))
