"""What the main job costs on Claude Code: as planned, as reported and as billed.

    python -m experiments.agent_cost [--skills 1 175] [--evaluate] [--program PROGRAM] [-- OPTIONS]

The real Claude Code runs against a scripted model that bills by size, at its default model's
rates, and honours cache markers. PROGRAM is the `optimize-description` of another version. The
lengths of the replies are ours, so this tests the plan's account of the prompt, the cache and the
number of runs, and not its guess at how much a real model writes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from experiments.rig import ledger
from experiments.rig.agents import real_agent
from experiments.rig.billing import Biller
from experiments.rig.model_server import ModelServer

OURS = [sys.executable, "-c", "from optimizer.cli.main import main; main()"]
RATES = {"input_rate": 4, "output_rate": 20, "read_rate": 0.2}  # claude-opus-5-6
DELAY_SECONDS = 0.3


def write_project(root, skills):
    """One skill with 20 queries, and the rest as its catalog. Returns the command's arguments."""
    ledger.write_queries(ledger.write_skill(root / ledger.NAME) / "queries.json")
    for index in range(1, skills):
        folder = root / f"catalog/s{index:03}"
        folder.mkdir(parents=True)
        description = f"Handles task {index}. " + "Use it when that task comes up. " * 9
        header = f"---\nname: {folder.name}\ndescription: {description}\n---\n"
        (folder / "SKILL.md").write_text(header, "utf-8")
    catalog = ["--catalog", "catalog"] if skills > 1 else []
    return [ledger.NAME, "--host", "claude-code", "--json", "--yes", *catalog]


def run(options, skills):
    """The command's result, and the dollars that it was billed."""
    with tempfile.TemporaryDirectory() as top, ModelServer() as server:
        agent, biller = real_agent("claude-code", server, top), Biller(**RATES)
        if options.login:
            agent.log_in()

        def script(request):
            return biller.billed(request, ledger.reply(agent, request, DELAY_SECONDS))

        server.script, project = script, Path(top, "project")
        program = [options.program] if options.program else OURS
        job = ["evaluate"] if options.evaluate else []
        line = [*program, *job, *write_project(project, skills), *options.options]
        done = subprocess.run(
            line, cwd=project, env=agent.env, capture_output=True, text=True, check=False
        )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout), biller.dollars


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=os.path.abspath)
    parser.add_argument("--skills", type=int, nargs="+", default=[1, 175])
    parser.add_argument("--login", action="store_true", help="a subscription in place of a key")
    parser.add_argument("--evaluate", action="store_true", help="in place of the main job")
    parser.add_argument("options", nargs="*", help="for the main job")
    options = parser.parse_args()
    for skills in options.skills:
        result, billed = run(options, skills)
        plan, runs = result["plan"], result["runs"]["launched"]
        print(
            f"{skills:3} skills: {result.get('verdict', 'measured')}, {runs} runs and "
            f"{result['spend']['model_calls']} calls; billed ${billed:.2f} "
            f"({100 * billed / runs:.1f} cents a run), reported ${result['spend']['cost']:.2f}"
        )
        if likely := plan.get("likely_cost"):
            print(
                f"  planned {plan['likely_runs']} runs and ${likely:.2f} ({likely / billed:.2f}x), "
                f"at most ${plan['max_cost']:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
