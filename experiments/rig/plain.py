"""What an agent lists when its user starts it in a repository, with nothing of ours in between."""

import json
import subprocess

from optimizer.hosts.agents.layout import layout_of

COMMANDS = {
    "claude-code": ["claude", "-p"],
    "codex": ["codex", "exec", "--disable", "omit_skill_descriptions"],
    "gemini": ["gemini", "--skip-trust", "-m", "gemini-2.5-pro"],
    "opencode": ["opencode", "run", "--pure", "--title", "plain"],
    "copilot": ["copilot", "--no-auto-update"],
}


def start(agent, root, *words):
    extra = {"GEMINI_CLI_NO_RELAUNCH": "true", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    env = {**agent.env, **extra, "PWD": str(root)}
    subprocess.run(words, cwd=root, env=env, input=b"Hello", capture_output=True, check=True)


def install_plugins(agent, marketplace, plugins):
    """`plugins` are written NAME@MARKETPLACE."""
    program = COMMANDS[agent.kind][0]
    start(agent, marketplace, program, "plugin", "marketplace", "add", str(marketplace))
    if agent.kind == "claude-code":
        settings = json.loads((agent.home / ".claude/settings.json").read_text("utf-8"))
        settings["enabledPlugins"] = dict.fromkeys(plugins, True)
        agent.put(".claude/settings.json", settings)
        return
    for plugin in plugins:
        start(
            agent,
            marketplace,
            program,
            "plugin",
            "add" if program == "codex" else "install",
            plugin,
        )


def plain_listing(agent, server, root, *options):
    if agent.kind == "opencode":  # or it would download its plugin kit
        agent.put(".config/opencode/node_modules/.keep", "")
        kit = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        agent.put(".config/opencode/package-lock.json", kit)
    if agent.kind == "gemini":
        settings = json.loads((agent.home / ".gemini/settings.json").read_text("utf-8"))
        settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
        agent.put(".gemini/settings.json", settings)
    start(agent, root, *COMMANDS[agent.kind], *options)
    return last_listing(agent, server)


def last_listing(agent, server):
    """Sorted, but for Claude Code, where the order decides who keeps a description."""
    request = [request for request in server.requests if request.tools][-1]
    entries = layout_of(agent.kind).read_listing(request.text)
    entries = [(name, " ".join(text.split())) for name, text in entries]
    return entries if agent.kind == "claude-code" else sorted(entries)
