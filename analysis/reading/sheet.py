"""Tables as people and spreadsheets save them: read rightly, or refused with the line and the cause."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.reading.files import read_grid
from analysis.reading.labels import fold, listing, spellings, summary_labels, tidy
from analysis.reading.numbers import NO_NUMBER, is_plain, plain_numbers, readings

MANY_BLANKS = 1 / 3  # of the rows: they are then merged cells, or a level of their own


class Sheet:
    """The cells under the header of a CSV file or workbook. `notes` name the rows that were left out.

    The header is the row with the most of the `expected` names, and `name` chooses a workbook's sheet.
    `lines` holds each row's line in the file, and every ValueError names the file and the line.
    """

    def __init__(self, path: Path, expected: Iterable[str], name: str | None, encoding: str | None) -> None:
        grid = read_grid(path, expected, name, encoding)
        self.path, self.first_line, self._decimal = path, grid.first_line, grid.decimal
        self.names = [tidy(name) for name in grid.names]
        self.notes = list(grid.notes)
        self._header_line = grid.header + 1
        self._cells = grid.cells[grid.header + 1 :]
        self.lines = np.arange(len(self._cells)) + self._header_line + 1
        self.keep(~self._rows_like([""] * self._cells.shape[1]))
        self.keep(~self._rows_like(grid.names))  # files that were joined end to end repeat their header
        if (beyond := (self._cells[:, len(self.names) :] != "").any(axis=1)).any():
            raise self.error(beyond.argmax(), f"more cells than the header's {len(self.names)}")

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return fold(column) in map(fold, self.names)

    def first(self, column: str) -> str:
        """The text of a column's first cell."""
        return self._cells[0, self._place(column)].strip()

    def require(self, *columns: str, advice: str = "") -> None:
        """Raise ValueError unless the header has all these columns."""
        if absent := [repr(name) for name in columns if name not in self]:
            found = f"line {self._header_line} has: {', '.join(self.names)[:300]}"
            raise ValueError(f"{self.path}: no column named {', '.join(absent)}; {found}{advice}")

    def error(self, row: int | np.integer, problem: str) -> ValueError:
        """An error that names the file and the row's line."""
        return ValueError(f"{self.path}, line {self.lines[row]}: {problem}")

    def note(self, rows: np.ndarray, what: str) -> None:
        """Say that the rows of this mask are left out, and why."""
        if rows.any():
            lines = f"line{'s' * int(rows.sum() > 1)} {listing(map(str, self.lines[rows]))}"
            self.notes.append(f"Left out of {self.path}, {what}: {lines}.")

    def leave_out(self, rows: np.ndarray, what: str) -> None:
        """Drop the rows of this mask, and name them in the notes."""
        self.note(rows, what)
        self.keep(~rows)

    def leave_out_margins(self, response: str, factors: Sequence[str]) -> None:
        """Drop what holds no observation: a row of units, summary rows, and remarks below the table."""
        if len(self) > 1 and self._is_units_row(response, factors):
            self.leave_out(np.arange(len(self)) == 0, "as a row of units")
        places = set(map(self._place, factors))
        for place in range(len(self.names)):
            if place != self._place(response) and not is_plain(self._cells[:, place], self._decimal):
                column = pd.Series(self._cells[:, place], dtype=object)
                if labels := summary_labels(column.value_counts(), place in places, place == 0):
                    self.leave_out(column.isin(labels).to_numpy(), f"as a summary ({listing(labels)})")
        end = len(self)
        while end and len(self.names) > 1 and self._is_remark(self._cells[end - 1]):
            end -= 1
        self.leave_out(np.arange(len(self)) >= end, "as a remark")

    def leave_out_unlabelled(self, column: str) -> None:
        """Drop the few rows that lack a level: empty ones, and those with `NA` among numbers."""
        codes, texts = self._distinct(column)
        missing = texts.isin(set(NO_NUMBER) - {"None", "-"}) | texts.str.fullmatch("#[A-Z/0]+[!?]")
        if missing.all() or not texts[~missing].str.fullmatch(r"[-+\d.,eE]+").all():
            missing = texts == ""
        rows = missing.to_numpy()[codes]
        if rows.mean() < MANY_BLANKS:
            self.leave_out(rows, f"for having no {column}")

    def labels(self, column: str, optional: bool = False, exact: bool = False) -> pd.Categorical:
        """A column as categories, in order of appearance. Unless `exact`, `1.0` is `1` and `NO` is `no`."""
        codes, texts = self._distinct(column)
        if not optional:
            self._refuse(column, texts, texts == "", "is empty")
        self._refuse(column, texts, texts.str.contains(r"[\x00-\x1f\x7f]"), "holds a control character")
        commonest_first = texts.iloc[np.argsort(-np.bincount(codes), kind="stable")]
        spelling = texts if exact else texts.map(spellings(commonest_first, self._decimal))
        is_code = texts.str.fullmatch(r"[^\W\d]{1,2}")  # Aa and AA may well be two genotypes
        problem = "differs from another label only in letter case: spell them alike, or further apart"
        self._refuse(column, texts, is_code & (spelling != texts), problem)
        if merged := [f"{a} as {b}" for a, b in zip(texts, spelling, strict=True) if fold(a) != fold(b)]:
            self.notes.append(f"In {column} of {self.path}, the same level is read: {listing(merged)}.")
        places, categories = pd.factorize(spelling)
        return pd.Categorical.from_codes(places[codes], categories)

    def numbers(self, column: str, optional: bool = False) -> np.ndarray:
        """A column as floats. Empty cells are NaN if `optional`, and an error otherwise."""
        values = plain_numbers(self._cells[:, self._place(column)], self._decimal)
        if values is None:
            codes, texts = self._distinct(column)
            given = texts[~texts.isin(NO_NUMBER)]
            numbers, rival = readings(given, self._decimal)
            self._refuse(column, given, ~np.isfinite(numbers), "is not a finite number")
            problem = "could hold a decimal mark or a thousands mark: save the file with plain numbers"
            self._refuse(column, given, numbers != rival, problem)
            values = numbers.reindex(texts.index).to_numpy()[codes]
        if not optional and (missing := np.isnan(values)).any():
            raise self.error(missing.argmax(), f"{column} has no value")
        return values

    def keep(self, rows: np.ndarray) -> None:
        """Drop all but the rows of this mask, without a note."""
        if not rows.all():
            self._cells, self.lines = self._cells[rows], self.lines[rows]

    def _rows_like(self, texts: Sequence[str]) -> np.ndarray:
        rows = range(len(self))
        for place, text in enumerate(map(str.strip, texts)):
            column = self._cells[:, place]
            rows = [row for row in rows if column[row].strip() == text]  # type: ignore[assignment]
        return np.isin(np.arange(len(self)), rows)

    def _is_units_row(self, response: str, factors: Sequence[str]) -> bool:
        """No number where the first should be, and labels that no other row has."""
        unit = self.first(response)
        columns = [self._cells[:, self._place(name)] for name in factors]
        if re.match(r"[-+−.,]*\d", unit) or (unit in NO_NUMBER and all(cells[0] for cells in columns)):
            return False
        return all(not cells[0].strip() or cells[0] not in cells[1:] for cells in columns)

    def _is_remark(self, row: np.ndarray) -> bool:
        return bool(re.search(r"^#|\S \S", row[0])) and not any(row[1:])

    def _place(self, column: str) -> int:
        self.require(column)
        places = [i for i, name in enumerate(self.names) if name == column]
        places = places or [i for i, name in enumerate(self.names) if fold(name) == fold(column)]
        if len(places) != 1:
            raise ValueError(f"{self.path}: {len(places)} columns are named {column!r}")
        return places[0]

    def _distinct(self, column: str) -> tuple[np.ndarray, pd.Series]:
        """Each row's code, and the text of each code, indexed by the row where it first stands."""
        codes, texts = pd.factorize(self._cells[:, self._place(column)])
        rows = np.unique(codes, return_index=True)[1]
        return codes, pd.Series(list(map(tidy, texts)), rows, dtype=object)

    def _refuse(self, column: str, texts: pd.Series, wrong: pd.Series, problem: str) -> None:
        if wrong.any():
            row = wrong.idxmax()
            shown = f" {texts[row][:40]!r}" if texts[row] else ""
            raise self.error(row, f"{column}{shown} {problem}")


def read_table(
    path: str | Path,
    response: str,
    factors: Sequence[str],
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """The `response` column of a tidy CSV file or workbook as numbers, and the `factors` as categories.

    Rows that hold no observation are left out, and named in the list `attrs["notes"]`. The index is the line
    in the file. `sheet` chooses among a workbook's sheets, and `encoding` is needed for text that is neither
    Unicode nor Windows-1252. Raises ValueError, naming the line at fault.
    """
    file = Sheet(Path(path), [response, *factors], sheet, encoding)
    file.require(response, *factors)
    file.leave_out_margins(response, factors)
    file.leave_out(np.isnan(file.numbers(response, optional=True)), f"for having no {response}")
    if not len(file):
        raise ValueError(f"{path}: no rows below the header have a value of {response}")
    for name in factors:
        file.leave_out_unlabelled(name)
    columns = {name: file.labels(name) for name in factors}
    table = pd.DataFrame({**columns, response: file.numbers(response)}, file.lines)
    table.attrs["notes"] = file.notes
    return table
