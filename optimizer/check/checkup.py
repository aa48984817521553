"""Check skills without a model: gather the findings and the listings for the given paths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from optimizer.check import listings
from optimizer.check.listings import Kept, View
from optimizer.check.query_sets import query_findings
from optimizer.check.routes import map_findings
from optimizer.check.specification import specification_findings
from optimizer.config import RunSpec
from optimizer.errors import InputError
from optimizer.model.collection import Collection, Skill, Skipped
from optimizer.model.query import QueryFile
from optimizer.skills.discover import Scope, find_scope, survey
from optimizer.skills.finding import Finding
from optimizer.skills.layout import find_files
from optimizer.skills.selectors import is_instructions_file


@dataclass
class Checkup:
    views: list[View]
    findings: list[Finding] = field(default_factory=list)
    skills: list[tuple[Skill, dict[str, Kept]]] = field(default_factory=list)
    """Each skill, and what each view keeps of it, by the view's label."""
    collections: list[Collection] = field(default_factory=list)
    query_files: list[QueryFile] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    """Skills of the company that could not be read, and so take no room in the listings."""

    def count(self, severity: str) -> int:
        return sum(finding.severity == severity for finding in self.findings)


def check(spec: RunSpec, more_paths: Sequence[Path] = ()) -> Checkup:
    checkup = Checkup(listings.views_for(spec.listing, spec.listing_budget))
    for scope, wanted in _scopes([spec.path, *more_paths]):
        _check_scope(checkup, spec, scope, wanted)
    checkup.findings = sorted(set(checkup.findings))
    return checkup


def _scopes(paths: Sequence[Path]) -> list[tuple[Scope, set[Path] | None]]:
    """Each scope once, with the files asked about, or None for all. pre-commit names many."""
    found: list[tuple[Scope, set[Path] | None]] = []
    covered: dict[Path, set[Path] | None] = {}
    for path in paths:
        file = path.absolute()
        if is_instructions_file(file) and file.is_file():
            if files := find_files(file.parent):
                found.append((Scope(file.parent, tuple(files), None), {file}))
        elif file not in covered:
            scope = find_scope(path)
            wanted = {scope.focus} if scope.focus else None
            covered |= dict.fromkeys(scope.files, wanted)
            found.append((scope, wanted))
        elif (wanted := covered[file]) is not None:
            wanted.add(file)
    return found


def _check_scope(checkup: Checkup, spec: RunSpec, scope: Scope, wanted: set[Path] | None) -> None:
    def is_wanted(file: Path) -> bool:
        return wanted is None or file in wanted

    collection, definitions, left_out = survey(
        scope, catalogs=spec.catalogs, routers=spec.routers, workspace=spec.workspace
    )
    skills = [skill for skill in collection.skills if is_wanted(skill.path)]
    if spec.skills:
        if unknown := set(spec.skills) - {skill.name for skill in skills}:
            raise InputError(f"{scope.root}: has no skill {min(unknown)!r}. Check the name.")
        skills = [skill for skill in skills if skill.name in spec.skills]
        wanted = {skill.path for skill in skills}

    findings = [finding for finding in left_out if is_wanted(finding.file)]
    reported = set(map(str, findings))
    for definition in definitions:
        if is_wanted(definition.skill.path):
            findings += [*definition.findings, *specification_findings(definition)]
    findings += _map_findings(collection, skills, wanted)
    findings += listings.opening_findings(collection, skills)
    kept = {view: listings.kept_by(view, collection, skills) for view in checkup.views}
    for view in checkup.views:
        findings += listings.overflow_findings(view, kept[view], collection)
    if skills:
        query_files, weaknesses = query_findings(collection, spec, skills)
        checkup.query_files += query_files
        findings += weaknesses

    checkup.findings += findings
    checkup.collections.append(collection)
    checkup.skipped += [each for each in collection.skipped if each.reason not in reported]
    checkup.skills += [
        (skill, {view.label: kept[view][skill.name] for view in checkup.views}) for skill in skills
    ]


def _map_findings(
    collection: Collection, skills: Sequence[Skill], wanted: set[Path] | None
) -> Iterator[Finding]:
    """Of a map that was not asked about, only that it leaves out a skill that was."""
    names = {skill.name for skill in skills}
    for found in collection.maps:
        if wanted is not None and found.file not in wanted:
            left_out = tuple(name for name in found.left_out if name in names)
            found = found.model_copy(update={"dangling": (), "left_out": left_out})
        yield from map_findings(collection, found)
