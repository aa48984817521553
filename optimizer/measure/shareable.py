"""What a host or a model answered, made fit to be stored and shared."""

from optimizer.core.limits import MAX_REPLY_CHARS
from optimizer.core.observation import Completion, ModelTask, Observation, RunError
from optimizer.core.redact import KEY_SHAPES, MASK, holds_credential, mask_named, mask_output
from optimizer.core.secrets import inherited_secrets


def shareable_run(run: Observation, prompt: str) -> Observation:
    changes: dict[str, object] = {}
    for name in ("reply", "trace"):
        if text := getattr(run, name):
            changes[name] = mask_output(text, sent=prompt)
    if run.calls:
        changes["calls"] = tuple(mask_output(call, sent=prompt) for call in run.calls)
    if run.error:
        changes["error"] = _masked(run.error, prompt)
    return run.model_copy(update=changes) if changes else run


def shareable_reply(reply: Completion, prompt: str, task: ModelTask) -> Completion:
    """A reply that holds a secret becomes an error."""
    if reply.error:
        return Completion(error=_masked(reply.error, prompt), usage=reply.usage)
    if len(reply.text) > MAX_REPLY_CHARS:
        return _refused(reply, f"the reply was over {MAX_REPLY_CHARS:,} characters long")
    # A query or a grading may well make up a key, and is still of use without it.
    text = KEY_SHAPES.sub(lambda key: key[0] if key[0] in prompt else MASK, reply.text)
    text = mask_named(text, inherited_secrets(), sent=prompt)
    if holds_credential(reply.text, inherited_secrets(), sent=prompt):
        return _refused(reply, "the reply held a secret from the environment, and was dropped")
    if text != reply.text and task == "rewrite":
        return _refused(reply, "the reply held what looks like a secret, and was dropped")
    return Completion(text=text, usage=reply.usage)


def _refused(reply: Completion, why: str) -> Completion:
    return Completion(error=RunError(kind="format", message=why), usage=reply.usage)


def _masked(error: RunError, prompt: str) -> RunError:
    return error.model_copy(update={"message": mask_output(error.message, sent=prompt)})
