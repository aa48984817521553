"""Count each skill's loads, and collect the prompts that could become its queries."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from optimizer.core.collection import Skill
from optimizer.core.limits import MAX_QUERY_CHARS
from optimizer.transcripts.conversation import UserTurn
from optimizer.transcripts.names import SkillNames
from optimizer.transcripts.words import changes_subject, stands_alone

Evidence = Literal["asked_by_hand", "loaded", "near"]

_SAME_SITTING_SECONDS = 3600
_ATTACHMENT = re.compile(r"\[Image #\d+\] ?")
_ROOM_IN_CHARS = 10_000_000
_CHARS_OF_OVERHEAD = 200


class Prompts:
    """Distinct prompts by skill, with how often each came. When it is full, it takes no new one."""

    def __init__(self) -> None:
        self.by_skill: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.no_room = 0
        self._room = _ROOM_IN_CHARS

    def add(self, text: str, skill: str = "") -> None:
        counts = self.by_skill[skill]
        if text not in counts:
            if self._room <= 0:
                self.no_room += 1
                return
            self._room -= len(text) + _CHARS_OF_OVERHEAD
        counts[text] += 1


class LoadCounts:
    """Fed the newest conversations first, so that it is the oldest prompts that find no room."""

    def __init__(self, skills: Sequence[Skill], since: float) -> None:
        self._names = SkillNames(skills)
        self._since = since
        self._counted: set[int] = set()
        self.loads: Counter[str] = Counter()
        self.by_hand: Counter[str] = Counter()
        self.loaded, self.missed, self.unclaimed = Prompts(), Prompts(), Prompts()
        self.left_out = 0
        """Prompts with a load or a miss that cannot be a query."""

    def add(self, turns: Iterable[UserTurn]) -> None:
        """One conversation."""
        before: UserTurn | None = None
        for turn in turns:
            asked, chosen = self._skills_of(turn)
            if not (turn.answered or asked):
                continue  # a failed request, or a command such as /model
            is_recent = turn.at is None or turn.at >= self._since
            is_new = is_recent and not ((asked or chosen) and self._is_a_copy(turn))
            if is_new:
                self.by_hand.update(asked)
                self.loads.update(chosen)
            if before is not None:
                self._sort(before, turn, asked)
            is_plain = not (asked or turn.invoked or turn.is_command)
            before = turn if is_new and is_plain and turn.text else None
        if before is not None:
            self._sort(before, UserTurn(), set())

    def _skills_of(self, turn: UserTurn) -> tuple[set[str], set[str]]:
        """Those that the user asked for, and those that the agent chose by itself."""
        names = self._names
        loaded = self._loaded(turn)
        asked = names.own(turn.invoked) | names.requested_in(turn.text)
        if loaded:
            asked |= loaded & names.mentioned_in(turn.text)
        return asked, loaded - asked

    def _loaded(self, turn: UserTurn) -> set[str]:
        return self._names.own(turn.loads.values()) - self._names.own(turn.edited)

    def _is_a_copy(self, turn: UserTurn) -> bool:
        """A conversation that is forked, or by some versions resumed, saves its past again."""
        key = hash((turn.id, turn.text))
        known = key in self._counted
        if turn.id:
            self._counted.add(key)
        return known

    def _sort(self, turn: UserTurn, following: UserTurn, asked_next: set[str]) -> None:
        loaded = self._loaded(turn)
        missed = {name for name in asked_next - loaded if _answers(following, turn, name)}
        text = _ATTACHMENT.sub("", turn.text)
        if not _can_be_a_query(text, turn):
            if loaded or missed:
                self.left_out += 1
            return
        for name in loaded:
            self.loaded.add(text, name)
        for name in missed:
            self.missed.add(text, name)
        if not (turn.loads or missed):
            self.unclaimed.add(text)


def _answers(asking: UserTurn, turn: UserTurn, name: str) -> bool:
    """Whether the user named the skill for the request in `turn`, and not for a new one."""
    if asking.at and turn.at and asking.at - turn.at > _SAME_SITTING_SECONDS:
        return False
    return not changes_subject(asking.text, turn.text, name)


def _can_be_a_query(text: str, turn: UserTurn) -> bool:
    if not text or len(text) > MAX_QUERY_CHARS or "SKILL.md" in text:
        return False
    return turn.opens or stands_alone(text)
