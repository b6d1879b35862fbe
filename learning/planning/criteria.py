"""The operator of a tabular model under a pair of summaries, and the error bounds that hold for it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from learning import summaries
from learning.planning import backups, goals
from learning.planning.mdp import MDP
from learning.planning.operators import Estimate, Operator
from learning.planning.rows import EPSILON, rows_of
from learning.summaries import EXPECTED, MINIMUM, OverActions, OverOutcomes


class Criterion(Operator):
    """A model, with what to make of its outcomes and of its actions. Any planner takes one.

    Bounds are proved only for the rules in `learning.summaries`; with a rule of your own they are infinite.
    """

    def __init__(
        self, mdp: MDP, over_outcomes: OverOutcomes = EXPECTED, over_actions: OverActions = MINIMUM
    ) -> None:
        if not (
            isinstance(mdp, MDP)
            and isinstance(over_outcomes, OverOutcomes)
            and isinstance(over_actions, OverActions)
        ):
            raise TypeError("a criterion is an MDP, a summary over outcomes and a summary over actions")
        self.mdp, self.over_outcomes, self.over_actions = mdp, over_outcomes, over_actions
        self.states, self.sign, self.width, self.allowed = mdp.states, mdp.sign, mdp.widest, mdp.allowed
        self.terminal = np.zeros(mdp.states)
        self.proved = over_outcomes.rule.__module__ == over_actions.rule.__module__ == summaries.__name__
        self.contraction = mdp.discount if self.proved and mdp.discount < 1 else None
        self._check_game()

    @property
    def linear(self) -> bool:
        return self.over_outcomes.rule is summaries.mean

    @property
    def ordinary(self) -> bool:
        return self.linear and self.minimises

    @cached_property
    def least_cost(self) -> float:
        """Of any step outside the goals. If it is above 0, every endless path costs infinitely much."""
        mdp, moving = self.mdp, ~self.mdp.terminal
        costs = (
            mdp.costs[moving] if self.linear else mdp.entry_costs()[moving[mdp.entry_rows() // mdp.actions]]
        )
        return float(costs.min(initial=np.finfo(float).max) - self.width * EPSILON * self._hidden_size)

    def propagate(self, values: np.ndarray) -> np.ndarray:
        if self.linear:
            return self.mdp.costs + self.mdp.discount * (self._matrix @ values).reshape(self.allowed.shape)
        return self._run(backups.propagator(self.over_outcomes.rule), values, np.arange(self.states))

    def sweep(self, values: np.ndarray, order: np.ndarray) -> None:
        self._run(backups.propagator(self.over_outcomes.rule, self.over_actions.rule), values, order)

    def optimal_policy(self, q: np.ndarray, tol: float, insist: bool = True) -> np.ndarray:
        """Undiscounted, a greedy policy may dawdle for ever (Example 1.5.3): break ties toward a goal."""
        policy = self.greedy(q)
        if self.mdp.discount < 1 or not self.deterministic:
            return policy
        best = self.summarise(q)
        for tie in self.rounding(best, q, best), tol * 1e-3, tol:
            toward = goals.policy_toward(self.mdp, np.abs(q - best[:, None]) <= tie)
            if toward.min() >= 0:
                return toward
        if insist and self.minimises:
            raise ValueError(f"state {toward.argmin()}: at discount 1 it is cheaper never to reach a goal")
        return np.where(toward < 0, policy, toward)

    def policy_that_ends(self) -> np.ndarray:
        return goals.policy_toward(self.mdp, self.allowed, self._hostile)

    def following(self, policy: np.ndarray) -> Operator:
        return Criterion(goals.chain(self.mdp, policy)) if self.linear else super().following(policy)

    def endless(self) -> Criterion:
        """At discount 1, set aside the states from which no policy is sure to reach a goal."""
        if self.mdp.discount < 1 or not self.proved:
            return self
        offered = self.settings > 0 if self.over_actions.rule is summaries.policy_mean else self.allowed
        lost, safe = goals.lost_states(self.mdp, offered, self._hostile)
        if not lost.any():
            return self
        if not self.mdp.terminal.any():
            raise ValueError("discount 1 needs a goal: a state where every action stays put, at no cost")
        plain = self.minimises and self.over_outcomes.rule is not summaries.certainty_equivalent
        if not (plain and (self.mdp.costs[lost] > 0).all() and (self.linear or self.least_cost > 0)):
            raise ValueError(f"state {lost.argmax()} cannot be sure to reach a goal, which discount 1 needs")
        reduced = Criterion(goals.resting(self.mdp, lost, safe), self.over_outcomes)
        reduced.lost, reduced.reduced_from = np.flatnonzero(lost), self
        return reduced

    def bound(self, values: np.ndarray, backed_up: np.ndarray, rounding: float, tol: float) -> Estimate:
        if self.contraction is not None:
            return _between_limits(values, backed_up, self.contraction, rounding, tol)
        scales = self.proved and self.over_outcomes.rule is not summaries.certainty_equivalent
        if scales and self.least_cost > 0:
            return _by_scaling(values, backed_up, self.least_cost, rounding, tol)
        return super().bound(values, backed_up, rounding, tol)

    def _run(self, loop: Callable[..., None], values: np.ndarray, order: np.ndarray) -> np.ndarray:
        q = np.empty(self.allowed.shape)
        loop(self._outcomes, values, order, q, np.empty(self.width), self.settings)
        return q

    @cached_property
    def _hidden_size(self) -> float:
        return 0.0 if self.mdp.outcome_costs is None else np.abs(self.mdp.outcome_costs).max()

    @cached_property
    def _matrix(self) -> np.ndarray:
        return self.mdp.transitions

    @cached_property
    def _outcomes(self) -> backups.Outcomes:
        settings = self.over_outcomes.table(*self.allowed.shape)
        return rows_of(self.mdp), np.array(self.mdp.entry_costs()), settings, self.mdp.discount

    @property
    def _hostile(self) -> np.ndarray:
        """Where only the worst outcome counts, so that luck never leads to a goal."""
        rule, settings = self.over_outcomes.rule, self.over_outcomes.table(*self.allowed.shape)
        return (rule is summaries.worst) | ((rule is summaries.blend) & (settings == 1))


def _between_limits(
    values: np.ndarray, backed_up: np.ndarray, discount: float, rounding: float, tol: float
) -> Estimate:
    """T is monotone and T(v + k) = Tv + γk, so v* - Tv lies between γ / (1 - γ) times the ends of Tv - v."""
    change = backed_up - values
    low, high = change.min(), change.max()
    shift = discount / (1 - discount) * (low + high) / 2
    bound = (discount * (high - low) / 2 + rounding) / (1 - discount) + 4 * EPSILON * abs(shift)
    return Estimate(backed_up + shift, bound, bound <= tol or high - low <= rounding)


def _by_scaling(
    values: np.ndarray, backed_up: np.ndarray, least_cost: float, rounding: float, tol: float
) -> Estimate:
    """For discount 1, with v = 0 at the goals and every other step costing at least c > 0.

    If r = ‖Tv - v‖ < c and k = r / (c - r), then T lowers (1 + k)v and raises (1 - k)v: v* lies between.
    """
    change = np.abs(backed_up - values).max()
    residual = change + rounding
    bound = np.abs(values).max() * residual / (least_cost - residual) if residual < least_cost else np.inf
    return Estimate(values, bound, bound <= tol or change <= rounding)
