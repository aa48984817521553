"""Make candidates: the author's own, and the rewriter's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from optimizer.core.collection import Candidate, Slot
from optimizer.core.errors import HostError
from optimizer.core.spec import RunSpec
from optimizer.core.text import one_line
from optimizer.measure.evaluator import Evaluator
from optimizer.search.char_budget import DESCRIPTION_KINDS, objection, slot_limits
from optimizer.search.outcome import AUTHOR, Attempt, Remarks
from optimizer.search.training import Training
from optimizer.search.writer import Writer


@dataclass(frozen=True)
class Proposer:
    evaluator: Evaluator
    spec: RunSpec
    writer: Writer | None
    declined: frozenset[str] = frozenset()
    skill_count: int = 1
    """How many skills the whole search works on."""
    given: Candidate | None = None
    """An earlier run's texts, which are entered in place of the spec's candidates."""

    @property
    def rounds(self) -> int:
        return self.spec.rewrites if self.writer else 0

    def limits(self, trainings: Sequence[Training]) -> Mapping[str, int]:
        """The longest text for each slot."""
        collection = self.evaluator.collection
        if self.skill_count > len(trainings):  # other skills will want their share too
            return slot_limits(collection, self.spec, collection.slots)
        return slot_limits(collection, self.spec, [s for one in trainings for s in one.slots])

    def authors(self, skill: str) -> list[Attempt]:
        collection = self.evaluator.collection
        if self.given is not None:
            own = {s: t for s, t in self.given.items() if collection.slot_by_id[s].skill == skill}
            return [Attempt(self._next_id(skill, []), skill, AUTHOR, own)] if own else []
        slots = [s for s in collection.slots if s.skill == skill and s.kind in DESCRIPTION_KINDS]
        if not slots or not self.spec.candidates:
            return []
        slot = slots[0]
        limit = slot_limits(collection, self.spec, [slot])[slot.id]
        attempts: list[Attempt] = []
        for text in map(one_line, self.spec.candidates):
            attempt = Attempt(self._next_id(skill, attempts), skill, AUTHOR, {slot.id: text})
            attempts.append(self._admit(attempt, slot, limit, attempts))
        return attempts

    async def rewrite(
        self,
        training: Training,
        parent: Attempt | None,
        earlier: Sequence[Attempt],
        limits: Mapping[str, int],
    ) -> Attempt:
        """The rewriter's next candidate, built on `parent` or on the original."""
        assert self.writer is not None
        number = sum(attempt.origin != AUTHOR for attempt in earlier)
        skill, slot = training.search.skill, training.slots[number % len(training.slots)]
        brief = training.brief(slot, limits[slot.id], parent, earlier)
        rewrite, audited = await self.writer.write_audited(brief, self._context(training), number)
        settings = {"edit": brief.edit, "parent": parent.id if parent else "original"}
        attempt = Attempt(self._next_id(skill, earlier), skill, self.writer.label, {}, settings)
        if rewrite.text is None:
            return replace(attempt, unanswered=rewrite.failed).ended("rejected", rewrite.reason)
        texts = {**(parent.texts if parent else {}), slot.id: rewrite.text}
        return self._admit(
            replace(attempt, texts=texts, audited=audited), slot, limits[slot.id], earlier
        )

    def remarks(self, attempts: Sequence[Attempt]) -> Remarks:
        """On the candidates that could not be had. A rewriter that never answered is an error."""
        warnings = [
            f"Your candidate {attempt.id} was not measured: it {attempt.reason}."
            for attempt in attempts
            if attempt.origin == AUTHOR and attempt.status == "rejected"
        ]
        written = [attempt for attempt in attempts if attempt.origin != AUTHOR]
        if failed := [attempt for attempt in written if attempt.unanswered]:
            message = (
                f"The rewriter {failed[-1].origin} failed on {len(failed)} of {len(written)} "
                f"calls: {failed[-1].reason}"
            )
            if len(failed) == len(attempts):
                raise HostError(message)
            warnings.append(message)
        return Remarks(warnings=tuple(warnings))

    def _context(self, training: Training) -> object:
        """What a stored rewrite depends on besides its brief's texts."""
        runner, hosts = self.evaluator.runner, self.evaluator.hosts.values()
        return (
            training.search.base_variant.collection.digest,
            sorted(runner.key(host.info) for host in hosts),
            sorted((q.text, sorted(q.expected), sorted(q.forbidden)) for q in training.queries),
            sorted(self.declined),
        )

    def _next_id(self, skill: str, earlier: Sequence[Attempt]) -> str:
        prefix = f"{skill}/" if self.skill_count > 1 else ""
        return f"{prefix}c{len(earlier) + 1}"

    def _admit(
        self, attempt: Attempt, slot: Slot, limit: int, earlier: Sequence[Attempt]
    ) -> Attempt:
        slots = self.evaluator.collection.slot_by_id
        changed: Candidate = {s: text for s, text in attempt.texts.items() if text != slots[s].text}
        if not changed:
            problem: str | None = "is the same as the original"
        elif any(other.texts == changed for other in earlier):
            problem = "repeats an earlier text"
        elif self.declined.intersection(changed.values()):
            problem = "was declined before"
        else:
            problem = objection(slot, attempt.texts[slot.id], limit, self.spec)
        attempt = replace(attempt, texts=changed)
        return attempt.ended("rejected", problem) if problem else attempt


def best_so_far(attempts: Sequence[Attempt]) -> Attempt | None:
    """The one that the next rewrite builds on; None for the original."""
    gaining = [attempt for attempt in attempts if attempt.probe_gain > 0]
    return max(gaining, key=lambda attempt: attempt.probe_gain, default=None)
