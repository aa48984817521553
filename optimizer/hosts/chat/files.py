"""File tools for a model behind an API: its workspace, and the skills' files to read."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from posixpath import normpath

from optimizer.core.limits import MAX_FILE_BYTES
from optimizer.hosts.chat.conversation import Tool
from optimizer.hosts.folders import Files

SKILLS_FOLDER = "/skills"
"""Where the model is told that the skills are. No such folder is made."""

_MOST_MATCHES = 500
_PATH = {"file_path": "Absolute, or relative to the working folder"}
FILE_TOOLS = (
    Tool("Read", "Read a text file.", _PATH),
    Tool("Write", "Create or replace a text file.", {**_PATH, "content": "The whole file"}),
    Tool(
        "Edit",
        "Replace text that occurs exactly once in a file.",
        {**_PATH, "old_string": "The text to find", "new_string": "What takes its place"},
    ),
    Tool("Glob", "List the files whose path matches.", {"pattern": "Such as * or src/*.py"}),
    Tool("Grep", "Find lines in the working folder's files.", {"pattern": "Literal text"}),
)


class ToolError(Exception):
    """The model is told, and may try something else."""


class OutsideError(ToolError):
    """A path leads out of the working folder."""


class FileTools:
    def __init__(self, workspace: Path, skill_files: Files) -> None:
        self.workspace = workspace.resolve()
        self._skill_files = skill_files

    def use(self, name: str, arguments: Mapping[str, str]) -> str:
        try:
            match name:
                case "Read":
                    return self._read(arguments["file_path"])
                case "Write":
                    return self._write(arguments["file_path"], arguments["content"])
                case "Edit":
                    old, new = arguments["old_string"], arguments["new_string"]
                    return self._edit(arguments["file_path"], old, new)
                case "Glob":
                    return _listed(self._glob(arguments["pattern"]))
                case _:
                    return _listed(self._grep(arguments["pattern"]))
        except (OSError, ValueError, RuntimeError) as error:  # the last: a loop of links
            raise ToolError(str(error)) from error

    def _inside(self, name: str) -> Path:
        path = (self.workspace / name).resolve()
        if not path.is_relative_to(self.workspace):
            raise OutsideError(f"{name} is not in the working folder.")
        return path

    def _read(self, name: str) -> str:
        source = self._skill_files.get(normpath(name))
        if isinstance(source, str):
            return source
        path = source if isinstance(source, Path) else self._inside(name)
        if not path.is_file():
            raise ToolError(f"There is no file {name}.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"{name} is too large to read.")
        return path.read_bytes().decode("utf-8")

    def _write(self, name: str, content: str) -> str:
        path = self._inside(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode("utf-8"))
        return f"Wrote {name}."

    def _edit(self, name: str, old: str, new: str) -> str:
        text = self._read(name)
        if (count := text.count(old)) != 1:
            raise ToolError(f"The text occurs {count} times in {name}, not once.")
        return self._write(name, text.replace(old, new))

    def _names(self) -> list[str]:
        files = (path for path in self.workspace.rglob("*") if path.is_file())
        names = (path.relative_to(self.workspace) for path in files)
        return sorted(name.as_posix() for name in names if ".git" not in name.parts)

    def _glob(self, pattern: str) -> Iterator[str]:
        pattern = pattern.removeprefix(f"{self.workspace.as_posix()}/").removeprefix("./")
        names = sorted(self._skill_files) if pattern.startswith(SKILLS_FOLDER) else self._names()
        return (name for name in names if fnmatchcase(name, pattern.replace("**/", "*")))

    def _grep(self, wanted: str) -> Iterator[str]:
        for name in self._names():
            try:
                lines = self._read(name).splitlines()
            except (ToolError, UnicodeDecodeError):
                continue
            yield from (f"{name}:{n}:{line}" for n, line in enumerate(lines, 1) if wanted in line)


def _listed(matches: Iterator[str]) -> str:
    return "\n".join(islice(matches, _MOST_MATCHES)) or "No matches."
