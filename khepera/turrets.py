"""The gripper and the K213 linear camera."""

from dataclasses import replace

from khepera import protocol, units
from khepera.calibration.file import Calibration, is_present, jaws_mm
from khepera.clock import NS_PER_MS
from khepera.errors import OutOfRange, Stalled
from khepera.protocol import Operation
from khepera.transport.line import Line
from khepera.waiting import approach

_JAWS_TRAVEL_NS = 600 * NS_PER_MS  # CKNet's wait; where the jaws end up depends on what they hold
_WINDOWS = {8: protocol.WINDOW_8, 16: protocol.WINDOW_16}


class Gripper:
    """Larger arm values are lower. Movements return at once unless told to wait."""

    def __init__(self, line: Line, version: tuple[int, ...], calibration: Calibration | None = None) -> None:
        self.version = version
        self.calibration = calibration or Calibration("khepera2", (0.0,) * units.SENSORS)
        self._line = line

    def set_arm(self, position: int, *, wait: bool = False) -> None:
        """From 0 to 255: about 180 is raised and 249 at the floor. Waiting raises Stalled if blocked."""
        self._line.request(protocol.SET_ARM, position := protocol.rounded(position))
        if wait and (left := self.wait_for_arm(position)) > units.ARM_SAGGING:
            raise Stalled(f"the arm stopped {left} counts from {position}. Check for something in its way.")

    def wait_for_arm(self, position: int, within: int = units.ARM_ARRIVED) -> int:
        """Wait until the arm is `within` counts of a position, or gets no nearer. Gives the counts left."""
        reading = round(position + self.calibration.arm_offset)
        return approach(self._line.clock, lambda: abs(self.arm() - reading), within)

    def open(self, *, wait: bool = False) -> None:
        """Open the jaws fully."""
        self._set_jaws(0, wait)

    def close(self, *, wait: bool = False) -> None:
        """Shut the jaws on whatever is between them."""
        self._set_jaws(1, wait)

    def arm(self) -> int:
        """The arm's reading, on about the same scale as `set_arm`."""
        return self._line.request(protocol.GRIPPER_POSITION, 1)[0]

    def jaws(self) -> int:
        """0 is shut, and about 200 wide open."""
        return self._line.request(protocol.GRIPPER_POSITION, 0)[0]

    def jaws_mm(self) -> float:
        """The gap between the jaws."""
        return jaws_mm(self.calibration, self.jaws())

    def presence(self) -> int:
        """The light barrier between the jaws: 0 when it is clear."""
        return self._line.request(protocol.PRESENCE)[0]

    def object_present(self) -> bool:
        """Whether something breaks the light barrier."""
        return is_present(self.calibration, self.presence())

    def resistivity(self) -> int:
        """How well what is between the jaws conducts, from 0 to 255."""
        return self._line.request(protocol.RESISTIVITY)[0]

    def jumpers(self) -> int:
        """The turret's jumpers, as bits whose meanings are not on record."""
        return self._line.request(protocol.GRIPPER_JUMPERS)[0]

    def _set_jaws(self, closed: int, wait: bool) -> None:
        self._line.request(protocol.SET_JAWS, closed)
        if wait:
            for _ in range(6):  # in short naps with a request after each, or the watchdog takes us for frozen
                self._line.clock.sleep_ns(_JAWS_TRAVEL_NS // 6)
                self.jaws()


class Camera:
    """64 pixels from 0 (black) to 255. Pixel 0 is the left edge. Between scans, reads repeat the last one."""

    def __init__(self, line: Line, version: tuple[int, ...]) -> None:
        self.version = version
        self.first_index = 0  # what the turret calls pixel 0: sources say 0 or 1. Callers always count from 0
        self._line = line

    def image(self) -> tuple[int, ...]:
        """All 64 pixels."""
        return self._line.request(protocol.IMAGE)

    def half(self) -> tuple[int, ...]:
        """Every second pixel."""
        return self._line.request(protocol.HALF_IMAGE)

    def quarter(self) -> tuple[int, ...]:
        """Every fourth pixel."""
        return self._line.request(protocol.QUARTER_IMAGE)

    def coarse(self) -> tuple[int, ...]:
        """All 64 pixels, from 0 to 15, in half the bytes."""
        return tuple(
            pixel for pair in self._line.request(protocol.COARSE_IMAGE) for pixel in divmod(pair, 16)
        )

    def window(self, start: int, size: int = 16) -> tuple[int, ...]:
        """8 or 16 neighbouring pixels, all of which must be in the image."""
        if size not in _WINDOWS:
            raise OutOfRange(f"a window has 8 or 16 pixels, not {size!r}")
        return self._line.request(self._renumbered(_WINDOWS[size]), start + self.first_index)

    def darkest(self) -> int:
        """The index of the darkest pixel."""
        return self._line.request(self._renumbered(protocol.DARKEST))[0] - self.first_index

    def brightest(self) -> int:
        """The index of the brightest pixel."""
        return self._line.request(self._renumbered(protocol.BRIGHTEST))[0] - self.first_index

    def light_level(self) -> int:
        """What the auto-iris measures; larger seems to be darker."""
        high, low = self._line.request(protocol.LIGHT_LEVEL)
        return 256 * high + low

    def set_scan_period(self, period_ms: int) -> None:
        """One of 50, 100, 150, 200, 250, 500, 1000 and 5000 ms; any other raises `OutOfRange`."""
        if period_ms not in units.SCAN_PERIODS_MS:
            raise OutOfRange(
                f"the scan period must be one of {sorted(units.SCAN_PERIODS_MS)} ms, not {period_ms!r}"
            )
        self._line.request(protocol.SET_SCAN_PERIOD, units.SCAN_PERIODS_MS.index(period_ms))

    @staticmethod
    def bearing_deg(pixel: float) -> float:
        """The direction in which a pixel looks, positive to the left."""
        return ((units.PIXELS - 1) / 2 - pixel) * units.FIELD_OF_VIEW_DEG / units.PIXELS

    def _renumbered(self, operation: Operation) -> Operation:
        """The operation with its one pixel index, an argument or else a value, as the turret counts it."""
        if not self.first_index:
            return operation
        indices = (operation.arguments or operation.values)[0]
        shifted = (range(indices.start + self.first_index, indices.stop + self.first_index),)
        return (
            replace(operation, arguments=shifted)
            if operation.arguments
            else replace(operation, values=shifted)
        )
