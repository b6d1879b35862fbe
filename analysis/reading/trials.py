"""Trial logs, ours or another tool's, read into one table with a row for each trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.reading.csv_file import CsvFile, fold

SETTING = "setting."  # the prefix of a column that holds a swept setting
TRUTHS = dict.fromkeys(["true", "yes", "y", "1", "1.0"], 1.0) | dict.fromkeys(
    ["false", "no", "n", "0", "0.0"], 0.0
)
OUTCOMES = {word: "success" if truth else "timeout" for word, truth in TRUTHS.items()} | {
    **dict.fromkeys(["success", "succeeded", "goal", "ok"], "success"),
    **dict.fromkeys(["timeout", "time-out", "time out", "timed out", "truncated"], "timeout"),
    **dict.fromkeys(["fail", "failed", "failure"], "failure"),
    **dict.fromkeys(["aborted", "abort"], "aborted"),
}


@dataclass(frozen=True)
class Columns:
    """What a file calls each column. `seconds` and `outcome` may be absent, unless they are renamed."""

    learner: str = "learner"
    run: str = "run"
    trial: str = "trial"
    decisions: str = "decisions"
    seconds: str = "seconds"
    outcome: str = "outcome"
    factors: Sequence[str] = ()  # swept settings, besides the columns named `setting.<name>`
    blocks: Sequence[str] = ()  # `source` is the file, and `day` can be had from a column `started`


def read_trials(*sources: str | Path, columns: Columns | None = None) -> pd.DataFrame:
    """Read CSV files, or folders that hold a `trials.csv`. The column `source` keeps their runs apart."""
    return combined([(source, _read(Path(source), columns or Columns())) for source in sources])


def combined(sources: Sequence[tuple[str | Path, pd.DataFrame]]) -> pd.DataFrame:
    """One table of the trials from several paths."""
    for (first, _), (second, _) in combinations(sources, 2):
        if _csv_path(Path(first)).resolve() == _csv_path(Path(second)).resolve():
            raise ValueError(f"{second} is given twice, which would count each of its runs twice")
    trials = pd.concat([table.assign(source=str(source)) for source, table in sources], ignore_index=True)
    spellings: dict[str, str] = {}
    names = {name: spellings.setdefault(name.casefold(), name) for name in trials["learner"].unique()}
    trials["learner"] = trials["learner"].map(names)
    return trials.astype(dict.fromkeys(trials.select_dtypes(exclude="number"), "category"))


def _csv_path(path: Path) -> Path:
    return path / "trials.csv" if path.is_dir() else path


def _read(path: Path, columns: Columns) -> pd.DataFrame:
    renamed = [getattr(columns, n) for n in ("seconds", "outcome") if getattr(columns, n) != n]
    required = [columns.learner, columns.run, columns.trial, columns.decisions, *renamed, *columns.factors]
    file = CsvFile(_csv_path(path), required)
    table = pd.DataFrame({"learner": file.labels(columns.learner), "run": file.labels(columns.run)})
    table["trial"] = file.numbers(columns.trial)
    aborted: bool | pd.Series = False
    if columns.outcome in file:
        table["outcome"] = _meanings(file, columns.outcome, OUTCOMES).astype("category")
        aborted = table["outcome"] == "aborted"
    table["decisions"] = _costs(file, columns.decisions, optional=aborted)
    if columns.seconds in file:
        table["seconds"] = _costs(file, columns.seconds, optional=True)
    if "true_success" in file:
        table["true_success"] = _meanings(file, "true_success", TRUTHS | {"": np.nan, "na": np.nan}).astype(
            float
        )
    for name in ("algorithm", "family"):
        if name in file:
            table[name] = file.labels(name, optional=True)
    swept = [name for name in file.names if name.casefold().startswith(SETTING)]
    for name in [*swept, *columns.factors]:
        table[SETTING + name.casefold().removeprefix(SETTING)] = file.labels(name, optional=True)
    for name in columns.blocks:
        if name != "source":
            table[name] = _block(file, name)
    return table


def _costs(file: CsvFile, column: str, optional: bool | pd.Series) -> pd.Series:
    costs = file.numbers(column, optional)
    if (negative := costs < 0).any():
        raise file.error(negative.idxmax(), f"{column} is negative; it must be a cost, where less is better")
    return costs


def _meanings(file: CsvFile, column: str, meanings: dict) -> pd.Series:
    labels = file.labels(column, optional=True)
    for label in labels.cat.categories:
        if fold(label) not in meanings:
            known = ", ".join(word for word in meanings if word)
            raise file.error((labels == label).idxmax(), f"{column} {label!r} is none of: {known}")
    return labels.map(lambda label: meanings[fold(label)])


def _block(file: CsvFile, name: str) -> pd.Series:
    if name == "day" and name not in file and "started" in file:
        started = file.labels("started", optional=True)
        for label in started.cat.categories[~started.cat.categories.str.match(r"\d{4}-\d\d-\d\d|$")]:
            raise file.error((started == label).idxmax(), f"started {label!r} is not like 2027-01-31T09:30")
        return started.map(lambda time: time[:10]).astype("category")
    if name not in file:
        raise ValueError(f"{file.path}: no column named {name!r} to block by")
    return file.labels(name, optional=True)
