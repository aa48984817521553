from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from optimizer.check.routes import map_findings
from optimizer.core.errors import InputError
from optimizer.skills.definition import read_definition
from optimizer.skills.discover import read_collection
from optimizer.skills.edit import text_problem, with_candidate
from optimizer.skills.maps.new_router import draft_router
from tests.support.skill_files import write, write_skill

# Each is a map that leads "Book entries" to ledger and "File returns" to tax-forms.
FORMS = {
    "table": "| Goal | Skill |\n|---|---|\n| Book entries | `ledger` |\n|File returns|tax-forms|\n",
    "skill first": "Skill | Use when | Owner\n-|-|-\n**ledger** | Book entries | x\n"
    "[Tax](../tax-forms/SKILL.md) | File returns | see `ledger`\n",
    "other language": "| # | 目标 | 技能 |\n|-|-|-|\n| 1 | Book entries | ledger |\n"
    "| 2 | File returns | /books:tax-forms |\n",
    "dashes": "- `ledger` — Book entries\n- `tax-forms` - File returns\n",
    "bold": "* **ledger**: Book entries\n* **tax-forms:** File returns\n",
    "bare": "1. ledger: Book entries\n2. tax-forms: File returns\n",
    "links": "- [ledger](../ledger/SKILL.md): Book entries\n"
    "- [Forms](../tax-forms/): File\n  returns\n",
    "verbs first": "- Use `ledger` to Book entries\n- Load the tax-forms skill to File returns\n",
    "arrows": "- Book entries → `ledger`.\n- File returns -> use `tax-forms` (yearly), then stop\n",
    "verbs last": "- Book entries, use the `ledger` skill.\n- File returns: $tax-forms\n",
    "labels": "**Book entries:** ledger\n**File returns**: tax-forms\n",
    "tree": "```\nTask\n ├── Book entries ───→ ledger\n │   └── File returns ─→ tax-forms\n```\n",
    "ascii tree": "~~~text\n+-- Book entries --> ledger\n`-- File returns => tax-forms\n~~~\n",
    "quoted": "> - Book entries → ledger\n> - File returns → tax-forms\n",
}
TWO_LINES = FORMS["dashes"]
LONG = "".join(f"Step {number} of the work.\n\n" for number in range(40))


@pytest.fixture
def skills(tmp_path):
    for name in ("ledger", "tax-forms", "payroll"):
        write_skill(tmp_path / "skills", name)
    return tmp_path / "skills"


def with_body(skills, body, description="Helps with the books.", **options):
    write_skill(skills, "books", description, body)
    return read_collection(skills, **options)


def routes(found):
    return [(route.goal, *route.targets) for route in found.routes]


@pytest.mark.parametrize("form", FORMS)
def test_two_lines_that_name_siblings_make_a_map(skills, form):
    collection = with_body(skills, "# Books\n\n" + FORMS[form])
    [found] = collection.maps
    assert routes(found) == [("Book entries", "ledger"), ("File returns", "tax-forms")]
    assert (found.router, found.left_out, found.dangling) == ("books", ("payroll",), ())
    source = collection.sources[found.file]
    slot = collection.slot_by_id[found.routes[0].slot]
    assert source[slot.start : slot.end] == "Book entries"
    assert "Book entries" in source.splitlines()[slot.line - 1]


@pytest.mark.parametrize(
    "body",
    [
        "## Related skills\n" + TWO_LINES,
        "## Cross-References\n" + FORMS["table"],
        "## When NOT to use\n" + FORMS["arrows"],
        "Do the work.\n\nSee also:\n" + TWO_LINES,
        LONG + "## Finishing\n" + TWO_LINES,
        "- `ledger` — Book entries\n- `books` — This skill\n",
        "- Keep the ledger tidy\n- Never touch payroll data\n",
        "```python\nrun = ledger -> payroll\nx: ledger\ny: payroll\n```\n",
        f"<!--\n{TWO_LINES}-->\n",
        "Use this after a sale,\nor when someone asks.\n\nFor pay, see the skill `payroll`.\n",
        "## v2.3 highlights\n" + TWO_LINES,
        "## Troubleshooting\n" + FORMS["tree"],
        "```\nIs it slow?\n├── YES → see `ledger`\n└── NO → see `payroll`\n```\n",
        "## Routing: is this the right skill?\n" + FORMS["table"],
        "Route elsewhere when:\n" + FORMS["arrows"],
        FORMS["table"].replace("Skill", "Use instead"),
    ],
)
def test_a_leaf_that_mentions_siblings_is_no_router(skills, body):
    assert with_body(skills, body).maps == ()


def test_a_long_body_is_a_routers_if_its_heading_or_description_says_so(skills):
    assert with_body(skills, LONG + "## Skill map\n" + TWO_LINES).routers == {"books"}
    assert with_body(skills, LONG + TWO_LINES, "Entry point for the books.").routers == {"books"}


def test_links_that_a_sentence_wraps_around_make_no_router(skills):
    body = LONG + "\nFirst read\n`ledger`\nand later\n`payroll`\nif need be.\n"
    assert with_body(skills, body, "Reads a container's ENTRYPOINT logs.").maps == ()


def test_a_router_answers_for_the_skills_inside_its_folder(skills):
    for name in ("open", "close", "audit"):
        write_skill(skills / "books", name)
    [found] = with_body(skills, "- `open` — Start a year\n- `close` — End a year\n").maps
    assert found.left_out == ("audit",)


def test_no_break_spaces_hide_no_map(skills):
    assert with_body(skills, TWO_LINES.replace(" ", "\xa0")).routers == {"books"}


def test_recaps_and_asides_are_no_part_of_the_map(skills):
    body = f"## Skill map\n{TWO_LINES}## Summary\n{FORMS['table']}## See also\n- `payroll`: Pay\n"
    assert [route.line for route in with_body(skills, body).maps[0].routes] == [6, 7]


def test_the_user_can_name_the_routers_or_none(skills):
    body = "## Related skills\n" + TWO_LINES
    assert with_body(skills, body, routers=[skills / "books"]).routers == {"books"}
    assert with_body(skills, TWO_LINES, routers=[]).maps == ()


def test_lines_that_point_nowhere(skills, tmp_path):
    write_skill(tmp_path / "catalog", "pdf")
    more = "- `pay-slips` — Pay\n- `pdf` — Print\n- `config.json` — Edit\n- Note: be brief\n"
    [found] = with_body(skills, TWO_LINES + more, catalogs=[tmp_path / "catalog"]).maps
    assert [(route.line, route.targets) for route in found.dangling] == [(7, ("pay-slips",))]


def test_a_skill_that_was_replaced_is_no_router(skills):
    assert with_body(skills, TWO_LINES, "Deprecated. Routes requests to new skills.").maps == ()


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("- `/compact` — The chat is long\n", []),
        ("- `/books:close` — Close the year\n- `/close` — The same\n", []),
        ("- `other-plugin:audit` — Audit\n", []),
        ("- `fleet-costs` — Cost a van\n", []),
        ("- Pay → /payroll\n\nWhen a request matches, invoke the skill.\n", []),
        ("".join(f"- `{field}` — A field\n" for field in "abcde"), []),
        ("- `pay-slips` — Pay, as in [its page](steps/pay-slips.md)\n", []),
        ("- `pay-slips` — Pay, as in [its page](pay-slips/start.md)\n", []),
        ("- `pay-slips` — Pay, as in [its skill](../pay-slips/SKILL.md)\n", [("pay-slips", False)]),
        ("- `pay-slips` — Pay (planned)\n", [("pay-slips", True)]),
        (
            "".join(f"## Which skill\n- `ledger` — Book\n- `{name}` — Ask\n" for name in "abcde"),
            [(name, True) for name in "abcde"],
        ),
        ("- `/deep-review` — Review\n", [("deep-review", True)]),
        ("- `/payroll` — Pay\n- `/pay-slips` — Print\n", [("pay-slips", False)]),
        ("- `/books:reopen` — Reopen the year\n", [("reopen", False)]),
        ("- `compact` — Pack the files\n", [("compact", False)]),
    ],
)
def test_only_a_line_that_surely_means_a_missing_skill_is_an_error(skills, more, expected):
    write(skills.parent / ".claude-plugin/plugin.json", '{"name": "books"}')
    write(skills.parent / "commands/close.md", "Close the year.")
    write_skill(skills.parent / "plugins/vans/skills", "fleet-costs")
    [found] = with_body(skills, "## Routing\n" + TWO_LINES + more).maps
    assert [(*route.targets, route.doubtful) for route in found.dangling] == expected


def test_a_missing_skill_in_a_map_that_was_only_guessed_is_doubtful(skills, tmp_path):
    write(tmp_path / "AGENTS.md", LONG + TWO_LINES + "- `pay-slips` — Pay\n")
    collection = read_collection(skills)
    findings = map_findings(collection, collection.maps[0])
    assert {(f.rule, f.severity) for f in findings} >= {("dangling-route", "warning")}


def test_a_router_with_one_live_line_is_still_found(skills):
    table = FORMS["table"].replace("tax-forms", "`taxes`")
    [found] = with_body(skills, table, "Routes each request to the right skill.").maps
    assert [route.targets for route in (*found.routes, *found.dangling)] == [
        ("ledger",),
        ("taxes",),
    ]


def test_a_line_may_lead_to_several_skills(skills):
    body = "- Close the year → `ledger`, then `tax-forms`\n- Pay staff → payroll + ledger\n"
    assert routes(with_body(skills, body).maps[0]) == [
        ("Close the year", "ledger", "tax-forms"),
        ("Pay staff", "payroll", "ledger"),
    ]


def test_routers_may_divide_a_collection(skills):
    write_skill(skills, "staff", body="- `payroll`: Pay\n- `ledger`: Book wages\n")
    assert [found.left_out for found in with_body(skills, TWO_LINES).maps] == [(), ()]


def test_an_index_is_edited_under_every_name_that_it_has(skills, tmp_path):
    write(tmp_path / "AGENTS.md", "\ufeff" + FORMS["table"])
    (tmp_path / "CLAUDE.md").symlink_to("AGENTS.md")
    collection = read_collection(skills / "ledger")
    [found] = collection.maps
    assert (found.router, collection.slot_by_id[found.routes[0].slot].kind) == (None, "index")
    edited = with_candidate(collection, {found.routes[0].slot: "Record a sale"})
    assert [file.name for file in edited.instructions if "| Record a sale |" in file.text] == [
        "AGENTS.md",
        "CLAUDE.md",
    ]


def test_instructions_count_only_with_an_index_or_from_the_workspace(skills, tmp_path):
    write(tmp_path / "CLAUDE.md", "Be brief.\n")
    write(tmp_path / "app/AGENTS.md", "Run the tests.\n")
    sample = write(tmp_path / "CLAUDE.sample.md", TWO_LINES)
    assert read_collection(skills).instructions == ()
    both = read_collection(skills, workspace=Path("app"), routers=[sample]).instructions
    assert {file.name: file.text for file in both} == {
        "CLAUDE.md": TWO_LINES,
        "AGENTS.md": "Run the tests.\n",
    }
    write(tmp_path / "AGENTS.md", TWO_LINES)
    write(tmp_path / "CLAUDE.md", "@AGENTS.md\n")
    assert len(read_collection(skills).instructions) == 2


def test_candidates_stack_and_leave_the_original_alone(skills):
    original = with_body(skills, FORMS["links"])
    first, second = (route.slot for route in original.maps[0].routes)
    once = with_candidate(original, {first: "Record a sale", "books:description": "New words."})
    assert "Record a sale\n" in once.by_name["books"].body
    assert "File\n  returns" in once.by_name["books"].body
    twice = with_candidate(once, {second: "Declare"})
    assert routes(twice.maps[0]) == [("Record a sale", "ledger"), ("Declare", "tax-forms")]
    assert twice.by_name["books"].description == "New words."
    assert len({original.digest, once.digest, twice.digest}) == 3
    assert original == read_collection(skills)


def test_a_goal_keeps_its_links(skills):
    collection = with_body(skills, "- `ledger`: See [rules](r.md)\n- `payroll`: Pay\n")
    slot = collection.slot_by_id[collection.maps[0].routes[0].slot]
    assert "r.md" in text_problem(slot, "Book a sale")
    assert text_problem(slot, "Book a sale by the [rules](r.md)") is None


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("goal", ["Record sales, refunds or fees (any year)", "Sales: VAT or not?"])
def test_ordinary_goals_are_accepted(skills, form, goal):
    collection = with_body(skills, FORMS[form])
    assert text_problem(collection.slot_by_id[collection.maps[0].routes[0].slot], goal) is None


PIECES = ["Pay", "staff", "use", "payroll", "`payroll`", "**", "|", "\\|", "→", "->", ":", ",", "-"]
PIECES += ["#", "1.", "(", ")", "`", "\\", "<!--", "—", "?", "*", "=", "é", "the", "to", "[x]"]


def blocks(text):
    return [token.type for token in MarkdownIt("commonmark").enable("table").parse(text)]


@settings(
    derandomize=True,
    max_examples=250,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    form=st.sampled_from(list(FORMS.values())),
    newline=st.sampled_from(["\n", "\r\n"]),
    line=st.sampled_from([0, 1]),
    pieces=st.lists(
        st.tuples(st.sampled_from(PIECES), st.sampled_from(["", " ", " "])), max_size=5
    ),
)
def test_editing_a_line_changes_nothing_else(skills, form, newline, line, pieces):
    goal = "".join(map("".join, pieces)).strip()
    before = with_body(skills, form.replace("\n", newline))
    slot = before.slot_by_id[before.maps[0].routes[line].slot]
    if text_problem(slot, goal):
        return
    source = before.sources[slot.file]
    write(slot.file, source[: slot.start] + goal + source[slot.end :])

    expected = routes(before.maps[0])
    expected[line] = (goal, *expected[line][1:])
    after, predicted = read_collection(skills), with_candidate(before, {slot.id: goal})
    assert routes(after.maps[0]) == routes(predicted.maps[0]) == expected
    assert after.maps[0].dangling == ()
    assert after.digest == predicted.digest
    assert blocks(after.by_name["books"].body) == blocks(before.by_name["books"].body)


def test_a_drafted_router_leads_to_every_skill_and_reads_back_as_one(skills):
    write_skill(
        skills,
        "payroll",
        "Use this skill to pay in A|B runs. Is quick. Use when staff are owed wages.",
    )
    write_skill(skills, "wipe", extra="disable-model-invocation: true\n")
    collection, candidate = draft_router(read_collection(skills))
    assert not collection.routers
    drafted = with_candidate(collection, candidate)
    [(slot_id, text)] = candidate.items()
    file = write(collection.slot_by_id[slot_id].file, text)

    written = read_collection(skills)
    assert written.digest == drafted.digest
    assert read_definition(file).findings == ()
    assert routes(written.maps[0]) == routes(drafted.maps[0])
    assert routes(written.maps[0]) == [
        ("Handles all ledger work.", "ledger"),
        ("Pay in A\\|B runs. Use when staff are owed wages.", "payroll"),
        ("Handles all tax-forms work.", "tax-forms"),
    ]
    with pytest.raises(InputError, match="already a router"):
        draft_router(written)
