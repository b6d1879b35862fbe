"""The ANOVAs, beside statsmodels and SciPy, and on the designs that they must refuse."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.oneway import anova_oneway

from analysis import DesignError, anova, assumptions, mixed_anova, tukey, welch_anova


def unbalanced(seed):
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame(itertools.product("xyz", [1, 10, 2], "pq"), columns=["a", "b", "c"])
    table = cells.loc[cells.index.repeat(rng.integers(2, 6, len(cells)))].reset_index(drop=True)
    spread = table["a"].map({"x": 1, "y": 2, "z": 5})
    return table.assign(day=rng.integers(3, size=len(table)), y=rng.normal(table["b"] % 3, spread))


def repeated(seed, subjects=6):
    table = pd.DataFrame(itertools.product("xy", range(subjects), range(4)), columns=["a", "who", "when"])
    walks = np.random.default_rng(seed).normal(size=(2 * subjects, 4)).cumsum(axis=1)
    return table.assign(y=walks.ravel())


@pytest.mark.parametrize("ss_type", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_three_factors_and_a_block_agree_with_statsmodels(seed, ss_type):
    table = unbalanced(seed)
    model = sm.OLS.from_formula("y ~ C(a, Sum) * C(b, Sum) * C(c, Sum) + C(day, Sum)", table).fit()
    theirs = sm.stats.anova_lm(model, typ=ss_type)
    theirs.index = theirs.index.str.replace(r"C\((\w+), Sum\)", r"\1", regex=True)
    ours = anova(table, "y", ["a", "b", "c"], ss_type=ss_type, blocks=["day"])
    assert len(ours) == 8
    expected = theirs.loc[ours.index, ["sum_sq", "df", "F", "PR(>F)"]].to_numpy()
    assert ours[["sum_sq", "df", "F", "p"]].to_numpy() == approx(expected)


def test_welch_robust_and_checks_agree_with_statsmodels_and_scipy():
    table = unbalanced(0)
    groups = [group.to_numpy() for _, group in table.groupby("a")["y"]]
    assert welch_anova(table, "y", "a")["p"].item() == approx(anova_oneway(groups).pvalue)
    assert anova(table, "y", "a")["p_robust"].item() == approx(anova_oneway(groups, use_var="bf").pvalue)
    residuals = np.concatenate([group - group.mean() for group in groups])
    expected = [stats.shapiro(residuals).pvalue, stats.levene(*groups).pvalue]
    assert assumptions(table, "y", "a")["p"].tolist() == approx(expected)
    interval = stats.tukey_hsd(*groups).confidence_interval()
    assert tukey(table, "y", "a").loc["z - x", ["low", "high"]].tolist() == approx(
        [interval.low[2, 0], interval.high[2, 0]]
    )


def test_effect_sizes_worked_on_paper():
    # Means 2 and 6: between 24, within 4, total 28, mean square of error 1.
    term = anova(pd.DataFrame({"a": list("xxxyyy"), "y": [1, 2, 3, 5, 6, 7]}), "y", "a").loc["a"]
    assert (term.F, term.partial_eta_sq, term.partial_omega_sq) == approx((24, 24 / 28, (24 - 1) / (28 + 1)))


def test_mixed_anova_corrects_for_sphericity_by_greenhouse_and_geisser():
    table = repeated(0)
    terms = mixed_anova(table, "y", "a", "when", "who")
    residuals = (table["y"] - table.groupby(["a", "when"])["y"].transform("mean")).to_numpy().reshape(-1, 4)
    eigenvalues = np.linalg.eigvalsh(np.cov((residuals - residuals.mean(axis=1, keepdims=True)).T))
    epsilon = eigenvalues.sum() ** 2 / (3 * (eigenvalues**2).sum())
    term = terms.loc["a:when"]
    assert term.epsilon == approx(epsilon) and epsilon < 0.9
    assert term.p == approx(stats.f.sf(term.F, 3 * epsilon, 30 * epsilon))


def test_mixed_anova_of_two_copies_doubles_the_repeated_measures_sums():
    half = repeated(1).query("a == 'x'")
    terms = mixed_anova(pd.concat([half, half.assign(a="y")]), "y", "a", "when", "who")
    assert terms["F"]["when"] == approx(
        2 * AnovaRM(half, "y", "who", ["when"]).fit().anova_table["F Value"].item()
    )
    assert terms["p"][["a", "a:when"]].tolist() == [1, 1]


def test_drop_outs_are_named_and_the_rest_analysed():
    table = repeated(0)
    terms = mixed_anova(table.drop([6, 7, 47]), "y", "a", "when", "who")
    pd.testing.assert_frame_equal(
        terms, mixed_anova(table.iloc[[*range(4), *range(8, 44)]], "y", "a", "when", "who")
    )
    assert "who 1 (a=x), who 5 (a=y)." in terms.attrs["notes"][0]
    with pytest.raises(DesignError, match="a=x, who=1 has more than one value at when=2"):
        mixed_anova(pd.concat([table, table.loc[[6]]]), "y", "a", "when", "who")


@pytest.mark.parametrize("within", [["when"], ["when", "a"]])
def test_designs_wholly_within_subjects_agree_with_statsmodels(khepera, tmp_path, within):
    table = repeated(2).sample(frac=1, random_state=0).drop_duplicates(["who", *within])
    table.to_csv(tmp_path / "data.csv")
    options = [word for name in within for word in ("--within", name)]
    found = khepera("anova", tmp_path / "data.csv", "--response", "y", "--subject", "who", *options, "--json")
    ours = pd.DataFrame(json.loads(found)["terms"]).T
    theirs = AnovaRM(table, "y", "who", within).fit().anova_table
    assert list(ours.index) == list(theirs.index)
    assert ours[["F", "df", "df_error"]].to_numpy() == approx(theirs.to_numpy()[:, :3])


def test_an_empty_cell_is_named_and_costs_the_interaction_a_degree_of_freedom():
    table = unbalanced(0).query("not (a == 'y' and b == 10)")
    terms = anova(table, "y", ["a", "b"])
    formulas = "C(b)", "C(a) + C(b)", "C(a + b.astype('str'))"
    b, both, cells = (sm.OLS.from_formula(f"y ~ {formula}", table).fit() for formula in formulas)
    assert terms.loc["a:b", ["F", "p", "df"]].tolist() == approx(cells.compare_f_test(both))
    assert terms["F"]["a"] == approx((b.ssr - both.ssr) / 2 / cells.mse_resid)
    assert terms["df"]["a:b"] == 3 and "(a=y, b=10)" in terms.attrs["notes"][0]
    with pytest.raises(DesignError, match="cell a=y, b=10 is empty"):
        anova(table, "y", ["a", "b"], ss_type=3)


@pytest.mark.parametrize(
    ("change", "factors", "blocks", "message"),
    [
        (lambda t: t.assign(b=t["a"]), ["a", "b"], [], "cannot be told apart, since these cells are empty"),
        (lambda t: t.drop_duplicates(["a", "b"]), ["a", "b"], [], "no value is repeated"),
        (lambda t: t.assign(b=1), ["a", "b"], [], "b has only one level"),
        (lambda t: t.assign(day=t["a"] == "x"), ["a"], ["day"], "a cannot be told apart from that of day"),
        (lambda t: t.assign(a=t.index, b=t.index), ["a", "b"], [], "more than the limit"),
        (lambda t: t.assign(y=t["y"].where(t.index != 4)), ["a"], [], "y is missing in row 4"),
        (lambda t: t, ["a", "a"], [], "more than one part"),
    ],
)
def test_a_design_that_cannot_answer_is_refused(change, factors, blocks, message):
    with pytest.raises(ValueError, match=message):
        anova(change(unbalanced(0)), "y", factors, blocks=blocks)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("values", "p"), [([0.1] * 6, 1), ([0.1] * 3 + [0.7] * 3, 0)])
def test_values_without_spread_give_no_nan(values, p):
    table = pd.DataFrame({"a": list("xxxyyy"), "y": values})
    for test in anova, welch_anova, tukey:
        result = test(table, "y", "a")
        assert result["p"].item() == approx(p) and result.notna().all(axis=None)
    assert assumptions(table, "y", "a").empty
