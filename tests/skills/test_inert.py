"""No spelling of a key that grants a tool or starts a server reaches an agent."""

from pathlib import Path

import pytest
import yaml

from optimizer.skills.inert import inert_header

SPELLINGS = [
    "allowed-tools: Bash",
    r'"allowed\x2dtools": Bash',
    "? allowed-tools\n: Bash",
    "!!str allowed-tools: Bash",
    "&key allowed-tools: Bash",
    "other: &key allowed-tools\n*key : Bash",
]
LAYOUTS = [
    lambda key: f"name: a\n{key}",
    lambda key: f"# A comment\n  name: a\n{key}".replace("\n", "\n  ").replace("    ", "  "),
    lambda key: "{name: a, " + key.replace("\n*", ", *") + "}",
]


def keys_of(fields):
    try:
        return set(yaml.safe_load(fields))
    except yaml.YAMLError:
        return set()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_acting_key_is_gone_however_it_is_written(layout, spelling):
    fields = layout(spelling)
    assert "allowed-tools" in keys_of(fields)
    staged = inert_header(f"---\n{fields}\n---\n", Path("SKILL.md"))
    assert "allowed-tools" not in keys_of(staged.split("---")[1])


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_description_that_looks_like_such_keys_is_kept(end):
    header = '---\n\nname: a\ndescription: |\n  * Use for "C:\\x", *.md\n  ? model: any\n---\n'
    header = header.replace("\n", end)
    assert inert_header(header, Path("SKILL.md")) == header
