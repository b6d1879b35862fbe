"""How each trial ended, from words, or from a flag whose name says what it flags."""

import re

import numpy as np
import pandas as pd

from analysis.reading.labels import fold
from analysis.reading.sheet import Sheet

TRUE, FALSE = ("true", "yes", "y", "t", "1", "1.0"), ("false", "no", "n", "f", "0", "0.0")
TRUTHS = dict.fromkeys(TRUE, 1.0) | dict.fromkeys(FALSE, 0.0) | {"": np.nan, "na": np.nan}
MISSED = "missed"  # no success, for a cause that the file does not give
OUTCOMES = {
    **dict.fromkeys(["success", "succeeded", "goal", "ok"], "success"),
    **dict.fromkeys(["timeout", "time-out", "time out", "timed out", "truncated"], "timeout"),
    **dict.fromkeys(["fail", "failed", "failure"], "failure"),
    **dict.fromkeys(["aborted", "abort"], "aborted"),
    "period": "period",  # of an endless task
}
FLAGS = {  # a word of the column's name: what true and false then mean
    r"\b(not?|un\w+|terminated|terminal)\b": None,
    r"trunc|time ?-?outs?\b|timed ?out|time ?limit": ("timeout", "success"),
    r"fail|crash|colli[ds]|\b(died|dead|fell|lost)\b": ("failure", "success"),
    r"abort": ("aborted", "success"),
    r"succe|solved|goal|reached|finish|complete|\b(done|outcome|result|ok|won|win)\b": ("success", MISSED),
}


def outcomes(sheet: Sheet, column: str, costs: np.ndarray | None) -> pd.Categorical:
    """`success`, `timeout`, `failure`, `period` or `aborted` for each row.

    A trial that is only known to have missed its goal timed out if it has the highest of the `costs`.
    """
    words = {fold(label) for label in sheet.labels(column, optional=True).categories}
    known = dict(OUTCOMES)
    if words & {*TRUE, *FALSE}:
        true, false = _flag(sheet, column)
        known |= dict.fromkeys(TRUE, true) | dict.fromkeys(FALSE, false)
    endings = meanings(sheet, column, known)
    at_limit = False if costs is None else costs == np.fmax.reduce(costs)
    endings[(endings == MISSED) & at_limit] = "timeout"
    endings[endings == MISSED] = "failure"
    return pd.Categorical(endings)


def meanings(sheet: Sheet, column: str, known: dict) -> np.ndarray:
    """What each row's word means. Raises ValueError at a word that is not `known`."""
    labels = sheet.labels(column, optional=True)
    for label in labels.categories:
        if fold(label) not in known:
            words = ", ".join(filter(None, known))
            raise sheet.error((labels == label).argmax(), f"{column} {label!r} is none of: {words}")
    return np.array([known[fold(label)] for label in labels.categories], object)[labels.codes]


def _flag(sheet: Sheet, column: str) -> tuple[str, str]:
    if sense := next((sense for word, sense in FLAGS.items() if re.search(word, fold(column))), None):
        return sense
    raise ValueError(
        f"{sheet.path}: a true {column!r} could be a success or a failure; "
        "name the column success, failure or truncated, whichever it flags"
    )
