"""Keep other people's text inert, wherever a report puts it."""

import re

# Controls move a terminal's cursor, bidi marks reorder a line, and tags hide text from a reviewer.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
_MARKDOWN_PUNCTUATION = re.compile(r"[\\`*_\[\]|~$#!]")
# GitHub acts on these after it has parsed the Markdown, so only a code span disarms them.
_GITHUB_ACTS_ON = re.compile(r"@\w|#\d|://|www\.|GH-\d|:[\w+-]+:|[<>&]", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d*)([-+=.)])(?=\s|$|[-=])")


def visible(text: str) -> str:
    """Spell out characters that would act rather than show. Line feeds and tabs stay."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """`visible` on a single line, cut to `limit` characters."""
    line = visible(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 3].rstrip() + "..."


def markdown_text(text: str) -> str:
    """One line of Markdown that shows `text` and links, mentions and embeds nothing."""
    parts = re.split(r"`([^`]+)`", one_line(text))
    line = "".join(
        markdown_code(part) if index % 2 else re.sub(r"\S+", _inert_word, part)
        for index, part in enumerate(parts)
    )
    return _BLOCK_START.sub(r"\1\\\2", line)


def markdown_code(text: str) -> str:
    """A code span. In a table cell, the caller escapes its pipes."""
    line = one_line(text)
    fence = _fence(line, shortest=1)
    pad = " " if "`" in line else ""
    return f"{fence}{pad}{line}{pad}{fence}" if line else ""


def markdown_block(text: str, language: str = "text") -> str:
    """A fenced block that `text` cannot close."""
    fence = _fence(text, shortest=3)
    return f"{fence}{language}\n{visible(text)}\n{fence}"


def _inert_word(word: re.Match[str]) -> str:
    if _GITHUB_ACTS_ON.search(word[0]):
        return markdown_code(word[0])
    return _MARKDOWN_PUNCTUATION.sub(r"\\\g<0>", word[0])


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
