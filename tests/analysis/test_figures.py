"""What the charts show, and the files that a paper is made from."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import analysis
from analysis.charts import charts


def drawn(chart):
    return {line.name: line for line in chart.lines if not line.is_aside}


@pytest.mark.slow
def test_the_random_policy_stands_aside_and_leaves_the_axis_to_the_learners(make_trials):
    result = analysis.analyze(make_trials({"handcrafted": 20, "random": 90, "adp": 22, "sarsa": 26}, runs=12))
    chart = charts(result)["curves"]
    assert list(drawn(chart)) == ["adp", "sarsa", "handcrafted"] and "off the scale: random" in chart.caption
    low, high = analysis.plots.figures(result)["curves"].axes[0].get_ylim()
    bands = result.curves.drop("random", level="learner")
    assert 15 < low < bands["low"].min() and bands["high"].max() < high < 32


def test_bands_that_would_flatten_the_curves_are_left_out_and_not_cut(make_trials):
    result = analysis.analyze(make_trials({"a": 20, "b": 22}, runs=2, spread=0.2))
    assert not analysis.plots.figures(result)["curves"].axes[0].collections


def test_regret_in_a_return_is_what_falls_short_of_the_control(make_trials):
    trials = make_trials({"handcrafted": -5, "adp": -8}, spread=0, noise=0)
    found = charts(analysis.analyze(trials.rename(columns={"decisions": "return"}), measure="return"))
    assert drawn(found["regret"])["adp"].y == approx(3 * np.arange(1, 11))
    assert found["regret"].y_label == "total return short of handcrafted"
    assert found["runs"].labels == ["handcrafted", "adp"] and "decisions" not in repr(found)


def test_a_sweep_gives_marginal_means_an_interaction_and_a_heat_map(make_trials):
    means = {(10, "x"): 30, (2, "x"): 20, (10, "y"): 50, (2, "y"): 24, (0.5, "x"): 10, (0.5, "y"): 12}
    trials = pd.concat(
        make_trials({"sarsa": mean}, runs=3, spread=0, noise=0).assign(**{"setting.t": t, "setting.w": w})
        for (t, w), mean in means.items()
    )
    found = charts(analysis.analyze(trials))
    marginal, heat = found["marginal_means"], found["heat_map"]
    assert marginal.labels == ["t = 0.5", "t = 2.0", "t = 10.0", "w = x", "w = y"]
    assert marginal.values == approx([11, 22, 40, 20, 86 / 3])
    assert (heat.rows, heat.columns, heat.cells) == (
        ["x", "y"],
        ["0.5", "2.0", "10.0"],
        [[10, 20, 30], [12, 24, 50]],
    )
    assert drawn(found["interaction"])["w = y"].y == [12, 24, 50]


@pytest.mark.slow
def test_the_first_interaction_is_the_learners_and_holds_its_clearest_factor(make_trials):
    tables = []
    for a, b, c in np.ndindex(2, 2, 2):
        levels = {"handcrafted": 20, "sarsa": 30 + 20 * c} if a == 0 else {"sarsa": 30 + 20 * c}
        table = make_trials(levels, runs=3, seed=len(tables)).assign(**{"setting.b": b, "setting.c": c})
        tables.append(table.assign(**{"setting.a": np.where(table["learner"] == "sarsa", str(a), "")}))
    trials = pd.concat(tables).assign(
        condition=lambda t: "b" + t["setting.b"].astype(str) + t["setting.c"].astype(str)
    )
    assert re.match(
        r"Interaction of (c and .|. and c), for sarsa",
        charts(analysis.analyze(trials))["interaction"].caption,
    )


@pytest.mark.slow
def test_each_panel_of_a_sweep_has_the_control_of_its_own_condition(make_trials):
    trials = pd.concat(
        make_trials({f"handcrafted n={n}": n, f"adp n={n}": 2 * n}, runs=1, spread=0, noise=0).assign(
            condition=f"n={n}"
        )
        for n in range(1, 9)
    )
    panels = analysis.plots.figures(analysis.analyze(trials))["curves"].axes
    assert [[line.get_ydata()[0] for line in axes.lines] for axes in panels] == [
        [2 * n, n] for n in range(1, 9)
    ]


def test_a_caption_counts_the_curves_that_found_no_panel(make_trials):
    result = analysis.analyze(make_trials({f"l{i}": 20 + i for i in range(42)}, runs=1))
    assert "first 40 of the 42 curves" in analysis.plots.caption(charts(result)["curves"])


@pytest.mark.slow
def test_a_figure_saved_by_its_user_has_no_type_3_font(make_trials, tmp_path):
    result = analysis.analyze(make_trials({"ε-жадный": 20, "_$b$": 22}))
    figure = analysis.plots.figures(result)["curves"]
    figure.savefig(tmp_path / "curves.pdf")
    pdf = (tmp_path / "curves.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert [text.get_text() for text in figure.legends[0].texts] == ["ε-жадный", "_$b$"]


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("pdftotext") and shutil.which("fc-list")), reason="needs Poppler")
@pytest.mark.parametrize(("language", "name"), [("ja", "強化学習"), ("ko", "학습")])
@pytest.mark.filterwarnings("error:Glyph")
def test_a_label_in_another_script_is_drawn_from_an_installed_font(make_trials, tmp_path, language, name):
    if not subprocess.check_output(["fc-list", f":lang={language}"]):
        pytest.skip("no font has that script")
    analysis.plots.figures(analysis.analyze(make_trials({name: 20})))["curves"].savefig(tmp_path / "a.pdf")
    assert name in subprocess.check_output(["pdftotext", tmp_path / "a.pdf", "-"], encoding="utf-8")


@pytest.mark.slow
def test_plots_load_at_their_first_use():
    code = "import analysis, sys; assert 'matplotlib' not in sys.modules; analysis.plots.figures"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdfLaTeX")
def test_every_table_compiles_with_awkward_names(make_trials, khepera, tmp_path):
    trials = make_trials({"handcrafted": 20, r"[Q(λ)] 50% & $_#^~\x": 22, "*Δ é": 30}, runs=4)
    trials.rename(columns={"decisions": "mean_return"}).to_csv(tmp_path / "log.csv")
    khepera("analyze", tmp_path / "log.csv", "--measure", "mean_return", "--out", tmp_path)
    tables = "".join(rf"\input{{tables/{path.name}}}\par " for path in (tmp_path / "tables").glob("*.tex"))
    head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "a.tex").write_text(head + tables + r"\includegraphics{figures/regret.pdf}\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, re.findall(rb"!.*", done.stdout)
