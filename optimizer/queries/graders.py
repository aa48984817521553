"""Read labels from the assertions of promptfoo, waza and `claude plugin eval`."""

import re
from collections.abc import Iterator, Mapping

from optimizer.errors import InputError
from optimizer.queries import spellings
from optimizer.queries.names import Names
from optimizer.queries.place import quoted
from optimizer.queries.shapes import Entry


def graded_skills(entry: Entry, names: Names) -> Iterator[tuple[list[str], bool]]:
    """For each assertion on loading: the skills that satisfy it, and whether one should load.

    An assertion that names no skill gives an empty list.
    """
    for field in spellings.GRADERS:
        graders = entry.fields.get(field)
        for grader in graders if isinstance(graders, list) else []:
            if isinstance(grader, dict):
                yield from _read(grader, entry, names)


def _read(
    grader: Mapping[str, object], entry: Entry, names: Names
) -> Iterator[tuple[list[str], bool]]:
    kind = spellings.key(grader.get("type"))
    config = grader.get("config")
    if kind in ("skillused", "notskillused"):
        value = grader.get("value")
        for item in value if isinstance(value, list) else [value]:
            spec = item if isinstance(item, dict) else {"name": item}
            name = spec.get("name") or spec.get("pattern")
            wanted = kind == "skillused" and str(spec.get("max")) != "0"
            yield [str(name)] if name else [], wanted
    elif kind == "toolused" and grader.get("tool") == "Skill":
        wanted = str(grader.get("max")) != "0"
        if not wanted or str(grader.get("min")) != "0":
            pattern = grader.get("input_match")
            yield _matched(str(pattern), entry, names) if pattern else [], wanted
    elif kind == "skillinvocation" and isinstance(config, dict):
        for field, wanted in (("required_skills", True), ("forbidden_skills", False)):
            listed = config.get(field)
            for name in listed if isinstance(listed, list) else []:
                yield [str(name)], wanted
    elif kind == "trigger" and isinstance(config, dict):
        label = spellings.LABELS.get(spellings.word(str(config.get("mode"))))
        if label is not None:
            yield [str(config["skill_path"])] if config.get("skill_path") else [], label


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
