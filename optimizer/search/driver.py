"""The search, step by step. Its stages return values, and only this driver keeps them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from optimizer.core.base import fingerprint
from optimizer.core.collection import Candidate
from optimizer.core.query import Query, QuerySet
from optimizer.core.result import Theft
from optimizer.measure.controls import measure_original
from optimizer.measure.evaluator import SEARCH
from optimizer.measure.scores import QueryScore, Scores, require_answers
from optimizer.measure.together import together
from optimizer.search import explain
from optimizer.search.joint_check import JointCheck, JointChecker
from optimizer.search.method import Method
from optimizer.search.outcome import (
    ROUTER_DRAFT,
    Attempt,
    Evidence,
    Refusal,
    Remarks,
    SearchOutcome,
    leaders_among,
    merged,
)
from optimizer.search.schedule import has_room, is_tight, worst_first
from optimizer.search.skill_search import (
    Leader,
    SkillSearch,
    Subject,
    router_subjects,
    skill_subjects,
)
from optimizer.search.training import Training

REPLACEMENT_ROUNDS = 3
_MOST_QUERIES_TO_REPLACE = 200
_RUNS_TO_CHECK = 4


class Search:
    """`outcome` holds whatever is known so far, so that a cap or a failure loses nothing."""

    def __init__(
        self,
        method: Method,
        query_set: QuerySet,
        router_draft: Candidate | None = None,
    ) -> None:
        self._method, self._proposer, self.evaluator = method, method.proposer, method.evaluator
        self._query_set, self._router_draft = query_set, router_draft
        self._routers = router_subjects(self.evaluator, query_set, self._proposer.spec)
        self._skills = skill_subjects(query_set, self._routers)
        self._joint_checker = JointChecker(self.evaluator, query_set)
        self.stage = "Starting"
        self._searches: dict[str, SkillSearch] = {}
        self._attempts: dict[str, Attempt] = {}
        self._left_for_later: list[str] = []
        self._check: JointCheck | None = None
        self._thefts: list[Theft] = []
        self._evidence = Evidence()
        self._refusal: Refusal | None = None
        self._proposed = False
        self._validation_uses = 0
        self._remarks = Remarks()

    async def run(self) -> None:
        cap = self.evaluator.runs_left()
        if cap is not None and is_tight(self._method, self._skills, cap):
            await self._search_worst_first(cap)
        else:
            await self._measure_original(self._query_set.seen)
            base = await self._search_routers()
            await self._search(await self._with_unowned_queries(self._skills, base), base)
        self._count_validation_use()
        await self._decide()
        await self._explain()
        if not self._left_for_later:
            await self._measure_remaining_test_rows()

    async def withdraw(self, refusals: Mapping[str, Refusal]) -> None:
        """Take back these skills' proposed edits, and confirm the rest without them."""
        self._proposed = False
        if self._set_aside(refusals):
            await self._decide()

    @property
    def outcome(self) -> SearchOutcome:
        attempts = tuple(self._attempts.values())
        edits = {attempt.skill: attempt.texts for attempt in leaders_among(attempts)}
        checked = self._check if self._check and self._check.edits == edits else None
        return SearchOutcome(
            attempts=attempts,
            attempt_scores=self._attempt_scores(),
            proposed=self._proposed,
            refusal=self._refusal,
            after=checked.after if checked else {},
            evidence=self._evidence,
            thefts=tuple(self._thefts),
            left_for_later=tuple(self._left_for_later),
            validation_uses=self._validation_uses,
            remarks=self._remarks,
        )

    async def _measure_original(self, queries: Iterable[Query]) -> None:
        self.stage = "Measuring the original"
        await measure_original(self.evaluator, list({q.id: q for q in queries}.values()))

    async def _search_worst_first(self, cap: int) -> None:
        """Work through fixed groups while the cap lasts. A repeated command gets further, since
        the groups that are done then cost nothing."""
        self.stage, runner = "Finding the weakest skills", self.evaluator.runner
        self._left_for_later = [subject.skill for subject in self._skills]
        groups = await worst_first(self._method, self._skills, cap)
        self._left_for_later = [subject.skill for group in groups for subject in group]
        screened = runner.counts.launched
        for group in groups:
            spent, leaders = runner.counts.launched, len(self._leaders())
            if spent > screened and not has_room(self._method, group, leaders, spent, cap):
                return
            await self._measure_original(query for subject in group for query in subject.queries)
            await self._search(group, {})
            del self._left_for_later[: len(group)]
        await self._measure_original(self._query_set.seen)
        await self._search_routers()

    async def _search_routers(self) -> Candidate:
        """Routers go first, as no line of a map matters until its router loads."""
        for router in self._routers:
            await self._search([router], {})
        if self._router_draft:
            await self._try_router_draft(self._router_draft)
        entry_points = self.evaluator.rule.routers
        return merged(one for _, one in self._leaders() if one.skill in entry_points)

    async def _try_router_draft(self, draft: Candidate) -> None:
        name = self.evaluator.collection.slot_by_id[next(iter(draft))].skill
        search = await self._method.baseline(Subject(name, self._query_set.seen), {})
        attempt = Attempt(f"{name}/draft", name, ROUTER_DRAFT, draft)
        self._searches[name] = search
        self._keep([attempt])
        await self.evaluator.settle_all(search.alone(attempt), self._query_set.seen)
        await self._select([search])

    async def _with_unowned_queries(
        self, subjects: list[Subject], base: Candidate
    ) -> list[Subject]:
        """A query that wants no skill is the business of each skill that loads on it."""
        if len(self._query_set.targets) == 1:
            return subjects
        unowned = [q for q in self._query_set.seen if not q.expected and not q.forbidden]
        scores = await self.evaluator.settle_all(self.evaluator.variant(base, "router"), unowned)
        loading: Mapping[str, dict[str, Query]] = defaultdict(dict)
        for score in scores.values():
            for name in self.evaluator.rule.loaders(score):
                loading[name][score.query.id] = score.query
        return [replace(s, queries=[*s.queries, *loading[s.skill].values()]) for s in subjects]

    async def _search(self, subjects: Sequence[Subject], base: Candidate) -> None:
        """Find each skill's misses, rewrite for them, and select its leader."""
        self.stage = "Looking for misses"
        searches = await together(self._method.baseline(subject, base) for subject in subjects)
        self._searches |= {search.skill: search for search in searches}

        self.stage = "Rewriting"
        trainings = [Training(search, self._proposer.spec) for search in searches]
        async for attempt in self._method.propose(trainings):
            self._keep([attempt])
        self._remarks += self._proposer.remarks([a for s in searches for a in self._attempts_of(s)])
        for training in trainings:
            self._remarks += training.remarks(self._attempts_of(training.search))

        self.stage = "Choosing the best rewrite"
        await self._select(searches)
        self._require_candidates_answered({search.skill for search in searches})

    async def _select(self, searches: Sequence[SkillSearch]) -> None:
        async def select(search: SkillSearch) -> None:
            self._keep(await self._method.select(search, self._attempts_of(search), len(searches)))

        await together(map(select, searches))

    async def _decide(self) -> None:
        """Only edits that pass are kept, and those are then confirmed again without the rest."""
        replacements = 0 if self._evidence.confirmation else self._replacement_rounds()
        while check := await self._check_together(replacements):
            self.stage = "Confirming"
            self._evidence = await self._method.confirm(self._leaders(), check, self._test_rows())
            self._remarks += self._evidence.remarks
            if not self._evidence.failed:
                self._proposed = True
                return
            if not self._set_aside(self._evidence.failed):
                return
            replacements = 0
        if any(attempt.set_aside for attempt in self._attempts.values()):
            self._refusal = Refusal("not_alone")
        else:
            self._refusal = explain.why_no_leader(
                list(self._searches.values()), list(self._attempts.values())
            )

    async def _check_together(self, replacements: int) -> JointCheck | None:
        """Drop the leaders that do harm until the rest are clean. None if no leader is left."""
        while leaders := self._leaders():
            self.stage = "Checking that no other skill suffers"
            check = await self._joint_checker.check(
                leaders, self._guarded_drafts(), self._check, self._most_others(leaders)
            )
            self._check = check
            self._thefts += check.thefts
            self._remarks += check.remarks
            if not check.dropped:
                return check
            self._keep(check.dropped)
            if replacements:
                replacements -= 1
                await self._select([self._searches[attempt.skill] for attempt in check.dropped])
        return None

    def _set_aside(self, refusals: Mapping[str, Refusal]) -> bool:
        """Whether any leader is left. If all have failed, they stay as the unconfirmed leaders."""
        leaders = [attempt for _, attempt in self._leaders()]
        failed = [attempt for attempt in leaders if attempt.skill in refusals]
        some_left = len(failed) < len(leaders)
        self._keep(replace(one, refusal=refusals[one.skill], set_aside=some_left) for one in failed)
        self._refusal = None if some_left else refusals[failed[0].skill]
        return some_left

    def _replacement_rounds(self) -> int:
        """How often a blocked leader's runner-up is tried. Each try asks every query again."""
        if self._left_for_later:
            return 0
        if len(self._searches) == 1:
            return len(self._attempts)
        affordable = self.evaluator.proxy or self._queries_to_ask() <= _MOST_QUERIES_TO_REPLACE
        return REPLACEMENT_ROUNDS if affordable else 0

    def _guarded_drafts(self) -> list[Query]:
        searches = self._searches.values() if len(self._searches) > 1 else ()
        return [query for search in searches for query in search.drafts_to_guard()]

    def _queries_to_ask(self) -> int:
        return len(self._query_set.seen) + len(self._guarded_drafts())

    def _most_others(self, leaders: Sequence[Leader]) -> int | None:
        """How many of other skills' queries the check for theft may ask."""
        own = len({query.id for search, _ in leaders for query in search.subject.queries})
        most = self._queries_to_ask() - own + self._method.most_siblings
        if not self._left_for_later:
            return None if self.evaluator.proxy else most
        left = (self.evaluator.runs_left() or 0) - self._method.runs_to_confirm(len(leaders)) - own
        return min(most, max(0, left // (_RUNS_TO_CHECK * len(self.evaluator.hosts))))

    def _test_rows(self) -> list[Query]:
        """Under a cap that left skills out, only the leaders' own."""
        rows = self._query_set.held_out
        if not self._left_for_later:
            return rows
        edited = {attempt.skill for _, attempt in self._leaders()}
        return [query for query in rows if (query.expected | query.forbidden) & edited]

    async def _measure_remaining_test_rows(self) -> None:
        measured = {query_id for _, query_id in self._evidence.before}
        rows = [query for query in self._query_set.held_out if query.id not in measured]
        await self.evaluator.settle_all(self.evaluator.original, rows)

    async def _explain(self) -> None:
        scores = self._attempt_scores()
        tried: dict[str, list[QueryScore]] = defaultdict(list)
        for attempt in list(self._attempts.values()):
            tried[attempt.skill] += scores[attempt.id].values()
            if attempt.origin == ROUTER_DRAFT:
                search = self._searches[attempt.skill]
                self._remarks += explain.on_router_draft(search, attempt, scores[attempt.id])
                if attempt.status != "leader":
                    self._keep([replace(attempt, set_aside=True)])
        searches = list(self._searches.values())
        for search in searches:
            if overfit := explain.overfitter(search, self._attempts_of(search)):
                self._keep([replace(overfit, overfits=True)])
                self._remarks += explain.on_overfitting(search, overfit)
        for name, host in self.evaluator.hosts.items():
            if not host.info.proxy and not self._left_for_later:
                self._remarks += await explain.on_wording_without_effect(name, searches, tried)

    def _require_candidates_answered(self, skills: set[str]) -> None:
        scores = self._attempt_scores()
        own = [attempt for attempt in self._attempts.values() if attempt.skill in skills]
        asked = [score for attempt in own for score in scores[attempt.id].values()]
        require_answers(asked, "candidates' queries")
        if unanswered := sum(not score.answered for score in asked):
            warning = (
                f"{unanswered} of {len(asked)} queries put to new texts went unanswered, and "
                "stand as they did for the original. The same command asks them again."
            )
            self._remarks += Remarks(warnings=(warning,))

    def _count_validation_use(self) -> None:
        scores = self._attempt_scores()
        texts = [sorted(one.texts.items()) for one in self._attempts.values() if scores[one.id]]
        ids = sorted(q.id for q in self._query_set.seen if q.split == self._query_set.deciding)
        if texts and ids:
            series = fingerprint("validation", ids)
            key = fingerprint(series, texts, self.evaluator.collection.digest)
            self._validation_uses = self.evaluator.runner.records.ordinal(key, [series])

    def _keep(self, attempts: Iterable[Attempt]) -> None:
        self._attempts |= {attempt.id: attempt for attempt in attempts}

    def _attempts_of(self, search: SkillSearch) -> list[Attempt]:
        return [attempt for attempt in self._attempts.values() if attempt.skill == search.skill]

    def _leaders(self) -> list[Leader]:
        leading = {attempt.skill: attempt for attempt in leaders_among(self._attempts.values())}
        searches = self._searches.items()
        return [Leader(search, leading[skill]) for skill, search in searches if skill in leading]

    def _attempt_scores(self) -> dict[str, Scores]:
        """What each attempt got on its skill's queries, in its round's variant or alone."""
        by_variant = {
            variant: scores
            for variant, phase, scores in self.evaluator.all_scores()
            if phase == SEARCH
        }
        found: dict[str, Scores] = {}
        for attempt in self._attempts.values():
            search, found[attempt.id] = self._searches[attempt.skill], {}
            if attempt.status == "rejected":
                continue
            alone = self.evaluator.known_variant({**search.base, **attempt.texts})
            for variant in filter(None, (attempt.variant, alone)):
                scores = by_variant.get(variant, {})
                found[attempt.id] |= {
                    cell: scores[cell] for cell in search.before if cell in scores
                }
        return found
