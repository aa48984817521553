"""Lay sections out as lines for a terminal."""

from collections.abc import Iterable, Iterator

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from optimizer.core.collection import Edit
from optimizer.core.plan import Plan
from optimizer.report import phrases
from optimizer.report.blocks import TRACE, Block, Item, Section, Table
from optimizer.report.text import visible, visible_line
from optimizer.report.word_diff import word_diff

_INDENT = "  "
WIDEST, _NARROWEST = 110, 20
_GAP = "   "
_TONE_STYLES = {"good": "bold green", "bad": "bold red", "warn": "bold yellow", "": "bold"}
_MARK_STYLES = {"-": "dim", "+": "green", "x": "red"}


class TerminalLayout:
    """Text is wrapped only for a terminal: in a log, a sentence stays on the line for grep."""

    def __init__(self, console: Console) -> None:
        self._console, self._width = console, min(console.width, WIDEST)

    def headline(self, label: str, tone: str, sentence: str) -> Iterator[Text]:
        yield Text()
        yield from self.paragraph(
            Text.assemble((f"{label}. ", _TONE_STYLES[tone]), (visible_line(sentence), "bold"))
        )

    def labelled(self, label: str, sentence: str) -> Iterator[Text]:
        return self.paragraph(Text.assemble((f"{label}: ", "bold"), visible_line(sentence)))

    def command(self, command: str) -> Text:
        """Never wrapped, so that it can be copied."""
        return Text(_INDENT + visible(command), "cyan")

    def plan(self, plan: Plan) -> Iterator[Text]:
        rows = [f"{name}: {value}" for name, value in phrases.plan_rows(plan)]
        return self.sections([Section("Plan", rows)])

    def sections(self, sections: Iterable[Section]) -> Iterator[Text]:
        for section in sections:
            if section.blocks:
                yield Text()
                yield Text(visible_line(section.title), "bold")
                for block in section.blocks:
                    yield from self._block(block)

    def paragraph(self, text: Text, lead: Text | str = "") -> Iterator[Text]:
        """`lead` opens the first line, and the others hang under its end."""
        hang = " " * len(lead)
        if self._console.is_terminal:
            lines = text.wrap(self._console, max(self._width - len(lead), _NARROWEST))
        else:
            lines = text.split("\n", allow_blank=True)
        for number, line in enumerate(lines):
            line.rstrip()
            yield Text.assemble(hang if number else lead, line)

    def _block(self, block: Block) -> Iterator[Text]:
        match block:
            case str():
                yield from self.paragraph(Text(visible_line(block)), _INDENT)
            case Item():
                mark = Text.assemble(_INDENT, (block.mark, _MARK_STYLES[block.mark]), " ")
                yield from self.paragraph(Text(visible_line(block.text)), mark)
                for detail in block.details:
                    line = Text(visible_line(detail), "dim")
                    if detail.startswith(TRACE):  # a path, which must stay whole
                        yield Text.assemble(_INDENT * 2, line)
                    else:
                        yield from self.paragraph(line, _INDENT * 2)
            case Table():
                yield from self._table(block)
            case Edit():
                yield from self._edit(block)

    def _table(self, table: Table) -> Iterator[Text]:
        rows = [[visible_line(cell) for cell in row] for row in (table.header, *table.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        over = len(_INDENT) + sum(widths) + len(_GAP) * (len(widths) - 1) - self._width
        widest = widths.index(max(widths))
        if self._console.is_terminal and over > 0:
            widths[widest] = min(widths[widest], max(widths[widest] - over, _NARROWEST))
        for number, row in enumerate(rows):
            for part in Text(row[widest]).wrap(self._console, max(1, widths[widest])):
                row[widest] = part.plain.rstrip()
                padded = (cell + " " * (widths[at] - cell_len(cell)) for at, cell in enumerate(row))
                if line := _GAP.join(padded).rstrip():
                    yield Text(_INDENT + line, "" if number else "dim")
                row[:] = [""] * len(row)

    def _edit(self, edit: Edit) -> Iterator[Text]:
        yield from self.paragraph(Text(visible_line(phrases.edit_title(edit)), "cyan"), _INDENT)
        pieces = word_diff(*(phrases.excerpt(text) for text in (edit.before, edit.after)))
        for label, kind, style in (("Before", "removed", "red"), ("After", "added", "green")):
            text = Text()
            for found, words in pieces:
                if found in ("same", kind):
                    text.append(visible(words), style if found == kind else "")
            if text:
                text.rstrip()
                yield from self.paragraph(text, Text.assemble((f"{_INDENT * 2}{label:8}", "dim")))
        if dropped := phrases.dropped(edit):
            lead = Text.assemble((f"{_INDENT * 2}Dropped ", "dim"))
            yield from self.paragraph(Text(visible_line(dropped), "yellow"), lead)
