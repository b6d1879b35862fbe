"""A CSV file or a workbook as a grid of text, and the row of it that is the header."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import chardet
import numpy as np
import pandas as pd
lazy from python_calamine import CalamineError

from analysis.reading.labels import fold

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
MAX_TEXT_MB, MAX_WORKBOOK_MB = 1024, 50
HEADER_ROWS = 50  # the header is looked for this far down
DELIMITERS = ",;\t|"
# Left to choose among all code pages, a detector takes the Größe of a short file for Czech.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252"]
UNREADABLE = "not a text file in the expected encoding; give --encoding, or save it as 'CSV UTF-8' or .xlsx"

type Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Grid:
    """`cells` holds every row of the file, so that row 0 is line 1. `header` is the row of the names."""

    cells: np.ndarray
    header: int
    names: list[str]
    first_line: str = ""
    decimal: str = "."  # the mark that the file's form suggests
    notes: Sequence[str] = ()


def read_grid(path: Path, expected: Iterable[str], sheet: str | None, encoding: str | None) -> Grid:
    """Read a file whose header is the row with the most of the `expected` names.

    That row also settles the delimiter, and a workbook's `sheet` if none is named. Without an `encoding`,
    text is Unicode or Windows-1252. Raises ValueError, naming the file.
    """
    wanted, is_workbook = set(map(fold, expected)), path.suffix.lower() in WORKBOOKS
    if path.stat().st_size > (limit_mb := MAX_WORKBOOK_MB if is_workbook else MAX_TEXT_MB) << 20:
        raise ValueError(f"{path}: larger than the limit of {limit_mb} MB")
    try:
        return _workbook(path, wanted, sheet) if is_workbook else _text(path, wanted, encoding)
    except UnicodeError:
        raise ValueError(f"{path}: {UNREADABLE}") from None
    except (csv.Error, LookupError, ValueError) as error:
        raise ValueError(f"{path}: {str(error).split('C error: ')[-1].strip()}") from None


def _text(path: Path, wanted: set[str], encoding: str | None) -> Grid:
    content = path.read_bytes()
    codec = (
        encoding
        or chardet.detect(content, max_bytes=MAX_TEXT_MB << 20, include_encodings=ENCODINGS)["encoding"]
    )
    if not codec or "\0" in (text := content.decode(codec)):
        raise ValueError(UNREADABLE)
    if not text or text.isspace():
        raise ValueError("the file is empty")
    lines = list(islice(io.StringIO(text[: 1 << 20], newline=None), HEADER_ROWS))
    marks = [mark for mark in DELIMITERS if mark in "".join(lines)] or [","]
    heads = {mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in marks}
    headers = {mark: _header(rows, wanted) for mark, rows in heads.items()}
    delimiter = max(marks, key=lambda mark: headers[mark][0])
    cells = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=delimiter,
        header=None,
        names=range(max(map(len, heads[delimiter])) + 1),  # with room for a trailing delimiter
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    row = headers[delimiter][1]
    decimal = "," if delimiter == ";" else "."
    guess = f"{path} is read as {codec}. If names look garbled, give its --encoding, such as cp1251."
    notes = [guess] if not encoding and "1252" in codec else []
    return Grid(cells.to_numpy(), row, heads[delimiter][row], lines[0], decimal, notes)


def _workbook(path: Path, wanted: set[str], sheet: str | None) -> Grid:
    try:
        sheets = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="calamine")
    except CalamineError as error:
        raise ValueError(f"not a readable workbook ({error})") from None
    if sheet is not None and sheet not in sheets:
        raise ValueError(f"no sheet named {sheet!r}; there are: {', '.join(sheets)}")
    grids = {name: t.to_numpy(object) for name, t in sheets.items() if t.size and sheet in (None, name)}
    if not grids:
        raise ValueError("the file is empty")
    headers = {name: _header(cells[:HEADER_ROWS].tolist(), wanted) for name, cells in grids.items()}
    best = max(fit for fit, _ in headers.values())
    name, *others = (name for name, (fit, _) in headers.items() if fit[0] == best[0])
    if others:
        raise ValueError(f"choose among the sheets {', '.join([name, *others])} with --sheet")
    row = headers[name][1]
    return Grid(grids[name], row, grids[name][row].tolist())


def _header(rows: Rows, wanted: set[str]) -> tuple[tuple[int, int], int]:
    """How well the best row fits, and its number. Among equals, the first that is no mere title wins."""
    fits = [(len(wanted.intersection(map(fold, row))), min(sum(map(bool, row)), 2)) for row in rows]
    return max(fits), fits.index(max(fits))
