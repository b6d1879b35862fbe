"""What a study produces, in memory: trials with their decisions, and what is needed to read them."""

import math
import struct
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

Outcome = Literal["success", "failure", "timeout", "period", "aborted"]

# A packed decision takes a tenth of the time of a table row to write, and to read.
_LAYOUT = {
    "state": "I",
    "action": "H",
    "cost": "d",  # minus the reward
    "next_state": "I",
    "ended": "?",
    "ticks": "I",
    "seconds": "d",
}
DECISION = struct.Struct("<" + "".join(_LAYOUT.values()))
DECISION_DTYPE = np.dtype([(name, f"<{code}") for name, code in _LAYOUT.items()])
_COST = struct.Struct("<6xd17x")


@dataclass(slots=True)
class Trial:
    """One attempt at the task. It is `aborted` until it ends, so that a cut trial needs no marking."""

    number: int  # from 1
    outcome: Outcome = "aborted"
    true_success: bool | None = None
    ticks: int = 0
    seconds: float = 0.0
    log: bytearray = field(default_factory=bytearray, repr=False)  # of DECISION

    @property
    def decisions(self) -> int:
        """How many macros it ran."""
        return len(self.log) // DECISION.size

    @property
    def reward(self) -> float:
        """The total of its rewards, not discounted: minus its cost."""
        return 0.0 - math.fsum([cost for (cost,) in _COST.iter_unpack(self.log)])

    @property
    def steps(self) -> np.ndarray:
        """The decisions, as a structured array."""
        return np.frombuffer(bytes(self.log), DECISION_DTYPE)


class Seeds(NamedTuple):
    """Where a run's three random streams start."""

    world: int
    learner: int
    robot: int


@dataclass
class Run:
    """One learner's trials from a fresh start, and the action values that it ended with."""

    learner: str
    number: int  # from 1
    seeds: Seeds
    trials: list[Trial]
    action_values: np.ndarray
    files: dict[str, str] = field(default_factory=dict)  # by name, digests of those that its trials read


@dataclass(frozen=True)
class Entrant:
    """One learner of a study under one condition, with sweeps expanded and defaults filled in."""

    label: str
    algorithm: str
    family: str
    settings: dict[str, Any]
    swept: list[str]  # the names of those settings that the study sweeps
    condition: str = ""  # the level of each other thing that it sweeps, such as "arena.balls=1"

    @property
    def agent(self) -> str:
        """The label without the condition."""
        return self.label.removesuffix(self.condition).rstrip()


@dataclass(frozen=True)
class TaskTable:
    """A task as plain data, so that records can be read without its code. Lists go by state."""

    name: str
    features: list[str]
    macros: list[str]
    masks: list[list[bool]]
    descriptions: list[str]
    handcrafted: list[int] | None
    levels: list[list[str]] | None = None  # by feature, the names of its values; none for a bool
    measure: str | None = None  # the name of the task's own reward; None if its cost is decisions or seconds
    lower_is_better: bool = False  # that measure is then minus the reward
    endless: bool = False  # its trials are periods
    failures: list[int] = field(default_factory=list)  # the states that end a trial in failure

    @property
    def outcomes(self) -> list[Outcome]:
        """The ways in which its trials end, unless they are aborted."""
        if self.endless:
            return ["success", "failure"] if self.failures else ["period"]
        return ["success", "timeout", "failure"] if self.failures else ["success", "timeout"]

    def holding(self, state: int) -> tuple[str, ...]:
        """In words, the features that are true in a state, and the value of each that has several."""
        words = []
        for name, levels in zip(self.features, self.levels or [[]] * len(self.features), strict=True):
            state, digit = divmod(state, len(levels) or 2)
            words += [f"{name} is {levels[digit]}"] if levels else [name] * digit
        return tuple(words)

    @property
    def digits(self) -> np.ndarray:
        """States × features: each feature's value, by number. The first is a state's lowest digit."""
        sizes = [len(names) or 2 for names in self.levels or [[]] * len(self.features)]
        return np.transpose(np.unravel_index(np.arange(len(self.masks)), sizes, order="F"))
