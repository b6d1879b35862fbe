"""Analyses of variance on a tidy table. Factors are always categories, and every result is a DataFrame."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from analysis.statistics.linear import DesignError, LinearModel, Term, f_ratio, f_tail

ALPHA = 0.05
MAX_TUKEY_LEVELS = 30
MAX_WITHIN_LEVELS = 200
MAX_SHAPIRO_VALUES = 5000  # beyond this SciPy does not vouch for the p-value


def anova(
    table: pd.DataFrame,
    response: str,
    factors: str | Sequence[str],
    *,
    ss_type: int = 2,
    blocks: Sequence[str] = (),
) -> pd.DataFrame:
    """One-way or factorial ANOVA, a row for each term. `blocks` enter without interactions.

    `p` is the textbook's. `p_robust` lets each cell have a variance of its own.
    """
    model = _fit(table, response, _listed(factors), blocks)
    return _table(model, {":".join(term): term for term in model.terms}, ss_type)


def mixed_anova(
    table: pd.DataFrame,
    response: str,
    between: str | Sequence[str],
    within: str,
    subject: str,
    *,
    ss_type: int = 2,
    blocks: Sequence[str] = (),
) -> pd.DataFrame:
    """ANOVA with each subject measured once at every level of `within`.

    `p` has the Greenhouse–Geisser correction: both degrees of freedom are multiplied by `epsilon`.
    """
    between = _listed(between)
    values = _centred(table, response, [*between, *blocks, within, subject])
    wide = _by_subject(table.assign(**{response: values}), response, [*between, *blocks, subject], within)
    labels, levels = wide.index.to_frame(index=False), wide.shape[1]
    # The first of these orthonormal axes measures a subject's level, and the others its changes.
    axes = np.linalg.qr(np.ones((levels, 1)), mode="complete").Q
    level = LinearModel(wide.to_numpy() @ axes[:, :1], labels, between, blocks)
    change = LinearModel(level.denoised(wide.to_numpy() @ axes[:, 1:]), labels, between, blocks)
    return pd.concat(
        [
            _table(level, {":".join(term): term for term in level.terms}, ss_type).assign(epsilon=1.0),
            _table(
                change, {":".join([*t, within]): t for t in [(), *change.terms]}, ss_type, _epsilon(change)
            ),
        ]
    )


def welch_anova(table: pd.DataFrame, response: str, factor: str) -> pd.DataFrame:
    """Welch's one-way ANOVA, which does not assume equal variances."""
    groups = _groups(table, response, factor)
    if (single := groups["count"] < 2).any():
        raise DesignError(f"Welch's test needs two values a level, and {single.idxmax()} has one")
    f, df_error = welch_f(*groups[["count", "mean", "var"]].to_numpy().T)
    df = len(groups) - 1
    row = {"F": float(f), "df": df, "df_error": float(df_error), "p": f_tail(float(f), df, float(df_error))}
    return pd.DataFrame([row], pd.Index([factor], name="term"))


def welch_f(counts: np.ndarray, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Welch's F and its error degrees of freedom, over the last axis. No spread is taken as a tiny one."""
    k = len(counts)
    weights = counts / np.maximum(variances, 1e-12 * np.square(means).max() + 1e-100)
    shares = weights / weights.sum(axis=-1, keepdims=True)
    between = (weights * (means - (shares * means).sum(axis=-1, keepdims=True)) ** 2).sum(axis=-1) / (k - 1)
    doubt = ((1 - shares) ** 2 / (counts - 1)).sum(axis=-1) / (k * k - 1)
    return between / (1 + 2 * (k - 2) * doubt), 1 / (3 * doubt)


def tukey(table: pd.DataFrame, response: str, factor: str) -> pd.DataFrame:
    """Tukey's test of all pairs of levels, with simultaneous 95% intervals. It assumes equal variances."""
    from scipy.stats import studentized_range

    model, groups = _fit(table, response, [factor]), _groups(table, response, factor)
    if len(groups) > MAX_TUKEY_LEVELS:
        raise DesignError(f"Tukey's test takes at most {MAX_TUKEY_LEVELS} levels")
    ranges = studentized_range(len(groups), model.df_error)
    critical, rows = ranges.isf(ALPHA), {}
    for earlier, later in combinations(groups.index, 2):
        difference = float(model.denoised(groups["mean"][later] - groups["mean"][earlier]))
        error = np.sqrt(model.sum_sq_error / model.df_error * (1 / groups["count"][[earlier, later]]).mean())
        rows[f"{later} - {earlier}"] = {
            "difference": difference,
            "low": difference - critical * error,
            "high": difference + critical * error,
            "p": ranges.sf(f_ratio(abs(difference), error)),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("pair")


def assumptions(
    table: pd.DataFrame, response: str, factors: str | Sequence[str], *, blocks: Sequence[str] = ()
) -> pd.DataFrame:
    """Checks of what the textbook p-value assumes. A check that cannot be made has no row."""
    from scipy.stats import levene, shapiro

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


def _epsilon(model: LinearModel) -> float:
    products = model.residuals.T @ model.residuals
    return float(products.trace() ** 2 / (len(products) * (products**2).sum())) if products.any() else 1.0


def _by_subject(table: pd.DataFrame, response: str, keys: list[str], within: str) -> pd.DataFrame:
    """A row for each subject. Its between-subject labels are part of its name, so numbers may restart."""
    if not 2 <= (levels := table[within].nunique()) <= MAX_WITHIN_LEVELS:
        raise DesignError(f"{within} needs 2 to {MAX_WITHIN_LEVELS} levels, and has {levels}")
    cells = table.groupby([*keys, within], observed=True, sort=False)[response]
    counts = cells.size().unstack(fill_value=0)
    if len(wrong := np.argwhere(counts.to_numpy() != 1)):
        row, column = wrong[0]
        who = ", ".join(f"{key}={label}" for key, label in zip(keys, counts.index[row], strict=True))
        where = f"{within}={counts.columns[column]}"
        raise DesignError(f"{who} has {counts.iat[row, column]} values at {where}, and needs exactly one")
    return cells.first().unstack()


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
