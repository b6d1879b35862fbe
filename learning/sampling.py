"""Runs a learner on draws from a known model, in one compiled loop."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from khepera_jit import compiled
from learning import draws
from learning.draws import uniform
from learning.kernels import Finish, Memory, acting, entry, observing
from learning.learner import Learner
from learning.mdp import MDP
from learning.problem import Transition
from learning.training import check_size

_BATCH = 2**14  # decisions between returns to Python, where Ctrl-C is heard
_SHORT_ROW = 8  # up to this many outcomes, counting is quicker than bisection


class Totals(NamedTuple):
    """How many trials were begun, how many of them reached a goal, and their cost, not discounted."""

    trials: int
    ended: int
    cost: float


class _World(NamedTuple):
    """A model's sparse rows, and after them one more row, whose outcomes are the first states."""

    starts: np.ndarray
    cumulative: np.ndarray
    successors: np.ndarray
    costs: np.ndarray
    allowed: np.ndarray
    terminal: np.ndarray
    keys: np.ndarray
    max_decisions: int


def learn_on_model(
    learner: Learner,
    mdp: MDP,
    decisions: int,
    *,
    seed: int = 0,
    start: int | ArrayLike | None = None,
    max_decisions: int = 100,
) -> Totals:
    """Make `decisions` decisions, in trials that end at a goal (`mdp.terminal`) or time out.

    A trial begins in the state `start`, or one drawn by the weights `start`, or else any but a goal. With
    `max_decisions=1` the states are independent draws, as Theorem 4.3.1 of Szepesvári (1998) assumes.
    """
    check_size(learner, mdp.states, mdp.actions)
    if decisions < 0 or max_decisions < 1:
        raise ValueError("decisions must be at least 0, and max_decisions at least 1")
    world = _world(mdp, start, seed, int(max_decisions))
    run, first = _runner(learner), int(learner.memory["decisions"][0])
    last, progress = first + int(decisions), (0, 0, 0, 0, 0.0)
    for count in range(first, last, _BATCH):
        progress = run(world, count, min(count + _BATCH, last), progress)
    if progress[1]:
        learner.end_trial()
    return Totals(*progress[2:])


@functools.cache
def _looping(act: Callable[..., int], observe: Callable[..., None], finish: Finish) -> Callable[..., Any]:
    def loop(m: Memory, world: _World, first: int, last: int, progress: Any) -> Any:
        starts, cumulative, successors, costs, allowed, terminal, keys, max_decisions = world
        state, age, trials, endings, total = progress
        for count in range(first, last):
            if age == 0:
                state = int(successors[_draw(starts, cumulative, allowed.size, uniform(keys[0], count))])
                trials += 1
            action = act(m, state, allowed[state])
            i = _draw(starts, cumulative, state * allowed.shape[1] + action, uniform(keys[1], count))
            after = int(successors[i])
            observe(m, state, allowed[state], action, costs[i], after, allowed[after], terminal[after], 1.0)
            state, age, total = after, age + 1, total + costs[i]
            if terminal[after] or age == max_decisions:
                finish(m)
                age, endings = 0, endings + int(terminal[after])
        return state, age, trials, endings, total

    return loop


def _draw(starts: np.ndarray, cumulative: np.ndarray, row: int, u: float) -> int:
    low, high = starts[row], starts[row + 1] - 1
    while high - low >= _SHORT_ROW:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative[middle] <= u else (low, middle)
    place = low
    for i in range(low, high):
        place += cumulative[i] <= u
    return place


def _runner(learner: Learner) -> Callable[..., Any]:
    if all(
        getattr(type(learner), name) is getattr(Learner, name) for name in ("act", "observe", "end_trial")
    ):
        update, finish = learner.rule()
        loop = _looping(acting(learner.explore()), observing(update), finish)
        return functools.partial(entry(loop), learner.memory)
    in_python = np.errstate(over="ignore")(
        _looping(_act, _observe, _end_trial)
    )  # draws wrap round on purpose
    return functools.partial(in_python, learner)


def _act(learner: Learner, state: int, mask: np.ndarray) -> int:
    return learner.act(state, mask)


def _observe(learner: Learner, *transition: Any) -> None:
    learner.observe(Transition(*transition))


def _end_trial(learner: Learner) -> None:
    learner.end_trial()


def _world(mdp: MDP, start: int | ArrayLike | None, seed: int, max_decisions: int) -> _World:
    terminal = mdp.terminal
    weights = _start_weights(start, terminal)
    first_states = np.flatnonzero(weights)
    starts = np.append(mdp.starts, mdp.starts[-1] + len(first_states)).astype(np.int64)
    cumulative = np.append(mdp.probabilities, weights[first_states] / weights.sum())
    _accumulate(starts, cumulative)
    successors = np.append(mdp.successors, first_states).astype(np.int64)
    keys = draws.keys(seed, "model", 2)
    return _World(
        starts, cumulative, successors, mdp.entry_costs(), mdp.allowed, terminal, keys, max_decisions
    )


@compiled
def _accumulate(starts: np.ndarray, probabilities: np.ndarray) -> None:
    for row in range(len(starts) - 1):
        for i in range(starts[row] + 1, starts[row + 1]):
            probabilities[i] += probabilities[i - 1]


def _start_weights(start: int | ArrayLike | None, terminal: np.ndarray) -> np.ndarray:
    if start is None:
        return np.ones(len(terminal)) if terminal.all() else 1.0 - terminal
    weights = np.asarray(start if np.ndim(start) else np.arange(len(terminal)) == start, float)
    if weights.shape != terminal.shape or not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
        raise ValueError(f"start must be a state, or a weight for each of the {len(terminal)} states")
    return weights
