"""Read the lists and tables of a Markdown file, under headings such as "Should not trigger"."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from optimizer.core.text import one_line
from optimizer.queries.formats import spellings
from optimizer.queries.formats.place import Text

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_VERB = (
    r"(?:be )?(?:auto )?(?:trigger|fire|activat|load|invok|match|route|use (?:the |this )?skill)"
)
_NO = re.compile(
    rf"\b(?:not|never|shouldn t|mustn t|don t|doesn t|no|non|anti) ?{_VERB}\w*"
    rf"|\bshould {_VERB}\w* (?:false|no)\b|\bnegatives?\b|\bnear miss|\bfalse positive"
    r"|\b(?:stay|stays|remain) (?:quiet|silent)\b|\bshould not$|不应该?触发"
)
_YES = re.compile(rf"\b(?:should|must) {_VERB}|\bpositives?\b|应该?触发")
_BARE_YES = re.compile(rf"{_VERB}(?:s|e|es|ing)?(?: (?:on|prompts|queries|cases|examples|\d+))*")
_MARKER = re.compile(r"\s*+(?:[-*+] |\d{1,4}[.)] )?\s*+(?:\[[ xX]\] )?(?:[✓✔✅✗✘❌] ?)?")
_QUOTED = re.compile(
    r"""[*_]{0,2}["“„«「`'‘](.+?)["”“»」`'’][*_]{0,2}(?=\.?$|\s*+[(（→—–]| [-=#*_\[])"""
)
_LONGEST_LEAD_IN = 100

Fields = dict[str, object]


@dataclass
class _Outline:
    """The headings above the place that is being read."""

    has_noes: bool
    """Only then does a heading such as "Triggers" mean yes, rather than all rows."""
    titles: dict[int, str] = field(default_factory=dict)
    lead_in: bool | None = None
    """The label given by the paragraph before, such as "These should trigger:"."""

    def enter(self, level: int, title: str) -> None:
        self.titles = {at: each for at, each in self.titles.items() if at < level} | {level: title}
        self.lead_in = None

    def label(self) -> bool | None:
        titles = list(reversed(self.titles.values()))
        labels = [self.lead_in, *map(_label_in, titles)]
        if (
            self.has_noes
            and max(self.titles, default=0) > 1
            and _BARE_YES.fullmatch(_words(titles[0]))
        ):
            labels.append(True)
        return next((label for label in labels if label is not None), None)

    def placed(self, rows: list[Fields]) -> list[Fields]:
        sections = tuple(title.strip("`* ") for title in self.titles.values())
        return [row | {spellings.SECTIONS: sections} for row in rows]


def labelled_rows(text: str, *, every_line: bool = False) -> list[Fields]:
    """`every_line` is for plain text, where a line below a heading needs no marker."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    tokens = MarkdownIt().enable("table").disable("inline").parse(text.replace("\xa0", " "))
    nodes = SyntaxTreeNode(tokens).children
    has_noes = any(node.type == "heading" and _label_in(_text(node)) is False for node in nodes)
    outline, listed, loose = _Outline(has_noes), list[Fields](), list[Fields]()
    for node in nodes:
        if node.type == "heading":
            outline.enter(int(node.tag[1]), _text(node))
        elif node.type == "table":
            listed += outline.placed(_table(node, outline.label()))
        elif node.type.endswith("_list"):
            listed += outline.placed(_items(node, outline.label()))
        elif lines := _loose_lines(node, outline.label(), every_line=every_line):
            loose += outline.placed(lines)
        elif node.type == "paragraph":
            outline.lead_in = _lead_in(_text(node))
    return listed or loose  # beside lists, quotations are remarks


def _loose_lines(node: "SyntaxTreeNode", label: bool | None, *, every_line: bool) -> list[Fields]:
    """Queries in no list: quotations, a plain fence's lines, or lines in quotation marks."""
    lines = []
    if node.type == "blockquote":
        lines = [(_line(each), _text(each)) for each in node.children if each.type == "paragraph"]
    elif node.type == "fence" and node.info.strip() in ("", "text"):
        lines = list(enumerate(node.content.split("\n"), _line(node) + 1))
    elif node.type == "paragraph":
        typed = node.children[0].content.split("\n")
        if every_line or all(map(_QUOTED.match, typed)):
            lines = list(enumerate(typed, _line(node)))
    if label is None:
        return []
    queries = (Text(query_in(line), number) for number, line in lines if line.strip())
    return [{"query": query, "should_trigger": label} for query in queries]


def query_in(item: str) -> str:
    """A list's item, less its marker, its quotation marks and the remark after them."""
    marker = _MARKER.match(item)
    item = item[marker.end() if marker else 0 :].strip()
    quoted = _QUOTED.match(item)
    return quoted[1] if quoted else item.partition(" → ")[0]


def _words(title: str) -> str:
    return re.sub(r"[\W_]+", " ", title.casefold()).strip()


def _label_in(title: str) -> bool | None:
    words = _words(title)
    no, yes = bool(_NO.search(words)), bool(_YES.search(_NO.sub("", words)))
    return None if no == yes else yes


def _lead_in(text: str) -> bool | None:
    text = text.rstrip("*_ ")
    introduces = text.endswith((":", "：")) or len(text.split()) <= 4
    return _label_in(text) if introduces and len(text) <= _LONGEST_LEAD_IN else None


def _items(node: "SyntaxTreeNode", label: bool | None) -> list[Fields]:
    """A list inside an item holds remarks, unless the item only introduces it."""
    rows: list[Fields] = []
    for item in node.children:
        if not item.children or item.children[0].type != "paragraph":
            continue
        text = _text(item.children[0])
        inner = [child for child in item.children if child.type.endswith("_list")]
        if inner and (_lead_in(text) is not None or text.rstrip("*_").endswith(":")):
            said = _lead_in(text)
            rows += _items(inner[0], label if said is None else said)
        elif label is not None:
            rows.append({"query": Text(query_in(text), _line(item)), "should_trigger": label})
    return rows


def _table(node: "SyntaxTreeNode", label: bool | None) -> list[Fields]:
    header, *body = (row for part in node.children for row in part.children)
    names = [spellings.key(_text(cell)) for cell in header.children]
    has_labels = not spellings.LABEL_FIELDS.difference(spellings.KIND).isdisjoint(names)
    if set(spellings.TEXT).isdisjoint(names) or (label is None and not has_labels):
        return []
    rows = []
    for row in body:
        fields: Fields = {} if label is None else {"should_trigger": label}
        for name, cell in zip(names, map(_text, row.children), strict=True):
            value = query_in(cell) if name in spellings.TEXT else cell.strip("`*")
            fields[name] = Text(value, _line(row))
        rows.append(fields)
    return rows


def _text(node: "SyntaxTreeNode") -> str:
    return one_line(node.children[0].content) if node.children else ""


def _line(node: "SyntaxTreeNode") -> int:
    return node.map[0] + 1 if node.map else 1
