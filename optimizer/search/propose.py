"""Fill contests with candidates: the author's, then the rewriter's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from optimizer.config import RunSpec
from optimizer.errors import HostError
from optimizer.measure.meter import Meter
from optimizer.measure.together import together
from optimizer.model.collection import Candidate, Slot
from optimizer.search.coach import GIVE_UP_AFTER, Coach
from optimizer.search.contest import Contest, Entry, Findings, merged
from optimizer.search.room import DESCRIPTION_KINDS, objection, slot_limits
from optimizer.search.study import Chooser, by_optuna
from optimizer.search.writer import Writer

AUTHOR = "author"


@dataclass
class Proposer:
    meter: Meter
    spec: RunSpec
    findings: Findings
    writer: Writer | None
    declined: frozenset[str] = frozenset()
    choose: Chooser = by_optuna
    skill_count: int = 1
    """How many skills the whole search works on."""

    async def fill(self, contests: Sequence[Contest]) -> None:
        """The contests' candidates of one round share a scene, and so share their runs."""
        coaches = [Coach(self.meter, contest, self.spec) for contest in contests]
        editing = [slot for coach in coaches for slot in coach.slots]
        if self.skill_count > len(contests):  # other contests will want their share too
            editing = list(self.meter.collection.slots)
        limits = slot_limits(self.meter.collection, self.spec, editing)
        self.meter.stage = "Writing candidates"
        for coach in coaches:
            await self._enter_authors(coach)
        winnable = [c for c in coaches if c.slots and c.contest.can_be_won(self.meter)]
        winnable = [coach for coach in winnable if self._is_visible(coach)]
        failures: list[str] = []
        for number in range(self.spec.rewrites if self.writer and winnable else 0):
            entries = await together(self._rewrite(c, number, limits, failures) for c in winnable)
            await self._probe_together(dict(zip(winnable, entries, strict=True)), number)
        if failures:
            self._report_failures(failures, self.spec.rewrites * len(winnable))
        for coach in coaches:
            self._note_given_up(coach)

    def _is_visible(self, coach: Coach) -> bool:
        """Whether some host shows the text that would be rewritten."""
        name = coach.contest.skill
        listed = [self.meter.listing(host, coach.scene).get(name) for host in self.meter.judges]
        if any(entry and entry.state != "hidden" for entry in listed):
            return True
        coach.slots = [slot for slot in coach.slots if slot.kind not in DESCRIPTION_KINDS]
        if not coach.slots:
            self.findings.notes.append(
                f"The description of {name} is not visible to the host, so it was not rewritten."
            )
        return bool(coach.slots)

    def _enter(self, contest: Contest, origin: str, slot: Slot) -> Entry:
        number = sum(entry.skill == contest.skill for entry in contest.entries) + 1
        prefix = f"{contest.skill}/" if self.skill_count > 1 else ""
        entry = Entry(f"{prefix}c{number}", contest.skill, origin, {})
        contest.entries.append(entry)
        self.findings.entries.append(entry)
        return entry

    def _admit(self, contest: Contest, entry: Entry, texts: Candidate, problem: str | None) -> None:
        slots = self.meter.collection.slot_by_id
        changed = {slot: text for slot, text in texts.items() if text != slots[slot].text}
        if not changed:
            problem = "is the same as the original"
        elif any(other.texts == changed for other in contest.entries):
            problem = "repeats an earlier candidate"
        elif self.declined.intersection(changed.values()):
            problem = "was declined before"
        entry.texts = changed
        if problem:
            entry.drop("rejected", problem)

    async def _enter_authors(self, coach: Coach) -> None:
        collection, contest = self.meter.collection, coach.contest
        slots = [s for s in collection.slots if s.skill == contest.skill]
        slot = next((slot for slot in slots if slot.kind in DESCRIPTION_KINDS), None)
        if slot is None or not self.spec.candidates:
            return
        limit = slot_limits(collection, self.spec, [slot])[slot.id]
        entered = []
        for given in self.spec.candidates:
            text, entry = " ".join(given.split()), self._enter(contest, AUTHOR, slot)
            self._admit(contest, entry, {slot.id: text}, objection(slot, text, limit, self.spec))
            if entry.status == "rejected":
                self.findings.warnings.append(
                    f"Your candidate {entry.id} was not measured: it {entry.reason}."
                )
            else:
                entry.scene = self.meter.scene({**contest.base, **entry.texts}, entry.id)
                entered.append(entry)
        # A few at a time, so that later probes can leave out what the first ones all missed.
        for start in range(0, len(entered), GIVE_UP_AFTER + 1):
            await together(coach.probe(e) for e in entered[start : start + GIVE_UP_AFTER + 1])

    async def _rewrite(
        self, coach: Coach, number: int, limits: Mapping[str, int], failures: list[str]
    ) -> Entry:
        assert self.writer is not None
        contest, slot = coach.contest, coach.slots[number % len(coach.slots)]
        history = [(entry.settings, entry.promise) for entry in contest.entries if entry.settings]
        settings = self.choose(history, self.spec.seed)
        brief, parent = coach.brief(slot, settings, limits[slot.id]), coach.parent(settings)
        context = coach.scene.collection.digest, sorted(self.meter.hosts), sorted(self.declined)
        rewrite = await self.writer.write(brief, context, number)
        entry = self._enter(contest, self.writer.label, slot)
        entry.settings = settings
        if rewrite.text is None:
            entry.drop("rejected", rewrite.reason)
            failures += [rewrite.reason] * rewrite.failed
        else:
            texts = {**(parent.texts if parent else {}), slot.id: rewrite.text}
            problem = objection(slot, rewrite.text, limits[slot.id], self.spec)
            self._admit(contest, entry, texts, problem)
        return entry

    async def _probe_together(self, entries: Mapping[Coach, Entry], number: int) -> None:
        usable = {coach: entry for coach, entry in entries.items() if entry.status != "rejected"}
        if not usable:
            return
        first_coach, first = next(iter(usable.items()))
        label = first.id if len(usable) == 1 else f"round {number + 1}"
        scene = self.meter.scene({**first_coach.contest.base, **merged(usable.values())}, label)
        company = frozenset(entry.skill for entry in usable.values() if len(usable) > 1)
        for entry in usable.values():
            entry.scene, entry.company = scene, company
        await together(coach.probe(entry) for coach, entry in usable.items())

    def _report_failures(self, failures: list[str], asked: int) -> None:
        assert self.writer is not None
        message = (
            f"The rewriter {self.writer.label} failed on {len(failures)} of {asked} calls: "
            f"{failures[-1]}"
        )
        if len(failures) == asked and not self.spec.candidates:
            raise HostError(message)
        self.findings.warnings.append(message)

    def _note_given_up(self, coach: Coach) -> None:
        texts = dict.fromkeys(coach.training[cell].query.text for cell in sorted(coach.given_up))
        if texts:
            self.findings.notes.append(
                f"The agent answered these without {coach.contest.skill} for the original and for "
                f"at least {GIVE_UP_AFTER} candidates, so later rewrites were not aimed at them: "
                f"{'; '.join(map(repr, texts))}. Wording may not be the problem. Check that they "
                "need the skill, or name it in AGENTS.md or CLAUDE.md."
            )
