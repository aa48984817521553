"""Keep other people's text inert, wherever a report puts it."""

import html
import json
import re

from optimizer.core.text import one_line

# Controls move a terminal's cursor, bidi marks reorder a line, and tags hide text from a reviewer.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
_WORD_OR_CODE = re.compile(r"`([^`]+)`([.,:;)]*)(?!\S)|\S+")
_MARKDOWN_PUNCTUATION = re.compile(r"[\\`*\[\]~$#]|(?<![^\W_])_|_(?![^\W_])")
# GitHub acts on these after it has parsed the Markdown, so only a code span disarms them.
_GITHUB_ACTS_ON = re.compile(r"@[\w-]|#\d|://|www\.|GH-\d|:[\w+-]+:", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d*)([-+=.)])(?=\s|$|[-=])")


def visible(text: str) -> str:
    """Spell out characters that would act rather than show. Line feeds and tabs stay."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def readable_json(value: object) -> str:
    """JSON that keeps every script legible, and escapes only what `visible` would."""
    text = json.dumps(value, indent=1, ensure_ascii=False)
    return _INVISIBLE.sub(lambda found: json.dumps(found[0])[1:-1], text) + "\n"


def visible_line(text: str, limit: int | None = None) -> str:
    """`visible` on a single line, cut to `limit` characters."""
    line = visible(one_line(text))
    return line if limit is None or len(line) <= limit else line[: limit - 3].rstrip() + "..."


def markdown_text(text: str) -> str:
    """One line of Markdown that shows `text` and links, mentions and embeds nothing."""
    return _BLOCK_START.sub(r"\1\\\2", _WORD_OR_CODE.sub(_inert_word, visible_line(text)))


def markdown_cell(text: str) -> str:
    return markdown_text(text).replace("|", "\\|")


def markdown_code(text: str) -> str:
    line = visible_line(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    pad = " " if "`" in line else ""
    return f"{fence}{pad}{line}{pad}{fence}" if line else ""


def markdown_command(command: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return f"{fence}sh\n{visible(command)}\n{fence}"


def _inert_word(word: re.Match[str]) -> str:
    if word[1] and word[1].strip():
        return markdown_code(word[1]) + word[2]
    if _GITHUB_ACTS_ON.search(word[0]):
        return markdown_code(word[0])
    return html.escape(_MARKDOWN_PUNCTUATION.sub(r"\\\g<0>", word[0]), quote=False)
