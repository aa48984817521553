"""Read each set of queries: the one that the user named, each skill's, and the collection's."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from optimizer.errors import InputError
from optimizer.model.collection import Collection, Skill
from optimizer.queries import find
from optimizer.queries.fields import Row
from optimizer.queries.labels import Labeller, Placed
from optimizer.queries.names import Names
from optimizer.queries.place import shown
from optimizer.queries.pool import Pool
from optimizer.queries.rows import NoLabelsError, read_rows


@dataclass
class Source:
    """One set of queries, or the reason why there is none."""

    path: Path
    """Its first file, its folder of cases, or where it was looked for."""
    home: str | None = None
    """The skill beside which it was found."""
    rows: list[Placed] = field(default_factory=list)
    repeats: list[tuple[Placed, Placed]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: InputError | None = None
    passed_over: list[str] = field(default_factory=list)
    """Why each file that has a usual name is not a query file."""


class Sources:
    """No method raises InputError: a fault comes back in `Source.error`."""

    def __init__(self, collection: Collection) -> None:
        self.names = Names(collection)
        self._collection = collection
        self._finder = find.Finder(collection)
        skills = [skill.name for skill in collection.skills if skill.kind == "skill"]
        self._only = skills[0] if len(skills) == 1 else None

    def named(self, path: Path, subject: str | None) -> Source:
        """A file, or every query file under a folder."""
        subject = subject or self._only
        path = path.absolute()
        try:
            files = find.files_under(path) if path.is_dir() else (path,)
            return self._read(path, files, None, subject)
        except InputError as error:
            return Source(path, error=error)

    def beside(self, skill: Skill) -> Source:
        try:
            return self._choose(skill.path, self._finder.for_skill(skill), skill.name, skill.name)
        except InputError as error:
            return Source(skill.path, skill.name, error=error)

    def at_roots(self) -> list[Source]:
        """The collection's own set, then that of each plugin inside it."""
        sources = [self._shared(self._collection.root, self._finder.roots, self._only)]
        for folder, skills in self._finder.plugins.items():
            source = self._shared(folder, [folder], skills[0] if len(skills) == 1 else None)
            # A plugin's "no skill should load" says nothing of the other plugins.
            none = {"forbidden": frozenset(skills)}
            source.rows = [
                row
                if row.query.expected or row.query.forbidden
                else replace(row, query=row.query.model_copy(update=none))
                for row in source.rows
            ]
            sources.append(source)
        return sources

    def _shared(self, where: Path, folders: list[Path], subject: str | None) -> Source:
        try:
            return self._choose(where, self._finder.shared_in(folders), None, subject)
        except InputError as error:
            return Source(where, error=error)

    def _choose(
        self, where: Path, finds: list[find.Find], home: str | None, subject: str | None
    ) -> Source:
        """The one set among the finds. Files that could be behavior cases come second."""
        chosen: Source | None = None
        passed_over, warnings = [], []
        settled = False
        for found in sorted(dict.fromkeys(finds), key=lambda found: found.shared):
            secondary = found.shared and settled
            try:
                source = self._read(found.path, found.files, home, subject)
            except NoLabelsError as error:
                passed_over.append(str(error))
                warnings += [f"Passed over {error}"] * (not found.shared)
                continue
            except InputError as error:
                if not secondary:
                    raise
                warnings.append(f"Passed over {error}")
                continue
            if chosen is None:
                chosen, settled = source, not found.shared
            elif _labels(source) != _labels(chosen):
                both = f"{shown(chosen.path)} and {shown(found.path)} hold different queries."
                if not secondary:
                    raise InputError(f"{both} Name one with --queries, or merge them.")
                warnings.append(f"{both} Only the first was read; --queries names another.")
        if chosen is None:
            return Source(where, home, passed_over=passed_over)
        return replace(chosen, warnings=chosen.warnings + warnings)

    def _read(
        self, path: Path, files: tuple[Path, ...], home: str | None, subject: str | None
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

        splits = {file: find.split_of(file) for file in read}
        named = {file: self._skill_named_by(file) for file in read} if len(files) > 1 else {}
        batches: dict[tuple[str | None, bool], list[Row]] = {}
        for file, rows in read.items():
            if "train" in splits.values() and len(set(splits.values()) - {""}) > 1:
                rows = [replace(row, split=row.split or splits[file]) for row in rows]
            # Where a folder's files are named after skills, the others belong to none.
            about = named.get(file) if any(named.values()) and not home else subject
            batches.setdefault((about, file in added), []).extend(rows)
        for (about, _), rows in batches.items():
            placed, warnings = Labeller(rows, self.names, about, self._collection.focus).label()
            source.repeats += pool.add(placed)
            source.warnings += warnings
        source.rows = list(pool.by_id.values())

        owners = {row.query.owner for row in source.rows}
        if home and len(owners) == 1 and owners.isdisjoint({home, None}):
            raise InputError(
                f"{shown(path)}: it lies with {home}, but says that it is for {owners.pop()}. "
                "Correct the name in it, or move it."
            )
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


def _labels(source: Source) -> set[object]:
    return {(row.query.id, row.query.expected, row.query.forbidden) for row in source.rows}
