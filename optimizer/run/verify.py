"""`verify`: put an earlier run's texts to the main job's tests on other hosts, and write none."""

from collections.abc import Mapping, Set
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from optimizer.core.base import fingerprint
from optimizer.core.collection import Candidate, Collection
from optimizer.core.errors import InputError
from optimizer.core.paths import shown
from optimizer.core.query import Query, QuerySet
from optimizer.core.result import CandidateRecord, Result
from optimizer.core.spec import RunSpec
from optimizer.report.commands import command_for
from optimizer.run.cycle import carry_out
from optimizer.run.earlier_run import EarlierRun
from optimizer.run.hooks import Hooks
from optimizer.run.inputs import Inputs, read_inputs, with_split
from optimizer.run.main_job.choose import MainJob
from optimizer.run.main_job.shortening import open_shortening
from optimizer.run.main_job.tuning import open_tuning
from optimizer.run.needs_model import suggested_model
from optimizer.run.session import Session, open_session, open_store
from optimizer.run.work import Measured
from optimizer.run.writers import can_draft
from optimizer.search.fresh.supply import MOST_DRAFTS
from optimizer.search.unseen import claim_unused
from optimizer.skills.maps.new_router import draft_router


async def verify(folder: Path, given: RunSpec, hooks: Hooks) -> Result:
    """`given` has the hosts and the caps; its `path` is not used. It ends as `command.run` does."""
    started, earlier = datetime.now(UTC), EarlierRun(folder)
    if "hosts" not in given.model_fields_set:
        raise _needs(earlier, given, "hosts", "Name the host to test it on")
    if given.out and given.out.resolve() == earlier.folder.resolve():
        raise InputError(f"{given.out}: this is the run to verify. Name another --out.")
    spec = earlier.spec(given)
    need_split = spec.validation > 0 and earlier.result.verdict != "shorter"
    collection, query_set = read_inputs(spec, need_split=need_split, drafts=True)
    if any(edit.kind == "new_file" for edit in earlier.result.edits):
        collection, _ = draft_router(collection)
    proposal = _Proposal(earlier, collection)
    testing = proposal.without_search(spec)
    query_set = proposal.queries_for(query_set)
    if not can_draft(testing):
        query_set = query_set.without_drafts()
        if not query_set.queries or proposal.rewritten - {*query_set.targets, *collection.routers}:
            lead = "You have too few queries to test it on, so a model must draft some"
            raise _needs(earlier, given, "rewriter", lead)

    with open_store(spec, hooks) as store:
        inputs = Inputs(collection, with_split(query_set, spec, store))
        async with open_session(
            spec,
            replace(hooks, store=store),
            skills=query_set.targets,
            real_loads=bool(collection.routers or proposal.new_router),
        ) as session:
            for warning in (*collection.warnings, *inputs.queries.warnings):
                session.warn(warning)
            job = await _open_job(replace(session, spec=testing), inputs, proposal)
            return await carry_out(session, inputs, Verification(job, proposal), job.plan, started)


async def _open_job(session: Session, inputs: Inputs, proposal: "_Proposal") -> MainJob:
    tuning = None
    if proposal.rewrites or proposal.new_router:
        tuning = await open_tuning(session, inputs, proposal.new_router or None, proposal.rewrites)
        if not proposal.cuts:
            return tuning
    return await open_shortening(session, inputs, tuning, proposal.cuts)


def _needs(earlier: EarlierRun, given: RunSpec, option: str, lead: str) -> InputError:
    model, caveat = suggested_model(given)
    changes = {option: model, "path": None, "grow": None}
    command = command_for(["verify", str(shown(earlier.folder))], given, **changes)
    return InputError(f"{lead}: `{command}`.{caveat}")


class _Proposal:
    """A rewrite has to show a gain, and a cut only that it does no harm."""

    def __init__(self, earlier: EarlierRun, collection: Collection) -> None:
        self.earlier, self._routers = earlier, collection.routers
        result, texts, slots = earlier.result, earlier.texts(collection), collection.slot_by_id
        self.records: Mapping[str, CandidateRecord] = {
            record.skill: record for record in result.candidates if record.status == "leader"
        }
        cut = {record.skill for record in self.records.values() if record.id.endswith("/shorter")}
        self.new_router = {id_: t for id_, t in texts.items() if slots[id_].kind == "new_file"}
        self.cuts: Candidate = {
            id_: text
            for id_, text in texts.items()
            if result.verdict == "shorter" or slots[id_].skill in cut
        }
        self.rewrites: Candidate = {
            id_: text for id_, text in texts.items() if id_ not in {*self.cuts, *self.new_router}
        }
        self.rewritten = {slots[id_].skill for id_ in self.rewrites}
        self._edited = self.rewritten | {slots[id_].skill for id_ in self.cuts}

    def without_search(self, spec: RunSpec) -> RunSpec:
        """Each skill has one text to test, and a model only drafts."""
        grow = MOST_DRAFTS if spec.grow is None else spec.grow
        changes = {
            "rewrites": 0,
            "candidates": tuple(self.rewrites.values())[:1],
            # A router that has no file yet has no body to draft from.
            "grow": 0 if self.new_router else grow,
        }
        return spec.model_copy(update=changes)

    def queries_for(self, query_set: QuerySet) -> QuerySet:
        """On the sides that they had, so that none which the rewriter saw now validates."""
        for skipped in query_set.skipped:
            if skipped.name in self.rewritten - self._routers:
                raise InputError(f"{skipped.name} cannot be tested: {skipped.reason}")
        sides = {row.query_id: row.split for row in self.earlier.result.queries}
        queries = [
            query.model_copy(update={"split": query.split or sides.get(query.id)})
            for query in query_set.queries
        ]
        query_set = query_set.model_copy(update={"queries": tuple(queries)})
        if not self.rewrites or self.new_router:
            return query_set
        return _narrowed(query_set, self._edited, keep_all=bool(self._edited & self._routers))


def _narrowed(query_set: QuerySet, skills: Set[str], *, keep_all: bool) -> QuerySet:
    """Other skills' queries then only guard against theft."""

    def is_own(query: Query) -> bool:
        named = query.expected | query.forbidden
        return keep_all or len(query_set.targets) == 1 or not named or bool(named & skills)

    others = [query for query in query_set.queries if not is_own(query)]
    changes = {
        "targets": tuple(sorted(skills)),
        "queries": tuple(filter(is_own, query_set.queries)),
        "sibling_queries": (*query_set.sibling_queries, *others),
        "lacking": tuple(skipped for skipped in query_set.lacking if skipped.name in skills),
        "skipped": (),
    }
    return query_set.model_copy(update=changes)


class Verification:
    def __init__(self, job: MainJob, proposal: _Proposal) -> None:
        self._job, self._proposal, self.evaluator = job, proposal, job.evaluator

    @property
    def stage(self) -> str:
        return "Testing the proposal"

    async def run(self) -> None:
        # A model may draft again what the earlier run's rewriter saw. Such a row proves nothing.
        seen = [
            Query(id=row.query_id, text=row.query, owner=row.skill)
            for row in self._proposal.earlier.result.drafted
            if row.split == "train"
        ]
        await claim_unused(self.evaluator, fingerprint("shown to a rewriter"), seen)
        await self._job.run()

    @property
    def measured(self) -> Measured:
        """Each text is credited to whoever wrote it."""
        measured, records = self._job.measured, self._proposal.records
        assert measured.search is not None
        attempts = tuple(
            replace(one, origin=record.origin, audited=record.audited)
            if (record := records.get(one.skill))
            else one
            for one in measured.search.attempts
        )
        search = replace(measured.search, attempts=attempts)
        return replace(measured, search=search, verifies=self._proposal.earlier.folder)
