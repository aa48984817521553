"""A file that we cannot work on may still be listed by an agent, and compete with the others."""

import re
from pathlib import Path

from optimizer.core.collection import Header, Home, Skill
from optimizer.core.errors import InputError
from optimizer.core.files import load_yaml, read_bytes
from optimizer.skills.homes import places_in
from optimizer.skills.layout import SKILL_FILE

_HEADER = re.compile(r"\ufeff?\s*---[ \t]*\r?\n.*?^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)


def as_found(file: Path, home: Home | None) -> Skill | None:
    """A skill that is good only for a listing, under its folder's name."""
    if file.name != SKILL_FILE or file.is_symlink() or not file.is_file():
        return None
    try:
        text = read_bytes(file).decode("utf-8", errors="replace")
    except InputError:
        return None
    header = found[0] if (found := _HEADER.match(text)) else ""
    description = _description_in(header, file)
    return Skill(
        name=file.parent.name,
        description=description,
        path=file,
        body=text.removeprefix(header),
        plugin=home.plugin if home else None,
        home=home,
        places=places_in(home, file) if home else (),
        header=Header(text=header, description=description),
        traits=frozenset({"no-name"}),
    )


def _description_in(header: str, file: Path) -> str:
    """As with a YAML alias, which agents follow and which we could not edit."""
    try:
        fields = load_yaml(header.rpartition("---")[0].lstrip("\ufeff"), file)
    except InputError:
        return ""
    description = fields.get("description") if isinstance(fields, dict) else None
    return description.strip() if isinstance(description, str) else ""
