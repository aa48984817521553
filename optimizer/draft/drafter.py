"""Have a model draft queries and label them blind, and keep those fit to test a description."""

import heapq
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from optimizer.core.base import Frozen, fingerprint
from optimizer.core.collection import Collection, Skill
from optimizer.core.query import Query
from optimizer.core.redact import MASK, redact
from optimizer.core.text import long_words, one_line, words_of
from optimizer.draft.repeats import SeenTexts
from optimizer.hosts.text_model import TextModel
from optimizer.queries.labels import label_for, normalise
from optimizer.queries.names import bare_name, names_skill
from optimizer.skills.excerpt import body_excerpt, clipped, clipped_together

if TYPE_CHECKING:
    from optimizer.draft.signatures import DraftedRow
    from optimizer.hosts.engine import Answer

_NEIGHBOURS, _NEIGHBOUR_CHARS = 8, 400
_BODY_CHARS, _THIN_BODY_CHARS = 12_000, 200
_EXAMPLES_OF_A_KIND, _EXAMPLES_OF_A_KIND_CHARS = 8, 4_000
_AVOIDED, _AVOIDED_CHARS = 60, 12_000
_SITUATIONS, _SITUATION_CHARS = 60, 80
_QUERY_CHARS, _USUAL_QUERY_CHARS = 2_000, 160
_UNSENDABLE = re.compile(r"[\0-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_EMPTY_ARRAY = re.compile(r"\[\s*\]")

_Inputs = dict[str, str | list[str]]


class DraftRequest(Frozen):
    skill: str
    positives: int
    near_misses: int
    batch: str
    """A token for the prompt, so that two batches are not the same call."""
    examples: tuple[Query, ...] = ()
    """The author's training queries, shown for their voice and languages."""
    avoid: tuple[str, ...] = ()
    """Texts that the model is shown, and told to differ from. The last count most."""
    taken: tuple[str, ...] = ()
    """Texts that the model is never shown. Drafts that repeat one are dropped."""
    covered: tuple[str, ...] = ()
    """The situations named so far."""


class DraftBatch(Frozen):
    queries: tuple[Query, ...] = ()
    """Every usable row, in the model's order: there may be more or fewer than were asked for."""
    dropped: int = 0
    failure: Literal["error", "not_queries"] | None = None
    """`error`: a call failed, and may work later. `not_queries`: a reply was something else."""
    message: str = ""
    """What the failure was."""


class Drafter:
    def __init__(self, model: TextModel, collection: Collection) -> None:
        self._model, self._skills = model, collection.by_name
        self._words = {
            name: long_words(f"{name} {skill.description}", 4)
            for name, skill in self._skills.items()
        }

    async def draft(self, request: DraftRequest) -> DraftBatch:
        """One call to draft, and one to label. HostError and CapReachedError pass through."""
        from optimizer.draft.signatures import DraftQueries, LabelQueries
        from optimizer.hosts.engine import ask

        skill = self._skills[request.skill]
        context = self._context(skill)
        drafted = await ask(self._model, "draft", DraftQueries, context | _wishes(request))
        offered = len(drafted.items) + drafted.rejected
        rows = _new([row for row in drafted.items if _is_usable(row.query, skill)], request)
        if not rows:
            return _empty_batch(drafted, "queries", offered)

        texts = [row.query.strip() for row in rows]
        labelled = await ask(self._model, "label", LabelQueries, context | _blind(texts))
        if not labelled.items:
            return _empty_batch(labelled, "labels", offered)
        agreed = _agreed(rows, labelled)
        queries = tuple(_query(row, request) for row in agreed)
        return DraftBatch(queries=queries, dropped=offered - len(queries))

    def prompts(self, request: DraftRequest) -> tuple[str, str]:
        """For a plan to price: the prompt that drafts, and one as long as that which labels."""
        from optimizer.draft.signatures import DraftQueries, LabelQueries
        from optimizer.hosts.engine import prompt_of

        context = self._context(self._skills[request.skill])
        stand_ins = ["word " * (_USUAL_QUERY_CHARS // 5)] * (
            request.positives + request.near_misses
        )
        return (
            prompt_of(DraftQueries, context | _wishes(request)),
            prompt_of(LabelQueries, context | _blind(stand_ins)),
        )

    def _context(self, skill: Skill) -> _Inputs:
        # Queries that echo the description would pass whatever it says, so it is kept back.
        body = body_excerpt(skill.body, _BODY_CHARS)
        if len(body) < _THIN_BODY_CHARS:
            body = f"{skill.description}\n\n{body}".strip()
        words = long_words(body, 4)
        nearest = heapq.nlargest(
            _NEIGHBOURS,
            sorted(self._skills.keys() - {skill.name}),
            key=lambda name: len(words & self._words[name]) / (len(self._words[name]) + 10),
        )
        neighbours = [
            f"- {name}: {clipped(one_line(self._skills[name].description), _NEIGHBOUR_CHARS)}"
            for name in nearest
        ]
        return {"skill": skill.name, "body": body, "neighbours": neighbours}


def _wishes(request: DraftRequest) -> _Inputs:
    examples = []
    for label, lead in ((True, "Should load it"), (False, "Should not load it")):
        texts = [one.text for one in request.examples if label_for(one, request.skill) is label]
        shown = clipped_together(texts[:_EXAMPLES_OF_A_KIND], _EXAMPLES_OF_A_KIND_CHARS)
        examples += [f"- {lead}: {text}" for text in shown]
    covered = [name for name in dict.fromkeys(request.covered) if name]
    avoided = clipped_together(request.avoid[-_AVOIDED:], _AVOIDED_CHARS)
    return {
        "examples": examples,
        "situations": [f"- {name}" for name in covered[:_SITUATIONS]],
        "written": [f"- {text}" for text in avoided],
        "batch": request.batch,
        "task": f"Write {request.positives} requests for which the skill should load, and "
        f"{request.near_misses} for which it should not.",
    }


def _blind(texts: Sequence[str]) -> _Inputs:
    """In the order of their hashes: the drafter's own order would give its labels away."""
    return {"requests": [f"<request>{text}</request>" for text in sorted(texts, key=fingerprint)]}


def _is_usable(text: str, skill: Skill) -> bool:
    if len(text) > _QUERY_CHARS or _UNSENDABLE.search(text) or not words_of(text):
        return False
    return not names_skill(text, bare_name(skill)) and not _holds_secret(text)


def _holds_secret(text: str) -> bool:
    return MASK in redact(text)


def _new(rows: Sequence["DraftedRow"], request: DraftRequest) -> list["DraftedRow"]:
    """A near-miss may well repeat a positive; only the very same words cannot have both labels."""
    known = SeenTexts([*request.taken, *request.avoid, *(one.text for one in request.examples)])
    by_label = {True: SeenTexts(), False: SeenTexts()}
    kept: dict[tuple[str, ...], DraftedRow] = {}
    for row in rows:
        alike = by_label[row.should_trigger]
        if not known.are_repeated_by(row.query) and not alike.are_repeated_by(row.query):
            kept.setdefault(words_of(row.query), row)
            alike.add(row.query)
    return list(kept.values())


def _agreed(rows: Sequence["DraftedRow"], labelled: "Answer") -> list["DraftedRow"]:
    labels: dict[tuple[str, ...], set[bool]] = {}
    for row in labelled.items:
        labels.setdefault(words_of(row.query), set()).add(row.should_trigger)
    return [row for row in rows if labels.get(words_of(row.query)) == {row.should_trigger}]


def _query(row: "DraftedRow", request: DraftRequest) -> Query:
    text, skill = row.query.strip(), frozenset({request.skill})
    return Query(
        id=fingerprint(normalise(text), request.skill),
        text=text,
        expected=skill if row.should_trigger else frozenset(),
        forbidden=frozenset() if row.should_trigger else skill,
        owner=request.skill,
        source=f"drafted for {request.skill}",
        labelled_by="model",
        situation=_situation(row.situation, request.covered),
    )


def _situation(name: str, covered: Sequence[str]) -> str:
    """In the spelling that it already has, if it has one."""
    if _UNSENDABLE.search(name) or _holds_secret(name):
        return ""
    name = clipped(one_line(name), _SITUATION_CHARS)
    words = words_of(name)
    return next((known for known in covered if words_of(known) == words), name)


def _empty_batch(answer: "Answer", wanted: str, dropped: int) -> DraftBatch:
    if answer.error:
        return DraftBatch(dropped=dropped, failure="error", message=redact(answer.error.message))
    if answer.items or _EMPTY_ARRAY.search(answer.text):
        return DraftBatch(dropped=dropped)
    message = f"its reply was not the JSON array of {wanted} that was asked for"
    return DraftBatch(dropped=dropped, failure="not_queries", message=message)
