"""What a robot has been told, so that it can be told again after a reboot."""

import re
from collections.abc import Callable

from khepera import protocol, units
from khepera.errors import Unsupported
from khepera.protocol import Operation

type Values = tuple[int, ...]

# The speed is left out on purpose: only the caller can know that it is still safe to drive.
_SETTINGS = {
    protocol.SET_ARM,
    protocol.SET_JAWS,
    protocol.SET_SCAN_PERIOD,
    protocol.SET_SPEED_PID,
    protocol.SET_POSITION_PID,
    protocol.SET_PROFILE,
}
_PROSE = re.compile(rb"[A-Za-z]{5}")  # no reply has any, so it may be a damaged banner
_LATER_KHEPERA = re.compile(rb"n(,-?\d+){11,}\r?\n")  # the III and IV have 11 or 12 sensors
_ZERO = (0, 0)


class Recovery:
    """Watches the traffic for signs of a reboot, and puts the robot back as it was."""

    def __init__(self, reboots: int = 0) -> None:
        self.reboots = reboots
        self._settings: dict[Operation, Values] = {}
        self._counters: Values = _ZERO
        self._chores: list[Operation] = []
        self._identified = False

    def note(self, operation: Operation, arguments: Values, values: Values) -> None:
        """Remember a request that succeeded."""
        if operation is protocol.PROXIMITY:
            self._identified = True
        elif operation is protocol.COUNTERS and not self._chores:
            self._counters = tuple(map(units.wrapped, values))
        elif operation is protocol.SET_COUNTERS or (operation is protocol.MOVE_TO and arguments == _ZERO):
            self._counters = arguments  # counters on their way to zero must not pass for a reboot
        elif operation in _SETTINGS:
            self._settings[operation] = arguments

    def note_failure(self, operation: Operation) -> None:
        if operation.code.startswith("T,1") and not self._chores:
            self.doubt()  # one garbled letter turns reading the gripper into moving it

    def overhear(self, line: bytes) -> None:
        """Look at a line that answers no request."""
        if protocol.BANNER_WORDS in line:
            self._rebooted()
        elif _PROSE.search(line) and not line.startswith(protocol.REFUSALS):
            self.doubt()
        elif not self._identified and _LATER_KHEPERA.fullmatch(line):
            raise Unsupported(
                f"this robot reports {line.count(b',')} proximity values, as a Khepera III or IV does. Their "
                "commands mean other things, so only the Khepera I and II are driven. Nothing was moved."
            )

    def doubt(self) -> None:
        """The robot may have rebooted unheard. Settings are safe to repeat, and the counters will tell."""
        if protocol.SET_COUNTERS not in self._chores:
            self._chores = self._all_chores(first=protocol.COUNTERS)

    def restore(self, exchange: Callable[..., Values]) -> None:
        """Do what is left to do. If an exchange fails, the next call carries on from there."""
        while self._chores:
            chores, chore = self._chores, self._chores[0]
            arguments = self._counters if chore is protocol.SET_COUNTERS else self._settings.get(chore, ())
            if exchange(chore, *arguments) == _ZERO:
                self._rebooted()
            del chores[0]  # of the old list, if the exchange brought news that replaced it

    def _rebooted(self) -> None:
        self.reboots += 1
        self._chores = self._all_chores(first=protocol.SET_COUNTERS)

    def _all_chores(self, first: Operation) -> list[Operation]:
        """Counters last seen at zero need neither checking nor setting."""
        return [first] * (self._counters != _ZERO) + list(self._settings)
