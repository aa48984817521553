"""Cut texts down for a prompt. A body keeps first what says when to use the skill, and when not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

CUT = " [...]"

_FENCE_OR_HEADING = re.compile(r"^(?: *(```|~~~)|(#{1,6}) +\S.*)", re.MULTILINE)
_ON_USE = re.compile(
    r"""
      \bwhen\b.{0,30}\b(?:use|appl|activat|trigger|invoke|load|skip|help)
    | \b(?:use|apply)\b.{0,20}\b(?:when|for|if)\b | (?:\bnot|n['’]t|never)\ (?:use|for)\b
    | \b(?:triggers?|activation|scope|use\ cases|non-goals|limitations)\b
    | 何时 | 何時 | 适用 | 適用 | 使用场景 | 触发 | 使う(?:とき|場面) | 언제 | когда
    | \b(?:cuándo|quando|quand|wann)\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SAYS_WHEN = re.compile(
    r"^(?=[-*_> ]{0,8}"
    r"(?:when (?:not )?to use|(?:do not |don['’]t |never )?use this skill|not for\b))",
    re.IGNORECASE | re.MULTILINE,
)
_BREAKS = ("\n\n", "\n", ". ", "。", " ")


class _Section(NamedTuple):
    heading: str
    text: str
    is_on_use: bool


def clipped(text: str, most: int) -> str:
    """Its start, within `most` characters, ending with a paragraph, a line or at least a word."""
    if len(text) <= most:
        return text
    start = text[: max(most - len(CUT), 0)]
    for mark in _BREAKS:
        if (end := start.rfind(mark)) > len(start) // 2:
            return start[: end + len(mark)].rstrip() + CUT
    # Only a script without spaces is cut at any character.
    start = re.sub(r"[!-~]{1,40}\Z", "", start).rstrip()
    return start and start + CUT


def clipped_together(texts: Sequence[str], most: int) -> list[str]:
    """Within `most` characters in all. Only the longest are cut."""
    room = most
    for done, length in enumerate(sorted(map(len, texts))):
        share = room // (len(texts) - done)
        if length > share:
            return [clipped(text, share) for text in texts]
        room -= length
    return list(texts)


def body_excerpt(body: str, most: int) -> str:
    """Whole if it fits. Else the sections on when to use it, and the start of each other one."""
    body = body.strip()
    if len(body) <= most:
        return body
    sections = _sections(body)
    on_use = [index for index, section in enumerate(sections) if section.is_on_use]
    others: list[int] = []
    outline = 0
    for index, section in enumerate(sections):
        if not section.is_on_use and outline <= most // 6:
            others.append(index)
            outline += len(section.heading) + 3

    whole = [f"{sections[index].heading}\n{sections[index].text}" for index in on_use]
    kept = dict(zip(on_use, clipped_together(whole, most * 2 // 3 - 2 * len(whole)), strict=True))
    room = most - outline - sum(len(text) + 2 for text in kept.values() if text)
    starts = clipped_together([sections[index].text for index in others], room)
    for index, start in zip(others, starts, strict=True):
        kept[index] = f"{sections[index].heading}\n{start}"
    return "\n\n".join(text for index in sorted(kept) if (text := kept[index].strip()))


def _headings(body: str) -> list[tuple[int, int, str]]:
    """The offset, level and line of each, after one that stands for the body's start."""
    starts, fence = [(0, 0, "")], None
    for found in _FENCE_OR_HEADING.finditer(body):
        if found[1] and fence in (None, found[1]):
            fence = None if fence else found[1]
        elif found[2] and not fence:
            starts.append((found.start(), len(found[2]), found[0]))
    return starts


def _sections(body: str) -> list[_Section]:
    """A section under one on when to use the skill is on that too."""
    starts, sections, use_level = _headings(body), [], None
    ends = [start for start, _, _ in starts[1:]] + [len(body)]
    for (start, level, heading), end in zip(starts, ends, strict=True):
        if use_level is None or level <= use_level:
            use_level = level if level > 1 and _ON_USE.search(heading) else None
        text = body[start + len(heading) : end].strip()
        heading = clipped(heading.strip(), 200)
        if use_level or _ON_USE.search(heading):
            sections.append(_Section(heading, text, is_on_use=True))
        else:
            start_of_text, *on_use = _SAYS_WHEN.split(text)
            sections.append(_Section(heading, start_of_text.strip(), is_on_use=False))
            sections += [_Section("", part.strip(), is_on_use=True) for part in on_use]
    return sections
