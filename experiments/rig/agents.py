"""The real agent programs, pinned, cut off from the developer's set-up and given a scripted model.

    with ModelServer(script) as server:
        agent = real_agent("codex", server, tmp_path)
        subprocess.run(command, env=agent.env)  # or, in this process: agent.activate(monkeypatch)

A script answers with `Reply(calls=[agent.load(request, "ledger")])`. To install the programs:

    mkdir -p .tools && cp tests/support/package.json .tools/
    npm install --prefix .tools --ignore-scripts --no-package-lock
"""

import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import SkipTest

from experiments.rig.model_server import Call

QUICK_KINDS = ("claude-code", "codex", "copilot")
SLOW_KINDS = ("gemini", "opencode", "opencode2")
KINDS = (*QUICK_KINDS, *SLOW_KINDS)
DUMMY_KEY = "dummy-key-for-the-scripted-model"

_REPOSITORY = Path(__file__).resolve().parents[2]
_MODULES = Path(
    os.environ.get("OPTIMIZER_TEST_AGENTS", _REPOSITORY / ".tools/node_modules")
).absolute()
# With install scripts off, npm links neither of the native programs.
_PROGRAMS = {
    "claude-code": ("claude", "@anthropic-ai/claude-code-*/claude"),
    "codex": ("codex", "@openai/codex/bin/codex.js"),
    "gemini": ("gemini", "@google/gemini-cli/bundle/gemini.js"),
    "opencode": ("opencode", "opencode-*64/bin/opencode"),
    "opencode2": ("opencode", "@opencode/cli-*64/bin/opencode"),
    "copilot": ("copilot", "@github/copilot-*64/copilot"),
}
_SYSTEM_PATH = os.environ.get("PATH")  # `activate` replaces it
_TOOLS = ("node", "git", "rg", "sh", "bash", "cat", "sed", "ls", "rm", "diff", "env", "touch")


@dataclass
class RealAgent:
    kind: str
    spec_text: str
    env: dict
    """The whole environment. Change it before `activate`."""
    home: Path
    programs: Path
    """The one folder on PATH."""

    def activate(self, monkeypatch):
        for name in list(os.environ):
            if not name.startswith("PYTEST_"):
                monkeypatch.delenv(name)
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr("tempfile.tempdir", None)
        return self

    def put(self, name, text):
        """Write a file in the throwaway home."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
        return path

    def log_in(self):
        """Swap Claude Code's key for a stored login."""
        del self.env["ANTHROPIC_API_KEY"]
        login = {
            "accessToken": "stored-login-token",
            "expiresAt": 4e12,
            "scopes": ["user:inference"],
        }
        self.put(".claude/.credentials.json", {"claudeAiOauth": login})

    def add_sandbox(self):
        """Put on PATH what Claude Code's sandbox needs on Linux. Codex brings its own."""
        if self.kind == "claude-code" and sys.platform == "linux":
            for tool in ("bwrap", "socat"):
                found = shutil.which(tool, path=_SYSTEM_PATH)
                if found is None:
                    raise SkipTest(f"{tool} is not installed (Debian: bubblewrap, socat)")
                (self.programs / tool).symlink_to(found)

    def load(self, request, name):
        """The call by which the model loads a skill."""
        if self.kind == "codex":
            return self.shell(f"cat {listed_path(request, name)}")
        tool, key = {
            "claude-code": ("Skill", "skill"),
            "gemini": ("activate_skill", "name"),
            "opencode": ("skill", "name"),
            "opencode2": ("skill", "id"),
            "copilot": ("skill", "skill"),
        }[self.kind]
        return Call(tool, {key: name})

    def delegate(self, name):
        part = {"description": "A task", "prompt": "Do your part."}
        if self.kind == "copilot":
            return Call("task", {"agent_type": name, "name": "part", **part})
        return Call("Agent", {"subagent_type": name, **part})

    def look(self, request):
        """A call that lists files."""
        if self.kind in ("claude-code", "codex"):
            return self.shell("ls")
        return Call("glob", {"pattern": "*"})

    def read(self, path):
        return {
            "claude-code": Call("Read", {"file_path": str(path)}),
            "codex": self.shell(f"sed -n 1,200p {path}"),
            "gemini": Call("read_file", {"file_path": str(path)}),
            "opencode": Call("read", {"filePath": str(path)}),
            "opencode2": Call("read", {"path": str(path)}),
            "copilot": Call("view", {"path": str(path)}),
        }[self.kind]

    def write(self, request, path, text):
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
        return {
            "claude-code": Call("Write", {"file_path": str(path), "content": text}),
            "codex": _script(f"tools.apply_patch({json.dumps(patch)})"),
            "gemini": Call("write_file", {"file_path": str(path), "content": text}),
            "opencode": Call("write", {"filePath": str(path), "content": text}),
            "opencode2": Call("write", {"path": str(path), "content": text}),
            "copilot": Call("create", {"path": str(path), "file_text": text}),
        }[self.kind]

    def shell(self, command):
        if self.kind == "codex":
            return _script(f"tools.exec_command({json.dumps({'cmd': command})})")
        tools = {"claude-code": "Bash", "gemini": "run_shell_command", "opencode2": "shell"}
        return Call(tools.get(self.kind, "bash"), {"command": command, "description": "Run it"})


def real_agent(kind, server, folder):
    """Set one up below `folder`, or raise SkipTest if the program is not installed."""
    name, pattern = _PROGRAMS[kind]
    program = next(iter(sorted(_MODULES.glob(pattern))), None)
    if program is None:
        raise SkipTest(f"{name} is not installed; experiments/rig/agents.py says how to get it")
    root = Path(folder) / f"{kind}-setup"
    home, programs = root / "home", root / "bin"
    for made in (home, programs, root / "tmp"):
        made.mkdir(parents=True)
    (programs / name).symlink_to(program)
    bundled = os.pathsep.join(map(str, _MODULES.glob("@openai/codex-*/vendor/*/codex-path")))
    for tool in _TOOLS:
        if found := shutil.which(tool) or shutil.which(tool, path=bundled):
            (programs / tool).symlink_to(found)
        elif tool in ("node", "rg"):
            raise SkipTest(f"{tool} is not installed")
    env = {"PATH": str(programs), "HOME": str(home), "TMPDIR": str(root / "tmp"), "LANG": "C.UTF-8"}
    agent = RealAgent(kind, kind, env, home, programs)
    _POINT_AT[kind](agent, server.url)
    return agent


def listed_path(request, name):
    """Where Codex's listing says that a skill's file is."""
    entry = re.search(
        rf"^- (?:\S+:)?{re.escape(name)}:? .*\(file: (r\d+)/(.*)\)$", request.text, re.M
    )
    if entry is None:
        return f"unlisted/{name}/SKILL.md"
    return re.search(rf"^- `{entry[1]}` = `(.*)`$", request.text, re.M)[1] + f"/{entry[2]}"


def _script(expression):
    return Call("exec", f"text(await {expression})", "functions")


def _claude(agent, url):
    agent.env |= {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def _codex(agent, url):
    agent.env["SCRIPTED_KEY"] = DUMMY_KEY
    agent.put(
        ".codex/config.toml",
        f"""model_provider = "scripted"
analytics.enabled = false
feedback.enabled = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
""",
    )


def _gemini(agent, url):
    agent.spec_text = "gemini:gemini-2.5-pro"
    agent.env |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": DUMMY_KEY}
    agent.put(".gemini/settings.json", {"privacy": {"usageStatisticsEnabled": False}})


def _opencode(agent, url):
    agent.spec_text = "opencode"
    agent.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
    agent.env["BUN_JSC_useDFGJIT"] = "0"  # so short a run never earns its optimizing compiler back
    provider = {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": DUMMY_KEY}}}
    config = {"model": "anthropic/claude-sonnet-4-5", "provider": provider}
    agent.put(".config/opencode/opencode.json", config)


def _copilot(agent, url):
    agent.env |= {
        "COPILOT_PROVIDER_BASE_URL": url,
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
        "COPILOT_MODEL": "claude-sonnet-4.5",
        "COPILOT_OFFLINE": "true",
        # It unpacks 235 MB there on its first start.
        "XDG_CACHE_HOME": str(_MODULES.parent / "copilot-cache"),
    }


_POINT_AT = {
    "claude-code": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "opencode2": _opencode,
    "copilot": _copilot,
}
