"""Draft, hunt, rewrite, audit and confirm on the real Claude Code, killed at each step."""

import json
import subprocess
import sys
from collections import Counter

import psutil
import pytest

from experiments.rig import ledger
from experiments.rig.model_server import Reply

pytestmark = pytest.mark.parametrize("kind", ["claude-code"])

STEPS = ("draft", "label", "hunt", "rewrite", "audit", "probe", "draft sealed", "confirm")


def test_a_kill_at_each_step_loses_only_the_call_in_flight(rig, tmp_path):
    folder = ledger.write_skill(tmp_path / "project/ledger", ledger.description(["bank fees"]))
    ledger.write_queries(folder / "queries.json", 6)
    answered, seen, killed = Counter(), Counter(), []

    def step_of(request):
        if not request.tools:
            task = ledger.task_of(request.prompt)
            return f"{task} sealed" if task in ("draft", "label") and seen["probe"] else task
        return "confirm" if seen["label sealed"] else "probe" if seen["audit"] else "hunt"

    def script(request):
        if request.turn > 1:
            return Reply("Done.")
        step = step_of(request)
        seen[step] += 1
        # A run is killed with a few of its step's runs stored, a model's call at once.
        if step in STEPS and step not in killed and seen[step] > (3 if request.tools else 0):
            killed.append(step)
            for each in (process, *process.children(recursive=True)):
                each.kill()
            return Reply("Never read.")
        answered[request.prompt, ledger.description(["bank fees"]) in request.text] += 1
        return ledger.reply(rig.agent, request)

    rig.server.script = script
    command = [sys.executable, "-m", "optimizer", "ledger", "--host", "claude-code", "--json"]
    command += ["--concurrency", "1", "--runs", "1", "--grow", "40", "--yes"]
    for _ in range(len(STEPS) + 1):
        process = psutil.Popen(
            command, cwd=folder.parent, env=rig.agent.env, stdout=subprocess.PIPE
        )
        output, _ = process.communicate()
    assert tuple(killed) == STEPS
    result = json.loads(output)
    assert (result["verdict"], result["covers"]) == ("improved", "unseen_queries")
    assert [call for call, times in answered.items() if times > 1] == []
