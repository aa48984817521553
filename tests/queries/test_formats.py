"""Every shape and spelling gives the same labels, or a message that names the row."""

import csv
import io
import json
import re
import zipfile

import openpyxl
import pytest
import yaml

from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_QUERIES, MAX_QUERY_CHARS
from optimizer.measure.scores import PassRule
from optimizer.queries.read import read_queries
from optimizer.queries.write import drafted_text
from tests.support.queries import NO, YES, collection_of, labels, read_for_ledger, rows, save

RIGHT = (sorted(YES), sorted(NO))


def listed(text, field, yes, no):
    return [{text: q, field: yes} for q in YES] + [{text: q, field: no} for q in NO]


def texts(field, queries):
    return [{field: query, "reason": "because"} for query in queries]


def asserted(kind, queries):
    checks = [{"type": "regex", "value": "x"}, {"type": kind, "value": "books:ledger"}]
    return [{"vars": {"prompt": query}, "assert": checks} for query in queries]


SHAPES = {
    "plain": rows(),
    "camel": {"evals": listed("Prompt", "shouldTrigger", "TRUE", "false")},
    "words": {"skill": "ledger", "queries": listed("q", "expect", "trigger", "No-Trigger")},
    "fire": {"items": listed("query", "expected", "fire", "no_fire")},
    "activate": {"prompts": listed("prompt", "expected", "should_activate", "should_not_activate")},
    "numbers": listed("question", "should_fire", 1, 0),
    "inverse": listed("input", "should_not_trigger", False, "yes"),
    "typed": {"test_cases": listed("prompt", "type", "should_trigger", "should_not_trigger")},
    "hinted": listed("prompt", "category", "implicit", "near-miss"),
    "two lists": {"skill_name": "ledger", "should_trigger": YES, "should_not_trigger": NO},
    "bare verbs": {"trigger": YES, "no_trigger": NO},
    "nested": {"trigger": {"positive": texts("prompt", YES), "negative": texts("prompt", NO)}},
    "suffixes": {"should_trigger_prompts": YES, "negatives": NO, "tags": ["a b"]},
    "three lists": {
        "negative_patterns": ["just explain"],
        "should_trigger": texts("text", YES),
        "should_not_trigger": NO[:1],
        "near_neighbor": texts("text", NO[1:]),
    },
    "beside a header": {"trigger_evals": rows(), "skill_path": "src/ledger/SKILL.md"},
    "by skill": {"skills": {"ledger": {"should": YES, "should_not": NO}}},
    "by skill, bare": {"ledger": rows(), "tax": rows(["File my return"], [])},
    "sections": [{"skill": "tax", "queries": rows(NO, YES)}, {"skill": "ledger", "cases": rows()}],
    "filed": [{"skill": "ledger", "queries": YES}, {"skill": "tax", "queries": NO}],
    "routing": listed("prompt", "expected_skills", ["ledger"], None),
    "routing, one": listed("prompt", "expected_skill", "Ledger", ""),
    "routing, loose": {"cases": listed("prompt", "expect", "ledger", "tax")},
    "routing, none": listed("prompt", "expect", ["ledger"], ["none"]),
    "routing, wrapped": listed("prompt", "expected", {"skill": "ledger"}, {"skill": None}),
    "label and name": [r | {"expected_skill": r["should_trigger"] and "ledger"} for r in rows()],
    "label and rival": [r | {"route_to": "ledger" if r["query"] in YES else "x"} for r in rows()],
    "boundary": [
        {"prompt": query, "expected_skill": yes, "should_not_trigger": no}
        for queries, yes, no in ((YES, "ledger", "tax"), (NO, "tax", "ledger"))
        for query in queries
    ],
    "sections, titled": {
        "skills": [
            {"name": "ledger", "positive": YES, "negative": NO},
            {"name": "tax", "positive": ["File my return"]},
        ]
    },
    "sections, labelled": [{"expect": "yes", "queries": YES}, {"type": "negative", "cases": NO}],
    "sections, routed": [
        {"expected_skills": ["ledger"], "prompts": YES},
        {"expected_skills": ["tax"], "prompts": NO},
    ],
    "sorted lists": {
        "should_trigger": {"direct": YES[:1], "near_miss": YES[1:]},
        "should_not_trigger": {"direct": NO},
    },
    "filed, with none": {"ledger": YES, "tax": NO[:1], "none": NO[1:]},
    "filed, with reasons": [r | {"why": "x"} for r in listed("query", "skill", "ledger", None)],
    "negative flag": [r | {"expected_skill": "ledger"} for r in listed("q", "negative", 0, 1)],
    "none, explained": listed("prompt", "expected_skill", "ledger", "none (general knowledge)"),
    "waza graders": [
        {"inputs": {"prompt": query}, "graders": [{"type": "skill_invocation", "config": config}]}
        for queries, field in ((YES, "required_skills"), (NO, "forbidden_skills"))
        for query, config in ((query, {field: ["ledger"]}) for query in queries)
    ],
    "vally graders": [
        {"prompt": query, "graders": [{"type": "skill-invocation", "config": {field: ["ledger"]}}]}
        for queries, field in ((YES, "required"), (NO, "disallowed"))
        for query in queries
    ],
    "a word of its own for skill": listed("prompt", "expected_playbook", "ledger", "tax"),
    "with checks of output": rows(must_match=["(?i)(a|b)"], forbidden=["sorry"], must_use=["Bash"]),
    "skill as a yes or no": listed("prompt", "expect_skill", True, False),
    "a mapping": {"triggers": dict.fromkeys(YES, "ledger") | dict.fromkeys(NO, "<none>")},
    "neither": listed("prompt", "expected_skill", "ledger", "neither"),
    "only the noes marked": {
        "scenarios": texts("prompt", YES) + [{"prompt": q, "expect_activation": False} for q in NO]
    },
    "agentv": [
        {"input": text, "assertions": [{"type": "skill-trigger", "skill": "ledger", **label}]}
        for text, label in [
            (YES[0], {"should_trigger": True}),
            ([{"role": "user", "content": [{"type": "text", "value": YES[1]}]}], {}),
            (NO[0], {"should_trigger": False}),
            (NO[1], {"negate": True}),
        ]
    ],
    "doesitfire": {
        "agents": {"opencode": False},
        "skills": [
            {"path": "skills/ledger", "should_fire": YES, "should_not_fire": NO},
            {"path": "skills/tax", "should_fire": ["File my return"]},
        ],
    },
    "promptfoo": asserted("skill-used", YES) + asserted("not-skill-used", NO),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_shapes(tmp_path, shape, suffix):
    document = SHAPES[shape]
    text = yaml.safe_dump(document) if suffix == "yaml" else json.dumps(document)
    read = read_for_ledger(save(tmp_path / f"q.{suffix}", text), "tax")
    assert labels(read) == RIGHT
    assert [(file.positive, file.negative) for file in read.files] == [(2, 2)]
    assert read.warnings == ()


@pytest.mark.parametrize("name", ["q.jsonl", "q.json", "q.txt"])
def test_json_lines(tmp_path, name):
    text = "\r\n\r\n".join(json.dumps(row) for row in rows())
    read = read_for_ledger(save(tmp_path / name, text))
    assert labels(read) == RIGHT
    assert read.queries[1].source.endswith(f"{name}:3 (row 2)")


def table(separator=",", yes="Yes", no="no", title=()):
    text = io.StringIO()
    body = [[1, YES[0], yes], [], [2, YES[1], yes], ["", "", ""], *([3, q, no] for q in NO)]
    csv.writer(text, delimiter=separator).writerows(
        [*title, ["ID", " Prompt ", "Should trigger? (Y/N)"], *body]
    )
    return text.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_tables_as_spreadsheets_save_them(tmp_path, separator, encoding):
    text = table(separator, title=[["Ledger queries, v2; draft"], []])
    assert labels(read_for_ledger(save(tmp_path / "q.csv", text.encode(encoding)))) == RIGHT


@pytest.mark.parametrize(("yes", "no"), [("TRUE", "False"), ("1", "0"), ("WAHR", "FALSCH"), "yN"])
def test_label_spellings(tmp_path, yes, no):
    assert labels(read_for_ledger(save(tmp_path / "q.csv", table(yes=yes, no=no)))) == RIGHT


def test_a_table_of_two_lists(tmp_path):
    read = read_for_ledger(save(tmp_path / "q.csv", "Should trigger,Should not trigger\na,b\nc,\n"))
    assert labels(read) == (["a", "c"], ["b"])


def test_a_cell_may_list_several_skills(tmp_path):
    text = 'query,expected_skills,forbidden_skills\na,"ledger, tax",\nb,,ledger\nc,,\n'
    read = read_for_ledger(save(tmp_path / "q.csv", text), "tax")
    assert [(q.expected, q.forbidden) for q in read.queries] == [
        ({"ledger", "tax"}, set()),
        (set(), {"ledger"}),
        (set(), set()),
    ]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(path)
    return path


SHEET = [["My queries"], [], [None, "Query", "Label"], *([None, *r.values()] for r in rows())]


def test_a_workbook(tmp_path):
    read = read_for_ledger(workbook(tmp_path / "q.xlsx", About=[["Read me"]], Test=SHEET))
    assert labels(read) == RIGHT
    assert read.queries[0].source.endswith("q.xlsx:4 (sheet Test, row 4)")
    assert {query.split for query in read.queries} == {None}
    assert "left out the sheet 'About'" in read.warnings[0]


def test_sheets_named_after_skills(tmp_path):
    other = [["query", "should_trigger"], [YES[0], False]]
    read = read_for_ledger(workbook(tmp_path / "q.xlsx", ledger=SHEET, tax=other), "tax")
    assert labels(read) == RIGHT
    assert [query.forbidden for query in read.sibling_queries] == [{"tax"}]


def test_a_cell_merged_down_labels_each_of_its_rows(tmp_path):
    lines = [["query", "expected_skill"], [YES[0], "ledger"], *([q] for q in YES[1:] + NO)]
    book = openpyxl.load_workbook(workbook(tmp_path / "q.xlsx", Queries=lines))
    book["Queries"].merge_cells("B2:B3")
    book.save(tmp_path / "q.xlsx")
    assert labels(read_for_ledger(tmp_path / "q.xlsx")) == RIGHT


def test_a_markdown_table(tmp_path):
    text = "# Queries\n| Query | Label |\n|---|:---:|\n| a | yes |\n| b | no |\n"
    assert labels(read_for_ledger(save(tmp_path / "q.md", text))) == (["a"], ["b"])


@pytest.mark.parametrize(
    ("name", "yes", "no", "form"),
    [
        ("q.md", "## Triggers", "## Non-triggers", "- {}"),
        ("q.md", "## Must fire", "## Must stay quiet", "1. {}"),
        ("q.md", "## Should use the skill", "## Should not use the skill", "-\xa0{}"),
        ("q.md", "## Should trigger", "## Should not trigger", "> {}\n"),
        ("q.md", "## Should trigger", "## Should not trigger", "“{}”"),
        ("q.md", "## Should trigger", "## Should not trigger", "```\n{}\n```"),
        ("q.txt", "# should trigger", "# should not trigger", "{}"),
    ],
)
def test_queries_under_headings(tmp_path, name, yes, no, form):
    text = "\n".join([yes, *map(form.format, YES), "", no, *map(form.format, NO)])
    assert labels(read_for_ledger(save(tmp_path / name, text))) == RIGHT


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.jsonl", "\n".join(json.dumps(row, indent=2) for row in rows())),
        ("q.yaml", yaml.safe_dump_all(rows(), explicit_start=True)),
        ("q.csv", "问题,是否触发\n" + "".join(f"{q},否\n" for q in NO)),
    ],
)
def test_rows_one_after_another(tmp_path, name, text):
    assert labels(read_for_ledger(save(tmp_path / name, text)))[1] == RIGHT[1]


def test_markdown_lists(tmp_path):
    text = (
        "# Checks\n- not a query\n\n## Should trigger (2)\n### Plain\n"
        f'1. {YES[0]}\n   - a remark\n2. "{YES[1]}" (typed in\n   a hurry)\n\n## Near misses\n'
        f"- [x] `{NO[0]}` → use another\n\n| # | Prompt |\n|---|---|\n| 1 | “{NO[1]}” |\n\n"
        "## Notes\n- not a query either\n"
    )
    read = read_for_ledger(save(tmp_path / "q.md", text))
    assert labels(read) == RIGHT
    assert "q.md:8" in read.queries[1].source


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Srovnej účty za březen, příliš se liší"),
        ("mac_roman", "Réconcilier les écritures de février"),
    ],
)
def test_a_guessed_encoding_is_named(tmp_path, encoding, text):
    content = f"query;label\n{text};yes\n"
    read = read_for_ledger(save(tmp_path / "q.csv", content.encode(encoding)))
    assert read.queries[0].text == text
    assert re.search("read as (Windows-1250|MacRoman), which is a guess", read.warnings[0])
    assert read_for_ledger(save(tmp_path / "q.csv", content)).warnings == ()


@pytest.mark.parametrize(
    ("label", "one_is_enough", "warns"),
    [
        ({"expected_any": ["ledger", "tax"]}, True, False),
        ({"expected_skill": "ledger or tax"}, True, False),
        ({"expected_skill": "ledger", "accept": ["tax"]}, True, False),
        ({"expected_skill": "ledger", "acceptable_alternative": "tax"}, True, False),
        ({"expected_skills": ["ledger", "tax"]}, False, False),
        ({"expect": ["ledger", "tax"]}, False, True),
    ],
)
def test_all_or_any_one(tmp_path, label, one_is_enough, warns):
    read = read_for_ledger(save(tmp_path / "q.json", [{"query": "x", **label}]), "tax")
    [query], rule = read.queries, PassRule(frozenset(["ledger", "tax"]), frozenset(), 0.5)
    runs = [("ledger", "tax"), ("tax",), ("ledger",), ()]
    right = [rule.is_right(query, loaded) for loaded in runs]
    assert right == [True, one_is_enough, one_is_enough, False]
    assert ["expected_any" in warning for warning in read.warnings] == ([True] if warns else [])


@pytest.mark.parametrize("label", [{"should_trigger": False}, {"expected_skills": []}])
@pytest.mark.parametrize(("threshold", "passes"), [(0.2, False), (0.4, False), (0.8, True)])
def test_the_threshold_is_a_rate_of_loading_for_every_negative(tmp_path, label, threshold, passes):
    document = [{"query": "x", **label}, *rows()]
    query = read_for_ledger(save(tmp_path / "q.json", document)).queries[0]
    rule = PassRule(frozenset(["ledger"]), frozenset(), threshold)
    assert rule.passes(query, right=3, runs=5) is passes


def test_who_labelled_a_query(tmp_path):
    document = {"ours": rows(YES, []), "more": {"labelled_by": "model", "cases": rows([], NO)}}
    read = read_for_ledger(save(tmp_path / "q.json", document))
    assert [query.labelled_by for query in read.queries] == ["author", "author", "model", "model"]


def test_a_runs_drafts_are_read_back(tmp_path):
    notes = {"situation": "month end", "labelled_by": "model"}
    document = [
        *rows(YES, [], skill="ledger", split="train", **notes),
        *rows([], NO, skill="tax", split="test", **notes),
        {"query": "x", "expected_any": ["ledger", "tax"], **notes},
    ]
    collection = collection_of(tmp_path, "ledger", "tax")
    file = save(tmp_path / "queries.drafted.json", document)
    first = read_queries(collection, [file], (), need_split=False).queries
    assert [query.split for query in first] == [None, None, "test", "test", None]
    assert {(query.situation, query.labelled_by) for query in first} == {("month end", "model")}
    again = read_queries(collection, [save(file, drafted_text(first))], (), need_split=False)
    assert [q.model_dump(exclude={"source"}) for q in again.queries] == [
        q.model_dump(exclude={"source"}) for q in first
    ]


def test_a_workbook_that_unpacks_too_far(tmp_path):
    with zipfile.ZipFile(tmp_path / "q.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(51_000_000))
    with pytest.raises(InputError, match="limit of 50 MB"):
        read_for_ledger(tmp_path / "q.xlsx")


def test_a_folder_of_plugin_eval_cases(tmp_path):
    match = """input_match: '"skill"\\s*:\\s*"(?:[\\w-]+:)?ledger"'"""
    for number, query in enumerate([YES[0], NO[0]]):
        case = tmp_path / "evals" / f"case-{number}"
        save(case / "prompt.md", f"---\nmax_turns: 3\n---\n\n{query}\n")
        limit = "min: 0\nmax: 0\n" * number
        save(case / "graders/fired.md", f"---\ntype: tool_used\ntool: Skill\n{match}\n{limit}---\n")
        save(case / "data.json", "not a query file")
    grader = {"type": "tool_used", "tool": "Skill", "input_match": '"(ledger|books)"'}
    case = {"name": "c", "execution": {"prompt": YES[1]}, "graders": [grader]}
    save(tmp_path / "evals/third/case.yaml", yaml.safe_dump(case))
    save(tmp_path / "evals/ungraded/prompt.md", "Say hello")
    task = {"inputs": {"prompt": NO[1]}, "expected": {"should_trigger": False}}
    save(tmp_path / "evals/tasks/one.yaml", yaml.safe_dump(task))
    later = case | {"context": {"history_file": "h.jsonl"}, "execution": {"prompt": "Go ahead"}}
    save(tmp_path / "evals/later/case.yaml", yaml.safe_dump(later))

    read = read_for_ledger(tmp_path / "evals")
    assert labels(read) == RIGHT
    assert "earlier turns" in read.warnings[0]
    assert "ungraded" in read.warnings[1]


def test_splits_from_rows_and_from_keys(tmp_path):
    document = {
        "should_trigger": {"train": ["a"], "val": ["b"], "holdout": ["c"]},
        "should_not_trigger": [{"query": "d", "split": "TEST"}, {"query": "e", "split": ""}],
    }
    read = read_for_ledger(save(tmp_path / "q.json", document))
    assert [q.split for q in read.queries] == ["train", "validation", "test", "test", None]


def test_an_unknown_field_that_names_skills_is_reported(tmp_path):
    document = rows(YES, NO, winner="ledger") + rows(["File my return"], [], winner="tax")
    [warning] = read_for_ledger(save(tmp_path / "q.json", document), "tax").warnings
    assert "'winner' names several skills" in warning


def test_yaml_text_stays_as_typed(tmp_path):
    text = "should_trigger: [1.10, no, 2026-01-02]\nshould_not_trigger:\n  - review PR #12\n"
    read = read_for_ledger(save(tmp_path / "q.yaml", text))
    assert labels(read)[0] == ["1.10", "2026-01-02", "no"]
    assert "q.yaml:3 (row 1): YAML takes what follows 'review PR' for a" in read.warnings[0]


@pytest.mark.parametrize(
    ("document", "warning"),
    [
        ([*rows(), {"query": "x", "type": "edge_case"}], "1 row (line 19): it has the type"),
        ([*rows(), {"query": "x", "expected": "ambiguous"}], "has the label 'ambiguous'"),
        ([*rows(), {"prompt": "x", "assertions": ["is right"]}], "has no trigger label"),
        ([*rows(), {"_comment": "end"}], "neither a query nor a label"),
        ({"cases": rows(), "evals": texts("prompt", "xy")}, "2 rows"),
        ({"positive": YES, "negative": NO, "negativ": ["a b"]}, "(under 'negativ')"),
        ([*rows(), {"query": f" {YES[0].upper()}", "should_trigger": "y"}], "Merged 1 duplicate"),
        ({"positive": YES, "negative": NO, "edge": ["翻译这一页"]}, "(under 'edge')"),
        ([*rows(), {"query": "x", "expect": ["ledger", "none"]}], "a skill or with none"),
        ([*rows(), {"query": "x", "expected_skill": "ledger or none"}], "a skill or with none"),
        ([*rows(), {"query": "x", "should_trigger": True, "history": ["a"]}], "earlier turns"),
        (
            [*rows(), {"q": "x", "fire": 1, "context": [{"role": "user", "content": "a"}]}],
            "earlier",
        ),
        ([*rows(), {"q": "x", "fire": 1, "conversation": ["Plan it"]}], "earlier turns"),
        ([*rows(), {"turns": ["Plan it", "Go on"], "should_trigger": True}], "earlier turns"),
        ([*rows(), {"steps": [{"say": "x"}], "should_trigger": True}], "no query in a field"),
        ([*rows(), {"query": "x", "sequence": ["a", "b"]}], "has no trigger label"),
        ([*rows(), {"query": "x", "should_trigger": {"codex": True}}], "shape that is not known"),
        ([*rows(), {"query": "x", "should_trigger": None, "evidence": "near"}], "no label yet"),
        (texts("q", YES) + [{"q": q, "should_fire": False} for q in NO], "2 other rows"),
        ({"skill": "books", "queries": rows()}, "read as for ledger, though written for: 'books'"),
        ({"skills": {"ledger": rows(), "gone": rows()}}, "4 rows"),
    ],
)
def test_no_row_is_dropped_in_silence(tmp_path, document, warning):
    read = read_for_ledger(save(tmp_path / "q.json", document))
    assert labels(read) == RIGHT
    [only] = read.warnings
    assert warning in only


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"query": "x", "should_trigger": "maybe"}, "'x' has the unknown label 'maybe'"),
        ({"query": "x", "should_trigger": -1}, "unknown label '-1'"),
        ({"query": "x", "should_trigger": None}, "has an empty label"),
        ({"query": "x", "should_trigger": None, "expected_skill": ""}, "has an empty label"),
        ({"query": "x", "expected": "perhaps"}, "has the label 'perhaps'"),
        ({"query": "x"}, "has no trigger label"),
        ({"query": "x", "type": "should_not_triger"}, "has the type 'should_not_triger'"),
        ({"query": "x", "should_trigger": False, "skill": "tax"}, "its skill 'tax' has no yes"),
        ("x", "has no trigger label"),
        ({"qeury": "x", "should_trigger": True}, "has no query"),
        ({"query": "x", "shold_triger": True}, "has"),
        ({"query": " ", "should_trigger": True}, "has no query"),
        ({"query": ["x"], "should_trigger": True}, "has no query"),
        ({"query": "x", "prompt": "y", "should_trigger": True}, "both a query and a prompt"),
        ({"query": "x", "should_trigger": True, "should_fire": False}, "both yes and no"),
        ({"query": "x", "should_trigger": True, "split": "later"}, "unknown split 'later'"),
        ({"query": "x", "forbiden_skills": ["ledger"]}, "Did you mean forbidden_skills"),
        ({"query": "x", "expected_skills": [3]}, "where skills' names belong"),
        ({"query": "x", "expected_skills": ["ledgerr"]}, "Did you mean ledger"),
        ({"query": "x", "skills": "ledger", "forbid": "ledger"}, "both expects and forbids"),
        ({"query": "\ud800", "should_trigger": True}, "half a character"),
        ({"query": "x" * (MAX_QUERY_CHARS + 1), "should_trigger": True}, "limit of 20,000"),
        ({"query": YES[0].lower(), "should_trigger": False}, r"\(row 1\), which has the opposite"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=rf"q\.json:\d+ \(row 5\): .*{message}"):
        read_for_ledger(save(tmp_path / "q.json", [*rows(), row]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", "query,label\na,yes\nb,\n", r":3 \(row 3\): 'b' has an empty label"),
        ("q.csv", "label,query\nyes,a, then b\n", ":2: this row has more cells"),
        ("q.csv", 'query,label\n"a,yes\nb,no\n', ":2: this row cannot be read"),
        ("q.csv", "query,label,Label\na,yes,no\n", "two columns are headed"),
        ("q.csv", "a,yes\nb,no\n", "needs a header row"),
        ("q.jsonl", '{"query": "a", "label": 1}\n{"query"}\n', ":2: not valid JSON"),
        ("q.yaml", "positive:\n- query: a\n  should_trigger: no\n", ":2 .*both yes and no"),
        ("q.json", "", "found no queries"),
        ("q.json", "42", "found no queries"),
        ("q.json", '["a", "b"]', "no row says what should load"),
        ("q.json", [{"q": q, "type": "trigger", "hit": q in YES} for q in YES + NO], "no row says"),
        ("q.json", [{"prompt": "a", "required": ["3"], "forbidden": []}], "no row says"),
        ("q.json", [{"prompt": "a", "forbidden": ["legacy-client"]}], "no row says"),
        ("q.json", [{"prompt": "a", "must_match": ["b"], "must_not_match": []}], "no row says"),
        ("q.xlsx", "text", "not a readable workbook"),
        ("q.xls", "text", "Save it as .xlsx"),
        ("q.json", {"positive": ["a"] * (MAX_QUERIES + 1)}, "limit of 10,000 queries"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_for_ledger(save(tmp_path / name, content))
