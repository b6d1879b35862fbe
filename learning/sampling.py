"""Runs a learner on draws from a known model, in one compiled loop."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from khepera_jit import compiled
from learning import draws
from learning.draws import SPAN, whole
from learning.kernels import Finish, Memory, acting, allocate, entry, observing
from learning.learner import Learner
from learning.planning.mdp import MDP
from learning.problem import Transition
from learning.training import check_size

_BATCH = 2**14  # decisions between returns to Python, where Ctrl-C is heard
_SHORT_ROW = 8  # up to this many outcomes, counting is quicker than bisection


class Totals(NamedTuple):
    """How many trials were begun, how many of them reached a goal, and their cost, not discounted."""

    trials: int
    ended: int
    cost: float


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

    Args:
        learner: One of the model's size. It is changed in place.
        mdp: The model to draw from.
        decisions: How many to make in all.
        seed: For the model's draws.
        start: The state in which a trial begins, or a weight for each state. By default, any but a goal.
        max_decisions: Of a trial. At 1 the states are independent draws, as Theorem 4.3.1 of Szepesvári
            (1998) assumes.

    Raises:
        ValueError: If the learner is of another size, or an argument is out of range.
    """
    check_size(learner, mdp.states, mdp.actions)
    if decisions < 0 or max_decisions < 1:
        raise ValueError("decisions must be at least 0, and max_decisions at least 1")
    world = _world(mdp, start, seed, int(max_decisions))
    run, w = _runner(learner, world), world[0]
    first = int(learner.memory["decisions"][0])
    for count in range(first, first + decisions, _BATCH):
        run(count, min(count + _BATCH, first + decisions))
    if w["age"]:
        learner.end_trial()
    return Totals(int(w["trials"]), int(w["endings"]), float(w["total"]))


@functools.cache
def _looping(act: Callable[..., int], observe: Callable[..., None], finish: Finish) -> Callable[..., None]:
    def loop(m: Memory, w: Any, first: int, last: int) -> None:
        state, actions = np.int64(w.state), w.allowed.shape[1]
        for count in range(first, last):
            if w.age == 0:
                state = np.int64(w.successors[_draw(w, len(w.starts) - 2, whole(w.keys[0], count))])
                w.trials += 1
            action = act(m, state, w.allowed[state])
            i = _draw(w, state * actions + action, whole(w.keys[1], count))
            after, cost = np.int64(w.successors[i]), w.costs[i]
            ended = w.terminal[after] != 0
            observe(m, state, w.allowed[state], action, cost, after, w.allowed[after], ended, 1.0)
            state = after
            w.age += 1
            w.total += cost
            if ended or w.age == w.max_decisions:
                finish(m)
                w.age = 0
                w.endings += ended
        w.state = state

    return loop


def _draw(w: Any, row: int, number: np.int64) -> np.uint64:
    """An entry of a row. Unsigned indices spare the test for counting from the end, at every step."""
    low, high = np.int64(w.starts[np.uint64(row)]), np.int64(w.starts[np.uint64(row + 1)]) - 1
    while high - low >= _SHORT_ROW:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if w.cumulative[middle] <= number else (low, middle)
    place = low
    for i in range(low, high):
        place += w.cumulative[np.uint64(i)] <= number
    return np.uint64(place)


def _runner(learner: Learner, world: np.ndarray) -> Callable[[int, int], None]:
    calls = "act", "observe", "end_trial"
    if all(getattr(type(learner), name) is getattr(Learner, name) for name in calls):
        update, finish = learner.rule()
        loop = _looping(acting(learner.explore()), observing(update), finish)
        return functools.partial(entry(loop, learner.memory.dtype, 2), learner.memory, world)
    in_python = np.errstate(over="ignore")(_looping(_act, _observe, _end_trial))  # draws wrap round
    return functools.partial(in_python, learner, world.view(np.recarray)[0])


def _act(learner: Learner, state: int, mask: np.ndarray) -> int:
    return learner.act(state, mask)


def _observe(learner: Learner, *transition: Any) -> None:
    learner.observe(Transition(*transition))


def _end_trial(learner: Learner) -> None:
    learner.end_trial()


def _world(mdp: MDP, start: int | ArrayLike | None, seed: int, max_decisions: int) -> np.ndarray:
    """A record of the model's sparse rows, and of one more row, whose outcomes are the first states."""
    terminal = mdp.terminal
    weights = _start_weights(start, terminal)
    first_states = np.flatnonzero(weights)
    starts = np.append(mdp.starts, mdp.starts[-1] + len(first_states)).astype(np.uint32)
    cumulative = np.append(mdp.probabilities, weights[first_states] / weights.sum())
    _accumulate(starts, cumulative)
    entries = {
        "cumulative": (cumulative * SPAN).astype(np.int64),
        "successors": np.append(mdp.successors, first_states).astype(np.uint32),
        "costs": mdp.entry_costs(),
    }
    room = max(2 ** len(cumulative).bit_length(), 2**12)  # rounded, so that like models share compiled code
    world = allocate(
        {
            **dict.fromkeys(("age", "trials", "endings"), 0),
            "total": 0.0,
            "state": np.uint32(0),
            "max_decisions": max_decisions,
            "keys": draws.keys(seed, "model", 2),
            "allowed": mdp.allowed.astype(np.uint8),
            "terminal": terminal.astype(np.uint8),
            "starts": starts,
            **{name: (each.dtype, (room,)) for name, each in entries.items()},
        }
    )
    for name, each in entries.items():
        world[name][0, : len(each)] = each
    return world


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
