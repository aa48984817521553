"""An agent program as a host."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cachetools import LRUCache

from optimizer.core.base import fingerprint
from optimizer.core.collection import Collection, Listed
from optimizer.core.errors import HostError, InputError
from optimizer.core.observation import Estimate, Observation, Provider, RunError
from optimizer.core.spec import RunSpec
from optimizer.hosts.agents.base import PROJECT, AgentJob
from optimizer.hosts.agents.launcher import Launcher, Run
from optimizer.hosts.agents.layout import agent_setup, layout_of
from optimizer.hosts.agents.staging import AgentFiles, stage
from optimizer.hosts.agents.transcript import Step, Transcript
from optimizer.hosts.base import Task
from optimizer.hosts.billing import current_bill
from optimizer.hosts.folders import Files, git_root
from optimizer.hosts.listing import listing_for
from optimizer.hosts.staging import markers_in, staged_in

_MOST_KEPT = 32
_PLAIN_NAME = re.compile(r"[\w:-]{1,64}", re.ASCII)  # an agent may respell any other


@dataclass(frozen=True)
class _Prepared:
    """A collection, ready to be staged."""

    collection: Collection
    staged: AgentFiles
    job: AgentJob
    expected: frozenset[str]
    """Own skills that the agent must say it has found, by the names that it lists."""
    scored: frozenset[str]
    """Once all of these have loaded, no further turn can change a score."""
    size: int
    """Bytes that it adds to the first request."""


class AgentHost:
    def __init__(self, launcher: Launcher, spec: RunSpec, workspace: Files, digest: str) -> None:
        self._launcher, self._agent, self._kind = launcher, launcher.agent, launcher.kind
        self._spec = spec
        self._workspace = workspace
        instructions = (workspace.get(name) for name in layout_of(self._kind).instruction_files)
        sizes = (file.stat().st_size for file in instructions if isinstance(file, Path))
        self._workspace_bytes = sum(sizes)
        self._kept: LRUCache[str, _Prepared] = LRUCache(_MOST_KEPT)
        self._info = launcher.describe(
            *(spec.lean, spec.max_turns, digest),
            *(self._agent.observe_only, self._agent.hides_descriptions),
        )

    @property
    def info(self) -> Provider:
        return self._info

    def estimate(self, collection: Collection, prompt: str) -> Estimate | None:
        return self._estimate(self._prepared_for_triggers(collection), prompt)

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
            raise InputError(self._agent.descriptions_help)
        prepared = self._prepared_for_triggers(collection)
        run = await self._launcher.run(
            prepared.job,
            prepared.staged.files,
            prompt,
            self._estimate(prepared, prompt),
            is_settled=partial(self._is_settled, prepared, prompt),
            series=fingerprint(collection.layout_digest, prompt)[:8],
        )
        return self._observation(prepared, prompt, run)

    async def perform(self, collection: Collection, task: Task) -> Observation:
        if self._agent.observe_only:
            raise InputError(self._agent.real_loads_help)
        workspace = task.workspace.resolve()
        prepared = self._prepare(
            collection, AgentJob("work", task.max_turns, workspace, task.allow_shell)
        )
        files = {**prepared.staged.files, **self._agent.files(prepared.job)}
        prefix = f"{PROJECT}/"
        project = {
            name.removeprefix(prefix): files[name] for name in files if name.startswith(prefix)
        }
        private = {name: files[name] for name in files if not name.startswith(prefix)}
        if not (workspace / ".git").exists():
            project |= git_root()
        # A task has more turns than the trigger run that was reserved for.
        bill, estimate = current_bill.get(), self._estimate(prepared, task.prompt)
        if estimate:
            await bill.allow(estimate.most)
        async with staged_in(workspace, project, hide=agent_setup()):
            run = await self._launcher.run(prepared.job, private, task.prompt, estimate)
        if estimate:
            refused = run.error is not None and run.error.kind in ("rate_limit", "api")
            await bill.charge((run.usage.cost or 0) if refused else run.usage.cost)
        return self._observation(prepared, task.prompt, run)

    async def close(self) -> None:
        self._launcher.close()

    def _prepared_for_triggers(self, collection: Collection) -> _Prepared:
        if collection.layout_digest not in self._kept:
            job = AgentJob("trigger", self._spec.max_turns)
            self._kept[collection.layout_digest] = self._prepare(collection, job)
        return self._kept[collection.layout_digest]

    def _prepare(self, collection: Collection, job: AgentJob) -> _Prepared:
        working = job.purpose == "work"
        staged = stage(
            self._kind,
            collection,
            real_bodies=working,
            workspace={} if working else self._workspace,
        )
        announces = layout_of(self._kind).announces
        own = {s.name for s in collection.skills if s.kind == "skill" and announces(s)}
        listing = self.listing(collection)
        shown = [entry.name for entry in listing if entry.state != "hidden"]
        job = replace(
            job,
            skills=frozenset(staged.skills),
            subagents=bool(staged.subagents),
            plugins=bool(staged.plugin_folders),
            ends_at_load=not working and len(listing) == 1,
        )
        listed = (staged.names[name] for name in shown if name in own)
        expected = frozenset(filter(_PLAIN_NAME.fullmatch, listed))
        scored = frozenset(entry.name for entry in listing)  # a label may name any of them
        texts = [entry.name + entry.shown for entry in listing]
        texts += [file.text for file in collection.instructions]
        size = sum(len(text.encode(errors="replace")) + self._agent.entry_bytes for text in texts)
        return _Prepared(collection, staged, job, expected, scored, size + self._workspace_bytes)

    def _estimate(self, prepared: _Prepared, prompt: str) -> Estimate | None:
        return self._launcher.estimate(
            prepared.job, prepared.size + len(prompt.encode(errors="replace"))
        )

    def _is_settled(self, prepared: _Prepared, prompt: str, transcript: Transcript) -> bool:
        return bool(prepared.scored) and prepared.scored.issubset(
            self._loaded(prepared, prompt, transcript)
        )

    def _loaded(self, prepared: _Prepared, prompt: str, transcript: Transcript) -> tuple[str, ...]:
        steps = [*self._commanded(prepared, prompt), *transcript.steps_so_far()]
        return tuple(dict.fromkeys(n for s in steps for n in self._loads(prepared, transcript, s)))

    def _observation(self, prepared: _Prepared, prompt: str, run: Run) -> Observation:
        transcript, title = run.transcript, self._agent.title
        if transcript.listed is not None and (missing := prepared.expected - transcript.listed):
            raise HostError(
                f"{title} did not list {', '.join(sorted(missing)[:5])}, so no run could load it. "
                "Check the skill with `optimize-description check`, and that no policy of your "
                "organization switches off project skills."
            )
        loaded = self._loaded(prepared, prompt, transcript)
        working = prepared.job.purpose == "work"
        error = run.error or self._no_decision(run, loaded, working=working)
        return Observation(
            loaded=() if error else loaded,
            reply=self._agent.without_secrets(
                (working and transcript.closing) or "\n\n".join(transcript.texts)
            ),
            tools=tuple(transcript.tools),
            calls=tuple(map(self._agent.redacted, transcript.calls)) if working else (),
            limits=tuple(limit for limit in transcript.limits() if working or limit == "turns"),
            error=error,
            usage=run.usage,
            model=self._agent.redacted(transcript.model or self._agent.expected_model) or None,
            seconds=run.seconds,
            throttled=transcript.throttled,
            trace=run.trace,
        )

    def _no_decision(self, run: Run, loaded: tuple[str, ...], *, working: bool) -> RunError | None:
        transcript, title = run.transcript, self._agent.title
        if transcript.cut_short == "money" and (working or not loaded):
            said = f"{title} was ended once it had cost ${run.usage.cost:.2f}, more than a run may."
            return RunError(kind="no_decision", message=said)
        decided = loaded or transcript.closing or transcript.out_of_turns
        if decided or (working and transcript.tools):
            return None
        return RunError(kind="no_decision", message=f"{title}: the model's turn was empty.")

    def _commanded(self, prepared: _Prepared, prompt: str) -> list[Step]:
        """The load that a prompt asks for by opening with `/name`. It shows in no event."""
        word = next(iter(prompt.split(maxsplit=1)), "")
        if (
            self._agent.runs_slash_commands
            and word[:1] == "/"
            and word[1:] in prepared.staged.skills
        ):
            return [Step("skill", word[1:])]
        return []

    def _loads(self, prepared: _Prepared, transcript: Transcript, step: Step) -> Iterator[str]:
        staged, value = prepared.staged, step.value
        if step.kind == "output":
            yield from filter(None, map(staged.markers.get, markers_in(value)))
        elif step.kind == "file":
            path = "/" + value.replace("\\", "/")
            for name, file in staged.paths.items():
                if path.endswith(file.removeprefix(PROJECT)):
                    yield name
        elif step.kind == "agent":
            if value in staged.subagents:
                yield staged.subagents[value]
        else:
            yield from self._called_skill(prepared, transcript, step)

    def _called_skill(
        self, prepared: _Prepared, transcript: Transcript, step: Step
    ) -> Iterator[str]:
        name = prepared.staged.skills.get(step.value) if step.kind == "skill" else None
        if step.kind == "skill" and not name and step.value not in (transcript.listed or ()):
            name = prepared.staged.short_names.get(step.value)
        if name is None:
            # One of the agent's own, which must not pass for a skill of ours with the same name.
            taken = step.value in prepared.collection.by_name
            yield f"built-in:{step.value}" if taken else step.value
        elif not step.denied:
            yield name
        elif name in prepared.scored:
            if not self._agent.observe_only:
                raise HostError(
                    f"{self._agent.title} denied permission to load {name}, so no run can show a "
                    "load. Check your organization's managed settings for a rule on Skill."
                )
            yield name
