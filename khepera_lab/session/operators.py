"""What a session tells its operator, and asks of them."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from khepera import KheperaError
from khepera_lab.view.frames import Frame
from sim.body import Body

PAUSE, ABORT, SUCCEEDED, FAILED, QUIT, CARRY_ON = "p", "a", "s", "f", "q", "\n"
# A second `p`, in a hurry, must not start the robot.
_ANSWERS = {CARRY_ON, "\r", ABORT, SUCCEEDED, FAILED, QUIT}


class OperatorNeeded(KheperaError):
    """The session cannot go on by itself."""


@dataclass
class Status:
    """The session as it stands. The session writes it, and a view may read it from another thread."""

    total: int
    done: int = 0
    trial: str = ""
    playing: str = ""  # the learner, run and number of a trial that has not ended
    decisions: int = 0
    state: str = ""
    macro: str = ""
    frame: Frame | None = None
    body: Body | None = None
    action_values: np.ndarray | None = None  # of a learner that learns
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


class Attendant(Operator):
    """Somebody who presses `keys`. A view reads the `status`, any `call` and the latest `messages`."""

    present = True

    def __init__(self, keys: Callable[[], list[str]], say: Callable[[str], None]) -> None:
        super().__init__(self._note)
        self.status, self.call, self.said = Status(total=0), "", 0
        self.messages: deque[str] = deque(maxlen=100)
        self._typed: deque[str] = deque()
        self._keys, self._say = keys, say

    def watch(self, status: Status) -> None:
        self.status = status

    def key(self) -> str:
        self._typed += self._keys()
        return self._typed.popleft() if self._typed else ""

    def wait(self, message: str) -> str:
        self._keys()  # what was typed earlier answers nothing
        self._typed.clear()
        self.call = message
        while (key := self.key()) not in _ANSWERS:
            time.sleep(0.02)
        self.call = ""
        return key

    def _note(self, message: str) -> None:
        self.messages.append(message)
        self.said += 1
        self._say(message)
