"""Tell a map from a list of cross-references, and turn its lines into routes and slots."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from pathlib import Path
from typing import NamedTuple

from optimizer.model.collection import Route, Skill, SkillMap, Slot
from optimizer.skills.lines import line_at
from optimizer.skills.map_lines import Reading
from optimizer.skills.map_sections import Line, Section, read_sections

_ASIDE = re.compile(
    r"(?i)related|see also|cross[- ]?ref|(?<!quick )references?\b|further reading|next steps?"
    r"|hand[- ]?offs?\b|\bnot\b(?! sure)|n't use|out of scope|boundar|prerequisite|depend(s|enc)"
    r"|works? (well )?with|pairs? with|complementary|companion|sibling|other skills|instead"
    r"|integrat\w+ (with|points)|pitfalls|anti-?patterns"
)
_MAP_HEADING = re.compile(
    r"(?i)\b(skills?|capability|goal|task|intent) (map|index|discovery|selection|routing|catalog)"
    r"|\b(which|available|choos\w+|pick\w*|right|sub)[- ](a |the )?skills?\b|^\W*skills\W*$"
    r"|\bskills by\b|^\W*(rout(er|es|ing)|dispatch)( (map|table|rules|guide))?\W*$"
)
_SAYS_ROUTER = re.compile(
    r"(?i)\bentry[- ]?point\b|\bmeta-skill\b|\bstart here\b|\b(skill )router\b|^router\b"
    r"|\b(which|right|correct|best|appropriate|matching|speciali[sz]\w+) (\S+ ){0,3}skills?\b"
    r"|\b(routes|dispatches|directs) (\S+ ){0,4}to\b"
)
_SLUG = re.compile(r"[a-z0-9]+(?:[-_][a-z0-9]+)*")
_WORD = re.compile(r"[\w-]+")
_STRUCTURED = re.compile(r"^\s*(?:[-+]|\d+[.)])\s|[|`*\[:>→⇒➜➔⟶▶►—–]")
# A body that says nothing of routing is a router's only if it has little else in it.
_MAP_SHARE = 0.2
_SHORT_BODY_LINES = 25


class Names:
    """What a map's lines can point at.

    `elsewhere` are skills that exist but are not worked on: the catalog's, and unreadable ones.
    """

    def __init__(self, skills: Sequence[Skill], elsewhere: Set[str] = frozenset()) -> None:
        self.elsewhere = elsewhere
        self._own = {skill.folder: skill.name for skill in skills if skill.folder}
        self._own |= {skill.name: skill.name for skill in skills}
        self._expected = defaultdict[str | None, list[str]](list)
        for skill in skills:
            if skill.kind == "skill" and not skill.manual_only:
                for plugin in {None, skill.plugin}:
                    self._expected[plugin].append(skill.name)

    def __contains__(self, word: object) -> bool:
        return word in self._own

    def sibling(self, word: str, router: Skill | None) -> str | None:
        """The skill that a word in this router names. Its own plugin's come first."""
        if router is None:
            return self._own.get(word)
        name = self._own.get(f"{router.plugin}:{word}") or self._own.get(word)
        return None if name == router.name else name

    def expected(self, router: Skill | None) -> Sequence[str]:
        """The skills that a complete map would lead to: in a plugin, that plugin's."""
        return self._expected[router.plugin if router else None]


class FoundMap(NamedTuple):
    map: SkillMap
    slots: tuple[Slot, ...]


class _Entry(NamedTuple):
    line: Line
    reading: Reading
    targets: tuple[str, ...]
    missing: tuple[str, ...]


class _Part(NamedTuple):
    section: Section
    entries: list[_Entry]

    @property
    def is_aside(self) -> bool:
        titles = (self.section.label, *self.section.headings)
        return not _MAP_HEADING.search(titles[0]) and any(map(_ASIDE.search, titles))

    @property
    def is_titled_map(self) -> bool:
        return any(map(_MAP_HEADING.search, (self.section.label, *self.section.headings)))


def read_map(
    source: str, file: Path, router: Skill | None, names: Names, *, named: bool = False
) -> FoundMap | None:
    """The map in a skill's body, or in a whole instructions file. `named`: the user says so."""
    body = router.body if router else source
    if not named and not _names_siblings(body, names, router):
        return None
    parts = [_Part(s, _entries(s, names, router)) for s in read_sections(body, names)]
    parts = [part for part in parts if part.entries]
    kept = [part for part in parts if not part.is_aside] or (parts if named else [])
    entries = _without_recaps(kept)
    if not entries or not (named or _is_map(entries, kept, body, router, names)):
        return None
    return _build(entries, source, len(source) - len(body), file, router, names)


def goal_text(typed: str) -> str:
    """A goal as one line, however its list item is wrapped."""
    return " ".join(typed.split())


def _names_siblings(body: str, names: Names, router: Skill | None) -> bool:
    """A cheap test that spares most bodies the Markdown parser."""
    siblings = {word for word in set(_WORD.findall(body)) if word in names}
    siblings = {word for word in siblings if names.sibling(word, router)}
    if len(siblings) < 2 and not (siblings and "skill" in body.lower()):
        return False
    lines = (line for line in body.splitlines() if not siblings.isdisjoint(_WORD.findall(line)))
    return any(map(_STRUCTURED.search, lines))


def _entries(section: Section, names: Names, router: Skill | None) -> list[_Entry]:
    def targets(reading: Reading) -> tuple[str, ...]:
        found = (names.sibling(mention.name, router) for mention in reading.mentions)
        return tuple(dict.fromkeys(name for name in found if name))

    def shape(reading: Reading) -> tuple[str, str]:
        return reading.form, "" if reading.form == "table" else reading.mentions[0].mark

    known = [next(filter(targets, line.readings), None) for line in section.lines]
    # An unknown word is a missing skill only on a line shaped like those that name real ones.
    shapes = {shape(reading) for reading in known if reading and reading.exact}
    entries = []
    for line, reading in zip(section.lines, known, strict=True):
        reading = reading or next((r for r in line.readings if shape(r) in shapes), None)
        if reading is None:
            continue
        missing = tuple(
            name
            for name, mark in (reading.mentions if reading.exact else ())
            if name not in names and name not in names.elsewhere and _SLUG.fullmatch(name)
            if mark or "-" in name or _is_bare_map(known)
        )
        if targets(reading) or missing:
            entries.append(_Entry(line, reading, targets(reading), missing))
    return entries


def _is_bare_map(known: list[Reading | None]) -> bool:
    """Whether single unmarked words name skills here."""
    mentions = (mention for reading in known if reading for mention in reading.mentions)
    return any(not mark and "-" not in name for name, mark in mentions)


def _without_recaps(parts: list[_Part]) -> list[_Entry]:
    """Leave out sections that only repeat skills which the map proper has led to."""
    reached = {t for part in parts if part.is_titled_map for e in part.entries for t in e.targets}
    titled, entries = bool(reached), []
    for part in parts:
        targets = {target for entry in part.entries for target in entry.targets}
        adds = not targets <= reached or any(entry.missing for entry in part.entries)
        stray = len(part.entries) == 1 and not part.entries[0].reading.exact
        if part.is_titled_map or (not stray and (adds or not titled)):
            entries += part.entries
            reached |= targets
    return entries


def _is_map(
    entries: list[_Entry], parts: list[_Part], body: str, router: Skill | None, names: Names
) -> bool:
    routes = [entry for entry in entries if entry.targets]
    reached = {target for entry in routes for target in entry.targets}
    titled = [entry for part in parts if part.is_titled_map for entry in part.entries]
    if len(titled) >= 2 or (len(entries) >= 2 and router and _says_router(router)):
        return bool(routes)
    if len(routes) < 2 or len(reached) < 2:
        return False
    length = sum(1 for line in body.splitlines() if line.strip())
    return (
        router is None
        or length <= _SHORT_BODY_LINES
        or len(entries) >= _MAP_SHARE * length
        or len(reached) >= max(5, len(names.expected(router)) / 2)
    )


def _says_router(skill: Skill) -> bool:
    return skill.name == "router" or bool(_SAYS_ROUTER.search(skill.description))


def _build(
    entries: list[_Entry], source: str, offset: int, file: Path, router: Skill | None, names: Names
) -> FoundMap:
    owner = router.name if router else None
    first_line = line_at(source, offset) - 1
    routes, dangling, slots = [], [], []
    repeats = Counter[str]()
    for line, reading, targets, missing in entries:
        number, goal = first_line + line.number, goal_text(line.text[reading.start : reading.end])
        if missing:
            dangling.append(Route(goal=goal, targets=missing, line=number))
        if not targets:
            continue
        slot = None
        if goal:
            repeats[targets[0]] += 1
            around = line.text[: reading.start], line.text[reading.end :]
            slot = Slot(
                id=f"{owner or file.name}:route:{targets[0]}:{repeats[targets[0]]}",
                kind="route" if router else "index",
                skill=targets[0],
                text=goal,
                file=file,
                start=offset + line.offset + reading.start,
                end=offset + line.offset + reading.end,
                line=number,
                around=None if reading.form == "table" else around,
            )
            slots.append(slot)
        routes.append(Route(goal=goal, targets=targets, line=number, slot=slot and slot.id))
    reached = {owner, *(target for route in routes for target in route.targets)}
    found = SkillMap(
        file=file,
        router=owner,
        routes=tuple(routes),
        dangling=tuple(dangling),
        left_out=tuple(name for name in names.expected(router) if name not in reached),
    )
    return FoundMap(found, tuple(slots))
