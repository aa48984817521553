"""Whether a trigger run lists a folder's skills as the plain agent does.

    python -m experiments.agent_layouts FOLDER... [--agents claude-code codex]

Each folder is copied. A project is used where it lies. A plugin is installed through a marketplace
where the agent has those. Other skills are copied into the agent's folder, as their users would.
"""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from experiments.rig import plain
from experiments.rig.agents import real_agent
from experiments.rig.model_server import ModelServer
from optimizer.core.spec import RunSpec
from optimizer.hosts.agents.layout import is_installed, layout_of
from optimizer.hosts.factory import open_host
from optimizer.skills.discover import read_collection

WITH_PLUGINS = ("claude-code", "codex", "copilot")


async def trigger_run(agent, collection):
    spec = RunSpec(path=collection.root, show_descriptions=True)
    host = await open_host(agent.spec_text, spec, real_loads=False)
    try:
        if error := (await host.observe(collection, "Hello")).error:
            raise SystemExit(error.message)
    finally:
        await host.close()


def install(agent, collection, top):
    """Returns the folder in which the user would start the agent."""
    if any(map(is_installed, collection.skills)):
        return top / "source"
    project = top / "project"
    subprocess.run(["git", "init", "-q", project], check=True)
    plugin = collection.skills[0].plugin
    if plugin and agent.kind in WITH_PLUGINS:
        entries = [{"name": plugin, "source": "./source"}]
        (top / ".claude-plugin").mkdir()
        marketplace = {"name": "shop", "owner": {"name": "test"}, "plugins": entries}
        (top / ".claude-plugin/marketplace.json").write_text(json.dumps(marketplace), "utf-8")
        plain.install_plugins(agent, top, [f"{plugin}@shop"])
        return project
    for file in sorted((top / "source").rglob("SKILL.md")):
        folder = project / next(iter(layout_of(agent.kind).folders)) / file.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
    return project


def compare(kind, folder):
    """The listings of a trigger run and of the plain agent."""
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        agent, top = real_agent(kind, server, scratch), Path(scratch, "shop")
        shutil.copytree(folder, top / "source", copy_function=shutil.copyfile)
        subprocess.run(["git", "init", "-q", top / "source"], check=True)
        collection = read_collection(top / "source")
        with mock.patch.dict(os.environ, agent.env, clear=True):
            asyncio.run(trigger_run(agent, collection))
        ours = plain.last_listing(agent, server)
        return ours, plain.plain_listing(agent, server, install(agent, collection, top))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--agents", nargs="+", choices=plain.COMMANDS, default=[*plain.COMMANDS])
    options = parser.parse_args()
    for kind in options.agents:
        for folder in options.folders:
            ours, theirs = compare(kind, folder)
            outcome = "the same" if ours == theirs else "DIFFERENT"
            print(f"{kind}, {folder.name}: {len(theirs)} entries, {outcome}", flush=True)
            for side, one, other in (("run", ours, theirs), ("plain", theirs, ours)):
                for name, text in [entry for entry in one if entry not in other][:5]:
                    print(f"  {side} only: {name}: {len(text)} characters, {text[:60]!r}")


if __name__ == "__main__":
    main()
