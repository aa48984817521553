"""Read CSV, TSV and xlsx tables: find the header, and give each row below it as a mapping."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from optimizer.core import files
from optimizer.core.errors import InputError
from optimizer.core.limits import MAX_FILE_BYTES, MAX_QUERIES
from optimizer.core.paths import shown
from optimizer.queries.formats import spellings
from optimizer.queries.formats.place import Text, quoted

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_MAX_COLUMNS = 200
_MAX_UNPACKED_BYTES = 10 * MAX_FILE_BYTES
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})""")
_RULE = re.compile(r"[-:`]{3,}")  # Markdown's fence, or its line below a header

Cells = tuple[int, list[str]]
"""A row's number and its cells."""


class SheetRows(list[dict[str, Text]]):
    """The rows below a header."""

    sheet = ""


class Headless:
    """Stands for a sheet that has no header, so that it can be reported."""


def load_table(text: str, path: Path) -> object:
    """The separator is the one under which the file has a header."""
    for separator in _SEPARATORS:
        top = islice(_csv_rows(text, path, separator, strict=False), _TITLE_ROWS)
        if header := next(filter(_is_header, top), None):
            below = "\n" * header[0] + "".join(text.split("\n", header[0])[header[0] :])
            return _below(header, _csv_rows(below, path, separator, strict=True), path)
    return None


def load_workbook(path: Path) -> object:
    """Every sheet that has a header, under its name."""
    import openpyxl
    from openpyxl.utils.escape import unescape

    def filled(rows: Iterable[Sequence[object]]) -> Iterator[Cells]:
        for number, row in enumerate(rows, 1):
            if any(row) or False in row:
                cells = ["" if cell is None else unescape(str(cell)).strip() for cell in row]
                if any(cells):
                    yield number, cells

    data, path = io.BytesIO(files.read_bytes(path)), shown(path)
    sheets: dict[str, object] = {}
    try:
        with zipfile.ZipFile(data) as archive:
            if sum(item.file_size for item in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path}: unpacks to more than the limit of "
                    f"{_MAX_UNPACKED_BYTES // 1_000_000} MB. Save the queries' sheet as CSV."
                )
        with warnings.catch_warnings(action="ignore"):  # about styles and drop-down lists
            for sheet in openpyxl.load_workbook(data, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # writers misstate them
                rows = filled(sheet.iter_rows(max_col=_MAX_COLUMNS, values_only=True))
                rows = _unmerged(rows, sheet)
                top = list(islice(rows, _TITLE_ROWS))
                if header := next(filter(_is_header, top), None):
                    rest = top[top.index(header) + 1 :] + list(islice(rows, MAX_QUERIES + 1))
                    sheets[sheet.title] = _below(header, rest, path, sheet.title)
                elif top:
                    sheets[sheet.title] = Headless()
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(
            f"{path}: not a readable workbook ({error}). Save it again as .xlsx, with no password."
        ) from None
    return sheets


def _unmerged(rows: Iterable[Cells], sheet: Any) -> Iterator[Cells]:
    """A cell merged down several rows speaks for each; it is stored in the first alone."""
    from openpyxl.utils import column_index_from_string

    last_rows: dict[int, dict[int, int]] = {}
    with sheet._get_source() as source:  # a read-only sheet does not list its merged cells
        for letters, first, last in _MERGED.findall(source.read()):
            if (column := column_index_from_string(letters.decode()) - 1) < _MAX_COLUMNS:
                last_rows.setdefault(int(first), {})[column] = int(last)
    carried: dict[int, tuple[str, int]] = {}
    for number, cells in rows:
        carried |= {at: (cells[at], last) for at, last in last_rows.get(number, {}).items()}
        for at, (value, last) in carried.items():
            cells[at] = value if number <= last else cells[at]
        yield number, cells


def _csv_rows(text: str, path: Path, separator: str, *, strict: bool) -> Iterator[Cells]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(
                f"{path}:{line}: this row cannot be read ({error}). Put the whole cell in "
                "quotation marks, and double each quotation mark inside it."
            ) from None


def _is_header(row: Cells) -> bool:
    names = {spellings.key(cell) for cell in row[1] if cell}
    if names.intersection(spellings.TEXT):
        return bool(names & spellings.LABEL_FIELDS)
    return _heads_two_lists(row[1])


def _heads_two_lists(cells: list[str]) -> bool:
    labels = [spellings.LABELS.get(spellings.list_word(cell)) for cell in cells if cell]
    return set(labels) == {True, False}


def _refuse_repeated_columns(names: list[str], where: str) -> None:
    keys = [spellings.key(name) for name in names]
    for name in spellings.LABEL_FIELDS.union(spellings.TEXT, spellings.SPLIT).intersection(keys):
        if keys.count(name) > 1:
            twice = quoted(names[keys.index(name)])
            raise InputError(f"{where}: two columns are headed {twice}. Keep one.")


def _below(header: Cells, rows: Iterable[Cells], path: Path, sheet: str = "") -> object:
    line, names = header
    _refuse_repeated_columns(names, f"{path}:{line}")
    width = max(index for index, name in enumerate(names) if name) + 1

    table = SheetRows()
    table.sheet = sheet
    for number, cells in rows:
        if cells == names or _RULE.fullmatch("".join(cells)):
            continue
        if not sheet and any(cells[max(width, len(names)) :]):
            raise InputError(
                f"{path}:{number}: this row has more cells than the header. Put quotation marks "
                "around a query that holds the separator."
            )
        cells += [""] * (width - len(cells))
        table.append({name: Text(cell, number) for name, cell in zip(names, cells, strict=False)})
        if len(table) > MAX_QUERIES:
            break
    if _heads_two_lists(names):
        return {name: [row[name] for row in table if row[name]] for name in names if name}
    return table
