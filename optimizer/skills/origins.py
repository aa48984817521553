"""Send an edit to the file that the author maintains, and to its tracked identical copies."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from optimizer.core.collection import Edit
from optimizer.core.errors import InputError
from optimizer.skills import git
from optimizer.skills.definition import read_source
from optimizer.skills.frontmatter import Field, read_frontmatter
from optimizer.skills.generated import files_named_in, generated_notice, is_template_of
from optimizer.skills.layout import SKILL_FILE, find_files, repository_root
from optimizer.skills.scalars import write_description

# A skill's text may stand inside a string there, whose quoting we do not know.
_CODE = {".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".go", ".rs", ".rb"}


class Origins:
    """Where the texts below a diff's root come from. The root is searched once, when needed."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._in_git = repository_root(self._root) is not None

    def redirected(self, edit: Edit, source: str) -> Edit:
        """`edit` is to the file that agents read, and `source` is that file's text."""
        if edit.kind == "new_file":
            return edit
        file = self._root / edit.file
        namesakes = dict(self._namesakes(file, source))
        if file in self._ignored:
            for other, text in namesakes.items():
                if moved := self._moved(edit, source, other, text):
                    return self.redirected(moved, text)

        notice = generated_notice(source)
        for template in self._templates(file, source, notice):
            if moved := self._moved(edit, source, template, _text_of(template)):
                caution = f"{edit.file} is built from {moved.file}: rebuild it after this edit."
                return moved.model_copy(update={"caution": caution})

        tracked = {other: text for other, text in namesakes.items() if other in self._tracked}
        copies = tuple(self._name(other) for other, text in tracked.items() if text == source)
        caution = self._caution(file, source, notice, namesakes)
        return edit.model_copy(update={"copies": copies, "caution": caution})

    def _caution(
        self, file: Path, source: str, notice: str | None, namesakes: dict[Path, str]
    ) -> str:
        name = self._name(file)
        others = [self._name(other) for other, text in namesakes.items() if text != source]
        if notice:
            return (
                f'{name} says "{notice[:200]}", so the next build will undo this edit. '
                "Put the new text where it is built from."
            )
        if template := next(self._templates_beside(file), None):
            return (
                f"{name} seems to be built from {self._name(template)}, so the next build will "
                "undo this edit. Put the new text there."
            )
        if others and file in self._ignored:
            return (
                f"Git ignores {name}, and the next copy from {others[0]} will undo this edit. "
                "Run again on that file."
            )
        if others:
            more = f" and {len(others) - 1} more" if len(others) > 1 else ""
            return (
                f"Other versions of {name} differ from it, and are not edited: {others[0]}{more}."
            )
        return ""

    def _templates(self, file: Path, source: str, notice: str | None) -> Iterator[Path]:
        for named in files_named_in(notice or "", file, self._root):
            real = Path(os.path.realpath(named))
            if real != file and real.is_relative_to(self._root):
                yield real
        yield from self._templates_beside(file)
        if name := _name_in(source, file):
            elsewhere = self._tracked_templates.get(name, ())
            yield from (other for other in elsewhere if is_template_of(other, file))

    def _templates_beside(self, file: Path) -> Iterator[Path]:
        beside = sorted(file.parent.glob("*"))
        return (each for each in beside if is_template_of(each, file) and not each.is_symlink())

    def _moved(self, edit: Edit, source: str, file: Path, text: str) -> Edit | None:
        """The same edit in another file, if the old text stands there in one place."""
        if edit.kind in ("description", "agent"):
            change = _description_change(edit, file, text)
        else:
            change = _goal_change(edit, source, file, text)
        if change is None:
            return None
        start, end, replacement = change
        place = {"file": self._name(file), "start": start, "end": end, "replaced": text[start:end]}
        return edit.model_copy(update={**place, "replacement": replacement})

    def _namesakes(self, file: Path, source: str) -> Iterator[tuple[Path, str]]:
        """The other files of this skill that git does not ignore, each with its text."""
        if self._in_git and (name := _name_in(source, file)):
            for other in self._by_name.get(name, ()):
                if other != file and other.name == file.name and other not in self._ignored:
                    yield other, _text_of(other)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name = defaultdict[str, list[Path]](list)
        for file in self._files:
            by_name[_name_in(_text_of(file), file)].append(file)
        return by_name

    @cached_property
    def _files(self) -> list[Path]:
        try:
            found = find_files(self._root) if self._in_git else []
        except InputError:  # too large to search
            return []
        real = dict.fromkeys(Path(os.path.realpath(file)) for file in found)
        inside = [file for file in real if file.is_relative_to(self._root)]
        return sorted(inside, key=lambda file: "/." in f"/{self._name(file)}")

    @cached_property
    def _ignored(self) -> set[Path]:
        return git.ignored_files(self._root, self._files) if self._files else set()

    @cached_property
    def _tracked(self) -> set[Path]:
        return git.tracked_files(self._root) if self._in_git else set()

    @cached_property
    def _tracked_templates(self) -> dict[str, list[Path]]:
        """By the name of the skill that each is a template of."""
        by_name = defaultdict[str, list[Path]](list)
        for file in sorted(self._tracked):
            if is_template_of(file, Path(SKILL_FILE)) and not file.is_symlink():
                by_name[_name_in(_text_of(file), file)].append(file)
        return by_name

    def _name(self, file: Path) -> str:
        return file.relative_to(self._root).as_posix()


def _description_change(edit: Edit, file: Path, text: str) -> tuple[int, int, str] | None:
    field = _fields(text, file).get("description")
    if field and not field.anchored and field.value.strip() == edit.before:
        return field.start, field.end, write_description(text, file, edit.after)
    # In a data file, a script or a template that is no YAML, a JSON string is a valid string.
    quoted = json.dumps(edit.after, ensure_ascii=False)
    for old in (json.dumps(edit.before, ensure_ascii=False), json.dumps(edit.before)):
        if text.count(old) == 1:
            return text.index(old), text.index(old) + len(old), quoted
    values = list(re.finditer(rf"(?m)(?<=: ){re.escape(edit.replaced)}(?=\r?$)", text))
    if len(values) == 1 and file.suffix not in _CODE:
        return *values[0].span(), quoted
    return None


def _goal_change(edit: Edit, source: str, file: Path, text: str) -> tuple[int, int, str] | None:
    """A goal is found by its whole line, so that the new one reads there as it was measured."""
    start = source.rfind("\n", 0, edit.start) + 1
    line = source[start : edit.end] + source[edit.end :].partition("\n")[0].rstrip()
    if text.count(line) != 1 or file.suffix in _CODE:
        return None
    shift = text.index(line) - start
    return edit.start + shift, edit.end + shift, edit.replacement


def _text_of(file: Path) -> str:
    try:
        return read_source(file) if file.is_file() else ""
    except (InputError, OSError):
        return ""


def _fields(text: str, file: Path) -> Mapping[str, Field]:
    try:
        return read_frontmatter(text, file).fields
    except InputError:
        return {}


def _name_in(text: str, file: Path) -> str:
    fields = _fields(text, file)
    if "name" in fields:
        return fields["name"].value
    return file.parent.name if "description" in fields else ""
