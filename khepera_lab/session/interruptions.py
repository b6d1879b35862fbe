"""What interrupts a session: its operator's keys, a line that fails, a jam, and the need of a hand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from khepera import Khepera, KheperaError
from khepera.clock import NS_PER_S
from khepera.errors import NoReply, PortError, ProtocolError, Stalled
from khepera_lab.records.contents import Outcome
from khepera_lab.session.operators import ABORT, FAILED, PAUSE, QUIT, SUCCEEDED, Operator, Status
from khepera_lab.session.pauses import PausableClock

PATIENCE_S = 10  # for a robot that has stopped answering, beyond the driver's own retries
LINE_FAULTS = NoReply, PortError, ProtocolError

_CORRECTIONS: dict[str, Outcome] = {SUCCEEDED: "success", FAILED: "timeout"}


class _Abort(Exception):
    pass


class Interruptions:
    """Stops the wheels for each. `halt` does so within a macro, and `correct` overrules the last trial."""

    def __init__(
        self,
        robot: Khepera,
        clock: PausableClock,
        operator: Operator,
        status: Status,
        halt: Callable[[], None],
        correct: Callable[[Outcome], str],
    ) -> None:
        self._robot, self._clock, self._operator, self._status = robot, clock, operator, status
        self._halt, self._correct = halt, correct

    @contextmanager
    def ridden_out(self) -> Iterator[None]:
        """Leave the block with the wheels stopped, on an abort, a jam, or a line that fails for a while."""
        try:
            yield
        except _Abort:
            self._stop_patiently()
        except Stalled as jam:
            self._stop_patiently()
            self._operator.say(str(jam))
        except LINE_FAULTS as error:
            self._stop_patiently()
            self._operator.say(f"The robot answers again, after: {error}")

    def obey_key(self) -> None:
        """For each tick, within `ridden_out`."""
        key = self._operator.key()
        if key in _CORRECTIONS:
            self._halt()
            self._operator.say(self._correct(_CORRECTIONS[key]))
        elif key == PAUSE:
            if self.call("Paused.", may_abort=True) in (ABORT, QUIT):
                raise _Abort
            self._halt()  # so that the loop knows that the wheels were stopped
        elif key == ABORT:
            raise _Abort
        elif key == QUIT:
            self._status.quitting = True

    def abort(self) -> None:
        """Give up the trial under way."""
        raise _Abort

    def call(self, message: str, may_abort: bool = False) -> str:
        """Wait until the operator carries on or quits. That can take hours.

        Unless they `may_abort`, that key is no answer: pressed twice in a hurry, it must not start the robot.
        """
        try:
            self._robot.stop(wait=True)
        except KheperaError:
            message += " The wheels may still be turning."
        with self._clock.paused():
            while (key := self._operator.wait(message)) in _CORRECTIONS or (key == ABORT and not may_abort):
                if key in _CORRECTIONS:
                    self._operator.say(self._correct(_CORRECTIONS[key]))
        self._status.quitting |= key == QUIT
        return key

    def _stop_patiently(self) -> None:
        deadline_ns, called = self._clock.now_ns() + PATIENCE_S * NS_PER_S, False
        while True:
            try:
                return self._robot.stop()
            except LINE_FAULTS as error:
                if called and self._status.quitting:
                    raise KheperaError(f"the robot could not be stopped: {error}") from error
                if called := self._clock.now_ns() > deadline_ns:
                    self.call(f"{str(error).rstrip('.')}.")
                self._clock.sleep_ns(NS_PER_S // 10)
