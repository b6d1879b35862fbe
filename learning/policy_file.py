"""Policies as YAML that a person can read and edit."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from learning.agents.fixed import FixedPolicy, freeze
from learning.learner import Learner
from learning.problem import Problem

FORMAT = 1
MAX_FILE_BYTES = 50_000_000

_HEADING = """\
# In each state the allowed action of least cost is taken. Actions that are not listed come last,
# and ties break at random. A state may also give just the name of one action, except in a prior.
"""


def save_policy(learner: Learner, path: str | Path) -> None:
    """Write `freeze(learner)`. An older file is replaced only by a complete one."""
    problem, path = learner.problem, Path(path)
    lines = [f"{key}: {_flow(value)}" for key, value in _header(problem).items()]
    if problem.cost_unit:
        lines.append(f"cost: {_flow(problem.cost_unit)}")
    lines.append("policy:")
    actions = _actions(problem)
    for state, values in enumerate(freeze(learner).action_values().tolist()):
        costs = {actions[a]: values[a] for a in np.argsort(values, kind="stable") if values[a] < math.inf}
        if costs:
            lines.append(f"  {state}: {_flow(costs)}{_comment(problem, state)}")
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(_HEADING + "\n".join(lines) + "\n", encoding="utf-8")
    draft.replace(path)


def load_policy(path: str | Path, problem: Problem, seed: int = 0) -> FixedPolicy:
    """Read a policy, refusing one that was saved for other states, features or actions."""
    return FixedPolicy.from_values(problem, _read(path, problem)[0], seed)


def load_prior(path: str | Path, problem: Problem) -> np.ndarray:
    """A policy's action values, to learn on from. They must also be in the problem's unit of cost."""
    values, content = _read(path, problem)
    for state, entry in (content["policy"] or {}).items():
        if not isinstance(entry, dict):
            raise ValueError(f"{path}: state {state}: a prior needs each action's cost, as in {{{entry}: 5}}")
    unit = content.get("cost")
    if unit and problem.cost_unit and unit != problem.cost_unit:
        raise ValueError(
            f"{path}: its costs are in {unit}, but here they are in {problem.cost_unit}; "
            f"make the prior from a study with `cost: {problem.cost_unit}`"
        )
    return values


def _read(path: str | Path, problem: Problem) -> tuple[np.ndarray, dict[str, Any]]:
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"a policy file may have at most {MAX_FILE_BYTES:,} bytes")
        content = yaml.load(Path(path).read_bytes(), _Loader)
        return _values(content, problem), content
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise ValueError(f"{path}: {error}") from None


class _Loader(yaml.BaseLoader):
    """Reads every scalar as text, so that an action may be called `no`, and refuses repeated keys."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                raise ValueError(f"line {key.start_mark.line + 1}: {key.value} is given twice")
            seen.add(key.value)
        return mapping


def _actions(problem: Problem) -> list[Any]:
    return [str(name) for name in problem.action_names] or list(range(problem.actions))


def _header(problem: Problem) -> dict[str, Any]:
    features = [str(name) for name in problem.feature_names]
    return {
        "format": FORMAT,
        "states": int(problem.states),
        "features": features,
        "actions": _actions(problem),
    }


def _flow(value: Any) -> str:
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, width=math.inf, allow_unicode=True
    )
    return text.strip()[1:-1]


def _comment(problem: Problem, state: int) -> str:
    if problem.features is None or not problem.feature_names:
        return ""
    present = [name for name, bit in zip(problem.feature_names, problem.features[state], strict=True) if bit]
    return "  # " + json.dumps(", ".join(present) or "no feature")[1:-1]


def _values(content: Any, problem: Problem) -> np.ndarray:
    if not isinstance(content, dict) or "format" not in content or "policy" not in content:
        raise ValueError("this is not a policy file: it needs the keys format and policy")
    if content["format"] != str(FORMAT):
        raise ValueError(f"this version reads policies of format {FORMAT} only")
    for key in sorted(content.keys() - {*_header(problem), "cost", "policy"}):
        raise ValueError(f"unknown key {key!r}; states go under policy, indented")
    for key, ours in _header(problem).items():
        if content.get(key, []) != ([str(each) for each in ours] if isinstance(ours, list) else str(ours)):
            raise ValueError(f"the policy is for another problem: its {key} should be {_flow(ours)}")
    if not isinstance(policy := content["policy"] or {}, dict):
        raise ValueError("policy must have a line for each state, such as `3: search`")
    values = np.full((problem.states, problem.actions), np.inf)
    states = {str(state): state for state in range(problem.states)}
    actions = {str(name): action for action, name in enumerate(_actions(problem))}
    for state, entry in policy.items():
        if state not in states:
            raise ValueError(f"there is no state {state!r}; they go from 0 to {problem.states - 1}")
        if isinstance(entry, list):
            raise ValueError(f"state {state}: give one action, or actions with their costs, not a list")
        for name, cost in entry.items() if isinstance(entry, dict) else [(entry, "0")]:
            if name not in actions:
                raise ValueError(f"state {state}: there is no action {name!r}")
            values[states[state], actions[name]] = _cost(cost, f"state {state}, action {name}")
    return values


def _cost(text: Any, place: str) -> float:
    try:
        if math.isfinite(cost := float(text)):
            return cost
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{place}: the cost must be a finite number")
