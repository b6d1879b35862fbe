"""The verdict of an analysis, in plain sentences."""

import math

import pandas as pd

from analysis.reading.runs import listing
from analysis.statistics.variance import ALPHA
from analysis.study import Analysis

FEW = 3  # more learners than this are spoken of together


def verdict(analysis: Analysis) -> list[str]:
    if analysis.pairs.empty:
        return _description(analysis)
    levels = [*_equivalence(analysis), *_unseen_failures(analysis)]
    return [*_any_difference(analysis), _leader(analysis), *_families(analysis), *levels]


def format_p(p: float) -> str:
    """Two digits, and never rounded up across the 5% line."""
    return "< 0.0001" if p < 0.0001 else "0.049" if 0.049 < p < ALPHA else f"{p:.2g}"


def _p(p: float) -> str:
    text = format_p(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def _description(analysis: Analysis) -> list[str]:
    ranked = analysis.learners.sort_values("decisions", kind="stable")["decisions"]
    levels = listing(f"{name} {decisions:.1f}" for name, decisions in ranked.items())
    return [f"Mean decisions a trial: {levels}.", "This describes what happened, and tests no difference."]


def _any_difference(analysis: Analysis) -> list[str]:
    table = analysis.blocked if analysis.blocks else analysis.one_way
    if table.empty:
        return []
    effect = table.loc["learner"]
    if effect.F == 0:
        return ["The learners take the same number of decisions on average."]
    allowing = f", allowing for {listing(analysis.blocks)}" if analysis.blocks else ""
    test = f"ANOVA of runs{allowing}, robust {_p(effect.p_robust)}"
    if effect.p_robust < ALPHA:
        return [f"The learners differ in the decisions that they take ({test})."]
    return [f"The learners as a whole show no clear difference ({test}), which does not make them equal."]


def _leader(analysis: Analysis) -> str:
    """Among those that learn, if there are two: the control's turn comes later."""
    pairs = analysis.pairs.reset_index()
    among = pairs[(pairs["first"] != analysis.control) & (pairs["second"] != analysis.control)]
    aside = f" ({analysis.control} aside)" if 0 < len(among) < len(pairs) else ""
    pairs = among if len(among) else pairs
    best = pairs["first"].iloc[0]
    rivals = pairs[pairs["first"] == best]
    level = f"{analysis.learners['decisions'][best]:.1f} a trial"
    if analysis.blocks:  # its plain mean need not be the least
        level = f"allowing for {listing(analysis.blocks)}"
    close = rivals["second"][rivals["verdict"] == "undecided"]
    whom = listing(close) if len(close) <= FEW else f"{len(close)} of the others"
    lead = f"its lead over {whom} may be chance" if len(close) else "its lead is more than chance"
    if rivals["difference"].iloc[0] == 0:
        return f"{best} and {rivals['second'].iloc[0]} tie for the fewest decisions{aside}, {level}."
    return (
        f"Over all trials, {best} took the fewest decisions{aside}, {level}; {lead}.{_waste(analysis, best)}"
    )


def _waste(analysis: Analysis, name: str) -> str:
    if analysis.control in (None, name):
        return ""
    row = analysis.learners.loc[name]
    costs = [_more(row.wasted_decisions, "decisions", 0)]
    if pd.notna(row.wasted_minutes):
        costs.append(_more(row.wasted_minutes, "robot minutes", 1))
    return f" A run of it took {listing(costs)} than one of {analysis.control}."


def _more(amount: float, unit: str, digits: int) -> str:
    return f"{abs(amount):,.{digits}f} {'fewer' if amount < 0 else 'more'} {unit}"


def _families(analysis: Analysis) -> list[str]:
    if analysis.families.empty:
        return []
    row = analysis.families.iloc[0]
    size = _more(row.difference, "decisions a trial", 1)
    evidence = f"95% interval of the difference {row.low:+z.1f} to {row.high:+z.1f}, {_p(row.p)}"
    if row.verdict == "undecided":
        return [f"Model-based against model-free is undecided: {size} ({evidence}).{_to_settle(row)}"]
    claim = "beat" if row.verdict == "better" else "lose to"
    return [f"The model-based learners {claim} the model-free ones, taking {size} ({evidence})."]


def _equivalence(analysis: Analysis) -> list[str]:
    if analysis.equivalence.empty:
        return []
    table, control, margin = analysis.equivalence.sort_values("excess"), analysis.control, analysis.margin
    claims = {
        "better": f"better than {control}",
        "equivalent": f"equivalent to {control}, to within {margin * 100:g}%",
        "no worse": f"at most {margin * 100:g}% worse than {control}, and perhaps better",
        "undecided": f"undecided against {control}, at a margin of {margin * 100:g}%",
        "worse": f"worse than {control}",
    }
    words = table["verdict"].mask((table["verdict"] == "undecided") & (table["high"] < margin), "no worse")
    when = f"Over the last {analysis.last} trials" if analysis.last > 1 else "In the last trial"
    return [f"{when}, {_claim(table[words == word], claims[word])}" for word in claims if word in words.array]


def _claim(rows: pd.DataFrame, claim: str) -> str:
    if len(rows) > 1:
        names = listing(f"{name} ({excess:+z.0%})" for name, excess in rows["excess"].items())
        return f"{names} are {claim}.{_soonest_settled(rows)}"
    row = rows.iloc[0]
    high = f"to {row.high:+z.1%}" if math.isfinite(row.high) else "upwards"
    size = f"{row.excess:+z.1%} decisions (90% interval {row.low:+z.1%} {high})"
    return f"{row.name} is {claim}: {size}.{_to_settle(row) if row.verdict == 'undecided' else ''}"


def _unseen_failures(analysis: Analysis) -> list[str]:
    """No test can allow for a kind of run that the study never met, so good news comes with its limit."""
    table = analysis.equivalence
    if table.empty or not (good := (table["high"] < analysis.margin) | (table["verdict"] == "better")).any():
        return []
    runs = analysis.learners["runs"][table.index[good]].min()
    unseen = 1 - ALPHA ** (1 / runs)  # the exact upper bound on the chance of what has never happened
    if unseen < ALPHA:
        return []
    return [f"A caution: {runs} runs can miss a failure that spoils up to {unseen:.0%} of all runs."]


def _soonest_settled(rows: pd.DataFrame) -> str:
    if rows["more_runs"].isna().all():
        return ""
    name = rows["more_runs"].idxmin()
    return _to_settle(rows.loc[name], str(name))


def _to_settle(row: pd.Series, what: str = "it") -> str:
    if pd.isna(row.more_runs):
        return " If the truth is as estimated, no practical number of runs would settle it."
    hours = (
        ""
        if pd.isna(row.more_robot_hours)
        else f" ({row.more_robot_hours:,.{int(row.more_robot_hours < 10)}f} robot hours in all)"
    )
    runs = "1 more run" if row.more_runs == 1 else f"{row.more_runs:,.0f} more runs"
    return f" About {runs} of each{hours} would probably settle {what}."
