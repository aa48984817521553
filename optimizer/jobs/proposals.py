"""A proposal's life: open, then applied, withdrawn or declined."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from optimizer.core.base import fingerprint
from optimizer.core.collection import Collection, Edit
from optimizer.core.errors import InputError
from optimizer.core.job import Proposal, ProposalStatus
from optimizer.core.result import Reason, Result
from optimizer.jobs import outbox
from optimizer.jobs.job_file import Job, JobFile
from optimizer.jobs.logs import log
from optimizer.skills.diff import diff_root, make_edits
from optimizer.skills.layout import repository_root
from optimizer.store.database import Database
from optimizer.store.jobs import Hold, proposals_of, set_status

_HARMS: tuple[Reason, ...] = ("worse_on_test", "worse_on_host", "held_back")


def open_proposals(database: Database, job: Job) -> list[Proposal]:
    return [found for found in proposals_of(database, job.name) if found.status == "open"]


def declined_texts(database: Database, job: Job) -> frozenset[str]:
    declined = [found for found in proposals_of(database, job.name) if found.status == "declined"]
    return frozenset(edit.after for proposal in declined for edit in proposal.edits)


def review(hold: Hold, job: Job, collection: Collection) -> None:
    """Close the open proposals that today's files, or the author's refusals, have overtaken."""
    declined = declined_texts(hold.database, job)
    for proposal in open_proposals(hold.database, job):
        if any(_is_applied(edit, collection) for edit in proposal.edits):
            # The new texts were measured as a candidate; checking them again takes new runs.
            hold.remember(settled=None, fresh_token=proposal.id + hold.turn.id)
            _close_in_turn(hold, job, proposal, "applied", "its text is in the files")
        elif any(edit.after in declined for edit in proposal.edits):
            _withdraw_as_stale(hold, job, proposal, "it holds a text that was declined")
        elif _bases(proposal.edits, collection) != proposal.bases:
            _refresh(hold, job, proposal, collection)


def withdraw_all(hold: Hold, job: Job, why: str) -> None:
    for proposal in open_proposals(hold.database, job):
        _withdraw_as_stale(hold, job, proposal, why)


def is_worth_delivering(hold: Hold, job: Job, unfinished: Result) -> bool:
    """A large collection may change before any tuning of it finishes, so what is confirmed goes
    out, unless it would replace edits for skills that this tuning has not reached."""
    edited = {edit.skill for edit in unfinished.edits}
    waiting = {edit.skill for one in open_proposals(hold.database, job) for edit in one.edits}
    return len(unfinished.skills) > 1 and bool(edited) and waiting <= edited


def deliver(hold: Hold, job: Job, collection: Collection, result: Result) -> str:
    """Bring the outbox in line with a tuning. Returns a sentence on what that took."""
    bases = _bases(result.edits, collection)
    proposal_id = fingerprint(job.name, _texts(result.edits), bases)[:12]
    for older in open_proposals(hold.database, job):
        if why := _why_overtaken(older, result):
            _close_in_turn(hold, job, older, "withdrawn", why)
    if not result.edits:
        return ""
    for known in proposals_of(hold.database, job.name):
        # By texts and not by id, which changes with any other edit to the same files.
        same = _texts(known.edits) == _texts(result.edits)
        if same and known.status == "applied":
            return f"This was proposed before, applied and then taken back: {known.folder}"
        if same and known.status != "withdrawn":
            return f"This was proposed before and is {known.status}: {known.folder}"
    if declined_texts(hold.database, job).intersection(edit.after for edit in result.edits):
        return "It holds a text that was declined, so it is not delivered."

    folder = job.outbox_folder / f"{job.slug}-{proposal_id}"
    hold.write(lambda connection: None)  # only the job's present holder may deliver
    outbox.publish(result, folder)
    hold.record(proposal=str(folder))
    hold.add_proposal(
        Proposal(
            id=proposal_id,
            job=job.name,
            folder=str(folder),
            delivered_at=datetime.now(UTC),
            edits=result.edits,
            bases=bases,
            proxy=result.proxy,
        )
    )
    log("proposal_delivered", job=job.name, folder=folder, proxy=result.proxy)
    return ""


def decline(database: Database, file: JobFile, target: str) -> list[Proposal]:
    """Decline a job's open proposal, or the one whose folder is named and any open copy of it."""
    if target in file.jobs:
        chosen = open_proposals(database, file.jobs[target])
        if not chosen:
            raise InputError(
                f"Job {target!r} has no open proposal. To decline an older one, name its folder."
            )
    else:
        every = (found for name in file.jobs for found in proposals_of(database, name))
        path = Path(target).absolute()
        name = path.parent.name if path.is_file() else path.name
        chosen = [found for found in every if Path(found.folder).name == name]
        if not chosen:
            raise InputError(
                f"{target} is neither a job of {file.path} nor the folder of a proposal. "
                "`jobs list` shows both."
            )
        chosen += [
            newer
            for named in chosen
            for newer in open_proposals(database, file.jobs[named.job])
            if newer.id != named.id and set(_texts(newer.edits)) <= set(_texts(named.edits))
        ]
    for proposal in chosen:
        _close(database, file.jobs[proposal.job], proposal, "declined", "the author said so")
    return chosen


def folder_of(job: Job, proposal: Proposal) -> Path:
    """Where it is for this worker, whose outbox may have another path than the deliverer's."""
    here = job.outbox_folder / Path(proposal.folder).name
    return here if here.exists() else Path(proposal.folder)


def _why_overtaken(proposal: Proposal, result: Result) -> str | None:
    if proposal.proxy and not result.proxy:  # if the agent confirms it, it is delivered anew
        return "only local had measured it, and an agent now decides"
    if _texts(proposal.edits) == _texts(result.edits):
        return None
    if result.verdict != "inconclusive":
        return "a newer proposal replaces it" if result.edits else "it no longer leads"
    # A later attempt faces a stricter test, so only harm is evidence against the first.
    tried = set(_texts(result.unconfirmed_edits))
    if result.reason in _HARMS and tried.issubset(_texts(proposal.edits)):
        return "it now does harm"
    return None


def _refresh(hold: Hold, job: Job, proposal: Proposal, collection: Collection) -> None:
    """Where only other parts of its files have changed, it is the same proposal in a new diff."""
    texts = {edit.slot: edit.after for edit in proposal.edits}
    if not texts.keys() <= collection.slot_by_id.keys():
        _withdraw_as_stale(hold, job, proposal, "what it edits is gone")
        return
    root = diff_root(collection, texts)
    edits = make_edits(collection, texts, root)
    if _places(edits) != _places(proposal.edits):
        _withdraw_as_stale(hold, job, proposal, "the texts that it edits have changed or moved")
        return
    hold.write(lambda connection: None)  # only the job's present holder may write in the outbox
    outbox.refresh(folder_of(job, proposal), collection, edits, root)
    hold.rebase(proposal.model_copy(update={"edits": edits, "bases": _bases(edits, collection)}))
    hold.note(f"The diff of the proposal {Path(proposal.folder).name} now fits today's files.")
    log("proposal_refreshed", job=job.name, folder=proposal.folder)


def _places(edits: Iterable[Edit]) -> set[tuple[str, str, str]]:
    return {(edit.slot, edit.file, edit.before) for edit in edits}


def _withdraw_as_stale(hold: Hold, job: Job, proposal: Proposal, why: str) -> None:
    if hold.memory().settled:  # tune again even if the files are put back
        hold.remember(settled=f"until {proposal.id} went stale")
    _close_in_turn(hold, job, proposal, "withdrawn", why)


def _close_in_turn(
    hold: Hold, job: Job, proposal: Proposal, status: ProposalStatus, why: str
) -> None:
    hold.note(f"The proposal {Path(proposal.folder).name} is {status}: {why}.")
    if status == "withdrawn" and proposal.hook != "due":
        hold.mark_hook(proposal, "withdrawal_due")
    _close(hold.database, job, proposal, status, why)


def _close(
    database: Database, job: Job, proposal: Proposal, status: ProposalStatus, why: str
) -> None:
    if status != "applied":
        outbox.retire(folder_of(job, proposal), status)
    set_status(database, proposal, status)
    log(f"proposal_{status}", job=job.name, folder=proposal.folder, reason=why)


def _is_applied(edit: Edit, collection: Collection) -> bool:
    if edit.kind == "new_file":
        return edit.skill in collection.routers
    return any(
        (slot.kind, slot.skill, slot.text) == (edit.kind, edit.skill, edit.after)
        for slot in collection.slots
    )


def _bases(edits: Iterable[Edit], collection: Collection) -> dict[str, str | None]:
    slots = {edit.slot: collection.slot_by_id.get(edit.slot) for edit in edits}
    return {name: _base(slot.file, collection) if slot else None for name, slot in slots.items()}


def _base(file: Path, collection: Collection) -> str:
    """A diff fits one text in one place. The place is relative, so any checkout gives the same."""
    place = os.path.relpath(file, repository_root(collection.root) or collection.root)
    return fingerprint(collection.sources.get(file), Path(place).as_posix())


def _texts(edits: Iterable[Edit]) -> list[tuple[str, str]]:
    return sorted((edit.slot, edit.after) for edit in edits)
