"""Policies as YAML that a person can read and edit."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from learning.agents.fixed import FixedPolicy, freeze
from learning.learner import Learner
from learning.problem import TRUTH, Problem

FORMAT = 1
MAX_FILE_BYTES = 50_000_000
_MAX_DEPTH = 4
_KEYS = "format", "states", "features", "values", "actions", "cost", "policy"

_HEADING = """\
# In each state the allowed action of least cost is taken. Actions that are not listed come last,
# and ties break at random. A state may also give just the name of one action.
"""


def save_policy(learner: Learner, path: str | Path) -> None:
    """Write `freeze(learner)` to `path`. An older file is replaced only by a complete one."""
    problem, path = learner.problem, Path(path)
    lines = [f"{key}: {_flow(value)}" for key, value in _header(problem).items()] + ["policy:"]
    actions = _actions(problem)
    for state, values in enumerate(freeze(learner).action_values().tolist()):
        costs = {actions[a]: values[a] for a in np.argsort(values, kind="stable") if values[a] < math.inf}
        if costs:
            lines.append(f"  {state}: {_flow(costs)}{_comment(problem, state)}")
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(_HEADING + "\n".join(lines) + "\n", encoding="utf-8")
    draft.replace(path)


def load_policy(path: str | Path, problem: Problem, seed: int = 0) -> FixedPolicy:
    """Read a policy. Its features and actions are matched to the problem's by name.

    The problem may have more of both: the policy ignores the new features, and takes the new actions last.

    Raises:
        ValueError: If the file is malformed, or uses a feature or action that the problem lacks.
    """
    return FixedPolicy.from_values(problem, _read(path, problem)[0], seed)


def load_prior(path: str | Path, problem: Problem) -> np.ndarray:
    """A policy file's action values, S×A, with inf where it lists none, for the `default` learner to adopt.

    Raises:
        ValueError: As `load_policy` does, or if the costs are in another unit than the problem's.
    """
    values, unit = _read(path, problem)
    if unit and problem.cost_unit and unit != problem.cost_unit:
        raise ValueError(
            f"{path}: its costs are in {unit}, but here they are in {problem.cost_unit}; "
            f"make the prior from a study with `cost: {problem.cost_unit}`"
        )
    return values


def _actions(problem: Problem) -> list[Any]:
    return [str(name) for name in problem.action_names] or list(range(problem.actions))


def _header(problem: Problem) -> dict[str, Any]:
    header = {
        "format": FORMAT,
        "states": int(problem.states),
        "features": [str(name) for name in problem.feature_names],
        "values": {str(name): problem.values_of(name) for name in problem.feature_values},
        "actions": _actions(problem),
        "cost": problem.cost_unit,
    }
    return {key: value for key, value in header.items() if value or key == "features"}


def _flow(value: Any) -> str:
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, width=math.inf, allow_unicode=True
    )
    return text.strip()[1:-1]


def _comment(problem: Problem, state: int) -> str:
    if not problem.feature_names:
        return ""
    present = [
        f"{name} {problem.values_of(name)[value]}" if name in problem.feature_values else name
        for name, value in zip(problem.feature_names, problem.feature_table[state], strict=True)
        if value or name in problem.feature_values
    ]
    return "  # " + json.dumps(", ".join(present) or "no feature")[1:-1]


def _read(path: str | Path, problem: Problem) -> tuple[np.ndarray, Any]:
    """The values, and the unit that the file gives."""
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"a policy file may have at most {MAX_FILE_BYTES:,} bytes")
        with Path(path).open("rb") as file:
            content = _document(yaml.parse(file, yaml.CBaseLoader))
        return _values(content, problem), content.get("cost")
    except (ValueError, yaml.YAMLError) as error:
        raise ValueError(f"{path}: {error}") from None


def _document(events: Iterator[Any]) -> Any:
    """Every scalar stays text, so an action may be called `no`. YAML's nodes would take far more memory."""
    anchors: dict[str, Any] = {}

    def build(event: Any, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError(f"line {event.start_mark.line + 1}: nested too deeply for a policy")
        if isinstance(event, yaml.AliasEvent):
            return anchors.get(str(event.anchor), f"*{event.anchor}")
        if isinstance(event, yaml.ScalarEvent):
            value: Any = event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [build(item, depth + 1) for item in members()]
        else:
            value = {}
            for key in members():
                if not isinstance(key, yaml.ScalarEvent) or key.value in value:
                    fault = f"{key.value} is given twice" if hasattr(key, "value") else "a key must be a word"
                    raise ValueError(f"line {key.start_mark.line + 1}: {fault}")
                value[key.value] = build(next(events), depth + 1)
        anchors[event.anchor] = value
        return value

    def members() -> Iterator[Any]:
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            yield event

    documents = [build(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    return documents[0] if len(documents) == 1 else None


def _values(content: Any, problem: Problem) -> np.ndarray:
    if not isinstance(content, dict) or "format" not in content or "policy" not in content:
        raise ValueError("this is not a policy file: it needs the keys format and policy")
    if content["format"] != str(FORMAT):
        raise ValueError(f"this version reads policies of format {FORMAT} only")
    for key in sorted(content.keys() - set(_KEYS)):
        raise ValueError(f"unknown key {key!r}; states go under policy, indented")
    if not isinstance(policy := content["policy"] or {}, dict):
        raise ValueError("policy must have a line for each state, such as `3: search`")
    actions = {str(name): action for action, name in enumerate(_actions(problem))}
    for name in (name for name in _names(content, "actions") if name not in actions):
        raise ValueError(f"the policy is for another problem: this one has no action {name!r}")
    count, sources = _sources(content, problem)
    rows = {_state(state, count): _row(state, entry, actions) for state, entry in policy.items()}
    unlisted = [np.inf] * problem.actions
    return np.array([rows.get(source, unlisted) for source in sources.tolist()])


def _names(content: dict[str, Any], key: str) -> list[str]:
    names = content.get(key, [])
    words = isinstance(names, list) and all(isinstance(name, str) for name in names)
    if not words or len(set(names)) < len(names):
        raise ValueError(f"{key} must be a list of different names")
    return list(names)


def _sources(content: dict[str, Any], problem: Problem) -> tuple[int, np.ndarray]:
    """How many states the file has, and which of them each of the problem's is; -1 for none.

    Where their features differ, the file's states are taken to be numbered as a task's are, with a digit
    for each feature, the first lowest.
    """
    if not isinstance(values := content.get("values", {}), dict):
        raise ValueError("values must list the values of features, as in {side: [left, right]}")
    theirs = {name: _names(values, name) or list(TRUTH) for name in _names(content, "features")}
    ours = {str(name): problem.values_of(name) for name in problem.feature_names}
    if list(theirs.items()) == list(ours.items()) and content.get("states") == str(problem.states):
        return problem.states, np.arange(problem.states)
    for name in (name for name in theirs if name not in ours):
        raise ValueError(f"the policy is for another problem: this one has no feature {name!r}")
    sources, place = np.zeros(problem.states, object), 1
    known = np.ones(problem.states, bool)
    for name, names in theirs.items():
        for value in (value for value in names if value not in ours[name]):
            raise ValueError(f"the policy is for another problem: here {name} has no value {value!r}")
        digits = np.array([names.index(value) if value in names else -1 for value in ours[name]])
        column = digits[problem.feature_table[:, list(ours).index(name)]]
        sources, known, place = (
            sources + column.astype(object) * place,
            known & (column >= 0),
            place * len(names),
        )
    if not theirs or content.get("states") != str(place):
        wanted = f"{problem.states} states and the features {_flow(list(ours))}"
        raise ValueError(f"the policy is for another problem: this one has {wanted}")
    return place, np.where(known, sources, -1)


def _state(text: str, count: int) -> int:
    if not (text.isdecimal() and len(text) < 20 and str(int(text)) == text and int(text) < count):
        raise ValueError(f"there is no state {text!r}; they go from 0 to {count - 1}")
    return int(text)


def _row(state: str, entry: Any, actions: dict[str, int]) -> list[float]:
    if isinstance(entry, list):
        raise ValueError(f"state {state}: give one action, or actions with their costs, not a list")
    row = [np.inf] * len(actions)
    for name, cost in entry.items() if isinstance(entry, dict) else [(entry, "0")]:
        if name not in actions:
            raise ValueError(f"state {state}: there is no action {name!r}")
        row[actions[name]] = _cost(cost, f"state {state}, action {name}")
    return row


def _cost(text: Any, place: str) -> float:
    try:
        if math.isfinite(cost := float(text)):
            return cost
    except TypeError, ValueError:
        pass
    raise ValueError(f"{place}: the cost must be a finite number")
