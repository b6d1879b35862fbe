"""Which learners of a study still lack a verdict, and how near it is."""

import math
from collections.abc import Container
from dataclasses import dataclass

import pandas as pd

from analysis import Analysis
from analysis.verdicts import format_shares
from khepera_lab.records import Records
from khepera_lab.report.summary import summarise
from khepera_lab.settling.rounds import controls_of


@dataclass(frozen=True)
class Standings:
    """`needed` are the learners that need more runs, with their controls. `lines` say where each stands."""

    needed: list[str]
    lines: list[str]


def standings(records: Records, labels: Container[str] | None = None) -> Standings:
    """A learner is settled by its verdict against the control; or, with none, against every other.

    If `labels` are given, only their verdicts against the control are waited for.
    """
    if not records.query("SELECT 1 FROM trials WHERE outcome != 'aborted' LIMIT 1"):
        return Standings(list(records.learners), [])
    analysis = summarise([records.folder], textbook=False).analysis
    if analysis.trials < records.study.trials:
        return Standings(list(records.learners), [])
    if not (controls := controls_of(records.learners)):
        return _among_themselves(list(records.learners), analysis.final_pairs)
    controls = {label: its for label, its in controls.items() if labels is None or label in labels}
    verdicts = dict(analysis.equivalence.get("verdict", {}))
    lines = [_line(analysis, label) for label in verdicts if label in controls]
    # A control at zero has no margin, so only a plain difference from it can settle a learner.
    for pair, row in analysis.final_pairs.iterrows():
        for label in (label for label, its in [pair, pair[::-1]] if controls.get(label) == its):
            if label not in verdicts:
                verdicts[label] = row.verdict
                lines.append(_pair_line(pair, row))
    unsettled = [label for label in controls if verdicts.get(label, "undecided") == "undecided"]
    needed = {*unsettled, *(controls[label] for label in unsettled)}
    return Standings([label for label in records.learners if label in needed], lines)


def _among_themselves(labels: list[str], pairs: pd.DataFrame) -> Standings:
    if len(pairs) < max(math.comb(len(labels), 2), 1):
        return Standings(labels, [])
    unsettled = pairs[pairs["verdict"] == "undecided"]
    needed = {label for pair in unsettled.index for label in pair}
    lines = [_pair_line(pair, row) for pair, row in pairs.iterrows()]
    return Standings([label for label in labels if label in needed], lines)


def _pair_line(pair: tuple[str, str], row: pd.Series) -> str:
    return f"{pair[0]} against {pair[1]}: {row.verdict}{_nearness(row)}"


def _line(analysis: Analysis, label: str) -> str:
    row, runs = analysis.equivalence.loc[label], analysis.learners["runs"][label]
    size = f"{row.excess:+z.1%} ({format_shares(row.low, row.high)})"
    return f"{label}, after {runs} runs: {row.verdict}, {size}{_nearness(row)}"


def _nearness(row: pd.Series) -> str:
    if row.verdict != "undecided":
        return ""
    if pd.isna(row.more_runs):
        return "; no verdict in sight"
    return f"; about {row.more_runs:,.0f} more runs, or {row.more_robot_hours:,.1f} robot hours"
