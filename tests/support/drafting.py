"""Skills that lack queries, with an in-process host and a model that does every task for them."""

import json
import re

from experiments.simulator.host import SimulatedHost, SimulatedModel
from optimizer.core.base import fingerprint
from tests.support.project import write_skill
from tests.support.text_model import section

TOPICS = {
    "books": ("invoices", "payroll", "refunds"),
    "trips": ("flights", "hotels", "visas"),
    "plants": ("pruning", "watering", "compost"),
}
NEAR = "weather"


def write(name, named=1, folder="skills", extra=""):
    """A skill whose description names the first few of its topics."""
    body = f"It covers {', '.join(TOPICS[name])}. " + "Work step by step. " * 12
    return write_skill(folder, name, description(TOPICS[name][:named]), body, extra)


def description(topics):
    return f"Use for {', '.join(topics)}."


def request(topic, seed):
    code = fingerprint(topic, seed)
    return f"{topic} {code[:10]} {code[10:20]} {code[20:]}"


def rows(name, positives, negatives, seed="author"):
    own = TOPICS.get(name) or (*TOPICS["books"], *TOPICS["trips"])  # a router's
    topics = [own[number % len(own)] for number in range(positives)] + [NEAR] * negatives
    return [
        {"query": request(topic, [seed, name, n]), "should_trigger": topic != NEAR}
        | {"situation": topic}
        for n, topic in enumerate(topics)
    ]


def answer(task, prompt):
    """Each reply follows from its prompt alone."""
    if task == "draft":
        positives, negatives = map(int, re.findall(r"\d+", section(prompt, "task"))[:2])
        return json.dumps(rows(section(prompt, "skill"), positives, negatives, prompt))
    if task == "label":
        asked = re.findall(r"<request>(.*?)</request>", prompt)
        return json.dumps([{"query": q, "should_trigger": NEAR not in q} for q in asked])
    if task == "audit":
        return '{"unsupported": []}'
    shown = section(prompt, "current") + section(prompt, "failures")
    return description([topic for topics in TOPICS.values() for topic in topics if topic in shown])


def decide(collection, prompt, earlier=0):
    words = prompt.split()
    if prompt.startswith("Use the "):
        return [words[2]]
    return [skill.name for skill in collection.skills if words[0] in skill.description]


def model():
    return SimulatedModel(answer)


def host(label="host"):
    return SimulatedHost(decide, label)
