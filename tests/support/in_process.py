"""Run a whole command on hosts and a model in this process."""

import asyncio

from experiments.simulator.host import SimulatedHost, SimulatedModel
from optimizer import RunSpec
from optimizer.run.command import run
from optimizer.run.hooks import Hooks


def by_topic(collection, prompt, earlier=0):
    """A prompt's first word is its topic. A skill loads if its description has that word."""
    words = prompt.lower().split()
    if prompt.startswith("Use the "):
        return [words[2]]
    return [skill.name for skill in collection.skills if words[0] in skill.description.lower()]


def rewriting(write):
    """A model that only rewrites. `write` gets the prompt and the number of the rewrite."""

    def reply(task, prompt):
        if task != "rewrite":
            return '{"unsupported": []}'
        return write(prompt, len(prompts(model)))

    model = SimulatedModel(reply)
    return model


def prompts(model, task="rewrite"):
    return [prompt for asked, prompt in model.calls if asked == task]


def run_on(path, *hosts, model=None, command="optimize", hooks=None, **options):
    """Each host is a SimulatedHost, or the function by which one decides."""
    named = {
        f"command:host{number}": host
        if isinstance(host, SimulatedHost)
        else SimulatedHost(host, f"host{number}")
        for number, host in enumerate(hosts or [by_topic])
    }
    usual = {"hosts": list(named), "rewriter": "command:model" if model else "none"}
    given = Hooks(hosts=named, models={"command:model": model} if model else {}, **hooks or {})
    return asyncio.run(run(RunSpec(path=path, **usual | options), command, given))
