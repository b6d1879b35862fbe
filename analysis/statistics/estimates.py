"""Means of runs and contrasts between them, with intervals and tests that bear skew and unequal variances.

The base is Welch's t. Costs have a floor and a long upper tail, and a few runs that happen to miss the tail
show both a low mean and a small spread, which makes t overconfident on that side. So that side is widened by
the first Cornish–Fisher term of t. It is never narrowed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from analysis.statistics.linear import LinearModel, f_ratio
from analysis.statistics.variance import ALPHA

# A few runs cannot show their own skewness, so they are given at least this much. An exponential has 2.
ASSUMED_SKEWNESS = 3.0
MAX_WIDENING = 3.0  # far out in the tail, the expansion grows without bound and the truth does not
POWER = 0.8
MAX_RATIO = 100  # an interval that reaches this many times the estimate counts as endless
MORE_RUNS = np.unique(np.geomspace(1, 10_000, 200).round())  # the answers on offer

Number = Any  # a float, or an array of them


@dataclass(frozen=True)
class Estimate:
    value: Number
    error: Number  # the standard error
    df: Number
    skew_down: Number  # how far the estimator may be skewed towards low values; never negative
    skew_up: Number

    @classmethod
    def of_means(cls, groups: Any) -> "Estimate":
        """The mean of each group of a grouped Series. A single value has a NaN interval."""
        counts, skew = groups.count(), groups.skew().fillna(0)
        down, up = (-skew).clip(lower=0), skew.clip(lower=ASSUMED_SKEWNESS)
        return cls(groups.mean(), groups.sem(), counts - 1, down / counts**0.5, up / counts**0.5)

    def interval(self, alpha: float = ALPHA) -> tuple[Number, Number]:
        below, above = (self._reach(alpha / 2, skew) for skew in (self.skew_down, self.skew_up))
        return self.value - below, self.value + above

    def p_negative(self) -> float:
        """The one-sided p-value for the claim that the truth lies below zero."""
        return self._tail(-self.value, self.skew_up)

    def p_positive(self) -> float:
        return self._tail(self.value, self.skew_down)

    def p_nonzero(self) -> float:
        return min(1.0, 2 * min(self.p_negative(), self.p_positive()))

    def more_runs(self, runs: int, alpha: float) -> float:
        """The runs to add to `runs` for an 80% chance to show the sign at one-sided `alpha`.

        It supposes that the truth is as estimated, and is NaN if that is out of reach.
        """
        shrink = np.sqrt(runs / (runs + MORE_RUNS))
        then = replace(self, error=self.error * shrink, df=self.df * (runs + MORE_RUNS - 1) / (runs - 1))
        skew = (self.skew_up if self.value < 0 else self.skew_down) * shrink
        needed = then._reach(alpha, skew) + special.stdtrit(then.df, POWER) * then.error
        return float(next(iter(MORE_RUNS[needed < abs(self.value)]), np.nan))

    def _reach(self, alpha: float, skew: Number) -> Number:
        t = special.stdtrit(self.df, 1 - alpha)
        return self.error * np.minimum(t + skew * (2 * t**2 + 1) / 6, MAX_WIDENING * t)

    def _tail(self, gap: float, skew: float) -> float:
        """The inverse of `_reach`, so that tests and intervals always agree."""
        if gap <= 0 or self.error == 0:
            return float(special.stdtr(self.df, f_ratio(-gap, self.error))) if self.error else float(gap <= 0)
        excess = max(gap / self.error - skew / 6, 0)
        t = 2 * excess / (1 + np.sqrt(1 + 4 * excess * skew / 3))
        return float(special.stdtr(self.df, -max(t, gap / self.error / MAX_WIDENING)))


class Means:
    """The learners' mean values over their runs, adjusted for additive blocks.

    Variances come from each run's own residual (HC2). Without blocks that is exactly Welch's t.
    """

    def __init__(self, runs: pd.DataFrame, response: str, blocks: Sequence[str] = ()) -> None:
        values = runs[response].to_numpy(dtype=float)
        self._model = model = LinearModel(values, runs, ["learner"], blocks)
        self._weights = dict(zip(model.levels["learner"], model.mean_weights(), strict=True))
        free = np.maximum(1 - model.leverage, 1e-9)[model.cell]
        residuals = model.residuals[:, 0] / np.sqrt(free)
        self._sums, self._squares, self._cubes = (
            np.bincount(model.cell, v) for v in (values, residuals**2, residuals**3)
        )

    def __getitem__(self, learner: str) -> float:
        return float(self._weights[learner] @ self._sums)

    def contrast(self, coefficients: Mapping[str, float]) -> Estimate:
        """The estimate of a weighted sum of the learners' means."""
        model = self._model
        weights = np.sum([c * self._weights[learner] for learner, c in coefficients.items()], axis=0)
        value = float(model.denoised(weights @ self._sums))
        variances = np.bincount(model.group, weights**2 * self._squares)
        if (variance := variances.sum()) <= 1e-24 * self._squares.sum():
            return Estimate(value, 0.0, model.df_error, 0.0, 0.0)
        df = variance**2 / (variances**2 / np.maximum(model.group_df, 1e-9)).sum()
        spreads = np.sqrt(np.bincount(model.group, self._squares) / np.bincount(model.group, model.counts))
        seen = weights**3 @ self._cubes / variance**1.5
        assumed = ASSUMED_SKEWNESS * (weights * spreads[model.group]) ** 3 @ model.counts / variance**1.5
        return Estimate(value, np.sqrt(variance), df, -min(seen, assumed, 0), max(seen, assumed, 0))

    def beyond(self, learner: str, control: str, share: float) -> Estimate:
        """How far `learner` lies above `control` plus a share of it. The control's own error counts too."""
        return self.contrast({learner: 1, control: -1 - share})

    def excess_interval(self, learner: str, control: str, alpha: float) -> tuple[float, float]:
        """Fieller's interval: the shares that `beyond` does not rule out. It may have no upper end."""
        from scipy.optimize import brentq

        def end(share: float, side: int) -> float:
            return self.beyond(learner, control, share).interval(alpha)[side]

        excess, ends = self[learner] / self[control] - 1, []
        for side, far, unbounded in (0, -1, -1), (1, MAX_RATIO * (excess + 2), np.inf):
            crosses = end(excess, side) * end(far, side) <= 0
            ends.append(brentq(end, excess, far, (side,), xtol=1e-9) if crosses else unbounded)
        return ends[0], ends[1]


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's correction. That of statsmodels runs the garbage collector, at 50 ms a call."""
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(raised, 1)[np.argsort(order)]
