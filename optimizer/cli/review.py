"""Show drafted queries at the terminal, for the author to flip, drop or add rows."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from optimizer.cli import console
from optimizer.cli.options import typed_text
from optimizer.core.paths import shown
from optimizer.queries.write import Draft
from optimizer.report.text import visible_line

_KEYS = (
    "Enter accepts. `3 7` flips rows and `d 3 7` drops them. `s` skips the review.\n"
    "`+ TEXT` adds a request that should load it, and `- TEXT` one that should not."
)
_NUMBERS = re.compile(r"([fd-]?)\s*([0-9]{1,4}(?:[\s,]+[0-9]{1,4})*),?", re.IGNORECASE)
_ADDITION = re.compile(r"([+-])\s*(.*\w.*)")
_MARGIN = 13


class TerminalReviewer:
    """`asking` is entered around each question, to hold back progress and let Ctrl-C through."""

    def __init__(self, asking: Callable[[], AbstractContextManager[None]]) -> None:
        self._asking = asking

    def review(self, skill: str, rows: Sequence[Draft]) -> list[Draft]:
        table = _Table(rows)
        heading = (
            f"Should {visible_line(skill)} load for these? Those you accept count as your own."
        )
        text = f"\n{heading}\n{table.lines(range(len(rows)))}\n{_KEYS}"
        with self._asking():
            while (answer := console.ask(f"{text}\n> ")) is not None:
                if answer.lower() in ("", "y", "yes"):
                    return table.kept
                if answer.lower() in ("s", "skip", "q"):
                    break
                changed = table.edit(visible_line(typed_text(answer)))
                text = table.lines(changed) if changed else f"Nothing was changed.\n{_KEYS}"
        return []

    def wants_saved(self, files: Sequence[Path]) -> bool:
        names = ", ".join(visible_line(str(shown(file))) for file in files)
        with self._asking():
            return console.confirm(f"Save them as {names}, for later runs and CI?")


class _Table:
    """A dropped row keeps its number, and dropping it again brings it back."""

    def __init__(self, rows: Sequence[Draft]) -> None:
        self._rows, self._dropped = list(rows), set[int]()

    @property
    def kept(self) -> list[Draft]:
        return [row for at, row in enumerate(self._rows) if at not in self._dropped]

    def edit(self, answer: str) -> list[int]:
        """The places of the rows that it changed; none if any of it is not understood."""
        if numbered := _NUMBERS.fullmatch(answer):
            places = sorted({int(number) - 1 for number in re.findall(r"\d+", numbered[2])})
            if places[0] < 0 or places[-1] >= len(self._rows):
                return []
            if numbered[1].lower() in ("d", "-"):
                self._dropped ^= set(places)
            else:
                for at in places:
                    self._rows[at] = Draft(self._rows[at].query, not self._rows[at].should_trigger)
            return places
        if added := _ADDITION.fullmatch(answer):
            self._rows.append(Draft(added[2], added[1] == "+"))
            return [len(self._rows) - 1]
        return []

    def lines(self, places: Iterable[int]) -> str:
        return "\n".join(map(self._line, places))

    def _line(self, at: int) -> str:
        row = self._rows[at]
        label = "dropped" if at in self._dropped else "yes" if row.should_trigger else "no"
        return textwrap.fill(
            visible_line(row.query),
            max(console.stderr.width, 3 * _MARGIN) - 1,
            initial_indent=f"{at + 1:3}  {label}".ljust(_MARGIN),
            subsequent_indent=" " * _MARGIN,
        )
