"""Numbers as spreadsheets write them. pandas would read 4,17 as 417 once it is told of thousands marks."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.reading.labels import HALF_WIDTH

NO_NUMBER = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-", "–", "—", "."]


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


def is_plain(cells: np.ndarray, decimal: str) -> bool:
    """Whether the cells hold nothing but digits, signs, exponents and that decimal mark."""
    return not "".join(cells.tolist()).encode().translate(None, b"0123456789+-eE" + decimal.encode())


def plain_numbers(cells: np.ndarray, decimal: str) -> np.ndarray | None:
    """The quick way: floats, NaN for an empty cell; or None if any cell needs a closer look."""
    if is_plain(cells, decimal):
        with suppress(ValueError):
            values = np.array([cell.replace(",", ".") or "nan" for cell in cells.tolist()], float)
            return None if np.isinf(values).any() else values
    return None


def readings(texts: pd.Series, decimal: str) -> tuple[pd.Series, pd.Series]:
    """The texts as numbers, twice. The two differ where `1,234` could be read either way."""
    texts = texts.str.translate(HALF_WIDTH)
    point, comma = POINT.parse(texts), COMMA.parse(texts)
    if point.isna().any() or comma.isna().any():
        return (point, point) if point.count() >= comma.count() else (comma, comma)
    if not texts.str.contains("." if decimal == "," else ",", regex=False).any():
        return (comma, comma) if decimal == "," else (point, point)
    return point, comma
