"""The watchdog process. It owns the port, relays whole lines, and stops the wheels if its host does not.

A Khepera keeps its last speed for ever, and no handler runs in a process that is killed or frozen.
"""

import math
import os
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from khepera import protocol
from khepera.clock import NS_PER_S, RealClock
from khepera.errors import KheperaError, Stalled
from khepera.safety.emergency import StopListener, is_watched
from khepera.transport.line import GIVE_UP_S, LONGEST_TIMEOUT_S, STOP, TIMEOUT_S, Line
from khepera.transport.ports import open_port, read_waiting, set_exclusive
from khepera.transport.timing import byte_ns
from khepera.waiting import STILL_TURNING, however_slowly, stop_surely

# What the host says to the watchdog, besides requests for the robot.
WATCH, RELAX, MAY_BE_MOVING = b"#watch\n", b"#relax\n", b"#moving\n"
ALIVE, STOP_NOW, HALT, LEAVE = b"#alive\n", b"#stop\n", b"#halt\n", b"#leave\n"
PARTING = b"#parting "  # then a request, to be sent after the last stop

# What the watchdog says, besides the robot's replies.
OPENED, UNPLUGGED, HALTED = b"#opened\n", b"#unplugged\n", b"#halted\n"
STOPPED = b"#the watchdog stopped the wheels\r\n"
REFUSED = b"#refused "  # then why the port cannot be opened

FROZEN_FLAG = "--khepera-watchdog"
HEARTBEAT_S = 0.1

_SUSPENDED_S = 0.7  # without a heartbeat
_UNANSWERED_STOP_S = LONGEST_TIMEOUT_S + 0.5  # by then the host has given up on it
_STOP_REPLY = protocol.encode_reply(protocol.SET_SPEED)
_GLANCE_S = 0.01
_REOPEN_S = 0.1
_RETRY_S = 0.1  # the watchdog's own time-out, short so that a lost stop is sent again in time
_STDIN, _STDOUT = 0, 1  # by number, since a windowed application has no sys.stdin


def silence_limit_s(baudrate: int) -> float:
    """The longest that a live host waits for one reply."""
    return TIMEOUT_S + protocol.IMAGE.longest_bytes * byte_ns(baudrate) / NS_PER_S


class _Watchdog:
    """While it stops the wheels, it is also the Link of its own Line, and keeps the replies to itself."""

    def __init__(self, url: str, baudrate: int) -> None:
        self._url, self._baudrate = url, baudrate
        self._port_lock = threading.RLock()
        self._host_pid = os.getppid()
        self._asked_at = self._alive_at = time.monotonic()
        self._watching = False
        self._driven = False  # ever
        self._moving = False  # until a stop is acknowledged
        self._stop_due_at = math.inf  # when to send again a stop that has not been acknowledged
        self._halted = False  # for good
        self._last_request = self._parting = b""
        self._own_replies: queue.SimpleQueue[bytes] | None = None
        self._ended = threading.Event()
        self._signalled = False
        self._open()

    def run(self) -> None:
        for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._on_signal)
        _tell_host(OPENED)
        for job in (self._relay_requests, self._relay_replies):
            threading.Thread(target=job, daemon=True).start()
        # A forked copy of a dead host keeps the pipe open, but we then have another parent.
        while not (self._ended.wait(_GLANCE_S) or self._signalled or os.getppid() != self._host_pid):
            if self._plugged and self._moving and self._nobody_steers():
                with suppress(KheperaError):  # they still count as moving, so we try again
                    self._interrupt()
        if self._driven or self._parting:
            last_stop = threading.Thread(target=self._stop_for_good, daemon=True)
            last_stop.start()
            last_stop.join(GIVE_UP_S + 1)  # a port that blocks must not be held for ever
        set_exclusive(self._port, False)

    def _open(self) -> None:
        self._port = open_port(self._url, self._baudrate, is_watched)
        self._listener = StopListener(self._url, self._halt)
        self._plugged = True

    def _on_signal(self, *_: object) -> None:
        self._signalled = True  # setting the event here could deadlock on the lock of its own wait

    def _nobody_steers(self) -> bool:
        now = time.monotonic()
        return (
            self._halted
            or now - self._alive_at > _SUSPENDED_S
            or (self._watching and now - self._asked_at > silence_limit_s(self._baudrate))
            or now > self._stop_due_at
        )

    def _relay_requests(self) -> None:
        with suppress(OSError):
            for line in os.fdopen(_STDIN, "rb", closefd=False):
                if line == LEAVE or not line.endswith(b"\n"):
                    break
                self._obey(line)
        self._ended.set()

    def _obey(self, line: bytes) -> None:
        self._alive_at = time.monotonic()
        if line == ALIVE:
            return
        self._asked_at = self._alive_at
        if line in (WATCH, RELAX):
            self._watching = line == WATCH
        elif line == MAY_BE_MOVING:
            self._driven = self._moving = True
        elif line == STOP_NOW:
            self._stop_due_at = -math.inf
        elif line == HALT:
            self._halted = True
        elif line.startswith(PARTING):
            self._parting = line.removeprefix(PARTING)
        else:
            with self._port_lock:
                self._forward(line)

    def _forward(self, request: bytes) -> None:
        if protocol.sets_wheels_going(request):
            if self._halted:
                _tell_host(HALTED)
                return
            self._stop_due_at, self._driven, self._moving = math.inf, True, True
        self._last_request = request
        if request == STOP:
            self._stop_due_at = time.monotonic() + _UNANSWERED_STOP_S * self._plugged
        try:
            self.write(request)
        except OSError:
            _tell_host(UNPLUGGED)

    def _relay_replies(self) -> None:
        while True:
            with suppress(Exception):  # an unplugged port raises one of several, some of them POSIX-only
                self._read_port()
            self._plugged = False
            _tell_host(UNPLUGGED)
            self._reopen()

    def _read_port(self) -> None:
        buffer = protocol.LineBuffer()
        while True:
            data = read_waiting(self._port)
            for line in buffer.feed(data):
                self._deliver(line)
            if buffer.unfinished and not data:
                self._deliver(buffer.unfinished)
                buffer.unfinished = b""

    def _reopen(self) -> None:
        self._listener.close()
        with suppress(Exception):
            self.close()  # at once, or the adapter comes back under another name
        while not self._plugged:
            time.sleep(_REOPEN_S)
            with suppress(KheperaError):
                self._open()

    def _deliver(self, data: bytes) -> None:
        if replies := self._own_replies:
            replies.put(data)
        elif data == _STOP_REPLY and self._last_request == STOP:
            self._moving = False
        if not replies or data.strip().count(b" "):  # a banner is news to the host too
            _tell_host(data)

    def _halt(self) -> None:
        self._halted = True
        self._interrupt()

    def _interrupt(self) -> None:
        """Stop the wheels between the host's requests, or raise."""
        with self._port_lock:
            try:
                line = self._own_line()
                still = however_slowly(line, stop_surely) if self._halted else stop_surely(line)
                self._moving = not still
            finally:
                _tell_host(STOPPED)  # to the host's Line this is a fault, so it gets back in step
                self._own_replies = None
                self._asked_at = self._alive_at = time.monotonic()  # we were not listening
        if not still:
            raise Stalled(STILL_TURNING)

    def _stop_for_good(self) -> None:
        self._port_lock.acquire()  # and never released: nothing more may reach the robot
        line = self._own_line()
        try:
            stop_surely(line)
            if self._parting:
                operation, arguments = protocol.decode_request(self._parting)
                line.request(operation, *arguments)
        except KheperaError:
            with suppress(OSError):
                self.write(self._parting)  # the robot may hear, though its replies are lost or slow

    def _own_line(self) -> Line:
        self._own_replies = queue.SimpleQueue()
        return Line(self, RealClock(), self._baudrate, _RETRY_S)

    def write(self, data: bytes) -> None:
        try:
            self._port.write(data)
        except Exception as error:  # the other thread may be closing it
            raise OSError(error) from None

    def read(self, timeout_ns: int) -> bytes:
        assert self._own_replies
        try:
            return self._own_replies.get(timeout=timeout_ns / NS_PER_S)
        except queue.Empty:
            return b""

    def close(self) -> None:
        set_exclusive(self._port, False)
        self._port.close()


def _tell_host(data: bytes) -> None:
    with suppress(OSError):  # a dead host is noticed elsewhere
        os.write(_STDOUT, data)


def main(url: str, baudrate: str) -> NoReturn:
    """Serve the parent process until it ends. Any exit status but 0 means that no last stop was sent."""
    try:
        _Watchdog(url, int(baudrate)).run()
    except KheperaError as error:
        _tell_host(REFUSED + f"{error}\n".encode(errors="replace"))
        os._exit(1)
    os._exit(0)  # the threads are blocked in reads, which an orderly exit would wait for


if getattr(sys, "frozen", False) and sys.argv[1:2] == [FROZEN_FLAG]:
    main(*sys.argv[2:])
