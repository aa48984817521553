"""What `--gate no-worse` found, as a result records it."""

from typing import Literal

from optimizer.core.base import Frozen

ChangeKind = Literal["new", "edited", "renamed", "removed"]
FaultKind = Literal["loses", "takes", "unlisted", "off_map", "unreadable", "unanswered"]


class Tally(Frozen):
    right: int
    total: int


class Showing(Frozen):
    """A skill's queries that pass, of those that were run."""

    positives: Tally
    near_misses: Tally


class Fault(Frozen):
    """One reason for which the gate fails."""

    skill: str
    """Or the name of an instruction file, where its index was edited."""
    kind: FaultKind
    host: str = ""
    detail: str = ""
    """What the listing now shows, whose map it was, or why a file cannot be read."""
    caused_by: tuple[str, ...] = ()
    """For `unlisted`, the other skills that grew."""
    queries: int = 0
    of_its_own: bool = True
    """False if some of those queries are other skills'."""
    pairs: int = 0
    """Fresh runs of each version that confirmed it; none on a proxy."""
    worse: int = 0
    better: int = 0
    """Pairs in which only today's version went wrong, and in which only the baseline did."""


class MovedQuery(Frozen):
    """A query that goes otherwise than at the baseline."""

    query: str
    host: str
    kind: Literal["lost", "taken", "gained"]
    skill: str | None
    """Whose query it is; None where no skill should load."""
    should_trigger: bool
    cause: str
    """The changed skill that it is laid to."""
    confirmed: bool
    """By fresh runs, with the other queries that are laid to that skill."""
    fails_gate: bool
    loaded: tuple[str, ...] = ()
    """The skills that now load on it against the labels."""
    before: Tally
    after: Tally
    """Right runs. For `taken`, the runs that the taker stayed out of."""
    labelled_by: Literal["author", "model", "baseline"] = "author"
    """`baseline`: the change deleted or relabelled it."""


class DroppedLabel(Frozen):
    """A label of the baseline that the change took away. It is still judged."""

    query: str
    skill: str | None
    should_trigger: bool
    kind: Literal["deleted", "relabelled"]


class SkillRow(Frozen):
    """A skill that the change touched or affected."""

    skill: str
    change: ChangeKind | None
    """None where its own text is as it was."""
    was: tuple[str, ...] = ()
    """Its other names at the baseline."""
    file: str = ""
    host: str = ""
    before: Showing | None = None
    after: Showing | None = None
    """None where none of its queries was run."""
    drafted: int = 0
    """How many of its queries a model wrote and labelled."""
    needs_queries: bool = False
    """It has none, so nothing is known of its own requests."""


class ChangeReport(Frozen):
    baseline: str
    commit: str
    skills: tuple[str, ...]
    """All that the gate was asked about."""
    rows: tuple[SkillRow, ...] = ()
    faults: tuple[Fault, ...] = ()
    moved: tuple[MovedQuery, ...] = ()
    dropped_labels: tuple[DroppedLabel, ...] = ()
    others_tried: int = 0
    others_in_all: int = 0
    """Queries of the skills that did not change: how many were run, and how many there are."""
    no_fix: str = ""
    """Why a rewriter that was named has no fix to offer, as a clause."""

    @property
    def is_empty(self) -> bool:
        """Nothing changed that the gate looks at, and nothing is wrong."""
        return not (self.rows or self.faults or self.dropped_labels or self.others_tried)
