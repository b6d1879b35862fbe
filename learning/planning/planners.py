"""The textbook planners, each a short loop over an operator (Szepesvári 1998, sections 0.1 and 2.3)."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import optimize, sparse
lazy from scipy.sparse.linalg import spsolve

from learning.planning import goals
from learning.planning.criteria import Criterion
from learning.planning.mdp import MDP
from learning.planning.operators import Estimate, Operator
from learning.planning.ordered import refine
from learning.planning.results import ConvergenceError, Schedule, Solution, solution

Model = MDP | Operator
type Step = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # (v, 𝒬v, Tv) -> the next v

TOL = 1e-6
MAX_ITERATIONS = 100_000  # where nothing says how many are needed
DIRECT_STATES = 500  # above this, fill-in can make a sparse factorisation slower than iterating
TIE = 1e-11  # relative to the values: with no bound to end it, policy iteration ignores gains below this


def value_iteration(
    model: Model,
    tol: float = TOL,
    *,
    order: ArrayLike | None = None,
    start: ArrayLike | None = None,
    max_iterations: int | None = None,
) -> Solution:
    """v ← Tv, from the terminal cost or from `start`.

    Args:
        model: An `MDP`, a `Criterion` or an `Operator`.
        tol: The error allowed in any value.
        order: States, which may recur, to back up in place and in turn. By default, all at once.
        start: A value for each state.
        max_iterations: By default, as many as a contraction can need, or else 100,000.

    Raises:
        ConvergenceError: If `max_iterations` do not suffice.
    """
    operator = operator_of(model, tol).endless()
    turns = None if order is None else _checked_order(order, operator.states)

    def step(values: np.ndarray, _: np.ndarray, backed_up: np.ndarray) -> np.ndarray:
        if turns is None:
            return backed_up
        operator.sweep(values, turns)
        return values

    estimate, q, iterations = _iterate(operator, _first_values(operator, start), tol, step, max_iterations)
    return solution(operator, estimate, operator.optimal_policy(q, tol), "value iteration", iterations, tol)


def modified_policy_iteration(
    model: Model, tol: float = TOL, *, sweeps: int = 20, max_iterations: int | None = None
) -> Solution:
    """v ← T_πᵏ Tv, for the greedy policy π and k = `sweeps`. The rest is as for `value_iteration`.

    Raises:
        ConvergenceError: If `max_iterations` do not suffice.
        ValueError: For a game, on which it can cycle.
    """
    operator = _one_player(operator_of(model, tol)).endless()
    _check_count("sweeps", sweeps)

    def step(_: np.ndarray, q: np.ndarray, values: np.ndarray) -> np.ndarray:
        fixed = operator.following(operator.as_probabilities(operator.greedy(q)))
        for _sweep in range(sweeps):
            values = fixed.summarise(fixed.propagate(values))
        return values

    estimate, q, iterations = _iterate(operator, _first_values(operator), tol, step, max_iterations)
    policy = operator.optimal_policy(q, tol)
    return solution(operator, estimate, policy, "modified policy iteration", iterations, tol)


def policy_iteration(
    model: Model, tol: float = TOL, *, start: ArrayLike | None = None, max_iterations: int = MAX_ITERATIONS
) -> Solution:
    """Evaluate the policy, from `start` on, and change it wherever that is a strict gain.

    It ends at a fixed point of T. Without a contraction that need not be the optimum (Example 2.3.3).

    Args:
        model: An `MDP`, a `Criterion` or an `Operator`.
        tol: The error allowed in any value.
        start: An action for each state, or S×A probabilities.
        max_iterations: How many policies to try at most.

    Raises:
        ConvergenceError: If `max_iterations` do not suffice.
        ValueError: For a game, on which it can cycle.
    """
    operator = _one_player(operator_of(model, tol)).endless()
    policy = operator.as_probabilities(_first_policy(operator) if start is None else start)
    for iterations in range(1, max_iterations + 1):
        _check_ends(operator, policy, improved=iterations > 1)
        values = policy_values(operator, policy)
        q = operator.propagate(values)
        backed_up = operator.summarise(q)
        estimate = operator.estimate(values, q, backed_up, tol)
        noise = operator.rounding(values, q, backed_up)
        if estimate.error_bound == np.inf:
            noise = max(noise, TIE * np.abs(values).max())
        gains = np.abs((policy * np.where(policy > 0, q, 0.0)).sum(axis=1) - backed_up) > noise
        policy[gains] = operator.as_probabilities(operator.greedy(q))[gains]
        if estimate.error_bound <= tol or not gains.any():
            return solution(operator, estimate, policy, "policy iteration", iterations, tol)
    raise ConvergenceError(f"the policy was still changing after {max_iterations} iterations")


def linear_programme(model: Model, tol: float = TOL) -> Solution:
    """Maximise Σv subject to v ≤ c + γPv for every allowed action, by SciPy's HiGHS, to within `tol`.

    Raises:
        ValueError: Under any criterion but the least expected cost.
    """
    operator = operator_of(model, tol).endless()
    if not (isinstance(operator, Criterion) and operator.ordinary):
        raise ValueError("the linear programme is for the least expected cost only; use value_iteration")
    mdp = operator.mdp
    rows = np.flatnonzero(mdp.allowed)
    own = sparse.eye_array(mdp.states, format="csr")[rows // mdp.actions]
    result = optimize.linprog(
        -np.ones(mdp.states),
        A_ub=own - mdp.discount * mdp.transitions[rows],
        b_ub=mdp.costs.flat[rows],
        bounds=np.where(mdp.terminal[:, None], 0.0, [-np.inf, np.inf]),
        method="highs-ipm",  # ten times as fast as the simplex method on large random models
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    if not result.success:
        raise ConvergenceError(f"the linear programme was not solved: {result.message}")
    q = operator.propagate(result.x)
    estimate, policy = operator.estimate(result.x, q, q.min(axis=1), tol), operator.optimal_policy(q, tol)
    if not estimate.final:  # the solver's own tolerance shows; its vertex can be worked out more exactly
        return replace(policy_iteration(model, tol, start=policy), method="linear programme")
    return solution(operator, estimate, policy, "linear programme", result.nit, tol)


def finite_horizon(model: Model, horizon: int, terminal: ArrayLike | None = None) -> Schedule:
    """Backward induction over `horizon` steps, from the `terminal` cost of each state.

    Raises:
        ValueError: If `horizon` is no count, or `terminal` does not fit the model.
    """
    operator = operator_of(model)
    _check_count("horizon", horizon)
    values = np.empty((horizon + 1, operator.states))
    values[-1] = operator.terminal if terminal is None else operator.as_costs("terminal", terminal)
    policies, rounding = [], 0.0
    for t in reversed(range(horizon)):
        q = operator.propagate(values[t + 1])
        values[t] = operator.summarise(q)
        policies.append(operator.greedy(q))
        rounding += operator.rounding(values[t + 1], q, values[t]) + operator.game_error(q, values[t])
    return Schedule(
        operator.sign * values + 0.0, np.array(policies[::-1]), rounding if operator.proved else np.inf
    )


def evaluate(model: Model, policy: ArrayLike, tol: float = TOL) -> Solution:
    """The values of a policy, within `tol`. It is an action for each state, or S×A probabilities.

    Raises:
        ValueError: If the policy does not fit the model, or takes an action that is not allowed.
    """
    operator = operator_of(model, tol)
    probabilities = operator.as_probabilities(policy)
    fixed = operator.following(probabilities)
    if isinstance(fixed, Criterion) and fixed.linear:
        if fixed.mdp.discount == 1:
            fixed = Criterion(goals.with_free_loops_as_goals(fixed.mdp)).endless()
        estimate, _, iterations = _iterate(fixed, _chain_values(fixed.mdp), tol)
    else:
        estimate, _, iterations = _iterate(fixed.endless(), fixed.terminal, tol)
    result = solution(fixed, estimate, probabilities, "policy evaluation", iterations, tol)
    return replace(result, _operator=operator)


def improve(model: Model, values: ArrayLike) -> np.ndarray:
    """The greedy policy for `values`: an action by state, or S×A probabilities if the criterion mixes."""
    operator = operator_of(model)
    finite = np.clip(np.asarray(values, float), -1e300, 1e300)  # the states that never end are at inf
    return operator.optimal_policy(operator.propagate(operator.as_costs("values", finite)), TOL, insist=False)


def operator_of(model: Model, tol: float = TOL) -> Operator:
    if not 0 < tol < np.inf:
        raise ValueError(f"tol must be a number above 0, not {tol}")
    return model if isinstance(model, Operator) else Criterion(model)


def policy_values(operator: Operator, policy: ArrayLike) -> np.ndarray:
    """As exactly as rounding allows, and in costs."""
    fixed = operator.following(operator.as_probabilities(policy))
    if isinstance(fixed, Criterion) and fixed.linear:
        return _chain_values(fixed.mdp)
    return _iterate(fixed, fixed.terminal, 0.0)[0].values


def _iterate(
    operator: Operator, values: np.ndarray, tol: float, step: Step | None = None, limit: int | None = None
) -> tuple[Estimate, np.ndarray, int]:
    """Step until a backup shows that the values are final. Gives the last action values too."""
    if limit is None:  # a contraction shrinks any error by e⁻¹⁰⁰ in this many
        limit = MAX_ITERATIONS if operator.contraction is None else int(100 / (1 - operator.contraction))
    _check_count("max_iterations", limit, least=1)
    for iterations in range(1, limit + 1):
        q = operator.propagate(values)
        backed_up = operator.summarise(q)
        for state in np.flatnonzero(~np.isfinite(backed_up))[:1]:
            raise ConvergenceError(
                f"state {state}: the value became {backed_up[state]} in iteration {iterations}"
            )
        estimate = operator.estimate(values, q, backed_up, tol)
        if estimate.final:
            return estimate, q, iterations
        change = np.abs(backed_up - values)
        values = step(values, q, backed_up) if step else backed_up
    raise ConvergenceError(
        f"no convergence in {limit} iterations: the value of state {change.argmax()} still changes by "
        f"{change.max():.3g} in each, and the error bound is {estimate.error_bound:.3g}"
    )


def _chain_values(chain: MDP) -> np.ndarray:
    """Solve v = c + γPv."""
    if chain.states > DIRECT_STATES:
        return refine(chain, np.where(chain.terminal, 0.0, np.abs(chain.costs[:, 0]).max()), 0.0)[0]
    goal = chain.terminal
    onward = sparse.diags_array(chain.discount * ~goal) @ chain.transitions
    return np.where(goal, 0.0, spsolve((sparse.eye_array(chain.states) - onward).tocsc(), chain.costs[:, 0]))


def _must_end(operator: Operator) -> TypeGuard[Criterion]:
    return isinstance(operator, Criterion) and operator.mdp.discount == 1 and operator.proved


def _first_policy(operator: Operator) -> np.ndarray:
    if _must_end(operator):
        return operator.policy_that_ends()
    return operator.greedy(operator.propagate(operator.terminal))


def _first_values(operator: Operator, start: ArrayLike | None = None) -> np.ndarray:
    values = operator.terminal.copy() if start is None else operator.as_costs("start", start)
    if _must_end(operator):
        values[operator.mdp.terminal] = 0.0  # any value there would stay for ever
        if start is None and operator.minimises and operator.least_cost <= 0:
            # From below, a free loop would hold the values under those of every policy that ends.
            return policy_values(operator, operator.policy_that_ends())
    return values


def _check_ends(operator: Operator, policy: np.ndarray, improved: bool) -> None:
    if _must_end(operator):
        for state in np.flatnonzero(goals.policy_toward(operator.mdp, policy > 0) < 0)[:1]:
            cause = "a cycle gains without limit" if improved else "the first policy never reaches a goal"
            raise ValueError(f"state {state}: at discount 1, {cause}")


def _one_player(operator: Operator) -> Operator:
    if operator.is_game:
        raise ValueError("policy iteration can cycle on a game; use value_iteration or solve")
    return operator


def _checked_order(order: ArrayLike, states: int) -> np.ndarray:
    turns = np.ravel(order)
    for stray in np.setdiff1d(turns, np.arange(states))[:1]:
        raise ValueError(f"order names state {stray}, which does not exist")
    for missing in np.setdiff1d(np.arange(states), turns)[:1]:
        raise ValueError(f"order leaves out state {missing}")
    return turns.astype(np.int64)


def _check_count(name: str, count: int, least: int = 0) -> None:
    if not isinstance(count, int | np.integer) or count < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {count!r}")
