"""Take the contests' leaders to a verdict: check them together, then confirm them."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from optimizer.config import RunSpec
from optimizer.measure.figures import wanted_by_text
from optimizer.measure.meter import SEARCH, Meter, Scene
from optimizer.measure.tally import Tallies, Tally, require_answers
from optimizer.measure.together import together
from optimizer.model.collection import Candidate
from optimizer.model.query import Query, QuerySet
from optimizer.model.result import Confirmation, Test
from optimizer.search import confirm
from optimizer.search.contest import Contest, Entry, Findings, merged, net_gains
from optimizer.search.guard import Guard
from optimizer.search.nearness import nearest
from optimizer.search.race import race
from optimizer.stats import attempt_level, sign_test

HoldBack = Callable[[Candidate, str], Awaitable[str | None]]
"""Given all the edits and one edited skill, a reason not to propose its edit."""

MOST_SIBLING_QUERIES = 200
REPLACEMENT_ROUNDS = 3
_RUNS_TO_CONFIRM, _RUNS_TO_CHECK = 30, 4
_REPLAYED = (
    "The confirmation was made by an earlier command and is only shown again, so it is no new "
    "evidence. --fresh makes another, at a stricter level."
)


def may_replace(meter: Meter, skills: int, queries: int) -> bool:
    """Whether a blocked leader's runner-up is tried. Each try asks every query again."""
    return skills == 1 or meter.proxy or queries <= MOST_SIBLING_QUERIES


@dataclass
class Judge:
    meter: Meter
    query_set: QuerySet
    spec: RunSpec
    findings: Findings
    hold_back: HoldBack | None = None

    def __post_init__(self) -> None:
        self._seen = [query for query in self.query_set.queries if query.split != "test"]
        self._unseen = [query for query in self.query_set.queries if query.split == "test"]
        self._guard = Guard(self.meter, wanted_by_text(self.query_set))
        self._checked: dict[str, Entry] = {}
        self._after: Tallies = {}
        self._ration = False

    async def decide(self, contests: Sequence[Contest], *, ration: bool) -> None:
        """`ration` checks only as many of other skills' queries as a tight cap leaves room for."""
        self._ration, findings = ration, self.findings
        replace = may_replace(self.meter, len(contests), len(self._seen)) and not ration
        rounds = len(contests[0].entries) if len(contests) == 1 else REPLACEMENT_ROUNDS
        if not await self._clear(contests, rounds if replace else 0):
            return
        findings.verdict = "inconclusive"
        if self.meter.proxy or self.spec.protocol == "fixed":
            passed = await self._check_unseen(contests, None)
            if passed and not self.meter.proxy:
                findings.reason = "the fixed protocol leaves its leader unconfirmed"
                findings.notes.append("Without --protocol fixed, fresh runs would decide it.")
                return
        else:
            passed = await self._confirm(contests)
        if passed:
            findings.verdict = "improved"

    def _scene(self, contests: Sequence[Contest]) -> Scene:
        return self.meter.scene(merged(_leaders(contests).values()), "leaders")

    async def _clear(self, contests: Sequence[Contest], replacements: int) -> bool:
        """Measure the leaders together, dropping those that do harm, until the rest are clean."""
        meter, findings = self.meter, self.findings
        while True:
            leaders = _leaders(contests)
            findings.leaders, findings.after = list(leaders.values()), {}
            if not leaders:
                return False
            meter.stage = "Checking the leader"
            scene = self._scene(contests)
            queries = self._to_check(contests, leaders)
            after = await meter.settle_all(scene, queries)
            self._after |= after
            self._checked = leaders
            thefts = await self._guard.thefts(scene, leaders, after)
            findings.thefts += thefts
            for theft in thefts:
                whose = f"queries of {theft.owner}" if theft.owner else "queries that want no skill"
                leaders[theft.taker].drop("blocked", f"takes {whose}")
            leading = [contest for contest in contests if contest.leader]
            for contest in () if thefts else leading:
                self._drop_if_gain_is_gone(contest)
            fallen = [c for c in leading if c.leader and c.leader.status != "leader"]
            if not fallen:
                findings.after = dict(self._after)
                return True
            for contest in fallen:
                contest.leader = None
            if replacements:
                replacements -= 1
                await together(race(meter, contest) for contest in fallen)

    def _drop_if_gain_is_gone(self, contest: Contest) -> None:
        assert contest.leader is not None
        after = [self._after[cell] for cell in contest.before]
        gains = net_gains(self.meter.tallies(self.meter.original), after)
        deciding = sum(gains.get((host, contest.deciding), 0) for host in self.meter.judges)
        if deciding <= 0 or min(gains.values()) < 0:
            contest.leader.drop("worse", "gains nothing once all the edits are measured together")
        else:
            contest.leader.tallies |= {tally.cell: tally for tally in after}

    def _to_check(self, contests: Sequence[Contest], leaders: Mapping[str, Entry]) -> list[Query]:
        meter = self.meter
        own = {q.id: q for contest in contests if contest.leader for q in contest.queries}
        others = [q for q in (*self._seen, *self.query_set.sibling_queries) if q.id not in own]
        if meter.proxy and not self._ration:
            return [*own.values(), *others]
        before = meter.tallies(meter.original)
        # Another skill's near-miss can be spoilt only by a leader that was covering for it.
        clear = {tally.query.id for tally in before.values()} - _touching(set(leaders), before)
        safe = {q.id for q in others if q.forbidden and not q.expected and q.id in clear}
        others = [query for query in others if query.id not in safe]
        self._after = {cell: tally for cell, tally in self._after.items() if cell[1] not in safe}
        if all(self._checked.get(name) is entry for name, entry in leaders.items()):
            # Edits were only taken away, which can matter only where their skills play a part.
            gone = self._checked.keys() - leaders.keys()
            touched = _touching(gone, before) | _touching(gone, self._after)
            checked = {tally.query.id for tally in self._after.values()}
            return [q for q in (*own.values(), *others) if q.id in touched & checked]
        room = len(self._seen) - len(own) + MOST_SIBLING_QUERIES
        if self._ration:
            left = meter.runner.budget.runs_left(meter.hosts[meter.judges[0]].info) or 0
            left -= _RUNS_TO_CONFIRM * len(leaders) * (not meter.proxy) + len(own)
            room = min(room, max(0, left // (_RUNS_TO_CHECK * len(meter.hosts))))
        if len(others) > room:
            self.findings.warnings.append(
                f"Only the {room} nearest of other skills' {len(others)} queries were checked "
                "for theft, to save runs."
            )
            others = nearest(others, " ".join(merged(leaders.values()).values()), room)
        return [*own.values(), *others]

    def _evidence(self, contests: Sequence[Contest]) -> confirm.Evidence:
        before, judges = self.meter.tallies(self.meter.original), self.meter.judges
        return {
            contest.skill: [
                self._after[cell]
                for cell in contest.before
                if cell[0] in judges
                and {self._after[cell].passed, before[cell].passed} == {True, False}
            ]
            for contest in contests
            if contest.leader
        }

    async def _confirm(self, contests: Sequence[Contest]) -> bool:
        """Only edits that pass are kept, and those are then confirmed again without the rest."""
        findings, evidence = self.findings, self._evidence(contests)
        attempt = confirm.Attempt.begin(
            self.meter, self.spec, self._scene(contests), evidence, self._unseen
        )
        tests: dict[str | None, Test] = {}
        while True:
            self.meter.stage = "Confirming on fresh runs"
            launched = self.meter.runner.counts.launched
            latest = await attempt.test_each(self._scene(contests), evidence)
            if not tests and launched == self.meter.runner.counts.launched:
                findings.notes.append(_REPLAYED)
            tests |= {test.skill: test for test in latest}
            failed = {
                test.skill: f"it did worse on {host} in fresh runs"
                if (host := attempt.worse_on.get(test.skill))
                else "fresh runs did not confirm it"
                for test in latest
                if not test.passed
            } or await self._held_back(contests)
            self._record(attempt, list(tests.values()))
            if not failed:
                return await self._check_unseen(contests, attempt)
            for contest in contests:
                if contest.leader and contest.skill in failed:
                    contest.leader.reason = failed[contest.skill]
            if len(failed) == len(evidence):
                findings.reason = next(iter(failed.values()))
                return False
            for contest in contests:
                if contest.leader and contest.skill in failed:
                    findings.set_aside.append(contest.leader)
                    contest.leader = None
            if not await self._clear(contests, 0):
                findings.reason = "the edits that were confirmed do not hold without the others"
                return False
            evidence = self._evidence(contests)

    async def _held_back(self, contests: Sequence[Contest]) -> dict[str | None, str]:
        leaders = _leaders(contests)
        reasons: dict[str | None, str] = {}
        for name in leaders:
            if self.hold_back and (reason := await self.hold_back(merged(leaders.values()), name)):
                reasons[name] = reason
        return reasons

    def _record(self, attempt: confirm.Attempt, tests: list[Test]) -> None:
        """Keep the tests, with what it would take to settle those that fell short."""
        before, unseen = self.meter.tallies(self.meter.original), tests[-1]
        if unseen.claim == "unseen_queries":
            before, sample = self.findings.before, self._unseen_after()
        else:
            sample = [t for t in self._after.values() if t.query.split == "validation"]
        level = attempt_level(self.spec.error_rate, attempt.number + 1)
        gains, losses, compared = confirm.gains_and_losses(before, sample)
        needed = confirm.queries_to_decide(gains, losses, compared, level)
        lost = sign_test(losses, gains) <= attempt.level
        decided = unseen.claim == "unseen_queries" and (unseen.passed or lost)
        repeats = [attempt.runs_to_decide(t.skill) for t in tests if t.skill and not t.passed]
        self.findings.confirmation = Confirmation(
            error_rate=self.spec.error_rate,
            attempt=attempt.number,
            tests=tuple(tests),
            more_runs=min(filter(None, repeats), default=None),
            more_queries=None if decided or needed is None else max(5, needed - len(self._unseen)),
        )

    def _unseen_after(self) -> list[Tally]:
        judges = self.meter.judges
        after = self.findings.after.values()
        return [tally for tally in after if tally.query.split == "test" and tally.host in judges]

    async def _check_unseen(
        self, contests: Sequence[Contest], attempt: confirm.Attempt | None
    ) -> bool:
        """Measure the test split. False if the leaders are worse there on any host."""
        meter, findings, leaders = self.meter, self.findings, _leaders(contests)
        queries = self._unseen
        if self._ration:
            queries = [
                query for query in queries if (query.expected | query.forbidden) & {*leaders}
            ]
        if not queries:
            return True
        meter.stage = "Measuring unseen queries"
        phase = attempt.phase if attempt else SEARCH
        before, after = await together(
            meter.settle_all(arm, queries, phase) for arm in (meter.original, self._scene(contests))
        )
        require_answers([*before.values(), *after.values()], "test queries")
        findings.before |= before
        findings.after |= after
        if attempt and findings.confirmation:
            test = confirm.test_unseen(before, self._unseen_after(), attempt.level)
            self._record(attempt, [*findings.confirmation.tests, test])
            findings.unseen = test.passed
        if min(net_gains(before, after.values()).values(), default=0) < 0:
            findings.reason, findings.unseen = (
                "it is worse than the original on test queries",
                False,
            )
            return False
        return True


def _leaders(contests: Sequence[Contest]) -> dict[str, Entry]:
    return {contest.skill: contest.leader for contest in contests if contest.leader}


def _touching(skills: set[str], tallies: Tallies) -> set[str]:
    """Ids of the queries that name one of these skills, or loaded one."""
    return {
        tally.query.id
        for tally in tallies.values()
        if skills & (tally.query.expected | tally.query.forbidden)
        or any(skills.intersection(run.loaded) for run in tally.answered)
    }
