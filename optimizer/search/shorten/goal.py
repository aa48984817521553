"""What is to be cut, how far, and which of the author's queries a cut could touch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from optimizer.core.collection import Candidate, Slot
from optimizer.core.query import Query, QuerySet
from optimizer.core.result import Fit
from optimizer.core.spec import RunSpec
from optimizer.measure.evaluator import Evaluator
from optimizer.measure.word_overlap import nearest
from optimizer.search.char_budget import (
    counted_slots,
    is_over_budget,
    longest_description,
    too_long,
    total_budget,
)
from optimizer.search.skill_search import Subject, router_subjects, skill_subjects

_TRIES_TO_LIMIT, _PAID_TRIES, _FREE_TRIES = 3, 4, 26


@dataclass(frozen=True)
class Goal:
    slots: Sequence[Slot]
    """All that may be cut."""
    too_long: Sequence[Slot]
    """Those over `--max-chars`."""
    sharing: Sequence[Slot]
    """Those that share a budget which is passed."""
    most: int
    """The longest that a new text may be."""
    before: Fit | None
    subjects: Mapping[str, Subject]
    on_proxy: bool

    @property
    def room(self) -> int:
        """What the budget leaves for those that share it."""
        spare = self.before.budget - self.before.before if self.before else 0
        return spare + sum(len(slot.text) for slot in self.sharing)

    @property
    def tries(self) -> int:
        """The rounds that write new texts."""
        if self.on_proxy:
            return _FREE_TRIES
        return _PAID_TRIES if self.sharing else _TRIES_TO_LIMIT

    @property
    def rounds(self) -> int:
        """After the tries, the rest only take back the cuts that do harm."""
        return self.tries + (max(2, self.tries // 2) if len(self.slots) > 1 else 0)

    def fit_with(self, texts: Candidate) -> Fit | None:
        if self.before is None:
            return None
        saved = sum(len(s.text) - len(texts.get(s.id, s.text)) for s in self.sharing)
        after = self.before.before - saved
        return self.before.model_copy(update={"after": after, "fits": after <= self.before.budget})

    def at_risk(self, query_set: QuerySet, most_others: int) -> list[Query]:
        """The cut skills' own queries, and the nearest of the rest. Test rows are kept back."""
        own = {query.id for subject in self.subjects.values() for query in subject.queries}
        labelled = (*query_set.queries, *query_set.sibling_queries)
        seen = [query for query in labelled if query.split != "test"]
        if self.on_proxy:
            return seen
        others = [query for query in seen if query.id not in own]
        near = nearest(others, " ".join(slot.text for slot in self.slots), most_others)
        return [query for query in seen if query.id in own] + near


def goal_of(
    evaluator: Evaluator,
    query_set: QuerySet,
    spec: RunSpec,
    edited: Candidate | None = None,
    given: Candidate | None = None,
) -> Goal:
    """`edited` slots have a new text already. If texts are `given`, only they are tested."""
    collection, sharing, before = evaluator.collection, [], None
    if is_over_budget(collection, spec):
        counted = counted_slots(collection, spec)
        sharing = [slot for slot in counted if not spec.skills or slot.skill in query_set.targets]
        total, budget = sum(len(slot.text) for slot in counted), total_budget(collection, spec)
        before = Fit(budget=budget or 0, before=total, after=total, fits=False)
    long = [s for s in too_long(collection, spec, query_set.targets) if s.id not in (edited or {})]
    wanted = {slot.id for slot in (*sharing, *long)} if given is None else given.keys()
    slots = [slot for slot in collection.slots if slot.id in wanted]
    return Goal(
        slots=slots,
        too_long=[slot for slot in long if slot.id in wanted],
        sharing=[slot for slot in sharing if slot.id in wanted],
        most=longest_description(spec),
        before=before,
        subjects=_subjects(evaluator, query_set, spec, [slot.skill for slot in slots]),
        on_proxy=evaluator.proxy,
    )


def _subjects(
    evaluator: Evaluator, query_set: QuerySet, spec: RunSpec, skills: Sequence[str]
) -> dict[str, Subject]:
    """As a search has them, so that both ask for the same drafts."""
    routers = router_subjects(evaluator, query_set, spec)
    searched = {one.skill: one for one in (*skill_subjects(query_set, routers), *routers)}
    rest = [q for q in (*query_set.queries, *query_set.sibling_queries) if q.split != "test"]
    return {
        name: searched.get(name)
        or Subject(name, [query for query in rest if name in query.expected | query.forbidden])
        for name in skills
    }
