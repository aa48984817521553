"""Queries for the changed skills that have none."""

from collections.abc import Callable, Set

from optimizer.change.difference import ShownDifference
from optimizer.change.labels import Labels
from optimizer.core.errors import HostError
from optimizer.core.query import Query
from optimizer.core.spec import RunSpec
from optimizer.draft.drafter import Drafter, DraftRequest
from optimizer.hosts.text_model import TextModel
from optimizer.measure.together import together

_USUAL_COUNT, _NEAR_MISSES = 20, 0.3


class Drafts:
    def __init__(
        self, difference: ShownDifference, labels: Labels, asked: Set[str], spec: RunSpec
    ) -> None:
        self._difference = difference
        self._taken = tuple(query.text for query in labels.queries)
        self.count = _USUAL_COUNT if spec.grow is None else min(spec.grow, _USUAL_COUNT)
        lacking = labels.lacking(difference.new) if self.count else []
        self.skills = [name for name in lacking if name in difference.touched and name in asked]

    def prompts(self, model: TextModel) -> list[str]:
        return [
            prompt
            for skill in self.skills
            for prompt in self._drafter(model, skill).prompts(self._request(skill))
        ]

    async def write(self, model: TextModel, warn: Callable[[str], None]) -> list[Query]:
        batches = await together(
            self._drafter(model, skill).draft(self._request(skill)) for skill in self.skills
        )
        for skill, batch in zip(self.skills, batches, strict=True):
            if batch.failure == "error":
                raise HostError(f"No queries could be drafted to judge {skill}: {batch.message}")
            if not batch.queries:
                warn(f"No queries were drafted for {skill}: {batch.message or 'none was usable'}.")
        return [query for batch in batches for query in batch.queries[: self.count]]

    def _drafter(self, model: TextModel, skill: str) -> Drafter:
        """From the skill as it was: queries that follow the change would excuse it."""
        old, new = self._difference.old, self._difference.new
        return Drafter(model, old if skill in old.by_name else new)

    def _request(self, skill: str) -> DraftRequest:
        near_misses = int(self.count * _NEAR_MISSES)
        return DraftRequest(
            skill=skill,
            positives=self.count - near_misses,
            near_misses=near_misses,
            batch="change",
            taken=self._taken,
        )
