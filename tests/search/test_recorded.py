"""Verdicts, leaders and run counts on fixed simulated worlds, so that none changes unnoticed.

Run this file to record them again.
"""

import json
from pathlib import Path

import pytest

from experiments.simulator.tables import FLAKY, STEADY, scenario

FILE = Path(__file__).with_name("recorded.json")
RECORDED = json.loads(FILE.read_text("utf-8"))


def outcome_of(case):
    kind, host, skills, test, seed = case.split()
    rates = {"steady": STEADY, "flaky": FLAKY}[host]
    world = scenario(
        int(seed), kind=kind, host=rates, skills=int(skills), improvable=2, test=int(test)
    )
    search = world.search()
    texts = " ".join(sorted(entry.texts[entry.skill] for entry in search.outcome.leaders))
    runs = search.runs
    return f"{search.outcome.verdict}, {runs} runs: {texts}".strip()


@pytest.mark.parametrize("case", RECORDED)
def test_the_search_ends_as_recorded(case):
    assert outcome_of(case) == RECORDED[case]


if __name__ == "__main__":
    FILE.write_text(json.dumps({case: outcome_of(case) for case in RECORDED}, indent=1) + "\n")
