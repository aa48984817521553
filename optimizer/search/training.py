"""A skill's training queries, and the brief that they make for a rewriter.

Only training queries get in here, which is what keeps validation from the rewriter.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from optimizer.core.collection import Slot
from optimizer.core.query import Query
from optimizer.core.spec import RunSpec
from optimizer.core.text import long_words
from optimizer.measure.causes import NOT_WORDING, Diagnosis, diagnose
from optimizer.measure.scores import Cell, QueryScore, Scores
from optimizer.rewrite.brief import Brief, EarlierText, Miss, Pass, choose_edit
from optimizer.search.char_budget import DESCRIPTION_KINDS, pins_in
from optimizer.search.outcome import AUTHOR, Attempt, Remarks
from optimizer.search.skill_search import SkillSearch

GIVE_UP_AFTER = 3
"""Candidates that must all leave a query answered unaided before it stops counting as wording."""


class Training:
    def __init__(self, search: SkillSearch, spec: RunSpec) -> None:
        self.search, self._spec = search, spec
        self._evaluator = search.evaluator
        self.before = {c: s for c, s in search.before.items() if s.query.split == "train"}
        self.failures = self.failures_in(self.before)
        """The original's failures that wording could cure."""
        slots = self._slots_to_edit()
        if not self._is_visible():
            slots = [slot for slot in slots if slot.kind not in DESCRIPTION_KINDS]
        self.slots = slots

    def scores_with(self, attempt: Attempt | None) -> Scores:
        """The attempt's outcomes where it was probed, and elsewhere the original's."""
        return self.before | (attempt.probe if attempt else {})

    def failures_in(self, scores: Scores) -> dict[Cell, Diagnosis]:
        failures = {}
        for cell, score in scores.items():
            found = self._diagnose(score) if self.search.is_at_fault(score) else None
            if found and found.cause not in NOT_WORDING:
                failures[cell] = found
        return failures

    def unaided(self, attempts: Sequence[Attempt]) -> Counter[Cell]:
        """For each failure that no candidate has moved, how many left it answered unaided."""
        counts, moved = Counter[Cell](), set()
        for attempt in attempts:
            for cell in attempt.probe.keys() & self.failures.keys():
                score = attempt.probe[cell]
                if score.passed is None or self._evaluator.hosts[score.host].info.proxy:
                    continue
                found = self._diagnose(score)
                if found and found.cause == "answered_unaided":
                    counts[cell] += 1
                else:
                    moved.add(cell)
        return Counter({cell: count for cell, count in counts.items() if cell not in moved})

    def given_up(self, attempts: Sequence[Attempt]) -> set[Cell]:
        return {cell for cell, count in self.unaided(attempts).items() if count >= GIVE_UP_AFTER}

    def brief(
        self, slot: Slot, limit: int, parent: Attempt | None, attempts: Sequence[Attempt]
    ) -> Brief:
        collection = self.search.base_variant.collection
        known = self.scores_with(parent)
        given_up = self.given_up(attempts)
        misses = self._misses({c: score for c, score in known.items() if c not in given_up})
        earlier = [
            self._earlier(slot, attempt, given_up)
            for attempt in attempts
            if slot.id in attempt.texts
        ]
        dropped = [one for one in attempts if one.status == "rejected" and not one.unanswered]
        rivals = [miss.rival for miss in misses if miss.rival in collection.by_name]
        names = dict.fromkeys([*rivals, *(skill.name for skill in collection.skills)])
        return Brief(
            skill=collection.by_name[self.search.skill],
            slot=slot,
            parent=parent.texts.get(slot.id, slot.text) if parent else slot.text,
            edit=choose_edit(misses, earlier),
            max_chars=limit,
            misses=misses,
            passes=self._passes(known),
            training=tuple(query.text for query in self.queries),
            neighbours=tuple(collection.by_name[n] for n in names if n and n != slot.skill),
            attempts=tuple(earlier),
            dropped=tuple(one.reason for one in dropped if one.origin != AUTHOR),
            pins=pins_in(slot.text, self._spec),
        )

    @property
    def queries(self) -> list[Query]:
        return list({score.query.id: score.query for score in self.before.values()}.values())

    def remarks(self, attempts: Sequence[Attempt]) -> Remarks:
        skill = self.search.skill
        if not self.slots and not self._is_visible():
            note = (
                f"The description of {skill} is not visible to the host, so it was not rewritten."
            )
            return Remarks(notes=(note,))
        queries = [self.before[cell].query for cell in sorted(self.given_up(attempts))]
        texts = dict.fromkeys(query.text for query in queries if self.search.is_authors(query))
        if not texts:
            return Remarks()
        note = (
            f"The agent answered these without {skill} for the original and for at least "
            f"{GIVE_UP_AFTER} new texts, so later rewrites were not aimed at them: "
            f"{'; '.join(map(repr, texts))}. Wording may not be the problem. Check that they "
            "need the skill, or name it in AGENTS.md or CLAUDE.md."
        )
        return Remarks(notes=(note,))

    def _diagnose(self, score: QueryScore) -> Diagnosis | None:
        if score.passed is not False:  # it stands as it did before
            score = self.before[score.cell] if not self.search.passes(score) else score
        return diagnose(self._evaluator, self.search.base_variant, score)

    def _is_visible(self) -> bool:
        """Whether some host shows the skill's description."""
        for host in self._evaluator.deciding_hosts:
            entry = self._evaluator.listing(host, self.search.base_variant).get(self.search.skill)
            if entry and entry.state != "hidden":
                return True
        return False

    def _slots_to_edit(self) -> list[Slot]:
        """A miss on the way through a router is its map's; any other is the description's."""
        collection, subject = self._evaluator.collection, self.search.subject
        slots = [slot for slot in collection.slots if slot.skill == subject.skill]
        direct = [slot for slot in slots if slot.kind in DESCRIPTION_KINDS]
        if not subject.leads_to:
            direct += [slot for slot in slots if slot.kind == "index"][:1]
        route, routed = self._likeliest_route([slot for slot in slots if slot.kind == "route"])
        if route is None or not routed:
            return direct
        if routed == len(self.failures):
            return [route]
        if routed * 2 >= len(self.failures):
            return [route, *direct]
        return [*direct, route]

    def _likeliest_route(self, routes: Sequence[Slot]) -> tuple[Slot | None, int]:
        """The map's line that most failures went through, and how many did."""
        by_name, loaders = self._evaluator.collection.by_name, self._evaluator.rule.loaders
        failed = [self.before[cell] for cell in self.failures]
        files = [{by_name[name].path for name in loaders(s) & by_name.keys()} for s in failed]
        asked = long_words(" ".join(score.query.text for score in failed))

        def claim(line: Slot) -> tuple[int, int]:
            return sum(line.file in loaded for loaded in files), len(long_words(line.text) & asked)

        route = max(routes, key=claim, default=None)
        return route, claim(route)[0] if route else 0

    def _misses(self, known: Scores) -> tuple[Miss, ...]:
        misses = {}
        for cell, found in self.failures_in(known).items():
            query, wanted = known[cell].query, found.cause != "false_trigger"
            if found.skill == self.search.skill or (wanted and self.search.subject.leads_to):
                misses[query.text] = Miss(
                    query=query.text,
                    should_trigger=wanted,
                    cause=found.cause,
                    rival=found.rival,
                    situation=query.situation,
                )
            elif found.rival == self.search.skill:
                misses[query.text] = Miss(
                    query=query.text, should_trigger=False, cause="false_trigger"
                )
        return tuple(misses.values())

    def _passes(self, known: Mapping[Cell, QueryScore]) -> tuple[Pass, ...]:
        """One of each situation comes first, as a prompt shows only the first few."""
        failing = {score.query.id for score in known.values() if not self.search.passes(score)}
        queries = [query for query in self.queries if query.id not in failing]
        mine = self.search.subject.leads_to | {self.search.skill}
        return tuple(
            Pass(query=query.text, should_trigger=bool(query.expected & mine))
            for query in across_situations(queries)
        )

    def _earlier(self, slot: Slot, attempt: Attempt, given_up: set[Cell]) -> EarlierText:
        fixed, broke, still_missed = [], [], []
        for cell, score in attempt.probe.items():
            was, now = self.search.passes(self.before[cell]), self.search.passes(score)
            if now and not was:
                fixed.append(score.query.text)
            elif was and not now:
                broke.append(score.query.text)
            elif not now and score.answered and cell not in given_up:
                still_missed.append(score.query.text)
        return EarlierText(
            text=attempt.texts[slot.id],
            fixed=tuple(fixed),
            broke=tuple(broke),
            still_missed=tuple(still_missed),
        )


def situation_of(query: Query) -> tuple[str, bool]:
    return query.situation.casefold(), bool(query.expected)


def across_situations(queries: Sequence[Query]) -> list[Query]:
    """The first of each situation, then the second of each, and so on."""
    seen = Counter[tuple[str, bool]]()
    turns = []
    for query in queries:
        kind = situation_of(query)
        turns.append(seen[kind])
        seen[kind] += 1
    return [
        query for _, query in sorted(zip(turns, queries, strict=True), key=lambda pair: pair[0])
    ]
