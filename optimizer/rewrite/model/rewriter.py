"""Candidates from a language model: ask, check, and have a bad reply repaired once."""

from optimizer.core.text import one_line
from optimizer.hosts.text_model import TextModel
from optimizer.rewrite.brief import Brief, Rewrite
from optimizer.rewrite.model.checks import reply_problem
from optimizer.rewrite.model.prompt import fields_for, repair_note
from optimizer.rewrite.model.reply import unwrap


class ModelRewriter:
    def __init__(self, model: TextModel) -> None:
        self._model = model

    async def rewrite(self, brief: Brief) -> Rewrite:
        from optimizer.hosts.engine import ask
        from optimizer.rewrite.signatures import WriteText

        fields, problem = fields_for(brief), None
        for _ in ("the first reply", "its repair"):
            answer = await ask(self._model, "rewrite", WriteText, fields)
            if error := answer.error:
                if error.kind not in ("no_decision", "format"):
                    reason = f"{self._model.info.label} failed ({error.kind}): {error.message}"
                    return Rewrite(text=None, reason=reason, failed=True)
                draft, problem = "", f"was unusable: {error.message}"
            else:
                draft = unwrap(answer.text)
                problem = reply_problem(draft, brief)
            if problem is None:
                if one_line(draft) in (one_line(brief.parent), one_line(brief.slot.text)):
                    return Rewrite(text=None, reason="The reply changed nothing.")
                return Rewrite(text=one_line(draft))
            fields = {**fields, "correction": repair_note(draft, problem, brief)}
        return Rewrite(text=None, reason=f"Asked twice; the second reply {problem}.")


def rewrite_prompt(brief: Brief) -> str:
    """What the model is first sent, for a plan to price."""
    from optimizer.hosts.engine import prompt_of
    from optimizer.rewrite.signatures import WriteText

    return prompt_of(WriteText, fields_for(brief))
