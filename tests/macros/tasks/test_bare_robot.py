"""The built-in tasks for a robot with no turret."""

import random

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import learning
from khepera.tick import Senses
from khepera_lab import envs
from khepera_lab.experiment import Experiment
from khepera_lab.study import Study
from macros import tasks
from macros.tasks import avoid

BARE = ["avoid", "follow-wall", "t-maze", "reach-light"]


def played(env, count, at_random=False, seed=5):
    """For each trial, its steps."""
    task, draw, trials = env.task, random.Random(seed), []
    for number in range(count):
        state, over, steps = env.reset(seed=None if number else seed)[0], False, []
        while not over:
            allowed = np.flatnonzero(task.masks[state])
            action = draw.choice(allowed) if at_random else task.handcrafted_action(state)
            state, reward, ended, truncated, info = env.step(action)
            steps.append({**info, "action_mask": None, "state": state, "reward": reward})
            over = ended or truncated
        trials.append(steps)
    return trials


def true_share(trials):
    return np.mean([steps[-1]["true_success"] for steps in trials])


def mean_reward(trials):
    return np.mean([sum(step["reward"] for step in steps) for steps in trials])


@pytest.mark.parametrize(
    ("left", "right", "highest", "expected"),
    [(0.5, 0.5, 0, 1), (0.5, -0.5, 0, 0), (0.5, 0.5, 1023, 0), (0.25, 0.5, 341, 0.75 * 0.5 * 2 / 3)],
)
def test_fitness_is_floreano_and_mondadas(left, right, highest, expected):
    """V (1 - √Δv)(1 - i), with each wheel's speed from -0.5 to 0.5."""
    left_mm, right_mm = 2 * avoid.TOP_MM_S * left, 2 * avoid.TOP_MM_S * right
    turned_deg = np.degrees((right_mm - left_mm) / avoid.WHEEL_BASE_MM)
    senses = Senses(time_s=1, travel_mm=(left_mm + right_mm) / 2, heading_deg=turned_deg)
    senses.proximity[6] = highest
    assert avoid.fitness(senses, avoid.Seen()) == pytest.approx(expected)


def test_every_task_is_registered_with_gymnasium():
    ours = [spec for spec in gymnasium.registry.values() if spec.entry_point == "khepera_lab.envs:make"]
    assert tuple(spec.kwargs["task"] for spec in ours) == tasks.NAMES


@pytest.mark.parametrize("name", ["avoid", "t-maze"])
def test_a_policy_made_for_the_environment_fits_a_study_of_its_task(name, tmp_path):
    task = tasks.named(name)
    problem = learning.problem_of(envs.simulated(task), task.discount)
    choices = [task.handcrafted_action(state) for state in range(task.states)]
    learning.save_policy(learning.FixedPolicy(problem, choices), file := tmp_path / "policy.json")
    experiment = Experiment(Study(task=name, learners=[{"name": "frozen", "policy": str(file)}]))
    (values,) = experiment.policies.values()
    assert values.argmin(axis=1).tolist() == choices
    assert (problem.endless, problem.failures) == (experiment.problem.endless, experiment.problem.failures)


def test_a_misspelt_name_is_refused_with_the_right_one():
    with pytest.raises(ValueError, match="did you mean 't-maze'"):
        tasks.named("tmaze")


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["Avoid", "FollowWall", "TMaze", "ReachLight", "ClearArena"])
def test_gymnasiums_checker_passes(name):
    check_env(gymnasium.make(f"khepera_lab:{name}-v0").unwrapped, skip_render_check=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", BARE)
@pytest.mark.parametrize("reset", ["scatter", "carry-on"])
def test_the_line_and_the_compiled_loop_give_the_same_steps(name, reset):
    options = {"reset": reset, "max_decisions": 20, "robot_seed": 3}
    compiled, line = (make(tasks.named(name), **options) for make in (envs.simulated, envs.emulated))
    assert compiled.backend.is_compiled
    assert played(compiled, 2, at_random=True) == played(line, 2, at_random=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", BARE)
@pytest.mark.parametrize(
    "options", [{"robot_seed": 21}, {"model": "khepera1", "robot_seed": 22}, {"baud": 9600}]
)
def test_unattended_the_handcrafted_policy_truly_succeeds_and_the_random_one_does_worse(name, options):
    env = envs.simulated(tasks.named(name), reset="carry-on", **options)
    good, bad = played(env, 30), played(env, 30, at_random=True)
    assert true_share(good) >= 0.8 and mean_reward(good) > mean_reward(bad) + 10


@pytest.mark.slow
@pytest.mark.parametrize("name", ["avoid", "follow-wall"])
def test_a_robot_that_acts_at_random_keeps_count_of_its_cables_twist(name):
    env = envs.simulated(tasks.named(name), reset="carry-on", robot_seed=21)
    env.reset(seed=5)
    origin = env.world.truth().heading_deg / 360 - env.turns
    played(env, 50, at_random=True)
    assert env.turns == pytest.approx(env.world.truth().heading_deg / 360 - origin, abs=0.3)
    assert not env.turns_in_doubt


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t-maze", "reach-light"])
@pytest.mark.parametrize("power", [0.3, 10])
def test_a_success_is_sensed_only_at_the_lamp_whatever_its_strength(name, power):
    task = tasks.named(name)
    env = envs.simulated(
        task, reset="carry-on", arena={"lights": [task.arena["lights"][0] | {"power": power}]}
    )
    sensed = [steps for steps in played(env, 60, at_random=True) if steps[-1]["outcome"] == "success"]
    assert len(sensed) >= 3 and true_share(sensed) == 1


@pytest.mark.slow
def test_the_robot_gets_itself_back_to_the_foot_of_the_t_from_wherever_it_was_left():
    env, draw = envs.simulated(tasks.named("t-maze"), reset="carry-on", robot_seed=23), random.Random(0)
    for number in range(60):
        state, over = env.reset(seed=None if number else 0)[0], False
        at = env.world.truth()
        assert 240 < at.x_mm < 360 and at.y_mm < 130 and abs(at.heading_deg % 360 - 90) < 30
        while not over:
            state, _, ended, truncated, _ = env.step(draw.choice(np.flatnonzero(env.task.masks[state])))
            over = ended or truncated
