"""The whole analysis of a study: which runs enter which test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields

import pandas as pd

from analysis.reading.runs import Runs, listing
from analysis.reading.trials import SETTING
from analysis.statistics import permutation
from analysis.statistics.comparisons import Comparisons
from analysis.statistics.describe import curve_table, learner_table
from analysis.statistics.linear import DesignError, LinearModel
from analysis.statistics.variance import anova, assumptions, mixed_anova, welch_anova

CONTROL = "handcrafted"
MARGIN = 0.1
TRIAL_BLOCKS = 10
MANY_TIME_OUTS = 0.2  # as a share of a learner's trials


@dataclass
class Analysis:
    """The results, as DataFrames. That of a test that could not be made is empty; `notes` say why."""

    trials: int  # of each run
    last: int
    margin: float
    control: str | None
    blocks: list[str]
    notes: list[str]
    runs: pd.DataFrame
    learners: pd.DataFrame
    curves: pd.DataFrame
    one_way: pd.DataFrame = field(default_factory=pd.DataFrame)
    blocked: pd.DataFrame = field(default_factory=pd.DataFrame)
    welch: pd.DataFrame = field(default_factory=pd.DataFrame)
    factorial: pd.DataFrame = field(default_factory=pd.DataFrame)
    mixed: pd.DataFrame = field(default_factory=pd.DataFrame)
    whole_curves: pd.DataFrame = field(default_factory=pd.DataFrame)
    assumptions: pd.DataFrame = field(default_factory=pd.DataFrame)
    families: pd.DataFrame = field(default_factory=pd.DataFrame)
    against_control: pd.DataFrame = field(default_factory=pd.DataFrame)
    pairs: pd.DataFrame = field(default_factory=pd.DataFrame)
    equivalence: pd.DataFrame = field(default_factory=pd.DataFrame)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.type is pd.DataFrame}


def analyze(
    trials: pd.DataFrame,
    *,
    control: str | None = None,
    margin: float = MARGIN,
    blocks: Sequence[str] = (),
    families: Mapping[str, str] | None = None,
    horizon: int | None = None,
    last: int | None = None,
) -> Analysis:
    """Compare the learners in a table with the columns `learner`, `run`, `trial` and `decisions`.

    `control` is the learner to match, by default `handcrafted`; `margin` is the share of its level that
    counts as no difference, over the `last` trials of the first `horizon`. `blocks` are columns such as the
    robot or the day, by default the source. `families` maps learners to `model-based` or `model-free`.
    """
    if not 0 < margin < 1:
        raise ValueError(f"margin must be a share between 0 and 1, such as 0.1 for 10%, not {margin}")
    runs = Runs(trials, blocks, horizon, last)
    table = runs.table
    for name, family in (families or {}).items():
        table.loc[table["learner"].isin(_find(table, name)), "family"] = family
    control = _control(table, control)
    described = table, learner_table(runs, control, margin), curve_table(runs)
    result = Analysis(runs.horizon, runs.last, margin, control, list(blocks), runs.notes, *described)
    result.notes += _time_outs(table, runs.horizon)
    if alike := [name for name in blocks if table[name].nunique() == 1]:
        result.notes.append(f"All runs have the same {listing(alike)}, so that block changes nothing.")

    complete = table[table["complete"]]
    repeated = complete[complete.duplicated("learner", keep=False)]
    if reason := _why_untested(complete, repeated):
        result.notes.append(reason)
    if repeated["learner"].nunique() < 2:
        return result
    contenders = _contenders(repeated)
    compared = repeated if contenders.empty else contenders
    result.blocks = result.blocks or _sources_as_blocks(compared, result.notes)
    if not contenders.empty:
        result.one_way = anova(_contenders(complete), "decisions", "learner")
        _test_variance(result, contenders, runs)
    # A block adds the same to every learner, which is far from true of a policy that acts at random.
    _compare(result, Comparisons(compared if result.blocks else repeated, result.blocks, runs.horizon))
    return result


def _contenders(table: pd.DataFrame) -> pd.DataFrame:
    """The runs without the random policy's, which would make any ANOVA significant; or none, if too few."""
    contenders = table[~_named(table, "random")]
    return contenders if contenders["learner"].nunique() > 1 else contenders.head(0)


def _test_variance(result: Analysis, table: pd.DataFrame, runs: Runs) -> None:
    blocks = result.blocks
    if blocks:
        result.blocked = anova(table, "decisions", "learner", blocks=blocks)
    result.assumptions = assumptions(table, "decisions", "learner", blocks=blocks)
    result.factorial = _factorials(table, runs.settings, blocks, result.notes)

    learners = pd.factorize(table["learner"])[0]
    strata = table.groupby(blocks or "complete").ngroup().to_numpy()
    p = permutation.welch_p(table["decisions"].to_numpy(), learners, strata)
    result.welch = welch_anova(table, "decisions", "learner").rename(columns={"p": "p_from_f"}).assign(p=p)

    # Where aborted trials empty a whole block of a run, its neighbour stands in.
    curves = runs.binned(TRIAL_BLOCKS).unstack().loc[table.index].ffill(axis=1).bfill(axis=1)
    p = permutation.curves_p(curves.to_numpy(), learners, strata)
    result.whole_curves = pd.DataFrame({"p": p}, pd.Index(["learner"], name="term"))
    if curves.shape[1] > 1:
        long = curves.stack().rename_axis(["unit", "trials"]).rename("decisions").reset_index()
        long = long.join(table[["learner", *blocks]].astype("category"), on="unit")
        result.mixed = mixed_anova(long, "decisions", "learner", "trials", "unit", blocks=blocks)


def _compare(result: Analysis, comparisons: Comparisons) -> None:
    result.families, result.pairs = comparisons.families(), comparisons.pairs()
    if result.control in comparisons.names:
        result.against_control = comparisons.against(result.control)
        result.equivalence = comparisons.equivalence(result.control, result.margin)
        if result.blocks:
            waste = comparisons.waste(result.control)
            result.learners.loc[waste.index, waste.columns] = waste


def _factorials(
    table: pd.DataFrame, settings: list[str], blocks: list[str], notes: list[str]
) -> pd.DataFrame:
    """One ANOVA for each set of algorithms that share their swept settings. The others stand outside."""
    sweeps: dict[tuple[str, ...], list[pd.DataFrame]] = {}
    for _, part in table.groupby(["algorithm", *(table[name] != "" for name in settings)], sort=False):
        if swept := tuple(name for name in settings if part[name].nunique() > 1):
            sweeps.setdefault(swept, []).append(part)
    tables: dict[str, pd.DataFrame] = {}
    for swept, parts in sweeps.items():
        runs = pd.concat(parts)
        algorithms = runs["algorithm"].unique()
        factors = ["algorithm", *swept] if len(algorithms) > 1 else swept
        try:
            terms = anova(runs, "decisions", factors, blocks=blocks)
            tables[listing(algorithms)] = pd.concat([tables.get(listing(algorithms)), terms])
        except DesignError as error:
            notes.append(f"No factorial ANOVA for {listing(algorithms)}: {str(error).replace(SETTING, '')}.")
    if not tables:
        return pd.DataFrame()
    return pd.concat(tables, names=["among"]).rename(
        index=lambda term: term.replace(SETTING, ""), level="term"
    )


def _named(table: pd.DataFrame, name: str) -> pd.Series:
    return (table["learner"].str.casefold() == name.casefold()) | (
        table["algorithm"].str.casefold() == name.casefold()
    )


def _find(table: pd.DataFrame, name: str) -> list[str]:
    if not (found := list(table["learner"][_named(table, name)].unique())):
        raise ValueError(f"no learner is named {name!r}; there are {listing(table['learner'].unique())}")
    return found


def _control(table: pd.DataFrame, asked: str | None) -> str | None:
    if asked is None and not _named(table, CONTROL).any():
        return None
    found = _find(table, name := asked or CONTROL)
    return name if name in found else found[0]


def _sources_as_blocks(table: pd.DataFrame, notes: list[str]) -> list[str]:
    """A robot and a simulator differ, and that must not pass for a difference between learners."""
    if table["source"].nunique() < 2:
        return []
    try:
        LinearModel(table["decisions"].to_numpy(), table, ["learner"], ["source"])
    except DesignError:
        notes.append(
            "The sources share too few learners to be blocks: a difference may be one between sources."
        )
        return []
    return ["source"]


def _time_outs(table: pd.DataFrame, horizon: int) -> list[str]:
    """Learners that always run into the limit would pass for equals."""
    table = table.assign(trials=table["trials"].clip(upper=horizon))[~_named(table, "random")]
    totals = table.groupby("learner", sort=False)[["timeouts", "trials"]].sum()
    shares = totals["timeouts"] / totals["trials"]
    names = listing(
        f"{name} ({share:.0%} of trials)" for name, share in shares[shares > MANY_TIME_OUTS].items()
    )
    return [f"Time-outs count at their limit, which flatters {names}."] if names else []


def _why_untested(complete: pd.DataFrame, repeated: pd.DataFrame) -> str | None:
    if complete["learner"].nunique() < 2:
        return "There is only one learner with a complete run, so there is nothing to compare."
    if repeated["learner"].nunique() < 2:
        return (
            "No test is possible with one run a learner: the trials of a run share its luck, so only "
            "repeated runs show how much of a difference is chance. Two runs each are the least, and five a "
            "good start."
        )
    if len(single := complete["learner"].drop(repeated.index)):
        return f"With only one run, {listing(single)} cannot be compared with any other learner."
    return None
