"""Say why a query failed."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from optimizer.core.collection import Collection
from optimizer.core.result import Cause
from optimizer.measure.evaluator import Evaluator, Variant
from optimizer.measure.scores import QueryScore

NOT_WORDING: Mapping[Cause, str] = {
    "not_listed": (
        "This host does not list the skill, so no wording can help. Look for "
        "disable-model-invocation, `paths` or a file that it skips: `optimize-description check`."
    ),
    "description_hidden": (
        "This host's listing is over budget and shows only the skill's name. Install fewer "
        "skills, raise the listing budget, or shorten the collection with --total-chars."
    ),
}
"""Causes that a rewrite cannot cure, and what would."""


class Diagnosis(NamedTuple):
    cause: Cause
    skill: str
    """The skill that was missing, or that loaded wrongly."""
    rival: str | None = None
    router: str | None = None
    """The router that the run went through."""


def routers_to(collection: Collection, skill: str) -> set[str]:
    """The routers whose maps lead to a skill."""
    return {
        found.router
        for found in collection.maps
        if found.router and any(skill in route.targets for route in found.routes)
    }


def diagnose(evaluator: Evaluator, variant: Variant, score: QueryScore) -> Diagnosis | None:
    """None unless the query failed."""
    run = score.typical() if score.passed is False else None
    if run is None:
        return None
    query, routers = score.query, variant.collection.routers
    router = next((name for name in run.loaded if name in routers - query.expected), None)
    missing = sorted(query.missing(run.loaded))
    if not missing:
        unwanted = evaluator.rule.unwanted(query, run.loaded)
        return Diagnosis("false_trigger", unwanted[-1], router=router)

    skill = missing[0]
    rival = next((name for name in run.loaded if name not in query.expected | routers), None)
    listed = evaluator.listing(score.host, variant).get(skill)
    cause: Cause
    if listed is None:
        cause = "not_listed"
    elif router and not rival:
        cause = "stopped_at_router"
    elif listed.state != "whole" and not router:
        cause = "description_hidden" if listed.state == "hidden" else "description_cut"
    elif rival:
        cause = "taken_by_other"
    elif _mentions(run.reply, skill, query.text):
        cause = "mentioned_not_loaded"
    elif "turns" in run.limits:
        cause = "out_of_turns"
    else:
        cause = "answered_unaided"
    return Diagnosis(cause, skill, rival, router)


def _mentions(reply: str, skill: str, prompt: str) -> bool:
    name = re.compile(rf"(?<![\w-]){re.escape(skill)}(?![\w-])", re.IGNORECASE)
    # A name such as "pdf" is also a plain word, which a reply may only be echoing.
    return bool(name.search(reply)) and (not name.search(prompt) or "skill" in reply.lower())
