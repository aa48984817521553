"""No text in a file can crash the readers, and what they report lies where they say."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from optimizer.check.checkup import check
from optimizer.check.views import as_json, as_lines
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.core.text import one_line
from optimizer.skills.definition import read_definition
from optimizer.skills.discover import read_collection
from optimizer.skills.frontmatter import read_frontmatter
from optimizer.skills.lines import NEWLINE, splice
from optimizer.skills.maps.lines import readings
from optimizer.skills.scalars import write_description
from tests.support.skill_files import write, write_skill

EXAMPLES = 200
SEEDED = settings(
    derandomize=True,
    max_examples=EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
BREAKS = ["\n", "\n", "\n", "\n\n", "\r\n", "\r", "\x0b", "\x85", "\u2028"]
ODD = ["\t", "  ", "\x00", "\x1b", "\ufeff", "\xa0", "帳", "😀", "\\", "é"]
YAML = ["name: ", "description: ", "when_to_use: ", "paths: ", "metadata:", "key", "Some words"]
YAML += [":", ": ", "- ", "? ", '"', "'", "[", "]", "{", "}", ",", " #", ">", ">-", "|", "|2", "~"]
YAML += ["&a ", "*a", "<<: ", "!!str ", "!x ", "%YAML", "---", "--- ", "...", "@", "`", "\\ud800"]
WORDS = ["ledger", "`ledger`", "**payroll**", "/payroll", "[x](../ledger/SKILL.md)", "`gone`"]
WORDS += ["or", "and", "then", "when", "use", "the", "skill", "to", "Pay staff", "a:b", "x/"]
WORDS += ["→", "->", ":", "—", "-", "|", "\\|", ",", "+", "?", "(", ")", "<br>", "`", "**", "[]()"]
OPENINGS = ["", "", "- ", "1. ", "> ", "| ", "├── ", "    ", "## Routing", "```", "|-|-|", "==="]


def joined(pieces, most, glue=""):
    return st.lists(st.sampled_from(pieces), max_size=most).map(glue.join)


def lines_of(openings, rest):
    line = st.tuples(st.sampled_from(openings), rest, st.sampled_from(BREAKS)).map("".join)
    return st.lists(line, max_size=7).map("".join)


MAP_LINE = joined(WORDS + ODD, 6, " ") | joined(WORDS + ODD, 6)
FIELDS = lines_of(["", "", "  ", *YAML[:5]], joined(YAML + ODD, 4))


@SEEDED
@given(before=FIELDS, value=joined(YAML + ODD + BREAKS, 5), after=FIELDS)
def test_any_frontmatter_is_read_or_named(tmp_path, before, value, after):
    text = f"---\n{before}description: {value}\n{after}---\nBody\n"
    file = write(tmp_path / "ledger/SKILL.md", text)
    write_skill(tmp_path, "payroll")
    checkup = check(RunSpec(path=tmp_path))
    assert as_json(checkup) and list(as_lines(checkup))
    assert "payroll" in [skill.name for skill, _ in checkup.skills]
    assert len(checkup.skills) == 2 or file in [finding.file for finding in checkup.findings]
    try:
        slot = read_definition(file).slot
        edited = splice(text, [(slot.start, slot.end, write_description(text, file, "New words"))])
    except InputError:
        return
    assert read_frontmatter(edited, file).fields["description"].value == "New words"


@SEEDED
@given(MAP_LINE)
def test_every_reading_of_a_line_names_something(line):
    for reading in readings(line):
        assert reading.mentions and 0 <= reading.start <= reading.end <= len(line)


@SEEDED
@given(lines_of(OPENINGS, MAP_LINE), lines_of(OPENINGS, MAP_LINE))
def test_any_body_gives_goals_that_stand_where_their_slots_say(tmp_path, before, after):
    for name in ("ledger", "payroll"):
        write_skill(tmp_path, name)
    body = f"{before}- `ledger`: Book\n\n| Goal | Skill |\n|-|-|\n| Pay | payroll |\n{after}"
    write_skill(tmp_path, "books", "Picks the right skill.", body)
    write(tmp_path / "AGENTS.md", body)
    collection = read_collection(tmp_path)
    spans = set()
    for slot in collection.slots:
        source = collection.sources[slot.file]
        if slot.kind in ("route", "index"):
            assert one_line(source[slot.start : slot.end]) == slot.text
            assert 1 <= slot.line <= len(NEWLINE.split(source))
            span = {(slot.file, at) for at in range(slot.start, slot.end)}
            assert spans.isdisjoint(span)
            spans |= span
