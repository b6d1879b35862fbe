"""A methods paragraph that an author can paste: the design, the tests and the versions."""

import platform
from importlib.metadata import version

import pandas as pd

from analysis import Analysis
from analysis.reading.labels import listing
from analysis.reading.log import SETTING, settings_in
from analysis.reading.runs import FAILING_EARLY
from analysis.verdicts import methods
from khepera_lab.records import Records
from khepera_lab.report.summary import Summary

LIBRARIES = {"numpy": "NumPy", "scipy": "SciPy", "pandas": "pandas", "statsmodels": "statsmodels"}
PLACES = {"robot": "on a real robot", "emulator": "on the emulator", "port": "over a serial port"}
ENGINES = {"planar": "in planar simulation", "mujoco": "in simulation with MuJoCo"}


def paragraph(summary: Summary) -> str:
    """The methods of the analysis, and of the studies behind it."""
    analysis = summary.analysis
    libraries = listing(f"{name} {version(package)}" for package, name in LIBRARIES.items())
    sentences = [
        *_design(analysis),
        *dict.fromkeys(map(_study, summary.studies)),
        *_counting(analysis),
        *methods(analysis),
        *_aggregates(analysis),
        f"The analysis used khepera-lab {version('khepera-lab')}, with Python {platform.python_version()}, "
        f"{libraries}.",
    ]
    return " ".join(sentences)


def place(records: Records) -> str:
    """Where a study ran, in words."""
    if records.simulated:
        engines = dict.fromkeys(records.study_of(label).engine for label in records.learners)
        return listing(ENGINES[engine] for engine in engines)
    return listing(dict.fromkeys(PLACES[session["place"]] for session in records.sessions()))


def _swept_levels(runs: pd.DataFrame, setting: str) -> list[str]:
    """Other algorithms may have the same setting, at one value that is no level of the sweep."""
    given = runs[runs[setting] != ""]
    varies = given.groupby("algorithm", observed=True)[setting].transform("nunique") > 1
    return list(given[setting][varies].unique())


def _design(analysis: Analysis) -> list[str]:
    runs, measure, trial = analysis.runs, analysis.measure, analysis.trial
    least, most = analysis.learners["runs"].agg(["min", "max"])
    count = f"{least} to {most} runs" if least < most else f"{most} run{'s' * int(most > 1)}"
    names = runs["algorithm" if settings_in(runs) else "learner"].unique()
    factors = [
        f"{name.removeprefix(SETTING)} ({', '.join(levels)})"
        for name in settings_in(runs)
        if (levels := _swept_levels(runs, name))
    ]
    swept = f", sweeping {listing(factors, most=None)}" if factors else ""
    span = "" if trial == "trial" else f" A trial was the mean over the episodes of one {trial}."
    verb = "compared" if len(analysis.learners) > 1 else "measured"
    return [
        f"We {verb} {listing(names, most=None)}{swept}, with {count} of {analysis.trials} trials each.{span}",
        f"The measure was {measure.name} per trial ({measure.direction}).",
    ]


def _study(records: Records) -> str:
    releases = [release for (release,) in records.query("SELECT DISTINCT release FROM trials")]
    return (
        f"The task was {records.task.name}, run {place(records)} by khepera-lab {listing(releases)} "
        f"from seed {records.study.seed}."
    )


def _counting(analysis: Analysis) -> list[str]:
    runs, sentences = analysis.runs, []
    if timeouts := int(runs["timeouts"].sum()):
        sentences.append(f"Trials that timed out ({timeouts:,}) counted as they stood at the limit.")
    sentences += [note for note in analysis.notes if note.startswith(FAILING_EARLY)]
    if aborted := int((runs["trials"].clip(upper=analysis.trials) - runs["finished"]).sum()):
        sentences.append(f"Trials that were aborted or had no value ({aborted:,}) were left out.")
    if short := int((~runs["complete"]).sum()):
        sentences.append(f"Incomplete runs ({short:,}) entered no test.")
    return sentences


def _aggregates(analysis: Analysis) -> list[str]:
    if analysis.learners["runs"].max() < 2:
        return []
    iqm = "We also give the interquartile mean of the runs' final levels, with the Tukey–McLaughlin interval"
    chance = ", and the probability of improvement over the control, with a score interval"
    return [f"{iqm}{chance if analysis.controls else ''}."]
