"""Ever shorter versions of each description, and how a budget is shared out among them."""

import heapq
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from optimizer.core.collection import Slot

_STEP, _SHORTEST = 0.88, 40
_TRIALS, _RANDOM_TRIALS = 60, 15

Risk = Callable[[float], float]
"""For a length, how much of a skill's requests a cut to it is expected to lose."""


@dataclass
class LengthOptions:
    """The first option is the original. Another's text is written only when it is needed."""

    slot: Slot
    most: int
    """The longest that a new text may be."""
    is_too_long: bool = False
    """The original will do only if no other option does."""
    shares: bool = True
    """If not, it need only come within `most`."""
    aim: float = 1
    """The share of its limit that a text is asked to take."""
    keep: tuple[str, ...] = ()
    """Words that training queries were lost without."""
    floor: int = 0
    """Anything shorter is thought to lose a query."""
    limits: list[int] = field(init=False)
    texts: dict[int, str] = field(init=False)
    """By limit."""

    def __post_init__(self) -> None:
        size = len(self.slot.text)
        self.limits, self.texts = [size], {size: self.slot.text}
        limit = self.most if self.is_too_long else min(self.most, int(size * _STEP))
        if self.is_too_long:
            self.limits.append(limit)
            limit = int(limit * _STEP)
        while self.shares and limit >= _SHORTEST:
            self.limits.append(limit)
            limit = int(limit * _STEP)

    @property
    def choices(self) -> list[int]:
        """The limits that may be chosen, longest first."""
        limits = self.limits[1:] if self.is_too_long else self.limits
        return [limit for limit in limits if self.size(limit) >= self.floor] or self.limits[:1]

    def size(self, limit: int) -> int:
        return len(self.texts[limit]) if limit in self.texts else int(limit * self.aim)

    def fill(self, limit: int, text: str | None) -> None:
        """Take the text for a limit. A limit that got none, or nothing new, is removed."""
        if text is None or text in self.texts.values():
            self.limits = [other for other in self.limits if other != limit]
        else:
            self.texts[limit] = text
            self.limits += [] if limit in self.limits else [limit]
        self.limits.sort(key=self.size, reverse=True)

    def stop_at(self, text: str) -> None:
        """Leave no other choice."""
        self.limits, self.texts, self.floor = [len(text)], {len(text): text}, 0


@dataclass(frozen=True)
class Sharing:
    """The rule for which description gives up characters next. The default is an even cut."""

    proportional: float = 1.0
    """0 cuts the longest descriptions to one length; 1 cuts all by the same share."""
    caution: float = 0.0
    """How strongly a description is spared where its next cut is risky."""
    foresight: float = 0.1
    """How deep that next cut is taken to be, as a share of the text."""
    risks: Mapping[str, Risk] = field(default_factory=dict)

    def plenty(self, slot: Slot, size: int) -> float:
        """The description with the most is cut first."""
        even: float = size / max(1, len(slot.text)) ** self.proportional
        if not (risk := self.risks.get(slot.id)):
            return even
        slope = (risk(size * (1 - self.foresight)) - risk(size)) / self.foresight
        return even / (1 + self.caution * slope)


def allot(all_options: Sequence[LengthOptions], budget: int, sharing: Sharing) -> dict[str, int]:
    """Each slot's limit. No text is shorter than its floor, so the sum may not fit."""
    choices = [options.choices for options in all_options]
    chosen = [0] * len(all_options)

    def size(index: int, step: int = 0) -> int:
        return all_options[index].size(choices[index][chosen[index] + step])

    def plenty(index: int) -> float:
        return sharing.plenty(all_options[index].slot, size(index))

    sharers = [index for index, options in enumerate(all_options) if options.shares]
    total = sum(map(size, sharers))
    queue = sorted((-plenty(index), index) for index in sharers)
    while queue and total > budget:
        _, index = heapq.heappop(queue)
        if chosen[index] + 1 < len(choices[index]):
            total -= size(index) - size(index, 1)
            chosen[index] += 1
            heapq.heappush(queue, (-plenty(index), index))
    for index in sorted(sharers, key=plenty):  # hand back what the last cut left over
        while chosen[index] and choices[index][chosen[index] - 1] in all_options[index].texts:
            if total + size(index, -1) - size(index) > budget:
                break
            total += size(index, -1) - size(index)
            chosen[index] -= 1
    return {
        options.slot.id: choices[index][chosen[index]] for index, options in enumerate(all_options)
    }


def safest_sharing(
    all_options: Sequence[LengthOptions], budget: int, risks: Mapping[str, Risk], seed: int
) -> Sharing:
    """The rule under which this collection is expected to lose least. No trial makes a run."""
    import optuna

    def expected_loss(trial: optuna.Trial) -> float:
        sharing = Sharing(
            trial.suggest_float("proportional", 0, 1),
            trial.suggest_float("caution", 0.01, 1000, log=True),
            trial.suggest_float("foresight", 0.05, 0.6),
            risks,
        )
        choices = allot(all_options, budget, sharing)
        return sum(risks[one.slot.id](one.size(choices[one.slot.id])) for one in all_options)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed % 2**32, n_startup_trials=_RANDOM_TRIALS)
    study = optuna.create_study(sampler=sampler)
    study.enqueue_trial({"proportional": 1.0, "caution": 0.01, "foresight": 0.1})
    study.optimize(expected_loss, n_trials=_TRIALS)
    return Sharing(**study.best_params, risks=risks)
