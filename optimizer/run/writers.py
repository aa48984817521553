"""Open the rewriter that a spec names, with the drafter and the audit that a model brings."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from optimizer.core.collection import Collection
from optimizer.core.query import QuerySet
from optimizer.core.spec import RunSpec
from optimizer.draft.drafter import Drafter, DraftRequest
from optimizer.draft.sets import MOST_BATCHES, DraftSet
from optimizer.hosts.text_model import TextModel
from optimizer.measure.plan import Demand
from optimizer.measure.stored_model import StoredModel
from optimizer.rewrite.audit import audit, audit_prompt
from optimizer.rewrite.brief import Brief, Miss
from optimizer.run.session import Session
from optimizer.search.choose import Drafting
from optimizer.search.fresh.plan import Calls
from optimizer.search.fresh.sealed_supply import SEALED_BATCH
from optimizer.search.writer import Writer

_MOST_PER_REWRITE, _MOST_AUDITS = 4, 2  # a reply may be repaired once, and so may its claims
_USUAL_MISSES = 10


def is_model(spec_text: str) -> bool:
    return spec_text not in ("none", "local")


def can_draft(spec: RunSpec) -> bool:
    """`--rewrites 0` asks for no model calls, unless `--grow` asks for drafts."""
    wanted = spec.rewrites > 0 if spec.grow is None else spec.grow > 0
    return wanted and is_model(spec.rewriter_spec) and spec.protocol == "race"


@dataclass(frozen=True)
class Writers:
    writer: Writer | None = None
    drafting: Drafting | None = None
    model: TextModel | None = None


async def open_writers(session: Session, spec_text: str, collection: Collection) -> Writers:
    if spec_text == "none":
        return Writers()
    if spec_text == "local":
        from optimizer.rewrite.local.rewriter import LocalRewriter

        return Writers(Writer(LocalRewriter(), "local", session.store, None))
    from optimizer.rewrite.model.rewriter import ModelRewriter

    metered = await session.open_model(spec_text)
    label, key = metered.info.label, session.runner.key(metered.info)
    model = StoredModel(metered, session.store, key)
    # Rewrites are stored whole, by their number: one prompt may be asked for several texts.
    writer = Writer(ModelRewriter(metered), label, session.store, key, partial(audit, model))
    drafting = Drafting(Drafter(model, collection).draft, label, key)
    return Writers(writer, drafting if can_draft(session.spec) else None, model)


def set_demands(
    model: TextModel, drafter: Drafter, sets: Iterable[DraftSet], *, is_run: bool
) -> list[Demand]:
    estimates = [model.estimate(text) for one in sets for text in drafter.prompts(one.request())]
    return [
        Demand(provider=model.info, each=each, least=1, likely=1, most=MOST_BATCHES, is_run=is_run)
        for each in estimates
    ]


def model_demands(
    model: TextModel | None,
    collection: Collection,
    query_set: QuerySet,
    rewrites: Calls,
    batches: Calls,
) -> list[Demand]:
    """Each kind of call is priced by its real prompt, for a skill of middling size."""
    slots = [slot for slot in collection.slots if slot.skill in query_set.targets]
    slots = [slot for slot in slots if slot.skill in collection.by_name]
    if model is None or not slots:
        return []
    from optimizer.rewrite.model.rewriter import rewrite_prompt

    slot = sorted(slots, key=lambda slot: len(collection.by_name[slot.skill].body))[len(slots) // 2]
    skill, examples = collection.by_name[slot.skill], query_set.queries[:_USUAL_MISSES]
    misses = tuple(
        Miss(query=q.text, should_trigger=True, cause="answered_unaided") for q in examples
    )
    brief = Brief(
        skill=skill,
        slot=slot,
        parent=slot.text,
        edit="situations",
        max_chars=len(slot.text),
        misses=misses,
        neighbours=collection.skills,
    )
    calls = [
        (rewrite_prompt(brief), rewrites.likely, rewrites.most * _MOST_PER_REWRITE),
        (audit_prompt(skill, slot.text, slot.text), rewrites.likely, rewrites.most * _MOST_AUDITS),
    ]
    if batches.most:
        request = DraftRequest(
            skill=skill.name, positives=SEALED_BATCH, near_misses=0, batch="", examples=examples
        )
        calls += [(prompt, *batches) for prompt in Drafter(model, collection).prompts(request)]
    return [
        Demand(
            provider=model.info,
            each=model.estimate(prompt),
            least=0,
            likely=likely,
            most=most,
            is_run=False,
        )
        for prompt, likely, most in calls
    ]
