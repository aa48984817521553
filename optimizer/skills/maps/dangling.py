"""What else a name in a map may stand for, when it is no skill of the collection."""

import os
import re
from functools import cached_property
from pathlib import Path

from optimizer.skills.layout import NEVER_SEARCHED, is_skill_file
from optimizer.skills.maps.lines import Mention

# The agents' own slash commands, bundled skills and subagents.
_BUILT_IN = frozenset(
    re.findall(
        r"\S+",
        "add-dir agents apps approvals batch branch btw bug chat claude-api clear code-review "
        "compact compress config context copy cost debug diff doctor editor effort exit explore "
        "export extensions fast feedback fork goal help hooks ide init insights keybindings login "
        "logout loop mcp memory mention model models new output-style permissions plan plugin "
        "plugins pr-comments quit recap redo release-notes reload-plugins rename restore resume "
        "review rewind sandbox schedule security-review sessions settings share simplify skills "
        "stats status statusline tasks terminal-setup theme todos tools undo usage verify vim",
    )
)
_NO_NAMES = frozenset(
    {
        "skill",
        "skills",
        "agent",
        "subagent",
        "general-purpose",
        "tool",
        "it",
        "none",
        "main",
        "self",
    }
)
_SLUG = re.compile(r"[a-z0-9]+(?:[-_][a-z0-9]+)*")
_EXCUSED = re.compile(
    r"(?i)\b(built[- ]?in|external|third[- ]party|if (it is )?(installed|available)|planned"
    r"|not yet|coming soon|future|roadmap|phase \d|tbd|wip|git-?ignored)\b"
)
_PAGE_LINK = re.compile(r"\]\(([^()\s]+\.md)\)")
_DEFINING_FOLDERS = {"commands", "command", "prompts", "agents"}
_MAX_FOLDERS = 20_000


class Project:
    """What else a repository defines that a map may name. It is searched only if asked."""

    def __init__(self, top: Path) -> None:
        self._top = top

    @cached_property
    def names(self) -> set[str]:
        """Its commands and subagents, and the skills of its other plugins."""
        names = set[str]()
        for count, (folder, below, files) in enumerate(os.walk(self._top)):
            if count > _MAX_FOLDERS:
                break
            below[:] = [name for name in below if name not in NEVER_SEARCHED]
            parts = Path(folder).relative_to(self._top).parts
            if _DEFINING_FOLDERS.intersection(parts):
                names.update(Path(file).stem for file in files if file.endswith((".md", ".toml")))
            if parts[-2:-1] == ("skills",) and any(is_skill_file(Path(file)) for file in files):
                names.add(parts[-1])
        return names


def could_name_a_skill(mention: Mention) -> bool:
    if mention.name in _NO_NAMES or (mention.slash and mention.name in _BUILT_IN):
        return False
    return bool(_SLUG.fullmatch(mention.name))


def is_excused(line: str) -> bool:
    """The line itself says that its skill is not here."""
    return bool(_EXCUSED.search(line))


def links_to_a_page(line: str, name: str) -> bool:
    """Some skills call their own pages sub-skills: `invoke`, with a link to steps/invoke.md."""
    pages = (Path(address) for address in _PAGE_LINK.findall(line))
    return any(name in (*page.parent.parts, page.stem) for page in pages if not is_skill_file(page))
