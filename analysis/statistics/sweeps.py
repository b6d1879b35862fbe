"""What each swept setting does: a factorial ANOVA, and marginal means with a verdict on each level."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from analysis.reading.labels import listing
from analysis.reading.measure import VALUE
from analysis.reading.runs import Runs
from analysis.reading.trials import SETTING
from analysis.statistics.comparisons import Comparisons
from analysis.statistics.describe import possible
from analysis.statistics.linear import DesignError
from analysis.statistics.variance import anova


class Sweep(NamedTuple):
    """The runs of the algorithms that share their swept settings."""

    among: str
    factors: list[str]
    runs: pd.DataFrame
    terms: pd.DataFrame  # its ANOVA


def sweeps(
    table: pd.DataFrame, settings: list[str], blocks: Sequence[str], notes: list[str]
) -> Iterator[Sweep]:
    """The sweeps in a table of runs. One that cannot be analysed is explained in `notes`."""
    sharing: dict[tuple[str, ...], list[pd.DataFrame]] = {}
    for _, part in table.groupby(["algorithm", *(table[name] != "" for name in settings)], sort=False):
        if swept := tuple(name for name in settings if part[name].nunique() > 1):
            sharing.setdefault(swept, []).append(part)
    for swept, parts in sharing.items():
        runs = pd.concat(parts)
        among = listing(algorithms := runs["algorithm"].unique())
        factors = ["algorithm"] * (len(algorithms) > 1) + list(swept)
        try:
            terms = anova(runs, VALUE, factors, blocks=blocks)
        except DesignError as error:
            notes.append(f"No factorial ANOVA for {among}: {_plain(str(error))}.")
        else:
            if gaps := terms.attrs.get("notes"):
                notes += [f"Among {among}: {_plain(note)}" for note in gaps]
            yield Sweep(among, factors, runs, terms.rename(index=_plain))


def factorial_table(found: Sequence[Sweep]) -> pd.DataFrame:
    """The ANOVAs of all the sweeps."""
    return pd.concat([each.terms for each in found], keys=[each.among for each in found], names=["among"])


def marginal_means(found: Sequence[Sweep], comparisons: Comparisons, runs: Runs) -> pd.DataFrame:
    """Each level's mean over the other factors, best first, and how far it is from that best level.

    The best is chosen by the data, so the differences are corrected for all pairs of levels of all factors.
    A sweep with an empty cell has none, as its levels would be averaged over unlike things.
    """
    weights = {
        (sweep.among, _plain(factor)): {
            level: dict.fromkeys(names, 1 / len(names))
            for level, names in sweep.runs.groupby(factor, sort=False)["learner"].unique().items()
        }
        for sweep in found
        if sweep.runs.groupby(sweep.factors).ngroups == sweep.runs[sweep.factors].nunique().prod()
        for factor in sweep.factors
    }
    if not weights:
        return pd.DataFrame()
    means: dict[tuple[str, ...], tuple[float, ...]] = {}
    contrasts = {}
    for key, levels in weights.items():
        estimates = {level: comparisons.overall.contrast(each) for level, each in levels.items()}
        ranked = sorted(estimates.items(), key=lambda item: runs.measure.cost_sign * item[1].value)
        means |= {(*key, level): (estimate.value, *estimate.interval()) for level, estimate in ranked}
        for rank, ((better, _), (level, _)) in enumerate(combinations(ranked, 2)):
            is_shown = rank < len(ranked) - 1
            opposed = {name: -weight for name, weight in levels[better].items()}
            contrasts[*key, level, "" if is_shown else f"less {better}"] = levels[level] | opposed
    gaps = comparisons.differences(contrasts, comparisons.overall).xs("", level=3)
    gaps = gaps[["difference", "low", "high", "p", "verdict"]]
    table = pd.DataFrame(means.values(), pd.Index(list(means)), ["mean", "low", "high"])
    table[["low", "high"]] = possible(table[["low", "high"]], runs)
    gaps = gaps.rename(columns={"low": "difference_low", "high": "difference_high"}).reindex(table.index)
    return pd.concat([table, gaps], axis=1).rename_axis(["among", "factor", "level"])


def _plain(text: str) -> str:
    return text.replace(SETTING, "")
