"""What a learner is told: the shape of its problem, and then one decision at a time."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from learning.planning.mdp import MDP
from learning.summaries import EXPECTED, MINIMUM, OverActions, OverOutcomes

Mask: TypeAlias = Sequence[bool] | Sequence[int] | np.ndarray


@dataclass(frozen=True, eq=False)
class Problem:
    """States and actions are numbered from 0. `features` has a row of 0s and 1s for each state.

    The two summaries are the criterion, as for the planners. Names are for saved policies and settings.
    """

    states: int
    actions: int
    discount: float
    features: np.ndarray | None = None
    _: KW_ONLY
    over_outcomes: OverOutcomes = EXPECTED
    over_actions: OverActions = MINIMUM
    action_names: Sequence[str] = ()
    feature_names: Sequence[str] = ()
    cost_unit: str = ""

    def __post_init__(self) -> None:
        for name, count in ("states", self.states), ("actions", self.actions):
            if not isinstance(count, Integral) or count < 1:
                raise ValueError(f"{name} must be a whole number of at least 1, not {count!r}")
        if not 0 <= self.discount <= 1:
            raise ValueError(f"discount must lie between 0 and 1, not {self.discount}")
        if self.features is not None:
            features = np.asarray(self.features)
            if features.ndim != 2 or len(features) != self.states or not np.isin(features, (0, 1)).all():
                raise ValueError(f"features must have a row of 0s and 1s for each of {self.states} states")
            object.__setattr__(self, "features", features.astype(np.int8))
        _check_names("action_names", self.action_names, self.actions)
        _check_names("feature_names", self.feature_names, 0 if self.features is None else features.shape[1])

    @classmethod
    def of_model(cls, mdp: MDP, **details: Any) -> Self:
        return cls(mdp.states, mdp.actions, mdp.discount, **details)


class Transition(NamedTuple):
    """One decision. `ended` is a true ending, never a time-out. The future counts discount ** duration."""

    state: int
    mask: Mask
    action: int
    cost: float
    next_state: int
    next_mask: Mask
    ended: bool
    duration: float = 1.0


class Step(NamedTuple):
    """A transition as an update rule sees it. `discount` allows for the duration, and is 0 at an ending."""

    state: int
    action: int
    cost: float
    next_state: int
    discount: float


def as_tuple(mask: Mask) -> tuple[Any, ...]:
    """A mask that can be looked up, and that its owner cannot change."""
    return tuple(mask.tolist() if isinstance(mask, np.ndarray) else mask)


def _check_names(what: str, names: Sequence[str], count: int) -> None:
    if len(names) and not len(names) == len(set(names)) == count:
        raise ValueError(f"{what} must be {count} different names, not {list(names)}")
