"""Brief the rewriter for one contest, and try each candidate on a few training queries.

Only training queries get in here, which is what keeps validation from the rewriter.
"""

from collections import Counter
from collections.abc import Mapping

from optimizer.config import RunSpec
from optimizer.measure.causes import NOT_WORDING, Diagnosis, diagnose
from optimizer.measure.meter import Meter
from optimizer.measure.tally import Cell, Tally
from optimizer.measure.together import together
from optimizer.model.collection import Candidate, Slot
from optimizer.rewriters.base import Attempt, Brief, Miss
from optimizer.search.contest import Contest, Entry
from optimizer.search.nearness import words
from optimizer.search.room import DESCRIPTION_KINDS, pins_in
from optimizer.search.study import LENGTHS, Settings

GIVE_UP_AFTER = 3
"""Candidates that must all leave a query answered unaided before it stops counting as wording."""
_SHORTEST_TARGET = 200


class Coach:
    def __init__(self, meter: Meter, contest: Contest, spec: RunSpec) -> None:
        self.meter, self.contest, self.spec = meter, contest, spec
        self.scene = meter.scene(contest.base, "router")
        self.training = {c: t for c, t in contest.before.items() if t.query.split == "train"}
        self.failures: dict[Cell, Diagnosis] = {}
        for cell, tally in self.training.items():
            found = None if contest.passes(meter, tally) else diagnose(meter, self.scene, tally)
            if found and found.cause not in NOT_WORDING:
                self.failures[cell] = found
        self._unaided: Counter[Cell] = Counter()
        self._fixable: set[Cell] = set()
        self.slots = self._slots_to_edit()

    @property
    def given_up(self) -> set[Cell]:
        missed = {cell for cell, count in self._unaided.items() if count >= GIVE_UP_AFTER}
        return missed - self._fixable

    def _slots_to_edit(self) -> list[Slot]:
        """A miss on the way through a router is its map's; any other is the description's."""
        contest = self.contest
        slots = [slot for slot in self.meter.collection.slots if slot.skill == contest.skill]
        direct = [slot for slot in slots if slot.kind in DESCRIPTION_KINDS]
        direct += [slot for slot in slots if slot.kind == "index" and not contest.leads_to][:1]
        failed = [self.training[cell] for cell in self.failures]
        by_name, loaders = self.meter.collection.by_name, self.meter.rule.loaders
        files = [{by_name[name].path for name in loaders(t) & by_name.keys()} for t in failed]
        asked = words(" ".join(tally.query.text for tally in failed))

        def claim(line: Slot) -> tuple[int, int]:
            """The failures that went through the line's router, then the words that it shares."""
            return sum(line.file in loaded for loaded in files), len(words(line.text) & asked)

        route = max((slot for slot in slots if slot.kind == "route"), key=claim, default=None)
        if route is None or not (routed := claim(route)[0]):
            return direct
        if routed == len(failed):
            return [route]
        return [route, *direct] if routed * 2 >= len(failed) else [*direct, route]

    def parent(self, settings: Settings) -> Entry | None:
        tried = [entry for entry in self.contest.entries if entry.promise > 0]
        if settings["parent"] == "original" or not tried:
            return None
        return max(tried, key=lambda entry: entry.promise)

    def brief(self, slot: Slot, settings: Settings, limit: int) -> Brief:
        collection, parent = self.scene.collection, self.parent(settings)
        texts: Candidate = parent.texts if parent else {}
        text = texts.get(slot.id, slot.text)
        misses = self._misses(parent)
        shortest = _SHORTEST_TARGET if slot.kind in DESCRIPTION_KINDS else _SHORTEST_TARGET // 2
        target = max(shortest, round(len(text) * LENGTHS[str(settings["length"])]))
        rivals = [miss.rival for miss in misses if miss.rival in collection.by_name]
        names = dict.fromkeys([*rivals, *(skill.name for skill in collection.skills)])
        return Brief(
            skill=collection.by_name[self.contest.skill],
            slot=slot,
            parent=text,
            edit=settings["edit"],
            target_chars=min(target, limit),
            max_chars=limit,
            misses=misses,
            training=tuple(dict.fromkeys(tally.query.text for tally in self.training.values())),
            neighbours=tuple(collection.by_name[n] for n in names if n and n != slot.skill),
            attempts=tuple(
                Attempt(text=entry.texts[slot.id], fixed=entry.fixed, asked=entry.probed)
                for entry in self.contest.entries
                if slot.id in entry.texts
            ),
            pins=pins_in(slot.text, self.spec),
        )

    def _misses(self, parent: Entry | None) -> tuple[Miss, ...]:
        """The original's training failures, less those that the parent is known to fix."""
        known: Mapping[Cell, Tally] = parent.tallies if parent else {}
        failures = {c: found for c, found in self.failures.items() if c not in self.given_up}
        for cell, tally in known.items():
            if self.contest.passes(self.meter, tally):
                failures.pop(cell, None)
            elif self.training[cell].passed and (found := diagnose(self.meter, self.scene, tally)):
                failures[cell] = found
        misses = {}
        for cell, found in failures.items():
            wanted = found.cause != "false_trigger"
            if found.skill == self.contest.skill or (wanted and self.contest.leads_to):
                text = self.training[cell].query.text
                misses[text] = Miss(
                    query=text, should_trigger=wanted, cause=found.cause, rival=found.rival
                )
        return tuple(misses.values())

    async def probe(self, entry: Entry) -> None:
        """One run each of a few training failures; on a free host, of every training query."""
        cells = [cell for cell in self.training if self.meter.hosts[cell[0]].info.proxy]
        cells += self._paid_probes()
        tallies = await together(
            self.contest.measure(self.meter, entry, cell[0], self.training[cell].query, runs=1)
            for cell in cells
        )
        judged = [t for t in tallies if t.host in self.meter.judges and t.passed is not None]
        failing = [t for t in judged if not self.contest.passes(self.meter, self.training[t.cell])]
        passing = sum(self.contest.passes(self.meter, tally) for tally in judged)
        entry.probed = len(failing)
        entry.fixed = sum(self.contest.passes(self.meter, tally) for tally in failing)
        entry.promise = (passing - len(judged) + len(failing)) / max(1, len(failing))
        for tally in failing:
            found = diagnose(self.meter, entry.scene or self.scene, tally)
            if found is None or found.cause != "answered_unaided":
                self._fixable.add(tally.cell)
            elif not self.meter.proxy:
                self._unaided[tally.cell] += 1

    def _paid_probes(self) -> list[Cell]:
        paid = [cell for cell in self.failures if not self.meter.hosts[cell[0]].info.proxy]
        given_up = self.given_up
        if hopeful := [cell for cell in paid if cell not in given_up]:
            hopeful.sort(key=lambda cell: self.training[cell].right)
            # Three runs for twelve training queries; after four candidates two, then one.
            dozens = max(1, len(self.training) / 12)
            return hopeful[: round(dozens * max(1, 3 - (len(self.contest.entries) - 1) // 4))]
        # One run keeps an eye on what was given up, in case a candidate does fix it.
        return sorted(paid, key=self._unaided.__getitem__)[:1]
