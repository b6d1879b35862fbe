"""Reads the table of transitions that a toy-text environment of Gymnasium publishes as `P`."""

from collections.abc import Callable
from typing import Any

lazy from gymnasium import Env, Wrapper, wrappers

type TableEntry = tuple[float, int, float, bool]  # probability, next state, reward, whether the episode ends


def rows_of(env: Any) -> tuple[list[list[TableEntry]], int]:
    """The outcomes of each state and action, both numbered from 0, and the number of actions.

    An action that a state does not list has no outcomes. Raises ValueError if there is no table, or if a
    wrapper or an option makes the environment depart from it.
    """
    table = getattr(env.unwrapped, "P", None)
    if table is None:
        raise ValueError(f"{env.unwrapped} publishes no table of transitions (env.unwrapped.P)")
    reward_of = _reward_function(env)
    states, actions = (_members(space) for space in (env.observation_space, env.action_space))
    rows, table = [], _as_dict(table)
    for state in states:
        listed = _as_dict(table.get(state, {}))
        for action in listed.keys() - set(actions):
            raise ValueError(f"state {state} lists the action {action}, which is not in {env.action_space}")
        for outcomes in (listed.get(action, ()) for action in actions):
            rows.append([(p, y - states.start, reward_of(r), ended) for p, y, r, ended in outcomes])
    return _with_end_state(rows, len(actions)), len(actions)


def _members(space: Any) -> range:
    if not (hasattr(space, "n") and hasattr(space, "start")):
        raise ValueError(f"a table of transitions needs Discrete observations and actions, not {space}")
    return range(int(space.start), int(space.start + space.n))


def _as_dict(table: Any) -> dict[int, Any]:
    return table if isinstance(table, dict) else dict(enumerate(table))


def _reward_function(env: Any) -> Callable[[float], float]:
    """What the wrappers make of a reward. Any other change to a step is refused."""
    if not isinstance(env, Wrapper):
        if sum("step" in vars(kind) for kind in type(env).__mro__ if kind is not Env) > 1:
            raise ValueError(f"{type(env).__name__} overrides `step`, so the table it inherits may be wrong")
        if getattr(env, "fickle_passenger", False):
            raise ValueError("a fickle passenger changes destination in a way that Taxi's table leaves out")
        return float
    inner, step = _reward_function(env.env), type(env).step
    if isinstance(env, wrappers.TransformReward) and step is wrappers.TransformReward.step:
        return lambda reward: float(env.reward(inner(reward)))
    watchers = "TimeLimit OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics RecordVideo HumanRendering"
    if step not in (Wrapper.step, *(getattr(wrappers, name).step for name in watchers.split())):
        raise ValueError(
            f"the wrapper {type(env).__name__} may change steps in ways that the table does not show; "
            "pass env.unwrapped for the model without it"
        )
    return inner


def _with_end_state(rows: list[list[TableEntry]], actions: int) -> list[list[TableEntry]]:
    """Unless episodes end only in states that are absorbing and free, add one, and lead each ending there."""
    endings, end = {y for row in rows for _, y, _, ended in row if ended}, len(rows) // actions
    own = {y: rows[y * actions : (y + 1) * actions] for y in endings}
    if all(any(own[y]) and all(z == y and not r for row in own[y] for _, z, r, _ in row) for y in endings):
        return rows
    rows = [[(p, end if ended else y, r, ended) for p, y, r, ended in row] for row in rows]
    for y in (y for y in endings if not any(own[y])):
        rows[y * actions] = [(1.0, end, 0.0, True)]
    return rows + [[(1.0, end, 0.0, True)]] * actions
