"""Trial logs, ours or another tool's, read into one table with a row for each trial."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.reading import paths
from analysis.reading.labels import listing, spellings
from analysis.reading.log import SETTING, Columns, Log, setting, settings_in
from analysis.reading.steps import lined_up

MAX_NOTES = 50


def read_trials(*sources: str | Path, columns: Columns | None = None) -> pd.DataFrame:
    """Read CSV files, workbooks, or folders of them, into a table for `analyze`.

    Without `sources`, the files are those that match `columns.pattern`. The column `source` keeps the runs of
    different logs apart. `attrs["measure"]` names the column to compare, and `attrs["notes"]` say what was
    assumed or left out. Where a trial stands for several episodes, `attrs["trial"]` says what it is.

    Raises ValueError, naming the file and line, at what cannot be read for certain.
    """
    columns = columns or Columns()
    logs = [Log(path, columns) for path in paths.log_files(sources, columns.pattern)]
    notes = [note for log in logs for note in dict.fromkeys(log.notes)]
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"There are {len(notes) - MAX_NOTES:,} more such remarks on the files."]
    labels = _from_paths(logs, columns, notes)
    if empty := [str(log.path) for log in logs if log.table.empty]:
        if len(empty) == len(logs):
            raise ValueError(f"{empty[0]}: no rows below the header")
        notes.append(f"Left out, for holding no trial: {listing(empty)}.")
    measure = agreed_measure({str(log.path): log.measure for log in logs})
    tables = [log.table.assign(**own) for log, own in zip(logs, labels, strict=True) if len(log.table)]
    trials = _joined(tables)
    keys = ["source", "learner", "run", *settings_in(trials)]
    trials["unit"] = trials.groupby(keys, observed=True, sort=False, dropna=False).ngroup()
    trials = lined_up(trials, measure, columns.by_steps, notes).drop(columns="unit")
    trials = _without_blanks(trials, measure)
    trials.attrs |= {"measure": measure, "notes": [*notes, *_environments(logs, columns)]}
    return trials


def combined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table of the trials in several, each with its `source` and the `attrs` of `read_trials`."""
    measure = agreed_measure({table["source"].iloc[0]: table.attrs["measure"] for table in tables})
    trials = _joined(tables) if len(tables) > 1 else tables[0]
    notes = [note for table in tables for note in table.attrs["notes"]]
    trials.attrs = tables[-1].attrs | {"measure": measure, "notes": notes}
    return trials


def agreed_measure(measures: dict[str, str]) -> str:
    """The measure of all these sources. Raises ValueError if they differ."""
    sources = {measure.casefold(): f"{measure} in {source}" for source, measure in measures.items()}
    if len(sources) > 1 or len(set(measures.values())) > 1:
        raise ValueError(f"the sources measure {listing(sources.values())}; choose one with --measure")
    return next(iter(measures.values()))


def _joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    trials = pd.concat(tables, ignore_index=True)
    for name in trials.select_dtypes(exclude="number"):
        codes, labels = pd.factorize(trials[name])
        if (name in ("learner", "run") or name.startswith(SETTING)) and _spelt_apart(tables, name, labels):
            places, labels = pd.factorize(np.array([*spellings(map(str, labels)).values()], object))
            codes = np.append(places, -1)[codes]
        trials[name] = pd.Categorical.from_codes(codes, list(labels))
    return trials


def _spelt_apart(tables: Sequence[pd.DataFrame], column: str, labels: Sequence) -> bool:
    """Whether tables spell one label in different ways. Within a study, `Q` and `q` may be two learners."""

    def has_twins(own: Sequence) -> bool:
        return len(set(spellings(map(str, own)).values())) < len(own)

    return has_twins(labels) and not any(
        has_twins(t[column].dropna().unique()) for t in tables if column in t
    )


def _from_paths(logs: list[Log], columns: Columns, notes: list[str]) -> list[dict[str, str]]:
    """The labels that each log takes from its path, and its source."""
    labels = [
        {n if n in ("learner", "run", *columns.blocks) else setting(n): v for n, v in log.fields.items()}
        for log in logs
    ]
    lacking: dict[tuple[str, ...], list[int]] = {}
    for i, log in enumerate(logs):
        if keys := tuple(key for key in ("learner", "run") if key not in [*log.table, *labels[i]]):
            lacking.setdefault(keys if len(log.table) else (), []).append(i)
    for keys, places in lacking.items():
        if keys:
            files = [logs[i].path for i in places]
            for i, values in zip(places, _guessed(files, keys), strict=True):
                labels[i] |= dict(zip(keys, values, strict=True))
            example = " and ".join(f"{key} {labels[places[0]][key]}" for key in keys)
            notes.append(f"By its path, {files[0]} holds {example}; --pattern can say otherwise.")
    runs = [_only_run(log) for log in logs]
    each_a_run = all(runs) and len(set(runs)) == len(runs)
    pooled = len(logs) > 1 and "source" not in columns.blocks
    for log, own in zip(logs, labels, strict=True):
        blocks = [own[name] for name in columns.blocks if name in own]  # in each, runs may count from 1
        own["source"] = "/".join(blocks or ["the logs"]) if pooled and (own or each_a_run) else str(log.path)
    return labels


def _guessed(files: list[Path], keys: tuple[str, ...]) -> Sequence[tuple[str, ...]]:
    if len(keys) == 2:
        return paths.learners_and_runs(files)
    names = ["/".join(parts) for parts in paths.distinct_parts(files)]
    return [(name or paths.own_name(file),) for name, file in zip(names, files, strict=True)]


def _only_run(log: Log) -> tuple[str, str] | None:
    """The learner and run of another tool's file that holds just one."""
    if log.is_ours or not {"learner", "run"} <= set(log.table):
        return None
    runs = log.table[["learner", "run"]].drop_duplicates()
    return tuple(runs.iloc[0]) if len(runs) == 1 else None


def _without_blanks(trials: pd.DataFrame, measure: str) -> pd.DataFrame:
    """A trial without a value keeps its place as an aborted one, unless no run has a value there."""
    if not (blank := trials[measure].isna()).any():
        return trials
    if blank.all():
        raise ValueError(f"no trial has a value of {measure}")
    outcome = (
        trials["outcome"].astype(object) if "outcome" in trials else pd.Series(None, trials.index, object)
    )
    trials = trials.assign(outcome=outcome.mask(blank, "aborted").astype("category"))
    return trials[(outcome == "aborted") | ~blank.groupby(trials["trial"]).transform("all")]


def _environments(logs: list[Log], columns: Columns) -> list[str]:
    names = list(dict.fromkeys(log.environment for log in logs if log.environment))
    if len(names) > 1 and not columns.pattern:
        raise ValueError(
            f"the monitor files are of {listing(names)}, whose returns do not compare; give those of one "
            "environment, or place them with --pattern"
        )
    return [f"The monitor files are of different environments: {listing(names)}."] if len(names) > 1 else []
