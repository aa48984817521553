"""A rewriter whose answers are stored, so that none is paid for twice."""

from dataclasses import dataclass

from optimizer.measure.runner import Records
from optimizer.model.base import fingerprint
from optimizer.rewriters.base import Brief, Rewrite, Rewriter


@dataclass(frozen=True)
class Writer:
    rewriter: Rewriter
    label: str
    records: Records
    key: str | None
    """Stands for the rewriter in stored keys. None for a free one, which is simply asked again."""

    async def write(self, brief: Brief, *request: object) -> Rewrite:
        """`request` tells this rewrite from others of the same slot.

        The key leaves out the misses and earlier attempts: a run that errs once and answers the
        next time would change them, and the rewrite would be bought again.
        """
        if self.key is None:
            return await self.rewriter.rewrite(brief)
        skill, slot = brief.skill, brief.slot
        facts = skill.name, skill.body, slot.id, slot.text, brief.max_chars, brief.pins
        key = fingerprint("rewrite", self.key, facts, sorted(brief.training), request)
        if stored := self.records.reply(key):
            return Rewrite.model_validate_json(stored)
        rewrite = await self.rewriter.rewrite(brief)
        if not rewrite.failed:
            self.records.add_reply(key, rewrite.model_dump_json())
        return rewrite
