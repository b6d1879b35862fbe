"""What planners return. Values are in the model's own units: rewards if it was given in rewards."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from learning.planning.operators import Estimate, Operator


class ConvergenceError(ValueError):
    """A planner stopped before its values had converged."""


@dataclass(frozen=True, eq=False)
class Solution:
    """Every value is within `error_bound` of the truth. The bound is inf where none is proved."""

    values: np.ndarray
    error_bound: float
    method: str  # the planner that found them
    iterations: int
    _choice: np.ndarray = field(repr=False)  # an action by state, or S×A probabilities
    _operator: Operator = field(repr=False)

    @cached_property
    def policy(self) -> np.ndarray:
        """An action for each state; where the policy mixes, its likeliest."""
        return self._choice if self._choice.ndim == 1 else self._choice.argmax(axis=1)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The policy as S×A probabilities."""
        return self._operator.as_probabilities(self._choice)

    @cached_property
    def action_values(self) -> np.ndarray:
        """S×A: take the action, then earn `values`."""
        operator = self._operator
        return operator.sign * operator.propagate(operator.sign * self.values)


@dataclass(frozen=True, eq=False)
class Schedule:
    """A plan over a finite horizon. `values[t]` is what remains at step t; the last row is the terminal cost.

    `policy[t]` holds an action for each state, or S×A probabilities under a criterion that mixes.
    """

    values: np.ndarray
    policy: np.ndarray
    error_bound: float


def solution(
    operator: Operator, estimate: Estimate, policy: np.ndarray, method: str, iterations: int, tol: float
) -> Solution:
    if tol < estimate.error_bound < np.inf:
        warnings.warn(
            f"rounding limits the error bound to {estimate.error_bound:.1e}, above tol={tol:g}",
            RuntimeWarning,
            stacklevel=3,
        )
    values = estimate.values.copy()
    values[operator.lost] = np.inf
    values = operator.sign * values + 0.0  # the sum turns -0.0 into 0.0
    return Solution(
        values, float(estimate.error_bound), method, iterations, policy, operator.reduced_from or operator
    )
