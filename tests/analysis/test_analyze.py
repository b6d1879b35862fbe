"""The whole analysis: what counts, what is compared with what, and how it is worded."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from analysis import analyze, read_trials, verdict
from analysis.tables import analysis_as_json, as_csv, as_latex
from analysis.verdicts import headline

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


def test_the_five_verdicts_and_a_real_difference_inside_the_margin(make_trials):
    levels = {"handcrafted": 20, "quick": 15, "keen": 18.3, "close": 20.9, "edge": 21.8, "slow": 26}
    result = analyze(make_trials(levels, runs=80))
    expected = ["better", "no worse", "equivalent", "undecided", "worse"]
    assert result.equivalence["verdict"].tolist() == expected
    assert result.against_control["verdict"]["close"] == "worse"
    size = f"{result.equivalence['excess']['close']:+.1%}"
    assert f"close is equivalent to handcrafted, to within 10%: {size}" in " ".join(verdict(result))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_every_verdict_and_p_value_agrees_with_the_interval_beside_it(make_trials, seed):
    levels = {"handcrafted": 20} | {f"l{level}": level for level in np.arange(16, 25, 0.75)}
    result = analyze(make_trials(levels, runs=10 + 10 * seed, seed=seed), textbook=False)
    for table in result.pairs, result.final_pairs, result.against_control:
        assert ((table["verdict"] == "better") == (table["high"] < 0)).all()
        assert ((table["verdict"] == "worse") == (table["low"] > 0)).all()
        assert ((table["verdict"] == "undecided") == (table["p"] >= 0.05)).all()
    table = result.equivalence
    assert (table["verdict"].isin(["better", "equivalent", "no worse"]) == (table["high"] < 0.1)).all()
    assert ((table["p_no_worse"] < 0.05) == (table["high"] < 0.1)).all()
    assert ((table["p_different"] < 0.05) == (table["low"] * table["high"] > 0)).all()
    assert (table["low"][table["verdict"] == "worse"] > 0).all()


def test_good_news_is_of_the_typical_run_with_a_bound_on_bad_ones(make_trials):
    result = analyze(make_trials({"handcrafted": 20, "adp": 18.6}, runs=10))
    unseen = stats.binomtest(0, 10).proportion_ci().high
    assert result.equivalence.loc["adp", ["verdict", "unseen"]].tolist() == ["no worse", approx(unseen)]
    assert "a typical run of adp is no worse than handcrafted, to within 10%" in verdict(result)[-1]
    assert "a fault that strikes up to 31% of runs could have gone unseen" in verdict(result)[-1]


def test_learners_that_only_time_out_do_not_pass_for_equals(make_trials):
    trials = make_trials({"handcrafted": 150, "adp": 150}, spread=0, noise=0).assign(outcome="timeout")
    result = analyze(trials)
    assert "flatters handcrafted (100% of trials) and adp (100% of trials)" in result.notes[0]
    assert result.equivalence.loc["adp", ["verdict", "high"]].tolist() == ["undecided", np.inf]
    assert analyze(trials.assign(reward=-150), measure="reward").equivalence["verdict"].item() == "undecided"


def test_a_penalty_over_episodes_of_fixed_length_is_not_cut_off(make_trials):
    trials = make_trials({"handcrafted": -150, "adp": -100}).rename(columns={"decisions": "return"})
    result = analyze(trials.assign(outcome="timeout"))
    assert result.equivalence["verdict"].item() == "better" and not result.notes


def test_failing_early_is_no_gain_where_steps_cost_and_is_left_alone_where_they_pay(make_trials):
    trials = make_trials({"handcrafted": 20, "falls": 2}, spread=0, noise=0)
    trials.loc[trials["learner"] == "falls", "outcome"] = "failure"
    result = analyze(trials)
    assert result.learners["decisions"].tolist() == [20, 40] and "80 failed trials" in result.notes[0]
    assert result.equivalence["verdict"].item() == "worse"
    assert analyze(trials, higher_is_better=True).learners["decisions"].tolist() == [20, 2]


def test_a_quick_time_out_is_no_gain_in_seconds(make_trials):
    trials = make_trials({"handcrafted": 20, "fooled": 150}, spread=0, noise=0).assign(seconds=40.0)
    trials.loc[trials["learner"] == "fooled", ["outcome", "seconds"]] = "timeout", 5.0
    assert analyze(trials, measure="seconds").learners["seconds"].tolist() == [40, 80]


def test_a_reward_gets_the_verdicts_of_the_cost_that_it_mirrors(make_trials):
    trials = make_trials({"handcrafted": 20, "quick": 15, "close": 20, "slow": 26}, runs=20)
    cost, reward = analyze(trials), analyze(trials.assign(reward=-trials["decisions"]), measure="reward")
    for name in ("equivalence", "against_control", "pairs", "learners"):
        ours, mirrored = getattr(reward, name), getattr(cost, name)
        assert ours[["low", "high"]].to_numpy() == approx(-mirrored[["high", "low"]].to_numpy())
        assert ours.filter(["verdict"]).equals(mirrored.filter(["verdict"]))
    assert reward.regret.to_numpy() == approx(cost.regret.to_numpy())
    assert "decisions" not in " ".join([*verdict(reward), *headline(reward), *reward.learners])


def test_more_of_a_positive_return_is_better(make_trials):
    trials = make_trials({"handcrafted": 100, "good": 190, "poor": 20}).rename(
        columns={"decisions": "return"}
    )
    table = analyze(trials, measure="return").equivalence
    assert table["verdict"].tolist() == ["better", "worse"]
    assert table["excess"].tolist() == approx([0.9, -0.8], abs=0.1)


def test_only_declared_learners_enter_the_planned_contrast(make_trials):
    trials = make_trials({"default": 10, "mine": 50, "adp": 20, "sarsa": 22}, spread=0, noise=0)
    result = analyze(trials, families={"adp": "model-based", "sarsa": "model-free"})
    assert result.families["difference"].item() == approx(-2)
    assert "Model-based (adp) beats model-free (sarsa)" in " ".join(verdict(result))


def test_runs_of_a_fixed_number_of_steps_all_count_up_to_the_shortest(make_trials):
    trials = make_trials({"a": 20, "b": 30}, runs=4, trials=30)
    lengths = np.where(trials["learner"] == "a", 25, 15) + trials["run"]
    result = analyze(trials[trials["trial"] <= lengths])
    assert result.trials == 16 and result.runs["complete"].all()


def test_each_learner_meets_the_control_of_its_own_condition(make_trials):
    labels = {"handcrafted b=1": 40, "adp b=1": 40, "handcrafted b=5": 20, "adp b=5": 40}
    trials = make_trials(labels, spread=0, noise=0)
    result = analyze(trials.assign(condition=trials["learner"].str[-3:]))
    assert result.equivalence["verdict"].to_dict() == {"adp b=1": "equivalent", "adp b=5": "worse"}


def test_a_change_of_release_is_named(make_trials):
    trials = make_trials({"a": 20, "b": 21})
    result = analyze(trials.assign(release=np.where(trials["run"] < 3, "0.1.0", "0.2.0")))
    assert "0.1.0 (40 trials) and 0.2.0 (120 trials)" in result.notes[0]


@pytest.mark.slow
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
    assert analyze(trials).regret["regret"]["adp"][[1, 5, 40]].tolist() == [30, 150, 150]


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


@pytest.mark.parametrize("length", [5, 9])
def test_a_run_that_is_the_start_of_a_longer_one_counts_once(make_trials, length):
    whole = make_trials({"a": 20, "b": 21}).assign(source="long")
    whole = whole.assign(
        decisions=whole["decisions"] % 2, seconds=np.random.default_rng(1).random(len(whole))
    )
    start = whole.groupby(["learner", "run"]).head(length).assign(source="short")
    result = analyze(pd.concat([start, whole]))
    assert list(result.runs["source"]) == ["long"] * 16
    others = start.assign(seconds=start["seconds"] + 1)
    assert len(analyze(pd.concat([others, whole])).runs) == 32


def test_a_control_that_never_varies_does_not_make_a_few_lucky_trials_certain():
    trials = pd.DataFrame(
        {"learner": name, "run": run, "round": run, "trial": n, "success": float(name != "mine" or n > 2)}
        for name in ("handcrafted", "mine")
        for run in (1, 2, 3)
        for n in range(1, 6)
    )
    row = analyze(trials, measure="success", textbook=False).equivalence.loc["mine"]
    assert row.verdict == "undecided" and row.low < -0.1


@pytest.mark.parametrize(
    ("rewards", "measure"),
    [([-30, -30, -30, 20], "reward"), ([-30, -30, -45, -45], "decisions"), ([-30] * 19 + [-7], "decisions")],
    ids=["seldom rewarded", "cost is swept", "one row edited"],
)
def test_our_own_table_is_compared_by_reward_only_if_the_task_has_its_own(tmp_path, rewards, measure):
    table = pd.DataFrame({"trial": range(1, len(rewards) + 1), "reward": rewards})
    table = table.assign(learner="a", run=1, decisions=30, seconds=45, sensed_outcome="timeout")
    table.to_csv(tmp_path / "trials.csv", index=False)
    assert read_trials(tmp_path / "trials.csv").attrs["measure"] == measure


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
    means = found["marginal_means"]["adp and sarsa"]["temperature"]
    assert means["10"]["mean"] == approx(sweep.query("temperature == 10")["decisions"].mean())
    assert list(means) == ["1", "2", "10"] and means["10"]["verdict"] == "worse"
    assert any("temperature matters" in sentence and "1 beats" in sentence for sentence in found["verdict"])


@pytest.mark.slow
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
    assert result.marginal_means.empty and "algorithm=adp, t=2" in result.notes[0]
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
    assert r"=A1 \textbackslash{}input\{x\}\_50\% $\lambda$ & $-$1.50 \\" in as_latex(table)


def test_a_label_with_a_control_character_is_refused_and_makes_no_new_learner(khepera, tmp_path):
    (tmp_path / "log.csv").write_text("learner,run,trial,decisions\nadp,1,1,5\n\x1b[1madp,1,2,6\n")
    with pytest.raises(SystemExit, match=r"line 3: learner .* holds a control character"):
        khepera("analyze", tmp_path / "log.csv")


@pytest.mark.parametrize("scenario", ["skewed", "margin"])
@pytest.mark.slow
def test_tests_and_intervals_hold_their_levels_in_a_short_calibration(scenario):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/false_alarms.py"))
    counts = pd.DataFrame(script["errors"](script["SCENARIOS"][scenario], seed) for seed in range(30)).sum()
    assert len(counts) >= 5
    assert not {test: n for test, n in counts.items() if n > script["most_allowed"](30)}
