"""The lines of a Markdown text that could belong to a map, section by section."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from optimizer.skills.lines import NEWLINE
from optimizer.skills.maps.lines import MAX_LINE_CHARS, Reading, marked_names, names_only, readings

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MARKER = re.compile(r"[\s>]*(?:(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?)*")
_BRANCH = re.compile(r"[\s│┃├┣└┗╰─━|+\\]*(?:`?-+\s+|[*•]\s+)?")
_STEP = re.compile(r"\d+[.)]\s")
_PIPE = re.compile(r"(?<!\\)\|")
_PROSE_FENCES = ("", "text", "txt", "plain", "plaintext", "markdown", "md", "tree", "ascii")
_GOAL_HEADERS = (
    re.compile(r"(?i)when|goal|want|need|intent|task|request|trigger|situation|\bif\b|say|ask"),
    re.compile(r"(?i)what|descri|summary|purpose|use|for\b|own|cover|does"),
)


class Line(NamedTuple):
    """A list item, table row or line of a tree. Its readings' spans count from `offset`."""

    number: int
    offset: int
    text: str
    readings: tuple[Reading, ...]
    column: str = ""
    """In a table, the title of the column that names the skills."""
    prose: bool = False


@dataclass
class MapSection:
    headings: tuple[str, ...]
    """The headings above it, outermost first, without the document's title."""
    label: str
    """Its own heading, or the short line that leads into its list."""
    lines: list[Line] = field(default_factory=list)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table").disable("inline")


def read_sections(text: str, names: Container[str]) -> list[MapSection]:
    text = text.replace("\xa0", " ")  # pasted Markdown has these after its markers
    reader = _Reader(text, names)
    tokens = _parser().parse(text.replace("\ufeff", " ", 1))
    for index, token in enumerate(tokens):
        rows = range(*token.map or (0, 0))
        if token.type == "heading_open":
            reader.heading(int(token.tag[1]), tokens[index + 1].content)
        elif token.type == "table_open":
            reader.table(rows)
        elif token.type in ("fence", "code_block") and token.info.strip() in _PROSE_FENCES:
            reader.fence(rows)
        elif token.type == "paragraph_open" and tokens[index - 1].type == "list_item_open":
            reader.item(rows)
        elif token.type == "paragraph_open":
            reader.paragraph(rows, is_nested=token.level > 0)
    return [section for section in reader.sections if section.lines]


class _Reader:
    """Gathers the lines of each block into the section that is open."""

    def __init__(self, text: str, names: Container[str]) -> None:
        self.sections = [MapSection((), "")]
        self._text, self._names = text, names
        self._rows = NEWLINE.split(text)
        self._offsets = [0, *(found.end() for found in NEWLINE.finditer(text))]
        self._headings: dict[int, str] = {}

    def heading(self, level: int, label: str) -> None:
        self._headings = {above: words for above, words in self._headings.items() if above < level}
        if level > 1:
            self._headings[level] = label
        self.sections.append(MapSection(tuple(self._headings.values()), label))

    def table(self, rows: range) -> None:
        table = [(row, self._offsets[row], self._rows[row]) for row in rows]
        self.sections[-1].lines += _table_lines(table, self._names)

    def fence(self, rows: range) -> None:
        for row in rows:
            self._add(row, row, _BRANCH)

    def item(self, rows: range) -> None:
        self._add(rows[0], rows[-1], _MARKER)

    def paragraph(self, rows: range, *, is_nested: bool) -> None:
        is_tree = any(re.search("[├└]", self._rows[row]) for row in rows)
        marker = _BRANCH if is_tree else _MARKER
        named = [self._add(row, row, marker, prose=not is_tree) for row in rows]
        label = self._rows[rows[-1]].strip()
        if not any(named) and not is_nested and label.endswith((":", "**")):
            self.sections.append(MapSection(self.sections[-1].headings, label))

    def _add(self, first: int, last: int, marker: re.Pattern[str], *, prose: bool = False) -> bool:
        """Whether the line names a skill."""
        prefix = marker.match(self._rows[first])
        start = self._offsets[first] + (prefix.end() if prefix else 0)
        line = self._text[start : self._offsets[last] + len(self._rows[last])].rstrip()
        found = tuple(readings(line))
        if found and not _STEP.match(line):
            self.sections[-1].lines.append(Line(first + 1, start, line, found, prose=prose))
        return any(each.name in self._names for reading in found for each in reading.mentions)


def _table_lines(table: Sequence[tuple[int, int, str]], names: Container[str]) -> Iterator[Line]:
    header = [table[0][2][start:end] for start, end in _cells(table[0][2])]
    body = [(*row, _cells(row[2])) for row in table[2:] if len(row[2]) <= MAX_LINE_CHARS]

    def naming(column: int) -> tuple[bool, int, int]:
        texts = [row[slice(*cells[column])] for _, _, row, cells in body if column < len(cells)]
        exact = sum(any(found.name in names for found in names_only(text)) for text in texts)
        loose = sum(any(found.name in names for found in marked_names(text)) for text in texts)
        return exact > 0 and "skill" in header[column].lower(), exact, loose

    if not header:
        return
    skill_column = max(range(len(header)), key=naming)
    goal_column = _goal_column(header, skill_column)
    for number, offset, row, cells in body:
        cell = row[slice(*cells[skill_column])] if skill_column < len(cells) else ""
        exact = names_only(cell)
        goal = cells[goal_column] if goal_column is not None and goal_column < len(cells) else None
        if mentions := exact or marked_names(cell):
            reading = Reading("table", mentions, *(goal or (0, 0)), bool(exact))
            yield Line(number + 1, offset, row, (reading,), header[skill_column])


def _goal_column(header: list[str], skill_column: int) -> int | None:
    """Chosen by the header alone, so that no edit to a goal can move it."""
    others = [
        column
        for column, title in enumerate(header)
        if column != skill_column and title.lower() not in ("#", "no", "no.", "step")
    ]
    for pattern in _GOAL_HEADERS:
        for column in others:
            if pattern.search(header[column]):
                return column
    return min(others, key=lambda column: abs(column - skill_column), default=None)


def _cells(row: str) -> list[tuple[int, int]]:
    """Each cell's span in the raw row, without its padding."""
    margin = len(row) - len(row.lstrip(" \t>"))
    edges = [margin - 1, *(pipe.start() for pipe in _PIPE.finditer(row)), len(row)]
    spans = []
    for left, right in pairwise(edges):
        cell = row[left + 1 : right]
        start = right - len(cell.lstrip())
        if cell.strip() or (left >= margin and right < len(row)):
            spans.append((start, start + len(cell.strip())))
    return spans
