"""The steps of a search on fresh queries, each within the runs that a skill may take."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from optimizer.core.collection import Candidate
from optimizer.core.evidence import Confirmation
from optimizer.core.query import Query, QuerySet
from optimizer.measure.together import interleaved
from optimizer.search.authors.confirm import RepeatTest
from optimizer.search.authors.method import AuthorQueries
from optimizer.search.fresh.hunt import Hunt, HuntedSearch
from optimizer.search.fresh.rounds import Rounds
from optimizer.search.fresh.sealed import SealedResult, SealedTest
from optimizer.search.fresh.select import select
from optimizer.search.fresh.settings import Settings, most_runs
from optimizer.search.fresh.supply import MOST_DRAFTS, Draft, Supply
from optimizer.search.joint_check import JointCheck
from optimizer.search.outcome import (
    AUTHOR,
    REPLAYED,
    ROUTER_DRAFT,
    Attempt,
    Evidence,
    Refusal,
    Remarks,
)
from optimizer.search.propose import Proposer
from optimizer.search.skill_search import Leader, SkillSearch, Subject
from optimizer.search.training import Training

USUAL_RUNS, RUNS_TO_CONFIRM = 110, 110
"""For one skill that has misses, beside two runs for each query of the author's; and its proof."""
_KEPT_FOR_PROOF = 44
_SCREENED = 6


class FreshQueries:
    def __init__(
        self,
        proposer: Proposer,
        query_set: QuerySet,
        draft: Draft,
        draft_key: str,
        settings: Settings,
        cap: int | None,
    ) -> None:
        """`cap` is in runs, and binds a lone skill's stored runs too: a rerun then ends alike."""
        self.evaluator, self.proposer = proposer.evaluator.with_repeats("misses"), proposer
        self.most_siblings = settings.siblings
        self._spec, self._query_set, self._settings = proposer.spec, query_set, settings
        self._draft, self._draft_key, self._cap = draft, draft_key, cap
        self._for_router_draft = AuthorQueries(proposer, query_set.deciding)
        self._supplies: dict[str, Supply] = {}
        self._hunted: dict[str, HuntedSearch] = {}
        self._tested: dict[str, SealedResult] = {}
        """By the attempt's key."""
        self._router_evidence: Evidence | None = None
        self._sharing_error_rate: set[str] = set()
        """Every skill that has had a leader to confirm."""

    def supply(self, subject: Subject) -> Supply:
        if subject.skill not in self._supplies:
            labelled = (*self._query_set.queries, *self._query_set.sibling_queries)
            taken = [query.text for query in labelled if query.owner in (None, subject.skill)]
            most = self._spec.grow or MOST_DRAFTS
            self._supplies[subject.skill] = Supply(
                self._draft, subject, taken, most, self._spec.seed
            )
        return self._supplies[subject.skill]

    def usual_runs(self, subject: Subject) -> int:
        return (USUAL_RUNS + 2 * len(subject.queries)) * len(self.evaluator.hosts)

    def runs_to_confirm(self, leaders: int) -> int:
        return RUNS_TO_CONFIRM * leaders * len(self.evaluator.deciding_hosts)

    async def sample_queries(self, subject: Subject) -> Sequence[Query]:
        authors = [query for query in subject.queries if query.split == "train"]
        if sum(bool(query.expected) for query in authors) >= _SCREENED // 2:
            return authors
        return [*authors, *await self.supply(subject).for_training(_SCREENED, _SCREENED // 3)]

    async def baseline(self, subject: Subject, base: Candidate) -> SkillSearch:
        if subject.skill not in self.evaluator.collection.by_name:  # a router that is only drafted
            return await self._for_router_draft.baseline(subject, base)
        deciding, supply = self._query_set.deciding, self.supply(subject)
        hunt = Hunt(self.evaluator, subject, base, deciding, supply, self._settings)
        self._hunted[subject.skill] = await hunt.run()
        return self._hunted[subject.skill]

    def propose(self, trainings: Sequence[Training]) -> AsyncIterator[Attempt]:
        limits = self.proposer.limits(trainings)
        streams = []
        for training in trainings:
            search = self._hunted[training.search.skill]
            can_afford = partial(self._can_afford, search)
            streams.append(Rounds(self.proposer, search, training, limits, can_afford).run())
        return interleaved(streams)

    async def select(
        self, search: SkillSearch, attempts: Sequence[Attempt], among: int
    ) -> list[Attempt]:
        if any(attempt.origin == ROUTER_DRAFT for attempt in attempts):
            return await self._for_router_draft.select(search, attempts, among)
        return await select(search, attempts)

    async def confirm(
        self, leaders: Sequence[Leader], check: JointCheck, test_rows: Sequence[Query]
    ) -> Evidence:
        if small := [one.search.skill for one in leaders if self._is_too_small(one, test_rows)]:
            return Evidence(dict.fromkeys(small, Refusal("too_small")))
        self._sharing_error_rate |= {leader.search.skill for leader in leaders}
        router = next((one for one in leaders if one.attempt.origin == ROUTER_DRAFT), None)
        if router is None:
            return await self._confirm_on_sealed(leaders, {}, test_rows)
        evidence = await self._confirm_router_draft(router, check, test_rows)
        others = [leader for leader in leaders if leader is not router]
        if evidence.failed or not others:
            return evidence
        return evidence + await self._confirm_on_sealed(others, router.attempt.texts, test_rows)

    async def _confirm_router_draft(
        self, router: Leader, check: JointCheck, test_rows: Sequence[Query]
    ) -> Evidence:
        """It has no body to draft queries from, so it is tested by repeats of the author's."""
        if self._router_evidence is None:
            search, attempt = router
            share = self._spec.error_rate / len(self._sharing_error_rate)
            test = RepeatTest(search.evaluator, self._spec.model_copy(update={"error_rate": share}))
            variant = search.alone(attempt)
            alone = replace(
                check,
                edits={search.skill: attempt.texts},
                variant=variant,
                after=search.evaluator.scores(variant),
            )
            evidence = await test.confirm([router], alone, test_rows)
            if evidence.confirmation:
                whole = {"error_rate": self._spec.error_rate}
                evidence = replace(
                    evidence, confirmation=evidence.confirmation.model_copy(update=whole)
                )
            self._router_evidence = evidence
        return self._router_evidence

    async def _confirm_on_sealed(
        self, leaders: Sequence[Leader], base: Candidate, test_rows: Sequence[Query]
    ) -> Evidence:
        """Routers first, as the others are tested with theirs; then the likeliest gains.

        This is Holm's procedure: each skill gets an equal share of the error rate, among those
        that are not yet confirmed.
        """
        routers = self.evaluator.rule.routers
        ordered = sorted(
            leaders, key=lambda one: (one.search.skill not in routers, -one.attempt.probe_gain)
        )
        launched, is_first = self.evaluator.runner.counts.launched, not self._tested
        results: dict[str, SealedResult] = {}
        for leader in ordered:
            skill = leader.search.skill
            results[skill] = await self._test(leader, base, test_rows, leaders)
            if skill in routers:
                if results[skill].refusal:
                    break
                base = {**base, **leader.attempt.texts}
        compared = any(result.test.queries for result in results.values())
        replayed = is_first and compared and launched == self.evaluator.runner.counts.launched
        return self._evidence(results, REPLAYED if replayed else Remarks())

    def _is_too_small(self, leader: Leader, test_rows: Sequence[Query]) -> bool:
        """The author's test rows are run in any case, and may prove what drafts cannot."""
        attempt, search = leader.attempt, self._hunted.get(leader.search.skill)
        has_rows = any(attempt.skill in query.expected | query.forbidden for query in test_rows)
        if has_rows or attempt.origin == AUTHOR or search is None:
            return False
        after = attempt.probe | self.evaluator.scores(search.alone(attempt))
        return not search.are_enough(search.fixed_in(after))

    async def _test(
        self, leader: Leader, base: Candidate, test_rows: Sequence[Query], leaders: Sequence[Leader]
    ) -> SealedResult:
        search = leader.search
        if self.proposer.skill_count > 1:
            mine = search.subject.leads_to | {search.skill}
            test_rows = [query for query in test_rows if mine & (query.expected | query.forbidden)]
        supply = self.supply(search.subject)
        test = SealedTest(leader, base, supply, test_rows, self._settings, self._draft_key)
        if test.key not in self._tested:
            confirmed = {
                result.test.skill for result in self._tested.values() if not result.refusal
            }
            sharing = self._sharing_error_rate - (confirmed - {search.skill})
            share = self._spec.error_rate / len(sharing)
            # Those that are confirmed are checked together again if others are not.
            kept = sum(len(one.search.before) for one in leaders) // 2 if len(leaders) > 1 else 0
            self._tested[test.key] = await test.run(share, partial(self._runs_left, search, kept))
        return self._tested[test.key]

    def _evidence(self, results: Mapping[str, SealedResult], remarks: Remarks) -> Evidence:
        failed = {skill: result.refusal for skill, result in results.items() if result.refusal}
        latest = {result.test.skill: result for result in self._tested.values()}
        confirmation = Confirmation(
            error_rate=self._spec.error_rate,
            attempt=max(result.number for result in latest.values()),
            tests=tuple(result.test for result in latest.values()),
        )
        before = {cell: score for one in results.values() for cell, score in one.before.items()}
        after = {cell: score for one in results.values() for cell, score in one.after.items()}
        for skill in failed:
            if failure := self._supplies[skill].failure:
                remarks += Remarks(warnings=(f"Drafting for {skill} failed: {failure.message}",))
        return Evidence(failed, confirmation, before, after, unseen=not failed, remarks=remarks)

    def _can_afford(self, search: SkillSearch, runs: int) -> bool:
        validation = sum(query.split != "train" for query in search.subject.queries)
        siblings = min(self._settings.siblings, len(self._query_set.sibling_queries))
        later = (_KEPT_FOR_PROOF + 2 * validation + siblings) * len(self.evaluator.deciding_hosts)
        return runs + later <= self._runs_left(search)

    def _runs_left(self, search: SkillSearch, kept: int = 0) -> int:
        """Under the skill's own limit, and under the caps less what is `kept`."""
        evaluator, subject = self.evaluator, search.subject
        own = len(subject.queries)
        if self.proposer.skill_count == 1:
            own, used = len(self._query_set.queries), evaluator.runs_asked()
        else:
            ids = {query.id for query in subject.queries}
            used = evaluator.runs_asked(
                lambda query: query.owner == subject.skill or query.id in ids
            )
        limit = most_runs(own) * len(evaluator.hosts)
        if self._cap is None:
            return limit - used
        if self.proposer.skill_count == 1:
            limit = min(limit, self._cap)
        return min(limit - used, (evaluator.runs_left() or 0) - kept)
