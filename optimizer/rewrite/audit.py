"""Ask a model whether a new text claims more than the skill does."""

from optimizer.core.collection import Skill
from optimizer.core.redact import redact
from optimizer.core.text import one_line
from optimizer.hosts.text_model import TextModel
from optimizer.skills.excerpt import body_excerpt, clipped

_BODY_CHARS = 40_000  # more than a rewriter sees: what is cut off would look unsupported
_CLAIMS, _CLAIM_CHARS = 20, 300


async def audit(model: TextModel, skill: Skill, original: str, text: str) -> tuple[str, ...] | None:
    """What `text` claims and neither the body nor `original` supports, in one call.

    None if no audit could be made: the call failed, or its reply was not the JSON asked for.
    """
    from optimizer.hosts.engine import ask
    from optimizer.rewrite.signatures import AuditText

    answer = await ask(model, "audit", AuditText, _inputs(skill, original, text))
    if not answer.items:
        return None
    # Of two answers in one reply, a clean one must not hide the other's findings.
    claims = [one_line(claim) for found in answer.items for claim in found.unsupported]
    shown = [clipped(redact(claim), _CLAIM_CHARS) for claim in claims if claim]
    return tuple(dict.fromkeys(shown))[:_CLAIMS]


def audit_prompt(skill: Skill, original: str, text: str) -> str:
    """What the model is sent, for a plan to price."""
    from optimizer.hosts.engine import prompt_of
    from optimizer.rewrite.signatures import AuditText

    return prompt_of(AuditText, _inputs(skill, original, text))


def _inputs(skill: Skill, original: str, text: str) -> dict[str, str | list[str]]:
    # A map's line may draw on the description of the skill that it leads to.
    authors = dict.fromkeys((original, skill.description, skill.when_to_use))
    return {
        "skill": skill.name,
        "body": body_excerpt(skill.body, _BODY_CHARS),
        "original": [written for written in authors if written],
        "new": text,
    }
