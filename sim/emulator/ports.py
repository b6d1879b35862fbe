"""Where a served robot meets its clients: a pseudo-terminal, or TCP on loopback.

Like a serial line, a port never makes the robot wait: what no client takes is lost.
"""

import os
import select
import socket
import string
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol
lazy import fcntl  # Windows has none of these
lazy import termios
lazy import tty

CHUNK_BYTES = 1024
LOOPBACK = "127.0.0.1"
_TIOCGEXCL = 0x80045440  # asks Linux whether a terminal is exclusive; Python has no name for it


class Port(Protocol):
    @property
    def address(self) -> str:
        """What a client gives to pyserial. It stays the same if the port is closed and opened again."""

    def open(self) -> None: ...

    def receive(self, timeout_s: float) -> bytes: ...

    def send(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class PtyPort:
    """A pseudo-terminal, and a symbolic link to it that exists just while it is open."""

    def __init__(self, link: Path) -> None:
        if not hasattr(os, "openpty"):
            raise OSError("this system has no pseudo-terminals: serve the robot on TCP instead")
        self._link = link.expanduser().absolute()
        self._cleanup = ExitStack()

    @property
    def address(self) -> str:
        return str(self._link)

    def open(self) -> None:
        with ExitStack() as cleanup:
            # The client's end stays open here too, or the terminal would hang up between clients.
            self._robot_end, client_end = os.openpty()
            cleanup.callback(os.close, self._robot_end)
            cleanup.callback(os.close, client_end)
            self._client_end = client_end
            tty.setraw(client_end)
            os.set_blocking(self._robot_end, False)
            self._make_link(os.ttyname(client_end))
            cleanup.callback(self._remove_link, os.ttyname(client_end))
            self._cleanup = cleanup.pop_all()

    def receive(self, timeout_s: float) -> bytes:
        if select.select([self._robot_end], [], [], timeout_s)[0]:
            with suppress(BlockingIOError):  # the client may have flushed it since
                return os.read(self._robot_end, CHUNK_BYTES)
        self._free_if_abandoned()
        return b""

    def send(self, data: bytes) -> None:
        with suppress(BlockingIOError):
            os.write(self._robot_end, data)

    def close(self) -> None:
        self._cleanup.close()

    def _free_if_abandoned(self) -> None:
        """A real port stops being exclusive when its holder is killed, but a pseudo-terminal would not."""
        if sys.platform == "linux":
            with suppress(OSError):  # the holder lives, and has pyserial's lock
                if any(fcntl.ioctl(self._client_end, _TIOCGEXCL, bytes(4))):
                    fcntl.flock(self._client_end, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    fcntl.ioctl(self._client_end, termios.TIOCNXCL)
                    fcntl.flock(self._client_end, fcntl.LOCK_UN)

    def _make_link(self, terminal: str) -> None:
        if self._left_by_a_killed_server(terminal):
            self._link.unlink()
        try:
            self._link.symlink_to(terminal)
        except FileExistsError:
            raise OSError(f"{self._link} exists already: choose another path, or remove it") from None
        except OSError as error:
            raise OSError(f"cannot make the link {self._link}: {error.strerror}") from None

    def _left_by_a_killed_server(self, terminal: str) -> bool:
        """Such a link names a pseudo-terminal that is gone, or whose number we have just been given."""
        target = self._target()
        same_kind = target.rstrip(string.digits) == terminal.rstrip(string.digits)
        return same_kind and (target == terminal or not self._link.exists())

    def _remove_link(self, terminal: str) -> None:
        if self._target() == terminal:
            self._link.unlink()

    def _target(self) -> str:
        return str(self._link.readlink()) if self._link.is_symlink() else ""


class TcpPort:
    """Like a serial-to-network bridge: one client at a time, and a second is hung up on."""

    def __init__(self, number: int = 0) -> None:
        self._number = number
        self._client: socket.socket | None = None
        self._talking: list[socket.socket] = []  # a client that has finished talking may still listen

    @property
    def address(self) -> str:
        return f"socket://{LOOPBACK}:{self._number}"

    def open(self) -> None:
        try:
            self._listener = socket.create_server((LOOPBACK, self._number))
        except (OSError, OverflowError) as error:
            raise OSError(f"cannot serve on TCP port {self._number}: {error}") from None
        self._number = self._listener.getsockname()[1]

    def receive(self, timeout_s: float) -> bytes:
        ready = select.select([*self._talking, self._listener], [], [], timeout_s)[0]
        if self._client and self._client in ready:  # first, as it may be making way for the next
            with suppress(ConnectionError):
                if data := self._client.recv(CHUNK_BYTES):
                    return data
            self._talking = []
        elif ready:
            with suppress(ConnectionError):
                self._accept()
        return b""

    def send(self, data: bytes) -> None:
        if self._client:
            with suppress(BlockingIOError, ConnectionError):
                self._client.send(data)

    def close(self) -> None:
        self._hang_up()
        self._listener.close()

    def _accept(self) -> None:
        client, _ = self._listener.accept()
        if self._talking:
            client.close()
            return
        self._hang_up()
        self._client, self._talking = client, [client]
        client.setblocking(False)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def _hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client, self._talking = None, []
