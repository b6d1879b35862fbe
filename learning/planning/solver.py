"""`solve`: the quickest method that fits the problem. Whatever finds the values, a plain backup judges them."""

from dataclasses import replace

import numpy as np

from learning.planning.criteria import Criterion
from learning.planning.mixing import Greedy, Smoother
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

GAIN = 5  # by which the first evaluation shrinks its residual
MIXING_ROUNDS = 15  # a model that mixes quickly needs about 5


def solve(model: Model, tol: float = TOL) -> Solution:
    """The optimal values, within `tol`, and a policy, of an `MDP`, a `Criterion` or an `Operator`."""
    operator = operator_of(model, tol)
    if not (isinstance(operator, Criterion) and operator.ordinary):
        return value_iteration(operator, tol)
    return _discounted(operator, tol) if operator.mdp.discount < 1 else _undiscounted(operator, tol)


def _discounted(criterion: Criterion, tol: float) -> Solution:
    """Try plain sweeps, which need no preparation; if they prove slow, order the states."""
    mdp = criterion.mdp
    greedy, smooth = Greedy(mdp), Smoother(mdp)
    enough = tol * (1 - mdp.discount)  # a residual of this span gives half the error allowed

    def judge(values: np.ndarray, backed_up: np.ndarray) -> Estimate:
        return criterion.bound(values, backed_up, criterion.rounding(values, None, backed_up), tol)

    values, backed_up, changed = np.zeros(mdp.states), greedy.cheapest, 1.0
    for rounds in range(1, MIXING_ROUNDS + 1):
        estimate = judge(values, backed_up)
        if estimate.final:
            return solution(criterion, estimate, greedy.policy, "modified policy iteration", rounds, tol)
        # The fewer actions have just changed, the more it pays to evaluate the policy well.
        residual, policy = backed_up - values, greedy.policy.copy()
        correction = smooth(policy, residual, GAIN / changed, np.ptp(residual) / enough)
        if correction is None:
            break
        values = _centred(values + correction)
        backed_up = greedy(values)
        changed = max(np.count_nonzero(greedy.policy != policy) / mdp.states, 1e-9)

    ceiling = backed_up + mdp.discount / (1 - mdp.discount) * (backed_up - values).max()
    values, more = refine(mdp, ceiling, enough / 2)
    values = _centred(values)
    estimate = judge(values, greedy(values))
    if not estimate.final:
        return value_iteration(criterion, tol, start=mdp.sign * estimate.values)
    return solution(criterion, estimate, greedy.policy, "ordered policy iteration", rounds + more, tol)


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
