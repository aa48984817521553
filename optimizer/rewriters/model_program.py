"""The dspy program that writes a text, run on our own engine over any text model."""

from collections.abc import Mapping
from typing import Any

import dspy
from dspy import lm15
from dspy.adapters.base import Prompt
from dspy.utils.exceptions import LMUnexpectedError

from optimizer.model.observation import RunError
from optimizer.providers.base import TextModel
from optimizer.rewriters.model_prompt import INSTRUCTIONS


class WriteText(dspy.Signature):  # type: ignore[misc]
    __doc__ = INSTRUCTIONS

    skill: str = dspy.InputField(desc="its name")
    body: str = dspy.InputField(desc="what it really does")
    description: str = dspy.InputField(desc="its description, which stays as it is")
    neighbours: str = dspy.InputField(desc="the skills that it competes with")
    failures: str = dspy.InputField(desc="requests on which the agent went wrong")
    attempts: str = dspy.InputField(desc="earlier rewrites, not to be repeated")
    current: str = dspy.InputField(desc="the text to rewrite")
    task: str = dspy.InputField(desc="what to do")
    correction: str = dspy.InputField(desc="what was wrong with your last reply")
    text: str = dspy.OutputField(desc="the new text alone, with no label, quotes or comment")


class _PlainAdapter(dspy.Adapter):  # type: ignore[misc]
    """One message in, plain text out. dspy's own adapters need markup in the reply."""

    def format(self, signature: Any, demos: object, inputs: Mapping[str, str]) -> Any:
        sections = [signature.instructions]
        for name, field in signature.input_fields.items():
            if inputs[name]:
                # The text must not be able to end its own section.
                value = inputs[name].replace(f"</{name}>", f"</ {name}>")
                meaning = field.json_schema_extra["desc"]
                sections.append(f'<{name} about="{meaning}">\n{value}\n</{name}>')
        sections.append(f"Reply with {signature.output_fields['text'].json_schema_extra['desc']}.")
        return Prompt(messages=(lm15.Message.user("\n\n".join(sections)),))

    def parse(self, signature: object, completion: str) -> dict[str, str]:
        return {"text": completion}


class _NoReplyError(Exception):
    def __init__(self, error: RunError) -> None:
        self.error = error


class _Engine:
    def __init__(self, model: TextModel) -> None:
        self._model = model

    async def complete(self, request: Any) -> Any:
        completion = await self._model.complete(request.messages[-1].text)
        if completion.error:
            raise _NoReplyError(completion.error)
        if not completion.text.strip():
            raise _NoReplyError(RunError(kind="no_decision", message="it was empty"))
        return lm15.Response(
            id=None,
            model=request.model,
            message=lm15.Message.assistant(completion.text),
            finish_reason="stop",
            usage=lm15.Usage(),
        )


async def write_text(model: TextModel, fields: Mapping[str, str]) -> str | RunError:
    """Exactly one call to the model."""
    lm = dspy.LM("rewriter", engine=None, async_engine=_Engine(model), cache=False, num_retries=0)
    try:
        with dspy.context(lm=lm, adapter=_PlainAdapter(), disable_history=True, trace=None):
            return str((await dspy.Predict(WriteText).acall(**fields)).text)
    except LMUnexpectedError as wrapped:
        # dspy wraps whatever an engine raises, a reached cap or a bad key included.
        cause = wrapped.__cause__ or wrapped
    if isinstance(cause, _NoReplyError):
        return cause.error
    raise cause
