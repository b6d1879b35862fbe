"""How `khepera stop` reaches a robot whose port is taken: each watchdog listens under its port's name.

The channel is a local socket, or a named pipe on Windows. All that it can ask for is a stop.
"""

import hashlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Client, Listener
from pathlib import Path

from khepera.errors import KheperaError
from khepera.transport.ports import canonical_name

# Linux's abstract sockets and Windows' pipes vanish with their process. Elsewhere a socket is a file.
_PREFIX = {"linux": "\0", "win32": "\\\\.\\pipe\\"}.get(sys.platform, "/tmp/")
_STOP = b"stop"
_ASKING_S = 5
_ANSWERING_S = 30  # a stop on a slow line, behind another that is under way


class StopListener:
    """Calls `stop` for each who asks, and passes on its KheperaError."""

    def __init__(self, url: str, stop: Callable[[], None]) -> None:
        self._address, self._stop, self._closed = _address(url), stop, False
        with suppress(OSError):  # a system that forbids it can still drive
            if self._address.startswith("/"):
                Path(self._address).unlink(missing_ok=True)
            threading.Thread(target=self._serve, args=(Listener(self._address),), daemon=True).start()

    def close(self) -> None:
        """Give up the name."""
        self._closed = True
        _knock(self._address)  # nothing else wakes a thread that waits to accept

    def _serve(self, listener: Listener) -> None:
        with listener:
            while not self._closed:
                with suppress(OSError, EOFError), listener.accept() as caller:
                    if caller.poll(_ASKING_S) and caller.recv_bytes(len(_STOP)) == _STOP:
                        caller.send_bytes(self._complaint().encode())

    def _complaint(self) -> str:
        try:
            self._stop()
        except KheperaError as error:
            return str(error)
        return ""


def is_watched(url: str) -> bool:
    """Whether a watchdog on this computer has the port."""
    return _knock(_address(url))


def stop_through_watchdog(url: str) -> bool:
    """Whether a watchdog has the port, and has seen the wheels still. Raises KheperaError if it could not."""
    with suppress(OSError, EOFError), Client(_address(url)) as watchdog:  # EOFError if it was just leaving
        watchdog.send_bytes(_STOP)
        if watchdog.poll(_ANSWERING_S):
            if complaint := watchdog.recv_bytes():
                raise KheperaError(complaint.decode(errors="replace"))
            return True
    return False


def _knock(address: str) -> bool:
    with suppress(OSError), Client(address):
        return True
    return False


def _address(url: str) -> str:
    name = canonical_name(url).encode(errors="replace")
    return f"{_PREFIX}khepera-stop-{hashlib.sha256(name).hexdigest()[:20]}"
