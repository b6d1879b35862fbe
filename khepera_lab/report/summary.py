"""Gathers trials from study folders and CSV files, and analyses them with what the studies' settings say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import Analysis, Columns, analyze, read_trials
from analysis.reading.trials import combined
from analysis.study import MARGIN
from khepera_lab.records import FILE_NAME, Records

CHUNK = 50_000  # trials


@dataclass(frozen=True)
class Summary:
    analysis: Analysis
    sources: list[Path]
    studies: list[Records]  # of the sources that are study folders
    report: Path | None = None

    @property
    def study(self) -> Records | None:
        """The study, if it is the only source."""
        return self.studies[0] if len(self.studies) == len(self.sources) == 1 else None


def summarise(
    sources: Sequence[Path],
    columns: Columns | None = None,
    *,
    margin: float | None = None,
    families: Mapping[str, str] | None = None,
    **options: Any,
) -> Summary:
    """The other options are those of `analysis.analyze`."""
    columns = columns or Columns()
    studies = {source: Records.read(source) for source in sources if (source / FILE_NAME).is_file()}
    tables = [
        _trials(studies[s], columns) if s in studies else read_trials(s, columns=columns) for s in sources
    ]
    trials = combined(list(zip(sources, tables, strict=True)))
    del tables
    if "family" not in trials or trials["family"].isna().any():
        families = {**_built_in_families(trials), **(families or {})}
    margin = _agreed_margin(list(studies.values())) if margin is None else margin
    analysis = analyze(trials, margin=margin, families=families, blocks=columns.blocks, **options)
    return Summary(analysis, list(sources), list(studies.values()))


def _trials(records: Records, columns: Columns) -> pd.DataFrame:
    """From the records themselves, since trials.csv lags behind a study that is running or was killed."""
    rows = records.rows()
    header = next(rows)
    if unknown := set(columns.blocks) - {*header, "source", "day"}:
        raise ValueError(f"{records.folder} has no column {unknown.pop()!r} to block by")
    chunks = [
        _compact(pd.DataFrame(chunk, columns=header)) for chunk in iter(lambda: list(islice(rows, CHUNK)), [])
    ]
    if not chunks:
        raise ValueError(f"{records.folder} holds no trial yet")
    trials = pd.concat(chunks, ignore_index=True)
    if columns.decisions in ("ticks", "seconds"):  # other names are meant for the CSV files beside it
        trials["decisions"] = trials[columns.decisions]
    return trials


def _compact(trials: pd.DataFrame) -> pd.DataFrame:
    trials = trials.assign(day=trials["started"].fillna("").str[:10]).drop(columns=["started", "finished"])
    trials = trials.astype({"true_success": float})
    return trials.astype(dict.fromkeys(trials.select_dtypes(exclude="number"), "category"))


def _built_in_families(trials: pd.DataFrame) -> dict[str, str]:
    """A log that names no families is taken to mean by `sarsa` or `adp` what we do."""
    from learning import LEARNERS

    finished = trials["learner"][trials["outcome"] != "aborted"] if "outcome" in trials else trials["learner"]
    names = {name.casefold() for name in finished.unique()}
    return {name: learner.family for name, learner in LEARNERS.items() if name in names}


def _agreed_margin(studies: list[Records]) -> float:
    margins = {records.study.margin for records in studies} or {MARGIN}
    if len(margins) > 1:
        raise ValueError(f"the studies fix different margins, {sorted(margins)}; choose one with --margin")
    return margins.pop()
