import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from optimizer.report import phrases
from optimizer.report.text import markdown_cell, markdown_text, visible, visible_line
from optimizer.report.word_diff import word_diff

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"`*_[]()<>|\\!~#-+=&.:$ \n",
    *("``", "<b>", "@me", "#12", "1.", "a", "&lt;", "https://x", "---", ":tada:", "\x1b"),
]
markup = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)
seeded = settings(derandomize=True, max_examples=400, deadline=None, database=None)


def assert_only_text(inline, source):
    assert {token.type for token in inline.children} <= {"text", "code_inline"}
    outside_code = " ".join(token.content for token in inline.children if token.type == "text")
    assert not re.search(r"@\w|#\d|://|:tada:", outside_code)
    shown = "".join(token.content for token in inline.children)
    assert re.sub("[` ]", "", shown) == re.sub("[` ]", "", visible_line(source))


@seeded
@given(markup.filter(str.strip))
def test_markdown_shows_any_text_as_one_plain_paragraph(text):
    opening, inline, _ = GITHUB.parse(markdown_text(text))
    assert opening.type == "paragraph_open"
    assert_only_text(inline, text)


@seeded
@given(markup)
def test_no_text_leaves_its_table_cell(text):
    tokens = GITHUB.parse(f"| a | b |\n| - | - |\n| {markdown_cell(text)} | end |")
    *_, cell, end = (token for token in tokens if token.type == "inline")
    assert end.content == "end"
    assert_only_text(cell, text)


def test_ordinary_prose_is_left_as_it_is():
    prose = "Use when (and only when) a file_name ends in .csv, e.g. 3-way merges: it's `fast`."
    assert markdown_text(prose) == prose


def test_characters_that_act_are_spelled_out_and_other_scripts_are_kept():
    assert visible("a\x1b[2J\u202eb\r\nc") == "a\\x1b[2J\\u202eb\nc"
    assert visible("请对账 Überweisung 👩‍💻 می‌خواهم") == "请对账 Überweisung 👩‍💻 می‌خواهم"


prose = st.lists(st.sampled_from(["the", "bank", "a", " ", " ", "\n", ",", "账"])).map("".join)


@seeded
@given(prose, prose)
def test_a_word_diff_spells_both_texts(before, after):
    pieces = word_diff(before, after)
    assert "".join(words for kind, words in pieces if kind != "added") == before
    assert "".join(words for kind, words in pieces if kind != "removed") == after


def test_a_word_diff_marks_only_the_changed_words():
    pieces = word_diff("Keeps the books of a small firm.", "Keeps the ledger of a small firm.")
    assert [piece for piece in pieces if piece[0] != "same"] == [
        ("removed", "books "),
        ("added", "ledger "),
    ]


def test_a_word_diff_does_not_strike_out_a_topic_that_stays():
    pieces = word_diff(
        "Use for fees, payroll runs, tax.", "Use for fees, cents, payroll runs, vat."
    )
    assert [words for kind, words in pieces if kind == "removed"] == ["tax"]


def test_rounding_never_claims_all_or_nothing():
    shares = (0, 0.001, 0.5, 0.999, 1)
    assert [phrases.percent(share) for share in shares] == ["0%", "1%", "50%", "99%", "100%"]
