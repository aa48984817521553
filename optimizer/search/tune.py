"""The search: measure the original, fill each skill's contest, race it, and judge the leaders."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil

from optimizer.config import RunSpec
from optimizer.measure.controls import measure_original
from optimizer.measure.meter import Meter
from optimizer.measure.tally import require_answers
from optimizer.measure.together import together
from optimizer.model.base import fingerprint
from optimizer.model.collection import Candidate
from optimizer.model.query import Query, QuerySet, Split
from optimizer.search.contest import Contest, Entry, Findings, merged
from optimizer.search.explain import explain_losers
from optimizer.search.judge import HoldBack, Judge
from optimizer.search.propose import Proposer
from optimizer.search.race import race
from optimizer.search.screen import usual_runs, worst_first
from optimizer.search.study import Chooser, by_optuna
from optimizer.search.writer import Writer

_SEARCH_SHARE = 0.65  # of a tight cap; the rest is kept for checking and confirming the leaders


def entry_points(meter: Meter, query_set: QuerySet, spec: RunSpec) -> list[str]:
    """The routers whose descriptions may be rewritten."""
    whole = meter.collection.focus is None and not spec.skills and not spec.candidates
    return sorted(name for name in meter.collection.routers if whole or name in query_set.targets)


def queries_by_skill(query_set: QuerySet) -> dict[str, list[Query]]:
    """The training and validation queries that speak of each target. A lone one has them all."""
    seen = [query for query in query_set.queries if query.split != "test"]
    if len(query_set.targets) == 1:
        return {query_set.targets[0]: seen}
    naming = defaultdict(list)
    for query in seen:
        for name in query.expected | query.forbidden:
            naming[name].append(query)
    return {name: naming[name] for name in query_set.targets}


@dataclass
class Search:
    meter: Meter
    query_set: QuerySet
    spec: RunSpec
    writer: Writer | None
    findings: Findings = field(default_factory=Findings)
    declined: frozenset[str] = frozenset()
    router_draft: Candidate | None = None
    hold_back: HoldBack | None = None
    choose: Chooser = by_optuna
    contests: list[Contest] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._seen = [query for query in self.query_set.queries if query.split != "test"]
        self._routers = entry_points(self.meter, self.query_set, self.spec)
        by_skill = queries_by_skill(self.query_set)
        self._by_skill = {name: own for name, own in by_skill.items() if name not in self._routers}
        held_out = any(query.split == "validation" for query in self._seen)
        self._deciding: Split = "validation" if held_out else "train"
        count = len(self._by_skill) + len(self._routers)
        self._proposer = Proposer(
            self.meter, self.spec, self.findings, self.writer, self.declined, self.choose, count
        )

    async def run(self) -> None:
        cap = self._tight_cap()
        if cap is None:
            await measure_original(self.meter, self._seen)
            base = await self._search_entry_points()
            await self._search_skills(list(self._by_skill), base)
        else:
            await self._search_worst_first(cap)
        self._count_validation_use()
        judge = Judge(self.meter, self.query_set, self.spec, self.findings, self.hold_back)
        await judge.decide(self.contests, ration=bool(self.findings.left_for_later))
        await explain_losers(self.meter, self.contests, self.findings, self.writer is not None)
        if not self.findings.left_for_later:
            measured = {tally.query.id for tally in self.findings.before.values()}
            unseen = [query for query in self.query_set.queries if query.split == "test"]
            await self.meter.settle_all(
                self.meter.original, [query for query in unseen if query.id not in measured]
            )

    def _usual_runs(self, skill: str) -> int:
        return usual_runs(self.meter, self._by_skill[skill], self.spec.rewrites)

    def _tight_cap(self) -> int | None:
        """The runs that the caps allow, if those would not see the whole collection through."""
        cap = self.meter.runner.budget.runs_left(self.meter.hosts[self.meter.judges[0]].info)
        if cap is None or len(self._by_skill) < 2:
            return None
        return cap if cap < sum(map(self._usual_runs, self._by_skill)) else None

    async def _search_worst_first(self, cap: int) -> None:
        """Work through fixed groups while the cap lasts. A repeated command gets further, since
        the groups that are done then cost nothing."""
        meter, findings = self.meter, self.findings
        findings.left_for_later = list(self._by_skill)
        order = findings.left_for_later = await worst_first(meter, self._by_skill, cap)
        size = max(1, int(cap * _SEARCH_SHARE / 2 / max(map(self._usual_runs, order))))
        screened = meter.runner.counts.launched
        for start in range(0, len(order), size):
            group, spent = order[start : start + size], meter.runner.counts.launched
            if spent > screened and spent + sum(map(self._usual_runs, group)) > cap * _SEARCH_SHARE:
                return
            queries = {query.id: query for skill in group for query in self._by_skill[skill]}
            await measure_original(meter, list(queries.values()), control=start == 0)
            await self._search_skills(group, {})
            findings.left_for_later = order[start + size :]
        await measure_original(meter, self._seen, control=False)
        await self._search_entry_points()

    async def _search_entry_points(self) -> Candidate:
        """Routers go first, as no line of a map matters until its router loads."""
        contests = []
        for router in self._routers:
            found = [found for found in self.meter.collection.maps if found.router == router]
            leaves = frozenset(name for f in found for route in f.routes for name in route.targets)
            queries = [
                query
                for query in self._seen
                if query.owner in (None, router) or query.expected & leaves
            ]
            contests.append(await self._contest(router, queries, {}, leaves))
        for contest in contests:
            await self._run_contests([contest])
        if self.router_draft:
            contests.append(await self._try_router_draft(self.router_draft))
        return merged(contest.leader for contest in contests if contest.leader)

    async def _try_router_draft(self, draft: Candidate) -> Contest:
        name = self.meter.collection.slot_by_id[next(iter(draft))].skill
        contest = await self._contest(name, self._seen, {})
        entry = Entry(f"{name}/draft", name, "draft", draft)
        entry.scene = self.meter.scene(draft, entry.id)
        entry.tallies = await self.meter.settle_all(entry.scene, self._seen)
        contest.entries.append(entry)
        self.contests.append(contest)
        self.findings.entries.append(entry)
        await race(self.meter, contest)
        return contest

    async def _search_skills(self, skills: Sequence[str], base: Candidate) -> None:
        scene = self.meter.scene(base, "router")
        # A query that wants no skill is the business of each skill that loads on it.
        nobodys = [query for query in self._seen if not query.expected and not query.forbidden]
        loading: Mapping[str, dict[str, Query]] = defaultdict(dict)
        if len(self.query_set.targets) > 1 and not self.findings.left_for_later:
            for tally in (await self.meter.settle_all(scene, nobodys)).values():
                for name in self.meter.rule.loaders(tally):
                    loading[name][tally.query.id] = tally.query
        contests = await together(
            self._contest(skill, [*self._by_skill[skill], *loading[skill].values()], base)
            for skill in skills
        )
        if contests:
            await self._run_contests(contests)

    async def _contest(
        self,
        skill: str,
        queries: Sequence[Query],
        base: Candidate,
        leads_to: frozenset[str] = frozenset(),
    ) -> Contest:
        before = await self.meter.settle_all(self.meter.scene(base, "router"), queries)
        answered = {cell: tally for cell, tally in before.items() if tally.passed is not None}
        return Contest(skill, queries, base, answered, self._deciding, leads_to)

    async def _run_contests(self, contests: Sequence[Contest]) -> None:
        meter = self.meter
        self.contests += contests
        await self._proposer.fill(contests)
        meter.stage = "Racing the candidates"
        exhaustive = self.spec.protocol == "fixed"
        for contest in contests if meter.proxy else ():
            await self._measure_everything(contest)
        if exhaustive and not meter.proxy:
            await together(map(self._measure_everything, contests))
        workers = max(meter.runner.concurrency(meter.hosts[host].info) for host in meter.judges)
        window = max(1 + (workers > 1), ceil(workers / ceil(meter.runs / 2) / len(contests)))
        for contest in contests:
            contest.window = window
        await together(race(meter, contest) for contest in contests)
        entries = [entry for contest in contests for entry in contest.entries]
        tallies = [tally for entry in entries for tally in entry.tallies.values()]
        require_answers(tallies, "candidates' queries")
        if unanswered := sum(tally.passed is None for tally in tallies):
            self.findings.warnings.append(
                f"{unanswered} of {len(tallies)} queries put to candidates went unanswered, and "
                "stand as they did for the original. The same command asks them again."
            )
        self.findings.leaders = [contest.leader for contest in self.contests if contest.leader]

    async def _measure_everything(self, contest: Contest) -> None:
        await together(
            contest.measure(self.meter, entry, was.host, was.query)
            for entry in contest.entries
            if entry.scene
            for was in contest.before.values()
        )

    def _count_validation_use(self) -> None:
        texts = [sorted(entry.texts.items()) for entry in self.findings.entries if entry.tallies]
        ids = sorted(query.id for query in self._seen if query.split == self._deciding)
        if texts:
            series = fingerprint("validation", ids)
            key = fingerprint(series, texts, self.meter.collection.digest)
            self.findings.validation_uses = self.meter.runner.records.ordinal(key, [series])
