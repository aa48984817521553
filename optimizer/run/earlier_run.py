"""Find again the skills that an earlier run read, and the texts that it proposed for them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from optimizer.core.collection import Candidate, Collection, Edit, Slot
from optimizer.core.config_file import validate_spec
from optimizer.core.errors import InputError
from optimizer.core.files import read_bytes
from optimizer.core.options import OPTIONS
from optimizer.core.paths import shown
from optimizer.core.spec import RunSpec
from optimizer.run.apply import checkout_root, read_result, run_folder
from optimizer.skills.diff import text_hash
from optimizer.skills.discover import read_collection

_PATHS = ("path", "queries", "catalogs", "routers", "workspace")
_KEPT = (
    *(*_PATHS, "skills", "max_chars", "total_chars", "map_chars", "pins", "draft_router"),
    *("threshold", "validation", "seed", "error_rate"),
)
"""What was tested and how it is scored. Nothing that starts a program or spends is taken from a
result, which may come from anyone."""


class EarlierRun:
    """Raises InputError unless it has a proposal, and its files are as it read them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.result = run_folder(folder).absolute(), read_result(folder)
        if not self.result.edits:
            raise InputError(
                f"{folder}: this run proposed nothing, so there is nothing to verify. Name a run "
                "whose folder has a proposed.diff."
            )
        self._root = checkout_root(self.result, self.result.edits)
        for name, digest in self.result.base_files.items():
            if edits := [edit for edit in self.result.edits if edit.file == name]:
                _require_unchanged(self._root / name, digest, edits)

    def spec(self, given: RunSpec) -> RunSpec:
        """This run's inputs, under the options that `given` sets."""
        own = {name: getattr(given, name) for name in given.model_fields_set - {"path"}}
        kept = {n: v for n, v in self.result.settings.items() if n in _KEPT and n not in own}
        where = shown(self.folder / "result.json")
        recorded = validate_spec({"path": ".", **kept}, lambda name: f"{where}: {name}")
        lost: list[Path] = []
        for start in self._starts():
            paths = {name: self._from(start, getattr(recorded, name), name) for name in _PATHS}
            spec = recorded.model_copy(update=paths | own)
            if spec.path.exists() and self._is_about(spec):
                if not (missing := list(_missing(paths))):
                    return spec
                lost = lost or missing
        if lost:
            raise InputError(
                f"{shown(lost[0])}: the run read this, and it is gone. Put it back, or name "
                "today's queries with --queries."
            )
        raise InputError(
            f"{where}: its skills, {recorded.path}, were not found in {self._root}. Run this in "
            "the folder where that run was started."
        )

    def texts(self, collection: Collection) -> Candidate:
        """The proposal, by today's slots."""
        texts = {}
        for edit in self.result.edits:
            if (slot := _slot_of(edit, collection)) is None:
                raise InputError(
                    f"{shown(self._root / edit.file)}: the skills around it have changed since the "
                    "run, so its edit no longer applies. Run optimize-description again."
                )
            texts[slot.id] = edit.after
        return texts

    def _starts(self) -> Iterator[Path]:
        """Where its relative paths may have started, which a result does not record."""
        root, here = self._root, Path.cwd()
        above_edits = (root / edit.file for edit in self.result.edits)
        inside = [p for file in above_edits for p in file.parents[::-1] if p.is_relative_to(root)]
        first = [here] if here.is_relative_to(root) else []
        yield from dict.fromkeys([*first, *inside, here, root.parent])

    def _from(self, start: Path, value: Any, name: str) -> Any:
        if isinstance(value, tuple):
            return tuple(self._from(start, item, name) for item in value)
        if value is None or str(value) in OPTIONS[name].declared.words:
            return value
        if value.is_relative_to(self.result.root):  # the checkout may be another one
            return self._root / value.relative_to(self.result.root)
        return start / value

    def _is_about(self, spec: RunSpec) -> bool:
        try:
            collection = read_collection(spec.path)
        except InputError:
            return False
        edited = {edit.skill for edit in self.result.edits if edit.kind != "new_file"}
        return edited <= collection.by_name.keys()


def _require_unchanged(file: Path, digest: str | None, edits: list[Edit]) -> None:
    text = read_bytes(file).decode("utf-8", "surrogateescape") if file.exists() else None
    if (None if text is None else text_hash(text)) == digest:
        return
    if text is not None and all(edit.replacement in text for edit in edits):
        raise InputError(
            f"{shown(file)} has changed since the run: its proposal is already applied. Undo that "
            "to verify it, or compare the two with `evaluate --baseline GIT_REF`."
        )
    what = "is gone" if text is None else "has changed"
    raise InputError(
        f"{shown(file)} {what} since the run, so its proposal cannot be verified. "
        "Run optimize-description again on today's files."
    )


def _missing(paths: Mapping[str, Any]) -> Iterator[Path]:
    """Keywords, such as `installed`, are the only ones that are not absolute."""
    for value in paths.values():
        for path in value if isinstance(value, tuple) else filter(None, [value]):
            if path.is_absolute() and not path.exists():
                yield path


def _slot_of(edit: Edit, collection: Collection) -> Slot | None:
    """By its content, since another release may have named it otherwise."""
    alike = [
        slot
        for slot in collection.slots
        if (slot.skill, slot.kind, slot.text) == (edit.skill, edit.kind, edit.before)
    ]
    return min(alike, key=lambda s: (s.id != edit.slot, s.start != edit.start), default=None)
