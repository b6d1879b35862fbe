"""A sparse model of what a learner has seen, kept in its memory.

Outcomes sit in one pool, from place 1 on. Each is in two linked lists, which end in 0: that of the pair it
followed, and that of the state it led to.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import coo_array

from learning.draws import fresh
from learning.kernels import Memory
from learning.planning import Criterion
from learning.planning.mdp import MDP
from learning.planning.planners import policy_values
from learning.problem import Problem, Step

MAX_OUTCOMES = 2_000_000
ALMOST_1 = 1 - 1e-9  # as a discount, it gives a loop a finite value, and breaks ties towards an ending
MAX_IMPROVEMENTS = 10_000
_FULL = f"the learnt model is full: it holds {MAX_OUTCOMES:,} different transitions"

_LINKS = [(name, np.int32) for name in ("state", "action", "next_state", "sibling", "same_end")]
_MEANS = [(name, float) for name in ("times", "cost", "discount", "probability")]
_OUTCOME = np.dtype([*_LINKS, *_MEANS], align=True)


def model_tables(problem: Problem) -> dict[str, Any]:
    states, actions = problem.states, problem.actions
    return {
        "outcome_count": 0,
        "first_outcome": (np.int32, (states, actions)),
        "first_arrival": (np.int32, (states,)),
        "outcomes": (_OUTCOME, (1 + min(states * actions * most_outcomes(problem), MAX_OUTCOMES),)),
    }


def most_outcomes(problem: Problem) -> int:
    """Of one pair: any state may be reached as an ending, or not."""
    return 2 * problem.states


def record(m: Memory, step: Step) -> float:
    """Count a step's outcome, and keep the means of its cost and discount.

    Gives what the step adds to the sum of squares of the costs about that mean.
    """
    i = m.first_outcome[step.state, step.action]
    while i and not (
        m.outcomes[i].next_state == step.next_state and (m.outcomes[i].discount > 0) == (step.discount > 0)
    ):
        i = m.outcomes[i].sibling
    outcome = m.outcomes[i if i else _add(m, step)]
    surprise = step.cost - outcome.cost
    outcome.times += 1
    outcome.cost += surprise / outcome.times
    outcome.discount += (step.discount - outcome.discount) / outcome.times
    return surprise * (step.cost - outcome.cost)


def recall(m: Memory) -> Step:
    """A pair that has been tried, with an outcome drawn by how often it followed."""
    seen = m.outcomes[1 + int(fresh(m) * m.outcome_count)]
    left = fresh(m) * m.tries[seen.state, seen.action]
    outcome = m.outcomes[m.first_outcome[seen.state, seen.action]]
    while left >= outcome.times and outcome.sibling:
        left -= outcome.times
        outcome = m.outcomes[outcome.sibling]
    state, action, after = np.int64(seen.state), np.int64(seen.action), np.int64(outcome.next_state)
    return Step(state, action, outcome.cost, after, outcome.discount)  # type: ignore[arg-type]


def solved(m: Memory, guesses: np.ndarray, surcharges: ArrayLike = 0.0) -> np.ndarray:
    """The optimal action values of the counts, by policy iteration; inf for pairs never tried.

    A state that was reached but never left is taken to be worth its entry in `guesses`. `surcharges` are
    added to the pairs' costs.
    """
    criterion, tried = Criterion(_as_mdp(m, guesses, surcharges)), m["tries"] > 0
    q = criterion.propagate(np.append(guesses, 0.0))
    policy, states = q.argmin(axis=1), np.arange(len(q))
    for _ in range(MAX_IMPROVEMENTS):
        q = criterion.propagate(policy_values(criterion, policy))
        better = q[states, policy] - q.min(axis=1) > 1e-12 * np.abs(q[states, policy])
        if not better.any():
            break
        policy = np.where(better, q.argmin(axis=1), policy)
    return np.where(tried, q[:-1], np.inf)


def _as_mdp(m: Memory, guesses: np.ndarray, surcharges: ArrayLike) -> MDP:
    """Each outcome's discount becomes a chance of going to an end state, which is added after the others."""
    seen, (states, actions) = m["outcomes"][1 : m["outcome_count"] + 1], m["tries"].shape
    size = (states + 1) * actions
    pairs = seen["state"].astype(int) * actions + seen["action"]
    chances = seen["times"] / m["tries"].ravel()[pairs]
    onward = chances * np.minimum(seen["discount"] / ALMOST_1, 1)
    ending = np.maximum(1 - np.bincount(pairs, onward, size), 0)
    places = np.append(pairs, np.arange(size)), np.append(seen["next_state"], np.full(size, states))
    costs = np.bincount(pairs, chances * seen["cost"], size).astype(float).reshape(-1, actions)
    untried = np.where(m["visits"] > 0, np.inf, guesses)[:, None]
    costs[:-1] = np.where(m["tries"] > 0, costs[:-1] + surcharges, untried)
    return MDP(coo_array((np.append(onward, ending), places), (size, states + 1)), costs, ALMOST_1)


def _add(m: Memory, step: Step) -> int:
    if m.outcome_count + 1 == len(m.outcomes):
        raise ValueError(_FULL)
    m.outcome_count += 1
    outcome = m.outcomes[m.outcome_count]
    outcome.state, outcome.action, outcome.next_state = step.state, step.action, step.next_state
    outcome.sibling = m.first_outcome[step.state, step.action]
    m.first_outcome[step.state, step.action] = m.outcome_count
    if step.discount > 0:
        outcome.same_end = m.first_arrival[step.next_state]
        m.first_arrival[step.next_state] = m.outcome_count
    return m.outcome_count
