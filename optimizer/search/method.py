"""The steps that differ between a search on fresh queries and one on the author's alone."""

from collections.abc import AsyncIterator, Sequence
from typing import Protocol

from optimizer.core.collection import Candidate
from optimizer.core.query import Query
from optimizer.measure.evaluator import Evaluator
from optimizer.search.joint_check import JointCheck
from optimizer.search.outcome import Attempt, Evidence
from optimizer.search.propose import Proposer
from optimizer.search.skill_search import Leader, SkillSearch, Subject
from optimizer.search.training import Training


class Method(Protocol):
    @property
    def evaluator(self) -> Evaluator: ...

    @property
    def proposer(self) -> Proposer: ...

    @property
    def most_siblings(self) -> int:
        """How many queries of skills outside the search the check for theft may ask."""
        ...

    def usual_runs(self, subject: Subject) -> int:
        """What the search for one skill usually takes."""
        ...

    def runs_to_confirm(self, leaders: int) -> int:
        """What is set aside for confirming this many leaders."""
        ...

    async def sample_queries(self, subject: Subject) -> Sequence[Query]:
        """Training queries for a cheap first look at a skill."""
        ...

    async def baseline(self, subject: Subject, base: Candidate) -> SkillSearch:
        """Measure the text that stands now."""
        ...

    def propose(self, trainings: Sequence[Training]) -> AsyncIterator[Attempt]:
        """Each attempt as it is written, and again once it is probed."""
        ...

    async def select(
        self, search: SkillSearch, attempts: Sequence[Attempt], among: int
    ) -> list[Attempt]:
        """The attempts whose status this settles. `among` skills are being selected for at once."""
        ...

    async def confirm(
        self, leaders: Sequence[Leader], check: JointCheck, test_rows: Sequence[Query]
    ) -> Evidence:
        """Test the leaders on runs that had no part in choosing them."""
        ...
