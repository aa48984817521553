"""What a host is shown differently now than at the baseline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from optimizer.core.change import ChangeKind
from optimizer.core.collection import Collection, Skill, SkillMap, Slot
from optimizer.skills.history import successors


@dataclass(frozen=True)
class Changed:
    """A skill, or an instruction file with an index."""

    kind: ChangeKind
    before: str
    after: str
    file: Path


class ShownDifference:
    """`renames` are for the skills whose wording does not show what they became."""

    def __init__(self, old: Collection, new: Collection, renames: Mapping[str, str] = {}) -> None:
        self.old, self.new, self.renames = old, new, renames
        self._was = {skill.name: skill for skill in old.skills}
        self._now = {skill.name: skill for skill in new.skills}

    @cached_property
    def heirs(self) -> Mapping[str, frozenset[str]]:
        """Each old skill's names today."""
        if self._was.keys() == self._now.keys():
            return {name: frozenset([name]) for name in self._was}
        found = successors(self.old, self.new)
        return found | {
            old: frozenset([now]) for old, now in self.renames.items() if not found[old]
        }

    def forerunners(self, name: str) -> list[str]:
        return [old for old, heirs in self.heirs.items() if name in heirs]

    @cached_property
    def changed(self) -> Mapping[str, Changed]:
        return dict([*self._of_skills(), *self._of_instructions()])

    @cached_property
    def added(self) -> frozenset[str]:
        return frozenset(name for name, found in self.changed.items() if found.kind == "new")

    @property
    def is_plain(self) -> bool:
        """No router, index or removal is part of the change."""
        return self.changed.keys() <= self._now.keys() - self.old.routers - self.new.routers

    @cached_property
    def rerouted(self) -> Mapping[str, tuple[str, Changed]]:
        """Each unchanged skill whose lines in a map changed, with the map's name and the lines."""
        was, now = _lines(self.old), _lines(self.new)
        found = {}
        for owner, skill in sorted(was.keys() | now.keys()):
            before, after = was.get((owner, skill), ""), now.get((owner, skill), "")
            is_unchanged = skill in self._now and skill not in self.changed
            if before != after and is_unchanged and owner in self.changed:
                found[skill] = owner, Changed("edited", before, after, self.changed[owner].file)
        return found

    @cached_property
    def touched(self) -> Mapping[str, Changed]:
        """The changed texts, by the skill that each leads to."""
        return {**{name: lines for name, (_, lines) in self.rerouted.items()}, **self.changed}

    @cached_property
    def as_slots(self) -> Mapping[str, Slot]:
        """The touched texts as they were, so that the change reads as a candidate for them."""
        return {
            name: Slot(id=name, kind="description", skill=name, text=text.before, file=text.file)
            for name, text in self.touched.items()
        }

    def editor_of(self, name: str) -> str:
        """The changed skill or file that holds a touched skill's changed text."""
        return self.rerouted[name][0] if name in self.rerouted else name

    def _of_skills(self) -> Iterator[tuple[str, Changed]]:
        # A line that a map lost can leave too few for it to be recognised as one.
        routers = self.old.routers | self.new.routers

        def text(skill: Skill) -> str:
            body = skill.body if skill.name in routers else ""
            return f"{skill.name} {skill.full_text} {body}"

        def shown(skill: Skill) -> tuple[object, ...]:
            return text(skill), skill.kind, skill.folder, skill.plugin, skill.manual_only

        for name, skill in self._now.items():
            earlier = [self._was[old] for old in self.forerunners(name)]
            if [shown(skill)] != list(map(shown, earlier)):
                kind: ChangeKind = (
                    "edited" if name in self._was else "renamed" if earlier else "new"
                )
                yield name, Changed(kind, " ".join(map(text, earlier)), text(skill), skill.path)
        broken = {skipped.name for skipped in self.new.skipped if skipped.unreadable}
        for name, skill in self._was.items():
            if not self.heirs[name] and broken.isdisjoint({name, skill.path.parent.name}):
                yield name, Changed("removed", text(skill), "", skill.path)

    def _of_instructions(self) -> Iterator[tuple[str, Changed]]:
        """Such a file is mostly about other things. Only its lines on skills count."""
        words = {"skill", *(s.bare_name.casefold() for s in (*self.old.skills, *self.new.skills))}

        def on_skills(collection: Collection, name: str) -> str:
            texts = (file.text for file in collection.instructions if file.name == name)
            lines = (line.strip() for text in texts for line in text.splitlines())
            return "\n".join(line for line in lines if any(w in line.casefold() for w in words))

        for name, file in {
            f.name: f for f in (*self.old.instructions, *self.new.instructions)
        }.items():
            before, after = on_skills(self.old, name), on_skills(self.new, name)
            if before != after:
                yield name, Changed("edited", before, after, file.path)


def map_name(found: SkillMap) -> str:
    return found.router or found.file.name


def _lines(collection: Collection) -> dict[tuple[str, str], str]:
    lines = defaultdict[tuple[str, str], str](str)
    for found in collection.maps:
        for route in found.routes:
            for target in route.targets:
                lines[map_name(found), target] += f"{route.goal}\n"
    return lines
