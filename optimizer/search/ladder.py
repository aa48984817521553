"""Ever shorter versions of each description, and how a budget is shared out among them."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

from optimizer.model.collection import Slot

_STEP, _SHORTEST = 0.88, 40


@dataclass
class Ladder:
    """Rung 0 is the original. A rung's text is written only when it is needed."""

    slot: Slot
    keep: tuple[str, ...] = ()
    """Words that training queries were lost without."""
    floor: int = 0
    """Anything shorter is thought to lose a query."""
    limits: list[int] = field(default_factory=list)
    texts: dict[int, str] = field(default_factory=dict)
    """By limit."""

    def __post_init__(self) -> None:
        limit = len(self.slot.text)
        self.texts[limit] = self.slot.text
        while limit >= _SHORTEST or not self.limits:
            self.limits.append(limit)
            limit = int(limit * _STEP)

    def size(self, limit: int) -> int:
        return len(self.texts[limit]) if limit in self.texts else limit

    def fill(self, limit: int, text: str | None) -> None:
        """Take a rung's text. A rung that got none, or nothing new, is removed."""
        if text is None or text in self.texts.values():
            self.limits = [other for other in self.limits if other != limit]
        else:
            self.texts[limit] = text
            self.limits += [] if limit in self.limits else [limit]
        self.limits.sort(key=self.size, reverse=True)


@dataclass(frozen=True)
class Sharing:
    proportional: float = 0.5
    """0 cuts the longest descriptions to one length; 1 cuts all by the same share."""
    favour: float = 1.0
    """How much more room a fragile skill gets."""


def allot(
    ladders: Sequence[Ladder], budget: int, sharing: Sharing, fragile: set[str]
) -> dict[str, int]:
    """Each slot's rung. No text is shorter than its floor, so the sum may not fit."""
    rungs = [[limit for limit in one.limits if one.size(limit) >= one.floor] for one in ladders]
    chosen = [0] * len(ladders)

    def size(index: int, step: int = 0) -> int:
        return ladders[index].size(rungs[index][chosen[index] + step])

    def plenty(index: int) -> float:
        slot = ladders[index].slot
        claim: float = max(1, len(slot.text)) ** sharing.proportional
        return size(index) / claim / (sharing.favour if slot.id in fragile else 1)

    total = sum(map(size, range(len(ladders))))
    queue = sorted((-plenty(index), index) for index in range(len(ladders)))
    while queue and total > budget:
        _, index = heapq.heappop(queue)
        if chosen[index] + 1 < len(rungs[index]):
            total -= size(index) - size(index, 1)
            chosen[index] += 1
            heapq.heappush(queue, (-plenty(index), index))
    for index in sorted(range(len(ladders)), key=plenty):  # hand back what the last cut left over
        while chosen[index] and rungs[index][chosen[index] - 1] in ladders[index].texts:
            if total + size(index, -1) - size(index) > budget:
                break
            total += size(index, -1) - size(index)
            chosen[index] -= 1
    return {ladder.slot.id: rungs[index][chosen[index]] for index, ladder in enumerate(ladders)}
