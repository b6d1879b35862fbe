"""`solve`: the quickest method that fits. Whatever finds the values, a plain backup judges them."""

from dataclasses import replace

import numpy as np

from learning.planning.criteria import Criterion
from learning.planning.mixing import Policy
from learning.planning.operators import Estimate
from learning.planning.ordered import refine
from learning.planning.planners import (
    TOL,
    Model,
    operator_of,
    policy_iteration,
    policy_values,
    value_iteration,
)
from learning.planning.results import Solution, solution

GAIN = 2  # by which the first evaluation shrinks its residual
SWEEPS_A_ROUND = 15  # what an improvement and its evaluation cost at least, in plain sweeps


def solve(model: Model, tol: float = TOL) -> Solution:
    """The optimal values, within `tol`, and a policy, of an `MDP`, a `Criterion` or an `Operator`.

    Raises:
        ValueError: At discount 1, if a state cannot reach a goal or a cycle gains without limit.
        ConvergenceError: If the values of an operator do not settle.
    """
    operator = operator_of(model, tol)
    if not (isinstance(operator, Criterion) and operator.ordinary):
        return value_iteration(operator, tol)
    return _discounted(operator, tol) if operator.mdp.discount < 1 else _undiscounted(operator, tol)


def _discounted(criterion: Criterion, tol: float) -> Solution:
    """Try plain sweeps, which need no preparation; if they prove slow, order the states."""
    mdp, policy = criterion.mdp, Policy(criterion.mdp)
    enough = 1.5 * tol * (1 - mdp.discount)  # a residual of this span leaves a quarter of tol for rounding

    def judge(values: np.ndarray) -> Estimate:
        return criterion.bound(
            values, policy.backed_up, criterion.rounding(values, None, policy.backed_up), tol
        )

    values = np.zeros(mdp.states)
    for rounds in range(1, policy.affordable_sweeps // SWEEPS_A_ROUND + 1):
        if (estimate := judge(values)).final:
            return solution(criterion, estimate, policy.actions, "modified policy iteration", rounds, tol)
        # The fewer actions have just changed, the more it pays to evaluate the policy well.
        gain = GAIN * (mdp.states / policy.changes) ** 0.5 if policy.changes else np.inf
        residual = policy.backed_up - values
        correction = policy.correction(residual, gain, np.ptp(residual) / enough)
        if correction is None:
            break
        values = _centred(values + correction)
        policy.improve(values)

    ceiling = policy.backed_up + mdp.discount / (1 - mdp.discount) * (policy.backed_up - values).max()
    values, more = refine(mdp, ceiling, enough / 2)
    values = _centred(values)
    policy.improve(values)
    if (estimate := judge(values)).final:
        return solution(criterion, estimate, policy.actions, "ordered policy iteration", rounds + more, tol)
    return value_iteration(criterion, tol, start=mdp.sign * estimate.values)


def _undiscounted(whole: Criterion, tol: float) -> Solution:
    criterion = whole.endless()
    if criterion.least_cost <= 0:  # only strict gains keep a policy from slipping into a free loop
        return policy_iteration(criterion, tol)
    ceiling = policy_values(criterion, criterion.policy_that_ends())
    values, rounds = refine(
        criterion.mdp, ceiling, tol / 2 * criterion.least_cost / max(ceiling.max(), criterion.least_cost)
    )
    result = value_iteration(criterion, tol, start=criterion.sign * values)
    return replace(result, method="ordered policy iteration", iterations=rounds + result.iterations)


def _centred(values: np.ndarray) -> np.ndarray:
    """Rounding grows with the size of the values, and a constant makes no difference to the bound."""
    return values - (values.min() + values.max()) / 2
