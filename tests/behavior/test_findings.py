from typing import get_args

import pytest

from optimizer.behavior.findings import analyze
from optimizer.behavior.records import FindingKind
from tests.support.behavior import CASE, made_runs


def new(*patterns, **fields):
    return made_runs("with_change", *patterns, **fields)


def none(*patterns, **fields):
    return made_runs("without_change", *patterns, **fields)


def old(*patterns, **fields):
    return made_runs("old_version", *patterns, **fields)


def costing(measure, before, after, baseline="pp"):
    return new(*["pp"] * 3, **{measure: after}) + none(*[baseline] * 3, **{measure: before})


# A finding, runs that give it, and the nearest runs that do not.
EXAMPLES = [
    ("not_loaded", new("ff", triggered=False), new("ff", triggered=None)),
    ("loaded_not_followed", new("fp"), new("fp", triggered=False)),
    ("loaded_not_followed", new("fp", triggered=None), new("ep")),
    ("loaded_but_wrong", new("pf"), new("ff")),
    ("right_without", new("pp") + none("fp", "fp"), new("pp") + none("fp", "ff")),
    ("right_without", new("fp", triggered=False), new("pp") + old("pp")),
    ("always_passes", new("pp", "pp") + none("pf", "pf"), new("pp", "pp") + none("pf", "ff")),
    ("always_fails", new("pf", "pf") + none("ff"), new("pf", "pf") + none("fe")),
    ("regressed", new("pf", "pf") + old("pp"), new("pf", "pp") + old("pp")),
    ("flaky", new("pp", "pf"), new("pp", "pe") + none("ff")),
    ("flaky", none("ff", "fp"), new("pp") + new("pf", host="other")),
    ("hosts_disagree", new("pp") + new("pf", host="b"), new("pp") + new("pp", "pf", host="b")),
    ("slower_without_gain", costing("duration_ms", 4000, 9000), costing("duration_ms", 40, 90)),
    (
        "slower_without_gain",
        costing("duration_ms", 4000, 5100),
        costing("duration_ms", 4000, 9000, baseline="ff"),
    ),
    (
        "more_tokens_without_gain",
        costing("total_tokens", 100, 200),
        costing("total_tokens", 99, 110),
    ),
    (
        "more_tokens_without_gain",
        costing("total_tokens", 100, 125),
        costing("total_tokens", None, 200),
    ),
]


@pytest.mark.parametrize(("kind", "giving", "not_giving"), EXAMPLES)
def test_each_finding_is_given_only_when_true(kind, giving, not_giving):
    assert kind in {finding.kind for finding in analyze([CASE], giving)}
    assert kind not in {finding.kind for finding in analyze([CASE], not_giving)}


def test_every_finding_has_an_example():
    assert {kind for kind, _, _ in EXAMPLES} == set(get_args(FindingKind))


def test_a_skill_that_simply_works_has_none():
    assert analyze([CASE], new("pp", "pp") + none("ff", "ff")) == ()
