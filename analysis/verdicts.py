"""The verdict of an analysis, in plain sentences. A claim holds at any look, unless it says otherwise."""

import math

import pandas as pd

from analysis.reading.labels import listing
from analysis.statistics.variance import ALPHA
from analysis.study import Analysis

FEW = 3  # more learners than this are spoken of together
GOOD_NEWS = ("better", "equivalent", "no worse")


def verdict(analysis: Analysis) -> list[str]:
    """All that the analysis shows: the leader, the planned contrast, swept factors and final levels."""
    if analysis.pairs.empty:
        return _description(analysis)
    overall = [_any_difference(analysis), _leader(analysis), *_families(analysis), *_factors(analysis)]
    return [*overall, *_levels(analysis)]


def headline(analysis: Analysis) -> list[str]:
    """At most three sentences: who led, how that learner ended beside the control, and what learning cost."""
    if analysis.pairs.empty:
        return _description(analysis)
    best, table = _rivals(analysis)["first"].iloc[0], analysis.equivalence
    factors = _factors(analysis)
    # Among conditions, the best mean only shows which is the easiest.
    first = factors.pop(0) if factors and "condition" in analysis.runs else _lead(analysis)
    if table.empty:
        return [first, *(factors or [_final_lead(analysis)])][:3]
    name = best if best in table.index else table.index[0]
    return [first, _claim(analysis, table.loc[[name]]), *(factors[:1] or _regret(analysis, name))]


def methods(analysis: Analysis) -> list[str]:
    """The tests behind the verdict, as a paper would name them."""
    if analysis.pairs.empty:
        return ["The results are descriptive, and no test was made."]
    allowing = f", allowing for {listing(analysis.blocks)}" if analysis.blocks else ""
    test = "paired t within rounds" if analysis.paired else f"Welch's t{allowing}"
    sentences = [
        f"The run was the unit of analysis. Learners were compared by {test}, with anytime-valid 95% "
        "intervals (the Bayes factor of t under a Cauchy prior, as an e-process), widened for skew by a "
        "Cornish–Fisher term and corrected by Bonferroni's method."
    ]
    if not analysis.equivalence.empty:
        sentences.append(
            f"The final level ({_when(analysis).lower()}) was compared with that of "
            f"{control_in_words(analysis)} by Fieller's interval, at a margin of {analysis.margin * 100:g}%."
        )
    if analysis.departures:
        sentences.append(
            "Final levels were compared only after a learner's first departure from the control policy, in "
            "its own trials and in control trials in which it would have departed."
        )
    return [*sentences, "The ANOVA tables treat the number of runs as fixed."]


def format_p(p: float) -> str:
    """Two digits, and never rounded up across the 5% line."""
    return "< 0.0001" if p < 0.0001 else "0.049" if 0.049 < p < ALPHA else f"{p:.2g}"


def format_shares(low: float, high: float) -> str:
    """An interval of shares in words, either end of which may be infinite."""
    return _span(low, high, f"{low:+z.1%}", f"{high:+z.1%}")


def _p(p: float) -> str:
    text = format_p(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def _number(value: float, sign: str = "") -> str:
    """With one decimal, or with two digits if it is small."""
    return f"{value:{sign}z,.1f}" if abs(value) >= 1 or value == 0 else f"{value:{sign}.2g}"


def _span(low: float, high: float, start: str, end: str) -> str:
    if math.isfinite(low):
        return f"95% interval {start} to {end}" if math.isfinite(high) else f"95% interval {start} upwards"
    return f"95% interval up to {end}" if math.isfinite(high) else "the 95% interval has no bounds"


def _amounts(low: float, high: float) -> str:
    return _span(low, high, _number(low, "+"), _number(high, "+"))


def _description(analysis: Analysis) -> list[str]:
    name = analysis.measure.name
    ranked = analysis.learners[name].sort_values(ascending=analysis.measure.cost_sign > 0, kind="stable")
    levels = listing(f"{learner} {_number(value)}" for learner, value in ranked.items())
    return [f"Mean {name} a trial: {levels}.", "This describes what happened, and tests no difference."]


def _any_difference(analysis: Analysis) -> str:
    pairs, measure = analysis.pairs, analysis.measure
    what = f"{measure.name} ({measure.direction})"
    if not (clear := (pairs["verdict"] != "undecided").sum()):
        return f"So far the runs show no clear difference in {what}, which does not make the learners equal."
    how_many = f": {clear} of the {len(pairs)} pairs are told apart" if len(pairs) > 1 else ""
    return f"The learners differ in {what}{how_many}."


def _rivals(analysis: Analysis) -> pd.DataFrame:
    """The pairs of the leader among those that learn, if there are two: the control's turn comes later."""
    pairs, controls = analysis.pairs.reset_index(), list(analysis.controls.values())
    among = pairs[~pairs["first"].isin(controls) & ~pairs["second"].isin(controls)]
    pairs = among if len(among) else pairs
    return pairs[pairs["first"] == pairs["first"].iloc[0]]


def _lead(analysis: Analysis) -> str:
    rivals, measure = _rivals(analysis), analysis.measure
    best = rivals["first"].iloc[0]
    is_aside = analysis.control in analysis.pairs.index.levels[0].union(analysis.pairs.index.levels[1])
    is_aside &= analysis.control not in (best, *rivals["second"])
    title = f"the best mean {measure.name}" + (
        f" ({control_in_words(analysis, 'the controls')} aside)" if is_aside else ""
    )
    level = f"{_number(analysis.learners[measure.name][best])} a trial"
    if analysis.blocks:  # its plain mean need not be the best
        level = f"allowing for {listing(analysis.blocks)}"
    if rivals["difference"].iloc[0] == 0:
        return f"{best} and {rivals['second'].iloc[0]} tie for {title}, {level}."
    close = rivals["second"][rivals["verdict"] != "better"]
    many = "each of the others" if len(close) == len(rivals) else f"{len(close)} of the others"
    whom = listing(close) if len(close) <= FEW else many
    lead = f"its lead over {whom} may be chance" if len(close) else "its lead is more than chance"
    return f"Over all trials, {best} had {title}, {level}; {lead}."


def _leader(analysis: Analysis) -> str:
    best = _rivals(analysis)["first"].iloc[0]
    return " ".join([_lead(analysis), *_regret(analysis, best)])


def _regret(analysis: Analysis, name: str) -> list[str]:
    row, measure = analysis.learners.loc[name], analysis.measure
    if name not in analysis.controls or f"wasted_{measure.name}" not in row:
        return []
    costs = [_more(measure.cost_sign * row[f"wasted_{measure.name}"], measure.name)]
    if abs(row.wasted_minutes) >= 0.01:  # the periods of an endless task differ only by their rounding
        costs.append(_more(row.wasted_minutes, "robot minutes"))
    return [f"A run of {name} came to {listing(costs)} than one of {analysis.controls[name]}."]


def _more(amount: float, unit: str) -> str:
    less = "fewer" if unit.split()[-1].endswith("s") and not unit.endswith("ss") else "less"
    return f"{_number(abs(amount))} {less if amount < 0 else 'more'} {unit}"


def _families(analysis: Analysis) -> list[str]:
    if analysis.families.empty:
        return []
    row, families = analysis.families.iloc[0], analysis.runs.groupby("family")["algorithm"].unique()
    based, free = (f"{family} ({listing(families[family])})" for family in ("model-based", "model-free"))
    size = (
        f"{_more(row.difference, analysis.measure.name)} a trial ({_amounts(row.low, row.high)}, {_p(row.p)})"
    )
    if row.verdict == "undecided":
        return [f"M{based[1:]} against {free} is undecided: {size}.{_to_settle(row)}"]
    return [f"M{based[1:]} {'beats' if row.verdict == 'better' else 'loses to'} {free}, with {size}."]


def _factors(analysis: Analysis) -> list[str]:
    """The clearest first, and those of the control alone last."""
    if analysis.marginal_means.empty:
        return []
    tables = {key: rows.droplevel([0, 1]) for key, rows in analysis.marginal_means.groupby(level=[0, 1])}
    p_anova = analysis.factorial["p_robust"].groupby(level=[0, 1]).max()
    controls = set(analysis.runs["algorithm"][analysis.runs["learner"].isin(analysis.controls.values())])
    order = sorted(tables, key=lambda key: (key[0] in controls, tables[key]["p"].min(), p_anova[key]))
    return [f"For {key[0]}, {_factor(analysis, key[1], tables[key], p_anova[key])}" for key in order]


def _factor(analysis: Analysis, factor: str, table: pd.DataFrame, p_anova: float) -> str:
    means = listing(f"{_number(mean)} at {level}" for level, mean in table["mean"].items())
    means = f"mean {analysis.measure.name} {means}"
    if len(worse := table[table["verdict"] == "worse"]):
        gaps = listing(
            f"{level} ({_number(gap, '+')}, {_amounts(low, high)})"
            for level, gap, low, high in worse.filter(like="difference").itertuples()
        )
        return f"{factor} matters: {means}; {table.index[0]} beats {gaps}."
    if p_anova < ALPHA:
        return (
            f"{factor} matters by the ANOVA ({_p(p_anova)}), which holds only if the number of runs was "
            f"fixed beforehand: {means}."
        )
    return f"these runs are too few to show whether {factor} matters: {means}."


def _levels(analysis: Analysis) -> list[str]:
    if (table := analysis.equivalence).empty:
        return [_final_lead(analysis)]
    table = table.sort_values("excess", ascending=analysis.measure.cost_sign > 0)
    groups = (table[table["verdict"] == word] for word in (*GOOD_NEWS, "undecided", "worse"))
    return [_claim(analysis, rows) + _soonest_settled(rows) for rows in groups if len(rows)]


def _final_lead(analysis: Analysis) -> str:
    """Where there is no control to match, the best final level stands beside the next."""
    (best, second), row = next(analysis.final_pairs.iterrows())
    size = f"{_more(row.difference, analysis.measure.name)} a trial ({_amounts(row.low, row.high)})"
    if row.verdict == "undecided":
        return f"{_when(analysis)}, {best} against {second} is undecided: {size}.{_to_settle(row)}"
    return f"{_when(analysis)}, {best} is better than {second}, with {size}."


def _claim(analysis: Analysis, rows: pd.DataFrame) -> str:
    """No test can allow for a kind of run that the study never met, so good news is of the typical run."""
    control, margin = control_in_words(analysis), f"{analysis.margin * 100:g}%"
    word, unseen = rows["verdict"].iloc[0], rows["unseen"].max()
    claim = {
        "better": f"better than {control}",
        "equivalent": f"equivalent to {control}, to within {margin}",
        "no worse": f"no worse than {control}, to within {margin}",
        "undecided": f"undecided against {control}, at a margin of {margin}",
        "worse": f"worse than {control}",
    }[word]
    if len(rows) > 1:
        who, size = listing(f"{name} ({excess:+z.0%})" for name, excess in rows["excess"].items()), ""
    else:
        row = rows.iloc[0]
        who, size = (
            str(row.name),
            f": {row.excess:+z.1%} {analysis.measure.name} ({format_shares(row.low, row.high)})",
        )
    if word not in GOOD_NEWS:
        return f"{_when(analysis)}, {who} {'are' if len(rows) > 1 else 'is'} {claim}{size}."
    bound = f"a fault that strikes up to {math.ceil(100 * unseen)}% of runs could have gone unseen"
    return f"{_when(analysis)}, a typical run of {who} is {claim}{size}; {bound}."


def control_in_words(analysis: Analysis, several: str = "the control under the same conditions") -> str:
    """The control's name, or `several` if each condition has its own."""
    return several if len(set(analysis.controls.values())) > 1 else str(analysis.control)


def _when(analysis: Analysis) -> str:
    return f"Over the last {analysis.last} trials" if analysis.last > 1 else "In the last trial"


def _soonest_settled(rows: pd.DataFrame) -> str:
    if rows["verdict"].iloc[0] != "undecided":
        return ""
    if len(rows) == 1 or rows["more_runs"].isna().all():
        return _to_settle(rows.iloc[0], "it" if len(rows) == 1 else "any")
    name = rows["more_runs"].idxmin()
    return _to_settle(rows.loc[name], str(name))


def _to_settle(row: pd.Series, what: str = "it") -> str:
    if pd.isna(row.more_runs):
        return f" If the truth is as estimated, no practical number of runs would settle {what}."
    hours = row.more_robot_hours
    cost = "" if pd.isna(hours) else f" ({hours:,.{int(hours < 10)}f} robot hours in all)"
    runs = "1 more run" if row.more_runs == 1 else f"{row.more_runs:,.0f} more runs"
    return f" About {runs} of each{cost} would probably settle {what}."
