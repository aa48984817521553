"""Measure the leaders together, and drop those that harm another skill or gain nothing there."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from optimizer.core.collection import Candidate
from optimizer.core.query import Query, QuerySet
from optimizer.core.result import Theft
from optimizer.measure.evaluator import Evaluator, Variant
from optimizer.measure.regressions import Regression, find_regression, real_regressions
from optimizer.measure.scores import Scores, require_answers
from optimizer.measure.theft import takers, wanted_by_text
from optimizer.measure.together import together
from optimizer.measure.word_overlap import nearest
from optimizer.search.outcome import Attempt, Remarks, merged
from optimizer.search.skill_search import Leader


@dataclass(frozen=True)
class JointCheck:
    edits: Mapping[str, Candidate]
    """Each leader's texts, by skill."""
    variant: Variant
    after: Scores
    thefts: Sequence[Theft]
    dropped: Sequence[Attempt]
    remarks: Remarks


class JointChecker:
    def __init__(self, evaluator: Evaluator, query_set: QuerySet) -> None:
        self._evaluator, self._query_set = evaluator, query_set
        self._wanted = wanted_by_text(query_set)

    async def check(
        self,
        leaders: Sequence[Leader],
        drafts: Sequence[Query],
        earlier: JointCheck | None,
        most_others: int | None,
    ) -> JointCheck:
        """`most_others` bounds how many of other skills' queries and of `drafts` are asked."""
        edits = {attempt.skill: attempt.texts for _, attempt in leaders}
        texts = merged(attempt for _, attempt in leaders)
        variant = self._evaluator.variant(texts, "leaders")
        own = {
            query.id: query
            for search, attempt in leaders
            for query in search.queries_to_check(attempt)
        }
        others = self._others_at_risk(own.keys(), edits.keys())
        others += [query for query in drafts if query.id not in own]
        remarks, known = Remarks(), {}
        if earlier and all(earlier.edits.get(skill) == edits[skill] for skill in edits):
            # Edits were only taken away, which can matter only where their skills play a part.
            known = earlier.after
            touched = self._touched(earlier.edits.keys() - edits.keys(), known)
            touched &= {query_id for _, query_id in known}
            queries = [query for query in (*own.values(), *others) if query.id in touched]
        else:
            if most_others is not None and len(others) > most_others:
                remarks = _on_unchecked(most_others, len(others))
                others = nearest(others, " ".join(texts.values()), most_others)
            queries = [*own.values(), *others]
        after = await self._evaluator.settle_all(variant, queries)
        thefts = await self._thefts(leaders, variant, after)
        after = known | after
        dropped = _blocked(leaders, thefts) if thefts else _without_gain(leaders, after)
        return JointCheck(edits, variant, after, thefts, dropped, remarks)

    def _others_at_risk(self, own: Set[str], edited: Set[str]) -> list[Query]:
        labelled = (*self._query_set.seen, *self._query_set.sibling_queries)
        others = [query for query in labelled if query.id not in own]
        if self._evaluator.proxy:
            return others
        # Another skill's near-miss can be spoilt only by a leader that was covering for it.
        before = self._evaluator.scores(self._evaluator.original)
        clear = {query_id for _, query_id in before} - _touching(edited, before)
        return [q for q in others if q.expected or not q.forbidden or q.id not in clear]

    def _touched(self, skills: Set[str], after: Scores) -> set[str]:
        before = self._evaluator.scores(self._evaluator.original)
        return _touching(skills, before) | _touching(skills, after)

    async def _thefts(
        self, leaders: Sequence[Leader], variant: Variant, after: Scores
    ) -> list[Theft]:
        """What the leaders do to queries that are not theirs."""
        attempts = {attempt.skill: attempt for _, attempt in leaders}
        suspects = await self._suspects(attempts.keys(), after)
        edits = merged(attempts.values())
        real = await real_regressions(self._evaluator, edits, variant, suspects)
        taken: dict[tuple[str, str | None], dict[str, None]] = defaultdict(dict)
        for taker, regressions in real.items():
            for query in (found.after.query for found in regressions):
                owner = min((query.expected or query.forbidden) - {taker}, default=None)
                taken[taker, owner][query.text] = None
        return [
            Theft(taker=taker, owner=owner, queries=tuple(texts), candidate=attempts[taker].id)
            for (taker, owner), texts in sorted(taken.items(), key=str)
        ]

    async def _suspects(self, edited: Set[str], after: Scores) -> list[Regression]:
        evaluator, rule = self._evaluator, self._evaluator.rule
        doubtful = [
            score
            for score in after.values()
            if score.answered
            and (not score.passed or takers(rule, score, self._wanted) & edited)
            and self._is_anothers(score.query, edited)
        ]
        before = await together(
            evaluator.settle(score.host, evaluator.original, score.query) for score in doubtful
        )
        require_answers([*after.values(), *before])
        suspects = []
        for was, now in zip(before, doubtful, strict=True):
            found = find_regression(rule, was, now, self._wanted, edited)
            is_own = not edited.isdisjoint(now.query.expected | now.query.forbidden)
            if found and (found.intruders or not is_own):
                suspects.append(found)
        return suspects

    def _is_anothers(self, query: Query, edited: Set[str]) -> bool:
        """A lone skill's near-misses are its own to trade."""
        if len(edited) > 1 or (query.expected or query.forbidden) - edited:
            return True
        return not (query.expected or query.forbidden or self._evaluator.collection.focus)


def _blocked(leaders: Sequence[Leader], thefts: Sequence[Theft]) -> list[Attempt]:
    whose = {
        theft.taker: f"queries of {theft.owner}" if theft.owner else "queries that want no skill"
        for theft in thefts
    }
    return [
        attempt.ended("blocked", f"takes {whose[attempt.skill]}")
        for _, attempt in leaders
        if attempt.skill in whose
    ]


def _without_gain(leaders: Sequence[Leader], after: Scores) -> list[Attempt]:
    return [
        attempt.ended("worse", "gains nothing once all the edits are measured together")
        for search, attempt in leaders
        if not search.keeps_gain([after[cell] for cell in search.before if cell in after])
    ]


def _on_unchecked(checked: int, total: int) -> Remarks:
    warning = (
        f"To save runs, only the {checked} nearest of other skills' {total} queries were checked "
        "for being taken by the new wording."
    )
    return Remarks(warnings=(warning,))


def _touching(skills: Set[str], scores: Scores) -> set[str]:
    """Ids of the queries that name one of these skills, or loaded one."""
    return {
        score.query.id
        for score in scores.values()
        if not skills.isdisjoint(score.query.expected | score.query.forbidden)
        or any(not skills.isdisjoint(run.loaded) for run in score.answered)
    }
