from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from optimizer.core.collection import Slot
from optimizer.skills.edit import text_problem
from optimizer.skills.frontmatter import read_frontmatter
from optimizer.skills.scalars import write_description

FILE = Path("SKILL.md")
SLOT = Slot(id="s", kind="description", skill="s", text="", file=FILE)
BEFORE = "---\n# 😀 帳簿 first\nname: ledger\ndescription:"
AFTER = "\n\n# next\nmetadata:\n  description: inner\n---\nBody --- é\n"
# Each way to write "Books entries fast": what comes before the span, the span, and the rest.
STYLES = {
    "plain": (" ", "Books entries fast", ""),
    "commented": ("   ", "Books entries fast", "  # why"),
    "wrapped plain": (" ", "Books entries\n  fast", ""),
    "next line": ("\n    ", "Books\n    entries fast", ""),
    "single": (" ", "'Books entries fast'", ""),
    "wrapped single": (" ", "'Books\n  entries fast'", " # why"),
    "double": (" ", '"Books \\x65ntries fast"', ""),
    "wrapped double": (" ", '"Books entries\n  fast"', ""),
    "folded": (" ", ">\n  Books entries\n  fast", ""),
    "stripped": (" ", ">- # why\n    Books\n    entries fast", ""),
    "literal": (" ", "|\n  Books entries fast", ""),
    "kept": (" ", "|+\n Books entries fast", "\n"),
    "indented": (" ", ">2\n  Books entries fast", ""),
}


def rewrite(source, text):
    field = read_frontmatter(source, FILE).fields["description"]
    return source[: field.start] + write_description(source, FILE, text) + source[field.end :]


def strict(source):
    return yaml.safe_load(source.replace("\r\n", "\n").split("---\n")[1])


@pytest.mark.parametrize("style", STYLES)
def test_every_scalar_style_gives_the_same_value_and_its_exact_span(style):
    source = BEFORE + "".join(STYLES[style]) + AFTER
    field = read_frontmatter(source, FILE).fields["description"]
    assert field.value.strip() == "Books entries fast"
    assert (source[field.start : field.end], field.line) == (STYLES[style][1], 4)


words = st.one_of(
    st.sampled_from(
        ["Use", "when:", "#1", "it's", '"x"', "-", "a\\b", "yes", "😀", "", "[a]", "?"]
    ),
    st.text(max_size=12),
    st.just("a long run of ordinary words that makes the writer wrap the text"),
)


@settings(derandomize=True, max_examples=250, deadline=None, database=None)
@given(
    style=st.sampled_from([*STYLES.values(), (" ", "Use when: asked", "")]),
    newline=st.sampled_from(["\n", "\r\n"]),
    bom=st.sampled_from(["", "\ufeff"]),
    parts=st.lists(words, max_size=12),
)
def test_splicing_changes_the_description_and_no_other_byte(style, newline, bom, parts):
    printable = "".join(filter(str.isprintable, " ".join(parts)))
    text = printable.translate(dict.fromkeys(b"<>")).replace("---", "-").strip() or "null"
    assert text_problem(SLOT, text) is None
    head, span, tail = (
        part.replace("\n", newline)
        for part in (bom + BEFORE + style[0], style[1], style[2] + AFTER)
    )
    edited = rewrite(head + span + tail, text)
    assert edited.startswith(head) and edited.endswith(tail)
    assert ("# why" in edited) == ("# why" in span + tail)
    assert edited.count("\n") == edited.count(newline)
    assert strict(edited) == {
        "name": "ledger",
        "description": text,
        "metadata": {"description": "inner"},
    }


@pytest.mark.parametrize(
    ("old", "text", "written"),
    [
        ("Old words", 'Says "hi" twice', 'Says "hi" twice'),
        ("Old words", "Use when: asked", '"Use when: asked"'),
        ("Old words", "Fix bug #1", '"Fix bug #1"'),
        ("Old words", "yes", '"yes"'),
        ("'Old'", "It's new", "'It''s new'"),
        ('"Old"', "Café 😀", '"Café 😀"'),
        ("| # why\n    Old", "New words", ">- # why\n    New words"),
        (
            ">\n  Old",
            "word " * 19 + "end",
            ">-\n  " + "word " * 14 + "word\n  " + "word " * 4 + "end",
        ),
    ],
)
def test_the_authors_style_is_kept_where_it_is_safe(old, text, written):
    assert write_description(f"---\ndescription: {old}\n---\n", FILE, text) == written


def test_beside_a_field_that_agents_must_repair_it_is_one_line_without_escapes():
    source = "---\ndescription: >\n  Old\nneeds: a: b\n---\n"
    assert write_description(source, FILE, 'Say "hi"') == "'Say \"hi\"'"


@pytest.mark.parametrize(
    "text",
    ["", " a", "a\nb", "a\u2028b", "a\tb", "a\x1b[0m", "\ud83d", "a --- b", "<b>", "x" * 1025],
    ids=lambda text: ascii(text[:9]),
)
def test_text_that_some_agent_would_misread_is_refused(text):
    assert text_problem(SLOT, text)


def test_the_limit_counts_characters_not_bytes():
    assert text_problem(SLOT, "帳" * 1024) is None
