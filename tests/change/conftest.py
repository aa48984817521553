"""A repository of three skills, for the in-process host that matches a query's first word."""

import json
from pathlib import Path

import pytest

from experiments.simulator.host import SimulatedHost
from optimizer.hosts.listing import listing_for
from tests.support.in_process import run_on
from tests.support.skill_files import commit_all, git, write, write_skill

TOPICS = {
    "ledger": ["journal", "balance", "accrual", "invoice"],
    "payroll": ["wages", "payslip", "pension", "overtime"],
    "travel": ["flight", "hotel", "mileage", "visa"],
}
MAP = "".join(f"- `{name}`: work on {topics[0]} matters\n" for name, topics in TOPICS.items())


class BudgetedHost(SimulatedHost):
    def listing(self, collection):
        return listing_for("claude-code", collection, 260)


class Office:
    def __init__(self):
        self.root = Path("office").absolute()
        self.skills = self.root / "skills"
        for name, topics in TOPICS.items():
            self.describe(name, *topics)
            self.label(name, topics, [f"poem{name}", f"recipe{name}"])
        commit_all(self.root)
        git(self.root, "branch", "-M", "main")

    def describe(self, name, *topics, **more):
        return write_skill(self.skills, name, f"Helps with {', '.join(topics)}.", **more)

    def label(self, name, positives, near_misses=()):
        rows = [
            {"query": f"{topic} question", "should_trigger": topic in positives}
            for topic in (*positives, *near_misses)
        ]
        return write(self.skills / name / "queries.json", json.dumps(rows))

    def commit(self):
        commit_all(self.root)

    def gate(self, *hosts, path=None, **options):
        options = {"baseline": "main", "gate": "no-worse", **options}
        return run_on(path or self.skills, *hosts, command="evaluate", **options)


@pytest.fixture
def office():
    return Office()


def faults(result):
    assert result.exit_code == (1 if result.change.faults else 0)
    for fault in result.change.faults:
        assert fault.skill in result.headline
    return {(fault.skill, fault.kind) for fault in result.change.faults}


def moved(result):
    return {one.query.split()[0] for one in result.change.moved if one.fails_gate}


def row(result, skill):
    (found,) = [row for row in result.change.rows if row.skill == skill]
    return found.change, passing(found.before), passing(found.after)


def passing(showing):
    tallies = [showing.positives, showing.near_misses] if showing else []
    return showing and (sum(t.right for t in tallies), sum(t.total for t in tallies))
