"""Skills as they were at a git ref, and which of today's skills each one became."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from itertools import pairwise
from pathlib import Path

from optimizer.core.collection import Collection, Skill
from optimizer.core.errors import InputError
from optimizer.skills.checkout import Checkout
from optimizer.skills.layout import find_files, is_skill_file

_WORD = re.compile(r"\w{4,}")
_SHARE_OF_SMALLER = 0.3
_SHARE_OF_LARGER = 0.05
# Wording that more skills than this have in common is a template, and no sign of descent.
_MAX_HOLDERS = 4


def export(path: Path, ref: str, destination: Path) -> Path:
    """Write PATH and its company as at `ref` below `destination`, and return that PATH.

    For a skill that had no folder then, return the nearest folder above it that held skills.
    """
    real, then = path.resolve(), Checkout(path, ref, destination)
    folder = real.parent if real.is_file() else real
    then.write(lambda file: file.is_relative_to(folder.parent))
    if found := then.find(real):
        return found
    if real.is_dir() or is_skill_file(real):
        for above in filter(None, map(then.find, folder.parents)):
            if find_files(above):
                return above
    raise InputError(f"{path}: did not exist at {ref!r}. Name a later ref.")


def successors(old: Collection, new: Collection) -> dict[str, frozenset[str]]:
    """Each old skill's names today: none if it was removed, several if it was split.

    Wording that left one skill and appeared in another shows a rename, a split or a merge.
    """
    was = {skill.name: _wording(skill) for skill in old.skills}
    now = {skill.name: _wording(skill) for skill in new.skills}
    template = _template(was, now)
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


def _template(was: Mapping[str, Set[str]], now: Mapping[str, Set[str]]) -> set[str]:
    """Wording that says nothing of descent: many skills share it, or it stayed where it was."""
    holders = Counter(phrase for phrases in was.values() for phrase in phrases)
    template = {phrase for phrase, count in holders.items() if count > _MAX_HOLDERS}
    template |= set().union(*(was[name] & now[name] for name in was if name in now))
    return template
