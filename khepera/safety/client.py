"""A port behind a watchdog: a small child process that owns it, and stops the wheels when we cannot.

This is the host's side; `watchdog` is the child's. They talk through the child's standard streams,
which work alike on every system and close however the host dies.
"""

import logging
import os
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import serial

import khepera
from khepera import protocol
from khepera.clock import NS_PER_S
from khepera.errors import Halted, PortError
from khepera.safety import watchdog
from khepera.transport.ports import canonical_name

_OPEN_TIMEOUT_S = 20  # pyserial gives a network bridge 5 s, and a virus scanner may hold up a new process
_EXIT_TIMEOUT_S = 8  # after which the watchdog is left to finish alone
_ENDED = "the watchdog process, which holds the port, has ended"

# With -P and -S the child sees neither the user's folder nor their script, and starts in milliseconds.
_LAUNCH = f"import sys; sys.path += sys.argv[1:3]; from {watchdog.__name__} import main; main(*sys.argv[3:])"

# Out of reach of the terminal's Ctrl-C, Ctrl-Z and hang-up, and of a Windows console that closes.
_WINDOWS_FLAGS = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) | getattr(
    subprocess, "CREATE_NO_WINDOW", 0
)

_open_links: set[WatchedLink] = set()
_log = logging.getLogger(__name__)


class WatchedLink:
    """A Link to a serial port or pyserial URL, which must be closed. Raises PortError if it cannot open it.

    It takes the port over from any earlier link of this process, as when a notebook's cell is run again.
    """

    def __init__(self, url: str, baudrate: int) -> None:
        self._url, self._baudrate, self._owner_pid = url, baudrate, os.getpid()
        self._driven, self._watching, self._parting, self._halted_by = False, False, b"", ""
        self._lock = threading.RLock()
        self.closed = False
        self._take_over()
        self._child = _Child(url, baudrate)
        try:
            self._child.wait_until_open()
        except BaseException:
            self._child.process.kill()  # it has been told nothing yet
            self.close()
            raise
        _open_links.add(self)
        threading.Thread(target=self._tend, name="khepera heartbeat", daemon=True).start()

    def watch(self, watching: bool) -> None:
        """Whether the watchdog is to stop the wheels when requests stop coming."""
        self._watching = watching
        self._note(watchdog.WATCH if watching else watchdog.RELAX)

    def part_with(self, request: bytes) -> None:
        """What the watchdog is to send after its last stop."""
        self._parting = watchdog.PARTING + request
        self._note(self._parting)

    def stop(self) -> None:
        """Have the wheels stopped, without waiting for that or for another thread's request."""
        self._note(watchdog.STOP_NOW)

    def halt(self, cause: str) -> None:
        """Stop the wheels for good. From now on, a request to turn them raises Halted, naming this cause."""
        self._halted_by = cause
        self._note(watchdog.HALT)

    def write(self, data: bytes) -> None:
        with self._lock:
            if self.closed:
                raise PortError(f"{self._url} has since been closed, or opened again. Use the newer Khepera.")
            if protocol.sets_wheels_going(data):
                if self._halted_by:
                    raise Halted(f"the robot was stopped by {self._halted_by}. Connect again to drive it.")
                self._driven = True
            if self._child.ended.is_set():
                self._replace_child()
            self._child.send(data)

    def read(self, timeout_ns: int) -> bytes:
        if self._child.ended.is_set() and not timeout_ns:
            return b""  # the next write starts another
        data = self._child.receive(timeout_ns / NS_PER_S)
        if watchdog.HALTED in data:
            self._halted_by = self._halted_by or "`khepera stop`"
        return data

    def close(self) -> None:
        with self._lock:
            if self.closed or os.getpid() != self._owner_pid:  # a forked copy of the host is not the host
                return
            self.closed = True
        _open_links.discard(self)
        if self._child.dismiss() and (self._driven or self._parting):  # it died without its last stop
            self._replace_child()
            self._child.dismiss()

    def _take_over(self) -> None:
        for earlier in list(_open_links):
            if (
                canonical_name(earlier._url) == canonical_name(self._url)
                and earlier._owner_pid == os.getpid()
            ):
                _log.warning("Closing this program's earlier connection to %s.", self._url)
                earlier.close()

    def _tend(self) -> None:
        """Show the watchdog that this process runs, and replace one that is killed, whatever else we do."""
        while not self.closed:
            child = self._child
            if not child.ended.wait(watchdog.HEARTBEAT_S):
                self._note(watchdog.ALIVE)
                continue
            was_killed = child.opened and child.process.wait()
            with self._lock, suppress(OSError):
                if was_killed and child is self._child and not self.closed:
                    self._replace_child()
                    continue
            time.sleep(watchdog.HEARTBEAT_S)  # it was asked to end, or found no port: the next write tries

    def _replace_child(self) -> None:
        self._child.dismiss()
        self._child = _Child(self._url, self._baudrate)
        self._note(
            watchdog.MAY_BE_MOVING * self._driven
            + watchdog.WATCH * self._watching
            + watchdog.HALT * bool(self._halted_by)
            + self._parting
        )

    def _note(self, note: bytes) -> None:
        with self._lock, suppress(OSError):  # its successor will be told
            self._child.send(note)


class _Child:
    """One watchdog process, and the pipes to it."""

    def __init__(self, url: str, baudrate: int) -> None:
        self.opened, self.ended = False, threading.Event()
        self._url, self._last_words = url, "the watchdog process, which holds the port, did not start"
        self._arrivals: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()  # None marks the end
        self.process = subprocess.Popen(
            [*_command(), url, str(baudrate)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            creationflags=_WINDOWS_FLAGS,
        )
        # Windows cannot wait on a pipe with a time-out, so a thread does the waiting.
        with suppress(RuntimeError):  # an exiting Python starts none, but then no reply is awaited
            threading.Thread(target=self._collect, name="khepera replies", daemon=True).start()

    def wait_until_open(self) -> None:
        try:
            greeting = self._arrivals.get(timeout=_OPEN_TIMEOUT_S)
        except queue.Empty:
            raise PortError(f"cannot open {self._url}: no answer in {_OPEN_TIMEOUT_S} s") from None
        if greeting is None:
            raise PortError(self._last_words)

    def send(self, data: bytes) -> None:
        assert self.process.stdin
        try:
            self.process.stdin.write(data)
        except OSError, ValueError:  # ValueError once it is closed
            raise OSError(_ENDED) from None

    def receive(self, timeout_s: float) -> bytes:
        data = b""
        with suppress(queue.Empty):
            while (timeout_s and not data) or not self._arrivals.empty():
                if (arrival := self._arrivals.get(timeout=timeout_s)) is None:
                    raise OSError(self._last_words)
                data += arrival
        if watchdog.UNPLUGGED in data:
            raise OSError(f"{self._url} has gone away")
        return data

    def dismiss(self) -> int | None:
        """Its exit status, or None if it is still trying to stop the wheels, which nothing may cut short."""
        assert self.process.stdin
        with suppress(OSError, ValueError), self.process.stdin as stream:
            stream.write(watchdog.LEAVE)  # closing is not enough while a forked copy holds the pipe too
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_EXIT_TIMEOUT_S)
        return self.process.returncode

    def _collect(self) -> None:
        assert self.process.stdout
        with self.process.stdout as stream:
            for line in stream:  # a frozen application may print something of its own first
                if watchdog.REFUSED in line:
                    self._last_words = line.partition(watchdog.REFUSED)[2].decode(errors="replace").strip()
                elif line.endswith(watchdog.OPENED):
                    self.opened, self._last_words = True, _ENDED
                    self._arrivals.put(b"")
                    break
            while data := stream.read(4096):
                self._arrivals.put(data)
        self.ended.set()
        self._arrivals.put(None)


def _command() -> list[str]:
    if getattr(sys, "frozen", False):  # as by PyInstaller: the executable is the application, not a Python
        return [sys.executable, watchdog.FROZEN_FLAG]
    libraries = [str(Path(module.__file__ or "").parents[1]) for module in (khepera, serial)]
    return [sys.executable, "-P", "-S", "-c", _LAUNCH, *libraries]
