"""Sections as GitHub's Markdown."""

from collections.abc import Iterable
from itertools import groupby

from optimizer.core.collection import Edit
from optimizer.report import phrases
from optimizer.report.blocks import Block, Item, Section, Table
from optimizer.report.text import markdown_cell, markdown_text


def markdown_sections(sections: Iterable[Section]) -> list[str]:
    """The paragraphs, to be joined by empty lines."""
    paragraphs = []
    for section in sections:
        if section.blocks:
            paragraphs.append(f"### {markdown_text(section.title)}")
        for kind, alike in groupby(section.blocks, type):
            paragraphs.append(("\n" if kind is Item else "\n\n").join(map(_block, alike)))
    return paragraphs


def _block(block: Block) -> str:
    match block:
        case str():
            return markdown_text(block)
        case Item():
            details = (f"\n  - {markdown_text(detail)}" for detail in block.details)
            return f"- {markdown_text(block.text)}{''.join(details)}"
        case Table():
            header, *rows = ([*map(markdown_cell, row)] for row in (block.header, *block.rows))
            lines = [header, ["---"] * len(header), *rows]
            return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        case Edit():
            quotes = [
                f"> **{label}:** {markdown_text(phrases.excerpt(text))}"
                for label, text in (
                    ("Before", block.before),
                    ("After", block.after),
                    ("Dropped", phrases.dropped(block)),
                )
                if text
            ]
            return f"{markdown_text(phrases.edit_title(block))}\n\n" + "\n>\n".join(quotes)
