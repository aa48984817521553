"""The method for when no queries can be drafted: race on the author's, and confirm by repeats."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from math import ceil

from optimizer.core.collection import Candidate
from optimizer.core.query import Query, Split
from optimizer.measure.scores import Cell
from optimizer.measure.together import together
from optimizer.search.authors.confirm import RepeatTest
from optimizer.search.authors.race import race
from optimizer.search.joint_check import JointCheck
from optimizer.search.outcome import Attempt, Evidence, merged
from optimizer.search.propose import Proposer, best_so_far
from optimizer.search.skill_search import Leader, SkillSearch, Subject, answered
from optimizer.search.training import GIVE_UP_AFTER, Training

MOST_SIBLING_QUERIES = 200
_RUNS_PER_CANDIDATE = 7  # a probe, and the validation failures that drop most candidates
_RUNS_TO_CONFIRM = 30


class AuthorQueries:
    most_siblings = MOST_SIBLING_QUERIES

    def __init__(self, proposer: Proposer, deciding: Split) -> None:
        self.evaluator, self._spec = proposer.evaluator, proposer.spec
        self.proposer, self._deciding = proposer, deciding
        self._repeat_test = RepeatTest(self.evaluator, self._spec)

    def usual_runs(self, subject: Subject) -> int:
        evaluator, queries = self.evaluator, subject.queries
        one_pass = sum(evaluator.first_runs(host, q) for host in evaluator.hosts for q in queries)
        each = len(queries) if evaluator.proxy else _RUNS_PER_CANDIDATE * len(evaluator.hosts)
        return 2 * one_pass + self._spec.rewrites * each

    def runs_to_confirm(self, leaders: int) -> int:
        return 0 if self.evaluator.proxy else _RUNS_TO_CONFIRM * leaders

    async def sample_queries(self, subject: Subject) -> Sequence[Query]:
        return [query for query in subject.queries if query.split == "train"]

    async def baseline(self, subject: Subject, base: Candidate) -> SkillSearch:
        variant = self.evaluator.variant(base, "router")
        before = await self.evaluator.settle_all(variant, subject.queries)
        return SkillSearch(self.evaluator, subject, base, answered(before), self._deciding)

    async def propose(self, trainings: Sequence[Training]) -> AsyncIterator[Attempt]:
        """The skills' candidates of one round share a variant, and so share their runs."""
        proposer, limits = self.proposer, self.proposer.limits(trainings)
        so_far: dict[Training, list[Attempt]] = {}
        for training in trainings:
            entered = proposer.authors(training.search.skill)
            for attempt in entered:
                yield attempt
            so_far[training] = await self._probe_authors(training, entered)
            for attempt in so_far[training]:
                yield attempt
        winnable = [one for one in trainings if one.slots and one.search.can_be_won]
        for number in range(proposer.rounds if winnable else 0):
            written = await together(
                proposer.rewrite(one, best_so_far(so_far[one]), so_far[one], limits)
                for one in winnable
            )
            placed = self._in_one_variant(dict(zip(winnable, written, strict=True)), number)
            for attempt in placed.values():
                yield attempt
            probed = await together(
                self._probe(one, attempt, [*so_far[one], attempt])
                for one, attempt in placed.items()
            )
            for training, attempt in zip(placed, probed, strict=True):
                so_far[training].append(attempt)
                yield attempt

    async def select(
        self, search: SkillSearch, attempts: Sequence[Attempt], among: int
    ) -> list[Attempt]:
        evaluator = self.evaluator
        if evaluator.proxy or self._spec.protocol == "fixed":
            await together(
                search.measure(attempt, was.host, was.query)
                for attempt in attempts
                if attempt.status != "rejected"
                for was in search.before.values()
            )
        hosts = [evaluator.hosts[host].info for host in evaluator.deciding_hosts]
        workers = max(map(evaluator.runner.concurrency, hosts))
        window = max(min(workers, 2), ceil(workers / ceil(evaluator.runs / 2) / among))
        return await race(search, attempts, window)

    async def confirm(
        self, leaders: Sequence[Leader], check: JointCheck, test_rows: Sequence[Query]
    ) -> Evidence:
        return await self._repeat_test.confirm(leaders, check, test_rows)

    async def _probe_authors(self, training: Training, entered: list[Attempt]) -> list[Attempt]:
        """A few at a time, so that later probes can leave out what the first ones all missed."""
        attempts, step = list(entered), GIVE_UP_AFTER + 1
        for start in range(0, len(attempts), step):
            batch = attempts[start : start + step]
            probed = await together(self._probe(training, one, attempts) for one in batch)
            attempts[start : start + step] = probed
        return attempts

    def _in_one_variant(
        self, written: Mapping[Training, Attempt], number: int
    ) -> Mapping[Training, Attempt]:
        usable = {one: attempt for one, attempt in written.items() if attempt.status != "rejected"}
        if len(usable) < 2:
            return written
        texts = {**next(iter(usable)).search.base, **merged(usable.values())}
        variant = self.evaluator.variant(texts, f"round {number + 1}")
        skills = frozenset(attempt.skill for attempt in usable.values())
        placed = {
            one: replace(attempt, variant=variant, co_edited=skills - {attempt.skill})
            for one, attempt in usable.items()
        }
        return {**written, **placed}

    async def _probe(
        self, training: Training, attempt: Attempt, attempts: Sequence[Attempt]
    ) -> Attempt:
        """One run each of a few training failures; on a free host, of every training query."""
        if attempt.status == "rejected":
            return attempt
        search, hosts = training.search, self.evaluator.hosts
        cells = [cell for cell in training.before if hosts[cell[0]].info.proxy]
        cells += self._paid_probes(training, attempts)
        scores = await together(
            search.measure(attempt, cell[0], training.before[cell].query, runs=1) for cell in cells
        )
        deciding = [s for s in scores if s.host in self.evaluator.deciding_hosts and s.answered]
        passed = sum(search.passes(training.before[score.cell]) for score in deciding)
        gain = sum(map(search.passes, deciding)) - passed
        probe = {score.cell: score for score in scores}
        return replace(attempt, probe=probe, probe_gain=gain / max(1, len(deciding) - passed))

    def _paid_probes(self, training: Training, attempts: Sequence[Attempt]) -> list[Cell]:
        paid = [cell for cell in training.failures if not self.evaluator.hosts[cell[0]].info.proxy]
        given_up = training.given_up(attempts)
        if hopeful := [cell for cell in paid if cell not in given_up]:
            hopeful.sort(key=lambda cell: training.before[cell].right)
            # Three runs for twelve training queries; after four candidates two, then one.
            dozens = max(1, len(training.before) / 12)
            return hopeful[: round(dozens * max(1, 3 - (len(attempts) - 1) // 4))]
        # One run keeps an eye on what was given up, in case a candidate does fix it.
        return sorted(paid, key=training.unaided(attempts).__getitem__)[:1]
