"""Skills that an agent does not list for where they lie, or for what lies beside them."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from optimizer.check.listings import some_names
from optimizer.core.backends import AGENTS
from optimizer.core.collection import Home, Skill
from optimizer.hosts.agents.layout import AgentLayout, Obstacle, homes_of, layout_of
from optimizer.skills.finding import Finding
from optimizer.skills.plugins import below, paths_in, read_settings


def placement_findings(skills: Sequence[Skill], chosen: str | None) -> Iterator[Finding]:
    """One finding for each cause. `chosen` is the agent that the user asked about, if any."""
    for agent in [chosen] if chosen else AGENTS:
        layout = layout_of(agent)
        causes = defaultdict[tuple[str, str], list[tuple[Skill, Obstacle]]](list)
        for skill in skills:
            obstacle = layout.obstacle(skill)
            if obstacle and obstacle.rule and (chosen or _is_meant_for(layout, skill, obstacle)):
                causes[obstacle.cause, obstacle.remedy].append((skill, obstacle))
        for found in causes.values():
            first = found[0][1]
            message = obstacle_message(layout.title, [skill.name for skill, _ in found], first)
            yield Finding(first.file, 1, first.severity, first.rule, message, first.remedy)


def obstacle_message(title: str, names: Sequence[str], obstacle: Obstacle) -> str:
    effect = "does not list" if obstacle.shown is None else "does not show the description of"
    return f"{title} {effect} {some_names(names)}, because {obstacle.cause}."


def hook_findings(skills: Sequence[Skill]) -> Iterator[Finding]:
    for home in homes_of(skills):
        for hook in home.hooks:
            message = (
                f"What this {hook.event} hook prints reaches the model before it chooses a skill. "
                "No run executes a hook, so measured rates leave its text out."
            )
            remedy = "If it says when to load a skill, say that in the description too."
            yield Finding(hook.file, 1, "warning", "steering-hook", message, remedy)


def _is_meant_for(layout: AgentLayout, skill: Skill, obstacle: Obstacle) -> bool:
    """A project or plugin that is made for one agent is not at fault for another's sake."""
    if obstacle.rule == "too-deep" or skill.home is None:
        return True
    if skill.plugin and not skill.home.manifests:
        return True
    if obstacle.rule == "not-in-plugin" and _lies_apart_for_another_agent(skill, skill.home):
        return False
    return any(os.path.lexists(skill.home.folder / sign) for sign in layout.signs)


def _lies_apart_for_another_agent(skill: Skill, home: Home) -> bool:
    """As in codex/skills, which one manifest of several names."""
    if skill.path.is_relative_to(home.folder / "skills"):
        return False
    return any(
        below(home.folder, path) in skill.path.parents[:2]
        for place in home.manifests
        for path in paths_in(read_settings(home.folder / place), "skills")
    )
