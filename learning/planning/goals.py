"""Who can reach a goal, and how: what planning needs when nothing is discounted."""

import numpy as np

from khepera_jit import compiled
from learning.planning.mdp import MDP
from learning.planning.rows import incoming


def policy_toward(mdp: MDP, offered: np.ndarray, hostile: np.ndarray | bool = False) -> np.ndarray:
    """For each state an `offered` action that leads closer to a goal, or -1 if there is none.

    An action leads closer if one of its outcomes does; a `hostile` one only if they all do.
    """
    goal = mdp.terminal
    steps, row_steps = _distances(mdp, goal, offered, hostile)
    closer = (row_steps == steps[:, None]) | (goal[:, None] & offered)
    expected = np.bincount(mdp.entry_rows(), mdp.probabilities * steps[mdp.successors], mdp.costs.size)
    policy = np.where(closer, expected.reshape(closer.shape), np.inf).argmin(axis=1)
    return np.where(steps < mdp.states, policy, -1)


def lost_states(mdp: MDP, offered: np.ndarray, hostile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The states from which no policy reaches a goal with probability 1, and the actions that avoid them."""
    goal, rows = mdp.terminal, mdp.entry_rows()
    while True:
        lost = _distances(mdp, goal, offered, hostile)[0] == mdp.states
        safe = offered.copy()
        safe.flat[rows[lost[mdp.successors]]] = False
        if (safe == offered)[~lost].all():
            return lost, safe
        offered = safe


def resting(mdp: MDP, states: np.ndarray, offered: np.ndarray) -> MDP:
    """The model with `states` turned into goals, and only the `offered` actions elsewhere."""
    owner = mdp.entry_rows() // mdp.actions
    successors = np.where(states[owner], owner, mdp.successors)
    costs = np.where(states[owner], 0.0, mdp.entry_costs())
    barred = np.where(np.where(states[:, None], mdp.allowed, offered), 0.0, np.inf)
    return MDP.from_rows(mdp.starts, successors, mdp.probabilities, barred, costs, mdp.discount, mdp.sign)


def chain(mdp: MDP, policy: np.ndarray) -> MDP:
    """The model of one action that follows S×A probabilities."""
    widths = np.diff(mdp.starts).reshape(policy.shape)
    kept = np.repeat(policy.ravel() > 0, widths.ravel())
    starts = np.concatenate(([0], np.cumsum((widths * (policy > 0)).sum(axis=1))))
    probabilities = mdp.probabilities[kept] * np.repeat(policy[policy > 0], widths[policy > 0])
    free, costs = np.zeros((mdp.states, 1)), mdp.entry_costs()[kept]
    return MDP.from_rows(starts, mdp.successors[kept], probabilities, free, costs, mdp.discount, mdp.sign)


def with_free_loops_as_goals(chain: MDP) -> MDP:
    """A chain in which every state that can never meet a cost is a goal."""
    free = _distances(chain, chain.costs[:, 0] != 0, chain.allowed, False)[0] == chain.states
    return resting(chain, free, chain.allowed)


def _distances(
    mdp: MDP, targets: np.ndarray, offered: np.ndarray, hostile: np.ndarray | bool
) -> tuple[np.ndarray, np.ndarray]:
    """The fewest steps to `targets` from each state and by each action; `mdp.states` stands for never."""
    widths = np.diff(mdp.starts).reshape(offered.shape)
    waiting = np.where(offered, np.where(hostile, widths, 1), 0).ravel().astype(np.int64)
    steps, row_steps = np.where(targets, 0, mdp.states), np.full(mdp.costs.size, mdp.states)
    _search(*incoming(mdp), waiting, steps, row_steps, np.empty_like(steps))
    return steps, row_steps.reshape(offered.shape)


@compiled
def _search(
    starts: np.ndarray,
    rows: np.ndarray,
    waiting: np.ndarray,
    steps: np.ndarray,
    row_steps: np.ndarray,
    queue: np.ndarray,
) -> None:
    """Breadth first and backward from the states at 0 steps; a row waits for `waiting[row]` outcomes."""
    states, actions = len(steps), len(row_steps) // len(steps)
    head = count = 0
    for s in range(states):
        if steps[s] == 0:
            queue[count] = s
            count += 1
    while head < count:
        y = queue[head]
        head += 1
        for row in rows[starts[y] : starts[y + 1]]:
            waiting[row] -= 1
            if waiting[row] == 0:
                row_steps[row] = steps[y] + 1
                if steps[row // actions] == states:
                    steps[row // actions], queue[count] = steps[y] + 1, row // actions
                    count += 1
