"""How a task's tuned settings for a learner combine with those that a study gives it."""

from collections.abc import Mapping
from typing import Any

from learning.exploration import EXPLORATIONS

_EXPLORING = {"exploration", "sensitive", *(name for _, names in EXPLORATIONS.values() for name in names)}


def with_tuned(tuned: Mapping[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Fill in what `settings` leave open. One setting for exploring puts aside every tuned one for that."""
    theirs = _EXPLORING if _EXPLORING & settings.keys() else set()
    return {key: value for key, value in tuned.items() if key not in theirs} | settings
