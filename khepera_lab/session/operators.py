"""What a session tells its operator, and asks of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from khepera import KheperaError

PAUSE, ABORT, SUCCEEDED, FAILED, QUIT = "p", "a", "s", "f", "q"


class OperatorNeeded(KheperaError):
    """The session cannot go on by itself."""


@dataclass
class Status:
    """The session as it stands. The session writes it, and a view may read it from another thread."""

    total: int
    done: int = 0
    trial: str = ""
    decisions: int = 0
    state: str = ""
    macro: str = ""
    senses: Any = None
    ticks_per_s: float = 0.0
    turns: float = 0.0
    faults: int = 0
    left_s: float | None = None
    quitting: bool = False  # after this trial
    measure: str = "decisions"
    curves: dict[str, list[float]] = field(default_factory=dict)  # that measure of each trial, by learner


class Operator:
    """Nobody: the session reports each trial as a line of text, and ends if it needs a hand."""

    present = False

    def __init__(self, say: Callable[[str], None] = lambda message: None) -> None:
        self.say = say

    def watch(self, status: Status) -> None:
        """Start to show this."""

    def key(self) -> str:
        """A key that was pressed, or "". This is called at every tick, so it must not wait."""
        return ""

    def wait(self, message: str) -> str:
        """Ask for attention, and wait for a key. The wheels are still."""
        raise OperatorNeeded(f"{message} The same command then resumes.")
