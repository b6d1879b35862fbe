"""Opening a serial port or any other pyserial URL, with failures put in plain words."""

import errno
import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit
lazy import fcntl  # Windows has neither
lazy import termios

import serial
from serial.urlhandler import protocol_socket

from khepera.errors import PortError

_POLL_S = 0.05
_CHUNK_BYTES = 4096
_HANDOVER_S = 0.8  # the watchdog of a program that has just died keeps the port while it stops the wheels
_IN_USE = (
    "another program has it open. End that one first. If it uses this driver, `khepera stop` stops the "
    "wheels even so"
)
_ADVICE = {
    errno.ENOENT: "there is no such port. `khepera check` lists those that there are",
    errno.EACCES: "permission denied. On Linux, join its group, usually dialout, and log in again",
    errno.EAGAIN: _IN_USE,
    errno.EBUSY: _IN_USE,
}


def open_port(url: str, baudrate: int, is_taken: Callable[[str], bool]) -> serial.Serial:
    """The port at 8N2, closed to other programs, or PortError.

    `is_taken` knows of holders that the system does not, as behind a network bridge.
    """
    port = _open_when_free(url, baudrate, is_taken)
    set_exclusive(port, True)
    with suppress(AttributeError, NotImplementedError, ValueError):  # only Linux has it, for some adapters
        port.set_low_latency_mode(True)  # FTDI adapters otherwise hold each reply for 16 ms
    return port


def read_waiting(port: serial.Serial) -> bytes:
    """All that has arrived, after a short wait for the first byte."""
    data = port.read(port.in_waiting or 1)
    if data and isinstance(port, protocol_socket.Serial):  # which never admits to more than one byte waiting
        port.timeout = 0
        data += port.read(_CHUNK_BYTES)
        port.timeout = _POLL_S
    return data


def set_exclusive(port: serial.Serial, exclusive: bool) -> None:
    """Have the system refuse other openers, root excepted. pyserial's lock binds only those who ask for it.

    Windows always refuses them. A pseudo-terminal stays exclusive after it is closed, so undo this first.
    """
    if sys.platform != "win32" and isinstance(port, serial.Serial):
        with suppress(OSError):  # it has been unplugged
            fcntl.ioctl(port.fileno(), termios.TIOCEXCL if exclusive else termios.TIOCNXCL)


def canonical_name(url: str) -> str:
    """One name for a port, whichever link to it or name of its bridge is given."""
    if "://" not in url:
        return url.removeprefix("\\\\.\\").upper() if sys.platform == "win32" else os.path.realpath(url)
    with suppress(OSError, ValueError):
        if (parts := urlsplit(url)).hostname and parts.port:
            return f"{socket.gethostbyname(parts.hostname)}:{parts.port}"
    return url


def _open_when_free(url: str, baudrate: int, is_taken: Callable[[str], bool]) -> serial.Serial:
    deadline = time.monotonic() + _HANDOVER_S
    while True:
        advice = _IN_USE
        try:
            if not is_taken(url):
                return serial.serial_for_url(
                    url, baudrate, stopbits=serial.STOPBITS_TWO, timeout=_POLL_S, exclusive=True
                )
        except Exception as error:  # each URL handler has its own, and termios.error is not even an OSError
            advice = _advice(error)
        if advice != _IN_USE or time.monotonic() > deadline:
            raise PortError(f"cannot open {url}: {advice}")
        time.sleep(_POLL_S)


def _advice(error: Exception) -> str:
    if "PermissionError" in str(error):  # pyserial on Windows, where ports are always exclusive
        return _IN_USE
    if "FileNotFoundError" in str(error):  # the same, which passes on no error number
        return _ADVICE[errno.ENOENT]
    if "Could not configure port" in str(error):
        return f"it does not seem to be a serial port ({error})"
    return _ADVICE.get(getattr(error, "errno", 0), str(error))
