"""A port behind a watchdog: a small child process that owns it, and stops the wheels when we cannot.

This is the host's side; `watchdog` is the child's. They talk through the child's standard streams,
which work alike on every system and close however the host dies.
"""

import os
import queue
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path

import serial

import khepera
from khepera.clock import NS_PER_S
from khepera.errors import PortError
from khepera.safety import watchdog

_OPEN_TIMEOUT_S = 10  # pyserial gives a network bridge 5 s
_EXIT_TIMEOUT_S = 1.5
_GUARD_ENDED = "the process that guards the port has ended"

# With -P and -S the child sees neither the user's folder nor their script, and starts in milliseconds.
_LAUNCH = f"import sys; sys.path += sys.argv[1:3]; from {watchdog.__name__} import main; main(*sys.argv[3:])"
_LIBRARIES = [str(Path(module.__file__ or "").parents[1]) for module in (khepera, serial)]

# Out of reach of the terminal's Ctrl-C, Ctrl-Z and hang-up, and of a Windows console that closes.
_WINDOWS_FLAGS = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) | getattr(
    subprocess, "CREATE_NO_WINDOW", 0
)


class WatchedLink:
    """A Link to a serial port or pyserial URL. The watchdog reopens it after an unplug."""

    def __init__(self, url: str, baudrate: int) -> None:
        self._url, self._baudrate = url, baudrate
        self._watching, self._parting = False, b""
        self._watchdog = _WatchdogProcess(url, baudrate)
        try:
            self._watchdog.wait_until_open()
        except BaseException:
            self.close()
            raise

    def watch(self, watching: bool) -> None:
        """Whether the watchdog is to stop the wheels when requests stop coming."""
        self._watching = watching
        with suppress(OSError):  # its successor will be told
            self._watchdog.send(watchdog.WATCH if watching else watchdog.RELAX)

    def part_with(self, request: bytes) -> None:
        """What the watchdog is to send after its last stop."""
        self._parting = watchdog.PARTING + request
        with suppress(OSError):
            self._watchdog.send(self._parting)

    def write(self, data: bytes) -> None:
        if self._watchdog.error:  # somebody has ended it
            self._watchdog.dismiss()
            self._watchdog = _WatchdogProcess(self._url, self._baudrate)
            self._watchdog.send(watchdog.MAY_BE_MOVING + watchdog.WATCH * self._watching + self._parting)
        self._watchdog.send(data)

    def read(self, timeout_ns: int) -> bytes:
        if self._watchdog.error and not timeout_ns:
            return b""  # it has been reported, and the next write starts another
        return self._watchdog.receive(timeout_ns / NS_PER_S)

    def close(self) -> None:
        self._watchdog.dismiss()


class _WatchdogProcess:
    """One child process, and the pipes to it."""

    def __init__(self, url: str, baudrate: int) -> None:
        self.error: OSError | None = None
        self._url = url
        self._arrivals: queue.SimpleQueue[bytes | OSError] = queue.SimpleQueue()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-S", "-c", _LAUNCH, *_LIBRARIES, url, str(baudrate)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            creationflags=_WINDOWS_FLAGS,
        )
        # Windows cannot wait on a pipe with a time-out, so a thread does the waiting.
        threading.Thread(target=_collect, args=(self._process, self._arrivals), daemon=True).start()
        self.dismiss = weakref.finalize(self, _dismiss, self._process, os.getpid())

    def wait_until_open(self) -> None:
        try:
            greeting = self._arrivals.get(timeout=_OPEN_TIMEOUT_S)
        except queue.Empty:
            raise PortError(f"cannot open {self._url}: no answer in {_OPEN_TIMEOUT_S} s") from None
        if isinstance(greeting, OSError):
            raise PortError(str(greeting))

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(data)
        except (OSError, ValueError):  # ValueError once it is closed
            self.error = OSError(_GUARD_ENDED)
            raise self.error from None

    def receive(self, timeout_s: float) -> bytes:
        data = b""
        while not self.error and (timeout_s or not self._arrivals.empty()):
            try:
                arrival = self._arrivals.get(timeout=timeout_s)
            except queue.Empty:
                break
            if isinstance(arrival, OSError):
                self.error = arrival
            elif arrival:
                data, timeout_s = data + arrival, 0
        if self.error:
            raise self.error
        if watchdog.UNPLUGGED in data:
            raise OSError(f"{self._url} has gone away")
        return data


def _collect(process: "subprocess.Popen[bytes]", arrivals: "queue.SimpleQueue[bytes | OSError]") -> None:
    assert process.stdout
    with process.stdout as stream:
        greeting = stream.readline()
        if greeting != watchdog.OPENED:
            arrivals.put(
                OSError(greeting.decode().strip() or "the process that guards the port did not start")
            )
            return
        arrivals.put(b"")
        while data := stream.read(4096):
            arrivals.put(data)
    arrivals.put(OSError(_GUARD_ENDED))


def _dismiss(process: "subprocess.Popen[bytes]", owner_pid: int) -> None:
    if os.getpid() != owner_pid:
        return  # a forked copy of the host is ending, not the host
    assert process.stdin
    with suppress(OSError), process.stdin as stream:
        stream.write(watchdog.LEAVE)  # closing is not enough while a forked copy holds the pipe too
    try:
        process.wait(_EXIT_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
