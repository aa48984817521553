import json
import re
import shlex
import subprocess
from itertools import product
from pathlib import Path

import pytest

from optimizer.hosts.folders import STAGE_PREFIX
from optimizer.transcripts import saved, usage
from optimizer.transcripts.masking import mask_prompt
from optimizer.transcripts.words import stands_alone
from tests.support.conversations import claude, codex, exchange, save, slash
from tests.support.small_project import run_main

MISSED = "why is our cash total off by twelve euros"
NEAR = "reconcile the card statement"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "saved"


@pytest.fixture
def read(folder, transcripts):
    def run(*conversations, flags=()):
        for number, rows in enumerate(conversations):
            save(folder / f"{number}.jsonl", rows)
        return transcripts("--from", folder, *flags)

    return run


def test_each_kind_of_evidence(read):
    found = read(
        exchange("post the March invoices", "ledger"),
        exchange(MISSED) + exchange(slash("ledger")),
        exchange(NEAR),
        exchange("rename my git branch"),
        exchange("put version two live") + exchange(slash("deploy")),
    )
    assert found["counts"] == {"ledger": (1, 1), "slides": (0, 0), "deploy": (0, 1)}
    assert [(row["query"], row["should_trigger"], row["evidence"]) for row in found["queries"]] == [
        (MISSED, True, "asked_by_hand"),
        ("post the March invoices", True, "loaded"),
        (NEAR, None, "near"),
    ]


@pytest.mark.parametrize(
    ("following", "counts", "is_a_miss"),
    [
        (exchange("No, use the ledger skill for this", "ledger"), (0, 1), True),
        (exchange("you should have used the `ledger` skill", "ledger"), (0, 1), True),
        (exchange("use ledger", "ledger"), (0, 1), True),
        (exchange("you should have used ledger", "ledger"), (0, 1), True),
        ([claude("user", slash("model")), *exchange(slash("ledger", "try again"))], (0, 1), True),
        (exchange(slash("ledger"), "ledger"), (0, 1), True),
        (exchange(slash("ledger", "export supplier addresses as CSV")), (0, 1), False),
        (exchange(slash("ledger"), days_ago=-1), (0, 1), False),
        (exchange("rename my git branch") + exchange(slash("ledger"), days_ago=-1), (0, 1), False),
        (exchange("add the refund to the ledger", "ledger"), (1, 0), False),
        (exchange("don't use the ledger skill here"), (0, 0), False),
        (exchange("fix a typo in the ledger skill"), (0, 0), False),
        (exchange("/ledger/2026 is full"), (0, 0), False),
    ],
)
def test_a_miss_is_a_prompt_for_which_the_user_named_the_skill_next(
    read, following, counts, is_a_miss
):
    found = read(exchange(MISSED) + following)
    assert found["counts"]["ledger"] == counts
    assert (found["rows"].get(MISSED) == ("ledger", "asked_by_hand")) == is_a_miss


def test_an_error_is_neither_a_miss_nor_a_load(read):
    outage = [claude("user", MISSED), claude("assistant", "529", isApiErrorMessage=True)]
    found = read(outage + exchange(slash("ledger")), exchange("hello there", "slides", fails=True))
    assert (found["rows"], found["counts"]["slides"]) == ({}, (0, 0))


def test_only_what_a_person_typed_is_a_query(read):
    context = [{"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"}]
    interrupted = claude("user", [{"type": "text", "text": "[Request interrupted by user]"}])
    found = read(
        [
            *exchange([*context, {"type": "text", "text": MISSED}]),
            interrupted,
            claude("user", "<task-notification>post invoices</task-notification>"),
            claude("user", "We posted bank invoices.", isCompactSummary=True),
            *exchange(slash("ledger")),
        ],
        exchange("Draw the deck's slides", "slides", isSidechain=True, cwd="/project"),
    )
    assert found["rows"] == {MISSED: ("ledger", "asked_by_hand")}
    assert (found["counts"]["slides"], found["conversations"]) == ((1, 0), {"claude-code": 1})


def test_a_follow_up_counts_as_a_load_and_is_no_query(read):
    found = read(exchange("rename my branch") + exchange("ok, do the same for April", "ledger"))
    assert (found["counts"]["ledger"], found["rows"], found["left_out"]) == ((1, 0), {}, 1)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("yes", False),
        ("now do the same for the April invoices", False),
        ("and the savings account?", False),
        ("turn it into a deck for the board", False),
        ("post the second one to travel expenses", False),
        ("reconcile the March statement again", False),
        ("继续处理四月的发票", False),
        ("Reconcile the statement and flag anything that looks wrong in it", True),
        ("now build a deck for the board", True),
        ("convert this spreadsheet to a presentation", True),
        ("核对三月的银行对账单", True),
    ],
)
def test_which_later_prompts_stand_alone(prompt, expected):
    assert stands_alone(prompt) == expected


def test_a_hundred_alike_are_one_row(read):
    firms = ["Acme", "Birch", "Cobalt", "Dune", "Elm", "Fjord", "Gale", "Heath", "Ivy", "Juno"]
    towns = ["Oslo", "Bern", "Lyon", "Cork", "Graz", "Riga", "Pisa", "Gent", "Linz", "Brno"]
    prompts = [
        f"post the invoices of {firm} in {town} today" for firm, town in product(firms, towns)
    ]
    found = read(*map(exchange, [*prompts, NEAR]))
    assert sorted(row["seen"] for row in found["queries"]) == [1, 100]


def test_a_forked_conversation_counts_its_past_once(read):
    past = exchange("post the invoices", "ledger") + exchange(slash("slides"))
    found = read(past, past + exchange("book a supplier refund", "ledger"))
    assert (found["counts"]["ledger"], found["counts"]["slides"]) == ((2, 0), (0, 1))


def test_since_goes_by_the_turn(read):
    rows = exchange("post invoices", "ledger", days_ago=40) + exchange("build a deck", "slides")
    found = read(rows, flags=["--since", 30])
    assert (found["counts"]["ledger"], list(found["rows"])) == ((0, 0), ["build a deck"])


def test_cut_and_unknown_lines_are_skipped_and_counted(read, monkeypatch):
    monkeypatch.setattr(saved, "_LONGEST_LINE", 10_000)
    bad = [b'{"type": "user", "mess', b"\xff\x00\xfe", b"[" * 9_000, b'"' + b"x" * 25_000 + b'"']
    bad += [[1], {"type": "from-the-future"}, {"type": "user", "message": 7}]
    prompt, *rest = exchange("post the invoices \ud83d", "ledger")
    found = read([bad[0], prompt, *bad[1:], b"", {"type": "last-prompt"}, *rest])
    assert (found["skipped_lines"], list(found["rows"])) == (7, ["post the invoices ?"])


def test_when_memory_for_prompts_runs_out_the_counts_stay_whole(read, monkeypatch):
    monkeypatch.setattr(usage, "_ROOM_IN_CHARS", 1)
    found = read(exchange("post invoices", "ledger") + exchange("book a refund", "ledger"))
    assert (found["counts"]["ledger"], len(found["rows"])) == ((2, 0), 1)


def test_without_from_only_this_repository_is_read_and_our_own_runs_never(project, transcripts):
    projects = Path.home() / ".claude/projects"
    places = [project, project / "src", project.with_name("my_project_two")]
    for place in (*places, project / f"{STAGE_PREFIX}x/001"):
        name = re.sub("[^a-zA-Z0-9]", "-", str(place))
        save(projects / name / "a.jsonl", exchange("post invoices", "ledger", cwd=str(place)))
    assert transcripts()["counts"]["ledger"] == (2, 0)
    assert transcripts("--from", projects)["counts"]["ledger"] == (3, 0)


def test_older_codex_files_show_loads_only_as_calls(read):
    def turn(prompt, command, output=""):
        arguments = json.dumps({"command": ["bash", "-lc", command]})
        return [
            codex("event_msg", type="user_message", message=prompt),
            codex("response_item", type="function_call", call_id="1", arguments=arguments),
            codex("response_item", type="function_call_output", call_id="1", output=output),
        ]

    file = ".agents/skills/slides/SKILL.md"
    found = read(
        [
            codex("session_meta", cwd="/project"),
            *turn("post the invoices", "sed -n '1,200p' /project/.agents/skills/ledger/SKILL.md"),
            *turn("draw pictures", f"cat {file}", f"cat: {file}: No such file or directory"),
            *turn("count words", f"wc -w {file}"),
            *turn("mend typos", f"cat {file}; sed -i s/a/b/ {file}"),
        ]
    )
    assert (found["counts"]["ledger"], found["counts"]["slides"]) == ((1, 0), (0, 0))


@pytest.mark.parametrize(
    "text",
    [
        "the password is {}, post the invoices",
        "log in with DB_PASS={}",
        'send {{"api_key": "{}"}}',
        "curl -u admin:{} the bank",
        "postgres://app:{}@db/books",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "here is my login sk_live_51Hx9{}Qz7",
    ],
)
def test_a_pasted_secret_is_masked(text):
    assert "hunter2go" not in mask_prompt(text.format("hunter2go"))


def test_ordinary_words_are_not_masked():
    text = (
        "The token is expired. Add password reset to src/auth/OAuth2TokenRefresher.java (Q3-2026)"
    )
    assert mask_prompt(text) == text


def test_the_file_is_private_and_the_printed_command_reads_it(project, folder, capsys):
    secret = "sk-ant-" + "dummy" * 5
    save(folder / "a.jsonl", exchange(f"{MISSED} {secret}") + exchange(slash("ledger")))
    save(folder / "b.jsonl", exchange(NEAR))
    assert run_main("transcripts", ".claude/skills/ledger", "--from", str(folder)) == 0
    printed = capsys.readouterr().out
    assert re.search(r"^ +0 +1  ledger$", printed, re.M)
    (file,) = project.glob(".optimize-description/**/*.json")
    assert secret not in printed + file.read_text(encoding="utf-8")
    assert file.stat().st_mode & 0o077 == 0
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b"?? .claude/\n"

    _, *arguments, agent = shlex.split(printed.splitlines()[-1])
    assert agent == "claude-code"
    host = """command:echo '{"loaded": ["ledger"]}'"""
    assert run_main("evaluate", *arguments, host, "--runs=1", "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert [row["query"] for row in result["queries"]] == [f"{MISSED} [redacted]"]
    assert any("left out 1 row" in warning for warning in result["warnings"])


def test_the_command_for_a_collection_keeps_the_skills_own_queries(project, folder, capsys):
    for name in ("ledger", "slides"):
        rows = [{"query": f"a poem on {name}", "should_trigger": False}]
        rows += [{"query": f"some {name} work", "should_trigger": True}]
        (project / ".claude/skills" / name / "queries.json").write_text(json.dumps(rows), "utf-8")
    save(folder / "a.jsonl", exchange(MISSED) + exchange(slash("ledger")))
    save(folder / "b.jsonl", exchange("build a deck", "slides"))
    assert run_main("transcripts", ".claude/skills", "--from", str(folder)) == 0
    _, *arguments, _ = shlex.split(capsys.readouterr().out.splitlines()[-1])
    host = """command:echo '{"loaded": ["ledger"]}'"""
    assert run_main("evaluate", *arguments, host, "--runs=1", "--json") == 0
    run = {(row["query"], row["skill"]) for row in json.loads(capsys.readouterr().out)["queries"]}
    assert run >= {
        (MISSED, "ledger"),
        ("a poem on ledger", "ledger"),
        ("some slides work", "slides"),
    }


def test_running_again_keeps_the_authors_labels_and_adds_only_what_is_new(read):
    file = Path(read(exchange(NEAR), exchange("post bank invoices"))["file"])
    rows = {row["query"]: row for row in json.loads(file.read_bytes())}
    rows[NEAR]["should_trigger"] = False
    file.write_text(json.dumps(list(rows.values())), encoding="utf-8")

    alike = exchange(f"{NEAR} today")
    asked = exchange("post bank invoices") + exchange(slash("ledger"))
    read(alike, alike, asked, exchange("build a deck", "slides"))
    labels = {row["query"]: row["should_trigger"] for row in json.loads(file.read_bytes())}
    assert labels == {NEAR: False, "post bank invoices": True, "build a deck": True}


def test_bad_input_is_one_message_and_nothing_is_lost(read, folder, capsys):
    file = Path(read(exchange(NEAR))["file"])
    file.write_text('{"my": "notes"}', encoding="utf-8")
    for source, named in ((folder, file.name), ("nowhere", "nowhere: no such folder")):
        assert run_main("transcripts", ".claude/skills", "--from", str(source)) == 2
        assert named in capsys.readouterr().err
    assert file.read_text(encoding="utf-8") == '{"my": "notes"}'


def test_with_no_conversation_nothing_is_written(project, capsys):
    assert run_main("transcripts", ".claude/skills") == 0
    assert "--from" in capsys.readouterr().err
    assert not (project / ".optimize-description").exists()
