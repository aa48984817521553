"""A rewriter whose answers are stored, so that none is paid for twice."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from optimizer.core.base import fingerprint
from optimizer.core.collection import Skill
from optimizer.measure.records import Records
from optimizer.rewrite.brief import PROMPT_VERSION, Brief, Rewrite, Rewriter
from optimizer.store.waiting import unblocked

Audit = Callable[[Skill, str, str], Awaitable[tuple[str, ...] | None]]
"""Given the original and a new text, its claims that the body does not support; None on failure."""


@dataclass(frozen=True)
class Writer:
    rewriter: Rewriter
    label: str
    records: Records
    key: str | None
    """Stands for the rewriter in stored keys. None for a free one, which is simply asked again."""
    audit: Audit | None = None

    async def write(self, brief: Brief, *request: object) -> Rewrite:
        """`request` tells this rewrite from others of the same slot, and holds the labels.

        The key leaves out the misses and earlier attempts: a run that errs once and answers the
        next time would change them, and the rewrite would be bought again.
        """
        if self.key is None:
            return await self.rewriter.rewrite(brief)
        skill, slot = brief.skill, brief.slot
        facts = skill.name, skill.body, slot.id, slot.text, brief.max_chars, brief.pins
        asked = PROMPT_VERSION, brief.parent, brief.unsupported, sorted(brief.training)
        key = fingerprint("rewrite", self.key, facts, asked, request)
        if stored := await unblocked(self.records.reply, key):
            return Rewrite.model_validate_json(stored)
        rewrite = await self.rewriter.rewrite(brief)
        if not rewrite.failed:
            await unblocked(self.records.add_reply, key, rewrite.model_dump_json())
        return rewrite

    async def write_audited(self, brief: Brief, *request: object) -> tuple[Rewrite, bool | None]:
        """A text that claims more than the body is repaired once, or else dropped.

        Also says whether the text was audited; None for a free rewriter, which only quotes.
        """
        rewrite = await self.write(brief, *request)
        if self.key is None or rewrite.text is None:
            return rewrite, None
        claims = await self._unsupported(brief, rewrite.text)
        if not claims:
            return rewrite, claims is not None
        repair = {"parent": rewrite.text, "unsupported": claims, "misses": ()}
        repaired = await self.write(brief.model_copy(update=repair), *request)
        # A text that was found wanting needs a clean audit: a failed one does not clear it.
        if repaired.text is not None and await self._unsupported(brief, repaired.text) == ():
            return repaired, True
        reason = f"claims what the skill's body does not support: {'; '.join(claims)}"
        return Rewrite(text=None, reason=reason), True

    async def _unsupported(self, brief: Brief, text: str) -> tuple[str, ...] | None:
        return await self.audit(brief.skill, brief.slot.text, text) if self.audit else None
