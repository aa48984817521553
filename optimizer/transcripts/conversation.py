"""A conversation as turns, whichever agent saved it."""

from dataclasses import dataclass, field


@dataclass
class UserTurn:
    """What the user sent, and what the agent loaded before the user spoke again."""

    text: str = ""
    """Empty where no person wrote it, as in a subagent's work."""
    at: float | None = None
    id: str = ""
    """The agent's own, which a copy in a forked conversation keeps."""
    opens: bool = False
    """No turn came before it."""
    is_command: bool = False
    answered: bool = False
    """The model replied. Without that, a skill that did not load was not missed."""
    loads: dict[str, str] = field(default_factory=dict)
    """The id of a call, to the name that it loaded."""
    invoked: set[str] = field(default_factory=set)
    """The names that the user gave in the agent's own syntax, such as `/name`."""
    edited: set[str] = field(default_factory=set)
    """The skills whose SKILL.md the agent changed, so that reading it was no load."""


class Conversation:
    """A reader tells it what happened, in order, and it cuts that into turns."""

    def __init__(self) -> None:
        self.folder: str | None = None
        """Where the agent was started."""
        self.is_subagent = False
        """An agent gave it its task, so its loads count and its prompts do not."""
        self.turn = UserTurn()
        self._finished: list[UserTurn] = []
        self._has_history = False

    def start_in(self, folder: object) -> None:
        if self.folder is None and isinstance(folder, str):
            self.folder = folder

    def prompt(self, text: str, at: float | None, turn_id: str = "") -> None:
        if self.is_subagent:
            return
        turn = UserTurn(text.strip(), at, turn_id)
        self.end_turn()
        turn.opens = not self._has_history
        self.turn = turn

    def command(self, name: str, arguments: str, at: float | None, turn_id: str = "") -> None:
        if self.is_subagent:
            return
        self.prompt(arguments, at, turn_id)
        self.turn.is_command = True
        self.turn.invoked.add(name)

    def load(self, name: object, call: object = None, at: float | None = None) -> None:
        if not isinstance(name, str):
            raise TypeError("a skill's name is text")
        self.turn.loads[str(call or name)] = name
        self.turn.answered = True
        if self.turn.at is None:
            self.turn.at = at

    def fail(self, call: object) -> None:
        self.turn.loads.pop(str(call), None)

    def answer(self) -> None:
        self.turn.answered = True

    def summarise(self) -> None:
        """Earlier turns were replaced by a summary, which the next prompt may rely on."""
        self._has_history = True

    def end_turn(self) -> None:
        turn, self.turn = self.turn, UserTurn()
        if turn.text or turn.invoked or turn.answered:
            self._finished.append(turn)
        self._has_history |= turn.answered

    def take_finished(self) -> list[UserTurn]:
        finished, self._finished = self._finished, []
        return finished
