"""Skills as they were at a git ref, and which of today's skills each one became."""

import os
import re
import subprocess
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from optimizer.errors import InputError
from optimizer.model.collection import Collection, Skill
from optimizer.skills.layout import find_files, is_skill_file, repository_root

_SYMLINK_MODE = "120000"
_WORD = re.compile(r"\w{4,}")
_SHARE_OF_SMALLER = 0.3
_SHARE_OF_LARGER = 0.05
# Wording that more skills than this have in common is a template, and no sign of descent.
_MAX_HOLDERS = 4


def export(path: Path, ref: str, destination: Path) -> Path:
    """Write PATH and its company as at `ref` below `destination`, and return that PATH.

    For a skill that had no folder then, return the nearest folder above it that held skills.
    """
    real = path.resolve()
    repository = repository_root(real)
    if repository is None:
        raise InputError(f"{path}: not in a git repository, so it has no version at {ref!r}.")
    destination = destination.absolute()
    # This marks the copy's top, so that no AGENTS.md above it is taken for its own.
    (destination / ".git").mkdir(parents=True, exist_ok=True)
    relative = real.relative_to(repository)
    folder = relative.parent if real.is_file() else relative
    with TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        _git(repository, index, ref, "read-tree", "--end-of-options", f"{ref}^{{tree}}")
        listed = _git(repository, index, ref, "ls-files", "--stage", "-z")
        files = "".join(f"{file}\0" for file in _needed(listed, PurePosixPath(folder.parent)))
        prefix = f"--prefix={destination.as_posix()}/"
        _git(repository, index, ref, "checkout-index", "-f", "-z", prefix, "--stdin", stdin=files)

    if (destination / relative).exists():
        return destination / relative
    if real.is_dir() or is_skill_file(real):
        for above in folder.parents:
            if find_files(destination / above):
                return destination / above
    raise InputError(f"{path}: did not exist at {ref!r}. Name a later ref.")


def successors(old: Collection, new: Collection) -> dict[str, frozenset[str]]:
    """Each old skill's names today: none if it was removed, several if it was split.

    Wording that left one skill and appeared in another shows a rename, a split or a merge.
    """
    was = {skill.name: _wording(skill) for skill in old.skills}
    now = {skill.name: _wording(skill) for skill in new.skills}
    holders = Counter(phrase for phrases in was.values() for phrase in phrases)
    template = {phrase for phrase, count in holders.items() if count > _MAX_HOLDERS}
    template |= set().union(*(was[name] & now[name] for name in was if name in now))
    gained = {name: phrases - was.get(name, set()) - template for name, phrases in now.items()}
    gainers = defaultdict[str, list[str]](list)
    for name, phrases in gained.items():
        for phrase in phrases:
            gainers[phrase].append(name)
    newcomers = {skill.path.parent.name: skill.name for skill in new.skills if skill.folder}

    found = {}
    for skill in old.skills:
        lost = was[skill.name] - now.get(skill.name, set()) - template
        shared = Counter(name for phrase in lost for name in gainers.get(phrase, ()))
        heirs = {
            name
            for name, count in shared.items()
            if (skill.name not in now or name not in was)
            and count >= _SHARE_OF_SMALLER * min(len(lost), len(gained[name]))
            and count >= max(3, _SHARE_OF_LARGER * max(len(lost), len(gained[name])))
        }
        if skill.name in now:
            heirs.add(skill.name)
        elif skill.kind == "skill":
            folder = skill.folder or skill.name
            heirs |= {newcomers.get(folder, folder)} & (now.keys() - was.keys())
        found[skill.name] = frozenset(heirs)
    return found


def _wording(skill: Skill) -> set[str]:
    words = _WORD.findall(f"{skill.name} {skill.description} {skill.body}".lower())
    return {*words, *map(" ".join, pairwise(words))}


def _needed(listed: str, folder: PurePosixPath) -> list[str]:
    """All that is below the folder, and whatever elsewhere can bear on a skill in it."""
    modes = {row.partition("\t")[2]: row[:6] for row in listed.split("\0") if row}
    below = {file for file in modes if PurePosixPath(file).is_relative_to(folder)}
    if any(modes[file] == _SYMLINK_MODE for file in below):
        return list(modes)
    return [f for f in modes if f in below or f.lower().endswith(".md") or "-plugin/" in f]


def _git(repository: Path, index: Path, ref: str, *arguments: str, stdin: str = "") -> str:
    """Run git on a throwaway index, so that the user's index and files stay as they are."""
    settings = ("core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=false")
    options = [
        part for each in (*settings, f"core.hooksPath={os.devnull}") for part in ("-c", each)
    ]
    try:
        done = subprocess.run(
            ["git", *options, *arguments],
            cwd=repository,
            env={**os.environ, "GIT_INDEX_FILE": str(index)},
            input=os.fsencode(stdin),
            capture_output=True,
        )
    except FileNotFoundError:
        raise InputError(f"Reading {ref!r} needs git, which was not found. Install it.") from None
    if done.returncode:
        raise InputError(
            f"{repository}: git cannot read {ref!r} ({os.fsdecode(done.stderr).strip()}). "
            "Name a branch, tag or commit that this clone has."
        )
    return os.fsdecode(done.stdout)
