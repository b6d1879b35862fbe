"""Runs a learner on a Gymnasium environment, or off line on recorded decisions."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from learning.learner import Learner
from learning.problem import Mask, Problem, Transition, as_tuple

_COLUMNS = "trial", "state", "action", "cost", "next_state", "ended"


class Trial(NamedTuple):
    """`cost` is not discounted. A trial that has not `ended` timed out."""

    decisions: int
    cost: float
    ended: bool


def problem_of(env: Any, discount: float, **details: Any) -> Problem:
    """The problem of an environment with Discrete actions, and Discrete observations or tuples of them."""
    return Problem(_numbering(env.observation_space)[0], _actions(env), discount, **details)


def learn_on_env(
    learner: Learner,
    env: Any,
    trials: int,
    *,
    seed: int | None = None,
    max_decisions: int = 10_000,
    duration: str | None = None,
) -> list[Trial]:
    """Costs are minus the rewards, and masks are `info["action_mask"]`. `duration` names a key of `info`."""
    states, number = _numbering(env.observation_space)
    check_size(learner, states, _actions(env))
    if max_decisions < 1:
        raise ValueError(f"max_decisions must be at least 1, not {max_decisions}")
    first_action, everything = int(env.action_space.start), (True,) * learner.problem.actions
    results = []
    for trial in range(trials):
        seen, info = env.reset(seed=None if trial else seed)
        state = number(seen)
        mask = as_tuple(info["action_mask"]) if "action_mask" in info else everything
        decisions, total, ended, timed_out = 0, 0.0, False, False
        while not (ended or timed_out or decisions == max_decisions):
            action = learner.act(state, mask)
            seen, reward, ended, timed_out, info = env.step(first_action + action)
            after = number(seen)
            next_mask = as_tuple(info["action_mask"]) if "action_mask" in info else everything
            cost, lasted = -float(reward), info[duration] if duration else 1.0
            learner.observe(Transition(state, mask, action, cost, after, next_mask, ended, lasted))
            state, mask, decisions, total = after, next_mask, decisions + 1, total + cost
        learner.end_trial()
        results.append(Trial(decisions, total, bool(ended)))
    return results


def learn_offline(
    learner: Learner,
    decisions: Any,
    *,
    mask: Callable[[int], Mask] | None = None,
    duration: str | None = None,
    passes: int = 1,
) -> None:
    """Learn from a DataFrame, or a mapping of columns: trial, state, action, cost, next_state and ended.

    A trial is a stretch of rows alike in trial and, if there are such columns, learner and run. Without
    `mask(state)`, a state allows only the actions recorded in it, so no value rests on an untried one.
    """
    names = [*_COLUMNS, *([duration] if duration else [])]
    for name in names:
        if name not in decisions:
            raise ValueError(f"the decisions have no column {name!r}")
    _, states, actions, costs, next_states, endings, *lasted = (_column(decisions, name) for name in names)
    _check_rows("state", states, learner.problem.states)
    _check_rows("next_state", next_states, learner.problem.states)
    _check_rows("action", actions, learner.problem.actions)
    _check_rows("ended", endings, 2)
    mask = mask or _recorded_masks(learner.problem, states, actions)
    masks = {int(state): as_tuple(mask(int(state))) for state in {*states, *next_states}}
    labels = [_column(decisions, name) for name in ("learner", "run", "trial") if name in decisions]
    trials = [*zip(*labels, strict=True), None]
    rows = list(zip(states, actions, costs, next_states, endings, *lasted, strict=True))
    for _ in range(passes):
        for row, (x, a, cost, y, ended, *time) in enumerate(rows):
            try:
                learner.observe(Transition(int(x), masks[x], int(a), cost, int(y), masks[y], ended, *time))
            except (TypeError, ValueError) as error:
                raise ValueError(f"row {row} of the decisions: {error}") from None
            if ended or trials[row + 1] != trials[row]:
                learner.end_trial()


def check_size(learner: Learner, states: int, actions: int) -> None:
    ours = learner.problem.states, learner.problem.actions
    if ours != (states, actions):
        raise ValueError(
            f"the learner has {ours[0]} states and {ours[1]} actions, not {states} and {actions}"
        )


def _actions(env: Any) -> int:
    from gymnasium.spaces import Discrete

    if not isinstance(env.action_space, Discrete):
        raise ValueError(f"a tabular learner needs Discrete actions, not {env.action_space}")
    return int(env.action_space.n)


def _numbering(space: Any) -> tuple[int, Callable[[Any], int]]:
    """How many observations a space has, and a function that numbers them from 0."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return int(space.n), (lambda seen: int(seen) - start) if start else int
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2))
    if isinstance(space, spaces.MultiDiscrete):
        pairs = zip(space.nvec.flat, space.start.flat, strict=True)
        return _product([spaces.Discrete(n, start=start) for n, start in pairs], np.ravel)
    if isinstance(space, spaces.Tuple):
        return _product(space.spaces, tuple)
    if isinstance(space, spaces.Dict):
        return _product(space.values(), lambda seen: [seen[key] for key in space])
    raise ValueError(f"a tabular learner needs discrete observations, not {space}")


def _product(factors: Any, split: Callable[[Any], Any]) -> tuple[int, Callable[[Any], int]]:
    parts = [_numbering(factor) for factor in factors]

    def number(seen: Any) -> int:
        state = 0
        for (count, digit), each in zip(parts, split(seen), strict=True):
            state = state * count + digit(each)
        return state

    return math.prod(count for count, _ in parts), number


def _column(decisions: Any, name: str) -> list[Any]:
    return np.asarray(decisions[name]).tolist()


def _check_rows(name: str, values: list[Any], count: int) -> None:
    for row, value in enumerate(values):
        if value not in range(count):
            raise ValueError(f"row {row} of the decisions: {name} must be 0 to {count - 1}, not {value!r}")


def _recorded_masks(problem: Problem, states: list[int], actions: list[int]) -> Callable[[int], Mask]:
    recorded = np.zeros((problem.states, problem.actions), bool)
    recorded[np.array(states, int), np.array(actions, int)] = True
    recorded[~recorded.any(axis=1)] = True  # a state that was reached, but never left
    return recorded.__getitem__
