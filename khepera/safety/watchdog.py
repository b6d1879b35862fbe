"""The watchdog process. It owns the port, relays whole lines, and stops the wheels if its host does not.

A Khepera keeps its last speed for ever, and no handler runs in a process that is killed or frozen.
"""

import os
import queue
import signal
import sys
import threading
import time
from contextlib import suppress

from khepera import protocol
from khepera.clock import NS_PER_S, RealClock
from khepera.errors import KheperaError
from khepera.transport.line import GIVE_UP_S, STOP, TIMEOUT_S, Line
from khepera.transport.ports import open_port
from khepera.transport.timing import byte_ns
from khepera.waiting import stop_surely

# What host and watchdog say to each other, besides the robot's own lines.
WATCH, RELAX, MAY_BE_MOVING, LEAVE = b"#watch\n", b"#relax\n", b"#moving\n", b"#leave\n"
PARTING = b"#parting "  # then a request, to be sent after the last stop
OPENED, UNPLUGGED, STOPPED = b"#opened\n", b"#unplugged\n", b"#the watchdog stopped the wheels\r\n"

_MOTION = tuple(each.code.encode() for each in (protocol.SET_SPEED, protocol.MOVE_TO, protocol.SET_PWM))
_STOP_REPLY = protocol.encode_reply(protocol.SET_SPEED)
_GLANCE_S = 0.01
_REOPEN_S = 0.1
_RETRY_S = 0.1  # the watchdog's own time-out, short so that a lost stop is sent again in time


def silence_limit_s(baudrate: int) -> float:
    """The longest that a live host waits for one reply."""
    return TIMEOUT_S + protocol.IMAGE.longest_bytes * byte_ns(baudrate) / NS_PER_S


class _Watchdog:
    """While it stops the wheels, it is also the Link of its own Line, and keeps the replies to itself."""

    def __init__(self, url: str, baudrate: int) -> None:
        self._url, self._baudrate = url, baudrate
        self._port = open_port(url, baudrate)
        self._plugged = True
        self._port_lock = threading.Lock()
        self._host_pid = os.getppid()
        self._heard_at = time.monotonic()
        self._watching = False
        self._driven = False  # ever
        self._moving = False  # until a stop is acknowledged
        self._stop_missed = False  # the host asked for one while the port was gone
        self._last_request = self._parting = b""
        self._own_replies: queue.SimpleQueue[bytes] | None = None
        self._ended = threading.Event()
        self._signalled = False

    def run(self) -> None:
        for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._on_signal)
        for job in (self._relay_requests, self._relay_replies):
            threading.Thread(target=job, daemon=True).start()
        limit_s = silence_limit_s(self._baudrate)
        # A forked copy of a dead host keeps the pipe open, but we then have another parent.
        while not (self._ended.wait(_GLANCE_S) or self._signalled or os.getppid() != self._host_pid):
            frozen = self._watching and time.monotonic() - self._heard_at > limit_s
            if self._plugged and self._moving and (frozen or self._stop_missed):
                self._stop_wheels()
        if self._driven or self._parting:
            last_stop = threading.Thread(target=self._stop_wheels, args=(True,), daemon=True)
            last_stop.start()
            last_stop.join(GIVE_UP_S + 1)  # a port that blocks must not be held for ever

    def _on_signal(self, *_: object) -> None:
        self._signalled = True  # setting the event here could deadlock on the lock of its own wait

    def _relay_requests(self) -> None:
        with suppress(OSError):
            for line in sys.stdin.buffer:
                if line == LEAVE or not line.endswith(b"\n"):
                    break
                self._obey(line)
        self._ended.set()

    def _obey(self, line: bytes) -> None:
        self._heard_at = time.monotonic()
        if line in (WATCH, RELAX):
            self._watching = line == WATCH
        elif line == MAY_BE_MOVING:
            self._driven = self._moving = True
        elif line.startswith(PARTING):
            self._parting = line.removeprefix(PARTING)
        else:
            with self._port_lock:
                self._forward(line)

    def _forward(self, request: bytes) -> None:
        self._last_request = request
        if request.startswith(_MOTION) and request != STOP:
            self._driven, self._moving, self._stop_missed = True, True, False
        try:
            self.write(request)
        except OSError:
            self._stop_missed |= request == STOP
            _tell_host(UNPLUGGED)

    def _relay_replies(self) -> None:
        while True:
            with suppress(Exception):  # an unplugged port raises one of several, some of them POSIX-only
                self._read_port()
            self._plugged = False
            _tell_host(UNPLUGGED)
            self._reopen()

    def _read_port(self) -> None:
        pending = b""
        while True:
            data = self._port.read(self._port.in_waiting or 1)
            pending += data
            if b"\n" in data or len(pending) > protocol.MAX_LINE_BYTES or (pending and not data):
                self._deliver(pending)
                pending = b""

    def _reopen(self) -> None:
        with suppress(Exception):
            self.close()  # at once, or the adapter comes back under another name
        while not self._plugged:
            time.sleep(_REOPEN_S)
            with suppress(KheperaError):
                self._port = open_port(self._url, self._baudrate)
                self._plugged = True

    def _deliver(self, data: bytes) -> None:
        if replies := self._own_replies:
            replies.put(data)
        elif data == _STOP_REPLY and self._last_request == STOP:
            self._moving = False
        if not replies or data.strip().count(b" "):  # a banner is news to the host too
            _tell_host(data)

    def _stop_wheels(self, leaving: bool = False) -> None:
        self._port_lock.acquire()
        self._own_replies = queue.SimpleQueue()
        parting = self._parting if leaving else b""
        try:
            line = Line(self, RealClock(), self._baudrate, _RETRY_S)
            self._moving = not stop_surely(line)
            if parting:
                operation, arguments = protocol.decode_request(parting)
                line.request(operation, *arguments)
        except KheperaError:
            with suppress(OSError):
                self.write(parting)  # the robot may hear, though its replies are lost or slow
        if not leaving:  # else nothing more may reach the robot
            _tell_host(STOPPED)  # to the host's Line this is a fault, so it gets back in step
            self._own_replies, self._stop_missed = None, self._stop_missed and self._moving
            self._heard_at = time.monotonic()
            self._port_lock.release()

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
        self._port.close()


def _tell_host(data: bytes) -> None:
    with suppress(OSError):  # a dead host is noticed elsewhere
        os.write(sys.stdout.fileno(), data)


def main(url: str, baudrate: str) -> None:
    try:
        watchdog = _Watchdog(url, int(baudrate))
    except KheperaError as error:
        _tell_host(f"{error}\n".encode(errors="replace"))
        return
    _tell_host(OPENED)
    watchdog.run()
    os._exit(0)  # the threads are blocked in reads, which an orderly exit would wait for
