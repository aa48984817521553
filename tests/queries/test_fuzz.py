"""No content can crash the reader, and no way of writing the labels changes them."""

import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from optimizer.core.errors import InputError
from tests.support.queries import labels, read_for_ledger, save

seeded = settings(
    max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)

KEYS = """query prompt input inputs messages role content should_trigger should_not_trigger expected
expect expect_activation expected_skills expected_any forbidden skill skills name path type split
cases positive negative train assertions graders config value context history accept evidence
labelled_by ledger tool input_match markdown_sections"""
WORDS = """ledger|tax|none|a or b|yes|no|trigger|user|test|model|skill-used|skill-trigger|tool_used
|Skill|skill_invocation|(|| |two words|:|/"""
leaves = st.sampled_from([*WORDS.split("|"), None, True, False, 0, 1.5])
mappings = lambda inner: st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5)  # noqa: E731
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | mappings(inner))
documents = values | st.lists(mappings(values).map(lambda row: {"query": "x"} | row), max_size=3)

PIECES = [
    *("# ledger", "## Should trigger", "Should not trigger:", "- ", "  - ", "1. ", "> ", "---"),
    *("| query | label |", "|---|---|", "| a | yes |", "query,label", "a,yes", "query: ", "```"),
    *(
        '"',
        "[",
        "]",
        "{",
        "}",
        ",",
        "//",
        "/*",
        "*/",
        "#",
        "\\",
        "\n",
        "\n",
        "\n\n",
        "\r",
        "é",
        "=",
    ),
    '{"query": "a", "should_trigger": true}',
]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
queries = st.text("ab ,/*#]}\"'\\`:-é", min_size=1, max_size=12).map(lambda text: f"q{text}q")


@seeded
@given(documents, st.sampled_from(["q.json", "negative.yaml"]))
def test_any_document_is_read_or_refused(tmp_path, document, name):
    with suppress(InputError):
        found = read_for_ledger(save(tmp_path / name, json.dumps(document)), "tax")
        assert all(q.text and q.expected_any <= q.expected - q.forbidden for q in found.queries)


@seeded
@given(texts, st.sampled_from(["json", "jsonl", "yaml", "toml", "csv", "md", "txt"]))
def test_any_text_is_read_or_refused(tmp_path, text, suffix):
    with suppress(InputError):
        assert read_for_ledger(save(tmp_path / f"should_trigger.{suffix}", text)).queries


WRITERS = {
    "q.json": lambda rows: "Here:\n```json\n[ // rows\n" + "/* , */".join(rows) + "]\n```\n",
    "q.jsonl": lambda rows: "# rows\n" + " // ]\n".join(rows),
    "q.yaml": lambda rows: yaml.safe_dump({"cases": [json.loads(row[:-1]) for row in rows]}),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(seeded, max_examples=30)
@given(st.lists(queries, min_size=2, max_size=5, unique_by=lambda text: " ".join(text.split())))
def test_what_surrounds_a_query_never_changes_it(tmp_path, name, texts):
    rows = [json.dumps({"query": text, "should_trigger": text != texts[0]}) + "," for text in texts]
    found = read_for_ledger(save(tmp_path / name, WRITERS[name](rows)))
    assert labels(found) == (sorted(texts[1:]), texts[:1])
