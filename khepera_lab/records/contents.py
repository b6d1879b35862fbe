"""What a study produces, in memory: trials with their decisions, and what is needed to read them."""

import struct
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

Outcome = Literal["success", "timeout", "aborted"]

# A packed decision takes a tenth of the time of a table row to write, and to read.
_LAYOUT = {
    "state": "I",
    "action": "H",
    "cost": "d",
    "next_state": "I",
    "ended": "?",
    "ticks": "I",
    "seconds": "d",
}
DECISION = struct.Struct("<" + "".join(_LAYOUT.values()))
DECISION_DTYPE = np.dtype([(name, f"<{code}") for name, code in _LAYOUT.items()])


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
        return len(self.log) // DECISION.size

    @property
    def steps(self) -> np.ndarray:
        """The decisions, as a structured array."""
        return np.frombuffer(bytes(self.log), DECISION_DTYPE)


class Seeds(NamedTuple):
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


@dataclass(frozen=True)
class Entrant:
    """One learner of a study, with sweeps expanded and defaults filled in."""

    label: str
    algorithm: str
    family: str
    settings: dict[str, Any]
    swept: list[str]


@dataclass(frozen=True)
class TaskTable:
    """A task as plain data, so that records can be read without its code. Lists go by state."""

    name: str
    features: list[str]
    macros: list[str]
    masks: list[list[bool]]
    descriptions: list[str]
    handcrafted: list[int] | None
