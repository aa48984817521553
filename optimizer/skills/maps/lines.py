"""The grammar of one line of a map: which part is its goal, and which names skills."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_NAME = r"[/$@]?\w[\w:./-]*"
_MARKED = rf"(?:\*\*|__|\*)?(?:`{_NAME}`|\[[^\]\n]{{1,200}}\]\([^)\s]{{1,300}}\))(?:\*\*|__|\*)?"
_MARKED += rf"|\*\*{_NAME}\*\*|\*{_NAME}\*"
_BARE = r"[/$@]?\w[\w-]*(?:[:/][\w-]+)*(?:\.md)?(?![\w-])"
_ONE = rf"(?:{_MARKED}|{_BARE})"
_ARROW = r"(?:[─—=-]{0,80}[→⇒➜➔⟶▶►]|[─—=-]{1,80}>)"
_AND = rf"(?:\s*+[,+&]\s*(?:(?:and|or|then)\s+)?|\s++(?:/|and|or|then|{_ARROW})\s+|\s*<br ?/?>\s*)"
_NAMES = rf"(?P<names>{_ONE}(?:{_AND}{_ONE}){{0,60}})"
_VERB = r"(?i:use|load|invoke|run|read|see|open|call|follow|(?:go|route|delegate)\s+to)"
_LEAD = rf"(?:{_VERB}\s+)?(?:the\s+)?"
_NOUN = r"(?:\s+(?:skills?|(?:sub)?agent))?"
_ASIDE = r"(?:\s+\([^()]*\))?"

_NAMES_ONLY = re.compile(rf"(?:{_ARROW}\s*)?{_LEAD}{_NAMES}{_NOUN}{_ASIDE}\.?")
_NAME_FIRST = re.compile(
    rf"(?:{_LEAD}{_NAMES}{_NOUN}{_ASIDE}(?:\s*:(?!\S)|\s*{_ARROW}|\s*[—–]|\s+--?(?!\S)"
    rf"|\s+(?P<word>for|when|to|if)(?!\S))|\*\*(?P<label>{_NAME}):\*\*)\s*(?P<goal>\S.*)",
    re.DOTALL,
)
_FIRST_ARROW = re.compile(_ARROW)
_SEPARATOR = re.compile(rf":(?:\*\*)?\s+|\s[—–-]\s+|[,.]?(?<!\s)\s++(?={_VERB}\s)|(?<=\?)\s+")
_ONE_NAME = re.compile(_ONE)
_MARKED_NAME = re.compile(_MARKED)
_CONJUNCTIONS = ("and", "or", "then")
_LINK = re.compile(r"\[(.*)\]\(([^#]*).*\)")
_SKILL_PATH = re.compile(r"(?i)([^/]+)/(?:SKILL\.md)?$|agents/([^/]+)\.md$")
# Map lines are short. The bound keeps the patterns' cost linear in the size of a file.
MAX_LINE_CHARS = 4_000


class Mention(NamedTuple):
    name: str
    mark: str
    """How it is set off: a backtick, an asterisk, a bracket, a sigil, or nothing."""
    slash: bool = False
    plugin: str = ""


class Reading(NamedTuple):
    """One way to take a line. `start:end` is the goal's span."""

    form: Literal["name-first", "goal-first", "table"]
    mentions: tuple[Mention, ...]
    start: int
    end: int
    exact: bool = True
    """False where the names were picked out of running text."""


def names_only(text: str) -> tuple[Mention, ...]:
    """The names in a text that holds nothing else, as a table's skill cell does."""
    found = _NAMES_ONLY.fullmatch(text.strip())
    return _mentions(found["names"]) if found else ()


def marked_names(text: str) -> tuple[Mention, ...]:
    return tuple(_mention(found[0]) for found in _MARKED_NAME.finditer(text))


def readings(line: str) -> Iterator[Reading]:
    """The ways to take a line, without its list marker. Only the skills' names can decide."""
    if len(line) > MAX_LINE_CHARS:
        return
    if found := _NAME_FIRST.fullmatch(line):
        mentions = _mentions(found["names"] or f"**{found['label']}**")
        if not found["word"] or mentions[0].mark or found.start("names"):
            yield Reading("name-first", mentions, *found.span("goal"))
    if arrow := _FIRST_ARROW.search(line):
        after = line[arrow.end() :]
        exact = names_only(after)
        if mentions := exact or _leading_name(after) + marked_names(after):
            yield Reading("goal-first", mentions, *_goal(line, arrow.start()), bool(exact))
        return
    for separator in _SEPARATOR.finditer(line):
        if mentions := names_only(line[separator.end() :]):
            yield Reading("goal-first", mentions, *_goal(line, separator.start()))
            return
    if mentions := names_only(line):
        yield Reading("name-first", mentions, 0, 0)


def _goal(line: str, end: int) -> tuple[int, int]:
    goal = line[:end].rstrip()
    bold = re.fullmatch(r"\*\*([^*]+?):?(?:\*\*)?", goal)
    return bold.span(1) if bold else (0, len(goal))


def _leading_name(text: str) -> tuple[Mention, ...]:
    found = re.match(rf"\s*{_LEAD}(\w+(?:-\w+)+)", text)
    return (_mention(found[1]),) if found else ()


def _mentions(names: str) -> tuple[Mention, ...]:
    """The first word is a name, whatever it is; later ones may be conjunctions."""
    first, *rest = _ONE_NAME.findall(re.sub(r"<br\s*/?>", " ", names))
    return tuple(map(_mention, [first, *(name for name in rest if name not in _CONJUNCTIONS)]))


def _mention(typed: str) -> Mention:
    name = typed.strip("*_`")
    if link := _LINK.fullmatch(name):
        label, address = link.groups()
        local = "://" not in address and (_SKILL_PATH.search(address) or address.startswith("/"))
        name = address if local else label.strip("*`")
    if path := _SKILL_PATH.search(name):
        name = path[1] or path[2]
    # A plugin's prefix, and the sigils that invoke a skill, are no part of its name.
    plugin, _, bare = name.lstrip("/$@").rpartition(":")
    return Mention(bare, typed[0] if typed[0] in "`*_[/$" else "", name.startswith("/"), plugin)
