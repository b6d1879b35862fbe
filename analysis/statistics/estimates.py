"""Means of runs and contrasts between them, with intervals that hold at every look at a growing study.

The base is Welch's t, or the paired t, against the boundary of `anytime`. Runs have a long tail on their bad
side, and a few that happen to miss it show both a good mean and a small spread, which makes t overconfident.
So that side is widened by the first Cornish–Fisher term of t. It is never narrowed.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd
from scipy import optimize, special

from analysis.statistics.anytime import boundary, log_evidence
from analysis.statistics.linear import ROUNDING, LinearModel
from analysis.statistics.variance import ALPHA

# A few runs cannot show their own skewness, so they are given at least this much. With the boundary's own
# slack, it is what benchmarks/false_alarms.py needs for exponential runs.
ASSUMED_SKEWNESS = 1.5
MAX_WIDENING = 3.0  # far out in the tail, the expansion grows without bound and the truth does not
POWER = 0.8
MAX_SHARE = 100  # an excess of this many times the estimate counts as endless
SIZES = np.unique(np.geomspace(3, 10_000, 300).round()).tolist()  # the numbers of runs on offer


@dataclass(frozen=True)
class Estimate:
    """A mean or contrast, with all that its interval needs."""

    value: float
    error: float  # the standard error
    df: float
    runs: int  # of the learner that has fewest
    skew_down: float = 0.0  # how far the estimator may be skewed towards low values; never negative
    skew_up: float = 0.0

    @classmethod
    def of_mean(cls, values: np.ndarray, tails: Mapping[int, float], step: float = 0.0) -> Estimate:
        """The mean of independent values. `tails` gives a side (1 or -1) its share of the assumed skewness.

        One more deviation of the size `step` is allowed for, in case the values only happen to agree.
        """
        if (runs := len(values)) < 2:
            return cls(float(values[0]) if runs else math.nan, math.inf, 1, runs)
        deviations = values - (mean := float(values.mean()))
        squares = float(deviations @ deviations)
        seen = float((deviations**3).sum()) / squares**1.5 if squares else 0.0
        # Skew that is seen on one side tells against as much on the other.
        least = ASSUMED_SKEWNESS / runs**0.5
        assumed = (side * max(share * least + min(side * seen, 0), 0) for side, share in tails.items())
        skews = [0.0, seen, *assumed]
        error = math.sqrt((squares + step**2) / (runs - 1) / runs)
        return cls(mean, error, runs - 1, runs, -min(skews), max(skews))

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        """Bounds that ever miss the truth, over all looks, with a chance of at most `alpha`."""
        below, above = (_reach(self.error, self.df, skew, alpha) for skew in (self.skew_down, self.skew_up))
        return self.value - below, self.value + above

    def p_nonzero(self) -> float:
        """The least `alpha` at which the interval leaves out zero."""
        if not self.value or self.error == math.inf:
            return 1.0
        if not self.error:
            return 0.0 if self.df > 1 else 1.0
        t = _unwidened(abs(self.value) / self.error, self.skew_up if self.value < 0 else self.skew_down)
        return math.exp(-max(log_evidence(t, self.df), 0))

    def runs_needed(self, alpha: float) -> float:
        """The runs in all that give an 80% chance that the interval leaves out zero.

        It supposes that the truth is as estimated, and is NaN if that is out of reach.
        """
        if self.error == math.inf:
            return math.nan

        def suffice(runs: float) -> bool:
            shrink = math.sqrt(self.runs / runs)
            error, df = self.error * shrink, self.df * (runs - 1) / (self.runs - 1)
            skew = (self.skew_up if self.value < 0 else self.skew_down) * shrink
            return _reach(error, df, skew, alpha) + special.stdtrit(df, POWER) * error < abs(self.value)

        return [*SIZES, math.nan][bisect_left(SIZES, True, key=suffice)]


def widened(t: np.ndarray | float, skew: np.ndarray | float) -> np.ndarray:
    """A critical value of t, moved out towards a long tail."""
    return np.minimum(t + skew * (2 * t**2 + 1) / 6, MAX_WIDENING * t)


def _unwidened(size: float, skew: float) -> float:
    excess = max(size - skew / 6, 0)
    return max(2 * excess / (1 + math.sqrt(1 + 4 * excess * skew / 3)), size / MAX_WIDENING)


def _reach(error: float, df: float, skew: float, alpha: float) -> float:
    t = boundary(df, alpha)
    return t if t == math.inf else error * float(widened(t, skew))


class Design(Protocol):
    """One value for each run, and the knowledge of which runs may be compared."""

    def contrast(self, coefficients: Mapping[str, float]) -> Estimate:
        """The estimate of a weighted sum of the learners' means."""


class Means:
    """Independent runs, adjusted for additive blocks. `bad_side` is 1 if high values are bad, or else -1.

    Variances come from each run's own residual (HC2). Without blocks that is exactly Welch's t.
    """

    def __init__(
        self, runs: pd.DataFrame, response: str, blocks: Sequence[str] = (), bad_side: int = 1
    ) -> None:
        values = runs[response].to_numpy(dtype=float)
        self._model = model = LinearModel(values, runs, ["learner"], blocks)
        self._weights = dict(zip(model.levels["learner"], model.mean_weights(), strict=True))
        counts = np.bincount(model.group, model.counts)
        self._counts = dict(zip(model.levels["learner"], counts.astype(int).tolist(), strict=True))
        free = np.maximum(1 - model.leverage, 1e-9)[model.cell]
        residuals = model.residuals[:, 0] / np.sqrt(free)
        self._sums, self._squares, self._cubes = (
            np.bincount(model.cell, v) for v in (values, residuals**2, residuals**3)
        )
        spreads = np.sqrt(np.bincount(model.group, self._squares) / counts)[model.group]
        self._assumed_cubes = bad_side * ASSUMED_SKEWNESS * spreads**3 * model.counts

    def contrast(self, coefficients: Mapping[str, float]) -> Estimate:
        """The estimate of a weighted sum of the learners' means."""
        model, runs = self._model, min(self._counts[learner] for learner in coefficients)
        weights = np.sum([c * self._weights[learner] for learner, c in coefficients.items()], axis=0)
        value = float(model.denoised(weights @ self._sums))
        variances = np.bincount(model.group, weights**2 * self._squares)
        if (variance := variances.sum()) <= 1e-24 * self._squares.sum():
            return Estimate(value, 0.0, model.df_error, runs)
        df = variance**2 / (variances**2 / np.maximum(model.group_df, 1e-9)).sum()
        skews = [0.0, *(weights**3 @ cubes / variance**1.5 for cubes in (self._cubes, self._assumed_cubes))]
        return Estimate(value, math.sqrt(variance), df, runs, -min(skews), max(skews))


class Paired:
    """Runs in rounds, whose runs met the same worlds or the same robot. Rounds are independent.

    `rounds` has a column for each learner, and a contrast takes the rounds in which none of its own is NaN.
    Most trials of a pair may agree exactly, so `step` says how far one that did not would move a run's value.
    `noise` gives, by learner, a part of its variance within rounds that is known to have no long tail.
    """

    def __init__(
        self,
        rounds: pd.DataFrame | Mapping[str, np.ndarray],
        step: float = 0.0,
        bad_side: int = 1,
        noise: Mapping[str, float] | None = None,
    ) -> None:
        self._values = {learner: np.asarray(values) for learner, values in rounds.items()}
        self._spreads = {learner: np.nanstd(values, ddof=1) for learner, values in self._values.items()}
        self._rounding = ROUNDING * np.nanmax(np.abs([*self._values.values()]))
        self._step, self._bad_side, self._noise = step, bad_side, noise or {}

    def contrast(self, coefficients: Mapping[str, float]) -> Estimate:
        """The estimate of a weighted sum of the learners' means.

        Each learner's bad runs may skew it one way, unless that learner varies far less than the sum does.
        They can skew only the share of the variance that is not noise, and it is never less than the noise.
        """
        values = np.sum([c * self._values[learner] for learner, c in coefficients.items()], axis=0)
        values = values[~np.isnan(values)]
        values = np.where(np.abs(values) > self._rounding, values, 0)
        spread = max(values.std() if len(values) else 0, self._rounding, 1e-50)
        spreads = np.array([c * self._spreads[name] for name, c in coefficients.items()])
        cubes = (self._bad_side * spreads / spread) ** 3
        noise = max(c**2 * self._noise.get(name, 0) for name, c in coefficients.items())
        share = max(1 - noise * (1 - 1 / max(len(values), 1)) / spread**2, 0)
        tails = {side: share * min((side * cubes).clip(0).sum(), 1) for side in (-1, 1)}
        estimate = Estimate.of_mean(values, tails, self._step)
        return replace(estimate, error=max(estimate.error, math.sqrt(noise / max(len(values), 1))))


class Excess:
    """How far a learner lies above a control, as a share of the size of the control's `level`."""

    def __init__(self, design: Design, learner: str, control: str) -> None:
        self._design, self._learner, self._control = design, learner, control
        self.level = design.contrast({learner: 0, control: 1}).value
        self.value = round(self.beyond(0).value / abs(self.level), 12) if self.level else math.nan

    def beyond(self, share: float) -> Estimate:
        """The learner less the control and a share of its size. The control's own error counts too."""
        weight = -1 - share * math.copysign(1, self.level)
        return self._design.contrast({self._learner: 1, self._control: weight})

    def interval(self, alpha: float) -> tuple[float, float]:
        """Fieller's interval: the shares that `beyond` does not rule out. Either end may be infinite."""
        return self._end(0, alpha), self._end(1, alpha)

    def _end(self, side: int, alpha: float) -> float:
        outwards = 2 * side - 1

        def slack(share: float) -> float:
            return outwards * self.beyond(share).interval(alpha)[side]

        near, step = self.value, 0.05 * (abs(self.value) + 1)
        while step < MAX_SHARE * (abs(self.value) + 1):
            if slack(far := self.value + outwards * step) < 0:
                if slack(near) <= 0:  # there is no spread
                    return near
                return optimize.brentq(lambda share: min(slack(share), 1e100), near, far, xtol=1e-9)
            near, step = far, 3 * step
        return outwards * math.inf
