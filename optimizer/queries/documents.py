"""Turn a query file of any format into lists and mappings whose strings know their lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from optimizer import files
from optimizer.errors import InputError
from optimizer.queries import sheets
from optimizer.queries.place import CutText, Text, shown

SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".csv", ".tsv", ".xlsx")
CASE_FILES = ("prompt.md", "case.yaml")
"""A folder that holds one of these is one case of `claude plugin eval`."""

_JSON_STRING_OR_LINE_END = re.compile(r'"(?:[^"\\]++|\\.)*+"|\n')
_JSON_LINES = re.compile(r"\s*+\{[^\n]*\}[ \t]*+\n\s*+\{")
_NUMBER = re.compile(r" #\d")
_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


def load_document(path: Path) -> object:
    path = shown(path)
    suffix = path.suffix.lower()
    if path.name in CASE_FILES:
        return _load_case(path.parent)
    if suffix in (".xlsx", ".xlsm"):
        return sheets.load_workbook(path)
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: {suffix} files are not read. Save it as .xlsx or .csv.")
    text = _read(path)
    if suffix in (".yaml", ".yml"):
        return _load_yaml(text, path)
    if suffix in (".csv", ".tsv"):
        return sheets.load_table(text, path)
    if not text.strip():
        return None
    if _JSON_LINES.match(text) or (suffix in (".jsonl", ".ndjson") and text.lstrip()[0] != "["):
        lines = enumerate(text.split("\n"), 1)
        return [_load_json(line, path, number) for number, line in lines if line.strip()]
    if suffix in SUFFIXES or text.lstrip()[0] in "[{":
        return _load_json(text, path, 1)
    return sheets.load_table(text, path)


def _read(path: Path) -> str:
    return re.sub(r"\r+\n?", "\n", files.read_text(path))


def _load_yaml(text: str, path: Path) -> object:
    lines = enumerate(text.split("\n"), 1)
    cut = {number: line[: at.start()] for number, line in lines if (at := _NUMBER.search(line))}

    def scalar(value: str, line: int) -> Text:
        return (CutText if line in cut and cut[line].endswith(value) else Text)(value, line)

    return files.load_yaml(text, path, scalar)


def _load_json(text: str, path: Path, first_line: int) -> object:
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


def _load_case(folder: Path) -> dict[str, object]:
    case: dict[str, object] = {}
    if (settings := folder / "case.yaml").is_file():
        loaded = _load_yaml(_read(settings), settings)
        case |= loaded if isinstance(loaded, dict) else {}
    if (prompt := folder / "prompt.md").is_file():
        text = _read(prompt)
        head = _FRONTMATTER.match(text)
        body = text[head.end() if head else 0 :].lstrip()
        case["prompt"] = Text(body, text.count("\n", 0, len(text) - len(body)) + 1)
    graders = list(listed) if isinstance(listed := case.get("graders"), list) else []
    for file in sorted(folder.glob("graders/*.md")):
        if head := _FRONTMATTER.match(_read(file)):
            graders.append(files.load_yaml("\n" + head[1], file, Text))
    return case | {"graders": graders}
