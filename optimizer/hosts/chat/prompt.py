"""What a model behind an API is told: skills, subagents and instructions, as Claude Code has it."""

from optimizer.core.base import fingerprint
from optimizer.core.collection import Collection
from optimizer.hosts.chat.conversation import Tool
from optimizer.hosts.offer import Offer

_ROLE = "You are a coding agent. You help the user with software engineering and other tasks."
TRIGGER_SETTING = (
    "You cannot open files or run commands in this session. Keep replies to a few sentences."
)
_SKILLS_HEADING = "The following skills are available for use with the Skill tool:"

SKILL_TOOL = Tool(
    "Skill",
    "Load a skill: packaged instructions for one kind of task. The available skills are listed in "
    "the system prompt. When one matches the user's request, call this tool before you answer. "
    "Use only listed names, and do not load a skill twice.",
    {"skill": "The skill's name, exactly as listed"},
    {"args": "Optional arguments for the skill"},
)
AGENT_TOOL = Tool(
    "Agent",
    "Hand a task to a subagent, when the task matches its description. Available subagents:",
    {"subagent_type": "The subagent's name, exactly as listed", "prompt": "The task, in full"},
)

WORDING = fingerprint(_ROLE, TRIGGER_SETTING, _SKILLS_HEADING, SKILL_TOOL, AGENT_TOOL)
"""Part of the host's identity: other words would give other answers."""


def system_prompt(collection: Collection, offer: Offer, setting: str) -> str:
    parts = [f"{_ROLE} {setting}"]
    parts += [
        f"The project's instructions, from {file.name}:\n\n{file.text.strip()}"
        for file in collection.instructions
    ]
    if lines := _entries(collection, offer, "skill"):
        parts.append(f"{_SKILLS_HEADING}\n\n{lines}")
    return "\n\n".join(parts)


def loading_tools(collection: Collection, offer: Offer) -> list[Tool]:
    if lines := _entries(collection, offer, "agent"):
        described = f"{AGENT_TOOL.description}\n{lines}"
        return [SKILL_TOOL, Tool(AGENT_TOOL.name, described, AGENT_TOOL.required)]
    return [SKILL_TOOL]


def _entries(collection: Collection, offer: Offer, kind: str) -> str:
    return "\n".join(
        f"- {entry.name}: {' '.join(entry.shown.split())}" if entry.shown else f"- {entry.name}"
        for entry in offer.listing
        if collection.by_name[entry.name].kind == kind
    )
