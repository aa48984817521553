"""Whether the main job tunes the descriptions, cuts them, or does one and then the other."""

from optimizer.core.collection import Candidate
from optimizer.run.inputs import Inputs
from optimizer.run.main_job.shortening import Shortening, open_shortening
from optimizer.run.main_job.tuning import Tuning, open_tuning
from optimizer.run.session import Session
from optimizer.run.writers import can_draft
from optimizer.search.char_budget import is_over_budget, too_long

MainJob = Tuning | Shortening


async def open_main_job(
    session: Session, inputs: Inputs, router_draft: Candidate | None
) -> MainJob:
    spec = session.spec
    if is_over_budget(inputs.collection, spec):
        return await open_shortening(session, inputs, None)
    if not too_long(inputs.collection, spec, inputs.queries.targets):
        return await open_tuning(session, inputs, router_draft)
    can_tune = bool(inputs.queries.queries) or can_draft(spec)
    tuning = await open_tuning(session, inputs, router_draft) if can_tune else None
    return await open_shortening(session, inputs, tuning)
