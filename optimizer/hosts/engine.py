"""Run a typed dspy signature on any text model: one prompt, one call, and a tolerant reading.

The type of the signature's one output field decides how the reply is asked for and read:

| Type | Asked for as | `Answer.items` |
|---|---|---|
| `str` | plain text | the reply |
| a pydantic model | a JSON object | every such object in the reply; they may disagree |
| a list of one | a JSON array | every row that is valid |

An input is a string or a list of strings. Each becomes a tagged section, unless it is empty.
Importing this module loads dspy, which takes a while, so import it where it is first needed.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args, get_origin

import dspy
from dspy import lm15
from dspy.adapters.base import Prompt
from dspy.utils.exceptions import LMUnexpectedError
from pydantic import BaseModel, ValidationError

from optimizer.core.observation import ModelTask, RunError
from optimizer.hosts.text_model import TextModel

Inputs = Mapping[str, str | Sequence[str]]

_READ_CHARS = 400_000
_MOST_OBJECTS = 2_000
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_THINKING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?</\1>|\A.*?^</think>", re.S | re.M)
_OBJECT_START = re.compile(r"""\{\s*(?:["'“]|\w+\s*:)""")
_FLAT_OBJECT = re.compile(r"\{[^{}]{1,5000}\}")
_DECODER = json.JSONDecoder(strict=False)


@dataclass(frozen=True)
class Answer:
    items: tuple[Any, ...] = ()
    """What the reply holds of the output field's type. Empty if it holds nothing readable."""
    rejected: int = 0
    """JSON objects in the reply that are not of that type."""
    text: str = ""
    """The reply as it came."""
    error: RunError | None = None
    """The call failed, or the reply was empty."""


async def ask(
    model: TextModel, task: ModelTask, signature: type[dspy.Signature], inputs: Inputs
) -> Answer:
    """Exactly one call to the model. HostError and CapReachedError pass through."""
    lm = dspy.LM(task, engine=None, async_engine=_Engine(model, task), cache=False, num_retries=0)
    fields = {name: inputs.get(name, "") for name in signature.input_fields}
    try:
        with dspy.context(
            lm=lm, adapter=_Adapter(), disable_history=True, trace=None, warn_on_type_mismatch=False
        ):
            prediction = await dspy.Predict(signature).acall(**fields)
    except LMUnexpectedError as wrapped:
        # dspy wraps whatever an engine raises, a reached cap or a bad key included.
        cause = wrapped.__cause__ or wrapped
    else:
        [output] = signature.output_fields
        answer: Answer = prediction[output]
        return answer
    if isinstance(cause, _NoReplyError):
        return Answer(error=cause.error)
    raise cause


def prompt_of(signature: type[dspy.Signature], inputs: Inputs) -> str:
    """What `ask` would send. It depends on nothing else, so it can be priced or used as a key."""
    sections = [signature.instructions]
    for name, field in signature.input_fields.items():
        value = inputs.get(name, "")
        if text := value if isinstance(value, str) else "\n".join(value):
            # The text must not be able to end its own section.
            text = re.sub(rf"</(?={name}>)", "</ ", text, flags=re.IGNORECASE)
            sections.append(f'<{name} about="{_meaning(field)}">\n{text}\n</{name}>')
    [output] = signature.output_fields.values()
    sections.append(_reply_format(output.annotation, _meaning(output)))
    return "\n\n".join(sections)


def _meaning(field: Any) -> str:
    return str(field.json_schema_extra["desc"])


def _reply_format(output: Any, meaning: str) -> str:
    if output is str:
        return f"Reply with {meaning}."
    record = _record_type(output)
    kind = "one JSON object" if record is output else "a JSON array"
    lines = [f"Reply with {meaning}, as {kind} and nothing else:", _shape(output)]
    for name, field in record.model_fields.items():
        if field.description:
            lines.append(f'"{name}": {field.description}')
    return "\n".join(lines)


def _shape(kind: Any) -> str:
    """Not valid JSON, so that a reply which echoes the prompt is not read as an answer."""
    if get_origin(kind) in (list, tuple):
        return f"[{_shape(get_args(kind)[0])}, ...]"
    if kind in _JSON_TYPES:
        return _JSON_TYPES[kind]
    pairs = (f'"{name}": {_shape(field.annotation)}' for name, field in kind.model_fields.items())
    return "{" + ", ".join(pairs) + "}"


def _record_type(output: Any) -> type[BaseModel]:
    record: type[BaseModel] = get_args(output)[0] if get_origin(output) is list else output
    return record


def _read(output: Any, reply: str) -> Answer:
    if output is str:
        return Answer(items=(reply,), text=reply)
    record = _record_type(output)
    items: list[BaseModel] = []
    rejected = 0
    # A guess at a broken row is checked later; a guess at a broken verdict would be final.
    found = _objects(_THINKING.sub("", reply[:_READ_CHARS]), repair=record is not output)
    pending = list(found)[::-1]
    while pending:
        candidate = pending.pop()
        try:
            items.append(record.model_validate(candidate))
        except ValidationError:
            if inner := _wrapped_in(candidate):
                pending += reversed(inner)
            else:
                rejected += 1
    return Answer(items=tuple(items), rejected=rejected, text=reply)


def _objects(text: str, *, repair: bool) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects that can be read, whatever is around or between them."""
    position = 0
    for _ in range(_MOST_OBJECTS):
        start = _OBJECT_START.search(text, position)
        if start is None:
            return
        try:
            found, position = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            found, position = None, start.end()
            if repair and (flat := _FLAT_OBJECT.match(text, start.start())):
                found, position = _repaired(flat[0]), flat.end()
        if isinstance(found, dict):
            yield found


def _repaired(text: str) -> object:
    import json_repair

    try:
        return json_repair.loads(text)
    except (ValueError, RecursionError):
        return None


def _wrapped_in(wrapper: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The objects one level down, as in `{"queries": [...]}`."""
    values: list[Any] = []
    for value in wrapper.values():
        values += value if isinstance(value, list) else [value]
    return [value for value in values if isinstance(value, dict)]


class _Adapter(dspy.Adapter):  # type: ignore[misc]
    """dspy's own adapters fail on bare prose, and lose a whole list for one bad row."""

    def format(self, signature: Any, demos: object, inputs: Inputs) -> Any:
        return Prompt(messages=(lm15.Message.user(prompt_of(signature, inputs)),))

    def parse(self, signature: Any, completion: str) -> dict[str, Answer]:
        [(name, output)] = signature.output_fields.items()
        return {name: _read(output.annotation, completion)}


class _NoReplyError(Exception):
    def __init__(self, error: RunError) -> None:
        self.error = error


class _Engine:
    def __init__(self, model: TextModel, task: ModelTask) -> None:
        self._model, self._task = model, task

    async def complete(self, request: Any) -> Any:
        completion = await self._model.complete(request.messages[-1].text, self._task)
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
