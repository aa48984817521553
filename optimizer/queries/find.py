"""Find query files by what they hold, and list the files of a folder of cases."""

import itertools
import os
import re
import time
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Literal

from optimizer.core.collection import Collection, Skill
from optimizer.core.limits import MAX_QUERIES, MAX_SEARCH_SECONDS
from optimizer.queries.formats import spellings
from optimizer.queries.formats.documents import CASE_FILES, PROSE_SUFFIXES
from optimizer.queries.names import Names, bare_name
from optimizer.queries.rows import too_many
from optimizer.queries.signs import (
    Sign,
    glance,
    has_quoted_lists,
    holds_scores,
    is_only_lists,
    routed_names,
    sign_in,
)
from optimizer.queries.ties import Tie, Ties
from optimizer.queries.walk import EVAL_FOLDERS, is_data_file, walk

_USUAL = re.compile(
    r"(eval)?queries|labels|evalset|routing(evals?|cases)?|"
    r"(trigger|activation)(s|ing)?(evals?|queries|cases|tests|fixtures|prompts|dataset|set)?"
)
_SHARED = re.compile(r"evals?|(test)?(prompts|cases|queries)")
_SPLIT_FILE = re.compile(r"(train|validation|val|dev|test|holdout)(queries|set)?")
_ADDITION = re.compile(r".+\.(test|more)(-\d+)?\.json")
_ON_TRIGGERING = re.compile(r"trigger|activation|routing|firing|invocation")
_ON_TESTING = re.compile(rf"{_ON_TRIGGERING.pattern}|eval|test|quer|prompt|label|case|should")
_SAMPLES = re.compile(r"\b(examples?|samples?|references|assets|docs|readme|tmp)\b")
_NOT_IN_USE = re.compile(r"\b(templates?|results?|reports?|history|archived?|old|backup|bak)\b")
_WITHOUT_THE_SKILL = re.compile(r"\bwithout skills?\b")


class Rank(IntEnum):
    """How surely a file is meant as its skill's queries."""

    USUAL = 0
    """By its name and place. A fault in it is an error."""
    LIKELY = 1
    """By its content. It joins the usual files."""
    POSSIBLE = 2
    """It may be a sample, a copy or other data, so it is read only if there is nothing better."""


@dataclass(frozen=True)
class Find:
    """One file, or the cases of one folder."""

    path: Path
    files: tuple[Path, ...]
    rank: Rank
    tie: Tie
    among_tests: bool = True
    """Its path speaks of tests or triggers, so its author should hear if it is not read."""
    has_a_sign: bool = True
    """Its content or a usual name speaks of labels, and not only its place."""
    refused: str = ""
    """Why it is not read, though it looks like queries."""


class Finder:
    def __init__(self, collection: Collection, names: Names) -> None:
        self._deadline = time.thread_time() + MAX_SEARCH_SECONDS
        found = walk(collection, self._deadline - MAX_SEARCH_SECONDS / 2)
        self.roots, self.complete = found.roots, found.complete
        self._collection, self._found, self._names = collection, found, names
        self.for_skill: dict[str, list[Find]] = {}
        self.shared: dict[Path, list[Find]] = {}
        """By folder, the files that are tied to no one skill. The roots count as one folder."""
        likeliest_first = sorted(found.files, key=lambda file: not _ON_TRIGGERING.search(str(file)))
        finds = filter(None, map(self._judge, likeliest_first))
        for find in _with_cases_joined(sorted(finds, key=lambda find: find.path)):
            if find.tie.skill:
                self.for_skill.setdefault(find.tie.skill, []).append(find)
            else:
                folder = self.roots[0] if find.tie.anchor in self.roots else find.tie.anchor
                self.shared.setdefault(folder, []).append(find)

    @cached_property
    def _ties(self) -> Ties:
        return Ties(self._collection, self._found)

    def is_near(self, tie: Tie) -> bool:
        """False for a file above the collection that is not named after one of its skills."""
        return bool(tie.skill) or tie.folder in self.roots or self.roots[0] in tie.folder.parents

    def _judge(self, file: Path) -> Find | None:
        tie = self._ties.of(file)
        if tie is None or _ADDITION.fullmatch(file.name):
            return None
        rank = _rank_by_name(file, tie) if self.is_near(tie) else None
        if rank is Rank.USUAL:
            return Find(file, (file,), rank, tie)
        way = _way_to(file, tie)
        is_prose = file.suffix.lower() in PROSE_SUFFIXES and file.name not in CASE_FILES
        among_tests = bool(_ON_TESTING.search(way))
        if time.thread_time() > self._deadline:
            self.complete = False
            return None
        text = glance(file)
        if is_prose and not _may_be_a_list(file, tie):
            return _page_of_any_name(text, file, tie, way)
        by_content = self._rank_by_content(text, sign := sign_in(text, file), file, tie, way)
        rank = by_content or rank
        if rank is None:
            return None
        if tie.in_a_copy or _SAMPLES.search(way):
            rank = Rank.POSSIBLE
        has_a_sign = by_content is Rank.LIKELY or (sign is Sign.WEAK and not is_prose)
        refused = _why_refused(text, way, is_prose)
        return Find(file, (file,), rank, tie, among_tests, has_a_sign, refused)

    def _rank_by_content(
        self, text: str, sign: Sign, file: Path, tie: Tie, way: str
    ) -> Rank | None:
        if sign is Sign.STRONG or (sign is Sign.WEAK and _ON_TRIGGERING.search(way)):
            return Rank.LIKELY
        if _ON_TESTING.search(way) and spellings.file_word(file.stem):
            return Rank.LIKELY
        named_after_a_skill = tie.anchor != tie.folder
        if _ON_TRIGGERING.search(way) and (named_after_a_skill or re.search("eval|test", way)):
            return Rank.POSSIBLE
        if file.suffix.lower() in PROSE_SUFFIXES:
            return (
                Rank.POSSIBLE if sign is Sign.WEAK and re.search("prompts|queries", way) else None
            )
        if any(map(self._names.knows, routed_names(text, file))):
            return Rank.LIKELY
        return Rank.POSSIBLE if sign is Sign.WEAK and named_after_a_skill else None


def _page_of_any_name(text: str, page: Path, tie: Tie, way: str) -> Find | None:
    """Quoted lists count beside a SKILL.md. Further down, they are a guide's examples."""
    is_beside_a_skill = bool(tie.skill) and page.parent == tie.folder
    if is_only_lists(text) or (is_beside_a_skill and has_quoted_lists(text)):
        return Find(page, (page,), Rank.POSSIBLE, tie, refused=_why_out_of_use(way))
    return None


def _may_be_a_list(prose: Path, tie: Tie) -> bool:
    """Plans and guides speak of triggering too, but under longer names and in other folders."""
    if tie.anchor == prose:
        return True
    named = [prose.stem, prose.parent.name if prose.parent != tie.folder else ""]
    if tie.anchor == prose.parent != tie.folder:
        named.append(prose.parent.parent.name)
    words = (re.findall(r"[^\W_]+", name.casefold()) for name in named)
    return any(len(each) <= 3 and _ON_TESTING.search(" ".join(each)) for each in words)


def _way_to(file: Path, tie: Tie) -> str:
    """The words of the path below the skills, less the skill's own name."""
    parts = [*file.parts[len(tie.folder.parts) : -1], file.stem]
    words = re.sub(r"[\W_]+", " ", " ".join(parts).casefold())
    return words.replace(re.sub(r"[\W_]+", " ", (tie.skill or "").casefold()), "", 1)


def _rank_by_name(file: Path, tie: Tie) -> Rank | None:
    """For the names and places in which queries are usually kept."""
    if file.suffix.lower() in PROSE_SUFFIXES or tie.in_a_copy:
        return None
    folders = {part.lower() for part in file.parts[len(tie.folder.parts) : -1]}
    key = spellings.key(file.stem)
    if tie.anchor == file:
        beside_an_agent = not folders and key.endswith("queries")
        return Rank.USUAL if beside_an_agent or (folders and folders <= EVAL_FOLDERS) else None
    if tie.anchor != tie.folder:
        return _rank_in_a_named_folder(file, tie.anchor)
    if not folders <= EVAL_FOLDERS:
        return None
    if _has_a_usual_name(file):
        return Rank.USUAL
    return Rank.POSSIBLE if _SHARED.fullmatch(key) else None


def _rank_in_a_named_folder(file: Path, folder: Path) -> Rank | None:
    """Anything in evals/NAME may be that skill's queries."""
    if folder.parent.name.lower() not in EVAL_FOLDERS:
        return None
    return Rank.USUAL if file.parent == folder and _has_a_usual_name(file) else Rank.POSSIBLE


def _has_a_usual_name(file: Path) -> bool:
    return bool(_USUAL.fullmatch(spellings.key(file.stem))) or _is_one_of_a_pair(file)


def _is_one_of_a_pair(file: Path) -> bool:
    """As train_queries.json and validation_queries.json are."""
    if not _SPLIT_FILE.fullmatch(spellings.key(file.stem)):
        return False
    return any(split_of(other) == "train" for other in file.parent.glob("[Tt]rain*"))


def _why_refused(text: str, way: str, is_prose: bool) -> str:
    if reason := _why_out_of_use(way):
        return reason
    if not is_prose:
        return "it holds the scores of an earlier run" if holds_scores(text) else ""
    sample = _SAMPLES.search(way)
    if sample and not _ON_TRIGGERING.search(way) and not is_only_lists(text):
        return f"it is prose, and its path says {sample[0]!r}"
    return ""


def _why_out_of_use(way: str) -> str:
    unused = _NOT_IN_USE.search(way) or _WITHOUT_THE_SKILL.search(way)
    return f"its path says {unused[0]!r}" if unused else ""


def _with_cases_joined(finds: list[Find]) -> list[Find]:
    joined: dict[object, Find] = {}
    for find in finds:
        if find.path.name in CASE_FILES and not find.refused:
            folder = find.path.parents[1]
            first = joined.get((folder, find.tie))
            files = (*first.files, *find.files) if first else find.files
            rank = min(first.rank, find.rank) if first else find.rank
            joined[folder, find.tie] = replace(find, path=folder, files=files, rank=rank)
        else:
            joined[find.path] = find
    return list(joined.values())


def files_under(folder: Path) -> tuple[Path, ...]:
    """Every file that could hold queries. A case's folder counts as one, without its fixtures."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        if case := _case_file(Path(parent)):
            found += case
            folders.clear()
        else:
            found += filter(_is_query_file, (Path(parent, name) for name in names))
            folders[:] = [
                name
                for name in folders
                if not name.startswith(".") and name not in ("node_modules", "results", "fixtures")
            ]
        if len(found) > MAX_QUERIES:
            raise too_many(folder)
    return tuple(sorted(found))


def split_of(file: Path) -> str:
    """The split that a file's name, or its folder's, stands for."""
    for name in (file.stem, file.parent.name):
        if match := _SPLIT_FILE.fullmatch(spellings.key(name)):
            return match[1]
        if spellings.key(name).endswith("holdout"):
            return "holdout"
    return ""


def additions(path: Path) -> list[Path]:
    """The files that `draft-queries` added to this file or folder. They are read with it."""
    folder, stem = _place_of_additions(path)
    name = re.compile(re.escape(stem) + r"\.(test|more)(-\d+)?\.json")
    return sorted(file for file in folder.glob("*.*.json") if name.fullmatch(file.name))


def next_addition(path: Path, kind: Literal["test", "more"]) -> Path:
    folder, stem = _place_of_additions(path)
    names = (f"{stem}.{kind}{f'-{number}' * (number > 1)}.json" for number in itertools.count(1))
    return next(folder / name for name in names if not os.path.lexists(folder / name))


def usual_file(skill: Skill) -> Path:
    """Where a new set goes. Subagents share a folder, so theirs carry their names."""
    return skill.path.with_name(f"{bare_name(skill)}." * (skill.kind == "agent") + "queries.json")


def _place_of_additions(path: Path) -> tuple[Path, str]:
    return (path, "queries") if path.is_dir() else (path.parent, path.stem)


def _is_query_file(path: Path) -> bool:
    if path.suffix.lower() in PROSE_SUFFIXES:
        is_about_them = path.stem.lower() in ("skill", "readme")
        return not is_about_them and sign_in(glance(path), path) is Sign.STRONG
    return is_data_file(path.name)


def _case_file(folder: Path) -> list[Path]:
    return [folder / name for name in CASE_FILES if os.path.isfile(folder / name)][:1]  # noqa: PTH113
