"""Which learner is better than which, by how much, and what it would take to settle the open cases."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from analysis.statistics.estimates import Estimate, Means, holm
from analysis.statistics.variance import ALPHA

FAMILIES = ("model-based", "model-free")


class Comparisons:
    """Contrasts between learners that have at least two runs each. Each table is one family of tests."""

    def __init__(self, runs: pd.DataFrame, blocks: Sequence[str], horizon: int) -> None:
        self._runs, self._blocks, self._horizon = runs, blocks, horizon
        self._means = Means(runs, "decisions", blocks)
        self._learners = runs.groupby("learner", sort=False).agg(
            runs=("run", "size"), family=("family", "first"), seconds=("seconds", "mean")
        )
        self._counts = self._learners["runs"].to_dict()
        self._hours_a_run = (self._learners["seconds"] * horizon / 3600).to_dict()
        self.names: list[str] = list(self._learners.index)

    def families(self) -> pd.DataFrame:
        """The planned contrast: the mean of the model-based learners less that of the model-free ones."""
        based, free = (self._learners.index[self._learners["family"] == family] for family in FAMILIES)
        if based.empty or free.empty:
            return pd.DataFrame()
        contrast = dict.fromkeys(based, 1 / len(based)) | dict.fromkeys(free, -1 / len(free))
        return self._differences({" - ".join(FAMILIES): contrast}, "contrast")

    def against(self, control: str) -> pd.DataFrame:
        return self._differences({name: {name: 1, control: -1} for name in self._others(control)}, "learner")

    def pairs(self) -> pd.DataFrame:
        """Each pair, the learner with fewer decisions first."""
        pairs = list(combinations(sorted(self.names, key=self._means.__getitem__), 2))
        table = self._differences({repr((a, b)): {a: 1, b: -1} for a, b in pairs}, "pair")
        return table.set_axis(pd.MultiIndex.from_tuples(pairs, names=["first", "second"]))

    def equivalence(self, control: str, margin: float) -> pd.DataFrame:
        """Each learner's final level beside the control's, as a share of it, with the 90% interval of TOST.

        Better and worse need a significant difference whose estimate lies beyond the margin, so that a
        trifling one never earns them.
        """
        final = Means(self._runs, "final", self._blocks)
        if final[control] <= 0:
            return pd.DataFrame()
        gaps = {name: final.beyond(name, control, 0) for name in self._others(control)}
        rows = {}
        for (name, gap), p in zip(
            gaps.items(), holm([gap.p_nonzero() for gap in gaps.values()]), strict=True
        ):
            excess = round(final[name] / final[control] - 1, 12)
            low, high = final.excess_interval(name, control, 2 * ALPHA)
            lower, upper = (final.beyond(name, control, share) for share in (-margin, margin))
            p_within = max(lower.p_positive(), upper.p_negative())
            if abs(excess) < margin:
                verdict, needed, alpha = (
                    "equivalent" if p_within < ALPHA else "undecided",
                    [lower, upper],
                    ALPHA,
                )
            else:
                verdict, needed, alpha = _direction(excess, p), [gap], ALPHA / 2 / len(gaps)
            rows[name] = {
                "excess": excess,
                "low": low,
                "high": high,
                "p_equivalent": p_within,
                "p_different": p,
                "verdict": verdict,
                **self._to_settle(verdict, needed, [name, control], alpha),
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("learner")

    def waste(self, control: str) -> pd.DataFrame:
        """What a run takes beyond the control's, once the blocks are allowed for."""

        def beyond(response: str) -> pd.Series:
            means = Means(self._runs, response, self._blocks)
            return self._horizon * pd.Series({name: means[name] - means[control] for name in self.names})

        minutes = beyond("seconds") / 60 if self._runs["seconds"].notna().all() else np.nan
        return pd.DataFrame({"wasted_decisions": beyond("decisions"), "wasted_minutes": minutes})

    def _others(self, control: str) -> list[str]:
        return [name for name in self.names if name != control]

    def _differences(self, contrasts: Mapping[str, Mapping[str, float]], index: str) -> pd.DataFrame:
        """Holm's p-values, and Bonferroni's intervals, which hold all at once."""
        estimates = {name: self._means.contrast(contrast) for name, contrast in contrasts.items()}
        adjusted = holm([estimate.p_nonzero() for estimate in estimates.values()])
        alpha, rows = ALPHA / len(contrasts), {}
        for (name, estimate), p in zip(estimates.items(), adjusted, strict=True):
            (low, high), verdict = estimate.interval(alpha), _direction(estimate.value, p)
            rows[name] = {"difference": estimate.value, "low": low, "high": high, "p": p, "verdict": verdict}
            rows[name] |= self._to_settle(verdict, [estimate], list(contrasts[name]), alpha / 2)
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(index)

    def _to_settle(
        self, verdict: str, estimates: list[Estimate], learners: list[str], alpha: float
    ) -> dict[str, float]:
        """The runs to add to each of the learners, and the robot hours that all of them would take."""
        if verdict != "undecided":
            return {"more_runs": np.nan, "more_robot_hours": np.nan}
        runs = min(self._counts[name] for name in learners)
        more = np.max([estimate.more_runs(runs, alpha) for estimate in estimates])
        return {
            "more_runs": more,
            "more_robot_hours": more * sum(self._hours_a_run[name] for name in learners),
        }


def _direction(difference: float, p: float) -> str:
    return "undecided" if p >= ALPHA else "better" if difference < 0 else "worse"
