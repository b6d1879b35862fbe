"""Recording the raw traffic of a line, and playing it back through the driver.

A recording is JSON Lines: a header, then one event a line. Bytes are written as Latin-1 text.
"""

import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from khepera.clock import Clock, VirtualClock
from khepera.errors import KheperaError
from khepera.link import Link

FORMAT = {"format": "khepera-traffic", "version": 2}
_READABLE = 1, 2  # in version 2, connecting also asks for the counters, and whether this is an emulator
_BYTES_AS_TEXT = "latin-1"


class RecordingLink:
    """A Link that writes all that passes through it to a new file, each event as it happens."""

    def __init__(
        self, link: Link, path: str | os.PathLike[str], clock: Clock, baudrate: int, timeout_s: float
    ) -> None:
        self._link, self._clock = link, clock
        self._start_ns = clock.now_ns()
        try:
            self._file = Path(path).open("x", encoding="ascii", buffering=1)  # noqa: SIM115
        except OSError as error:
            raise KheperaError(f"cannot record the traffic in {path}: {error.strerror}") from None
        self._save(FORMAT | {"baudrate": baudrate, "timeout_s": timeout_s})

    def write(self, data: bytes) -> None:
        self._pass("write", data, lambda: self._link.write(data))

    def read(self, timeout_ns: int) -> bytes:
        return self._pass("read" if timeout_ns else "poll", b"", lambda: self._link.read(timeout_ns))

    def close(self) -> None:
        self._link.close()
        self._end()

    def _pass(self, kind: str, sent: bytes, call: Callable[[], bytes | None]) -> bytes:
        try:
            received = call() or b""
        except OSError as error:
            self._note(kind, sent, error=str(error))
            raise
        if received or kind != "poll":
            self._note(kind, sent or received)
        return received

    def _note(self, kind: str, data: bytes, **extra: str) -> None:
        self._save({"ns": self._clock.now_ns() - self._start_ns, kind: data.decode(_BYTES_AS_TEXT), **extra})

    def _save(self, entry: dict[str, Any]) -> None:
        if self._file.closed:
            return
        try:
            self._file.write(json.dumps(entry) + "\n")
        except OSError as error:  # a full disk must not cut the line to a moving robot
            logging.getLogger(__name__).warning("The recording in %s ends here: %s", self._file.name, error)
            self._end()

    def _end(self) -> None:
        with suppress(OSError):
            self._file.close()


class Playback:
    """A Link that answers as the recorded robot did, faults and timing included, on its own virtual clock.

    The driver must ask what it asked then. If it asks anything else, KheperaError names the line.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.clock = VirtualClock()
        self._path = Path(path)
        self._line_number = 0
        self._entries = self._load()
        header = next(self._entries, {})
        is_ours = header.get("format") == FORMAT["format"] and {"baudrate", "timeout_s"} <= header.keys()
        if not is_ours or header.get("version") not in _READABLE:
            raise KheperaError(f"{path} is not a traffic recording of version {FORMAT['version']} or earlier")
        self.version: int = header["version"]
        self.baudrate: int = header["baudrate"]
        self.timeout_s: float = header["timeout_s"]
        self._event = next(self._entries, {})

    def write(self, data: bytes) -> None:
        if not self._event:
            raise KheperaError(f"{self._path} ends before the request {data!r}")
        if self._event.get("write") != data.decode(_BYTES_AS_TEXT):
            raise KheperaError(
                f"{self._place()}: the driver sent {data!r}, but the recording has {self._event}"
            )
        self._play("write")

    def read(self, timeout_ns: int) -> bytes:
        kind = "read" if timeout_ns else "poll"
        if kind in self._event:
            return self._play(kind)
        self.clock.sleep_ns(timeout_ns)
        return b""

    def close(self) -> None:
        self._entries, self._event = iter(()), {}

    def _play(self, kind: str) -> bytes:
        event = self._event
        try:
            self.clock.sleep_ns(event["ns"] - self.clock.now_ns())
            data = event[kind].encode(_BYTES_AS_TEXT)
        except AttributeError, KeyError, TypeError, ValueError:
            raise KheperaError(f"{self._place()}: an event needs a time `ns` and Latin-1 text") from None
        self._event = next(self._entries, {})
        if "error" in event:
            raise OSError(event["error"])
        return data

    def _load(self) -> Iterator[dict[str, Any]]:
        with self._path.open("rb") as file:
            for self._line_number, line in enumerate(file, 1):
                entry = None
                with suppress(ValueError, RecursionError):
                    entry = json.loads(line)
                if isinstance(entry, dict):
                    yield entry
                elif line.strip() and line.endswith(b"\n"):  # a last line that a kill cut short is no error
                    raise KheperaError(f"{self._place()}: this is not a line of a traffic recording")

    def _place(self) -> str:
        return f"{self._path}, line {self._line_number}"
