"""`check --live`: what the installed agent really sends, beside what the rules expect of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from optimizer.check.listings import Kept, some_names
from optimizer.core.backends import AGENTS
from optimizer.core.collection import Collection, Skill
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.core.text import one_line
from optimizer.hosts.agents.layout import layout_of
from optimizer.skills.finding import Finding

_ELLIPSES = ("…", "...")


class Live(NamedTuple):
    host: str
    version: str | None
    entries: list[tuple[str, str]]
    kept: dict[str, Kept]
    """For each skill that was asked about. Subagents are in no listing of skills."""
    findings: list[Finding]
    hides_descriptions: bool


def agent_named(label: str) -> str:
    agent = label.partition(":")[0]
    if agent not in AGENTS:
        raise InputError(f"--live {label}: not an agent. Name one of {', '.join(AGENTS)}.")
    return agent


def ask_agent(label: str, collection: Collection, skills: Sequence[Skill], spec: RunSpec) -> Live:
    # Plain `check` does without all that it takes to start a program.
    import asyncio

    from optimizer.hosts.agents.live import live_listing

    sent = asyncio.run(live_listing(label, collection, spec))
    shown = dict(sent.entries)
    listable = [skill for skill in skills if skill.kind == "skill"]
    kept = {
        skill.name: _kept(skill, shown.get(sent.names.get(skill.name, ""))) for skill in listable
    }
    findings = list(_surprises(agent_named(label), listable, kept))
    return Live(label, sent.version, sent.entries, kept, findings, sent.hides_descriptions)


def _kept(skill: Skill, shown: str | None) -> Kept:
    if shown is None:
        return Kept("not_listed", 0, None)
    shown = one_line(shown)
    texts = [one_line(text) for text in (skill.description, skill.full_text)]
    if shown in texts:
        return Kept("whole", len(shown), None)
    start = shown
    for ellipsis in _ELLIPSES:
        start = start.removesuffix(ellipsis)
    if start and texts[1].startswith(start):
        return Kept("cut", len(shown), None)
    return Kept("hidden", 0, None)


def _surprises(agent: str, skills: Sequence[Skill], kept: dict[str, Kept]) -> Iterator[Finding]:
    """Skills that are missing for no cause that the rules know, as with a newer agent."""
    layout = layout_of(agent)
    missing = [s for s in skills if kept[s.name].state == "not_listed" and not layout.obstacle(s)]
    if missing:
        names = some_names([skill.name for skill in missing])
        message = f"The installed {layout.title} does not list {names}, and no rule says why."
        remedy = "Try it with only `name` and `description`, each on one line in double quotes."
        yield Finding(missing[0].path, 1, "error", "not-listed", message, remedy)
