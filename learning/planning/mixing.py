"""Modified policy iteration for models that mix quickly, where a few plain sweeps spread any news.

Only differences between values matter to the policy and to the error bound, so the common mode, which
decays as slowly as γⁿ, is never waited for. On a large model the time goes in fetching rows from memory,
so the policy's own rows are kept side by side, and the others are fetched only if they might be better.
"""

import numpy as np

from learning.planning.mdp import MDP
from learning.planning.rows import EPSILON, Rows, dot, empty_rows, rows_of, unchecked

NOISE = 1e-3  # a change this small that has stopped shrinking is single precision's rounding
STEADY = 0.03  # a rate of convergence that varies less, against its distance from 1, shows a single mode
# What solving in a good order costs, in plain sweeps. Where paths fan out, no order is good.
ORDERED_SWEEPS, ORDERED_SWEEPS_FANNING = 80, 1200
TRIAL = 0.1  # of those, enough to tell how quickly a policy mixes
FAN_OUT, FAN_STATES = 1.5, 1000


class Policy:
    """A policy that starts greedy for values of 0, and improves."""

    def __init__(self, mdp: MDP) -> None:
        self._mdp, self._rows = mdp, rows_of(mdp)
        self.actions = mdp.costs.argmin(axis=1)
        self.changes = mdp.states  # of action, at the last improvement
        self.backed_up = mdp.costs[np.arange(mdp.states), self.actions]
        self._values = np.zeros(mdp.states)
        self._floors = mdp.costs.flatten()  # no action value, for `_values`, is below its floor
        self._cost_size = np.abs(self.backed_up).max()
        self._rivals = np.empty(mdp.costs.size + 1, np.uint32)
        # A state's slot fits any of its rows; what a shorter one leaves over has weight 0.
        self._own = empty_rows(mdp.states, min(len(mdp.successors), mdp.states * mdp.widest))
        _lay_out(self._rows, self.actions, self._own)
        fanning = _fans_out(self._rows, mdp.actions, self.backed_up.argmax(), np.zeros(mdp.states, bool))
        self.affordable_sweeps = ORDERED_SWEEPS_FANNING if fanning else ORDERED_SWEEPS

    def improve(self, values: np.ndarray) -> None:
        """Set `actions` and `backed_up` exactly as a full backup of `values` would."""
        mdp = self._mdp
        size = np.abs(values).max() + np.abs(self._values).max() + self._cost_size
        self._floors += mdp.discount * (values - self._values).min() - (mdp.widest + 4) * EPSILON * size
        self._values = values
        state = self._own, self._floors, self._rivals, self.actions, self.backed_up
        self.changes = _improve(self._rows, mdp.costs.ravel(), mdp.discount, values, *state)

    def correction(self, residual: np.ndarray, gain: float, needed: float) -> np.ndarray | None:
        """Solve x = residual + γPx, up to a constant, until the residual's span has shrunk `gain` times.

        Gives None if the sweeps would be too slow to shrink it the `needed` number of times.
        """
        slots, columns, weights = self._own
        rows = slots, columns, weights[: slots[-1]].astype(np.float32)  # plenty, for a correction
        span, discount = np.ptp(residual), np.float32(self._mdp.discount)
        source = ((residual - residual.mean()) / span).astype(np.float32)
        x, old, older = source.copy(), np.zeros_like(source), np.empty_like(source)
        left, rate, next_jump = 1.0, 0.0, 3
        for sweeps in range(1, self.affordable_sweeps):
            x, old, older = older, x, old
            left, before = _smooth(rows, discount, source, old, x), left
            if left * min(gain, needed) <= 1 or before <= left < NOISE:
                return x.astype(float) * span
            if sweeps >= TRIAL * self.affordable_sweeps and left > needed ** (
                -sweeps / self.affordable_sweeps
            ):
                break
            rate, last_rate = left / before, rate
            if sweeps >= next_jump and abs(rate - last_rate) < STEADY * (1 - rate):
                _extrapolate(x, old, older, rate)
                next_jump = 2 + sweeps * 3 // 2
        return None


def _extrapolate(x: np.ndarray, old: np.ndarray, older: np.ndarray, rate: float) -> None:
    """If one slow mode is left, such as a state that mostly stays put, jump to its limit (Aitken)."""
    step = x - old
    if np.ptp(step - rate * (old - older)) < (1 - rate) * np.ptp(step):  # the residual will shrink
        x += rate / (1 - rate) * (step - step.mean())


@unchecked
def _fans_out(rows: Rows, actions: int, root: int, seen: np.ndarray) -> bool:
    """Whether the states within reach of `root` multiply with each step, as on no grid or chain."""
    starts, successors, _ = rows
    queue = np.empty(len(seen), np.uint32)
    queue[0], seen[root], head, count = root, True, 0, 1
    while count < min(FAN_STATES, len(seen) // 3):
        before = count
        while head < before and count < FAN_OUT * FAN_STATES:
            for i in range(starts[queue[head] * actions], starts[(queue[head] + 1) * actions]):
                if not seen[successors[i]]:
                    queue[count], seen[successors[i]] = successors[i], True
                    count += 1
            head += 1
        if count < FAN_OUT * before:
            return False
    return True


@unchecked
def _lay_out(rows: Rows, policy: np.ndarray, own: Rows) -> None:
    starts, slots = rows[0], own[0]
    actions = (len(starts) - 1) // len(policy)
    for s in range(len(policy)):
        widest = 0
        for row in range(s * actions, (s + 1) * actions):
            widest = max(widest, np.int64(starts[row + 1]) - starts[row])
        slots[s + 1] = slots[s] + widest
    for s in range(len(policy)):
        _adopt(rows, s * actions + policy[s], own, s)


def _adopt(rows: Rows, row: int, own: Rows, s: int) -> None:
    (starts, successors, probabilities), (slots, columns, weights) = rows, own
    at = np.uint64(slots[s])
    for i in range(starts[row], starts[row + 1]):
        columns[at], weights[at] = successors[i], probabilities[i]
        at += np.uint64(1)
    for j in range(at, slots[s + 1]):
        columns[j], weights[j] = s, 0.0


@unchecked
def _improve(
    rows: Rows,
    costs: np.ndarray,
    discount: float,
    values: np.ndarray,
    own: Rows,
    floors: np.ndarray,
    rivals: np.ndarray,
    policy: np.ndarray,
    backed_up: np.ndarray,
) -> int:
    """Separate loops, free of unpredictable branches, let the processor fetch many rows at once."""
    actions = len(costs) // len(values)
    count = changes = 0
    for s in range(len(values)):
        held = s * actions + policy[s]
        backed_up[s] = floors[held] = costs[held] + discount * dot(own, s, values)
    for s in range(len(values)):
        best = backed_up[s]
        for row in range(s * actions, (s + 1) * actions):
            rivals[np.uint64(count)] = row
            count += floors[np.uint64(row)] < best
    for i in range(count):
        floors[rivals[i]] = costs[rivals[i]] + discount * dot(rows, rivals[i], values)
    for i in range(count):
        s = rivals[i] // actions
        if floors[rivals[i]] < backed_up[s]:
            backed_up[s], policy[s] = floors[rivals[i]], rivals[i] - s * actions
            rivals[changes] = s
            changes += 1
    for i in range(changes):
        s = int(rivals[i])
        _adopt(rows, s * actions + policy[s], own, s)
    return changes


@unchecked
def _smooth(own: Rows, discount: float, source: np.ndarray, x: np.ndarray, new: np.ndarray) -> float:
    """One sweep, all in single precision. Gives the span of the change."""
    slots, columns, weights = own
    low, high = np.float32(np.inf), np.float32(-np.inf)
    for s in range(len(x)):
        total = np.float32(0)
        for i in range(slots[s], slots[s + 1]):
            total += weights[i] * x[columns[i]]
        new[s] = total = source[s] + discount * total
        low, high = min(low, total - x[s]), max(high, total - x[s])
    return float(high - low)
