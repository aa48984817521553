"""Tell from a glance at a file, without parsing it, whether it may hold trigger labels."""

import re
import zipfile
from enum import IntEnum
from functools import lru_cache
from pathlib import Path

from optimizer.queries.formats import spellings
from optimizer.queries.formats.documents import PROSE_SUFFIXES
from optimizer.queries.walk import is_data_file

_GLANCE_BYTES = 256_000
_LABEL_WORDS = [
    re.compile(word)
    for word in re.findall(
        r"\S+",
        "should must trigger fire activat expect skill label negative near route gold want 触发",
    )
]
"""Each pattern for a label below holds one of these."""
_BEFORE, _AFTER = 30, 140
_VERB = r"(?:trigger|fire|activat|load|invoke)"
_SHOULD_UNDER_TRIGGERS = r"""\btriggers?['"]?:[\s{'"]{1,40}should['"]?:"""
_LABEL = re.compile(
    rf"should[_-]?(?:not[_-]?)?{_VERB}|must[_-]?(?:not[_-]?)?{_VERB}|no[_-](?:trigger|fire)\b"
    rf"|expect(?:ed|s)?[_-]?(?:{_VERB}|skill|any\b)|forbidden[_-]?skills|skill[_-](?:used|trigger)"
    r"|should[_-]?use[_-]?skill|skill[_-]?expected|是否触发|negative(?:_case|_test)?['\"]?: *true"
    r"|skill[_-]invocation|tool['\"]?: *['\"]?skill\b|type: *['\"]?trigger\b"
    r"""|\b(?:triggers?|fire|activate|activation)['"]?: *['"]?(?:true|false|yes|no)\b"""
    rf"""|\b(?:expect|expected|label)['"]?: *['"]?{_VERB}|{_SHOULD_UNDER_TRIGGERS}"""
)
_LABEL_IN_WORDS = re.compile(
    rf"(?:should|must)\W{{1,3}}(?:not\W{{1,3}})?{_VERB}|expected skill|应该?触发"
    r"|[|,;\t] *(?:trigger|fire|activate)s?\? *[|,;\t\r\n]"
)
_TEXT = r"(?:\b|user_?)(?:query|queries|prompts?|q|question|inputs?|request|text|message|utterance)"
_LIST = rf"(?:should|must)\W?_?(?:not\W?_?)?{_VERB}|no[_-](?:trigger|fire)|{_SHOULD_UNDER_TRIGGERS}"
_QUERY_FIELD = re.compile(rf"""(?:{_TEXT}|\b(?:task|messages|turns|phrase))['"]? ?[:=]|{_LIST}""")
_QUERY_COLUMN = re.compile(rf"{_TEXT}\b|{_LIST}|应该?触发|是否触发")
_NEGATIVES = re.compile(r"\b(?:negatives?|should_?not|near[_ -]miss(?:es)?)(?:\b|_)")
_PLAIN_LABEL = re.compile(r"""\b(?:expect|expected|label|trigger|fire)['"]?[:,;\t\r\n<]""")
_ROUTE = re.compile(
    r"\b(?:expect\w*|route\w*|gold|want|skills?)['\"]?\s*[:=][\s\[\-'\"]{0,20}([\w:./-]{1,100})"
)
_TABLE_OF_ROUTES = re.compile(rf"(?=[^\n]*{_TEXT}\b)[^\n]*\b(?:skill|label|expect|route|gold)")
_CELL = re.compile(r"(?m)(?:^|[,;\t])\"?([\w:-]{1,100})\"?(?=[,;\t]|\r?$)")
_NO_HEADING = re.compile(rf"(?m)^[#*][^\n]{{0,20}}should\W{{1,3}}not\W{{1,3}}{_VERB}")
_QUOTED_NOES = re.compile(rf"""{_NO_HEADING.pattern}[^\n]*+\s++(?:[-*+]|\d+[.)]) ["“]""")
_LIST_LINE = re.compile(r"\s*+(?:[-*+#|>]|\d+[.)])")
_LIST_SHARE = 0.8
_MOST_HEADINGS = 4
_SCORE = r"""['"]?(?:trigger_rate|pass|passed|verdict|did_trigger|triggered)['"]?"""
_SCORE_AS_KEY = rf"""(?:^ *+(?:- )?|[{{,] *+(?=['"])){_SCORE}:"""
_SCORES = re.compile(rf"(?m){_SCORE_AS_KEY}|(?:^|,){_SCORE}(?=,|\r?$)")


class Sign(IntEnum):
    """How surely a file holds labels."""

    NONE = 0
    WEAK = 1
    """Words that other data uses too, such as `positive` and `negative`."""
    STRONG = 2


def glance(file: Path) -> str:
    """The start of the file in lower case, good enough to find ASCII words in."""
    try:
        if file.name in ("prompt.md", "case.yaml"):
            parts = [*file.parent.glob("case.yaml"), *file.parent.glob("graders/*.md")]
            data = b"prompt:\n" + b"\n".join(map(_start, parts))
        elif file.suffix.lower() == ".xlsx":
            data = _start_of_workbook(file)
        else:
            data = _start(file)
    except Exception:  # zipfile has no one kind of error; a file that cannot be opened has no sign
        return ""
    return data.replace(b"\0", b"").decode("utf-8", "replace").lower()


def sign_in(text: str, file: Path) -> Sign:
    near = _near_label_words(text)
    if file.suffix.lower() in (".csv", ".tsv", ".xlsx", *PROSE_SUFFIXES):
        if (_LABEL.search(near) or _LABEL_IN_WORDS.search(near)) and _QUERY_COLUMN.search(text):
            return Sign.STRONG
    elif _LABEL.search(near) and _QUERY_FIELD.search(text):
        return Sign.STRONG
    if spellings.file_word(file.stem).startswith("should"):
        return Sign.STRONG
    if _NEGATIVES.search(near) or spellings.file_word(file.stem):
        return Sign.WEAK
    return Sign.WEAK if _PLAIN_LABEL.search(near) and _QUERY_COLUMN.search(text) else Sign.NONE


@lru_cache(maxsize=1)
def _near_label_words(text: str) -> str:
    """The only parts of a text that can hold a label. Plain words are far quicker to search for."""
    spans: list[list[int]] = []
    for at in sorted(found.start() for word in _LABEL_WORDS for found in word.finditer(text)):
        if spans and at - _BEFORE <= spans[-1][1]:
            spans[-1][1] = at + _AFTER
        else:
            spans.append([max(at - _BEFORE, 0), at + _AFTER])
    return "\0".join(text[start:end] for start, end in spans)


def holds_labels(file: Path) -> bool:
    """Whether an agent that opened the file might find the answers to its queries there."""
    return is_data_file(file.name) and sign_in(glance(file), file) is Sign.STRONG


def is_only_lists(prose: str) -> bool:
    """Lists under "Should not trigger" and the like, with next to nothing around them."""
    if "should" not in prose or not _NO_HEADING.search(prose):
        return False
    lines = [line for line in prose.split("\n") if line.strip()]
    headings = sum(line.startswith("#") for line in lines)
    listed = sum(bool(_LIST_LINE.match(line)) for line in lines)
    return headings <= _MOST_HEADINGS and listed >= _LIST_SHARE * len(lines)


def has_quoted_lists(prose: str) -> bool:
    """Under "Should not trigger", items in quotation marks are queries and not advice."""
    return "should" in prose and bool(_QUOTED_NOES.search(prose))


def routed_names(text: str, file: Path) -> set[str]:
    """The values of fields such as `expect`, where the file also has queries."""
    if file.suffix.lower() in (".csv", ".tsv"):
        return set(_CELL.findall(text)) if _TABLE_OF_ROUTES.match(text[:2000]) else set()
    names = set(_ROUTE.findall(_near_label_words(text)))
    return names if names and _QUERY_FIELD.search(text) else set()


def holds_scores(text: str) -> bool:
    """Results repeat their queries and labels, as they were at the time."""
    return len(_SCORES.findall(text)) > 1


def _start(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(_GLANCE_BYTES)


def _start_of_workbook(file: Path) -> bytes:
    with zipfile.ZipFile(file) as archive:
        names = {"xl/sharedStrings.xml", "xl/worksheets/sheet1.xml"} & set(archive.namelist())
        return b"".join(archive.open(name).read(_GLANCE_BYTES) for name in sorted(names))
