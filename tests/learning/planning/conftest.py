import numpy as np
import pytest
from scipy import sparse

from learning import MDP


@pytest.fixture(scope="session")
def random_tables():
    def draw(seed, states=12, actions=3, density=0.3, barred=0.2):
        """Dense transitions and costs; action 0 is always allowed."""
        rng = np.random.default_rng(seed)
        shape = (states, actions, states)
        transitions = rng.random(shape) * (rng.random(shape) < density)
        np.put_along_axis(transitions, rng.integers(states, size=(states, actions, 1)), 1.0, axis=2)
        costs = rng.normal(size=(states, actions))
        costs[:, 1:][rng.random((states, actions - 1)) < barred] = np.inf
        return transitions / transitions.sum(axis=2, keepdims=True), costs

    return draw


@pytest.fixture(scope="session")
def moves():
    def build(successors, costs, discount):
        """A deterministic model, from the next state of each state and action."""
        return MDP(np.eye(len(successors))[np.array(successors)], costs, discount)

    return build


@pytest.fixture(scope="session")
def slippery_grid():
    def build(side, seed):
        """Sparse transitions and unit costs, with one goal, and the states in a random order."""
        name = np.random.default_rng(seed).permutation(side * side)
        y, x = np.divmod(np.arange(side * side), side)
        steps = (0, 1), (1, 0), (0, -1), (-1, 0)
        to = [name[(y + dy).clip(0, side - 1) * side + (x + dx).clip(0, side - 1)] for dy, dx in steps]
        successors = np.empty((side * side, 4, 3), int)
        successors[name] = np.transpose([[to[a], to[a - 1], to[a - 3]] for a in range(4)], (2, 0, 1))
        costs = np.ones((side * side, 4))
        successors[0], costs[0] = 0, 0
        rows = np.repeat(np.arange(costs.size), 3)
        return sparse.csr_array((np.tile([0.8, 0.1, 0.1], costs.size), (rows, successors.ravel()))), costs

    return build
