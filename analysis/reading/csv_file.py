"""CSV files as people and spreadsheets save them: read rightly, or refused with the line and the cause."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

MAX_BYTES = 2**30
HEADER_LINES = 50  # the header is looked for this far down
DELIMITERS = ",;\t|"
NO_NUMBER = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan"]
SUMMARY_LABELS = {"total", "totals", "grand total", "subtotal", "sum", "average"}


def fold(name: str) -> str:
    """What is left of a name when letter case, spacing and the choice of `_` or a space are ignored."""
    return " ".join(name.replace("_", " ").casefold().split())


@dataclass(frozen=True)
class Notation:
    """A way to write numbers."""

    decimal: str
    thousands: str

    def parse(self, texts: pd.Series) -> pd.Series:
        """NaN where a text is no number in this notation."""
        whole = rf"(\d*|[1-9]\d{{0,2}}([{self.thousands} '’]\d{{3}})+)"
        valid = texts.str.fullmatch(rf"[-+−]?(?=\D?\d){whole}([{self.decimal}]\d*)?([eE][-+]?\d+)?")
        plain = str.maketrans(self.decimal + "−", ".-", self.thousands + " '’")
        return texts[valid].str.translate(plain).astype(float).reindex(texts.index)


POINT, COMMA = Notation(".", ","), Notation(",", ".")


class CsvFile:
    """The cells of a CSV file, as text, under the first line that names all the `required` columns."""

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.path = path
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB")
        try:
            header_line, self._delimiter = self._find_header(required)
            cells = pd.read_csv(
                path,
                sep=self._delimiter,
                skiprows=header_line - 1,
                header=None,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                encoding="utf-8-sig",
            )
        except UnicodeDecodeError:
            raise ValueError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None
        except (csv.Error, pd.errors.ParserError) as error:
            raise ValueError(f"{path}: {str(error).split('error: ')[-1].strip()}") from None
        cells.index += header_line
        self.names: list[str] = [name.strip() for name in cells.iloc[0]]
        self._cells = _without_empty_rows(cells.iloc[1:])
        if self._cells.empty:
            raise ValueError(f"{path}: no rows below the header")

    def __contains__(self, column: str) -> bool:
        return fold(column) in map(fold, self.names)

    def labels(self, column: str, optional: bool = False) -> pd.Series:
        """A column as categories in order of appearance, indexed by line. `NA` and `01` are just labels."""
        codes, texts = self._distinct(column)
        if not optional:
            self._refuse(column, texts, texts == "", "is empty")
        self._refuse(column, texts, texts.str.contains(r"[\x00-\x1f\x7f]"), "holds a control character")
        is_summary = texts.map(fold).isin(SUMMARY_LABELS) & (np.bincount(codes) == 1)
        self._refuse(column, texts, is_summary, "looks like a summary row: remove it")
        spelling = texts.groupby(texts.str.normalize("NFKC").str.casefold().str.rstrip(".")).transform(
            "first"
        )
        is_code = texts.str.fullmatch(r"[^\W\d]{1,2}")  # Aa and AA may well be two genotypes
        problem = "differs from an earlier label only in letter case: spell them alike, or further apart"
        self._refuse(column, texts, is_code & (spelling != texts), problem)
        merged, categories = pd.factorize(spelling)
        return pd.Series(pd.Categorical.from_codes(merged[codes], categories), self._cells.index)

    def numbers(self, column: str, optional: bool | pd.Series = False) -> pd.Series:
        """A column as floats, indexed by line. Empty cells are NaN on the lines where they are `optional`."""
        codes, texts = self._distinct(column)
        given = ~texts.isin(NO_NUMBER)
        values = self._parse(column, texts[given]).reindex(texts.index)
        self._refuse(column, texts, ~np.isfinite(values) & given, "is not a finite number")
        numbers = pd.Series(values.to_numpy()[codes], self._cells.index)
        if (missing := numbers.isna() & np.logical_not(optional)).any():
            raise self.error(missing.idxmax(), f"{column} has no value")
        return numbers

    def error(self, line: int, problem: str) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {problem}")

    def _parse(self, column: str, texts: pd.Series) -> pd.Series:
        decimal = "," if self._delimiter == ";" else "."  # semicolons go with decimal commas
        if not re.search(rf"[^-+\deE{decimal}]", "".join(texts.tolist())):
            with suppress(ValueError):  # the slow way below finds the cell to blame
                return texts.str.replace(",", ".").astype(float)
        point, comma = POINT.parse(texts), COMMA.parse(texts)
        if point.isna().any() or comma.isna().any():
            return point if point.count() >= comma.count() else comma
        if decimal == "," and not texts.str.contains(".", regex=False).any():
            return comma
        problem = "could hold a decimal mark or a thousands mark: save the file with plain numbers"
        self._refuse(column, texts, point != comma, problem)
        return point

    def _distinct(self, column: str) -> tuple[np.ndarray, pd.Series]:
        """Each row's code, and the text of each code, indexed by the line where it first stands."""
        places = [i for i, name in enumerate(self.names) if name == column]
        places = places or [i for i, name in enumerate(self.names) if fold(name) == fold(column)]
        if len(places) != 1:
            raise ValueError(f"{self.path}: {len(places)} columns are named {column!r}")
        codes, texts = pd.factorize(self._cells[places[0]])
        lines = self._cells.index[np.unique(codes, return_index=True)[1]]
        return codes, pd.Series([" ".join(text.split()) for text in texts.tolist()], lines, dtype=object)

    def _refuse(self, column: str, texts: pd.Series, wrong: pd.Series, problem: str) -> None:
        if wrong.any():
            line = wrong.idxmax()
            shown = f" {texts[line][:40]!r}" if texts[line] else ""
            raise self.error(line, f"{column}{shown} {problem}")

    def _find_header(self, required: Sequence[str]) -> tuple[int, str]:
        with self.path.open(encoding="utf-8-sig") as file:
            lines = list(islice(file, HEADER_LINES))
        if not "".join(lines).strip():
            raise ValueError(f"{self.path}: the file is empty")
        candidates = [
            (number, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for number, line in enumerate(lines, 1)
            for delimiter in DELIMITERS
        ]
        number, delimiter, names = min(
            candidates, key=lambda c: (len(_absent(required, c[2])), len(c[2]) < 2)
        )
        if absent := _absent(required, names):
            found = ", ".join(name.strip() for name in names)[:300]
            raise ValueError(f"{self.path}: no column named {', '.join(absent)}; line {number} has: {found}")
        return number, delimiter


def _absent(required: Sequence[str], names: Iterable[str]) -> list[str]:
    present = set(map(fold, names))
    return [repr(name) for name in required if fold(name) not in present]


def _without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    empty = cells
    for column in cells:
        blanks = [text for text in empty[column].unique() if not text.strip()]
        empty = empty[empty[column].isin(blanks)]
    return cells.drop(empty.index)


def read_table(path: str | Path, response: str, factors: Sequence[str]) -> pd.DataFrame:
    """The `response` column of a tidy CSV file as numbers, and the `factors` as categories."""
    file = CsvFile(Path(path), [response, *factors])
    return pd.DataFrame({**{name: file.labels(name) for name in factors}, response: file.numbers(response)})
