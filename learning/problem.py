"""What a learner is told: the shape of its problem, and then one decision at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from learning.planning.mdp import MDP
from learning.summaries import EXPECTED, MINIMUM, OverActions, OverOutcomes

type Mask = Sequence[bool] | Sequence[int] | np.ndarray

TRUTH = "false", "true"


@dataclass(frozen=True, eq=False)
class Problem:
    """The shape of a decision problem. States and actions are numbered from 0.

    Args:
        states: How many there are.
        actions: How many there are.
        discount: From 0 to 1, for each unit of a decision's duration.
        features: A row of whole numbers for each state, by which learners tell how alike two states are.
        over_outcomes: The first half of the criterion, as for the planners.
        over_actions: The second half.
        action_names: For saved policies, which are matched to a problem by name.
        feature_names: For saved policies too.
        feature_values: The names of the values 0, 1, ... of each feature that is not just false or true.
        cost_unit: What a cost counts, such as "seconds". A prior must be in the same unit.
        endless: Whether trials are mere periods, so that a time-out is no bad sign.
        failures: The states in which a trial's ending is a failure.

    Raises:
        ValueError: If these do not fit each other.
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
    feature_values: Mapping[str, Sequence[str]] = field(default_factory=dict)
    cost_unit: str = ""
    endless: bool = False
    failures: Sequence[int] = ()

    def __post_init__(self) -> None:
        for name, count in ("states", self.states), ("actions", self.actions):
            if not isinstance(count, Integral) or count < 1:
                raise ValueError(f"{name} must be a whole number of at least 1, not {count!r}")
        if not 0 <= self.discount <= 1:
            raise ValueError(f"discount must lie between 0 and 1, not {self.discount}")
        if self.features is not None:
            object.__setattr__(self, "features", _feature_table(self.features, self.states))
        _check_names("action_names", self.action_names, self.actions)
        _check_names("feature_names", self.feature_names, self.feature_table.shape[1])
        for name in sorted(self.feature_values.keys() - set(self.feature_names)):
            raise ValueError(f"feature_values names {name!r}, which is not among feature_names")
        for name, column in zip(self.feature_names, self.feature_table.T, strict=False):
            if column.max() >= len(self.values_of(name)):
                raise ValueError(f"feature_values must name each of the {column.max() + 1} values of {name}")

    @classmethod
    def of_model(cls, mdp: MDP, **details: Any) -> Self:
        """The problem of a known model. `details` are further fields, such as `features`."""
        return cls(mdp.states, mdp.actions, mdp.discount, **details)

    @property
    def feature_table(self) -> np.ndarray:
        """`features`, or a table with no columns."""
        return np.zeros((self.states, 0), np.int32) if self.features is None else self.features

    def values_of(self, feature: str) -> list[str]:
        """The names of a feature's values, in order."""
        return [str(name) for name in self.feature_values.get(feature, TRUTH)]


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


def _feature_table(features: Any, states: int) -> np.ndarray:
    table = np.asarray(features)
    shaped = table.ndim == 2 and len(table) == states and table.dtype.kind in "biuf"
    if not (shaped and ((table >= 0) & (table < states + 2**16) & (table == table // 1)).all()):
        raise ValueError(f"features must have a row of whole numbers, 0 or more, for each of {states} states")
    return table.astype(np.int32)


def _check_names(what: str, names: Sequence[str], count: int) -> None:
    if len(names) and not len(names) == len(set(names)) == count:
        raise ValueError(f"{what} must be {count} different names, not {list(names)}")
