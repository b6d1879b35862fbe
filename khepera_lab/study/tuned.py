"""The classic learners' settings for the ball-and-stick task, as `benchmarks/tuning.py` found them.

They are a study's defaults on that task, and not the library's: starting values fit one scale of costs, and
with so little exploring they would fail on a task whose values lie below them.
"""

from typing import Any

from learning.exploration import EXPLORATIONS

TUNED: dict[str, dict[str, Any]] = {
    "q-learning": {"initial": 12.0, "step_decay": 0.15, "exploration": "boltzmann", "temperature": 0.1},
    "sarsa": {"initial": 7.5, "step_decay": 0.3, "epsilon": 0.0},
    "adp": {"initial": 6.0, "exploration": "boltzmann", "temperature": 0.1},
    "artdp": {"initial": 6.0, "exploration": "boltzmann", "temperature": 1.0, "cooling": 0.97},
}
_EXPLORING = {"exploration", "sensitive", *(name for _, names in EXPLORATIONS.values() for name in names)}


def with_tuned(name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Fill in what `settings` leave open. If they say anything about exploring, they say it all."""
    theirs = _EXPLORING if _EXPLORING & settings.keys() else set()
    return {key: value for key, value in TUNED.get(name, {}).items() if key not in theirs} | settings
