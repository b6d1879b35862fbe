"""The states of a task: the values of each feature, and how a state is numbered and named."""

import enum
import itertools
import math
import typing
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from khepera.documents import suggestion

# A bool feature's name, "not" one, several of those joined by "or"; or any function of the state.
Condition = str | Callable[[Any], bool]

MAX_STATES = 4096
MAX_VALUES = 16  # of one feature


class Bins:
    """Makes a feature of a reading, as in `gap_mm: Annotated[float, Bins(20, 45)]`.

    `perceive` gives the reading itself. A policy or a condition gets the lower edge of the reading's bin, or
    -inf in the first, so that `state.gap_mm < 45` means what it says.

    Raises:
        ValueError: unless the edges are finite numbers that rise.
    """

    def __init__(self, *edges: float) -> None:
        self.edges = tuple(map(float, edges))
        if not edges or not all(a < b for a, b in itertools.pairwise((-math.inf, *self.edges, math.inf))):
            raise ValueError(f"Bins needs finite edges that rise, not {edges}")


class Feature(NamedTuple):
    """One field of a state. `labels` names each of its values, unless it is a bool."""

    name: str
    values: tuple[Any, ...] = (False, True)
    labels: tuple[str, ...] = ()
    binned: bool = False


class StateSpace:
    """Numbers the values of a NamedTuple class, with each feature as a digit and the first lowest.

    Raises:
        ValueError: if the class is no NamedTuple, or has too many states.
    """

    def __init__(self, state: Any) -> None:
        if not (names := getattr(state, "_fields", ())) or not isinstance(state, type):
            raise ValueError("state must be a NamedTuple class of features: bools, enums or Bins")
        hints = _hints(state)
        self.features = tuple(_feature(name, hints.get(name)) for name in names)
        self._state, self._sizes = state, [len(feature.values) for feature in self.features]
        self.size = math.prod(self._sizes)
        if self.size > MAX_STATES:
            raise ValueError(
                f"{state.__name__} has {self.size:,} states; the limit is {MAX_STATES:,}, as for 12 bools"
            )
        self._weights = [math.prod(self._sizes[:index]) for index in range(len(self._sizes))]

    @property
    def details(self) -> dict[str, Any]:
        """The features, as the keywords of a `learning.Problem`."""
        return {
            "features": [self.digits(number) for number in range(self.size)],
            "feature_names": tuple(feature.name for feature in self.features),
            "feature_values": {feature.name: feature.labels for feature in self.features if feature.labels},
        }

    def digits(self, number: int) -> list[int]:
        """For each feature, the index of its value in a state."""
        return [number // weight % size for weight, size in zip(self._weights, self._sizes, strict=True)]

    def decode(self, number: int) -> Any:
        """The NamedTuple that a number stands for."""
        pairs = zip(self.features, self.digits(number), strict=True)
        return self._state(*(feature.values[digit] for feature, digit in pairs))

    def holding(self, number: int) -> tuple[str, ...]:
        """In words, the bools that are true in a state, and the value of each other feature."""
        return tuple(
            f"{feature.name} is {feature.labels[digit]}" if feature.labels else feature.name
            for feature, digit in zip(self.features, self.digits(number), strict=True)
            if digit or feature.labels
        )

    def check(self, condition: Condition | None, subject: str) -> None:
        """Raise ValueError, in a sentence that begins with `subject`, if a condition cannot be tested."""
        if not (condition is None or isinstance(condition, str) or callable(condition)):
            raise ValueError(f"{subject} {condition!r}, which is neither a feature nor a function")
        names = [feature.name for feature in self.features]
        for name in _terms(condition):
            if self.features[position(name, names, f"{subject} an unknown feature")].labels:
                raise ValueError(f"{subject} {name}, which is no bool: give a function of the state instead")

    def meets(self, condition: Condition | None, number: int) -> bool:
        """Whether a condition holds in a state. None never does."""
        state = self.decode(number)
        if callable(condition):
            return bool(condition(state))
        return any(getattr(state, name) == value for name, value in _terms(condition).items())

    def without(self, conditions: Iterable[Condition | None], number: int) -> int:
        """The state with each feature that the conditions name turned against them."""
        undone = {name: not value for each in conditions for name, value in _terms(each).items()}
        return self.encode(self.decode(number)._replace(**undone))

    @cached_property
    def encode(self) -> Callable[[Any], int]:
        """A function that numbers a state, or raises ValueError at a value that its feature does not have.

        It is written out field by field, as numba cannot loop over a tuple of mixed types.
        """
        scope: dict[str, Any] = {"__name__": __name__}
        lines = ["def encode(state):", "    number = 0"]
        for index, (feature, weight) in enumerate(zip(self.features, self._weights, strict=True)):
            for digit, value in reversed([*enumerate(feature.values)]):
                scope[name := f"value_{index}_{digit}"] = value
                keyword = "if" if digit == len(feature.values) - 1 else "elif"
                test = f"state[{index}] {'>=' if feature.binned else '=='} {name}"
                lines.append(f"    {keyword} {test}: number += {digit * weight}")
            lines.append(f"    else: raise ValueError('{feature.name} has no such value')")
        exec("\n".join([*lines, "    return number"]), scope)
        return scope["encode"]


def position(name: str, names: Sequence[str], complaint: str) -> int:
    """The index of a name. Raises ValueError with the complaint, and the nearest name, if it is missing."""
    if name not in names:
        raise ValueError(f"{complaint} {name!r}; {suggestion(name, names)}")
    return names.index(name)


def _terms(condition: Condition | None) -> dict[str, bool]:
    """The features that a condition names, with their values, of which any one meets it."""
    terms = condition.split(" or ") if isinstance(condition, str) and condition else []
    return {term.removeprefix("not "): not term.startswith("not ") for term in terms}


def _hints(state: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(state, include_extras=True)
    except NameError as error:
        raise ValueError(f"the features of {state.__name__} cannot be told: {error}") from None


def _feature(name: str, hint: Any) -> Feature:
    if isinstance(hint, typing.TypeAliasType):
        return _feature(name, hint.__value__)
    notes = typing.get_args(hint) if typing.get_origin(hint) is Annotated else ()
    if bins := next((note for note in notes if isinstance(note, Bins)), None):
        inner = (f"{low:g} to {high:g}" for low, high in itertools.pairwise(bins.edges))
        labels = f"below {bins.edges[0]:g}", *inner, f"{bins.edges[-1]:g} or more"
        feature = Feature(name, (-math.inf, *bins.edges), labels, binned=True)
    elif isinstance(hint, enum.EnumType):
        members: tuple[Any, ...] = tuple(hint)
        feature = Feature(name, members, tuple(member.name for member in members))
    else:
        feature = Feature(name)
    if not 2 <= len(feature.values) <= MAX_VALUES:
        raise ValueError(f"{name} has {len(feature.values)} values, but must have 2 to {MAX_VALUES}")
    return feature
