"""The public corpus, as the experiments on the local host and rewriter read it."""

import json
import random
from pathlib import Path
from typing import Any, NamedTuple

from optimizer.core.collection import Collection, Skill
from optimizer.skills.discover import read_collection

SETTINGS = ("alone", "siblings", "catalog", "both")
_ROWS_PER_LABEL = 15


class LabelledSkill(NamedTuple):
    repository: str
    skill: Skill
    siblings: tuple[Skill, ...]
    queries: tuple[tuple[str, bool], ...]

    def among(self, setting: str, catalog: tuple[Skill, ...]) -> Collection:
        own = (self.skill, *(self.siblings if setting in ("siblings", "both") else ()))
        names = {skill.name for skill in own}
        others = catalog if setting in ("catalog", "both") else ()
        return Collection(
            root=Path(), skills=own, catalog=tuple(s for s in others if s.name not in names)
        )


def load(path: Path) -> Any:
    return json.loads(path.read_bytes())


def catalog_skills(corpus: Path) -> tuple[Skill, ...]:
    return read_collection(corpus / "catalog").skills


def published_sets(corpus: Path) -> list[LabelledSkill]:
    """The skills that come with a query file. Siblings are all others from their repository."""
    sets = []
    for repository in sorted(path for path in (corpus / "skills").iterdir() if path.is_dir()):
        own = read_collection(repository).skills
        whole = corpus / "routers" / repository.name
        family = {
            s.name: s for s in (*(read_collection(whole).skills if whole.exists() else ()), *own)
        }
        for skill in own:
            rows = load(skill.path.with_name("queries.json"))
            sets.append(
                LabelledSkill(
                    repository.name,
                    skill,
                    tuple(sibling for name, sibling in family.items() if name != skill.name),
                    tuple((row["query"], row["should_trigger"]) for row in rows),
                )
            )
    return sets


def measured_records(corpus: Path) -> list[tuple[LabelledSkill, dict[str, Any]]]:
    """Each published measurement, with the siblings that were installed where those are known."""
    records = []
    for file in sorted((corpus / "measured").glob("*.json")):
        record, repository = load(file), file.stem.rpartition("--")[0]
        context = file.parent / "context" / f"{repository}.json"
        texts = load(context) if context.exists() else {}
        texts.pop(record["skill_name"], None)
        labelled = LabelledSkill(
            repository,
            Skill(name=record["skill_name"], description=record["description"], path=file),
            tuple(Skill(name=name, description=text, path=context) for name, text in texts.items()),
            tuple((row["query"], row["should_trigger"]) for row in record["results"]),
        )
        records.append((labelled, record))
    return records


def measured_sets(corpus: Path) -> list[LabelledSkill]:
    """More labels: the measured skills of other repositories, sampled to the usual size."""
    sets: dict[str, LabelledSkill] = {}
    for labelled, _ in measured_records(corpus):
        sides = [[row for row in labelled.queries if row[1] == label] for label in (True, False)]
        if all(sides) and not (corpus / "skills" / labelled.repository).exists():
            sample = random.Random(0).sample
            rows = [row for side in sides for row in sample(side, min(len(side), _ROWS_PER_LABEL))]
            sets.setdefault(labelled.skill.name, labelled._replace(queries=tuple(rows)))
    return list(sets.values())
