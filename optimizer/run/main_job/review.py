"""Let an author who has no queries review the first drafts. Those accepted count as the author's.

They are kept in the state too, so that a rerun asks for the same runs whether or not they were
saved to a file.
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

from optimizer.core.base import fingerprint
from optimizer.core.collection import Candidate, Skill
from optimizer.core.errors import InputError
from optimizer.core.paths import shown
from optimizer.core.query import Query
from optimizer.draft.drafter import Drafter
from optimizer.draft.sets import DraftSet
from optimizer.hosts.text_model import TextModel
from optimizer.measure.plan import make_plan
from optimizer.measure.together import together
from optimizer.queries.balance import Balance
from optimizer.queries.find import usual_file
from optimizer.queries.labels import normalise
from optimizer.queries.write import Draft, write_drafts
from optimizer.run.hooks import Reviewer
from optimizer.run.inputs import Inputs, with_split
from optimizer.run.main_job.choose import MainJob, open_main_job
from optimizer.run.session import Session
from optimizer.run.work import Measured
from optimizer.run.writers import open_writers, set_demands
from optimizer.search.char_budget import is_over_budget
from optimizer.search.outcome import SearchOutcome
from optimizer.store.records import Store

POSITIVES, NEAR_MISSES = 10, 6  # one screenful
MOST_SKILLS = 3  # beyond that, nobody reads what they accept

Reviewed = Mapping[str, Sequence[Draft]]
"""By skill."""


async def open_review(
    session: Session, inputs: Inputs, router_draft: Candidate | None
) -> "Reviewing | None":
    """None unless there is a review to make or to recall."""
    skills = [] if is_over_budget(inputs.collection, session.spec) else _without_queries(inputs)
    recalled = {skill.name: rows for skill in skills if (rows := _recall(session.store, skill))}
    to_show = _to_show(session, inputs, skills) if session.hooks.reviewer else []
    if not to_show and not recalled:
        return None
    for name, rows in recalled.items():
        session.hooks.on_notice(f"{name}: using the {len(rows)} queries that you reviewed.")
    sets = [
        DraftSet(skill.name, POSITIVES, NEAR_MISSES, f"review {session.spec.seed}")
        for skill in to_show
        if skill.name not in recalled
    ]
    stand_ins = {drafts.skill: _stand_ins(drafts) for drafts in sets}
    expected = _joined(session, inputs, recalled | stand_ins, dry_run=True)
    planned = await open_main_job(session, expected, router_draft)
    model = (await open_writers(session, session.spec.rewriter_spec, inputs.collection)).model
    assert model is not None
    return Reviewing(session, inputs, router_draft, to_show, recalled, sets, model, planned)


class Reviewing:
    """The main job is `planned` with stand-ins for the rows, and opened again with real ones."""

    def __init__(
        self,
        session: Session,
        inputs: Inputs,
        router_draft: Candidate | None,
        to_show: Sequence[Skill],
        recalled: Reviewed,
        sets: Sequence[DraftSet],
        model: TextModel,
        planned: MainJob,
    ) -> None:
        self._session, self._inputs, self._router_draft = session, inputs, router_draft
        self._to_show, self._recalled, self._sets = to_show, recalled, sets
        self._drafter = Drafter(model, inputs.collection)
        self._job: MainJob | None = None
        self.evaluator = planned.evaluator
        calls = set_demands(model, self._drafter, sets, is_run=False)
        self.plan = make_plan([*planned.demands, *calls], session.spec, planned.notes)

    @property
    def stage(self) -> str:
        return self._job.stage if self._job else "Drafting queries for you to review"

    async def run(self) -> None:
        if self._job is None:
            reviewer = self._session.hooks.reviewer
            reviewed = await self._review(reviewer) if reviewer else self._recalled
            self._inputs = _joined(self._session, self._inputs, reviewed, dry_run=False)
            self._job = await open_main_job(self._session, self._inputs, self._router_draft)
        await self._job.run()

    @property
    def measured(self) -> Measured:
        if self._job is None:
            return Measured(self.evaluator, SearchOutcome())
        measured = self._job.measured
        return replace(measured, query_set=measured.query_set or self._inputs.queries)

    async def _review(self, reviewer: Reviewer) -> Reviewed:
        await together(drafts.fill(self._drafter) for drafts in self._sets)
        reviewed = dict(self._recalled)
        for drafts in self._sets:
            reviewed[drafts.skill] = [Draft(q.text, bool(q.expected)) for q in drafts.queries]
        for skill in self._to_show:
            if reviewed[skill.name]:
                rows = _distinct(reviewer.review(skill.name, reviewed[skill.name]))
                reviewed[skill.name] = rows or self._recalled.get(skill.name, [])
                _remember(self._session.store, skill, list(reviewed[skill.name]))
        self._offer_to_save(reviewer, reviewed)
        if others := len(_without_queries(self._inputs)) - len(reviewed):
            self._session.hooks.on_notice(
                f"The drafts for {others} more of the skills go unreviewed. To review those of "
                "one, run it alone."
            )
        return reviewed

    def _offer_to_save(self, reviewer: Reviewer, reviewed: Reviewed) -> None:
        files = {usual_file(s): reviewed[s.name] for s in self._to_show if reviewed[s.name]}
        files = {file: rows for file, rows in files.items() if not os.path.lexists(file)}
        if not (files and reviewer.wants_saved(list(files))):
            return
        for file, rows in files.items():
            try:
                write_drafts(file, rows)
            except InputError:
                self._session.warn(f"{shown(file)} could not be written. The state keeps its rows.")
            else:
                self._session.hooks.on_notice(f"Wrote {shown(file)}")


def _joined(session: Session, inputs: Inputs, reviewed: Reviewed, *, dry_run: bool) -> Inputs:
    """The inputs as they would be read if the rows were in files."""
    collection, query_set = inputs
    rows = [_authors_query(skill, row) for skill, own in reviewed.items() for row in own]
    balance = Balance(rows, collection)
    lacking = tuple(skipped for skipped in query_set.lacking if balance.problem(skipped.name))
    # Those that were read have their sides, and keep them.
    joined = {"queries": (*query_set.queries, *rows), "lacking": lacking}
    spec = session.spec.model_copy(update={"dry_run": dry_run})
    split = with_split(query_set.model_copy(update=joined), spec, session.store)
    return Inputs(collection, split)


def _without_queries(inputs: Inputs) -> list[Skill]:
    spoken = {name for q in inputs.queries.queries for name in q.expected | q.forbidden}
    names = [skipped.name for skipped in inputs.queries.lacking if skipped.name not in spoken]
    return [inputs.collection.by_name[name] for name in names]


def _to_show(session: Session, inputs: Inputs, skills: Sequence[Skill]) -> list[Skill]:
    """The same few each time: a rerun that took up the next few would start their work anew."""
    if not skills:
        return []
    key = fingerprint("to review", inputs.queries.targets)
    first = json.dumps([skill.name for skill in skills[:MOST_SKILLS]])
    if not session.spec.dry_run:
        session.store.add_reply(key, first)
    names = json.loads(session.store.reply(key) or first)
    return [skill for skill in skills if skill.name in names]


def _stand_ins(drafts: DraftSet) -> list[Draft]:
    total = drafts.positives + drafts.near_misses
    return [Draft(fingerprint(drafts.skill, n), n < drafts.positives) for n in range(total)]


def _distinct(rows: Iterable[Draft]) -> list[Draft]:
    return list({normalise(row.query): row for row in rows}.values())


def _authors_query(skill: str, row: Draft) -> Query:
    named = frozenset({skill})
    return Query(
        id=fingerprint(normalise(row.query), skill),
        text=row.query,
        expected=named if row.should_trigger else frozenset(),
        forbidden=frozenset() if row.should_trigger else named,
        owner=skill,
        source=f"reviewed for {skill}",
    )


def _recall(store: Store, skill: Skill) -> list[Draft]:
    return _latest(store, skill)[0]


def _remember(store: Store, skill: Skill, rows: list[Draft]) -> None:
    latest, free_key = _latest(store, skill)
    if rows != latest:
        store.add_reply(free_key, json.dumps(rows))


def _latest(store: Store, skill: Skill) -> tuple[list[Draft], str]:
    """The rows of the last review, and the key for the next: what is stored never changes."""
    text, keys = "[]", (fingerprint("reviewed", skill.name, skill.body, n) for n in count())
    while stored := store.reply(key := next(keys)):
        text = stored
    return [Draft(*row) for row in json.loads(text)], key
