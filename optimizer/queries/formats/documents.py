"""Turn a query file of any format into lists and mappings whose strings know their lines."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from optimizer.core import files
from optimizer.core.errors import InputError
from optimizer.core.paths import shown
from optimizer.queries.formats import markdown, sheets, spellings
from optimizer.queries.formats.place import CutText, Text

_JSON_SUFFIXES = (".json", ".jsonc", ".jsonl", ".ndjson")
SUFFIXES = (*_JSON_SUFFIXES, ".yaml", ".yml", ".toml", ".csv", ".tsv", ".xlsx")
PROSE_SUFFIXES = (".md", ".markdown", ".txt")
CASE_FILES = ("prompt.md", "case.yaml")
"""A folder that holds one of these is one case of `claude plugin eval`."""

_JSON_STRING = r'"(?:[^"\\]++|\\.)*+"'
_JSON_STRING_OR_LINE_END = re.compile(rf"{_JSON_STRING}|\n")
# A string or comment that is never closed runs to the end, so that it is scanned only once.
_JSON_COMMENT = re.compile(rf"({_JSON_STRING}?)|(?://|#)[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"({_JSON_STRING}?)|,(?=\s*+(?:[\]}}]|\Z))")
_JSON_LINES = re.compile(r"\s*+\{[^\n]*\}[ \t]*+,?[ \t]*+\n\s*+\{")
_NEXT_OBJECT = re.compile(r"^\},?(?=\s*+\{)", re.MULTILINE)  # as jq prints JSON Lines
_FENCE = re.compile(r"^ {0,3}(?:```|~~~)[^\n]*+$", re.MULTILINE)
_LONGEST_PREAMBLE = 200
_NUMBER = re.compile(r" #\d")
_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


def load_document(file: Path, warnings: list[str] | None = None) -> object:
    """A note is added to `warnings` if the file's encoding had to be guessed."""
    path = shown(file)
    suffix = path.suffix.lower()
    notes = [] if warnings is None else warnings
    if path.name in CASE_FILES:
        return _load_case(file.parent, notes)
    if suffix in (".xlsx", ".xlsm"):
        return sheets.load_workbook(file)
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: {suffix} files are not read. Save it as .xlsx or .csv.")
    text = _read(file, notes)
    if suffix in (".yaml", ".yml", ".toml") and _FENCE.match(text.lstrip()):
        text = _unfenced(text)
    if suffix in (".yaml", ".yml"):
        return _load_yaml(text, path)
    if suffix == ".toml":
        return _load_toml(text, path)
    if suffix in (".csv", ".tsv"):
        return sheets.load_table(text, path) or _lines(text, path)
    if suffix in _JSON_SUFFIXES or _looks_like_json(text):
        return _load_loose_json(text, path)
    return _load_prose(text, path)


def _read(path: Path, warnings: list[str]) -> str:
    text, guess = files.read_decoded(path)
    if guess:
        warnings.append(
            f"{shown(path)}: not UTF-8, so it was read as {guess}, which is a guess. If its "
            "accented letters come out wrong, save it as UTF-8."
        )
    return re.sub(r"\r+\n?", "\n", text)


def _load_prose(text: str, path: Path) -> object:
    if (head := _FRONTMATTER.match(text)) and re.search(r"^(query|prompt):", head[1], re.MULTILINE):
        return _load_yaml("\n" + head[1], path)
    if rows := markdown.labelled_rows(text, every_line=path.suffix.lower() == ".txt"):
        return rows
    fenced = _unfenced(text)
    # In a longer text, JSON is an example of a format.
    if _looks_like_json(fenced) and len(text) - len(fenced) < _LONGEST_PREAMBLE:
        return _load_loose_json(text, path)
    return sheets.load_table(text, path) or _lines(text, path)


def _lines(text: str, path: Path) -> list[Text] | None:
    """One query a line, where the file's name gives the label."""
    if not spellings.file_word(path.stem) or path.suffix.lower() == ".csv":
        return None
    lines = enumerate(text.split("\n"), 1)
    return [Text(markdown.query_in(line), at) for at, line in lines if not line.startswith("#")]


def _looks_like_json(text: str) -> bool:
    return bool(re.match(r"\s*+(?://|/\*|\{|\[\s*+[\[{\"/\]])", text))


def _unfenced(text: str) -> str:
    """What stands in Markdown's code fences, on the lines where it stood."""
    parts = _FENCE.split(text)
    if len(parts) == 1:
        return text
    return "".join(part if at % 2 else "\n" * part.count("\n") for at, part in enumerate(parts))


def _load_loose_json(text: str, path: Path) -> object:
    """JSON or JSON Lines, with fences, comments and trailing commas blanked out."""
    if not _looks_like_json(text):
        text = _unfenced(text)
    text = _JSON_COMMENT.sub(_blanked, text)
    if not text.strip():
        return None
    if _NEXT_OBJECT.search(text) and text.lstrip()[0] == "{":
        return _load_json(f"[{_NEXT_OBJECT.sub('},', text)}]", path, 1)
    by_line = path.suffix.lower() in (".jsonl", ".ndjson") and text.lstrip()[0] != "["
    if by_line or _JSON_LINES.match(text):
        lines = enumerate(text.split("\n"), 1)
        return [_load_json(line, path, number) for number, line in lines if line.strip()]
    return _load_json(text, path, 1)


def _blanked(match: re.Match[str]) -> str:
    """A string stays. Anything else becomes spaces, so that lines and columns hold."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def _load_toml(text: str, path: Path) -> object:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML ({error}). Correct it there.") from None


def _load_yaml(text: str, path: Path) -> object:
    lines = enumerate(text.split("\n"), 1)
    cut = {number: line[: at.start()] for number, line in lines if (at := _NUMBER.search(line))}

    def scalar(value: str, line: int) -> Text:
        return (CutText if line in cut and cut[line].endswith(value) else Text)(value, line)

    return files.load_yaml(text, path, scalar)


def _load_json(text: str, path: Path, first_line: int) -> object:
    text = _TRAILING_COMMA.sub(_blanked, text)

    def string_lines() -> Iterator[int]:
        line = first_line
        for match in _JSON_STRING_OR_LINE_END.finditer(text):
            if match[0] != "\n":
                yield line
            line += match[0].count("\n")

    # The parser keeps the order of the text, so its nth string is the text's nth string.
    lines = string_lines()

    def located(value: object) -> object:
        if isinstance(value, dict):
            return {located(name): located(item) for name, item in value.items()}
        if isinstance(value, list):
            return [located(item) for item in value]
        return Text(value, next(lines)) if isinstance(value, str) else value

    return located(files.load_json(text, path, first_line))


def _load_case(folder: Path, warnings: list[str]) -> dict[str, object]:
    case: dict[str, object] = {}
    if (settings := folder / "case.yaml").is_file():
        loaded = _load_yaml(_read(settings, warnings), shown(settings))
        case |= loaded if isinstance(loaded, dict) else {}
    if (prompt := folder / "prompt.md").is_file():
        text = _read(prompt, warnings)
        head = _FRONTMATTER.match(text)
        body = text[head.end() if head else 0 :].lstrip()
        case["prompt"] = Text(body, text.count("\n", 0, len(text) - len(body)) + 1)
        if head and re.search(r"\bhistory_file:", head[1]):
            case["history"] = True
    graders = list(listed) if isinstance(listed := case.get("graders"), list) else []
    for file in sorted(folder.glob("graders/*.md")):
        if head := _FRONTMATTER.match(_read(file, warnings)):
            graders.append(files.load_yaml("\n" + head[1], shown(file), Text))
    return case | {"graders": graders}
