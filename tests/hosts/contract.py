"""What every host must do. A host's tests subclass these, and supply the fixture `rig`.

`HostContract` holds for any host. `ModelHostContract` adds what holds for a host whose decisions
come from a model, here the scripted one; its rig says how that model calls the host's tools.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from experiments.rig.model_server import Call, ModelServer, Reply, Request
from optimizer.core.collection import Collection, Instructions, Route, Skill, SkillMap
from optimizer.core.errors import HostError
from optimizer.core.labels import label_of
from optimizer.core.spec import RunSpec
from optimizer.hosts.base import Task
from optimizer.hosts.factory import open_host
from optimizer.skills.definition import read_definition
from tests.support.skill_files import write

LEDGER = "Reconcile bank statements with the ledger. Use when accounts do not balance."
CHARTS = "Draw charts and plots from tables. Use when the user wants a graph of their data."
LEDGER_PROMPT = "Reconcile my bank statement with the ledger, the accounts do not balance"


@dataclass
class Rig:
    spec_text: str
    server: ModelServer | None = None
    load: Callable[[Request, str], Call] | None = None
    """The call by which the model loads the named skill."""
    look: Callable[[Request], Call] | None = None
    """A call that loads nothing, such as listing files."""
    write: Callable[[Request, Path, str], Call] | None = None
    """The call that writes this text to this absolute path."""
    options: Mapping[str, object] = field(default_factory=dict)
    """For the RunSpec."""

    @asynccontextmanager
    async def open(self, **options):
        spec = RunSpec(path=Path(), **{**self.options, **options})
        host = await open_host(self.spec_text, spec, real_loads=True)
        try:
            yield host
        finally:
            await host.close()

    def run(self, use, **options):
        """The result of `await use(host)` on a newly opened host."""

        async def opened():
            async with self.open(**options) as host:
                return await use(host)

        return asyncio.run(opened())

    def observe(self, collection, prompt=LEDGER_PROMPT, **options):
        return self.run(lambda host: host.observe(collection, prompt), **options)

    def play(self, *turns):
        """Script each turn as a Reply, or as a list of skills to load and makers of other calls."""

        def script(request):
            if not request.tools or request.turn > len(turns):
                return Reply("Done.")
            turn = turns[request.turn - 1]
            if isinstance(turn, Reply):
                return turn
            calls = [self.load(request, c) if isinstance(c, str) else c(request) for c in turn]
            return Reply(calls=calls)

        self.server.script = script

    @property
    def requests(self):
        """All but an agent's side requests."""
        return [request for request in self.server.requests if request.tools]


def make_skill(root, name, description, **fields):
    body = fields.pop("body", f"BODY-OF-{name}\n")
    path = root / "skills" / name.replace(":", "-") / "SKILL.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\nname: {name}\ndescription: {description}\n---\n{body}", "utf-8")
    return Skill(name=name, description=description, path=path, body=body, **fields)


def make_collection(root, *more, ledger=LEDGER, **fields):
    skills = make_skill(root, "ledger", ledger), make_skill(root, "charts", CHARTS), *more
    return Collection(root=root, skills=skills, **fields)


def with_router(root):
    body = "| Goal | Skill |\n|---|---|\n| Balance the books | ledger |\n| Plot data | charts |\n"
    router = make_skill(root, "start", "Start here for any office task.", body=body)
    routes = (
        Route(goal="Balance the books", targets=("ledger",), line=7),
        Route(goal="Plot data", targets=("charts",), line=8),
    )
    found = SkillMap(file=router.path, router="start", routes=routes)
    return make_collection(root, router, maps=(found,))


def manual_skill(root):
    """One that no agent lists."""
    path = root / "skills/deploy/SKILL.md"
    write(path, "---\ndescription: Ship to production.\ndisable-model-invocation: true\n---\n")
    write(path.parent / "agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n")
    return read_definition(path).skill


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


class HostContract:
    def test_says_who_pays_keeps_its_identity_and_lists_all_but_manual_skills(self, rig, tmp_path):
        catalog = (make_skill(tmp_path, "weather", "Tell the forecast."),)
        collection = make_collection(tmp_path, manual_skill(tmp_path), catalog=catalog)

        async def describe(host):
            return host.info, host.listing(collection)

        (first, listing), (second, _) = rig.run(describe), rig.run(describe)
        assert first.label == label_of(rig.spec_text)
        assert first.route and first.concurrency >= 1
        assert first.identity == second.identity
        assert {entry.name: (entry.shown, entry.state) for entry in listing} == {
            "ledger": (LEDGER, "whole"),
            "charts": (CHARTS, "whole"),
            "weather": ("Tell the forecast.", "whole"),
        }

    def test_concurrent_runs_see_their_own_collection_and_change_no_file(self, rig, tmp_path):
        mine = tmp_path / "mine"
        good = make_collection(mine / "good")
        vague = make_collection(mine / "vague", ledger="Compose sonnets about the sea.")
        before = files_in(mine)
        if rig.server:

            def script(request):
                if request.tools and request.turn == 1 and LEDGER in request.text:
                    return Reply(calls=[rig.load(request, "ledger")])
                return Reply("Done.")

            rig.server.script = script

        async def all_at_once(host):
            runs = (host.observe(collection, LEDGER_PROMPT) for collection in (good, vague))
            return await asyncio.gather(*runs)

        observations = rig.run(all_at_once)
        assert [(run.loaded, run.error) for run in observations] == [
            (("ledger",), None),
            ((), None),
        ]
        assert files_in(mine) == before


class ModelHostContract(HostContract):
    def test_prompt_and_instructions_arrive_intact_and_no_load_is_a_miss(self, rig, tmp_path):
        prompt = 'Say "hi" & stop; 100% $HOME\ncafé 漢字'
        files = tuple(
            Instructions(name=name, text="- Sums that are off: ledger\n", path=tmp_path / name)
            for name in ("AGENTS.md", "CLAUDE.md")
        )
        rig.play(Reply("No skill is needed."))
        run = rig.observe(make_collection(tmp_path, instructions=files), prompt)
        assert (run.loaded, run.error, run.reply.strip()) == ((), None, "No skill is needed.")
        assert "No skill is needed." in run.trace
        (request,) = rig.requests
        assert prompt in request.text and "Sums that are off" in request.text
        assert request.text.count(LEDGER) == 1

    def test_late_and_parallel_loads_count_once_in_order_and_refused_ones_never(
        self, rig, tmp_path
    ):
        more = make_skill(tmp_path, "weather", "Tell the forecast."), manual_skill(tmp_path)
        rig.play([rig.look, "nonesuch", "deploy"], ["weather"], ["ledger", "weather", "charts"])
        run = rig.observe(make_collection(tmp_path, *more))
        assert (run.loaded[0], run.error) == ("weather", None)
        assert sorted(run.loaded[1:]) == ["charts", "ledger"]
        assert not any("BODY-OF" in request.text for request in rig.requests)

    def test_a_router_is_read_in_full_and_its_second_hop_counts(self, rig, tmp_path):
        rig.play(["start"], ["ledger"])
        assert rig.observe(with_router(tmp_path)).loaded == ("start", "ledger")
        assert ["Balance the books" in request.text for request in rig.requests[:2]] == [
            False,
            True,
        ]

    def test_a_load_after_the_deadline_is_a_timeout_not_a_miss(self, rig, tmp_path):
        rig.server.script = lambda request: Reply(calls=[rig.load(request, "ledger")], delay=60)
        run = rig.observe(make_collection(tmp_path), timeout=0.3)
        assert (run.loaded, run.error.kind) == ((), "timeout")

    def test_an_empty_turn_is_an_error(self, rig, tmp_path):
        rig.server.script = lambda request: Reply()
        assert rig.observe(make_collection(tmp_path)).error is not None

    def test_a_failing_model_is_never_a_miss(self, rig, tmp_path):
        rig.server.script = lambda request: Reply("Bad key.", status=401)
        try:
            assert rig.observe(make_collection(tmp_path)).error is not None
        except HostError as error:
            assert str(error)

    def test_a_cancelled_run_leaves_the_host_usable(self, rig, tmp_path):
        collection = make_collection(tmp_path)
        rig.server.script = lambda request: Reply("Late.", delay=120 if request.tools else 0)

        async def cancel_then_observe(host):
            task = asyncio.create_task(host.observe(collection, LEDGER_PROMPT))
            while not (rig.requests or task.done()):
                await asyncio.sleep(0.02)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            rig.play(["ledger"])
            return await host.observe(collection, LEDGER_PROMPT)

        assert rig.run(cancel_then_observe).loaded == ("ledger",)

    def test_a_task_gets_real_bodies_and_leaves_only_its_output(self, rig, tmp_path):
        collection, workspace = make_collection(tmp_path), tmp_path / "workspace"
        workspace.mkdir()
        (workspace / "input.txt").write_bytes(b"given")
        output = workspace / "output.txt"
        rig.play(["ledger"], [lambda r: rig.write(r, output, "made")], Reply("All balanced."))
        task = Task(prompt=LEDGER_PROMPT, workspace=workspace)
        run = rig.run(lambda host: host.perform(collection, task))
        assert (run.loaded, run.error, run.reply.strip()) == (("ledger",), None, "All balanced.")
        assert ["BODY-OF-ledger" in request.text for request in rig.requests[:2]] == [False, True]
        left = {path.name: data.strip() for path, data in files_in(workspace).items()}
        assert left == {"input.txt": b"given", "output.txt": b"made"}
