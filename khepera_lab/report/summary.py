"""Gathers trials from study folders and CSV files, and analyses them with what the studies' settings say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import Analysis, Columns, Measure, analyze, read_trials
from analysis.reading.labels import listing
from analysis.reading.measure import RESULT_COLUMNS, VALUE
from analysis.reading.paths import refuse_repeats
from analysis.reading.trials import SETTING, combined
from analysis.statistics.comparisons import FAMILIES
from analysis.study import MARGIN
from khepera_lab.records import FILE_NAME, Records
from khepera_lab.settling.departures import recorded_departures
lazy from learning import LEARNERS

CHUNK = 50_000  # trials


@dataclass(frozen=True)
class Summary:
    """An analysis, and what the report needs to know of where it came from."""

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
    higher_is_better: bool | None = None,
    margin: float | None = None,
    families: Mapping[str, str] | None = None,
    **options: Any,
) -> Summary:
    """Analyse study folders and logs, which `columns` describes.

    A study's own measure and margin are the defaults. The other options are those of `analysis.analyze`.
    Raises ValueError at a source that cannot be read, or if the measure's direction is unknown.
    """
    columns = columns or Columns()
    refuse_repeats([source / "trials.csv" if source.is_dir() else source for source in sources])
    folders = [source for source in sources if (source / FILE_NAME).is_file()]
    studies = [Records.read(folder) for folder in folders]
    tables = [_trials(records, columns) for records in studies]
    if (logs := [source for source in sources if source not in folders]) or not studies:
        tables.append(read_trials(*logs, columns=columns))
    trials = combined(tables)
    del tables
    measure = _measure(trials.attrs["measure"], higher_is_better, studies)
    notes = trials.attrs["notes"]
    notes += [*_emulated(studies), *_several_tasks(studies)]
    if {"outcome", "true_success"} <= set(trials):
        notes += [*_disagreements(trials), *_judged_periods(trials)]
    if studies and not logs and set(trials["outcome"]) <= {"timeout", "aborted"}:
        notes.append("No trial reached the goal. A task with none needs `success=None` and a reward.")
    families = {**_undeclared(trials, studies), **(families or {})}
    if "family" not in trials or trials["family"].isna().any():
        families = {**_built_in_families(trials), **families}
    margin = _agreed_margin(studies) if margin is None else margin
    renamed = measure.name == "decisions" and columns.decisions in ("ticks", "seconds")
    options["departures"] = recorded_departures(studies, columns.decisions if renamed else measure.name)
    analysis = analyze(
        trials, measure=measure, margin=margin, families=families, blocks=columns.blocks, **options
    )
    return Summary(analysis, [*sources] or [Path(columns.pattern or "")], studies)


def _measure(name: str, higher_is_better: bool | None, studies: list[Records]) -> Measure:
    if higher_is_better is None:
        higher_is_better = next((not s.task.lower_is_better for s in studies if s.task.measure == name), None)
    if higher_is_better is None and name == VALUE:
        raise ValueError(
            "the table does not say what its numbers are; name them, as in --measure return, "
            "and say --higher-is-better or --lower-is-better"
        )
    return Measure.of(name, higher_is_better)


def _trials(records: Records, columns: Columns) -> pd.DataFrame:
    """From the records themselves, since trials.csv lags behind a study that is running or was killed."""
    rows = records.rows()
    header = next(rows)
    if unknown := set(columns.blocks) - {*header, "source", "day"}:
        raise ValueError(f"{records.folder} has no column {unknown.pop()!r} to block by")
    chunks = [_compact(pd.DataFrame(chunk, columns=header)) for chunk in batched(rows, CHUNK, strict=False)]
    if not chunks:
        raise ValueError(f"{records.folder} holds no trial yet")
    trials, task = pd.concat(chunks, ignore_index=True), records.task
    if columns.decisions in ("ticks", "seconds"):  # other names are meant for the logs beside it
        trials["decisions"], measure = trials[columns.decisions], "decisions"
    elif task.measure and task.measure not in {*header, *RESULT_COLUMNS}:
        trials[measure := task.measure] = trials["reward"] * (-1 if task.lower_is_better else 1)
    else:
        measure = "reward" if task.measure else "decisions"
    if (measure := columns.named_measure or measure) == "success" != task.measure:
        trials[measure] = (trials["outcome"] == "success").astype(float).mask(trials["outcome"] == "period")
    measures = [
        *trials.select_dtypes("number").columns.difference(["run", "trial", "session", "round", "repeat_of"])
    ]
    if measure not in measures or trials[measure].isna().all():
        known = ", ".join(name for name in [*measures, "success"] if not name.startswith(SETTING))
        raise ValueError(f"{records.folder} has no values of {measure!r}; a study has: {known}")
    trials = trials.assign(source=pd.Series(str(records.folder), trials.index, "category"))
    trials.attrs = {"measure": measure, "notes": []}
    return trials


def _compact(trials: pd.DataFrame) -> pd.DataFrame:
    trials = trials.assign(day=trials["started"].fillna("").str[:10]).drop(columns=["started", "finished"])
    trials = trials.astype({"true_success": float, "repeat_of": float})
    return trials.astype(dict.fromkeys(trials.select_dtypes(exclude="number"), "category"))


def _emulated(studies: list[Records]) -> list[str]:
    names = [str(s.folder) for s in studies if any(each["place"] == "emulator" for each in s.sessions())]
    return [f"The port of {listing(names)} led to the emulator, and not to a real robot."] if names else []


def _several_tasks(studies: list[Records]) -> list[str]:
    names = list(dict.fromkeys(each.task.name for each in studies))
    return [f"The studies are of different tasks, which the means mix: {listing(names)}."] * (len(names) > 1)


def _disagreements(trials: pd.DataFrame) -> list[str]:
    """A learner is paid for what the robot senses, and may learn to fool it."""
    judged = trials["true_success"].notna() & trials["outcome"].isin(["success", "failure", "timeout"])
    sensed, true = trials["outcome"][judged] == "success", trials["true_success"][judged] == 1
    if not (wrong := sensed != true).any():
        return []
    shares = wrong.groupby(trials["learner"][judged], observed=True).mean()
    return [
        f"Sensed and true outcomes disagree in {wrong.sum():,} of {len(wrong):,} trials, most often for "
        f"{shares.idxmax()} ({shares.max():.1%}). False successes: {(wrong & sensed).sum():,}; "
        f"unnoticed ones: {(wrong & true).sum():,}. The results follow what was sensed."
    ]


def _judged_periods(trials: pd.DataFrame) -> list[str]:
    """Nothing is sensed of a period but its reward, so the judge's word stands beside that."""
    periods = trials[trials["outcome"] == "period"].groupby("learner", observed=True)
    shares = periods["true_success"].mean().dropna()
    passed = listing([f"{share:.0%} for {learner}" for learner, share in shares.items()])
    return [f"The share of periods that the judge passed is {passed}."] if (shares < 1).any() else []


def _undeclared(trials: pd.DataFrame, studies: list[Records]) -> dict[str, str]:
    """Release 0.1.0 put `default`, and every learner of a user's, in a family that nobody had declared."""
    if not {"algorithm", "family"} <= set(trials):
        return {}
    finished = trials[trials["outcome"] != "aborted"] if "outcome" in trials else trials
    kinds = finished.drop_duplicates(["source", "learner"])
    is_ours = kinds["source"].isin([str(each.folder) for each in studies])
    is_old = kinds["release"] == "0.1.0" if "release" in kinds else True
    wrong = is_old & (
        (kinds["algorithm"] == "default") | (is_ours & ~kinds["algorithm"].isin(list(LEARNERS)))
    )
    return dict.fromkeys(kinds["learner"][wrong & kinds["family"].isin(FAMILIES)], "other")


def _built_in_families(trials: pd.DataFrame) -> dict[str, str]:
    """A log that names no families is taken to mean by `sarsa` or `adp` what we do."""
    finished = trials["learner"][trials["outcome"] != "aborted"] if "outcome" in trials else trials["learner"]
    names = {name.casefold() for name in finished.unique()}
    return {name: learner.family for name, learner in LEARNERS.items() if name in names}


def _agreed_margin(studies: list[Records]) -> float:
    margins = {records.study.margin for records in studies} or {MARGIN}
    if len(margins) > 1:
        raise ValueError(f"the studies fix different margins, {sorted(margins)}; choose one with --margin")
    return margins.pop()
