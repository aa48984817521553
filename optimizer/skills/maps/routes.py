"""Tell a map from a list of cross-references, and turn its lines into routes and slots."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from optimizer.core.collection import Route, Skill, SkillMap, Slot
from optimizer.core.text import one_line
from optimizer.skills.lines import line_at
from optimizer.skills.maps.dangling import Project, could_name_a_skill, is_excused, links_to_a_page
from optimizer.skills.maps.lines import Mention, Reading
from optimizer.skills.maps.sections import Line, MapSection, read_sections

_ASIDE = re.compile(
    r"(?i)related|see also|cross[- ]?ref|(?<!quick )references?\b|further reading|next[- ]steps?"
    r"|hand[- ]?offs?\b|\bnot\b(?! sure)|n't use|out of scope|boundar|prerequisite|depend(s|enc)"
    r"|works? (well )?with|pairs? with|complementary|companion|sibling|other skills|instead"
    r"|integrat\w+ (with|points)|pitfalls|anti-?patterns|^\W*(down|up)stream"
    r"|change ?log|release notes|what.s new|\bv\d+\.\d"
)
_MAP_HEADING = re.compile(
    r"(?i)\b(skills?|capability|goal|task|intent) (map|index|discovery|selection|routing|catalog)"
    r"|\b(which|available|choos\w+|pick\w*|right|sub)[- ](a |the )?skills?\b|^\W*skills\W*$"
    r"|\bskills by\b|^\W*(rout(er|es|ing)|dispatch)( (map|table|rules|guide))?\W*$"
)
_SAYS_ROUTER = re.compile(
    r"(?i)\bmeta-skill\b|\b(skill )router\b|^router\b"
    r"|\b(which|right|correct|best|appropriate|matching|speciali[sz]\w+) (\S+ ){0,3}skills?\b"
    r"|\b(routes|dispatches|directs) (\S+ ){0,4}to\b"
)
_SAYS_FIRST = re.compile(r"(?i)\bentry[- ]?point\b|\bstart here\b")
# A skill that sends some requests away, or that has been replaced, does not choose among skills.
_TURNS_AWAY = re.compile(
    r"(?i)\bis this the (right|correct)\b|\bwrong (skill|place)\b|^\W*redirect"
    r"|\b(route|go|send|look)s? (\w+ )?(away|elsewhere)\b"
)
_REPLACED = re.compile(
    r"(?i)^\W*(deprecated|moved|renamed|redirect\b)|\b(is|been|was) (deprecated|superseded)\b"
    r"|\bskill (has been|has|was|is) (moved|renamed|split|merged|replaced)|redirect (skill|stub)"
)
# Lines under these titles, or with these goals, are steps of a skill's own work.
_OWN_WORK = re.compile(
    r"(?i)troubleshoot|diagnos|symptom|debugging|common (errors|problems|issues)|escalat"
    r"|^\W*(step|phase|stage) \d|\b(if|when) .{0,60}(fails|wrong|stuck)"
)
_ANSWER = re.compile(r"(?i)\W*(yes|no)\b")
_WORD = re.compile(r"[\w-]+")
_STRUCTURED = re.compile(r"^\s*(?:[-+]|\d+[.)])\s|[|`*\[:>→⇒➜➔⟶▶►—–]")
# A body that says nothing of routing is a router's only if it has little else in it.
_MAP_SHARE = 0.2
_SHORT_BODY_LINES = 25
_MOST_UNKNOWN = 2
"""Lines that name no skill, for each that does, in a list of skills."""
_SKILL_COLUMN = re.compile(r"(?i)skill")


class RouteTargets:
    """What a map's lines can point at.

    `elsewhere` are skills that exist but are not worked on: the catalog's, and unreadable ones.
    """

    def __init__(
        self,
        skills: Sequence[Skill],
        elsewhere: Set[str] = frozenset(),
        project: Project | None = None,
    ) -> None:
        self._skills, self._elsewhere, self._project = skills, elsewhere, project
        self._plugins = {"", *(skill.plugin for skill in skills)}
        self._own = {skill.folder: skill.name for skill in skills if skill.folder}
        self._own |= {skill.name: skill.name for skill in skills}
        self._expected = defaultdict[str | None, list[str]](list)
        for skill in skills:
            if skill.kind == "skill" and not skill.manual_only:
                for plugin in {None, skill.plugin}:
                    self._expected[plugin].append(skill.name)

    def __contains__(self, word: object) -> bool:
        return word in self._own

    def is_missing(self, mention: Mention) -> bool:
        name = mention.name
        if name in self._own or name in self._elsewhere or mention.plugin not in self._plugins:
            return False
        return could_name_a_skill(mention) and not (self._project and name in self._project.names)

    def sibling(self, word: str, router: Skill | None) -> str | None:
        """The skill that a word in this router names. Its own plugin's come first."""
        if router is None:
            return self._own.get(word)
        name = self._own.get(f"{router.plugin}:{word}") or self._own.get(word)
        return None if name == router.name else name

    def expected(self, router: Skill | None) -> Sequence[str]:
        """The skills that a complete map would lead to: in a plugin, that plugin's."""
        return self._expected[router.plugin if router else None]

    def within_reach(self, router: Skill | None) -> Sequence[str]:
        """As `expected`, but a router with skills inside its folder answers for those alone."""
        expected = self.expected(router)
        inside = self._inside.get(router.path.parent, ()) if router else ()
        return [name for name in expected if name in inside] or expected

    @cached_property
    def _inside(self) -> dict[Path, set[str]]:
        inside = defaultdict[Path, set[str]](set)
        for skill in self._skills:
            for folder in skill.path.parent.parents:
                inside[folder].add(skill.name)
        return inside


class FoundMap(NamedTuple):
    map: SkillMap
    slots: tuple[Slot, ...]


_Shape = tuple[str, str, str]
"""A line's form, its table's column, and how its first name is set off."""


class _Entry(NamedTuple):
    line: Line
    reading: Reading
    targets: tuple[str, ...]
    missing: tuple[str, ...]
    doubtful: bool = False
    """Whether its missing names may be meant as something else than skills."""


class _Part(NamedTuple):
    section: MapSection
    entries: list[_Entry]

    @property
    def is_aside(self) -> bool:
        titles = (self.section.label, *self.section.headings)
        if any(map(_TURNS_AWAY.search, titles)):
            return True
        return not _MAP_HEADING.search(titles[0]) and any(map(_ASIDE.search, titles))

    @property
    def is_own_work(self) -> bool:
        return any(map(_OWN_WORK.search, (self.section.label, *self.section.headings)))

    @property
    def is_titled_map(self) -> bool:
        return any(map(_MAP_HEADING.search, (self.section.label, *self.section.headings)))


def read_map(source: str, file: Path, router: Skill | None, names: RouteTargets) -> FoundMap | None:
    """The map in a skill's body, or in a whole instructions file, if it has one."""
    body = router.body if router else source
    if not _names_siblings(body, names, router) or (
        router and _REPLACED.search(router.description)
    ):
        return None
    parts = [part for part in _parts(body, names, router) if not part.is_aside]
    entries = _without_recaps(parts)
    if not _is_declared_map(entries, parts, router):
        length = sum(1 for line in body.splitlines() if line.strip())
        if not entries or not _looks_like_map(parts, length, router, names):
            return None
        if length > _SHORT_BODY_LINES:
            entries = list(map(_doubted_unless_in_skill_column, entries))
    if _leads_elsewhere(entries):
        entries = [entry._replace(doubtful=True) for entry in entries]
    return _build(entries, source, file, router, names)


def read_named_map(
    source: str, file: Path, router: Skill | None, names: RouteTargets
) -> FoundMap | None:
    """The user says that the file is a map, so any line that leads to a skill will do."""
    parts = _parts(router.body if router else source, names, router)
    entries = _without_recaps([part for part in parts if not part.is_aside] or parts)
    return _build(entries, source, file, router, names) if entries else None


def _parts(body: str, names: RouteTargets, router: Skill | None) -> list[_Part]:
    parts = (_Part(each, _entries(each, names, router)) for each in read_sections(body, names))
    return [part for part in parts if part.entries]


def _names_siblings(body: str, names: RouteTargets, router: Skill | None) -> bool:
    """A cheap test that spares most bodies the Markdown parser."""
    siblings = {word for word in set(_WORD.findall(body)) if word in names}
    siblings = {word for word in siblings if names.sibling(word, router)}
    if not siblings:
        return False
    lines = body.splitlines()
    listed = {
        word
        for line in lines
        if _STRUCTURED.search(line)
        for word in siblings.intersection(_WORD.findall(line))
    }
    if len(listed) != 1:
        return bool(listed)
    return _claims_a_map(lines, router)


def _claims_a_map(lines: list[str], router: Skill | None) -> bool:
    """A map with one live line is found only if something says that it is one."""
    titles = (line for line in lines if line.startswith("#") or line.rstrip().endswith((":", "**")))
    says_first = router is not None and bool(_SAYS_FIRST.search(router.description))
    return says_first or _says_router(router) or any(map(_MAP_HEADING.search, titles))


def _says_router(skill: Skill | None) -> bool:
    return bool(skill and (skill.name == "router" or _SAYS_ROUTER.search(skill.description)))


def _entries(section: MapSection, names: RouteTargets, router: Skill | None) -> list[_Entry]:
    def targets(reading: Reading) -> tuple[str, ...]:
        found = (names.sibling(mention.name, router) for mention in reading.mentions)
        return tuple(dict.fromkeys(name for name in found if name))

    known = [next(filter(targets, line.readings), None) for line in section.lines]
    lines = list(zip(section.lines, known, strict=True))
    # An unknown word is a missing skill only on a line shaped like those that name real ones.
    resolved = Counter(
        _shape(line, reading) for line, reading in lines if reading and reading.exact
    )
    bare = _is_bare_map(known)
    entries = []
    for line, found in lines:
        reading = found or next((r for r in line.readings if _shape(line, r) in resolved), None)
        if reading is None or "instead" in line.column.lower():
            continue
        missing = _missing(line, reading, names, bare=bare)
        if found or missing:
            entries.append(_Entry(line, reading, targets(reading), missing))
    return _judged(entries, resolved)


def _missing(line: Line, reading: Reading, names: RouteTargets, *, bare: bool) -> tuple[str, ...]:
    return tuple(
        mention.name
        for mention in reading.mentions
        if mention.mark or "-" in mention.name or (bare and not line.prose)
        if reading.exact and names.is_missing(mention)
        if not links_to_a_page(line.text, mention.name)
    )


def _shape(line: Line, reading: Reading) -> _Shape:
    if reading.form == "table" and _SKILL_COLUMN.search(line.column):
        return reading.form, "", ""
    return reading.form, line.column, reading.mentions[0].mark


def _judged(entries: list[_Entry], resolved: Counter[_Shape]) -> list[_Entry]:
    """Where most lines of a shape name no skill, they list something else: fields, or methods."""
    unknown = Counter(_shape(entry.line, entry.reading) for entry in entries if not entry.targets)
    by_slash = any(entry.targets and _has_slash(entry) for entry in entries)
    judged = []
    for entry in entries:
        key = _shape(entry.line, entry.reading)
        outnumbered = unknown[key] > resolved[key] and not _SKILL_COLUMN.search(entry.line.column)
        if entry.targets or unknown[key] <= _MOST_UNKNOWN * resolved[key] or not outnumbered:
            doubtful = outnumbered or entry.line.prose or is_excused(entry.line.text)
            is_command = _has_slash(entry) and not by_slash
            judged.append(entry._replace(doubtful=doubtful or is_command))
    return judged


def _has_slash(entry: _Entry) -> bool:
    """Where a map names its skills otherwise, `/name` is likely a command of the agent's."""
    return any(mention.slash and not mention.plugin for mention in entry.reading.mentions)


def _is_bare_map(known: list[Reading | None]) -> bool:
    """Whether single unmarked words name skills here."""
    mentions = (mention for reading in known if reading for mention in reading.mentions)
    return any(not mention.mark and "-" not in mention.name for mention in mentions)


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


def _is_declared_map(entries: list[_Entry], parts: list[_Part], router: Skill | None) -> bool:
    """A heading, or the skill's description, says that these lines route."""
    if not any(entry.targets for entry in entries):
        return False
    if sum(len(part.entries) for part in parts if part.is_titled_map) >= 2:
        return True
    if router is None or len(entries) < 2:
        return False
    if _says_router(router):
        return True
    choices = sum(len(_choices(part, router)) for part in parts)
    return choices >= 2 and bool(_SAYS_FIRST.search(router.description))


def _looks_like_map(
    parts: list[_Part], length: int, router: Skill | None, names: RouteTargets
) -> bool:
    """Lines from a goal to a skill fill much of the body, or reach much of its company."""
    is_short = length <= _SHORT_BODY_LINES

    def counts(entry: _Entry) -> bool:
        # A capitalised word is more often a label than a skill's name.
        names_skill = any(name == name.lower() for name in entry.targets)
        return names_skill and (is_short or (entry.reading.exact and entry.reading.end > 0))

    lists = [list(filter(counts, _choices(part, router))) for part in parts]
    routes = [entry for entries in lists for entry in entries]
    if len(routes) < 2 or len({target for entry in routes for target in entry.targets}) < 2:
        return False
    if router is None or is_short or len(routes) >= _MAP_SHARE * length:
        return True
    listed = {t for entries in lists if len(entries) >= 2 for e in entries for t in e.targets}
    company = names.expected(router)
    return len(listed.intersection(company)) >= max(5, len(company) / 2)


def _choices(part: _Part, router: Skill | None) -> list[_Entry]:
    """The lines that choose a skill for a request, as against a step in a skill's own work."""
    if router and part.is_own_work:
        return []
    # A wrapped sentence may leave a link to a skill alone on its line.
    entries = (each for each in part.entries if each.reading.end or not each.line.prose)
    return [each for each in entries if not _ANSWER.match(each.line.text, each.reading.start)]


def _leads_elsewhere(entries: list[_Entry]) -> bool:
    """So many names are unknown that the map must speak of skills that are installed apart."""
    unknown = sum(1 for entry in entries if not entry.targets)
    return unknown >= max(5, len(entries) / 3)


def _doubted_unless_in_skill_column(entry: _Entry) -> _Entry:
    return entry if _SKILL_COLUMN.search(entry.line.column) else entry._replace(doubtful=True)


def _build(
    entries: list[_Entry], source: str, file: Path, router: Skill | None, names: RouteTargets
) -> FoundMap:
    offset = len(source) - len(router.body) if router else 0
    owner = router.name if router else None
    first_line = line_at(source, offset) - 1
    routes, dangling, slots = [], [], []
    repeats = Counter[str]()
    for line, reading, targets, missing, doubtful in entries:
        number, goal = first_line + line.number, one_line(line.text[reading.start : reading.end])
        if missing:
            dangling.append(Route(goal=goal, targets=missing, line=number, doubtful=doubtful))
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
        left_out=tuple(name for name in names.within_reach(router) if name not in reached),
    )
    return FoundMap(found, tuple(slots))
