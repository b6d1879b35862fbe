"""Labels: which spellings mean the same, which mark a spreadsheet's summary rows, and how to list them."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

import pandas as pd

NAMED = 8  # a note names this many runs or trials, and counts the rest
HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # as East Asian keyboards type ASCII
NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?"
AVERAGES = r"(sub)?totals?|means?|averages?|avg|sd|std|stdev|(std|st|standard)\.? ?(dev|deviation|error)|sem"
SUMMARY = re.compile(rf"((grand|overall) )?({AVERAGES})([.:]| [(±].*| of .*)?|.+ (total|average)")
STATISTIC = re.compile(r"(sum|median|min|max|minimum|maximum|n|count|se|var|variance|overall)[.:]?")


def listing(names: Iterable[str], total: int | None = None, most: int | None = NAMED) -> str:
    """`a, b and c`; or the `most` that may be named, and how many more there are of the `total`."""
    names = list(names)
    if more := (total or len(names)) - len(names[:most]):
        names = [*names[:most], f"{more} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def fold(name: str) -> str:
    """A name without regard to letter case, spacing, `_` for a space, or how accents are composed."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split())


def tidy(text: str) -> str:
    """The text with single spaces and composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def spellings(labels: Iterable[str], decimal: str = ".") -> dict[str, str]:
    """Each label's first spelling. `CTRL` is `ctrl`, and `1.0` is `1`."""
    first: dict[str | Decimal, str] = {}
    return {label: first.setdefault(_meaning(label, decimal), label) for label in labels}


def _meaning(label: str, decimal: str) -> str | Decimal:
    number = label.translate(HALF_WIDTH).replace(decimal, ".")
    if re.fullmatch(NUMBER, number):
        return Decimal(number)
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def summary_labels(counts: pd.Series, is_factor: bool, is_first: bool) -> list[str]:
    """The labels of summary rows in one column, given how often each of its labels stands there.

    A level may well be called `mean` or `max`. So the word must also be out of place: among numbers, on a
    single row, or much rarer than every level of a factor.
    """
    words = pd.Series([fold(label) for label in counts.index], counts.index, dtype=object)
    plain = words.str.fullmatch(SUMMARY)
    suspect = plain | words.str.fullmatch(STATISTIC)
    if not suspect.any() or suspect.all():
        return []
    levels = ~suspect & (words != "")
    among_numbers = words[levels].str.fullmatch(r"[-+\d.,e ]+").all()
    rare = is_factor & (2 * counts <= counts[levels].min())
    single = (is_factor or is_first) & (counts == 1)
    return list(counts.index[suspect & (rare | plain.any() & (among_numbers | single))])
