"""Learning on Gymnasium environments, on known models and off line."""

import subprocess
import sys

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import learning

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", [name for name in learning.LEARNERS if name not in ("random", "q-hat")])
def test_learns_a_shortest_way_over_the_frozen_lake(name):
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    learner = learning.make(
        name, learning.problem_of(env, 0.9), seed=1, **({} if name == "default" else {"initial": -1})
    )
    learning.learn_on_env(learner, env, 500, seed=1)
    assert learning.learn_on_env(learning.freeze(learner), env, 1) == [(6, -1, True)]


class Corridor(gymnasium.Env):
    """Shows the given observations in turn, and allows one action at a time by rewriting one mask."""

    action_space = spaces.Discrete(4, start=10)

    def __init__(self, space, sights):
        self.observation_space, self.sights, self.mask = space, sights, np.zeros(4, np.int8)

    def look(self, place):
        self.place, self.mask[:] = place, np.arange(4) == place
        return self.sights[place], {"action_mask": self.mask, "seconds": 2}

    def reset(self, seed=None, options=None):
        return self.look(0)

    def step(self, action):
        assert action == 10 + self.place
        seen, info = self.look(self.place + 1)
        return seen, -4, False, self.place == 2, info


@pytest.mark.parametrize(
    ("space", "sights"),
    [
        (spaces.Discrete(16, start=-3), [-3, 6, 12]),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(8, start=1)]), [(0, 1), (1, 2), (1, 8)]),
        (spaces.MultiDiscrete([4, 4]), [[0, 0], [2, 1], [3, 3]]),
        (spaces.Box(-1, 2, (2,), int), [[-1, -1], [1, 0], [2, 2]]),
        (spaces.MultiBinary(4), [[0, 0, 0, 0], [1, 0, 0, 1], [1, 1, 1, 1]]),
        (
            spaces.Dict(x=spaces.Discrete(4), y=spaces.Discrete(4)),
            [{"x": n // 4, "y": n % 4} for n in (0, 9, 15)],
        ),
    ],
)
def test_any_discrete_space_is_numbered_and_masks_durations_and_time_outs_are_passed_on(space, sights):
    env = Corridor(space, sights)
    learner = learning.make("adp", learning.problem_of(env, 0.5), initial=8)
    assert learning.learn_on_env(learner, env, 1, duration="seconds") == [(2, 8, False)]
    assert learner.action_values()[[0, 9, 15], [0, 1, 2]].tolist() == [4 + 6 / 4, 4 + 8 / 4, 8]


class AskedForItsMask(Corridor):
    def look(self, place):
        return super().look(place)[0], {}

    def action_masks(self):
        return self.mask


class ShowingItsMask(Corridor):
    def look(self, place):
        return {"observation": super().look(place)[0], "action_mask": self.mask}, {}


@pytest.mark.parametrize(
    "env",
    [
        gymnasium.Wrapper(AskedForItsMask(spaces.Discrete(16), [0, 1, 2])),
        ShowingItsMask(
            spaces.Dict(observation=spaces.Discrete(16), action_mask=spaces.MultiBinary(4)), [0, 1, 2]
        ),
    ],
)
def test_masks_are_also_taken_from_a_method_or_the_observation(env):
    learner = learning.make("q-learning", learning.problem_of(env, 0.5))
    learning.learn_on_env(learner, env, 20)
    assert learner.table("tries")[:2].tolist() == [[20, 0, 0, 0], [0, 20, 0, 0]]


def test_an_observation_outside_its_space_is_refused():
    env = Corridor(spaces.Tuple([spaces.Discrete(4)] * 2), [(0, 4)])
    with pytest.raises(ValueError, match=r"\(0, 4\) is outside .* 4 is not a whole number from 0 to 3"):
        learning.learn_on_env(learning.make("q-learning", learning.problem_of(env, 0.5)), env, 1)


def test_an_environment_may_name_its_actions():
    env = Corridor(spaces.Discrete(16), [])
    env.problem_details = {"action_names": tuple("abcd")}
    assert learning.problem_of(gymnasium.Wrapper(env), 0.5).action_names == tuple("abcd")


def test_an_environment_with_no_time_limit_is_given_one():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False).unwrapped
    into_the_wall = learning.FixedPolicy(learning.problem_of(env, 0.9), [0] * 16)
    assert learning.learn_on_env(into_the_wall, env, 1, max_decisions=50) == [(50, 0, False)]


def test_an_environment_that_does_not_fit_is_refused(problem):
    with pytest.raises(ValueError, match="discrete observations, not Box"):
        learning.problem_of(gymnasium.make("CartPole-v1"), 0.9)
    screen = gymnasium.make("FrozenLake-v1").unwrapped
    screen.observation_space = spaces.Box(0, 255, (84, 84), np.uint8)
    with pytest.raises(ValueError, match="too many observations for a table"):
        learning.problem_of(screen, 0.9)
    with pytest.raises(ValueError, match="has 16 states and 4 actions, not 64 and 4"):
        learning.learn_on_env(learning.make("sarsa", problem()), gymnasium.make("FrozenLake8x8-v1"), 1)


def test_a_known_model_with_long_rows_is_sampled_by_its_probabilities(problem):
    chances = np.arange(1, 17) / 136
    mdp = learning.MDP(np.tile(chances, (16, 4, 1)), np.ones((16, 4)), 0.5)
    learner = learning.make("q-learning", problem())
    assert learning.learn_on_model(learner, mdp, 10**6, start=3, max_decisions=10**7) == (1, 0, 10**6)
    assert learner.table("visits") / 10**6 == pytest.approx(chances, abs=0.001)


@pytest.mark.parametrize("start", [16, -1, [1, 2], [0] * 16, [np.nan] * 16])
def test_a_bad_start_is_refused(random_model, problem, start):
    with pytest.raises(ValueError, match="start must be"):
        learning.learn_on_model(learning.make("sarsa", problem()), random_model(1).mdp, 1, start=start)


@pytest.fixture
def log():
    columns = ["run", "trial", "state", "action", "cost", "next_state", "ended", "seconds"]
    return pd.DataFrame([(1, 1, 1, 2, 8.0, 5, True, 1.0), (2, 1, 0, 1, 1.0, 1, False, 2.0)], columns=columns)


@pytest.mark.parametrize("name", [name for name in learning.LEARNERS if name != "random"])
def test_off_line_values_rest_on_recorded_actions_only(problem, log, name):
    learner = learning.make(name, problem())
    learning.learn_offline(learner, log, duration="seconds", passes=200)
    assert learner.policy_values()[0, 1] == pytest.approx(1 + 8 / 4, abs=0.05)
    assert learning.freeze(learner).act(0, (1, 1, 1, 1)) == 1


def test_off_line_with_masks_repeats_what_was_learnt_on_line(problem, log):
    learner = learning.make("q-learning", problem())
    learning.learn_offline(learner, log.to_dict("list"), mask=lambda state: (1, 1, 1, 0))
    assert learner.action_values()[:2].tolist() == [[0, 1, 0, np.inf], [0, 0, 8, np.inf]]


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("state", [1, 99], "row 1 of the decisions: state must be 0 to 15, not 99"),
        ("ended", ["True", "False"], "row 0 of the decisions: ended must be"),
        ("cost", [1, np.nan], "row 1 of the decisions: cost must be"),
    ],
)
def test_a_bad_row_is_named(problem, log, column, values, message):
    with pytest.raises(ValueError, match=message):
        learning.learn_offline(learning.make("sarsa", problem()), log.assign(**{column: values}))


def test_code_cached_for_one_size_of_problem_never_runs_for_another(tmp_path, monkeypatch):
    script = """if True:
        import sys, learning
        for states in map(int, sys.argv[1:]):
            learner = learning.make("random", learning.Problem(states, 1, 0.5))
            learner.observe(learning.Transition(1, [1], 0, 1.0, 0, [1], True))
            assert learner.table("tries")[1, 0] == 1"""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    for sizes in ["2"], ["9"], ["2", "9"]:
        assert subprocess.run([sys.executable, "-c", script, *sizes]).returncode == 0
