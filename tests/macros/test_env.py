import dataclasses
import time
from typing import NamedTuple

import pytest

import learning
from khepera.errors import Stalled
from khepera.tick import AMBIENT, DONE, drive
from khepera_lab import envs
from khepera_lab.records.contents import Trial
from khepera_lab.trial_loop import play, replay_decisions
from macros import Macro, Reward, Task
from macros.interpreter import unasked_readings
from sim.arena import Arena


class State(NamedTuple):
    odd: bool
    far: bool


def perceive(senses, memory):
    return State(senses.time_s % 0.1 < 0.05, senses.travel_mm > 50)


def roll(senses, memory):
    return drive(40, 0)


def stand(senses, memory):
    return DONE


def debt(senses, memory):
    return -3 * senses.tick_s


ENDLESS = Task(
    "rolling",
    State,
    perceive,
    [Macro(roll, lasts_s=0.3), Macro(stand)],
    reward=Reward(debt, per="tick"),
    success=None,
    judge=lambda trial: trial.end.x_mm - trial.start.x_mm > 15,
    arena={"balls": 0, "stick": None, "starts": [{"x_mm": 100, "y_mm": 250, "heading_deg": 0}]},
    max_decisions=2,
)


def started(make=envs.emulated, changes=None, **options):
    env = make(dataclasses.replace(ENDLESS, **changes or {}), **options)
    env.reset(seed=0)
    return env


def test_an_action_of_fixed_length_outlasts_changes_of_features_and_earns_its_ticks_rewards():
    _, reward, _, _, info = started().step(0)
    assert info["seconds"] == pytest.approx(0.3, abs=0.015) and reward == pytest.approx(-3 * info["seconds"])


def test_a_measure_that_is_better_lower_is_rewarded_with_its_negative():
    def bumps(senses, memory):
        return 4

    assert started(changes={"reward": Reward(bumps, lower_is_better=True)}).step(0)[1] == -4


def test_an_unattended_endless_task_goes_from_period_to_period_without_a_stop():
    env = started(reset="carry-on")
    start = env.world.truth()
    for _ in range(3):
        env.step(0)
        _, _, ended, truncated, info = env.step(0)
        assert (ended, truncated, info["outcome"], info["true_success"]) == (False, True, "period", True)
        env.reset()
        assert env.progress.wheels == (5, 5)
    end = env.world.truth()
    assert end.time_s - start.time_s == pytest.approx(1.8, abs=0.08)
    assert end.x_mm - start.x_mm == pytest.approx(40 * 1.8, rel=0.08)


def test_the_judge_sees_only_its_own_period():
    env = started(reset="carry-on")
    assert [env.step(0)[4].get("true_success") for _ in range(2)] == [None, True]
    env.reset()
    assert [env.step(1)[4].get("true_success") for _ in range(2)] == [None, False]


def test_the_wheels_stop_at_the_end_of_a_period_that_an_operator_follows():
    env = started(reset="operator")
    env.step(0)
    env.step(0)
    assert env.progress.wheels == (0, 0)


def test_a_failure_cuts_a_fixed_action_short_and_stops_the_wheels():
    env = started(changes={"failure": "far", "macros": [Macro(roll, lasts_s=5)]})
    _, _, ended, truncated, info = env.step(0)
    assert (ended, truncated, info["outcome"], env.progress.wheels) == (True, False, "failure", (0, 0))
    assert info["seconds"] == pytest.approx(50 / 40, abs=0.15)


def at_a_wall(senses, memory):
    return State(False, senses.gaps_mm.min() < 15)


@pytest.mark.parametrize("tidy", [None, Macro(stand)])
def test_no_simulated_trial_begins_on_the_last_ones_ending(tidy):
    changes = {"perceive": at_a_wall, "success": "far", "tidy": tidy, "max_decisions": 100}
    env = started(changes=changes, reset="carry-on")
    while not env.step(0)[2]:
        pass
    if tidy is None:
        with pytest.raises(Stalled, match="senses success before the trial has begun"):
            env.reset()
    else:  # which fails to leave the wall, so the robot is put back
        env.reset()
        assert env.world.truth().x_mm == pytest.approx(100, abs=30)


def test_lasting_a_period_is_the_success_of_a_task_that_can_only_fail():
    env, outcomes = started(changes={"failure": "far"}, reset="carry-on"), []
    while "failure" not in outcomes:
        _, _, ended, truncated, info = env.step(0)
        if truncated:
            env.reset()
        if ended or truncated:
            outcomes += [info["outcome"], ended, env.progress.wheels]
    assert outcomes == ["success", False, (5, 5)] * 2 + ["failure", True, (0, 0)]
    problem = learning.problem_of(env, 0.9)
    assert problem.endless and problem.failures == [2, 3]


class Listener(learning.Learner):
    def act(self, state, mask):
        return 0

    def observe(self, transition):
        vars(self).setdefault("heard", []).append((transition.cost, transition.duration, transition.ended))


@pytest.mark.parametrize(("cost", "duration"), [("decisions", 1), ("seconds", 0.3)])
def test_a_learner_gets_the_reward_apart_from_the_duration_and_a_period_is_no_ending(cost, duration):
    env, trial = started(cost=cost), Trial(1)
    live, replayed = (Listener(learning.problem_of(env, 0.9)) for _ in range(2))
    play(trial, 0, env.step, live, ENDLESS.masks)
    replay_decisions([trial], replayed, ENDLESS.masks)
    assert live.heard == replayed.heard == [pytest.approx((0.9, duration, False), rel=0.05)] * 2
    assert live.problem.feature_names == ("odd", "far") and live.problem.action_names == ("roll", "stand")


@pytest.mark.slow
def test_the_robot_stops_under_a_slow_learner_and_drives_on_at_its_next_action(khepera_sim):
    khepera_sim.place_robot(100, 400)
    with envs.on_port(khepera_sim.serve(), ENDLESS, max_decisions=10) as env:
        env.reset()
        env.step(0)
        assert env.progress.wheels == (5, 5)
        deadline = time.monotonic() + 10
        while khepera_sim.truth().left_mm_s > 1 and time.monotonic() < deadline:
            time.sleep(0.05)
        stopped = khepera_sim.truth()
        assert stopped.left_mm_s <= 1
        env.step(0)
        env.step(0)
        assert khepera_sim.truth().x_mm > stopped.x_mm + 3


@pytest.mark.khepera_sim(gripper=False, camera=False)
def test_a_robot_that_has_lost_count_of_its_cables_twist_waits_to_be_untwisted(khepera_sim):
    env = envs.on_robot(khepera_sim.connect(), ENDLESS)
    env.reset()
    env.step(0)
    env.senses.tether.lost_deg = 400
    with pytest.raises(Stalled, match="Untwist the cable"):
        env.reset()
    khepera_sim.wait(0.2)
    assert abs(khepera_sim.truth().left_mm_s) < 1
    env.turns = 0
    env.reset()


def brightest(senses):
    return senses.ambient.min()


def lit(senses, memory):
    return State(False, brightest(senses) < 100)


@pytest.mark.parametrize("make", [envs.emulated, envs.simulated])
def test_using_a_reading_that_was_not_asked_for_is_an_error(make):
    with pytest.raises(ValueError, match=r"senses\.ambient is never read: give the task `reads=AMBIENT`"):
        started(make, {"perceive": lit})


def test_a_reading_that_was_not_asked_for_is_found_behind_a_lazy_import(tmp_path, monkeypatch):
    (tmp_path / "light_meter.py").write_text("def brightest(senses): return senses.ambient.min()")
    monkeypatch.syspath_prepend(tmp_path)
    scope = {"__name__": "theirs", "State": State}
    exec("lazy from light_meter import brightest\ndef lit(s, m): return State(False, brightest(s))", scope)
    assert unasked_readings(dataclasses.replace(ENDLESS, perceive=scope["lit"])) == ["ambient"]


def test_a_reading_may_be_used_once_a_macro_has_asked_for_it():
    def glance(senses, memory):
        memory.reads = AMBIENT
        return DONE if senses.fresh & AMBIENT and brightest(senses) > 400 else drive(0, 0)

    assert started(changes={"macros": [Macro(glance)]}).step(0)[4]["ticks"] == 1


@pytest.mark.parametrize("make", [envs.emulated, pytest.param(envs.simulated, marks=pytest.mark.slow)])
def test_a_reward_that_is_no_number_is_refused_by_name(make):
    def broken(senses, memory):
        return float("nan") if senses.travel_mm > 5 else 0.0

    env = started(make, {"reward": Reward(broken)})
    with pytest.raises(ValueError, match="broken returned nan, but should return a finite number"):
        env.step(0)


def test_a_study_changes_the_tasks_arena_key_by_key_and_a_whole_arena_replaces_it():
    changed = envs.arena_of(ENDLESS, {"width_mm": 900})
    assert (changed.width_mm, changed.balls, len(changed.starts)) == (900, 0, 1)
    assert envs.arena_of(ENDLESS, Arena()) == Arena()
    with pytest.raises(ValueError, match=r"'rolling' needs an arena with lights and zones\.home"):
        envs.arena_of(dataclasses.replace(ENDLESS, needs=["starts", "lights", "zones.home"]))
