"""One request at a time over a line that loses, garbles and delays bytes.

Replies carry no number and no checksum, but they come in order. So after any fault the host sends a probe,
a harmless request whose reply looks like none that is owed, and discards all that comes before its reply.
"""

import itertools
import re
import threading
from collections.abc import Callable
from contextlib import suppress

from khepera import protocol
from khepera.clock import NS_PER_MS, NS_PER_S, Clock
from khepera.errors import KheperaError, NoReply, PortError, ProtocolError
from khepera.link import Link
from khepera.protocol import Operation
from khepera.transport.recovery import Recovery
from khepera.transport.timing import byte_ns

TIMEOUT_S = 0.2  # beyond the bytes' own time; other drivers wait from 0.05 to 1 s
LONGEST_TIMEOUT_S = 1.0  # a request needs room for a second attempt
GIVE_UP_S = 2.5
ATTEMPTS = 12
STOP = protocol.encode_request(protocol.SET_SPEED, 0, 0)
SLOW_LINE_ADVICE = (
    "Shorten the delay of the network bridge, radio link or adapter on the way, or plug the robot into this "
    "computer."
)
ECHO_ADVICE = (
    "the line echoes our requests. Turn off the echo of the adapter, modem or bridge, and check that it is "
    "an RS-232 adapter, not a half-duplex RS-485 one, and that no loopback plug is fitted."
)

_RECONNECT_PAUSE_NS = 100 * NS_PER_MS
_LEAST_CHARGE_NS = NS_PER_MS // 10  # so that a link that fails in no time still uses up a request's time

# Both probes mean the same to every Khepera, though the later ones spell their versions differently.
# A reply may be stuck to the remains of a line that lost its ending.
_PROBE_REPLIES = {
    protocol.VERSION: re.compile(rb"^b,|b,\d+\.\d"),
    protocol.SPEEDS: re.compile(rb"e,-?\d+,-?\d+\r\n"),
}


class _Fault(Exception):
    """An exchange failed in a way that trying again may cure."""


class Line:
    """The host's end of the protocol. Threads may share it."""

    def __init__(self, link: Link, clock: Clock, baudrate: int, timeout_s: float = TIMEOUT_S) -> None:
        self.link = link
        self.clock = clock
        self.baudrate = baudrate
        self.recovery = Recovery()
        self.faults = 0
        self.replies: dict[Operation, tuple[int, tuple[int, ...]]] = {}  # the last to each, and its number
        self._numbers = itertools.count()
        self.timeout_s, self.give_up_s = timeout_s, GIVE_UP_S
        self.failed = False  # whether the last request was given up
        self.closed = False
        self.echoes = False  # whether a request came back to us, during the last one
        self.lock = threading.RLock()  # hold it to keep other threads' requests from coming between yours
        self._buffer = protocol.LineBuffer()
        self._owed: Operation | None = protocol.PROXIMITY  # whose reply may yet come; at first, anything's
        self._probes_sent = 0
        self._time_left_ns = 0
        self._last_stray = self._last_reply = b""
        self._sent: set[bytes] = set()  # during this request
        self._probed_ns: dict[Operation, int] = {}  # when each probe was last sent, during this request
        self.probe_delay_ns: int | None = None  # the slowest answer to one took at least this, if any came

    def request(self, operation: Operation, *arguments: int, attempts: int = ATTEMPTS) -> tuple[int, ...]:
        """The values of the robot's reply to this very request, or a KheperaError."""
        data = protocol.encode_request(operation, *arguments)
        attempts = attempts if operation.repeatable else 1
        with self.lock:
            self._begin()
            while True:
                try:
                    self._get_in_step(stopping=data == STOP)
                    self.recovery.restore(self._exchange)
                    attempts -= 1
                    values = self._exchange(operation, *arguments)
                except (_Fault, OSError) as fault:
                    self._ride_out(fault)
                    if attempts == 0 or self._time_left_ns <= 0:
                        raise self._give_up(operation, data, fault) from None
                else:
                    self.failed = False
                    return values

    def request_text(self, operation: Operation, attempts: int = ATTEMPTS) -> list[str]:
        """The fields of the reply, its letter first, as the robot spelt them."""
        with self.lock:
            self.request(operation, attempts=attempts)
            return [field.strip() for field in self._last_reply.decode("latin-1").split(",")]

    def send_raw(self, data: bytes, listen_s: float) -> bytes:
        """Send these bytes once, unchecked, and return all that comes back within that time."""
        with self.lock:
            self.request(protocol.SPEEDS)  # so that nothing else is on its way
            self._owed, heard = protocol.PROXIMITY, b""
            end_ns = self.clock.now_ns() + round(listen_s * NS_PER_S)
            try:
                self.link.write(data)
                while (left_ns := end_ns - self.clock.now_ns()) > 0:
                    heard += self.link.read(left_ns)
            except OSError as error:
                raise PortError(f"lost the port while sending {data!r}: {error}") from None
            return heard

    @property
    def last_noise(self) -> bytes:
        """The last thing heard during the last request that was no answer to it."""
        return self._last_stray or self._buffer.unfinished

    def restart(self) -> None:
        """Reboot the robot, and forget what it had been told."""
        with self.lock:
            self.request(protocol.SET_SPEED, 0, 0)
            self._owed, self.recovery = protocol.SET_SPEED, Recovery(self.recovery.reboots)
            try:
                self.link.write(protocol.RESTART + b"\n")
            except OSError as error:
                raise PortError(f"cannot restart the robot: {error}") from None
            self.request(protocol.VERSION)

    def close(self) -> None:
        """Release the link. Any later request raises PortError."""
        self.closed = True
        self.link.close()

    def _begin(self) -> None:
        if self.closed:
            raise PortError("the connection to the robot has been closed")
        self._time_left_ns = round(self.give_up_s * NS_PER_S)
        self._last_stray, self._probed_ns, self.probe_delay_ns = b"", {}, None
        self._sent, self.echoes = set(), False

    def _send(self, data: bytes) -> None:
        self._sent.update(data.split())
        self.link.write(data)

    def _exchange(self, operation: Operation, *arguments: int) -> tuple[int, ...]:
        if self._owed:
            raise _Fault
        self._owed = operation  # first, so that even Ctrl-C leaves the line marked as out of step
        self._send(protocol.encode_request(operation, *arguments))
        lines = self._listen(operation.longest_bytes, until=bool)
        try:
            values = protocol.decode_reply(operation, lines[0] if lines else b"")
        except ProtocolError:
            self._overhear(lines)
            self.recovery.note_failure(operation)
            raise _Fault from None
        self._last_reply, self.replies[operation] = lines[0], (next(self._numbers), values)
        self.recovery.note(operation, arguments, values)
        if len(lines) > 1:
            self.faults += 1
            self._overhear(lines[1:])
        else:
            self._owed = None
        return values

    def _get_in_step(self, stopping: bool) -> None:
        if self._owed is None or self._probes_sent == 0:
            self._discard_waiting()
        while self._owed:
            if self._time_left_ns <= 0:
                raise _Fault
            self._probe(self._owed, stopping)

    def _discard_waiting(self) -> None:
        waiting = self.link.read(0)
        if self._owed is None and (waiting or self._buffer.unfinished):
            self.faults += 1
            self._owed = protocol.PROXIMITY
        if waiting:
            self._overhear(self._buffer.feed(waiting))

    def _probe(self, owed: Operation, stopping: bool) -> None:
        probe = protocol.SPEEDS if owed is protocol.VERSION else protocol.VERSION
        is_answer = _PROBE_REPLIES[probe].search
        self._probes_sent += 1
        # A stop does not wait for the line to be in step: the robot may hear us though we don't hear it.
        self._send(STOP * stopping + protocol.encode_request(probe))
        self._probed_ns[probe] = self.clock.now_ns()

        def ends_wait(line: bytes) -> bool:
            self._time_answer(line)
            return bool(is_answer(line)) or line.startswith(protocol.REFUSALS)

        lines = self._listen(owed.longest_bytes + probe.longest_bytes, until=ends_wait)
        self._overhear(lines)
        if not lines:
            self.recovery.doubt()
        if any(map(is_answer, lines)):
            # If several were sent, the others' replies are now owed, and the other probe must clear them.
            more_to_come = self._probes_sent > 1 or not is_answer(lines[-1])
            self._owed, self._probes_sent = probe if more_to_come else None, 0

    def _time_answer(self, line: bytes) -> None:
        """From the latest probe that it can belong to, so that lost probes never pass for slow ones."""
        for probe, sent_ns in self._probed_ns.items():
            if _PROBE_REPLIES[probe].search(line):
                self.probe_delay_ns = max(self.probe_delay_ns or 0, self.clock.now_ns() - sent_ns)

    def _listen(self, byte_count: int, until: Callable[[bytes], bool]) -> list[bytes]:
        """The lines that arrive until a wanted one has, or the time is up."""
        due_ns = round(self.timeout_s * NS_PER_S) + byte_count * byte_ns(self.baudrate)
        patience_ns = max(1, min(due_ns, self._time_left_ns))
        start_ns, waited_ns = self.clock.now_ns(), 0
        lines: list[bytes] = []
        while waited_ns < patience_ns:
            try:
                data = self.link.read(patience_ns - waited_ns)
            finally:  # time that the host spent suspended is not held against the robot
                before_ns, waited_ns = waited_ns, min(self.clock.now_ns() - start_ns, patience_ns)
                self._time_left_ns -= max(waited_ns - before_ns, _LEAST_CHARGE_NS)
            arrived = self._buffer.feed(data)
            lines += arrived
            if not data or any(map(until, arrived)):
                break
        return lines

    def _overhear(self, lines: list[bytes]) -> None:
        for line in lines:
            self.echoes |= line.strip() in self._sent
            self.recovery.overhear(line)
            if not any(reply.search(line) for reply in _PROBE_REPLIES.values()):
                self._last_stray = line

    def _ride_out(self, fault: Exception) -> None:
        self.faults += 1
        if isinstance(fault, OSError):
            self._owed = self._owed or protocol.PROXIMITY
            self.recovery.doubt()
            self.clock.sleep_ns(_RECONNECT_PAUSE_NS)
            self._time_left_ns -= _RECONNECT_PAUSE_NS

    def _give_up(self, operation: Operation, data: bytes, fault: Exception) -> KheperaError:
        self.failed = True
        self._owed = self._owed or protocol.SET_SPEED
        with suppress(OSError):
            self.link.write(STOP * 2)  # the first may only finish off junk in the robot's buffer
        request = data.decode().strip()
        if isinstance(fault, OSError):
            return PortError(
                f"lost the port during request {request} ({fault}). Check the adapter and its cable, and "
                "that no other program has the port. If the robot is still moving, run `khepera stop`."
            )
        if self.echoes:
            return NoReply(f"no valid reply to {request}: {ECHO_ADVICE}")
        if not operation.repeatable:
            return NoReply(
                f"no valid reply to {request}, which is not safe to repeat: it may have been done or not. "
                "Check the cable."
            )
        delay_s = (self.probe_delay_ns or 0) / NS_PER_S
        if delay_s > self.timeout_s and not self.last_noise.startswith(protocol.REFUSALS):
            return NoReply(
                f"the line is too slow: the robot answers, but a reply took {delay_s:.2f} s or more, and the "
                f"driver waits {self.timeout_s:g} s. {SLOW_LINE_ADVICE} A script that needs no control loop "
                "can give Khepera a longer timeout_s."
            )
        return NoReply(f"no valid reply to {request} at {self.baudrate} baud: {self._diagnosis()}")

    def _diagnosis(self) -> str:
        heard = self.last_noise
        if not heard and self.probe_delay_ns is not None:
            return (
                "the robot answers only some requests, or very late. Check the cable, that the turrets are "
                "firmly seated, and any network bridge on the way."
            )
        if not heard:
            return (
                "nothing came back. Check the robot's power and battery, the cable (straight, not "
                "null-modem), and that its mode is the serial protocol at this baud rate."
            )
        if heard.startswith(protocol.REFUSALS):
            return f"the robot refused it with {heard!r}. Check that its turrets are firmly seated."
        return f"heard {heard[:60]!r}. Check the baud rate (`khepera check` finds it) and the cable."
