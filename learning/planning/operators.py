"""An abstract decision problem (Szepesvári 1998, section 0.1): all that a planner needs to know.

(𝒬f)(x, a)   the cost propagation operator: what action a costs in x, if f is the cost from then on
(Tf)(x)      a summary over actions of (𝒬f)(x, ·), such as their minimum
ℓ            the terminal cost; the optimal values are the limit of Tⁿℓ
"""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from learning import summaries
from learning.matrix_games import value_limits
from learning.planning import backups
from learning.planning.mdp import ROW_SUM_TOLERANCE
from learning.planning.rows import EPSILON
from learning.summaries import MINIMUM, OverActions

UNPROVED_MARGIN = 1e-6  # with no bound to go by, stop when a backup changes the values by tol times this


class Estimate(NamedTuple):
    """What one backup tells about the fixed point."""

    values: np.ndarray
    error_bound: float
    final: bool  # within the tolerance, or as near as rounding allows


class Operator:
    """A problem given by your own `propagate(f) -> S×A`, with inf for an action that is not allowed.

    If you know that ‖𝒬f - 𝒬g‖ ≤ `contraction` · ‖f - g‖, results carry an error bound that rests on it.
    """

    sign = 1.0
    width = 1  # how many terms, each with its rounding, a propagation adds up
    lost = np.zeros(0, int)  # states of infinite cost, which planners see as goals
    reduced_from: Operator | None = None  # the problem in which they are not

    def __init__(
        self,
        propagate: Callable[[np.ndarray], ArrayLike],
        states: int,
        over_actions: OverActions = MINIMUM,
        *,
        terminal: ArrayLike = 0.0,
        contraction: float | None = None,
    ) -> None:
        if contraction is not None and not 0 <= contraction < 1:
            raise ValueError(f"contraction must be at least 0 and below 1, not {contraction}")
        self._propagate, self.states, self.over_actions = propagate, states, over_actions
        self.contraction, self.proved = contraction, contraction is not None
        self.terminal = self.as_costs("terminal", terminal)
        self.allowed = self.propagate(self.terminal) < np.inf
        self._check_game()

    @cached_property
    def settings(self) -> np.ndarray:
        return self.over_actions.table(self.states)

    @property
    def minimises(self) -> bool:
        return self.over_actions.rule is summaries.minimum

    @property
    def deterministic(self) -> bool:
        return self.over_actions.rule in (summaries.minimum, summaries.movers_best)

    @property
    def is_game(self) -> bool:
        return self.over_actions.rule in (summaries.movers_best, summaries.game_value)

    def propagate(self, values: np.ndarray) -> np.ndarray:
        """𝒬f"""
        q = np.array(self._propagate(values.copy()), float, order="C")
        if q.ndim != 2 or len(q) != self.states:
            raise ValueError(
                f"propagate must return {self.states} rows of action values, not shape {q.shape}"
            )
        for state, action in np.argwhere(np.isnan(q))[:1]:
            raise ValueError(f"state {state}, action {action}: propagate returned NaN")
        for state in np.flatnonzero((q == np.inf).all(axis=1))[:1]:
            raise ValueError(f"state {state} has no action of finite cost")
        return q

    def summarise(self, q: np.ndarray) -> np.ndarray:
        values = np.empty(self.states)
        backups.summariser(self.over_actions.rule)(q, self.settings, values)
        return values

    def sweep(self, values: np.ndarray, order: np.ndarray) -> None:
        """Back up the states in `order`, one at a time, in place."""
        for s in order:
            values[s] = self.over_actions.rule(self.propagate(values)[s], self.settings[s])

    def greedy(self, q: np.ndarray) -> np.ndarray:
        """The policy that attains the summary: an action by state, or S×A probabilities if it must mix."""
        if self.minimises:
            return q.argmin(axis=1)
        weights = np.zeros(q.shape)
        backups.weigher(self.over_actions.weights)(q, self.settings, weights)
        return weights.argmax(axis=1) if self.deterministic else weights

    def optimal_policy(self, q: np.ndarray, tol: float, insist: bool = True) -> np.ndarray:
        """The greedy policy to hand to the user, for action values that are optimal within `tol`."""
        return self.greedy(q)

    def following(self, policy: np.ndarray) -> Operator:
        """T_π, for S×A probabilities."""
        fixed = copy(self)
        fixed.over_actions = OverActions(summaries.policy_mean, summaries.policy_weights, policy)
        fixed.settings = policy
        return fixed

    def endless(self) -> Operator:
        """The problem as it is posed over an infinite horizon."""
        return self

    def estimate(self, values: np.ndarray, q: np.ndarray, backed_up: np.ndarray, tol: float) -> Estimate:
        """Judge `values` by their action values and their backup."""
        rounding = self.rounding(values, q, backed_up)
        estimate = self.bound(values, backed_up, rounding, tol)
        if estimate.final and (error := self.game_error(q, backed_up)):
            return self.bound(values, backed_up, rounding + error, tol)
        return estimate

    def game_error(self, q: np.ndarray, backed_up: np.ndarray) -> float:
        """The most by which the simplex method missed the value of a state's matrix game."""
        if self.over_actions.rule is not summaries.game_value:
            return 0.0
        low, high = value_limits(q, self.greedy(q), int(self.settings[0, 0]))
        return max((backed_up - low).max(), (high - backed_up).max(), 0.0)

    def rounding(self, values: np.ndarray, q: np.ndarray | None, backed_up: np.ndarray) -> float:
        """The most by which floating point can have moved a backup."""
        terms, size = self.width + 6, np.abs(values).max() + np.abs(backed_up).max() + self._hidden_size
        if q is not None and not self.deterministic:
            terms, size = terms + q.shape[1], size + np.abs(q).max(where=q < np.inf, initial=0.0)
        return float(terms * EPSILON * size)

    def bound(self, values: np.ndarray, backed_up: np.ndarray, rounding: float, tol: float) -> Estimate:
        change = np.abs(backed_up - values).max()
        if self.contraction is None:
            return Estimate(backed_up, np.inf, change <= max(rounding, tol * UNPROVED_MARGIN))
        bound = (self.contraction * change + rounding) / (1 - self.contraction)
        return Estimate(backed_up, bound, bound <= tol or change <= rounding)

    def as_costs(self, name: str, values: ArrayLike) -> np.ndarray:
        """The user's values by state, checked, and as costs if the model is in rewards."""
        array = np.asarray(values, float)
        if array.shape not in ((), (self.states,)):
            raise ValueError(f"{name} must be one number or {self.states}, not of shape {array.shape}")
        array = self.sign * np.broadcast_to(array, self.states)
        for state in np.flatnonzero(~np.isfinite(array))[:1]:
            raise ValueError(f"state {state}: {name} must be finite, not {self.sign * array[state]}")
        return array

    def as_probabilities(self, policy: ArrayLike) -> np.ndarray:
        """A policy, checked, as S×A probabilities."""
        given, actions = np.asarray(policy, float), self.allowed.shape[1]
        if given.shape == (self.states,):
            for state in np.flatnonzero(~np.isin(given, np.arange(actions)))[:1]:
                raise ValueError(f"state {state}: there is no action {given[state]:g}")
            given = 1.0 * (given[:, None] == np.arange(actions))
        if given.shape != self.allowed.shape:
            raise ValueError(
                f"a policy has shape {(self.states,)} or {self.allowed.shape}, not {given.shape}"
            )
        sums = given.sum(axis=1)
        for state in np.flatnonzero(~(np.abs(sums - 1) <= ROW_SUM_TOLERANCE) | (given < 0).any(axis=1))[:1]:
            raise ValueError(f"state {state}: the policy's {given[state]} is no probability distribution")
        for state, action in np.argwhere((given > 0) & ~self.allowed)[:1]:
            raise ValueError(f"state {state}: the policy takes action {action}, which is not allowed")
        return np.ascontiguousarray(given / sums[:, None])

    @property
    def _hidden_size(self) -> float:
        """The size of terms that may cancel inside a backup, and so do not show in its result."""
        return 0.0

    def _check_game(self) -> None:
        if self.over_actions.rule is not summaries.game_value:
            return
        replies, actions = int(self.settings[0, 0]), self.allowed.shape[1]
        if actions % replies:
            raise ValueError(f"{actions} joint actions cannot be divided among {replies} replies")
        pairs = self.allowed.reshape(self.states, -1, replies)
        playable = pairs.any(axis=2, keepdims=True) & pairs.any(axis=1, keepdims=True)
        for state, move, reply in np.argwhere(playable & ~pairs)[:1]:
            raise ValueError(f"state {state}: move {move} and reply {reply} are allowed, but not together")
