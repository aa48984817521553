"""Every kind of SPEC, and where its code is. `hosts.factory` imports that code on first use."""

from typing import NamedTuple


class Registration(NamedTuple):
    """What must be known of an agent before any of its code is imported."""

    driver: str
    """Its subclass of `Agent`, below `optimizer.hosts.agents`."""
    user_skills: str
    """Where a user installs skills, as a shell would write it."""
    budgets: tuple[str, ...] = ()
    """The labels of its layout's budgets, if its listing has a limited size."""


AGENTS = {
    "claude-code": Registration(
        "claude.driver:ClaudeCode",
        "${CLAUDE_CONFIG_DIR:-~/.claude}/skills",
        ("claude-code", "claude-code-200k"),
    ),
    "codex": Registration("codex.driver:Codex", "${CODEX_HOME:-~/.codex}/skills", ("codex",)),
    "gemini": Registration("gemini.driver:GeminiCli", "${GEMINI_CLI_HOME:-~}/.gemini/skills"),
    "opencode": Registration(
        "opencode.driver:Opencode", "${XDG_CONFIG_HOME:-~/.config}/opencode/skills"
    ),
    "copilot": Registration(
        "copilot.driver:CopilotCli", "${COPILOT_HOME:-~/.copilot}/skills", ("copilot",)
    ),
}
BUDGETED_AGENTS = tuple(name for name, agent in AGENTS.items() if agent.budgets)
BUDGETS = tuple(label for agent in AGENTS.values() for label in agent.budgets)


class Backend(NamedTuple):
    module: str
    """It has the functions `open_host` and `open_model`."""
    target: str = ""
    """What may follow the colon, as help shows it."""
    needs_target: bool = False


BACKENDS = {
    "local": Backend("optimizer.hosts.local.backend"),
    **dict.fromkeys(AGENTS, Backend("optimizer.hosts.agents.backend", "MODEL")),
    "anthropic": Backend("optimizer.hosts.chat.backend", "MODEL", needs_target=True),
    "openai": Backend("optimizer.hosts.chat.backend", "MODEL", needs_target=True),
    "command": Backend("optimizer.hosts.command.backend", "COMMAND LINE", needs_target=True),
}


def spec_forms(*, without: str = "") -> str:
    """The ways to write a SPEC, for help and messages: `local, claude-code[:MODEL], ...`."""
    return ", ".join(_form(kind, backend) for kind, backend in BACKENDS.items() if kind != without)


def _form(kind: str, backend: Backend) -> str:
    if backend.needs_target:
        return f"{kind}:{backend.target}"
    return f"{kind}[:{backend.target}]" if backend.target else kind
