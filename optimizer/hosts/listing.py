"""What each agent shows its model of a collection. The rules are in the agents' layouts."""

from optimizer.core.backends import AGENTS
from optimizer.core.collection import Collection, Listed, Skill
from optimizer.hosts.agents.layout import Budget, BudgetedLayout, as_shown, layout_of


def listing_for(
    rule: str | None, collection: Collection, budget: int | None = None, *, built_ins: bool = False
) -> tuple[Listed, ...]:
    """The skills that an agent lists, in its order, and then the subagents.

    `rule` is an agent's name, or None for all but the manual-only skills, whole. The agent's
    built-in skills take their share of its default budget. A `budget` that is given goes to the
    collection and its catalog alone, unless `built_ins` is set.
    """
    if rule is None:
        skills = (s for s in (*collection.skills, *collection.catalog) if not s.manual_only)
        return tuple(Listed(name=s.name, shown=s.full_text, state="whole") for s in skills)
    built_ins = built_ins or budget is None
    listed = layout_of(rule).listing(as_shown(collection), budget, built_ins)
    return tuple(entry for entry in listed if entry.name in collection.by_name)


def description_room(
    rule: str, collection: Collection, budget: int | None = None, *, built_ins: bool = False
) -> int:
    """Characters of description that the own skills can have together, with all shown whole.

    The catalog and the commands keep their descriptions. Wide characters cost more, so the room
    is scaled by what the present texts cost for each character.
    """
    layout = layout_of(rule)
    if not isinstance(layout, BudgetedLayout):
        raise ValueError(f"{rule} has no listing budget")
    skills, count = as_shown(collection), len(collection.skills)
    size, built_ins = budget or layout.budgets[0].size, built_ins or budget is None
    return max(layout.room(skills[:count], skills[count:], size, built_ins), 0)


def budget_named(label: str) -> tuple[str, Budget]:
    """The agent and the budget that a label such as `claude-code-200k` stands for."""
    for agent in AGENTS:
        if isinstance(layout := layout_of(agent), BudgetedLayout):
            for budget in layout.budgets:
                if budget.label == label:
                    return agent, budget
    raise ValueError(f"no listing budget is named {label}")


def is_offered(skill: Skill, rule: str | None) -> bool:
    """Whether the agent lets its model choose this skill at all."""
    if rule is None:
        return not skill.manual_only
    obstacle = layout_of(rule).obstacle(skill)
    return obstacle is None or obstacle.shown is not None
