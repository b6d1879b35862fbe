"""Ways to choose an action. Sections and formulas are those of Szepesvári (1998).

Each takes a learner's memory, the state and two uniform numbers. The state's action values are in `m.row`,
with inf where masked.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from learning.draws import any_up_to, by_weight
from learning.summaries import minimum, rank_weights

type Explore = Callable[[Any, int, float, float], int]

_ANY_FINITE = float(np.finfo(float).max)


def greedy(m: Any, state: int, u: float, v: float) -> int:
    best, least, ties = 0, m.row[0], 0
    for a in range(1, len(m.row)):
        best = a if m.row[a] < least else best
        least = min(least, m.row[a])
    for a in range(len(m.row)):
        ties += m.row[a] == least
    return best if ties == 1 and least < np.inf else any_up_to(m.row, min(least, _ANY_FINITE), v)


def epsilon_greedy(m: Any, state: int, u: float, v: float) -> int:
    """Definition 5.3.1."""
    return any_up_to(m.row, _ANY_FINITE, v) if u < _epsilon(m, state) else greedy(m, state, u, v)


def boltzmann(m: Any, state: int, u: float, v: float) -> int:
    """The temperature falls by a fixed factor at each visit to the state."""
    temperature = max(m.temperature * m.cooling ** float(m.visits[state]), m.min_temperature)
    return _softly(m.row, temperature, v)


def boltzmann_log(m: Any, state: int, u: float, v: float) -> int:
    """The schedule (5.9), which leaves the first visit uniform."""
    slowness = (1 - m.discount) * np.log(m.visits[state] + 1)
    return _softly(m.row, 2 * m.cost_bound / slowness if slowness > 0 else np.inf, v)


def by_rank(m: Any, state: int, u: float, v: float) -> int:
    """Definition 5.3.4."""
    return by_weight(rank_weights(m.row, m.by_rank), v)


@functools.cache
def following(weights: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Explore:
    """ε-greedy where "greedy" is the policy of another summary over actions, such as a game's equilibrium."""

    def explore(m: Any, state: int, u: float, v: float) -> int:
        if u < _epsilon(m, state):
            return any_up_to(m.row, _ANY_FINITE, v)
        return by_weight(weights(m.row, m.action_setting[state]), v)

    return explore


def decayed(start: float, count: float, power: float) -> float:
    """start / count ** power: the schedule of step sizes, of ε and of spreading."""
    if power == 0:  # a general power costs as much as the rest of a decision
        return start
    return start / count if power == 1 else start * count**-power


def _epsilon(m: Any, state: int) -> float:
    """On the k-th visit, epsilon / (k + 1) ** epsilon_decay, as after Theorem 5.2.4."""
    return decayed(m.epsilon, m.visits[state] + 2.0, m.epsilon_decay)


def _softly(q: np.ndarray, temperature: float, v: float) -> int:
    """Draws by exp(-q / temperature), overwriting q. The best action weighs 1, so nothing overflows."""
    best = minimum(q, q)
    for a in range(len(q)):
        if q[a] == best:
            q[a] = 1.0
        elif q[a] < np.inf and temperature > 0:
            q[a] = np.exp((best - q[a]) / temperature)
        else:
            q[a] = 0.0
    return by_weight(q, v)


# Each way by its name, with the settings that it reads.
EXPLORATIONS: dict[str, tuple[Explore, tuple[str, ...]]] = {
    "greedy": (greedy, ()),
    "epsilon-greedy": (epsilon_greedy, ("epsilon", "epsilon_decay")),
    "boltzmann": (boltzmann, ("temperature", "cooling", "min_temperature")),
    "boltzmann-log": (boltzmann_log, ("cost_bound",)),
    "rank": (by_rank, ("rank_ratio",)),
}
