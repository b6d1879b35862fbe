"""Modified policy iteration for models that mix quickly, where a few sweeps spread any news.

Only differences between values matter to the policy and to the error bound, so values are kept centred
on 0, and the slow common mode, which decays as γⁿ, is never waited for.
"""

import numpy as np

from learning.mdp import MDP
from learning.planning.rows import EPSILON, Rows, dot, empty_rows, rows_of, unchecked

MAX_GAIN = 1e5  # what single precision can deliver in one evaluation
TRIAL_SWEEPS = 6  # enough to tell how quickly a policy mixes
AFFORDABLE_SWEEPS = 150  # about what it costs to renumber the states and solve in that order


class Greedy:
    """The ordinary Bellman operator, for values that change a little at a time.

    It keeps a floor under each action's value, and backs up only the actions whose floor is below the
    best so far. The result is that of a full backup.
    """

    def __init__(self, mdp: MDP) -> None:
        self._rows = rows_of(mdp)
        self._discount = mdp.discount
        self._costs = mdp.costs
        self._floors = mdp.costs.copy()  # the action values of `_values`, to begin with
        self._values = np.zeros(mdp.states)
        self._slack = (mdp.widest + 4) * EPSILON
        self.policy = mdp.costs.argmin(axis=1)
        self.cheapest = mdp.costs[np.arange(mdp.states), self.policy]  # the backup of 0
        self._cost_size = np.abs(self.cheapest).max()

    def __call__(self, values: np.ndarray) -> np.ndarray:
        size = np.abs(values).max() + np.abs(self._values).max() + self._cost_size
        drift = self._discount * (values - self._values).min() - self._slack * size
        self._values, backed_up = values, np.empty_like(values)
        _improve(self._rows, self._costs, self._discount, values, drift, self._floors, self.policy, backed_up)
        return backed_up


class Smoother:
    """Partial evaluation of a policy. It finds a correction, for which single precision is plenty."""

    def __init__(self, mdp: MDP) -> None:
        self._mdp = mdp
        size = min(len(mdp.successors), mdp.states * mdp.widest)
        self._rows = empty_rows(mdp.states, size, np.float32)

    def __call__(
        self, policy: np.ndarray, residual: np.ndarray, gain: float, needed: float
    ) -> np.ndarray | None:
        """Solve x = residual + γPx, up to a constant, until the residual's span has shrunk `gain` times.

        Gives None if the sweeps are too slow ever to shrink it `needed` times.
        """
        low, high = residual.min(), residual.max()
        scaled = ((residual - (low + high) / 2) / (high - low)).astype(np.float32)
        _gather(rows_of(self._mdp), self._mdp.actions, self._mdp.discount, policy, self._rows)
        x, spare = scaled.copy(), np.empty_like(scaled)
        for sweeps in range(1, AFFORDABLE_SWEEPS):
            change = _smooth(self._rows, scaled, x, spare)
            x, spare = spare, x
            if change * min(gain, needed, MAX_GAIN) <= 1:
                return x * (high - low)
            if sweeps >= TRIAL_SWEEPS and change > needed ** (-sweeps / AFFORDABLE_SWEEPS):
                break
        return None


@unchecked
def _improve(
    rows: Rows,
    costs: np.ndarray,
    discount: float,
    values: np.ndarray,
    drift: float,
    floors: np.ndarray,
    policy: np.ndarray,
    backed_up: np.ndarray,
) -> None:
    states, actions = costs.shape
    for s in range(states):
        held = choice = policy[s]
        best = first = costs[s, held] + discount * dot(rows, s * actions + held, values)
        for a in range(actions):
            floor = floors[s, a] + drift
            if (floor < best) & (a != held):
                floor = costs[s, a] + discount * dot(rows, s * actions + a, values)
                if floor < best:
                    best, choice = floor, a
            floors[s, a] = floor
        floors[s, held] = first
        backed_up[s], policy[s] = best, choice


@unchecked
def _gather(rows: Rows, actions: int, discount: float, policy: np.ndarray, chosen: Rows) -> None:
    (starts, successors, probabilities), (new_starts, columns, weights) = rows, chosen
    filled = 0
    for s in range(len(policy)):
        row = s * actions + policy[s]
        for i in range(starts[row], starts[row + 1]):
            columns[np.uint64(filled)], weights[np.uint64(filled)] = (
                successors[i],
                discount * probabilities[i],
            )
            filled += 1
        new_starts[s + 1] = filled


@unchecked
def _smooth(rows: Rows, source: np.ndarray, x: np.ndarray, new: np.ndarray) -> float:
    starts, columns, weights = rows
    low, high = np.float32(np.inf), np.float32(-np.inf)
    for s in range(len(x)):
        total = source[s]
        for i in range(starts[s], starts[s + 1]):
            total += weights[i] * x[columns[i]]
        new[s] = total
        low, high = min(low, total - x[s]), max(high, total - x[s])
    return high - low
