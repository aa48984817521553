"""Find the queries that shorter texts harm, and the texts to blame."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from optimizer.measure.figures import Wanted
from optimizer.measure.meter import Meter, Scene
from optimizer.measure.tally import Tally, require_answers
from optimizer.measure.together import together
from optimizer.model.collection import Candidate
from optimizer.model.query import Query
from optimizer.rewriters.local_words import FUNCTION_WORDS
from optimizer.search.guard import RECHECK_RUNS
from optimizer.search.nearness import words

_CLEAR_LOSS = 3  # of RECHECK_RUNS; a query that passes half its runs shows it 1 time in 18


@dataclass
class Harm:
    meter: Meter
    wanted: Wanted

    async def of(self, scene: Scene, queries: Sequence[Query], *, whole: bool) -> list[Tally]:
        """`whole` says that the queries are a full set, of which most must be answered."""
        meter = self.meter
        before = await meter.settle_all(meter.original, queries)
        after = await meter.settle_all(scene, queries)
        if whole:
            require_answers(after.values())
        judges = meter.judges
        worse = [t for t in after.values() if t.host in judges and self._worse(before[t.cell], t)]
        held = await together(self._holds(scene, before[tally.cell], tally) for tally in worse)
        return [tally for tally, real in zip(worse, held, strict=True) if real]

    def _worse(self, was: Tally, now: Tally) -> bool:
        """The query is lost or, on a real host, draws a sibling that it did not draw before."""
        if was.passed is None or now.passed is None:
            return False
        if was.passed and not now.passed:
            return True
        rule = self.meter.rule
        newcomers = (rule.loaders(now) - rule.loaders(was)) & (rule.own - rule.routers)
        stolen = now.query.expected and newcomers - self.wanted[now.query.text]
        return bool(stolen) and not self.meter.proxy

    async def _holds(self, scene: Scene, was: Tally, now: Tally) -> bool:
        """Among hundreds of queries some fail twice by chance, so unsteady ones get more runs."""
        meter, arms = self.meter, (self.meter.original, scene)
        if meter.proxy:
            return True
        again, still = await together(meter.settle(now.host, a, now.query, "recheck") for a in arms)
        if again.passed is None or still.passed is None:
            return True
        if not self._worse(again, still):
            return False
        if still.passed or not any(tally.flaky for tally in (was, now, again, still)):
            return True
        again, still = await together(
            meter.sample(now.host, arm, now.query, RECHECK_RUNS, "recheck-more") for arm in arms
        )
        return len(still.wrong) - len(again.wrong) >= _CLEAR_LOSS

    def blame(self, harmed: Sequence[Tally], texts: Candidate) -> Mapping[str, list[Query]]:
        """The shortened slots most to blame, each with its queries."""
        meter, slots = self.meter, self.meter.collection.slot_by_id
        short = {slots[slot].skill: slot for slot in texts}
        blamed = defaultdict(list)
        for tally in harmed:
            query, was = tally.query, meter.tallies(meter.original)[tally.cell]
            moved = (meter.rule.loaders(tally) ^ meter.rule.loaders(was)) & short.keys()
            suspects = moved & (query.expected | query.forbidden) or moved
            if not suspects:
                asked = words(query.text)
                suspects = {max(short, key=lambda n: len(asked & words(slots[short[n]].text)))}
            for name in sorted(suspects):
                blamed[short[name]].append(query)
        return blamed


def missed_words(original: str, short: str, queries: Sequence[Query]) -> set[str]:
    """For each training query, one of its words that the cut took away: the most widely shared."""
    gone = words(original) - words(short) - FUNCTION_WORDS
    each = [words(query.text) & gone for query in queries if query.split == "train"]
    shared = Counter(word for own in each for word in own)
    return {max(own, key=lambda word: (shared[word], len(word), word)) for own in each if own}
