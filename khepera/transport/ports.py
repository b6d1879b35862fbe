"""Opening a serial port or any other pyserial URL, with failures put in plain words."""

import errno
import time
from contextlib import suppress

import serial

from khepera.errors import PortError

_POLL_S = 0.05
_HANDOVER_S = 0.8  # the watchdog of a program that has just died keeps the port while it stops the wheels
_IN_USE = (
    "another program has it open. End that one first; if it uses this driver, ending it stops the wheels"
)
_ADVICE = {
    errno.ENOENT: "there is no such port. `khepera check` lists those that there are",
    errno.EACCES: "permission denied. On Linux, join its group, usually dialout, and log in again",
    errno.EAGAIN: _IN_USE,
    errno.EBUSY: _IN_USE,
}


def open_port(url: str, baudrate: int) -> serial.Serial:
    """The port at 8N2, locked against a second opener."""
    port = _open_when_free(url, baudrate)
    with suppress(AttributeError, NotImplementedError, ValueError):  # only Linux has it, for some adapters
        port.set_low_latency_mode(True)  # FTDI adapters otherwise hold each reply for 16 ms
    return port


def _open_when_free(url: str, baudrate: int) -> serial.Serial:
    deadline = time.monotonic() + _HANDOVER_S
    while True:
        try:
            return serial.serial_for_url(
                url, baudrate, stopbits=serial.STOPBITS_TWO, timeout=_POLL_S, exclusive=True
            )
        except Exception as error:  # each URL handler has its own, and termios.error is not even an OSError
            if _advice(error) != _IN_USE or time.monotonic() > deadline:
                raise PortError(f"cannot open {url}: {_advice(error)}") from None
        time.sleep(_POLL_S)


def _advice(error: Exception) -> str:
    if "PermissionError" in str(error):  # pyserial on Windows, where ports are always exclusive
        return _IN_USE
    if "Could not configure port" in str(error):
        return f"it does not seem to be a serial port ({error})"
    return _ADVICE.get(getattr(error, "errno", 0), str(error))
