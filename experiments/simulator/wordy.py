"""Collections of long descriptions, some padded and some dense, and a model that shortens them.

What a cut truly costs is known: a request loads its skill far more often if its topic is named.
"""

import random

from experiments.simulator.search import collection_of
from experiments.simulator.situations import Kind, SimulatedSkill, SituationWorld, topics_in
from optimizer.rewrite.brief import Brief, Rewrite

_PLAIN = Kind(named=(3, 8), lazy=0, over_claims=0)
_IN_A_DETAIL = 0.2  # the share of topics that are named only in passing
_THINGS = ("files", "reports", "exports", "records", "requests", "settings")
_PADDING = (
    "It follows the {} conventions of the {} group.",
    "The work is done with {} scripts and a {} checklist.",
    "Results come as {} tables with {} notes.",
    "It was written for the {} office after the {} review.",
)


def wordy_world(seed: int, skills: int) -> SituationWorld:
    world = SituationWorld(seed, [_PLAIN] * skills)
    for skill in world.skills.values():
        skill.original = _wordy(skill, random.Random(f"{seed} {skill.name} wordy"))
    world.collection = collection_of({name: one.original for name, one in world.skills.items()})
    return world


def _wordy(skill: SimulatedSkill, dice: random.Random) -> str:
    def word() -> str:
        return "".join(dice.choice("bdgklmprt") + dice.choice("aiou") for _ in range(3))

    topics = sorted(topics_in(skill.original))
    in_passing = [topic for topic in topics[2:] if dice.random() < _IN_A_DETAIL]
    # Nobody asks for some of the things that an author lists.
    listed = [t for t in topics if t not in in_passing] + [
        word() for _ in range(dice.randint(1, 4))
    ]
    items = [f"{topic} {dice.choice(_THINGS)}" for topic in dice.sample(listed, len(listed))]
    details = [f"It also handles {topic} {dice.choice(_THINGS)}." for topic in in_passing]
    details += [dice.choice(_PADDING).format(word(), word()) for _ in range(dice.randint(0, 6))]
    dice.shuffle(details)
    trigger = f"Use when the user mentions {', '.join(items[:-1])}, or {items[-1]}."
    return " ".join([f"Looks after the team's {word()} work.", trigger, *details])


class ScriptedShortener:
    """It drops details first, and then listed items: last those that its prompt shows requests for.

    It cannot tell a topic that users ask for from one that they do not.
    """

    async def rewrite(self, brief: Brief) -> Rewrite:
        purpose, trigger, *details = brief.parent.removesuffix(".").split(". ")
        items = trigger.removeprefix("Use when the user mentions ").replace(" or ", " ").split(", ")
        items += [one.removeprefix("It also handles ") for one in details if " also " in one]
        padding = [one for one in details if " also " not in one]
        shown = " ".join([*(one.query for one in brief.passes), *brief.pins])
        random.Random(f"{brief.parent} {len(brief.attempts)}").shuffle(items)
        items.sort(key=lambda item: item.split()[0] not in shown)
        while items:
            text = ". ".join([purpose, f"Use when the user mentions {', '.join(items)}", *padding])
            if len(text) < (brief.target_chars or brief.max_chars):
                return Rewrite(text=f"{text}.")
            (padding or items).pop()
        return Rewrite(text=None, reason="nothing fits")
