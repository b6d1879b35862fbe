import importlib.util
import random

import numpy as np
import pytest

from khepera_lab import envs
from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import Trial
from khepera_lab.study import Study
from khepera_lab.trial_loop import play
from macros import BALL_AND_STICK as TASK
from sim.arena import Arena, Obstacle, Wall
from sim.faults import Faults


def trials(env, count, seed=0, policy=TASK.handcrafted_action):
    """For each trial: its decisions, whether it was sensed a success, and whether it was one."""
    rows = []
    for number in range(count):
        state, _ = env.reset(seed=None if number else seed)
        decisions, over = 0, False
        while not over:
            state, _, ended, timed_out, info = env.step(policy(state))
            decisions, over = decisions + 1, ended or timed_out
        rows.append((decisions, ended, info["true_success"]))
    return np.array(rows, float).T


def at_random(seed=0):
    draw = random.Random(seed).choice
    return lambda state: draw([action for action, allowed in enumerate(TASK.mask(state)) if allowed])


@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        ("handcrafted", {"seed": 1, "reset": "carry-on"}),
        ("q-learning", {"seed": 2, "cost": "seconds", "robot": {"baud": 9600}}),
        ("default", {"seed": 3, "robot": {"model": "khepera1", "vary": True, "latency_ms": 16}}),
        ("random", {"seed": 4, "robot": {"baud": 115200}}),
    ],
)
def test_bytes_through_the_driver_give_the_same_records_as_the_compiled_loop(learner, settings):
    experiment = Experiment(Study(learners=[learner], trials=3, max_decisions=25, **settings))
    fast, seeds = experiment.run(learner), experiment.seeds(learner, 1)
    env, agent = envs.emulated(**options_of(experiment, seeds)), experiment.learner(learner, seeds.learner)
    for expected in fast.trials:
        trial = Trial(expected.number)
        state = experiment.start(env, learner, seeds, trial.number)
        play(trial, state, env.step, agent, experiment.masks)
        assert trial == expected
    assert env.backend.emulator.log


def options_of(experiment, seeds):
    study, robot = experiment.study, experiment.study.robot
    return {
        **{name: getattr(study, name) for name in ("reset", "cost", "max_decisions")},
        **{name: getattr(robot, name) for name in ("model", "baud", "latency_ms")},
        "robot_seed": seeds.robot if robot.vary else None,
    }


def test_the_handcrafted_policy_succeeds_and_the_random_one_needs_over_twice_its_decisions():
    decisions, sensed, true = trials(envs.simulated(), 200)
    assert sensed.mean() >= 0.95 and true[sensed > 0].mean() >= 0.98
    wasteful, sensed, true = trials(envs.simulated(), 100, policy=at_random())
    assert wasteful.mean() >= 2 * decisions.mean() and true[sensed > 0].mean() >= 0.98


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"baud": 9600},
        {"latency_ms": 16},
        {"reset": "carry-on"},
        {"model": "khepera1", "robot_seed": 5},
        {"robot_seed": 6, "arena": Arena(ball_diameter_mm=40, wall_brightness=0.7)},
        {"arena": Arena(wall_height_mm=35)},
        {"arena": Arena(700, 600, 5, walls=(Wall(400, 600, 400, 400),), obstacles=(Obstacle(450, 150),))},
    ],
    ids=str,
)
def test_the_handcrafted_policy_copes_with(options):
    _, sensed, true = trials(envs.simulated(**options), 100)
    assert sensed.mean() >= 0.9 and true[sensed > 0].mean() >= 0.98


@pytest.mark.slow
def test_the_handcrafted_policy_rides_out_a_faulty_line():
    env = envs.emulated(faults=Faults.spoiling(0.01, seed=1, reboot=0.0003))
    _, sensed, true = trials(env, 6)
    assert sensed.all() and true.all()
    assert env.backend.robot.faults > 50 and env.backend.robot.reboots > 0


def test_the_wheels_are_told_to_stop_and_the_arm_is_up_at_every_decision():
    env, policy = envs.simulated(), at_random()
    state, _ = env.reset(seed=1)
    for _ in range(300):
        state, _, ended, timed_out, _ = env.step(policy(state))
        world = env.world.state
        assert world.left.wanted == world.right.wanted == 0 and world.gripper.arm < 185
        if ended or timed_out:
            state, _ = env.reset()


def test_a_masked_action_is_a_motionless_step_at_the_usual_cost():
    env = envs.simulated()
    _, info = env.reset(seed=0)
    before, escape = env.world.truth(), TASK.action("escape")
    assert not info["action_mask"][escape] and env.step(escape)[1] == -1
    assert (env.world.truth().x_mm, env.world.truth().heading_deg) == (before.x_mm, before.heading_deg)


def test_a_twisted_tether_is_unwound_uncounted():
    env, plain = envs.simulated(), envs.simulated()
    env.reset(seed=0)
    plain.reset(seed=0)
    env.turns, idle = 3.2, TASK.action("escape")
    assert env.step(idle)[4]["ticks"] == plain.step(idle)[4]["ticks"]
    assert env.world.truth().heading_deg - plain.world.truth().heading_deg == pytest.approx(-3 * 360, abs=15)


OWN_TASK = """
from typing import NamedTuple
from khepera.tick import DONE, drive
from macros import Macro, Task
from macros.parts import elapsed_s

class State(NamedTuple):
    there: bool

def perceive(senses, memory):
    return State(False)

def spin(senses, memory):
    return DONE if elapsed_s(memory, senses) > {seconds} else drive(0, helper.rate())

task = Task("spinning", State, perceive, [Macro(spin)])
"""


@pytest.mark.slow
def test_editing_a_macro_or_a_helper_that_it_calls_changes_the_next_run(tmp_path):
    def load(name, source, **scope):
        path = tmp_path / f"{name}.py"
        path.write_text(source)
        module = importlib.util.module_from_spec(importlib.util.spec_from_file_location(name, path))
        vars(module).update(scope)
        exec(compile(source, path, "exec"), vars(module))
        return module

    def turned_deg(seconds, rate):
        helper = load("helper", f"def rate():\n    return {rate}\n")
        env = envs.simulated(load("own", OWN_TASK.format(seconds=seconds), helper=helper).task)
        assert env.backend.is_compiled
        env.reset(seed=0)
        env.step(0)
        return env.turns * 360

    assert turned_deg(1, 86.5) == pytest.approx(86.5, rel=0.1)
    assert turned_deg(1, -86.5) == pytest.approx(-86.5, rel=0.1)
    assert turned_deg(2, -86.5) == pytest.approx(-173, rel=0.1)


@pytest.mark.parametrize("arena", [Arena(balls=0), Arena(stick=None)])
def test_an_arena_in_which_the_task_cannot_be_done_is_refused(arena):
    with pytest.raises(ValueError, match=r"needs an arena with (balls|stick)"):
        envs.simulated(arena=arena)
