"""Our wall time for trigger runs, against launching the same commands bare.

    python -m experiments.agent_overhead [--host claude-code] [--runs 60] [--workers 4]

The real agent runs against the scripted model, which loads a skill for half of the prompts. The
bare side has its folders staged beforehand, and reads no event. `host` adds what the host does:
the start-up checks, staging, reading events and cleaning up. `command` is the whole of `evaluate`,
with Python's start, the store and the reports. An instant model is the worst case for us.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from experiments.rig.agents import KINDS, real_agent
from experiments.rig.model_server import ModelServer, Reply
from optimizer.core.base import fingerprint
from optimizer.core.collection import Collection
from optimizer.core.spec import RunSpec
from optimizer.hosts.agents.base import PROJECT, TEMP, AgentJob
from optimizer.hosts.agents.launcher import Launcher
from optimizer.hosts.agents.staging import stage
from optimizer.hosts.factory import open_host
from optimizer.hosts.folders import git_root, write_file
from optimizer.skills.discover import read_collection

REPEATS = 3


def write_skills(root: Path, count: int) -> RunSpec:
    (root / "catalog").mkdir(parents=True)
    for index in range(count):
        folder = root / ("catalog" if index else "own") / f"s{index:03}"
        folder.mkdir(parents=True)
        description = f"Handles task {index}. " + "Use it when that task comes up. " * 9
        text = f"---\nname: {folder.name}\ndescription: {description}\n---\nDo it.\n"
        (folder / "SKILL.md").write_text(text, "utf-8")
    catalogs = (root / "catalog",) if count > 1 else ()
    return RunSpec(path=root / "own" / "s000", catalogs=catalogs, show_descriptions=True)


def time_bare(
    label: str, spec: RunSpec, collection: Collection, prompts: list[str], workers: int
) -> float:
    launcher = asyncio.run(Launcher.open(label, spec))
    launcher.close()
    agent, job = launcher.agent, AgentJob("trigger", spec.max_turns)
    layout = stage(launcher.kind, collection, real_bodies=False, workspace={})
    files = {**git_root(f"{PROJECT}/"), f"{TEMP}/.keep": "", **layout.files, **agent.files(job)}
    with tempfile.TemporaryDirectory() as top:
        roots = [Path(top, str(worker)) for worker in range(workers)]
        for root in roots:
            for name, content in files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                write_file(root / name, content)

        def launch(prompt: str) -> None:
            root = roots.pop()
            subprocess.run(
                [agent.program, *agent.arguments(job, root)],
                input=prompt.encode(),
                cwd=root / PROJECT,
                env=agent.environment(root, root / PROJECT),
                capture_output=True,
                check=True,
            )
            roots.append(root)

        started = time.perf_counter()
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(launch, prompts))
        return time.perf_counter() - started


async def time_host(
    label: str, spec: RunSpec, collection: Collection, prompts: list[str], workers: int
) -> float:
    started, places = time.perf_counter(), asyncio.Semaphore(workers)
    host = await open_host(label, spec, real_loads=False)

    async def observe(prompt: str) -> None:
        async with places:
            run = await host.observe(collection, prompt)
        assert run.error is None and bool(run.loaded) == prompt.startswith("Load"), run

    await asyncio.gather(*map(observe, prompts))
    await host.close()
    return time.perf_counter() - started


def time_command(label: str, spec: RunSpec, prompts: list[str], workers: int) -> float:
    rows = [{"query": p, "should_trigger": p.startswith("Load")} for p in dict.fromkeys(prompts)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "queries.json").write_text(json.dumps(rows), "utf-8")
        line = [sys.executable, "-c", "from optimizer.cli.main import main; main()", "evaluate"]
        line += [str(spec.path), "--queries", "queries.json", "--host", label, "--json"]
        line += ["--show-descriptions", "--concurrency", str(workers), "--runs", str(REPEATS)]
        line += [f"--catalog={catalog}" for catalog in spec.catalogs]
        started = time.perf_counter()
        done = subprocess.run(line, cwd=folder, capture_output=True, check=True)
        seconds = time.perf_counter() - started
    assert json.loads(done.stdout)["runs"]["launched"] == len(prompts)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", choices=KINDS, default="claude-code")
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3, help="the median of so many is shown")
    parser.add_argument("--delay", type=float, default=0, help="the model's seconds for a reply")
    options = parser.parse_args()
    verbs = ("Load", "Skip")
    queries = [f"{verbs[n % 2]} {fingerprint(n)}" for n in range(options.runs // REPEATS)]
    prompts, workers = queries * REPEATS, options.workers

    with tempfile.TemporaryDirectory() as top, ModelServer() as server:
        agent = real_agent(options.host, server, top)
        os.environ.clear()
        os.environ.update(agent.env)

        def script(request):
            server.requests.clear()
            if request.turn == 1 and request.prompt.startswith("Load"):
                return Reply(calls=[agent.load(request, "s000")], delay=options.delay)
            return Reply("Done.", delay=options.delay)

        server.script, label = script, agent.spec_text
        print(f"{label}: {len(prompts)} runs, {workers} workers, {options.delay} s a reply")
        for count in (1, 175):
            spec = write_skills(Path(top, str(count)), count)
            collection = read_collection(spec.path, catalogs=spec.catalogs)
            rounds = [
                (
                    time_bare(label, spec, collection, prompts, workers),
                    asyncio.run(time_host(label, spec, collection, prompts, workers)),
                    time_command(label, spec, prompts, workers),
                )
                for _ in range(options.rounds)
            ]
            bare, host, command = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"{count:3} skills: bare {bare:.1f} s, "
                f"host {host / bare:.2f}x, command {command / bare:.2f}x"
            )


if __name__ == "__main__":
    main()
