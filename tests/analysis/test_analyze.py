"""The whole analysis: what counts, what is compared with what, and how it is worded."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from analysis import analyze, verdict
from analysis.tables import analysis_as_json, as_csv, as_latex

pytestmark = pytest.mark.filterwarnings("error")


def test_learner_effect_is_the_anova_of_run_means_without_the_random_policy(make_trials, khepera, tmp_path):
    trials = make_trials({"handcrafted": 20, "Random": 90, "adp": 20.4, "sarsa": 21})
    trials.loc[5, ["decisions", "outcome"]] = 150, "timeout"
    trials.to_csv(tmp_path / "trials.csv", index=False)
    found = json.loads(khepera("analyze", tmp_path, "--json"))
    means = trials.groupby(["learner", "run"])["decisions"].mean()
    expected = stats.f_oneway(means["handcrafted"], means["adp"], means["sarsa"])
    assert (found["learner_effect"]["F"], found["learner_effect"]["p"]) == approx(tuple(expected))
    assert found["learners"]["handcrafted"]["success"] == approx(79 / 80)
    contrast = found["families"]["model-based - model-free"]["difference"]
    assert contrast == approx(means["adp"].mean() - means["sarsa"].mean())


def test_the_four_verdicts_and_a_real_difference_inside_the_margin(make_trials):
    levels = {"handcrafted": 20, "quick": 15, "close": 21, "edge": 21.6, "slow": 26}
    result = analyze(make_trials(levels, runs=30))
    expected = {"quick": "better", "close": "equivalent", "edge": "undecided", "slow": "worse"}
    assert result.equivalence["verdict"].to_dict() == expected
    assert result.against_control["verdict"]["close"] == "worse"
    size = f"{result.equivalence['excess']['close']:+.1%}"
    assert f"close is equivalent to handcrafted, to within 10%: {size}" in " ".join(verdict(result))


def test_a_clear_difference_beyond_the_margin_is_worse_though_the_interval_reaches_into_it(make_trials):
    trials = make_trials({"handcrafted": 20, "adp": 20}, runs=6, spread=0, noise=0)
    trials["decisions"] += np.where(trials["learner"] == "adp", 1.5 + 0.3 * trials["run"], 0)
    row = analyze(trials).equivalence.loc["adp"]
    assert row.p_different == approx(stats.ttest_1samp(1.5 + 0.3 * np.arange(1, 7), 0).pvalue)
    assert (
        row.low < 0.11 < row.excess and analyze(trials, margin=0.11).equivalence["verdict"].item() == "worse"
    )
    assert analyze(trials, margin=0.13).equivalence["verdict"].item() == "undecided"


def test_a_learner_that_may_be_better_is_said_to_be_no_worse_with_what_few_runs_can_miss(make_trials):
    result = analyze(make_trials({"handcrafted": 20, "adp": 18.6}, runs=10))
    *_, level, caution = verdict(result)
    assert result.equivalence["verdict"].item() == "undecided"
    assert "adp is at most 10% worse than handcrafted" in level
    unseen = stats.binomtest(0, 10, alternative="less").proportion_ci().high
    assert f"10 runs can miss a failure that spoils up to {unseen:.0%}" in caution


def test_learners_that_only_time_out_do_not_quietly_pass_for_equals(make_trials):
    trials = make_trials({"handcrafted": 150, "adp": 150}, spread=0, noise=0).assign(outcome="timeout")
    assert "flatters handcrafted (100% of trials) and adp (100% of trials)" in analyze(trials).notes[0]


def test_a_large_p_is_no_equivalence_and_the_runs_that_it_asks_for_settle_it(make_trials):
    levels = {"handcrafted": 20, "adp": 20}
    result = analyze(make_trials(levels, runs=4, spread=0.1, seed=6))
    row = result.equivalence.loc["adp"]
    assert result.one_way["p"].item() > 0.05 and row.verdict == "undecided"
    assert row.more_robot_hours == approx(row.more_runs * result.learners["seconds"].sum() * 10 / 3600)
    more = analyze(make_trials(levels, runs=4 + int(row.more_runs), spread=0.1))
    assert more.equivalence["verdict"]["adp"] == "equivalent"


def test_waste_and_trials_to_level_worked_on_paper(make_trials):
    trials = make_trials({"handcrafted": 20, "adp": 20, "stuck": 30}, runs=1, trials=40, spread=0, noise=0)
    trials.loc[(trials["learner"] == "adp") & (trials["trial"] <= 5), ["decisions", "seconds"]] = 50, 180
    learners = analyze(trials).learners
    assert learners.loc["adp", ["wasted_decisions", "wasted_minutes", "trials_to_level"]].tolist() == [
        150,
        10,
        15,
    ]
    assert np.isnan(learners["trials_to_level"]["stuck"])


def test_one_run_a_learner_is_described_and_not_tested(make_trials):
    result = analyze(make_trials({"handcrafted": 20, "adp": 40}, runs=1, spread=0, noise=0))
    assert verdict(result)[0] == "Mean decisions a trial: handcrafted 20.0 and adp 40.0."
    assert "No test is possible with one run a learner" in result.notes[0]
    assert analysis_as_json(result)["learner_effect"] is None


def test_a_learner_with_one_run_among_others_is_named_and_not_compared(make_trials):
    result = analyze(
        make_trials({"handcrafted": 20, "adp": 30, "new": 9}).query("learner != 'new' or run == 1")
    )
    assert result.pairs.index.tolist() == [("handcrafted", "adp")] and "new" in result.notes[0]


def test_aborted_trials_and_short_runs_are_named_and_flatter_nobody(make_trials):
    trials = make_trials({"handcrafted": 20, "adp": 30}, runs=4, spread=0, noise=0)
    trials.loc[42, ["decisions", "outcome"]] = 1, "aborted"
    trials.loc[70:, "decisions"] = 99
    result = analyze(trials.iloc[:73])
    assert result.learners.loc["adp", ["runs", "decisions"]].tolist() == [3, 30]
    assert "adp run 1 trial 3" in result.notes[0] and "adp run 4 (3 trials)" in result.notes[1]


def test_a_session_cut_in_mid_trial_is_measured_up_to_there(make_trials):
    trials = make_trials({"handcrafted": 20, "adp": 30}, runs=2, trials=4)
    result = analyze(trials.assign(outcome=np.where(trials["trial"] == 4, "aborted", "success")))
    assert result.trials == 3 and result.runs["complete"].all()


def test_a_trial_that_stands_twice_is_refused(make_trials):
    trials = make_trials({"a": 20, "b": 20})
    with pytest.raises(ValueError, match="a run 2 has trial 3 more than once"):
        analyze(pd.concat([trials, trials.loc[[12]]]))


@pytest.mark.parametrize(("level", "p", "word"), [(0.1, 1, "equivalent"), (0.3, 0, "worse")])
def test_identical_values_give_a_verdict_and_no_nan(make_trials, level, p, word):
    result = analyze(make_trials({"handcrafted": 0.1, "adp": level}, runs=3, spread=0, noise=0))
    assert (result.one_way["p"].item(), result.pairs["p"].item()) == (p, p)
    assert result.equivalence["verdict"].item() == word
    assert result.mixed["p"].tolist() == [p, 1, 1]
    assert "nan" not in json.dumps(analysis_as_json(result), allow_nan=False).lower()


def test_a_slow_robot_does_not_pass_for_a_poor_learner(make_trials):
    levels = {"handcrafted": 20, "adp": 20}
    simulator = make_trials(levels, runs=12, trials=30).query("learner == 'handcrafted' or run <= 3")
    robot = make_trials(levels, runs=12, seed=1).query("learner == 'adp' or run <= 3")
    robot = robot.assign(decisions=robot["decisions"] + 15)
    result = analyze(pd.concat([simulator.assign(source="simulator"), robot.assign(source="robot")]))
    assert (len(result.runs), result.trials, result.blocks) == (30, 10, ["source"])
    assert result.one_way["p"].item() < 0.01 and result.blocked["p"]["learner"] > 0.05
    assert result.equivalence["verdict"].item() == "equivalent"
    assert "no clear difference" in verdict(result)[0]
    waste = result.learners.loc["adp", ["wasted_decisions", "wasted_minutes"]]
    assert waste.tolist() == approx([0, 0], abs=5)  # the plain means are 90 decisions a run apart


def test_the_same_runs_in_two_sources_count_once(make_trials, khepera, tmp_path):
    trials = make_trials({"a": 20, "b": 21})
    result = analyze(pd.concat([trials.assign(source="first"), trials.assign(source="again")]))
    assert len(result.runs) == 16 and "count once" in result.notes[0]
    trials.to_csv(tmp_path / "trials.csv")
    with pytest.raises(SystemExit, match="given twice"):
        khepera("analyze", tmp_path, tmp_path / "trials.csv")


@pytest.fixture
def sweep(make_trials):
    tables = [make_trials({"adp": 20 + t, "sarsa": 30 + t}, seed=t).assign(temperature=t) for t in (1, 2, 10)]
    return pd.concat([make_trials({"handcrafted": 20}), *tables])


def test_a_sweep_is_a_factorial_with_the_control_outside(sweep, khepera, tmp_path):
    sweep.to_csv(tmp_path / "log.csv", index=False, float_format="%g")
    found = json.loads(khepera("analyze", tmp_path / "log.csv", "--factor", "temperature", "--json"))
    terms = found["factorial"]["adp and sarsa"]
    assert {name: (term["df"], term["df_error"], term["p"] < 0.001) for name, term in terms.items()} == {
        "algorithm": (1, 42, True),
        "temperature": (2, 42, True),
        "algorithm:temperature": (2, 42, False),
    }
    assert found["equivalence"]["sarsa temperature=10"]["verdict"] == "worse"


def test_an_unswept_learner_and_a_second_sweep_of_one_algorithm_stand_outside_the_first(sweep, make_trials):
    sweep = sweep.rename(columns={"temperature": "setting.t"})
    second = [make_trials({"adp": 25}, seed=i).assign(**{"setting.e": i}) for i in (1, 2)]
    result = analyze(pd.concat([sweep, make_trials({"sarsa": 40}), *second]))
    pd.testing.assert_frame_equal(result.factorial.head(3), analyze(sweep).factorial)
    assert result.factorial.index[3:].tolist() == [("adp", "e")]


def test_a_block_that_all_runs_share_is_pointed_out(make_trials):
    result = analyze(make_trials({"a": 20, "b": 21}).assign(robot="one"), blocks=["robot"])
    assert "All runs have the same robot" in result.notes[0]


def test_a_sweep_with_an_empty_cell_names_it_and_keeps_the_other_tests(sweep):
    result = analyze(
        sweep.query("learner != 'adp' or temperature != 2").rename(columns={"temperature": "setting.t"})
    )
    assert result.factorial.empty and "cell algorithm=adp, t=2.0 is empty" in result.notes[0]
    assert len(result.against_control) == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--margin", 10], "margin must be a share"),
        (["--control", "expert"], "no learner is named 'expert'"),
        (["--model-based", "dyna"], "no learner is named 'dyna'"),
        (["--block", "robot"], "no column named 'robot'"),
        (["--block", "trial"], "cannot block by trial"),
        (["--trials", 11], "trials must be from 1 to 10"),
        (["--last", 0], "last must be from 1"),
    ],
)
def test_a_bad_option_is_refused_by_name(make_trials, khepera, tmp_path, options, message):
    make_trials({"a": 20, "b": 21}).to_csv(tmp_path / "log.csv")
    with pytest.raises(SystemExit, match=message):
        khepera("analyze", tmp_path / "log.csv", *options)


def test_a_learners_name_stays_text_in_csv_and_latex():
    table = pd.DataFrame(
        {"difference": [-1.5]}, pd.CategoricalIndex([r"=A1 \input{x}_50% λ"], name="learner")
    )
    assert as_csv(table) == "learner,difference\n'=A1 \\input{x}_50% λ,-1.5\n"
    assert r"=A1 \textbackslash{}input\{x\}\_50\% $\lambda$ & -1.50 \\" in as_latex(table)


def test_a_label_with_a_control_character_is_refused_and_makes_no_new_learner(khepera, tmp_path):
    (tmp_path / "log.csv").write_text("learner,run,trial,decisions\nadp,1,1,5\n\x1b[1madp,1,2,6\n")
    with pytest.raises(SystemExit, match=r"line 3: learner .* holds a control character"):
        khepera("analyze", tmp_path / "log.csv")


@pytest.mark.parametrize("scenario", ["skewed", "margin"])
@pytest.mark.slow
def test_tests_and_intervals_hold_their_levels_in_a_short_calibration(scenario):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/false_alarms.py"))
    counts = pd.DataFrame(script["errors"](script["SCENARIOS"][scenario], seed) for seed in range(30)).sum()
    assert len(counts) >= 7
    assert not {test: n for test, n in counts.items() if n > script["most_allowed"](test, 30)}
