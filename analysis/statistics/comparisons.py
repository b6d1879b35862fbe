"""Which learner is better than which, by how much, and what it would take to settle the open cases."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from analysis.reading.measure import VALUE, Measure
from analysis.statistics.estimates import Design, Estimate, Excess, Means, Paired
from analysis.statistics.levels import ROUND
from analysis.statistics.variance import ALPHA

FAMILIES = ("model-based", "model-free")

type Contrast = Mapping[str, float]  # a weight for each learner


def level_verdict(excess: float, low: float, high: float, margin: float) -> str:
    """What an excess cost and its interval show. A difference inside the margin is never better or worse."""
    if high < 0 and excess <= -margin:
        return "better"
    if high < margin:
        return "equivalent" if low > -margin else "no worse"
    return "worse" if low > 0 and excess >= margin else "undecided"


def unseen_share(runs: int, alpha: float) -> float:
    """The share of bad runs that so many runs all miss with the chance that one end of an interval has."""
    return 1 - (alpha / 2) ** (1 / runs) if runs else 1.0


class Comparisons:
    """Contrasts between learners that have at least two runs each.

    The intervals of one table hold all at once (Bonferroni) and at every look, and its verdicts and p-values
    are read off them. `runs` needs the columns of `Runs.table`, and `level` and `noise` from `levels`. They
    are paired by round if `steps` gives, by column, how far a single trial moves a run's value.
    """

    def __init__(
        self, runs: pd.DataFrame, measure: Measure, blocks: Sequence[str], steps: Mapping[str, float] | None
    ) -> None:
        self._runs, self._sign, self._blocks, self._steps = runs, measure.cost_sign, blocks, steps
        by_learner = runs.groupby("learner", sort=False)
        self._learners = by_learner[["hours", "censored", "noise"]].mean().join(by_learner["family"].first())
        self._hours_a_run = self._learners["hours"].to_dict()
        self.names: list[str] = list(self._learners.index)
        self.overall, self.final = self._design(VALUE), self._design("level")

    def families(self) -> pd.DataFrame:
        """The planned contrast: the mean of the model-based learners less that of the model-free ones."""
        based, free = (self._learners.index[self._learners["family"] == family] for family in FAMILIES)
        if based.empty or free.empty:
            return pd.DataFrame()
        contrast = dict.fromkeys(based, 1 / len(based)) | dict.fromkeys(free, -1 / len(free))
        return self.differences({" - ".join(FAMILIES): contrast}, self.overall).rename_axis("contrast")

    def against(self, controls: Mapping[str, str]) -> pd.DataFrame:
        """Each learner less its control, over all trials."""
        contrasts = {name: {name: 1, control: -1} for name, control in controls.items()}
        return self.differences(contrasts, self.overall).rename_axis("learner")

    def pairs(self, design: Design) -> pd.DataFrame:
        """Each pair, the learner with the better mean first."""
        ranked = sorted(self.names, key=lambda name: self._sign * design.contrast({name: 1}).value)
        table = self.differences({(a, b): {a: 1, b: -1} for a, b in combinations(ranked, 2)}, design)
        return table.rename_axis(["first", "second"])

    def differences(self, contrasts: Mapping[Any, Contrast], design: Design) -> pd.DataFrame:
        """A row for each contrast, in the measure's own units. The verdict is on its positive side."""
        alpha, rows = ALPHA / len(contrasts), []
        for contrast in contrasts.values():
            estimate = design.contrast(contrast)
            low, high = estimate.interval(alpha)
            verdict = level_verdict(self._sign * estimate.value, *self._as_costs(low, high), margin=0)
            rows.append(
                {"difference": estimate.value, "low": low, "high": high}
                | {"p": min(estimate.p_nonzero() * len(contrasts), 1), "verdict": verdict}
                | self._to_settle(verdict, estimate, contrast, alpha)
            )
        return pd.DataFrame(rows, pd.Index(list(contrasts)))

    def equivalence(self, controls: Mapping[str, str], margin: float) -> pd.DataFrame:
        """Each learner's final level beside its control's, as a share of it. A control at zero has none."""
        excesses = {name: Excess(self.final, name, control) for name, control in controls.items()}
        rows = {
            name: self._level(excess, name, controls[name], margin, len(controls))
            for name, excess in excesses.items()
            if math.isfinite(excess.value)
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("learner")

    def regret(self, controls: Mapping[str, str], response: str) -> pd.Series:
        """Each learner's mean `response` less its control's, once rounds or blocks are allowed for."""
        if self._runs[response].isna().any():
            return pd.Series(np.nan, list(controls))
        design = self._design(response)
        return pd.Series({name: design.contrast({name: 1, c: -1}).value for name, c in controls.items()})

    def _design(self, response: str) -> Design:
        if self._steps is None:
            return Means(self._runs, response, self._blocks, self._sign)
        noise = self._learners["noise"].to_dict() if response == "level" else None
        rounds = self._runs.pivot(index=ROUND, columns="learner", values=response)
        return Paired(rounds, self._steps.get(response, 0), self._sign, noise)

    def _as_costs(self, low: float, high: float) -> tuple[float, float]:
        """Or back again."""
        return (low, high) if self._sign > 0 else (-high, -low)

    def _level(self, excess: Excess, name: str, control: str, margin: float, tests: int) -> dict[str, Any]:
        alpha, sign, cost = ALPHA / tests, self._sign, self._sign * excess.value
        least, most = self._as_costs(*excess.interval(alpha))
        # Of a trial that never succeeded, we know only that success would have cost more.
        open_above, open_below = self._learners["censored"][[name, control]] > 0.5
        least, most = -math.inf if open_below else least, math.inf if open_above else most
        verdict = level_verdict(cost, least, most, margin)
        better_edge, gap, worse_edge = (excess.beyond(sign * share) for share in (-margin, 0, margin))

        def p(estimate: Estimate, possible: bool) -> float:
            return min(estimate.p_nonzero() * tests, 1) if possible else 1.0

        p_no_worse = p(worse_edge, cost < margin and not open_above)
        deciding = (None if open_above else worse_edge) if cost < margin else (None if open_below else gap)
        return {
            "excess": excess.value,
            **dict(zip(["low", "high"], self._as_costs(least, most), strict=True)),
            "unseen": unseen_share(gap.runs, alpha),
            "p_no_worse": p_no_worse,
            "p_equivalent": max(p_no_worse, p(better_edge, cost > -margin and not open_below)),
            "p_different": p(gap, not (open_above if cost < 0 else open_below)),
            "verdict": verdict,
            **self._to_settle(verdict, deciding, {name: 1, control: -1}, alpha),
        }

    def _to_settle(
        self, verdict: str, estimate: Estimate | None, learners: Contrast, alpha: float
    ) -> dict[str, float]:
        """The runs that a verdict takes. If it is open, also those to add, and their robot hours."""
        needed = more = math.nan
        if estimate:
            needed = estimate.runs_needed(alpha)
            more = np.maximum(needed - estimate.runs, 1) if verdict == "undecided" else math.nan
        hours = more * sum(map(self._hours_a_run.get, learners))
        return {"runs_needed": needed, "more_runs": more, "more_robot_hours": hours}
