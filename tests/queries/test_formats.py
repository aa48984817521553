"""Every shape and spelling gives the same labels, or a message that names the row."""

import csv
import io
import json
import zipfile

import openpyxl
import pytest
import yaml

from optimizer.errors import InputError
from optimizer.limits import MAX_QUERIES, MAX_QUERY_CHARS
from tests.support.queries import NO, YES, labels, read_for_ledger, rows, save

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

    read = read_for_ledger(tmp_path / "evals")
    assert labels(read) == RIGHT
    assert "ungraded" in read.warnings[0]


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
        ([*rows(), {"query": "x", "expect": ["ledger", "none"]}], "any one of several"),
        ([*rows(), {"query": "x", "expected_skill": "ledger or tax"}], "any one of several"),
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
        ("q.xlsx", "text", "not a readable workbook"),
        ("q.xls", "text", "Save it as .xlsx"),
        ("q.json", {"positive": ["a"] * (MAX_QUERIES + 1)}, "limit of 10,000 queries"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_for_ledger(save(tmp_path / name, content))
