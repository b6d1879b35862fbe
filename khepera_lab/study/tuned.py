"""How a task's tuned settings for a learner combine with those that a study gives it."""

from collections.abc import Mapping
from typing import Any

from learning.exploration import EXPLORATIONS

WAY_OF = {name: way for way, (_, names) in EXPLORATIONS.items() for name in names}
_EXPLORING = {"exploration", "sensitive", *WAY_OF}


def decided_by(settings: Mapping[str, Any]) -> set[str]:
    """The names that these settings leave no longer open. One setting for exploring decides all of those."""
    return {*settings, *(_EXPLORING if _EXPLORING & settings.keys() else ())}


def with_tuned(tuned: Mapping[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Fill in what `settings` leave open."""
    return {key: value for key, value in tuned.items() if key not in decided_by(settings)} | settings
