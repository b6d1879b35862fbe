"""The two halves of a backup: a summary over outcomes, then a summary over actions.

    Q(x, a) = summary over outcomes y of  c(x, a, y) + γ V(y)
    V(x)    = summary over actions a of   Q(x, a)

Every rule here is a monotone non-expansion, so with γ < 1 any pair of them makes a contraction
(Szepesvári 1998, section 4.2). The rules are plain functions that numba can compile. Their
settings are arguments, so a new ε or a new risk needs no new compilation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from learning.matrix_games import equilibrium

# Rules over outcomes. An outcome of probability 0 does not count.


def mean(probabilities: np.ndarray, costs: np.ndarray, _: float) -> float:
    total = 0.0
    for i in range(len(costs)):
        if probabilities[i] > 0:
            total += probabilities[i] * costs[i]
    return total


def worst(probabilities: np.ndarray, costs: np.ndarray, _: float) -> float:
    highest = -np.inf
    for i in range(len(costs)):
        if probabilities[i] > 0:
            highest = max(highest, costs[i])
    return highest


def blend(probabilities: np.ndarray, costs: np.ndarray, caution: float) -> float:
    highest = worst(probabilities, costs, 0.0)
    if highest == np.inf:
        return highest
    return (1 - caution) * mean(probabilities, costs, 0.0) + caution * highest


def certainty_equivalent(probabilities: np.ndarray, costs: np.ndarray, risk: float) -> float:
    """log E exp(risk · cost) / risk, with no overflow at a large risk and no cancellation at a small one."""
    if risk == 0:
        return mean(probabilities, costs, 0.0)
    pivot = np.nan
    for i in range(len(costs)):
        if probabilities[i] > 0 and not risk * (costs[i] - pivot) <= 0:
            pivot = costs[i]
    total = shortfall = 0.0
    for i in range(len(costs)):
        if probabilities[i] > 0:
            total += probabilities[i] * np.exp(risk * (costs[i] - pivot))
            shortfall += probabilities[i] * np.expm1(risk * (costs[i] - pivot))
    return pivot + (np.log(total) if total < 0.5 else np.log1p(shortfall)) / risk


# Rules over actions. An action whose value is inf is not allowed, and does not count.
# Beside each rule stand its weights: the probabilities of the policy that attains it.


def minimum(q: np.ndarray, _: np.ndarray) -> float:
    lowest = np.inf
    for a in range(len(q)):
        lowest = min(lowest, q[a])
    return lowest


def minimum_weights(q: np.ndarray, setting: np.ndarray) -> np.ndarray:
    return _evenly_on(q, minimum(q, setting))


def epsilon_minimum(q: np.ndarray, epsilon: np.ndarray) -> float:
    total, allowed = 0.0, 0
    for a in range(len(q)):
        if q[a] < np.inf:
            total += q[a]
            allowed += 1
    return (1 - epsilon[0]) * minimum(q, epsilon) + epsilon[0] * total / allowed


def epsilon_weights(q: np.ndarray, epsilon: np.ndarray) -> np.ndarray:
    allowed = q < np.inf
    return (1 - epsilon[0]) * minimum_weights(q, epsilon) + epsilon[0] * allowed / allowed.sum()


def rank_mean(q: np.ndarray, by_rank: np.ndarray) -> float:
    return mean(rank_weights(q, by_rank), q, 0.0)


def rank_weights(q: np.ndarray, by_rank: np.ndarray) -> np.ndarray:
    """Tied actions share their ranks' weights. Ranks beyond `by_rank` weigh nothing."""
    weights = np.zeros(len(q))
    for a in range(len(q)):
        if q[a] < np.inf:
            better = tied = 0
            for b in range(len(q)):
                better += q[b] < q[a]
                tied += q[b] == q[a]
            weights[a] = by_rank[better : better + tied].sum() / tied
    return weights / weights.sum()


def movers_best(q: np.ndarray, maximises: np.ndarray) -> float:
    if not maximises[0]:
        return minimum(q, maximises)
    highest = -np.inf
    for a in range(len(q)):
        if q[a] < np.inf:
            highest = max(highest, q[a])
    return highest


def movers_weights(q: np.ndarray, maximises: np.ndarray) -> np.ndarray:
    return _evenly_on(q, movers_best(q, maximises))


def game_value(q: np.ndarray, replies: np.ndarray) -> float:
    return equilibrium(q, int(replies[0]))[0]


def game_weights(q: np.ndarray, replies: np.ndarray) -> np.ndarray:
    _, ours, theirs = equilibrium(q, int(replies[0]))
    weights = np.empty(len(q))
    for pair in range(len(q)):
        weights[pair] = ours[pair // len(theirs)] * theirs[pair % len(theirs)]
    return weights


def policy_mean(q: np.ndarray, policy: np.ndarray) -> float:
    return mean(policy, q, 0.0)


def policy_weights(_: np.ndarray, policy: np.ndarray) -> np.ndarray:
    return policy


def _evenly_on(q: np.ndarray, value: float) -> np.ndarray:
    chosen = q == value
    return chosen / chosen.sum()


class _KnownByIdentity:
    """A copy of a learner keeps the very same summaries, or it would not know them for ours."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class OverOutcomes(_KnownByIdentity):
    """`rule(probabilities, costs, setting) -> float`, with one setting for all or one by state and action."""

    rule: Callable[[np.ndarray, np.ndarray, float], float]
    setting: ArrayLike = 0.0

    def table(self, states: int, actions: int) -> np.ndarray:
        """The rule's setting at [state, action]."""
        return _spread(self.setting, (states, actions))


@dataclass(frozen=True, eq=False)
class OverActions(_KnownByIdentity):
    """`rule(q, setting) -> float` and its policy, `weights(q, setting)`, with a row of settings by state."""

    rule: Callable[[np.ndarray, np.ndarray], float]
    weights: Callable[[np.ndarray, np.ndarray], np.ndarray]
    setting: ArrayLike = (0.0,)

    def table(self, states: int) -> np.ndarray:
        """The rule's setting at [state]."""
        return _spread(self.setting, (states, np.atleast_1d(self.setting).shape[-1]))


EXPECTED = OverOutcomes(mean)  # the mean cost
WORST_CASE = OverOutcomes(worst)  # the highest cost that has any chance
MINIMUM = OverActions(minimum, minimum_weights)  # the best action


def mixed(caution: ArrayLike) -> OverOutcomes:
    """Expected cost where `caution` is 0, the worst case where it is 1: one number, or S×1, or S×A."""
    if np.ndim(caution) == 1:
        raise ValueError("a flat list of caution could be by state or by action: give it as S×1, 1×A or S×A")
    return OverOutcomes(blend, _fractions("caution", caution))


def exponential_utility(risk: float) -> OverOutcomes:
    """The recursive form: averse to risk above 0, seeking it below."""
    if not np.isfinite(risk):
        raise ValueError(f"risk must be a finite number, not {risk}")
    return OverOutcomes(certainty_equivalent, risk)


def epsilon_mix(epsilon: float) -> OverActions:
    """The best that an ε-greedy policy can do (5.11)."""
    return OverActions(epsilon_minimum, epsilon_weights, _fractions("epsilon", [epsilon]))


def ranked(weights: ArrayLike) -> OverActions:
    """The best action with `weights[0]`, the next with `weights[1]`, ..., scaled to sum to 1 (5.15)."""
    by_rank = _fractions("rank weights", weights)
    if by_rank.ndim != 1 or not by_rank[:1].any():
        raise ValueError(f"rank weights must be a list that starts above 0, not {by_rank}")
    return OverActions(rank_mean, rank_weights, by_rank)


def alternating(maximiser_moves: ArrayLike) -> OverActions:
    """A game of turns: the opponent chooses in the states where `maximiser_moves` is true."""
    turns = np.asarray(maximiser_moves)
    if turns.ndim != 1 or not np.isin(turns, (0, 1)).all():
        raise ValueError("maximiser_moves must hold true or false for each state")
    return OverActions(movers_best, movers_weights, turns[:, None])


def minimax(replies: int) -> OverActions:
    """A simultaneous game (4.12): action a * replies + b is our move a with the opponent's move b."""
    if replies < 1 or replies != int(replies):
        raise ValueError(f"replies must be a whole number of at least 1, not {replies}")
    return OverActions(game_value, game_weights, [replies])


def _fractions(name: str, values: ArrayLike) -> np.ndarray:
    array = np.array(values, dtype=float)
    outside = array[~((array >= 0) & (array <= 1))]
    if outside.size:
        raise ValueError(f"{name} must lie between 0 and 1, not {outside[0]}")
    return array


def _spread(setting: ArrayLike, shape: tuple[int, int]) -> np.ndarray:
    try:
        return np.array(np.broadcast_to(setting, shape), dtype=float, order="C")
    except ValueError:
        raise ValueError(f"the summary's setting has shape {np.shape(setting)}, but needs {shape}") from None
