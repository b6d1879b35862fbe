"""Other tools' logs, and where their learners, runs and trials come from."""

from pathlib import Path

import pytest

from analysis import Columns, Measure, analyze, read_trials
from analysis.reading.paths import learners_and_runs


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
        return name

    return write


def rows(trials, *names):
    return trials[list(names)].to_numpy().tolist()


def monitor(episodes, start=0, env="Toy-v0"):
    lines = [f"{r},{length},{t}\n" for t, (r, length) in enumerate(episodes, 1)]
    return f'#{{"t_start": {start}, "env_id": "{env}"}}\nr,l,t\n' + "".join(lines)


@pytest.mark.parametrize(
    ("name", "higher"),
    [("Return", True), ("rollout/ep_rew_mean", True), ("episodeReward", True), ("train/loss", False)],
)
def test_a_plain_name_gives_the_direction(name, higher):
    assert Measure.of(name).higher_is_better is higher


@pytest.mark.parametrize(
    "name", ["steps", "score", "l", "steps_to_success", "negative_reward", "reward_loss"]
)
def test_any_other_name_asks_for_the_direction(name):
    with pytest.raises(ValueError, match="--higher-is-better or --lower-is-better"):
        Measure.of(name)


def test_a_log_is_read_by_the_names_of_its_columns(save):
    text = "Who;Rep;No;Steps;Done;started\nq;7;0;12;TRUE;2027-03-01T10:00\nq;7;1;150;false;2027-03-02T09:00"
    trials = read_trials(
        save("a.csv", text), columns=Columns("who", "rep", "no", "steps", outcome="done", blocks=["day"])
    )
    assert rows(trials, "learner", "decisions", "outcome", "day") == [
        ["q", 12, "success", "2027-03-01"],
        ["q", 150, "timeout", "2027-03-02"],
    ]


@pytest.mark.parametrize("columns", [Columns(), Columns(decisions="return"), Columns(measure="return")])
def test_a_return_keeps_its_name_and_sign_and_never_passes_for_decisions(save, columns):
    trials = read_trials(save("a.csv", "agent,seed,episode,return\nq,1,1,-4\nq,1.0,2,9\n"), columns=columns)
    assert rows(trials, "run", "return") == [["1", -4], ["1", 9]]
    assert trials.attrs["measure"] == "return" and "decisions" not in trials


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("truncated", ["timeout", "success", "success"]),
        ("TimeLimit.truncated", ["timeout", "success", "success"]),
        ("crashed", ["failure", "success", "success"]),
        ("is_success", ["success", "failure", "timeout"]),
    ],
)
def test_a_flag_means_what_its_name_says(save, flag, expected):
    path = save("a.csv", f"learner,run,trial,decisions,{flag}\nq,1,1,9,True\nq,1,2,2,False\nq,1,3,50,False\n")
    assert read_trials(path, columns=Columns(outcome=flag))["outcome"].tolist() == expected


@pytest.mark.parametrize("flag", ["terminated", "flag", "unsuccessful"])
def test_a_flag_that_could_mean_either_is_refused(save, flag):
    with pytest.raises(ValueError, match="could be a success or a failure"):
        path = save("a.csv", f"learner,run,trial,decisions,{flag}\nq,1,1,9,True\n")
        read_trials(path, columns=Columns(outcome=flag))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("q,1,1,,timeout", "line 3: decisions has no value"),
        ("q,1,1,-20,success", "line 3: decisions is negative"),
        ("q,1,1,5,crashed", "line 3: outcome 'crashed' is none of"),
    ],
)
def test_a_trial_that_cannot_be_counted_is_refused_and_not_dropped(save, row, message):
    with pytest.raises(ValueError, match=message):
        read_trials(save("a.csv", f"learner,run,trial,decisions,outcome\nq,1,0,,aborted\n{row}\n"))


def test_a_flag_can_be_the_measure(save):
    path = save("a.csv", "agent,seed,episode,success\nq,1,1,False\nq,1,2,True\n")
    assert read_trials(path, columns=Columns(measure="success"))["success"].tolist() == [0, 1]


def test_a_blank_value_is_named_and_keeps_the_later_trials_in_their_places(save):
    trials = read_trials(save("a.csv", "agent,seed,episode,return\nq,1,1,\nq,1,2,5\nq,2,1,3\nq,2,2,4\n"))
    assert (trials["outcome"] == "aborted").tolist() == [True, False, False, False]
    assert "no return: line 2" in trials.attrs["notes"][0]


def test_an_unnamed_column_of_learners_is_asked_for_and_not_taken_from_the_path(save):
    with pytest.raises(ValueError, match=r"no column named 'learner'.*--learner-column"):
        read_trials(save("a.csv", "policy,seed,episode,return\nq,1,1,5\nsarsa,1,1,6\n"))


@pytest.mark.parametrize(
    "layout",
    [
        "{0}/{1}.monitor.csv",
        "seed{1}/{0}.csv",
        "{0}_seed{1}.csv",
        "{0}_{1}/progress.csv",
        "{0}/{1}/{2}.monitor.csv",
    ],
)
def test_usual_layouts_give_the_learner_and_run(layout):
    cases = [(learner, run, worker) for learner in ("a2c", "q_lambda") for run in "12" for worker in "01"]
    found = learners_and_runs([Path("logs", layout.format(*case)) for case in cases])
    assert [(learner, run.removeprefix("seed")) for learner, run in found] == [case[:2] for case in cases]


@pytest.mark.parametrize(
    "names", [["ppo/pong.csv", "dqn/maze.csv"], ["lr_1/0.monitor.csv", "lr_2/1.monitor.csv"]]
)
def test_a_layout_that_could_be_read_two_ways_asks_for_a_pattern(names):
    with pytest.raises(ValueError, match="--pattern"):
        learners_and_runs(list(map(Path, names)))


def test_a_pattern_finds_the_files_and_its_other_fields_are_factors(save):
    for name in "q_lambda_0.1_1", "q_lambda_1e-1_2", "sarsa_0.5_1":
        save(f"logs [old]/{name}.csv", "reward\n3\n4\n")
    trials = read_trials(columns=Columns(pattern="logs [old]/{learner}_{rate}_{seed}.csv"))
    assert rows(trials.query("trial == 2"), "learner", "setting.rate", "run", "reward") == [
        ["q_lambda", "0.1", "1", 4],
        ["q_lambda", "0.1", "2", 4],
        ["sarsa", "0.5", "1", 4],
    ]
    assert trials["source"].nunique() == 1


def test_parallel_monitors_make_one_run_in_order_of_time_and_a_cut_line_is_named(save):
    save("logs/ppo/7/0.monitor.csv", monitor([(1, 5), (3, 5)]) + "-4")
    save("logs/ppo/7/1.monitor.csv", monitor([(2, 5), (4, 5)], start=0.5))
    save("logs/ppo/7/2.monitor.csv", monitor([]))
    trials = read_trials("logs", columns=Columns(pattern="{learner}/{run}/*.monitor.csv"))
    assert rows(trials, "run", "trial", "return") == [["7", n, n] for n in (1, 2, 3, 4)]
    assert "half written: line 5" in trials.attrs["notes"][0] and "2.monitor.csv" in trials.attrs["notes"][1]


def test_runs_with_one_budget_of_steps_are_compared_step_for_step(save):
    save("logs/slow/0.monitor.csv", monitor([(1, 10), (3, 10), (5, 10), (7, 10), (8, 10), (10, 10)]))
    save("logs/quick/0.monitor.csv", monitor([(2, 5), (40, 45), (9, 10)]))
    trials = read_trials("logs")
    assert trials.groupby("learner")["return"].agg(list).to_dict() == {
        "slow": [2, 6, 9],
        "quick": [2, 40, 24.5],
    }
    assert "span of 20 steps" in trials.attrs["notes"][-1]
    assert len(read_trials("logs", columns=Columns(by_steps=False))) == 9
    result = analyze(trials, control="slow")  # the sum of the spans is not the return of a run
    assert result.regret.empty and "wasted_return" not in result.learners


def test_monitors_of_different_environments_are_not_compared_unasked(save):
    for env in "Pong", "Maze":
        save(f"logs/{env}.monitor.csv", monitor([(1, 5)], env=env))
    with pytest.raises(ValueError, match="Maze and Pong, whose returns do not compare"):
        read_trials("logs")


def test_a_progress_file_gives_its_rollouts_and_skips_its_other_rows(save):
    text = "time/total_timesteps,rollout/ep_rew_mean,eval/mean_reward\n100,-40,\n150,,-9\n200,-35,\n"
    trials = read_trials(save("PPO_1/progress.csv", text), save("PPO_2/progress.csv", text))
    assert rows(trials.tail(2), "learner", "run", "trial", "rollout/ep_rew_mean") == [
        ["PPO", "2", 1, -40],
        ["PPO", "2", 2, -35],
    ]


def test_a_wide_table_has_a_run_in_each_column_however_long(save):
    path = save("a.csv", "episode,q_lambda_1,q_lambda_2,sarsa 1\n1,5,6,7\n2,4,,3\nMean,4.5,6,5\n")
    assert rows(read_trials(path, columns=Columns(measure="steps")), "learner", "run", "trial", "steps") == [
        ["q_lambda", "1", 1, 5],
        ["q_lambda", "1", 2, 4],
        ["q_lambda", "2", 1, 6],
        ["sarsa", "1", 1, 7],
        ["sarsa", "1", 2, 3],
    ]


def test_columns_are_learners_only_when_that_is_said(save):
    path = save("a.csv", "seed,episode,ppo,dqn\n4,1,5,6\n")
    with pytest.raises(ValueError, match="no column named 'return'"):
        read_trials(path, columns=Columns(measure="return"))
    trials = read_trials(path, columns=Columns(measure="return", wide=True))
    assert rows(trials, "learner", "run", "return") == [["ppo", "4", 5], ["dqn", "4", 6]]


def test_runs_that_log_at_different_intervals_are_lined_up_by_their_numbers(save):
    episodes = {"all": range(1, 41), "tenth": range(10, 41, 10)}
    text = "".join(f"{name},1,{e},{(e + 9) // 10}\n" for name, own in episodes.items() for e in own)
    trials = read_trials(save("a.csv", "agent,seed,episode,return\n" + text))
    assert rows(trials, "trial", "return") == 2 * [[1, 1], [2, 2], [3, 3], [4, 4]]
    assert trials.attrs["trial"] == "span of 10 episodes"


@pytest.mark.parametrize("numbers", [[1, 3], [1, 2, 4, 5], [0.1, 0.2, 0.3, 0.4], [901, 903, 908, 920]])
def test_a_lost_row_or_a_serial_number_is_no_other_interval(save, numbers):
    others = [0.7, 0.8, 0.9, 1.0] if numbers[0] < 1 else [1, 2, 3, 4]
    text = "".join(f"q,{run},{e},5\n" for run, own in enumerate([numbers, others]) for e in own)
    trials = read_trials(save("a.csv", "agent,seed,episode,return\n" + text))
    assert trials["trial"].tolist() == numbers + others


def test_failures_are_not_lost_in_spans_of_a_cost(save):
    text = "learner,run,step,cost,outcome\na,1,10,1,failure\na,1,20,1,failure\nb,1,20,9,success\n"
    with pytest.raises(ValueError, match="--by-episodes"):
        read_trials(save("a.csv", text), columns=Columns(measure="cost"))


def test_every_tenth_episode_adds_up_to_no_regret(save):
    text = "".join(f"{name},{r},{e},{e + r}\n" for name in "ab" for r in (1, 2) for e in (10, 20, 30, 40))
    result = analyze(read_trials(save("a.csv", "agent,seed,episode,return\n" + text)), control="a")
    assert result.regret.empty and "wasted_return" not in result.learners


@pytest.mark.parametrize(
    ("file", "header", "columns"),
    [
        ("progress.csv", "training_iteration,timesteps_total,episode_reward_mean", Columns()),  # RLlib
        ("progress.txt", "Epoch,TotalEnvInteracts,AverageEpRet", Columns()),  # Spinning Up
        ("log.csv", "episode,frames,return", Columns(steps="frames")),
        ("log.csv", "episode,global_step,return", Columns(by_steps=True)),
    ],
)
def test_other_loggers_runs_are_compared_step_for_step(save, file, header, columns):
    save(f"logs/a/a_s0/{file}", f"{header}\n1,50,1\n2,100,3\n3,150,5\n4,200,7\n")
    save(f"logs/b/b_s0/{file}", f"{header}\n1,100,2\n2,200,6\n")
    trials = read_trials("logs", columns=columns)
    assert rows(trials, "learner", trials.attrs["measure"]) == [["a", 2], ["a", 6], ["b", 2], ["b", 6]]


def test_an_export_of_weights_and_biases_gives_one_run_for_each_column_of_the_measure(save):
    text = "Step,q_1 - return,q_1 - return__MIN,q_1 - loss,q_2 - return\n10,1,0,9,3\n20,2,0,9,4\n"
    trials = read_trials(save("a.csv", text), columns=Columns(measure="return"))
    assert rows(trials, "run", "return") == [["1", 1], ["1", 2], ["2", 3], ["2", 4]]


def test_a_slip_in_the_first_row_does_not_rename_the_control(save):
    text = "learner,run,trial,decisions\nhandcrafted.,1,1,5\nhandcrafted,1,2,5\nhandcrafted,1,3,5\nq,1,1,9\n"
    assert analyze(read_trials(save("a.csv", text))).control == "handcrafted"


def test_the_interval_of_a_share_of_successes_stays_between_zero_and_one(save):
    text = "agent,seed,episode,success\nq,1,1,True\nq,2,1,False\nq,3,1,True\n"
    result = analyze(read_trials(save("a.csv", text), columns=Columns(measure="success")))
    assert result.learners.loc["q", ["low", "high"]].tolist() == [0, 1]
