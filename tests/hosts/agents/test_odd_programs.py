"""What the pinned programs cannot show: other versions, other events, shims and cloud settings."""

import asyncio
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from optimizer.core.errors import HostError, InputError
from optimizer.core.spec import RunSpec
from optimizer.hosts.factory import open_host
from tests.hosts.contract import make_collection

PROGRAM = """#!{python}
import json, os, pathlib, sys
here = pathlib.Path(__file__).parent
with open(here / "variables", "a") as log:
    print(*os.environ, file=log)
if "--version" in sys.argv:
    sys.exit(print("9.9.9"))
seen = dict(argv=sys.argv, env=dict(os.environ), stdin=sys.stdin.buffer.read().decode())
(here / "seen.json").write_text(json.dumps(seen), "ascii")
sys.stdout.buffer.write((here / "events").read_bytes())
if (here / "complaint").exists():
    sys.exit((here / "complaint").read_text())
"""
DONE = {"type": "result", "subtype": "success", "is_error": False, "result": "Done."}


def said(*blocks):
    return {"type": "assistant", "message": {"id": "1", "model": "m", "content": list(blocks)}}


def called(**arguments):
    return said({"type": "tool_use", "id": "t", "name": "Skill", "input": arguments})


def answered(**fields):
    block = {"type": "tool_result", "tool_use_id": "t", "content": "", **fields}
    return {"type": "user", "message": {"content": [block]}}


TEXT = said({"type": "text", "text": "Voilà 漢字"})


@pytest.fixture
def programs(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    return folder


def observe(programs, events, *, file="claude", spec_text="claude-code", prompt="Hello", **more):
    (programs / file).write_text(PROGRAM.format(python=sys.executable), "utf-8")
    (programs / file).chmod(0o755)
    lines = [e if isinstance(e, str) else json.dumps(e, ensure_ascii=False) for e in events]
    (programs / "events").write_bytes("\r\n".join(lines).encode())

    async def run():
        host = await open_host(spec_text, RunSpec(path=Path(), **more), real_loads=False)
        try:
            return host.info, await host.observe(make_collection(programs.parent), prompt)
        finally:
            await host.close()

    return asyncio.run(run())


def seen(programs):
    return json.loads((programs / "seen.json").read_text("ascii"))


def test_a_missing_program_says_how_to_install_it(programs):
    with pytest.raises(InputError, match="npm install -g @openai/codex"):
        asyncio.run(open_host("codex", RunSpec(path=Path()), real_loads=False))


def test_a_cmd_shim_gets_the_prompt_intact_and_no_argument_that_cmd_would_read(programs):
    prompt = 'Say "hi" & stop\n%PATH% café'
    info, run = observe(
        programs, ["An update is out!", TEXT, DONE], file="claude.cmd", prompt=prompt
    )
    assert (run.error, run.reply, seen(programs)["stdin"]) == (None, "Voilà 漢字", prompt)
    assert not set('"&|<>^%\n') & set("".join(seen(programs)["argv"]))
    assert info.version == "9.9.9" and "untested" in info.warnings[0]


@pytest.mark.parametrize(
    "events",
    [
        [{"type": "skill_loaded", "name": "ledger"}, TEXT, DONE],
        [said({"type": "skill_use", "name": "ledger"}), TEXT, DONE],
        [called(command="ledger"), answered(), TEXT, DONE],
        [{"type": "assistant", "content": "moved"}, DONE],
        ['{"type": "assistant", "mess', DONE],
        [TEXT],
        ["Plain text only."],
    ],
)
def test_an_unknown_shape_is_an_error(programs, events):
    assert observe(programs, events)[1].error.kind == "format"


@pytest.mark.parametrize(
    "event", [{"type": "skill.loaded"}, {"type": "item.completed", "item": {"type": "skill_call"}}]
)
def test_an_unknown_shape_from_codex_is_an_error(programs, event, monkeypatch):
    monkeypatch.setenv("CODEX_API_KEY", "dummy")
    events = [event, {"type": "turn.completed"}]
    assert observe(programs, events, file="codex", spec_text="codex")[1].error.kind == "format"


def test_a_skill_that_the_agent_does_not_list_is_a_setup_error(programs):
    start = {"type": "system", "subtype": "init", "skills": ["charts"]}
    with pytest.raises(HostError, match="did not list ledger"):
        observe(programs, [start, TEXT, DONE])


def test_a_denied_load_is_a_setup_error_unless_we_denied_it(programs, monkeypatch):
    denial = {**DONE, "permission_denials": [{"tool_use_id": "t"}]}
    events = [called(skill="ledger"), answered(is_error=True), TEXT, denial]
    assert observe(programs, events)[1].loaded == ("ledger",)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    with pytest.raises(HostError, match="denied permission to load ledger"):
        observe(programs, events)


@pytest.mark.parametrize(
    ("after", "loaded"),
    [
        ([], ("ledger",)),
        ([answered(is_error=True, content="Permission to use Skill was denied.")], ("ledger",)),
        ([answered(is_error=True, content="Unknown skill: ledger")], ()),
    ],
)
def test_on_a_login_a_call_counts_unless_it_failed_by_itself(programs, after, loaded):
    run = observe(programs, [called(skill="ledger"), *after, DONE])[1]
    assert (run.loaded, run.error, run.reply) == (loaded, None, "Done.")


@pytest.mark.parametrize(
    ("file", "api"), [("claude", "anthropic"), ("claude", "openai"), ("codex", "anthropic")]
)
def test_the_rewriters_key_reaches_no_launch_at_all(programs, file, api, monkeypatch):
    key = f"{api.upper()}_API_KEY"
    monkeypatch.setenv(key, "dummy")
    monkeypatch.setenv("CODEX_API_KEY", "dummy")
    spec_text = file.replace("claude", "claude-code")
    observe(programs, [TEXT, DONE], file=file, spec_text=spec_text, rewriter=f"{api}:model")
    assert key not in (programs / "variables").read_text("utf-8").split()


def test_a_clouds_error_does_not_name_the_account(programs, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_VERTEX_PROJECT_ID", "acme-research")
    monkeypatch.setenv("ANTHROPIC_MODEL", "arn:aws:bedrock:eu-west-3:123456789012:profile/x")
    failed = {**DONE, "is_error": True, "result": "projects/acme-research is overloaded"}
    run = observe(programs, [failed])[1]
    assert "is overloaded" in run.error.message and "profile/x" in run.model
    assert not any(name in run.model_dump_json() for name in ("acme-research", "123456789012"))


def test_a_broken_codex_sandbox_is_a_setup_error(programs, monkeypatch):
    monkeypatch.setenv("CODEX_API_KEY", "dummy")
    output = "bwrap: No permissions to create a new namespace\n"
    item = {"type": "command_execution", "command": "cat SKILL.md", "aggregated_output": output}
    events = [{"type": "item.completed", "item": item}, {"type": "turn.completed"}]
    with pytest.raises(HostError, match="sandbox keeps it from reading"):
        observe(programs, events, file="codex", spec_text="codex")


def test_bedrock_settings_arrive_unchanged_and_stay_out_of_records(programs, monkeypatch):
    settings = {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "AWS_REGION": "eu-west-3",
        "AWS_PROFILE": "research",
        "AWS_SECRET_ACCESS_KEY": "dummy-aws-secret",
    }
    for name, value in {**settings, "CLAUDECODE": "1", "CLAUDE_CODE_ENTRYPOINT": "cli"}.items():
        monkeypatch.setenv(name, value)
    model = "eu.anthropic.claude-sonnet-4-6-v1:0"
    events = [said({"type": "text", "text": "dummy-aws-secret"}), DONE]
    info, run = observe(programs, events, spec_text=f"claude-code:{model}")
    env = seen(programs)["env"]
    assert settings.items() <= env.items() and env["HOME"] == os.environ["HOME"]
    assert not {"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT"} & env.keys()
    assert model in seen(programs)["argv"]
    assert info.route == "your Amazon Bedrock account"
    records = info.model_dump_json() + run.model_dump_json()
    assert not any(value in records for value in ("eu-west-3", "research", "dummy-aws-secret"))


def test_broken_settings_are_named(programs):
    settings = programs.parent / "home/.claude/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"model": ', "utf-8")
    with pytest.raises(InputError, match=r"settings\.json: cannot be read"):
        observe(programs, [])


def test_a_fall_back_to_another_model_is_an_error(programs):
    fall_back = {"type": "system", "subtype": "model_refusal_fallback", "original_model": "m"}
    run = observe(programs, [fall_back, called(skill="ledger"), answered(), DONE])[1]
    assert (run.loaded, run.error.kind) == ((), "no_decision")


def test_a_personal_google_login_is_refused_with_what_works(programs, monkeypatch):
    monkeypatch.setenv("GOOGLE_GENAI_USE_GCA", "true")
    complaint = "Error authenticating: IneligibleTierError: This client is no longer supported"
    (programs / "complaint").write_text(complaint, "utf-8")
    with pytest.raises(HostError, match=r"no longer supported.*GEMINI_API_KEY"):
        observe(programs, [], file="gemini", spec_text="gemini")


def test_opencodes_free_models_are_refused_with_the_reason(programs):
    error = {"message": "OpenCode's free tier can only be used from within OpenCode", "status": 403}
    events = [{"type": "error", "error": error}]
    with pytest.raises(HostError, match=r"free models.*Name another model"):
        observe(programs, events, file="opencode", spec_text="opencode:opencode/big-pickle")


def test_codexs_elevated_windows_sandbox_is_never_set_up(programs, monkeypatch):
    config = programs.parent / "home/.codex/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text('[windows]\nsandbox = "elevated"\n', "utf-8")
    monkeypatch.setattr(
        "optimizer.hosts.agents.codex.driver.sys", SimpleNamespace(platform="win32")
    )
    with pytest.raises(InputError, match="unelevated"):
        observe(programs, [], file="codex", spec_text="codex")
    assert not (programs / "seen.json").exists()
