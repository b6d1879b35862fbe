"""Analyses of variance on a tidy table. Factors are always categories, and every result is a DataFrame."""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from math import prod

import numpy as np
import pandas as pd
lazy from scipy.stats import levene, shapiro
lazy from statsmodels.stats.multicomp import pairwise_tukeyhsd
lazy from statsmodels.stats.oneway import anova_generic

from analysis.reading.labels import listing
from analysis.statistics.linear import DesignError, LinearModel, Term, f_ratio, f_tail

ALPHA = 0.05
MAX_TUKEY_LEVELS = 30
MAX_WITHIN_LEVELS = 200
MAX_NAMED_SUBJECTS = 100
MAX_SHAPIRO_VALUES = 5000  # beyond this SciPy does not vouch for the p-value


def anova(
    table: pd.DataFrame,
    response: str,
    factors: str | Sequence[str],
    *,
    ss_type: int = 2,
    blocks: Sequence[str] = (),
) -> pd.DataFrame:
    """One-way or factorial ANOVA, with a row for each term.

    Args:
        table: A row for each observation.
        response: The column of numbers to explain.
        factors: The columns of labels, which are crossed.
        ss_type: 2 or 3, the type of the sums of squares.
        blocks: Columns of labels that enter without interactions.

    Returns:
        `sum_sq`, `df`, `df_error`, `F`, the textbook's `p`, `partial_eta_sq` and `partial_omega_sq`.
        `p_robust` lets each cell have a variance of its own. The list `attrs["notes"]` names empty cells.

    Raises:
        ValueError: If a column or a value is missing.
        DesignError: If the design can test nothing, or has more than 1,000 cells.
    """
    model = _fit(table, response, _listed(factors), blocks)
    return _with_notes(_table(model, {":".join(term): term for term in model.terms}, ss_type), model)


def mixed_anova(
    table: pd.DataFrame,
    response: str,
    between: str | Sequence[str],
    within: str | Sequence[str],
    subject: str,
    *,
    ss_type: int = 2,
    blocks: Sequence[str] = (),
) -> pd.DataFrame:
    """ANOVA with each subject measured once at every combination of the `within` factors' levels.

    The column `subject` says who was measured. With `between=[]` it is a repeated-measures ANOVA. `p` has the
    Greenhouse–Geisser correction: both degrees of freedom are multiplied by `epsilon`. Subjects that lack a
    measurement are left out, and named in `attrs["notes"]`. Other arguments and errors are those of `anova`.
    """
    between, within = _listed(between) if between else [], _listed(within)
    values = _centred(table, response, [*between, *blocks, *within, subject])
    wide = _by_subject(table.assign(**{response: values}), response, [*between, *blocks, subject], within)
    wide, notes = _without_drop_outs(wide)
    labels, sizes = wide.index.to_frame(index=False), {name: table[name].nunique() for name in within}
    level = LinearModel(wide.to_numpy() @ _axes(sizes, ()), labels, between, blocks)
    tables = [_table(level, {":".join(term): term for term in level.terms}, ss_type, 1.0)]
    for changing in (term for size in range(len(within)) for term in combinations(within, size + 1)):
        change = LinearModel(
            level.denoised(wide.to_numpy() @ _axes(sizes, changing)), labels, between, blocks
        )
        terms = {":".join([*term, *changing]): term for term in [(), *change.terms]}
        tables.append(_table(change, terms, ss_type, _epsilon(change)))
    return _with_notes(pd.concat([terms for terms in tables if len(terms)]), level, notes)


def welch_anova(table: pd.DataFrame, response: str, factor: str) -> pd.DataFrame:
    """Welch's one-way ANOVA, which does not assume equal variances. No spread is taken as a tiny one.

    Gives `F`, `df`, `df_error` and `p`. Raises DesignError if a level has only one value.
    """
    groups = _groups(table, response, factor)
    if (single := groups["count"] < 2).any():
        raise DesignError(f"Welch's test needs two values a level, and {single.idxmax()} has one")
    counts, means, variances = groups[["count", "mean", "var"]].to_numpy().T
    test = anova_generic(means, np.maximum(variances, 1e-12 * np.square(means).max() + 1e-100), counts)
    row = {"F": test.statistic, "df": len(groups) - 1, "df_error": test.df_denom, "p": test.pvalue}
    return pd.DataFrame([row], pd.Index([factor], name="term"))


def tukey(table: pd.DataFrame, response: str, factor: str) -> pd.DataFrame:
    """Tukey's test of all pairs of levels, with simultaneous 95% intervals. It assumes equal variances.

    Gives each pair's `difference`, `low` and `high` in the response's units, and `p`. Raises DesignError for
    more than 30 levels.
    """
    model = _fit(table, response, [factor])
    if len(levels := model.levels[factor]) > MAX_TUKEY_LEVELS:
        raise DesignError(f"Tukey's test takes at most {MAX_TUKEY_LEVELS} levels")
    with np.errstate(divide="ignore", invalid="ignore"):  # the values may have no spread
        test = pairwise_tukeyhsd(_centred(table, response, []), model.codes[factor][model.cell], ALPHA)
    differences, (low, high) = model.denoised(test.meandiffs), test.confint.T
    pairs = pd.Index([f"{later} - {earlier}" for earlier, later in combinations(levels, 2)], name="pair")
    p = np.where(differences == 0, 1.0, test.pvalues)
    return pd.DataFrame({"difference": differences, "low": low, "high": high, "p": p}, pairs)


def assumptions(
    table: pd.DataFrame, response: str, factors: str | Sequence[str], *, blocks: Sequence[str] = ()
) -> pd.DataFrame:
    """Shapiro–Wilk's and Levene's checks of what `p` assumes. One that cannot be made has no row."""
    model = _fit(table, response, _listed(factors), blocks)
    residuals, rows = model.residuals[:, 0], {}
    if model.df_error > 1 and model.sum_sq_error > 0:
        spaced = residuals[:: -(-len(residuals) // MAX_SHAPIRO_VALUES)]
        if np.ptp(spaced) > 0:
            rows["normal residuals"] = ("Shapiro–Wilk", *shapiro(spaced / spaced.std()))
        groups = [g.to_numpy() for _, g in pd.Series(residuals).groupby(model.group[model.cell])]
        if min(map(len, groups)) > 2:
            with np.errstate(divide="ignore", invalid="ignore"):
                rows["equal variances"] = ("Levene, on medians", *levene(*groups))
    checks = pd.DataFrame.from_dict(rows, orient="index", columns=["test", "statistic", "p"])
    return checks.dropna().rename_axis("assumption")


def _table(
    model: LinearModel, terms: dict[str, Term], ss_type: int, epsilon: float | None = None
) -> pd.DataFrame:
    if ss_type not in (2, 3):
        raise ValueError(f"the type of sums of squares must be 2 or 3, not {ss_type}")
    units, columns = model.residuals.shape
    df_error, shrink, rows = model.df_error * columns, epsilon or 1.0, {}
    for name, term in terms.items():
        effect = model.effect(term, ss_type)
        if df := effect.df * columns:  # a block that only repeats another adds nothing
            f = f_ratio(effect.sum_sq / df, model.sum_sq_error / df_error)
            rows[name] = {
                "sum_sq": effect.sum_sq,
                "df": df,
                "df_error": df_error,
                "F": f,
                "p": f_tail(f, df * shrink, df_error * shrink),
                "p_robust": effect.p_robust,
                "partial_eta_sq": 1 - df_error / (df * f + df_error),
                "partial_omega_sq": 1 - units * columns / (df * max(f - 1, 0) + units * columns),
            } | ({"epsilon": epsilon} if epsilon else {})
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("term")


def _with_notes(terms: pd.DataFrame, model: LinearModel, notes: Sequence[str] = ()) -> pd.DataFrame:
    empty = listing(f"({cell})" for cell in model.empty_cells)
    if terms.empty or (empty and not terms.index.isin(model.factors).any()):
        raise DesignError(f"the effects cannot be told apart, since these cells are empty: {empty}")
    lost = [":".join(term) for term in model.terms if ":".join(term) not in terms.index]
    untested = f" That leaves no test of {listing(lost)}." if lost else ""
    terms.attrs["notes"] = [*notes, *([f"Empty cells are left out: {empty}.{untested}"] if empty else [])]
    return terms


def _axes(sizes: dict[str, int], changing: Term) -> np.ndarray:
    """Orthonormal contrasts among a subject's values: across the `changing` factors, averaging the others."""
    bases = {name: np.linalg.qr(np.ones((size, 1)), mode="complete").Q for name, size in sizes.items()}
    parts: list[np.ndarray] = [q[:, 1:] if name in changing else q[:, :1] for name, q in bases.items()]
    return reduce(np.kron, parts)


def _epsilon(model: LinearModel) -> float:
    products = model.residuals.T @ model.residuals
    return float(products.trace() ** 2 / (len(products) * (products**2).sum())) if products.any() else 1.0


def _by_subject(table: pd.DataFrame, response: str, keys: list[str], within: list[str]) -> pd.DataFrame:
    """A row for each subject. Its between-subject labels are part of its name, so numbers may restart."""
    levels = [list(table[name].unique()) for name in within]
    for name, own in zip(within, levels, strict=True):
        if len(own) < 2:
            raise DesignError(f"{name} has only one level, {own[0]!r}")
    if (cells := prod(map(len, levels))) > MAX_WITHIN_LEVELS:
        raise DesignError(f"{cells} levels within subjects are more than the limit of {MAX_WITHIN_LEVELS}")
    advice = "average them, or name the factor that tells them apart"
    for _, row in table[table.duplicated([*keys, *within])].head(1).iterrows():
        raise DesignError(f"{_named(row[keys])} has more than one value at {_named(row[within])}; {advice}")
    codes = [pd.factorize(table[name])[0] for name in within]
    cell = pd.Series(np.ravel_multi_index(codes, [*map(len, levels)]), table.index)
    wide = table[response].groupby([*(table[key] for key in keys), cell], observed=True).first().unstack()
    for empty in sorted(set(range(cells)) - set(cell))[:1]:
        where = pd.Series(pd.MultiIndex.from_product(levels)[empty], within)
        raise DesignError(f"no subject has a value at {_named(where)}")
    return wide.sort_index(axis=1)


def _without_drop_outs(wide: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    lacking = wide.isna().any(axis=1).to_numpy()
    if not lacking.any():
        return wide, []
    subjects = wide.index.to_frame(index=False)[lacking]
    names = [
        f"{_named(row.tail(1), ' ')} ({_named(row.head(-1))})".removesuffix(" ()")
        for _, row in subjects.head(MAX_NAMED_SUBJECTS).iterrows()
    ]
    more = f" and {len(subjects) - len(names)} more" if len(subjects) > len(names) else ""
    if len(wide) - len(subjects) < 2:
        raise DesignError(f"fewer than two subjects have every measurement; not {', '.join(names)}{more}")
    return wide[~lacking], [f"Left out, for lacking a measurement: {', '.join(names)}{more}."]


def _named(labels: pd.Series, between: str = "=") -> str:
    return ", ".join(f"{name}{between}{label}" for name, label in labels.items())


def _groups(table: pd.DataFrame, response: str, factor: str) -> pd.DataFrame:
    values = pd.Series(_centred(table, response, [factor]))
    groups = values.groupby(table[factor].to_numpy(), sort=False).agg(["count", "mean", "var"])
    if len(groups) < 2:
        raise DesignError(f"{factor} has only one level")
    return groups


def _fit(table: pd.DataFrame, response: str, factors: list[str], blocks: Sequence[str] = ()) -> LinearModel:
    return LinearModel(_centred(table, response, [*factors, *blocks]), table, factors, blocks)


def _centred(table: pd.DataFrame, response: str, labels: Sequence[str]) -> np.ndarray:
    """The response less a typical value, which keeps the digits of values such as 1000000000000.4."""
    names = [response, *labels]
    for name in names:
        if name not in table:
            raise ValueError(f"no column named {name!r}; the table has: {', '.join(map(str, table))}")
        if names.count(name) > 1:
            raise ValueError(f"the column {name!r} is given more than one part to play")
        if (missing := table[name].isna()).any():
            raise ValueError(f"{name} is missing in row {missing.idxmax()}")
    values = table[response].to_numpy(dtype=float)
    if not len(values) or not np.isfinite(values).all():
        raise ValueError(f"{response} must hold finite numbers")
    return values - np.median(values)


def _listed(names: str | Sequence[str]) -> list[str]:
    if not names:
        raise ValueError("name at least one factor")
    return [names] if isinstance(names, str) else list(names)
