"""What `khepera tune` tries: the values that a study sweeps, or else the usual ranges of a learner."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from khepera_lab.study.tuned import WAY_OF, decided_by

type Space = dict[str, Sequence[Any]]  # by name: numbers, which span a range, or other values to choose from

WIDER = 4  # a setting of unknown kind is tried from this many times less to this many times more
_USUAL: Space = {
    "exploration": ["epsilon-greedy", "boltzmann"],
    "epsilon": [0.0, 0.5],
    "epsilon_decay": [0.0, 1.0],
    "cooling": [0.9, 1.0],
    "step_size": [0.1, 1.0],
    "step_decay": [0.0, 1.0],
}


class Scale(NamedTuple):
    """How large a task's costs are."""

    step: float  # the mean size of a decision's cost
    value: float  # the mean discounted cost of a trial, with its sign


def usual_space(
    settings: Mapping[str, Any], hints: Mapping[str, Any], given: Mapping[str, Any], scale: Scale
) -> Space:
    """For a learner with these settings and annotations, leaving alone what the study has `given` it."""
    scaled = {"initial": sorted([0.0, 1.5 * scale.value]), "temperature": [0.02 * scale.step, 3 * scale.step]}
    space: Space = {
        name: _around(value, hints[name])
        for name, value in settings.items()
        if type(value) is float and value > 0 and name not in WAY_OF
    }
    space |= {name: values for name, values in (_USUAL | scaled).items() if name in settings}
    kept = decided_by(given)
    return {name: values for name, values in space.items() if name not in kept and values[0] != values[-1]}


def threshold_space(thresholds: Any, given: Mapping[str, float]) -> Space:
    """From half to twice each threshold of a task that the study has not `given`."""
    usual = dataclasses.asdict(thresholds) if thresholds else {}
    return {
        name: sorted([value / 2, value * 2]) for name, value in usual.items() if value and name not in given
    }


def _around(value: float, hint: Any) -> list[float]:
    return [value / WIDER, min(value * WIDER, TypeAdapter(hint).json_schema().get("maximum", float("inf")))]


def suggest(trial: Any, space: Space, whole: set[str]) -> dict[str, Any]:
    """One candidate, from an Optuna trial. The settings named in `whole` take whole numbers only."""
    chosen: dict[str, Any] = {}
    for name in sorted(space, key=lambda name: name != "exploration"):
        if name in WAY_OF and chosen.get("exploration", WAY_OF[name]) != WAY_OF[name]:
            continue
        values = space[name]
        if any(type(each) not in (int, float) for each in values):
            chosen[name] = values[trial.suggest_categorical(name, range(len(values)))]
            continue
        low, high = min(values), max(values)
        log = low > 0 and high >= 10 * low
        if name in whole:
            chosen[name] = trial.suggest_int(name, low, high, log=log)
        else:
            chosen[name] = min(max(float(f"{trial.suggest_float(name, low, high, log=log):.3g}"), low), high)
    return chosen
