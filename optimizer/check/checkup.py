"""Check skills without a model: gather the findings and the listings for the given paths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from optimizer.check import listings
from optimizer.check.advice import overflow_remedy
from optimizer.check.listings import Kept, View
from optimizer.check.live import Live, agent_named, ask_agent
from optimizer.check.overlap import Overlap, closest, overlaps
from optimizer.check.placement import hook_findings, placement_findings
from optimizer.check.query_sets import query_findings
from optimizer.check.routes import map_findings
from optimizer.check.specification import is_template, specification_findings
from optimizer.check.waivers import read_waivers
from optimizer.core.collection import Collection, Skill, Skipped
from optimizer.core.errors import InputError
from optimizer.core.query import QueryFile
from optimizer.core.spec import RunSpec
from optimizer.skills.discover import Scope, Survey, find_scope, survey
from optimizer.skills.finding import Finding
from optimizer.skills.layout import find_files, repository_root
from optimizer.skills.maps.routers import is_instructions_file


@dataclass
class Checkup:
    views: list[View]
    findings: list[Finding] = field(default_factory=list)
    waived: int = 0
    overlaps: list[Overlap] = field(default_factory=list)
    skills: list[tuple[Skill, dict[str, Kept]]] = field(default_factory=list)
    """Each skill, and what each view keeps of it, by the view's label."""
    collections: list[Collection] = field(default_factory=list)
    query_files: list[QueryFile] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    """Skills of the company that could not be read, and so take no room in the listings."""
    live: list[Live] = field(default_factory=list)
    """What the installed agent sent, for each collection."""

    def count(self, severity: str) -> int:
        return sum(finding.severity == severity for finding in self.findings)


def check(spec: RunSpec, more_paths: Sequence[Path] = (), live: str | None = None) -> Checkup:
    """`live` names an agent to start. What it sends takes the place of its column."""
    agent = spec.listing if live is None else agent_named(live)
    checkup = Checkup(listings.views_for(agent, spec.listing_budget))
    for scope, wanted in _scopes([spec.path, *more_paths]):
        _check_scope(checkup, spec, scope, wanted, live)
    checkup.overlaps = closest(checkup.overlaps)
    findings = sorted(set(checkup.findings))
    waivers, top = read_waivers(spec.ignore, findings), _top_folder(spec.path)
    checkup.findings = [f for f in findings if not any(each.covers(f, top) for each in waivers)]
    checkup.waived = len(findings) - len(checkup.findings)
    return checkup


def _top_folder(path: Path) -> Path:
    """The outermost folder from which an author would write a path."""
    path, here = path.absolute(), Path.cwd()
    return repository_root(path) or (here if path.is_relative_to(here) else path.parent)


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


def _check_scope(
    checkup: Checkup, spec: RunSpec, scope: Scope, wanted: set[Path] | None, live: str | None
) -> None:
    found = survey(scope, catalogs=spec.catalogs, routers=spec.routers, workspace=spec.workspace)
    collection = found.collection
    skills = _skills_asked_about(collection, wanted, spec.skills)
    if spec.skills:
        wanted = {skill.path for skill in skills}

    findings = _file_findings(found, wanted)
    reported = set(map(str, findings))
    findings += _map_findings(collection, skills, wanted)
    findings += placement_findings(skills, agent_named(live) if live else spec.listing)
    findings += hook_findings(skills)
    findings += listings.opening_findings(collection, skills)
    kept = {view: listings.kept_by(view, collection, skills) for view in checkup.views}
    for view in checkup.views:
        remedy = partial(overflow_remedy, view, collection, spec)
        findings += listings.overflow_findings(view, kept[view], collection, remedy)
    if live and skills:
        checkup.live.append(sent := ask_agent(live, collection, skills, spec))
        kept[checkup.views[0]] |= sent.kept
        findings += sent.findings
    if skills:
        query_files, weaknesses = query_findings(collection, spec, skills)
        checkup.query_files += query_files
        findings += weaknesses

    checkup.findings += findings
    checkup.overlaps += overlaps(collection, {skill.name for skill in skills})
    checkup.collections.append(collection)
    checkup.skipped += [each for each in collection.skipped if each.reason not in reported]
    checkup.skills += [
        (skill, {view.label: kept[view][skill.name] for view in checkup.views}) for skill in skills
    ]


def _is_wanted(file: Path, wanted: set[Path] | None) -> bool:
    return wanted is None or file in wanted


def _skills_asked_about(
    collection: Collection, wanted: set[Path] | None, names: Sequence[str]
) -> list[Skill]:
    skills = [skill for skill in collection.skills if _is_wanted(skill.path, wanted)]
    if unknown := set(names) - {skill.name for skill in skills}:
        raise InputError(f"{collection.root}: has no skill {min(unknown)!r}. Check the name.")
    return [skill for skill in skills if not names or skill.name in names]


def _file_findings(found: Survey, wanted: set[Path] | None) -> list[Finding]:
    findings = [finding for finding in found.left_out if _is_wanted(finding.file, wanted)]
    read = {skill.path for skill in found.collection.skills}
    for definition in found.definitions:
        if _is_wanted(definition.skill.path, wanted):
            faults = [*definition.findings, *specification_findings(definition)]
            if is_template(definition.skill):
                faults = [fault._replace(severity="warning") for fault in faults]
            elif definition.skill.path not in read:
                faults = list(map(_in_another_version, faults))
            findings += faults
    return findings


def _in_another_version(fault: Finding) -> Finding:
    """A translation in `i18n/es`, or a build in `dist`, gets its folder when it is installed."""
    is_installed = fault.file.parent.parent.name == "skills"
    if fault.rule == "name-folder" and not is_installed:
        return fault._replace(severity="warning")
    return fault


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
