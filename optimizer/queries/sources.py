"""Read each set of queries: the one that the user named, each skill's, and the collection's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from optimizer.core.collection import Collection, Skill
from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_SEARCH_FILES, MAX_SEARCH_SECONDS
from optimizer.core.paths import shown
from optimizer.queries import find
from optimizer.queries.find import Find, Rank
from optimizer.queries.formats import spellings
from optimizer.queries.formats.documents import PROSE_SUFFIXES
from optimizer.queries.formats.row import Row
from optimizer.queries.labels import Labeller, Placed, WhoseLabelsError, normalise
from optimizer.queries.names import Names
from optimizer.queries.pool import DisagreementError, Pool
from optimizer.queries.rows import NoLabelsError, read_rows

_NAME_IT = "name it with --queries."
_STOPPED = (
    f"the rest of the repository: the search for query files stops at {MAX_SEARCH_FILES:,} files "
    f"or {MAX_SEARCH_SECONDS} seconds. If one is missing, {_NAME_IT}"
)


@dataclass
class Source:
    """One set of queries, or the reason why there is none."""

    path: Path
    """Its first file, its folder of cases, or where it was looked for."""
    home: str | None = None
    """The skill beside which it was found."""
    rank: Rank = Rank.USUAL
    """That of its first file."""
    rows: list[Placed] = field(default_factory=list)
    repeats: list[tuple[Placed, Placed]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: InputError | None = None
    passed_over: list[str] = field(default_factory=list)
    """Why each file that looks like queries is not read, the likeliest first."""
    unusable: InputError | None = None
    """Why a file that has the usual name and place of queries gave none."""


class Sources:
    """No method raises InputError: a fault comes back in `Source.error`."""

    def __init__(self, collection: Collection) -> None:
        self.names = Names(collection)
        self._collection = collection
        skills = [skill for skill in collection.skills if skill.kind == "skill"]
        if len(skills) > 1:
            skills = [skill for skill in skills if skill.path.parent == collection.root]
        self._main_skill = skills[0].name if skills else None

    @cached_property
    def _finder(self) -> find.Finder:
        return find.Finder(self._collection, self.names)

    def named(self, path: Path, subject: str | None) -> Source:
        """A file, or every query file under a folder."""
        path = path.absolute()
        try:
            files = find.files_under(path) if path.is_dir() else (path,)
            subject = subject or self._found_for(files) or self._main_skill
            return self._read(path, files, _splits(files), None, subject)
        except InputError as error:
            return Source(path, error=error)

    def _found_for(self, files: Sequence[Path]) -> str | None:
        """The one skill to which a search would tie these files."""
        named = {file.resolve() for file in files}
        skills = {
            skill
            for skill, finds in self._finder.for_skill.items()
            if any(file.resolve() in named for found in finds for file in found.files)
        }
        return skills.pop() if len(skills) == 1 else None

    def beside(self, skill: Skill) -> Source:
        return self._join(skill.path, skill.name, self._finder.for_skill.get(skill.name, []))

    def at_roots(self) -> list[Source]:
        """The collection's own set, then that of each plugin or other folder of skills in it."""
        shared, root = self._finder.shared, self._finder.roots[0]
        sources = [self._join(root, None, shared.get(root, []))]
        if not self._finder.complete:
            sources[0].passed_over.append(_STOPPED)
            sources[0].warnings.append(f"Passed over {_STOPPED}")
        for folder in sorted(shared.keys() - {root}):
            source = self._join(folder, None, shared[folder])
            skills = shared[folder][0].tie.among
            if len(skills) < len(self._collection.skills):
                source.rows = [_confined(row, skills) for row in source.rows]
            sources.append(source)
        return sources

    def _join(self, where: Path, home: str | None, finds: list[Find]) -> Source:
        """All the files that agree are one set."""
        if not finds:
            return Source(where, home)
        joined, pool = Source(where, home), Pool()
        splits = _splits([found.path for found in finds if not found.refused])
        for found in sorted(finds, key=lambda found: _precedence(found, splits)):
            if pool.by_id and not found.has_a_sign:
                continue
            try:
                self._add(found, splits, joined, pool)
            except InputError as error:
                if _is_a_fault(error, found):
                    return Source(where, home, error=error)
                if found.rank is Rank.USUAL:
                    joined.unusable = error
                if _deserves_a_mention(error, found):
                    joined.passed_over.append(str(error))
                if self._deserves_a_warning(error, found):
                    joined.warnings.append(f"Passed over {error}")
        joined.rows = list(pool.by_id.values())
        return joined

    def _deserves_a_warning(self, error: InputError, found: Find) -> bool:
        if isinstance(error, NoLabelsError):
            return found.rank is Rank.USUAL
        return found.among_tests and found.has_a_sign and self._finder.is_near(found.tie)

    def _add(self, found: Find, splits: dict[Path, str], joined: Source, pool: Pool) -> None:
        is_usual, where = found.rank is Rank.USUAL, shown(found.path)
        if found.refused:
            raise NoLabelsError(f"{where}: {found.refused}. If it is meant, {_NAME_IT}")
        source = self._read(
            found.path, found.files, splits, joined.home, found.tie.subject, certain=is_usual
        )
        if _is_one_sided_prose(found, source):
            raise NoLabelsError(
                f"{where}: its lists have only one label. If it is meant, {_NAME_IT}"
            )
        if not pool.by_id:
            joined.path, joined.rank = found.path, found.rank
        elif _gives_way(found, source, joined, pool, is_a_split=found.path in splits):
            if not _only_repeats(source, pool):
                joined.warnings.append(
                    f"{shown(joined.path)} and {where} hold different queries. Only the first was "
                    f"read; for both, {_NAME_IT}"
                )
            return
        before = dict(pool.by_id)
        pool.add(source.rows)
        if pool.by_id != before or not source.rows:
            joined.repeats += source.repeats
            joined.warnings += source.warnings

    def _read(
        self,
        path: Path,
        files: tuple[Path, ...],
        splits: dict[Path, str],
        home: str | None,
        subject: str | None,
        *,
        certain: bool = True,
    ) -> Source:
        source, pool = Source(path, home), Pool()
        read = self._rows(path, files, source.warnings)
        added = find.additions(path)
        for file in added:
            if file not in read:
                try:
                    read |= self._rows(file, (file,), source.warnings)
                except NoLabelsError as error:  # not a reason to pass over the set itself
                    source.warnings.append(f"Passed over {error}")

        named = {file: self._skill_named_by(file) for file in read} if len(files) > 1 else {}
        batches: dict[tuple[str | None, bool], list[Row]] = {}
        for file, rows in read.items():
            # Where a folder's files are named after skills, the others belong to none.
            about = named.get(file) if any(named.values()) and not home else subject
            batches.setdefault((about, file in added), []).extend(
                replace(row, split=row.split or splits.get(file, "")) for row in rows
            )
        for (about, _), rows in batches.items():
            labeller = Labeller(rows, self.names, about, self._collection.focus, certain=certain)
            placed, warnings = labeller.label()
            source.repeats += pool.add(placed)
            source.warnings += warnings
        source.rows = list(pool.by_id.values())
        _refuse_a_siblings_file(source)
        return source

    def _rows(
        self, path: Path, files: tuple[Path, ...], warnings: list[str]
    ) -> dict[Path, list[Row]]:
        read: dict[Path, list[Row]] = {}
        unlabelled: dict[Path, NoLabelsError] = {}
        for file in files:
            try:
                read[file], notes = read_rows(file, self.names)
                warnings += notes
            except NoLabelsError as error:
                unlabelled[file] = error
        if not read:
            raise next(
                iter(unlabelled.values()),
                NoLabelsError(f"{shown(path)}: no query file is in this folder. Name one."),
            )
        if not any(read.values()):
            raise NoLabelsError(warnings[-1])
        if unlabelled:
            listed = ", ".join(str(shown(file)) for file in list(unlabelled)[:5])
            more = f" and {len(unlabelled) - 5} more" * (len(unlabelled) > 5)
            warnings.append(f"Left out, as they have no trigger labels: {listed}{more}.")
        return read

    def _skill_named_by(self, file: Path) -> str | None:
        for name in (file.stem.partition(".")[0], *(parent.name for parent in file.parents[:2])):
            if self.names.knows(name) and (skill := self.names.resolve(name, shown(file))):
                return skill
        return None


def _splits(files: Sequence[Path]) -> dict[Path, str]:
    """The split that each file's name stands for, if the files are a training set and others."""
    splits = {file: split for file in files if (split := find.split_of(file))}
    kinds = set(splits.values())
    if "train" not in kinds or len(kinds) < 2:
        return {}
    validates = any(spellings.SPLITS.get(kind) == "validation" for kind in kinds)
    return {file: "test" if validates and s == "holdout" else s for file, s in splits.items()}


def _precedence(found: Find, splits: dict[Path, str]) -> tuple[Rank, bool, bool, bool]:
    """Splits come before a file of all their rows, and originals before likely copies."""
    return found.rank, found.path not in splits, _is_prose(found), "workspace" in str(found.path)


def _is_one_sided_prose(found: Find, source: Source) -> bool:
    """Any page may have a list under "Negative" or "Should load"."""
    if not _is_prose(found) or spellings.file_word(found.path.stem) or len(source.rows) == 1:
        return False
    return len({bool(row.query.expected) for row in source.rows}) == 1 and not any(
        row.query.expected and row.query.owner is None for row in source.rows
    )


def _deserves_a_mention(error: InputError, found: Find) -> bool:
    if not isinstance(error, NoLabelsError):
        return True
    return found.among_tests and (found.has_a_sign or not _is_prose(found))


def _is_a_fault(error: InputError, found: Find) -> bool:
    """Whether the set is broken. Otherwise the file was just not meant for these skills."""
    if isinstance(error, NoLabelsError):
        return False
    if isinstance(error, WhoseLabelsError) and found.tie.skill is None:
        return False
    if found.rank is Rank.USUAL:
        return True
    if isinstance(error, WhoseLabelsError | DisagreementError) or _is_prose(found):
        return False
    return found.rank is Rank.LIKELY and found.among_tests


def _is_prose(found: Find) -> bool:
    return found.path.suffix.lower() in PROSE_SUFFIXES


def _refuse_a_siblings_file(source: Source) -> None:
    owners = {row.query.owner for row in source.rows}
    if source.home and len(owners) == 1 and owners.isdisjoint({source.home, None}):
        raise WhoseLabelsError(
            f"{shown(source.path)}: it lies with {source.home}, but says that it is for "
            f"{owners.pop()}. Correct the name in it, or move it."
        )


def _confined(row: Placed, skills: tuple[str, ...]) -> Placed:
    """A plugin's "no skill should load" says nothing of the other plugins."""
    if row.query.expected or row.query.forbidden:
        return row
    return replace(row, query=row.query.model_copy(update={"forbidden": frozenset(skills)}))


def _words(row: Placed) -> tuple[str, str | None]:
    """Equal for a query and its copy in Markdown, which may add backticks."""
    return normalise(row.query.text.replace("`", "")), row.query.owner


def _gives_way(found: Find, source: Source, joined: Source, pool: Pool, is_a_split: bool) -> bool:
    """Whether the file is a mere possibility, or another version of the set that is read.

    A split that repeats the set's rows is neither: it says which of them are held out.
    """
    if found.rank > max(joined.rank, Rank.LIKELY):
        return True
    is_mostly_known = _count_new(source, pool) * 2 < len(source.rows)
    return is_mostly_known and found.rank is not Rank.USUAL and not is_a_split


def _count_new(source: Source, pool: Pool) -> int:
    known = {_words(row) for row in pool.by_id.values()}
    return sum(_words(row) not in known for row in source.rows)


def _only_repeats(source: Source, pool: Pool) -> bool:
    pairs = ((row.query, pool.by_id.get(row.query.id, row).query) for row in source.rows)
    agrees = all(one.expected == other.expected for one, other in pairs)
    return agrees and not _count_new(source, pool)
