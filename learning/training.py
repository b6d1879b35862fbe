"""Runs a learner on a Gymnasium environment, or off line on recorded decisions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from learning.learner import Learner
from learning.problem import Mask, Problem, Transition, as_tuple
from learning.spaces import actions_of, mask_reader, numbering

MAX_PAIRS = 10**8  # 800 MB for each of a learner's tables
_COLUMNS = "trial", "state", "action", "cost", "next_state", "ended"


class TrialResult(NamedTuple):
    """`cost` is not discounted. A trial that has not `ended` timed out."""

    decisions: int
    cost: float
    ended: bool


def problem_of(env: Any, discount: float, **details: Any) -> Problem:
    """The problem of a Gymnasium environment.

    Args:
        env: Its actions must be Discrete. Its observations may be Discrete, MultiDiscrete, MultiBinary, a
            bounded Box of integers, or a Tuple or Dict of those. If it has a dict `problem_details`, as a
            task's environment does, that names its features and actions.
        discount: From 0 to 1.
        details: Further fields of `Problem`.

    Raises:
        ValueError: If a space is of another kind, or there are over `MAX_PAIRS` states × actions.
    """
    bare = env.unwrapped
    unchanged = (env.observation_space, env.action_space) == (bare.observation_space, bare.action_space)
    own = dict(getattr(bare, "problem_details", {})) if unchanged else {}
    if details.keys() & {"features", "feature_names"}:
        own = {key: value for key, value in own.items() if not key.startswith("feature_")}
    states, actions = numbering(env.observation_space).count, actions_of(env)
    if states * actions > MAX_PAIRS:
        raise ValueError(
            f"{env.observation_space} has too many observations for a table: the limit is {MAX_PAIRS:,} "
            "pairs of a state and an action"
        )
    return Problem(states, actions, discount, **own | details)


def learn_on_env(
    learner: Learner,
    env: Any,
    trials: int,
    *,
    seed: int | None = None,
    max_decisions: int = 10_000,
    duration: str | None = None,
) -> list[TrialResult]:
    """Run a learner on a Gymnasium environment. Costs are minus the rewards.

    Masks are taken from `info["action_mask"]`, `observation["action_mask"]` or `env.action_masks()`.

    Args:
        learner: One made for `problem_of(env, ...)`.
        env: The environment.
        trials: How many episodes to run.
        seed: For the first reset.
        max_decisions: After so many a trial times out, if the environment has not ended it.
        duration: The key of `info` that says how long a decision took. Without it, each takes 1.

    Raises:
        ValueError: If the learner is of another size, or an observation lies outside its space.
    """
    states, number = numbering(env.observation_space)
    check_size(learner, states, actions_of(env))
    if max_decisions < 1:
        raise ValueError(f"max_decisions must be at least 1, not {max_decisions}")
    first_action, mask_of = int(env.action_space.start), mask_reader(env)

    def look(seen: Any, info: dict[str, Any]) -> tuple[int, Mask]:
        try:
            return number(seen), mask_of(seen, info)
        except ValueError as error:
            raise ValueError(f"the observation {seen} is outside {env.observation_space}: {error}") from None

    results = []
    for trial in range(trials):
        state, mask = look(*env.reset(seed=None if trial else seed))
        decisions, total, ended, timed_out = 0, 0.0, False, False
        while not (ended or timed_out or decisions == max_decisions):
            action = learner.act(state, mask)
            seen, reward, ended, timed_out, info = env.step(first_action + action)
            after, next_mask = look(seen, info)
            cost, lasted = -float(reward), info[duration] if duration else 1.0
            learner.observe(Transition(state, mask, action, cost, after, next_mask, ended, lasted))
            state, mask, decisions, total = after, next_mask, decisions + 1, total + cost
        learner.end_trial()
        results.append(TrialResult(decisions, total, bool(ended)))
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

    Args:
        learner: It is changed in place.
        decisions: Such as `Records.decisions()`.
        mask: A function that gives the actions allowed in a state.
        duration: The column that says how long each decision took. Without it, each takes 1.
        passes: How many times to go through the decisions.

    Raises:
        ValueError: If a column is missing, or a row is impossible. The message names it.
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
    """Raise ValueError unless the learner's problem is of this size."""
    ours = learner.problem.states, learner.problem.actions
    if ours != (states, actions):
        raise ValueError(
            f"the learner has {ours[0]} states and {ours[1]} actions, not {states} and {actions}"
        )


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
