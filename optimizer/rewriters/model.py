"""Candidates from a language model: ask, check, and have a bad reply repaired once."""

from optimizer.model.observation import RunError
from optimizer.providers.base import TextModel
from optimizer.rewriters.base import Brief, Rewrite
from optimizer.rewriters.model_checks import reply_problem
from optimizer.rewriters.model_prompt import fields_for, one_line, repair_note
from optimizer.rewriters.model_reply import unwrap


class ModelRewriter:
    def __init__(self, model: TextModel) -> None:
        self._model = model

    async def rewrite(self, brief: Brief) -> Rewrite:
        from optimizer.rewriters.model_program import write_text

        fields, problem = fields_for(brief), None
        for _ in ("the first reply", "its repair"):
            reply = await write_text(self._model, fields)
            if isinstance(reply, RunError):
                if reply.kind != "no_decision":
                    reason = f"{self._model.info.label} failed ({reply.kind}): {reply.message}"
                    return Rewrite(text=None, reason=reason, failed=True)
                draft, problem = "", f"was unusable: {reply.message}"
            else:
                draft = unwrap(reply)
                problem = reply_problem(draft, brief)
            if problem is None:
                if one_line(draft) in (one_line(brief.parent), one_line(brief.slot.text)):
                    return Rewrite(text=None, reason="The reply changed nothing.")
                return Rewrite(text=one_line(draft))
            fields = {**fields, "correction": repair_note(draft, problem, brief)}
        return Rewrite(text=None, reason=f"Asked twice; the second reply {problem}.")
