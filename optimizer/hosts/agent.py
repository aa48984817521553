"""Claude Code, Codex, Gemini CLI and opencode as hosts."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from optimizer.config import RunSpec
from optimizer.errors import HostError, InputError
from optimizer.hosts.agent_layout import AgentLayout, agent_layout
from optimizer.hosts.agent_workspace import AGENT_SETUP, workspace_digest, workspace_files
from optimizer.hosts.base import Host, Task
from optimizer.hosts.listing import is_offered, listing_for
from optimizer.hosts.staging import markers_in, staged_in
from optimizer.model.collection import Collection, Listed
from optimizer.model.observation import Observation, Provider, RunError, Usage
from optimizer.providers.agents.base import PROJECT, Job
from optimizer.providers.agents.launcher import Launcher, Run
from optimizer.providers.agents.transcript import Step, Transcript
from optimizer.providers.folders import Files, git_root

_KEPT_SCENES = 32
_PLAIN_NAME = re.compile(r"[\w:-]{1,64}", re.ASCII)  # an agent may respell any other
# An agent's first request, with a full listing; what each turn adds to it; and each reply.
_PROMPT_TOKENS, _LEAN_PROMPT_TOKENS, _TURN_TOKENS, _REPLY_TOKENS = 30_000, 18_000, 2_000, 1_000

_NEEDS_REAL_LOADS = (
    "This job needs skills to really load (a router's second hop, or a behavior case). On a stored "
    "Claude Code login that would change the usage counts that steer your own skill listing. Run "
    "`claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN, which bills the same subscription, or "
    "set ANTHROPIC_API_KEY (a key that an anthropic: rewriter or host uses is kept from it)."
)
_NO_DESCRIPTIONS = (
    "This version of Codex shows its model only the names of skills, so a description's wording "
    "cannot matter there. Add --show-descriptions to measure with them shown, as they are for "
    "users who switch off Codex's feature omit_skill_descriptions."
)


@dataclass(frozen=True)
class _Scene:
    """A collection, ready to be staged."""

    collection: Collection
    layout: AgentLayout
    job: Job
    expected: frozenset[str]
    """Own skills that the agent must have found, by the names that it lists."""


class AgentHost:
    def __init__(self, launcher: Launcher, spec: RunSpec, workspace: Files, digest: str) -> None:
        self._launcher, self._agent, self._kind = launcher, launcher.agent, launcher.kind
        self._spec = spec
        self._workspace = workspace
        self._scenes: dict[str, _Scene] = {}
        self._info = launcher.describe(
            _generous_usage(spec),
            *(spec.lean, spec.max_turns, digest),
            *(self._agent.observe_only, self._agent.hides_descriptions),
        )

    @property
    def info(self) -> Provider:
        return self._info

    def listing(self, collection: Collection) -> tuple[Listed, ...]:
        places = {bool(s.plugin) for s in collection.by_name.values() if s.kind == "skill"}
        budget = self._agent.listing_budget(project=False in places, plugins=True in places)
        listed = listing_for(self._kind, collection, budget, built_ins=not self._spec.lean)
        if not self._agent.hides_descriptions:
            return listed
        return tuple(
            entry
            if collection.by_name[entry.name].kind == "agent"
            else Listed(name=entry.name, shown="", state="hidden")
            for entry in listed
        )

    async def observe(self, collection: Collection, prompt: str) -> Observation:
        if self._agent.hides_descriptions:
            raise InputError(_NO_DESCRIPTIONS)
        scene = self._scenes.pop(collection.digest, None) or self._scene(
            collection, Job("trigger", self._spec.max_turns)
        )
        self._scenes[collection.digest] = scene
        if len(self._scenes) > _KEPT_SCENES:
            del self._scenes[next(iter(self._scenes))]
        run = await self._launcher.run(scene.job, scene.layout.files, prompt)
        return self._observation(scene, prompt, run)

    async def perform(self, collection: Collection, task: Task) -> Observation:
        if self._agent.observe_only:
            raise InputError(_NEEDS_REAL_LOADS)
        workspace = task.workspace.resolve()
        scene = self._scene(collection, Job("work", task.max_turns, workspace, task.allow_shell))
        files = {**scene.layout.files, **self._agent.files(scene.job)}
        prefix = f"{PROJECT}/"
        project = {
            name.removeprefix(prefix): files[name] for name in files if name.startswith(prefix)
        }
        private = {name: files[name] for name in files if not name.startswith(prefix)}
        if not (workspace / ".git").exists():
            project |= git_root()
        async with staged_in(workspace, project, hide=AGENT_SETUP):
            run = await self._launcher.run(scene.job, private, task.prompt)
        return self._observation(scene, task.prompt, run)

    async def close(self) -> None:
        self._launcher.close()

    def _scene(self, collection: Collection, job: Job) -> _Scene:
        working = job.purpose == "work"
        layout = agent_layout(
            self._kind,
            collection,
            real_bodies=working,
            workspace={} if working else self._workspace,
        )
        own = {skill.name for skill in collection.skills if skill.kind == "skill"}
        shown = [entry.name for entry in self.listing(collection) if entry.state != "hidden"]
        job = replace(
            job,
            skills=frozenset(layout.skills),
            subagents=bool(layout.subagents),
            plugins=bool(layout.plugins),
        )
        listed = (layout.names[name] for name in shown if name in own)
        expected = frozenset(filter(_PLAIN_NAME.fullmatch, listed))
        return _Scene(collection, layout, job, expected)

    def _observation(self, scene: _Scene, prompt: str, run: Run) -> Observation:
        transcript, title = run.transcript, self._agent.title
        if transcript.listed is not None and (missing := scene.expected - transcript.listed):
            raise HostError(
                f"{title} did not list {', '.join(sorted(missing)[:5])}, so no run could load it. "
                "Check the skill with `optimize-description check`, and that no policy of your "
                "organization switches off project skills."
            )
        steps = [*self._commanded(scene, prompt), *transcript.steps]
        loaded = tuple(dict.fromkeys(n for s in steps for n in self._loads(scene, transcript, s)))
        error, working = run.error, scene.job.purpose == "work"
        decided = loaded or transcript.closing or transcript.out_of_turns
        if not (error or decided or (working and transcript.tools)):
            error = RunError(kind="no_decision", message=f"{title}: the model's turn was empty.")
        return Observation(
            loaded=() if error else loaded,
            reply=self._agent.without_secrets(
                (working and transcript.closing) or "\n\n".join(transcript.texts)
            ),
            tools=tuple(transcript.tools),
            error=error,
            usage=run.usage,
            model=self._agent.redacted(transcript.model or self._agent.model) or None,
            seconds=run.seconds,
            throttled=transcript.throttled,
            trace=run.trace,
        )

    def _commanded(self, scene: _Scene, prompt: str) -> list[Step]:
        """Claude Code loads the skill that a prompt opens with, as `/name`, and shows no event."""
        word = next(iter(prompt.split(maxsplit=1)), "")
        if self._kind == "claude-code" and word[:1] == "/" and word[1:] in scene.layout.skills:
            return [Step("skill", word[1:])]
        return []

    def _loads(self, scene: _Scene, transcript: Transcript, step: Step) -> Iterator[str]:
        layout, value = scene.layout, step.value
        if step.kind == "output":
            yield from filter(None, map(layout.markers.get, markers_in(value)))
        elif step.kind == "file":
            path = "/" + value.replace("\\", "/")
            for name, staged in layout.paths.items():
                if path.endswith(staged.removeprefix(PROJECT)):
                    yield name
        elif step.kind == "agent":
            if value in layout.subagents:
                yield layout.subagents[value]
        else:
            yield from self._called_skill(scene, transcript, step)

    def _called_skill(self, scene: _Scene, transcript: Transcript, step: Step) -> Iterator[str]:
        name = scene.layout.skills.get(step.value) if step.kind == "skill" else None
        if step.kind == "skill" and not name and step.value not in (transcript.listed or ()):
            name = scene.layout.short_names.get(step.value)
        if name is None:
            # One of the agent's own, which must not pass for a skill of ours with the same name.
            taken = step.value in scene.collection.by_name
            yield f"built-in:{step.value}" if taken else step.value
        elif not step.denied:
            yield name
        elif is_offered(scene.collection.by_name[name], self._kind):
            if not self._agent.observe_only:
                raise HostError(
                    f"{self._agent.title} denied permission to load {name}, so no run can show a "
                    "load. Check your organization's managed settings for a rule on Skill."
                )
            yield name


def _generous_usage(spec: RunSpec) -> Usage:
    first, turns = _LEAN_PROMPT_TOKENS if spec.lean else _PROMPT_TOKENS, spec.max_turns
    requests = [first + _TURN_TOKENS * turn for turn in range(turns)]
    return Usage(
        input_tokens=sum(requests),
        cache_write_tokens=requests[-1],
        cache_read_tokens=sum(requests[:-1]),
        output_tokens=_REPLY_TOKENS * turns,
    )


async def open_agent_host(spec_text: str, spec: RunSpec, *, real_loads: bool = False) -> Host:
    """`real_loads` is for jobs in which the model must read the bodies: routers and behavior."""
    workspace = await asyncio.to_thread(workspace_files, spec)
    digest = await asyncio.to_thread(workspace_digest, workspace)
    launcher = await Launcher.open(spec_text, spec)
    # A behavior case can do without descriptions, so with `real_loads` only a trigger run objects.
    if launcher.agent.observe_only if real_loads else launcher.agent.hides_descriptions:
        launcher.close()
        raise InputError(_NEEDS_REAL_LOADS if real_loads else _NO_DESCRIPTIONS)
    if launcher.agent.hides_descriptions:
        launcher.agent.warnings.append(_NO_DESCRIPTIONS)
    return AgentHost(launcher, spec, workspace, digest)
