"""Read labels from the assertions of promptfoo, waza, Vally, AgentV and `claude plugin eval`."""

import re
from collections.abc import Iterator, Mapping

from optimizer.core.errors import InputError
from optimizer.queries.formats import spellings
from optimizer.queries.formats.place import quoted
from optimizer.queries.formats.shapes import Entry
from optimizer.queries.names import Names

Claim = tuple[list[str], bool]
"""The skills that satisfy an assertion, none if it names none, and whether one should load."""
_INVOCATION_LISTS = {
    "required_skills": True,
    "required": True,
    "forbidden_skills": False,
    "disallowed": False,
}


def graded_skills(entry: Entry, names: Names) -> Iterator[Claim]:
    for field in spellings.GRADERS:
        graders = entry.fields.get(field)
        if not isinstance(graders, list):
            continue
        for grader in graders:
            if isinstance(grader, dict):
                yield from _read(grader, entry, names)


def _read(grader: Mapping[str, object], entry: Entry, names: Names) -> Iterator[Claim]:
    kind = spellings.key(grader.get("type"))
    config = grader.get("config")
    if kind in ("skillused", "notskillused"):
        yield from _skill_used(grader.get("value"), kind == "skillused")
    elif kind in ("skilltrigger", "skilltriggered"):
        yield _skill_trigger(grader, entry)
    elif kind == "toolused" and grader.get("tool") == "Skill":
        wanted = str(grader.get("max")) != "0"
        if not wanted or str(grader.get("min")) != "0":
            pattern = grader.get("input_match")
            yield _matched(str(pattern), entry, names) if pattern else [], wanted
    elif kind == "skillinvocation" and isinstance(config, dict):
        yield from _skill_invocation(config)
    elif kind == "trigger" and isinstance(config, dict):
        label = spellings.LABELS.get(spellings.word(str(config.get("mode"))))
        if label is not None:
            yield _named(config.get("skill_path")), label


def _skill_used(value: object, wanted: bool) -> Iterator[Claim]:
    for item in value if isinstance(value, list) else [value]:
        spec = item if isinstance(item, dict) else {"name": item}
        yield (
            _named(spec.get("name") or spec.get("pattern")),
            wanted and str(spec.get("max")) != "0",
        )


def _skill_trigger(grader: Mapping[str, object], entry: Entry) -> Claim:
    fields = {spellings.key(name): value for name, value in grader.items()}
    said = []
    for value in (fields.get("shouldtrigger", True), fields.get("negate", False)):
        if spellings.word(str(value)) not in spellings.LABELS:
            raise InputError(
                f"{entry.place}: an assertion has the unknown label {quoted(value)}. "
                "Write true or false."
            )
        said.append(spellings.LABELS[spellings.word(str(value))])
    should_trigger, negated = said
    return _named(fields.get("skill") or fields.get("skillname")), should_trigger != negated


def _skill_invocation(config: Mapping[str, object]) -> Iterator[Claim]:
    for field, wanted in _INVOCATION_LISTS.items():
        if isinstance(listed := config.get(field), list):
            yield from (([str(name)], wanted) for name in listed)


def _named(name: object) -> list[str]:
    return [str(name)] if name else []


def _matched(pattern: str, entry: Entry, names: Names) -> list[str]:
    # The pattern's last word is the name, unless it offers a choice or is a wildcard.
    words = re.findall(
        r"\w[\w-]*", re.sub(r"\\[a-zA-Z]|\[[^\]]*\]", " ", pattern).replace("\\", "")
    )
    if words and "|" not in pattern and names.knows(words[-1]):
        return words[-1:]
    try:
        return names.matching(re.compile(pattern)) or words[-1:]
    except re.error as error:
        raise InputError(
            f"{entry.place}: the input_match {quoted(pattern)} cannot be read ({error}). "
            "Correct the regular expression."
        ) from None
