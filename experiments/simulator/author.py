"""A scripted model for worlds of situations. It rewrites, drafts and audits, and sometimes errs."""

import random
from collections.abc import Iterable
from typing import Any

from experiments.simulator.search import MemoryRecords, Searched, run_search
from experiments.simulator.situations import (
    DIRECTIVE,
    SimulatedSkill,
    SituationWorld,
    description,
    topics_in,
)
from optimizer.core.collection import Skill
from optimizer.core.query import Query
from optimizer.draft.drafter import DraftBatch, DraftRequest
from optimizer.rewrite.brief import Brief, Rewrite

_FOLLOWS, _GUESSES, _DROPS, _OVER_CLAIMS = 0.8, 0.25, 0.12, 0.1
_DIRECTS_WHEN_ASKED, _DIRECTS_UNASKED = 0.9, 0.3
_AUDIT_CATCHES = 0.6


def rewritten(
    skill: SimulatedSkill,
    current: str,
    missed: Iterable[str],
    false_triggers: Iterable[str],
    *,
    directive: bool,
    dice: random.Random,
) -> str:
    """It mostly follows the failures shown. At times it guesses, drops or over-claims."""
    topics = set(topics_in(current))
    if dice.random() < _DROPS and topics:
        topics.remove(dice.choice(sorted(topics)))
    shown = [
        t for t in sorted(topics_in(" ".join(missed))) if skill.is_gullible or t in skill.topics
    ]
    topics |= {topic for topic in shown if dice.random() < _FOLLOWS}
    topics -= {t for t in sorted(topics_in(" ".join(false_triggers))) if dice.random() < _FOLLOWS}
    if dice.random() < _GUESSES:
        topics.add(dice.choice(skill.topics))
    if dice.random() < _OVER_CLAIMS:
        topics.add(dice.choice(skill.near))
    directs = dice.random() < (_DIRECTS_WHEN_ASKED if directive else _DIRECTS_UNASKED)
    text = description(sorted(topics), directive=directs or DIRECTIVE in current)
    return f"{text} Edition {dice.randrange(10**6)}."


def drafted(skill: SimulatedSkill, positives: int, near_misses: int, token: str) -> list[Query]:
    dice = random.Random(f"{skill.seed} {skill.name} {token}")
    weights = [
        0 if t == skill.overlooked else w for t, w in zip(skill.topics, skill.weights, strict=True)
    ]
    rows = []
    for number in range(positives + near_misses):
        topic = situation = dice.choice(skill.near)
        if number < positives:
            (situation,) = dice.choices(skill.topics, weights)
            topic = topic if dice.random() < skill.kind.mislabelled else situation
        query = skill.query(topic, f"{token}x{number}", positive=number < positives)
        name = f"kind {situation[-5:]}" if skill.names_situations else ""
        rows.append(query.model_copy(update={"labelled_by": "model", "situation": name}))
    return rows


class ScriptedAuthor:
    def __init__(self, world: SituationWorld) -> None:
        self.world = world
        self.briefs: list[Brief] = []

    async def rewrite(self, brief: Brief) -> Rewrite:
        self.briefs.append(brief)
        skill = self.world.skills[brief.skill.name]
        dice = random.Random(f"{skill.seed} {brief.parent} {len(brief.attempts)}")
        if brief.unsupported:
            kept = topics_in(brief.parent) - set(brief.unsupported)
            text = description(kept, directive=DIRECTIVE in brief.parent)
            return Rewrite(text=f"{text} Edition {dice.randrange(10**6)}.")
        missed = [miss.query for miss in brief.misses if miss.should_trigger]
        wrong = [miss.query for miss in brief.misses if not miss.should_trigger]
        directive = brief.edit == "directive"
        return Rewrite(
            text=rewritten(skill, brief.parent, missed, wrong, directive=directive, dice=dice)
        )

    async def draft(self, request: DraftRequest) -> DraftBatch:
        skill = self.world.skills[request.skill]
        rows = drafted(skill, request.positives, request.near_misses, request.batch)
        return DraftBatch.model_construct(queries=tuple(rows))

    async def audit(self, skill: Skill, original: str, text: str) -> tuple[str, ...]:
        claims = (topics_in(text) - topics_in(original)) & set(self.world.skills[skill.name].near)
        return tuple(c for c in sorted(claims) if random.Random(text).random() < _AUDIT_CATCHES)

    def search(self, records: MemoryRecords | None = None, **options: Any) -> Searched:
        world, draft = self.world, None if options.get("grow") == 0 else self.draft
        return run_search(
            world.host, world.collection, world.queries, self, records, draft, self.audit, **options
        )
