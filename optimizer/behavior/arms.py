"""What an agent is given in each arm."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from optimizer.behavior.iterations import is_iteration
from optimizer.behavior.records import Arm
from optimizer.behavior.shared_files import shared_files
from optimizer.behavior.subject import BehaviorSubject, read_old_version, references
from optimizer.behavior.workspace import InputFiles, as_text, digests
from optimizer.core import files
from optimizer.core.base import fingerprint
from optimizer.core.collection import Collection, Instructions, Skill
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.hosts.agents.workspace import workspace_files
from optimizer.hosts.staging import NEVER_STAGED, supporting_files
from optimizer.skills.definition import read_source

MAX_INLINE_CHARS = 400_000
# These reach the agent through the host, so that each arm has its own.
_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")


@dataclass(frozen=True)
class ArmSetup:
    arm: Arm
    subject: str
    collection: Collection
    target: str | None
    """The skill that the agent has to find, if there is one."""
    preamble: str
    """What comes before each case's prompt."""
    project: InputFiles
    """The files that every workspace starts with."""
    digest: str
    """A hash of all that the agent can see, apart from the case."""


def set_up_arms(
    spec: RunSpec, subject: BehaviorSubject, cases_file: Path, scratch: Path
) -> list[ArmSetup]:
    """The change, then its baseline. A version from git is written below `scratch`."""
    baseline = "none" if spec.baseline is None else spec.baseline.strip()
    if not baseline:
        raise InputError("--baseline is empty. Give none, a git ref or a folder.")
    old, hidden = None, [cases_file]
    if baseline.lower() != "none":
        old = read_old_version(subject, baseline, scratch)
        hidden.append(old.path)
        # The old version may lie beside the new one, under another name. It is no sibling.
        others = tuple(s for s in subject.installed.skills if not s.path.samefile(old.path))
        subject = replace(
            subject, installed=subject.installed.model_copy(update={"skills": others})
        )
    if isinstance(old, Skill) and isinstance(subject.file, Skill):
        old = _sharing(old, subject.file, cases_file)
    subject = with_shared_files(subject, cases_file)
    project = project_files(spec, subject, hidden)
    return [
        set_up("with_change", subject, subject.file, project, spec.inline),
        set_up("old_version" if old else "without_change", subject, old, project, spec.inline),
    ]


def with_shared_files(subject: BehaviorSubject, cases_file: Path) -> BehaviorSubject:
    """Each of the author's skills with the files that it reads outside its folder."""
    others = tuple(_sharing(skill, skill, cases_file) for skill in subject.installed.skills)
    file = subject.file
    if isinstance(file, Skill):
        file = _sharing(file, file, cases_file)
    return BehaviorSubject(file, subject.installed.model_copy(update={"skills": others}))


def _sharing(skill: Skill, today: Skill, cases_file: Path) -> Skill:
    if skill.kind != "skill":
        return skill
    shared = shared_files(skill, today, cases_file)
    return skill.model_copy(update={"shared": tuple(shared.items())})


def _beside(version: Skill, others: Iterable[Skill]) -> tuple[Skill, ...]:
    """All the skills. Where a sibling reads the same shared file, it gets the version's."""
    own, skills = dict(version.shared), [version]
    for skill in others:
        if skill.plugin == version.plugin:
            shared = tuple((name, own.get(name, file)) for name, file in skill.shared)
            skills.append(skill.model_copy(update={"shared": shared}))
        else:
            skills.append(skill)
    return tuple(sorted(skills, key=lambda skill: skill.name))


def set_up(
    arm: Arm,
    subject: BehaviorSubject,
    version: Skill | Instructions | None,
    project: InputFiles,
    inline: bool,
) -> ArmSetup:
    """An arm with one version of the subject, or with none."""
    collection, target, preamble = subject.installed, None, ""
    if version and inline:
        preamble = _inlined(version)
    elif isinstance(version, Skill):
        skills = _beside(version, collection.skills)
        collection, target = collection.model_copy(update={"skills": skills}), version.name
    elif version:
        collection = collection.model_copy(update={"instructions": _with_imports(version)})
    if version and not inline and not (isinstance(version, Skill) and version.kind == "skill"):
        project = {**project, **references(version)}

    contents = [
        (skill.body, digests(references(skill)) if skill.kind == "skill" else None)
        for skill in (*collection.skills, *collection.catalog)
    ]
    digest = fingerprint(collection.digest, contents, preamble, digests(project))
    return ArmSetup(arm, subject.name, collection, target, preamble, project, digest)


def project_files(spec: RunSpec, subject: BehaviorSubject, hidden: Iterable[Path]) -> InputFiles:
    """The files of `--workspace`, without answers or what would give one arm the other's text."""
    unwanted = {path.resolve() for path in (*hidden, subject.file.path)}

    def is_wanted(name: str, file: Path) -> bool:
        folders = map(Path, Path(name).parts[:-1])
        answers = any(folder.name == "evals" or is_iteration(folder) for folder in folders)
        return not (answers or name in _INSTRUCTION_FILES or file in unwanted)

    return {name: file for name, file in workspace_files(spec).items() if is_wanted(name, file)}


def refuse_exposure(subject: BehaviorSubject, cases_file: Path, state: str | Path) -> None:
    """A skill's files are installed with it, and must hold neither assertions nor outputs."""
    skill = subject.file
    if not isinstance(skill, Skill) or skill.kind != "skill":
        return
    if any(file.samefile(cases_file) for _, file in supporting_files(skill)):
        raise InputError(
            f"{cases_file} would be installed with the skill, and show the agent the assertions. "
            f"Move it to {subject.folder / 'evals'}."
        )
    database = Path(state).resolve()
    if "://" not in str(state) and database.is_relative_to(subject.folder.resolve()):
        folders = database.relative_to(subject.folder.resolve()).parts[:-1]
        if not {*NEVER_STAGED, "evals"} & set(folders):
            raise InputError(
                f"{state} would be installed with the skill, and show the agent earlier outputs. "
                "Name a --state outside the skill's folder."
            )


def _with_imports(file: Instructions) -> tuple[Instructions, ...]:
    """A CLAUDE.md is often just `@AGENTS.md`, and other agents must then get the real one."""
    imported = (
        Instructions(name=name, text=read_source(path), path=path)
        for name, path in references(file).items()
        if name in _INSTRUCTION_FILES and f"@{name}" in file.text.split()
    )
    return (file, *imported)


def _inlined(version: Skill | Instructions) -> str:
    parts = [version.body if isinstance(version, Skill) else version.text]
    for name, path in references(version).items():
        if text := as_text(files.read_bytes(path)):
            parts.append(f"The instructions come with the file {name}:\n\n{text}")
    text = "\n\n".join(part.strip() for part in parts)
    if len(text) > MAX_INLINE_CHARS:
        raise InputError(
            f"{version.path}: with its references it is past the limit of {MAX_INLINE_CHARS:,} "
            "characters for --inline. Leave that option out."
        )
    return f"Follow these instructions.\n\n<instructions>\n{text}\n</instructions>\n\n"
