"""Nearly every test uses 16 states and 4 actions, as FrozenLake has, since each size compiles anew."""

from typing import NamedTuple

import numpy as np
import pytest

import learning

STATES, ACTIONS = 16, 4
FEATURES = (np.arange(STATES)[:, None] >> np.arange(4)) & 1


class Model(NamedTuple):
    """Dense tables, from which the tests work out their own answers."""

    p: np.ndarray
    cost: np.ndarray
    allowed: np.ndarray
    discount: float

    @property
    def mdp(self):
        return learning.MDP(self.p, np.where(self.allowed[..., None], self.cost, np.inf), self.discount)


@pytest.fixture
def random_model():
    """Three outcomes a pair, each with its own cost of either sign. The last state is a goal."""

    def draw(seed, masks=True):
        rng = np.random.default_rng(seed)
        p = np.zeros((STATES, ACTIONS, STATES))
        for pair in np.ndindex(STATES, ACTIONS):
            p[pair][rng.choice(STATES, 3, replace=False)] = rng.dirichlet([6, 6, 6])
        cost = rng.uniform(-0.5, 1.5, (STATES, ACTIONS, 1)) + rng.uniform(0, 0.5, p.shape)
        allowed = rng.random((STATES, ACTIONS)) < (0.8 if masks else 1)
        allowed[np.arange(STATES), rng.integers(ACTIONS, size=STATES)] = True
        p[-1], cost[-1] = np.eye(STATES)[-1], 0
        return Model(p, cost, allowed, 0.7)

    return draw


@pytest.fixture
def problem():
    def build(discount=0.5, **details):
        names = {"feature_names": ("a", "b", "c", "d"), "action_names": ("left", "down", "right", "no")}
        return learning.Problem(STATES, ACTIONS, discount, FEATURES, **names, **details)

    return build


@pytest.fixture
def show():
    """Tell a learner of one decision."""

    def observe(learner, state, action, cost, after, ended=False, duration=1.0, mask=(1, 1, 1, 1), then=None):
        learner.observe(learning.Transition(state, mask, action, cost, after, then or mask, ended, duration))

    return observe
