"""Put what a judge found into the records of a result."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from optimizer.change.confirm import Suspect
from optimizer.change.judge import Charge, Judge
from optimizer.change.labels import owner_of, skills_of
from optimizer.core.change import Fault, MovedQuery, Showing, SkillRow, Tally
from optimizer.core.paths import shown
from optimizer.measure.scores import QueryScore, Scores
from optimizer.measure.theft import takers


class Findings:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._difference = judge, judge.difference
        self._before, self._after = judge.versions.old.pooled(), judge.versions.new.pooled()

    def faults(self) -> Iterator[Fault]:
        for charge in self._judge.failing:
            assert charge.proof is not None
            owners = (owner_of(suspect.found.after.query) for suspect in charge.standing)
            yield Fault(
                skill=charge.skill,
                kind=charge.kind,
                host=charge.host,
                queries=len(charge.standing),
                of_its_own=all(owner in (charge.skill, None) for owner in owners),
                pairs=charge.proof.compared,
                worse=charge.proof.gains,
                better=charge.proof.losses,
            )
        unanswered = {score.cell: score for score in self._judge.unanswered}.values()
        counts = Counter((self._waiting_on(score), score.host) for score in unanswered)
        for (skill, host), count in counts.items():
            yield Fault(skill=skill, kind="unanswered", host=host, queries=count)

    def moved(self) -> Iterator[MovedQuery]:
        """What fails the gate comes first."""
        for charge in sorted(self._judge.charges.values(), key=lambda charge: not charge.fails):
            for suspect in charge.standing:
                yield self._moved(charge, suspect)
            for gain in charge.gains:
                yield self._moved(charge, gain).model_copy(update={"kind": "gained"})

    def rows(self, also: Iterable[str]) -> Iterator[SkillRow]:
        """Of the touched skills, those whose queries moved, and `also`."""
        difference, asked = self._difference, self._judge.asked
        names = [
            *(charge.skill for charge in self._judge.failing),
            *also,
            *self._hit_owners(),
            *(name for name in (*difference.changed, *difference.rerouted) if name in asked),
        ]
        scores = defaultdict[tuple[str, str], list[QueryScore]](list)
        for score in self._after.values():
            for name in skills_of(score.query):
                scores[name, score.host].append(score)
        lacking = self._judge.labels.lacking(difference.new)
        for name in dict.fromkeys(names):
            hosts = [host for host in self._judge.evaluator.hosts if scores[name, host]]
            for host in hosts or [""]:
                yield self._row(name, host, scores[name, host], needs_queries=name in lacking)

    def _hit_owners(self) -> list[str]:
        """The skills whose queries are confirmed to have moved."""
        charges = [charge for charge in self._judge.charges.values() if charge.proof is not None]
        owners = (owner_of(one.found.after.query) for c in charges for one in c.standing)
        return list(filter(None, owners))

    def _row(
        self, name: str, host: str, after: Sequence[QueryScore], *, needs_queries: bool
    ) -> SkillRow:
        difference = self._difference
        changed, skill = difference.changed.get(name), difference.new.by_name.get(name)
        file = changed.file if changed else skill.path if skill else None
        before = [self._before[score.cell] for score in after if score.cell in self._before]
        if len(before) < len(after) and not (changed or name in self._hit_owners()):
            before = []  # only its misses were run at the baseline, and they are no fair sample
        if before:  # both figures are of the same queries
            before = [s for s in before if s.answered and self._after[s.cell].answered]
            after = [self._after[score.cell] for score in before]
        return SkillRow(
            skill=name,
            change=changed.kind if changed else None,
            was=tuple(old for old in difference.forerunners(name) if old != name),
            file=shown(file).as_posix() if file and name in self._todays_names() else "",
            host=host,
            before=_showing(before),
            after=_showing(after),
            drafted=sum(score.query.id in self._judge.labels.drafted for score in after),
            needs_queries=needs_queries,
        )

    def _todays_names(self) -> set[str]:
        new = self._difference.new
        return {*new.by_name, *(file.name for file in new.instructions)}

    def _moved(self, charge: Charge, suspect: Suspect) -> MovedQuery:
        query, labels = suspect.found.after.query, self._judge.labels

        def tally(scores: Scores) -> Tally:
            score = scores[charge.host, query.id]
            bad = sum(suspect.is_bad(score, run) for run in score.answered)
            return Tally(right=len(score.answered) - bad, total=len(score.answered))

        rule, after = self._judge.evaluator.rule, self._after[charge.host, query.id]
        loaded = (takers(rule, after, labels.wanted) - rule.routers) | suspect.found.intruders
        was_lost = self._before[after.cell].passed and not after.passed
        return MovedQuery(
            query=query.text,
            host=charge.host,
            kind="lost" if was_lost or charge.kind == "loses" else "taken",
            skill=owner_of(query),
            should_trigger=bool(query.expected),
            cause=charge.skill,
            confirmed=charge.proof is not None,
            fails_gate=charge.fails,
            loaded=tuple(sorted(loaded)),
            before=tally(self._before),
            after=tally(self._after),
            labelled_by="baseline" if query.id in labels.dropped else query.labelled_by,
        )

    def _waiting_on(self, score: QueryScore) -> str:
        """The changed skill whose verdict lacks this answer."""
        touched = self._difference.touched
        own = sorted(skills_of(score.query) & touched.keys())
        return self._difference.editor_of((own or list(touched))[0])


def _showing(scores: Sequence[QueryScore]) -> Showing | None:
    def tally(*, positive: bool) -> Tally:
        own = [score for score in answered if bool(score.query.expected) == positive]
        return Tally(right=sum(bool(score.passed) for score in own), total=len(own))

    if not (answered := [score for score in scores if score.answered]):
        return None
    return Showing(positives=tally(positive=True), near_misses=tally(positive=False))
