"""The lines of a Markdown text that could belong to a map, section by section."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from optimizer.skills.lines import NEWLINE
from optimizer.skills.map_lines import MAX_LINE_CHARS, Reading, marked_names, names_only, readings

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


@dataclass
class Section:
    headings: tuple[str, ...]
    """The headings above it, outermost first, without the document's title."""
    label: str
    """Its own heading, or the short line that leads into its list."""
    lines: list[Line] = field(default_factory=list)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table").disable("inline")


def read_sections(text: str, names: Container[str]) -> list[Section]:
    rows = NEWLINE.split(text)
    offsets = [0, *(found.end() for found in NEWLINE.finditer(text))]
    sections = [Section((), "")]
    headings: dict[int, str] = {}

    def add(first: int, last: int, marker: re.Pattern[str]) -> bool:
        prefix = marker.match(rows[first])
        start = offsets[first] + (prefix.end() if prefix else 0)
        line = text[start : offsets[last] + len(rows[last])].rstrip()
        found = tuple(readings(line))
        if found and not _STEP.match(line):
            sections[-1].lines.append(Line(first + 1, start, line, found))
        return any(mention.name in names for reading in found for mention in reading.mentions)

    tokens = _parser().parse(text.replace("\ufeff", " ", 1))
    for index, token in enumerate(tokens):
        first, end = token.map or (0, 0)
        if token.type == "heading_open":
            level, label = int(token.tag[1]), tokens[index + 1].content
            headings = {above: words for above, words in headings.items() if above < level}
            headings |= {level: label} if level > 1 else {}
            sections.append(Section(tuple(headings.values()), label))
        elif token.type == "table_open":
            table = [(number, offsets[number], rows[number]) for number in range(first, end)]
            sections[-1].lines += _table_lines(table, names)
        elif token.type in ("fence", "code_block") and token.info.strip() in _PROSE_FENCES:
            for number in range(first, end):
                add(number, number, _BRANCH)
        elif token.type == "paragraph_open" and tokens[index - 1].type == "list_item_open":
            add(first, end - 1, _MARKER)
        elif token.type == "paragraph_open":
            marker = _BRANCH if re.search("[├└]", tokens[index + 1].content) else _MARKER
            named = [add(number, number, marker) for number in range(first, end)]
            label = rows[end - 1].strip()
            if not any(named) and not token.level and label.endswith((":", "**")):
                sections.append(Section(sections[-1].headings, label))
    return [section for section in sections if section.lines]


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
            yield Line(number + 1, offset, row, (reading,))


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
