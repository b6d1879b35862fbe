"""The line to a robot, as a replaceable part: a serial port, an emulator, a recording."""

from typing import Protocol


class Link(Protocol):
    """A stream of bytes each way. A dead link raises OSError.

    A link that can come back to life, as a port does when it is plugged in again, does so by itself on a
    later write.
    """

    def write(self, data: bytes) -> None:
        """Send all of these bytes."""

    def read(self, timeout_ns: int) -> bytes:
        """What has arrived, waiting up to the time-out for at least one byte; b"" if none came."""

    def close(self) -> None:
        """Release the line."""
