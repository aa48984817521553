import asyncio
import json
import re
import shlex
import sys

import pytest

from optimizer.core.collection import Instructions
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.hosts.base import Task
from optimizer.hosts.factory import open_model
from tests.hosts.contract import (
    CHARTS,
    LEDGER,
    Rig,
    make_collection,
    make_skill,
    manual_skill,
    with_router,
)

PYTHON = f"{shlex.quote(sys.executable)} -S"
ECHO = """
import json, os, sys
request = json.load(sys.stdin)
files = {s["name"]: open(s["path"], encoding="utf-8").read() for s in request["skills"]}
seen = {"request": request, "files": files, "cwd": os.getcwd(), "here": os.listdir()}
seen["arguments"] = [open(word.split("=")[-1]).read() for word in sys.argv[1:] if "." in word]
print(json.dumps({"loaded": [], "text": json.dumps({**seen, "argv": sys.argv[1:]})}))
"""


def script(folder, code, arguments=""):
    folder.mkdir(exist_ok=True)
    (folder / "host.py").write_text(code, "utf-8")
    return Rig(f"command:{PYTHON} host.py {arguments}".strip(), options={"cwd": folder})


def printing(folder, stdout, code=0):
    return script(folder, f"import os; os.write(1, {stdout.encode()!r}); os._exit({code})")


async def info(host):
    return host.info


def test_stdin_is_the_prompt_and_the_skills_and_only_routers_have_bodies(tmp_path):
    seen = json.loads(script(tmp_path, ECHO).observe(with_router(tmp_path), "Hi").reply)
    assert list(seen["request"]) == ["prompt", "skills"]
    ledger = seen["request"]["skills"][0]
    assert list(ledger) == ["name", "description", "path"]
    assert (ledger["name"], ledger["description"]) == ("ledger", LEDGER)
    assert ledger["path"].endswith("ledger/SKILL.md")
    assert LEDGER in seen["files"]["ledger"] and "BODY-OF" not in seen["files"]["ledger"]
    assert "Balance the books" in seen["files"]["start"]
    assert seen["cwd"] == str(tmp_path)


def test_a_listing_rule_decides_what_the_command_is_given(tmp_path):
    rig, budget = script(tmp_path, ECHO), {"listing": "claude-code", "listing_budget": 120}
    seen = json.loads(rig.observe(make_collection(tmp_path), **budget).reply)
    shown = {skill["name"]: skill["description"] for skill in seen["request"]["skills"]}
    assert shown == {"charts": CHARTS, "ledger": ""}
    assert rig.run(info, **budget).identity != rig.run(info).identity


@pytest.mark.parametrize(
    "stdout",
    [
        "",
        "ledger",
        '["ledger"]',
        "{}",
        '{"loaded": null}',
        '{"loaded": "ledger"}',
        '{"loaded": [1]}',
        '{"loaded": [], "text": 5}',
        'Starting...\n{"loaded": []}',
        '{"loaded": []}\n{"loaded": []}',
        '{"loaded": [], "error": "quota used up"}',
        "[" * 5_000,
    ],
    ids=lambda stdout: stdout[:30],
)
def test_any_other_output_is_an_error(tmp_path, stdout):
    run = printing(tmp_path, stdout).observe(make_collection(tmp_path))
    assert run.error.kind == ("crash" if "quota" in stdout else "format")


def test_a_failing_exit_is_an_error_whatever_was_printed(tmp_path):
    run = printing(tmp_path, '{"loaded": ["ledger"]}', code=7).observe(make_collection(tmp_path))
    assert (run.loaded, run.error.kind) == ((), "crash")
    assert "code 7" in run.error.message


def test_names_are_normalised(tmp_path):
    pdf = make_skill(tmp_path, "pdf", "Read PDFs.", plugin="office", folder="pdf-tools")
    names = ["/Ledger", " office:pdf", "pdf-tools", "ledger", "deploy", "", "built-in", "$charts"]
    rig = printing(tmp_path, "\ufeff" + json.dumps({"loaded": names, "text": None}, indent=1))
    run = rig.observe(make_collection(tmp_path, pdf, manual_skill(tmp_path)))
    assert (run.loaded, run.error) == (("ledger", "pdf", "built-in", "charts"), None)


def test_the_version_follows_the_files_that_the_line_names(tmp_path):
    rules = tmp_path / "my rules.txt"
    rules.write_bytes(b"one")
    rig = script(tmp_path, ECHO, "'--rules=my rules.txt'")
    identities = [rig.run(info).identity]
    (tmp_path / "unnamed.txt").write_bytes(b"x")
    assert rig.run(info).identity == identities[0]

    async def edit_while_open(host):
        rules.write_bytes(b"two")
        return host.info.identity

    assert rig.run(edit_while_open) == identities[0]
    identities.append(rig.run(info).identity)
    identities.append(script(tmp_path, ECHO + "\n", "'--rules=my rules.txt'").run(info).identity)
    assert len(set(identities)) == 3


def test_it_is_free_unless_given_a_price(tmp_path):
    rig = printing(tmp_path, '{"loaded": []}')
    free, paid = rig.run(info), rig.run(info, run_cost=0.02)
    assert (free.paid, free.priced, paid.paid, paid.priced) == (False, False, True, True)
    assert "free" in free.route and "$0.02" in paid.route
    assert rig.observe(make_collection(tmp_path), run_cost=0.02).usage.cost == 0.02


def test_secrets_stay_out_of_the_label_and_of_errors(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2-hunter2")
    rig = script(tmp_path, "import sys; sys.exit(sys.argv[1])", "hunter2-hunter2")
    assert "hunter2" not in rig.run(info).model_dump_json()
    assert "hunter2" not in rig.observe(make_collection(tmp_path)).error.message


@pytest.mark.parametrize(
    "setting",
    [
        "API_KEY=hunter2-hunter2",
        "DB_PASSWORD='hunter2 & hunter2'",
        'CLIENT_SECRET="hunter2-hunter2"',
        "--secret=hunter2-hunter2",
        "--password hunter2-hunter2",
    ],
)
def test_a_secret_set_in_the_line_is_masked_even_when_the_program_prints_it(tmp_path, setting):
    code = "import sys; sys.exit(sys.argv[-1].split('=')[-1])"
    rig = script(tmp_path, code, f"MAX_TOKENS=100000000 {setting}")
    label = rig.run(info).label
    assert re.fullmatch(r"command:python[\d.]*#[0-9a-f]{8}", label)
    assert rig.observe(make_collection(tmp_path)).error.message.endswith("1: [redacted]")


def test_a_setting_that_only_looks_secret_does_not_hide_a_load(tmp_path):
    rig = script(tmp_path, """print('{"loaded": ["changelog"]}')""", "CACHE_KEY=changelog")
    skill = make_skill(tmp_path, "changelog", "Writes release notes.")
    assert rig.observe(make_collection(tmp_path, skill)).loaded == ("changelog",)


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("no-such-program --flag", "not found on PATH"),
        ("./missing.sh", "not found from"),
        ("./plain.sh", "make it executable"),
        ("plain.sh", r"write \./plain\.sh"),
        ("MODE=fast python", "begin the line with env"),
        ("python 'open", "no closing quotation"),
    ],
)
def test_a_line_that_cannot_run_is_refused_on_opening(tmp_path, line, remedy):
    (tmp_path / "plain.sh").write_bytes(b"echo")
    with pytest.raises(InputError, match=remedy):
        Rig(f"command:{line}").run(info)


def test_no_shell_is_involved(tmp_path):
    rig = script(tmp_path, ECHO, "$HOME > out")
    assert json.loads(rig.observe(make_collection(tmp_path)).reply)["argv"] == ["$HOME", ">", "out"]
    assert "without a shell" in rig.run(info).warnings[0]


@pytest.mark.parametrize("start", ["host.py", "-m host"])
def test_a_task_runs_in_its_workspace_and_the_line_keeps_its_meaning(tmp_path, start):
    home, workspace = tmp_path / "tools", tmp_path / "workspace"
    script(home, ECHO)
    workspace.mkdir()
    (home / "test").mkdir()
    (home / "rules.txt").write_bytes(b"rules")
    rig = Rig(f"command:{PYTHON} {start} test rules.txt --with=rules.txt", options={"cwd": home})
    index = Instructions(name="AGENTS.md", text="Be brief.", path=tmp_path / "AGENTS.md")
    collection = make_collection(tmp_path, instructions=(index,))
    run = rig.run(lambda host: host.perform(collection, Task(prompt="Go", workspace=workspace)))
    seen = json.loads(run.reply)
    assert (seen["cwd"], seen["here"]) == (str(workspace), ["AGENTS.md"])
    assert (seen["argv"][0], seen["arguments"]) == ("test", ["rules", "rules"])
    assert "BODY-OF-charts" in seen["files"]["charts"]
    assert seen["request"]["instructions"] == [{"name": "AGENTS.md", "text": "Be brief."}]
    assert not list(workspace.iterdir())


def test_as_a_text_model_it_gets_the_prompt_and_gives_plain_text(tmp_path, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)

    async def complete(code):
        line = f"command:{PYTHON} -c {shlex.quote(code)}"
        return await (await open_model(line, RunSpec(path=tmp_path))).complete("café", "rewrite")

    assert asyncio.run(complete("print(input().upper())" + " " * 300)).text == "CAFÉ"
    failed = asyncio.run(complete("print('half'); raise SystemExit('broke')"))
    assert (failed.text, failed.error.message) == ("", "the command exited with code 1: broke")
