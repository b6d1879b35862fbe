"""The robot as its user sees it."""

import logging
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Self

from khepera import protocol, units
from khepera.clock import Clock, RealClock
from khepera.errors import KheperaError, NoReply, OutOfRange, Unsupported
from khepera.link import Link
from khepera.protocol import Operation
from khepera.safety.client import WatchedLink
from khepera.safety.hooks import stop_on_crash
from khepera.transport.line import LONGEST_TIMEOUT_S, TIMEOUT_S, Line
from khepera.transport.timing import DEFAULT_BAUDRATE
from khepera.transport.traffic import Playback, RecordingLink
from khepera.turrets import Camera, Gripper
from khepera.waiting import stop_surely
from khepera.wheels import Wheels
lazy from khepera.calibration import Calibration

_TURRET_ATTEMPTS = 3  # what an absent turret answers is unknown, so one bad reply proves nothing
_EMULATOR_ATTEMPTS = 6  # more, since an emulator taken for a robot would pass its results off as real
_CLOSING_S = 1.0
_SWITCH_LED = replace(protocol.SET_LED, arguments=(range(2), range(2)), repeatable=True)  # unlike toggling
_log = logging.getLogger(__name__)


class Khepera(Wheels):
    """A Khepera I or II. Connecting stops the wheels and finds the turrets. Threads may share it.

    On a port or URL, a watchdog process stops the wheels however this one ends. Opening a port again closes
    this program's earlier connection to it.

    Args:
        port: A serial port, any pyserial URL, or a `khepera.link.Link` of your own, which has no watchdog.
        baudrate: The rate that the robot's start mode sets.
        clock: Real time, unless given.
        calibration: Gives odometry its millimetres a pulse and its wheel base.
        record: A new file for the raw traffic, which `Khepera.playback` replays.
        timeout_s: The wait for one reply, beyond its bytes' own time. At most 1.

    Attributes:
        leash: Set it to drive by short position targets, which run out if the cable is pulled.
        emulated: Whether this is our emulator, rather than a robot.
        nominal: Whether it is the emulator's nominal robot, which needs no calibration.
        bios_version: As the robot spells it, such as "5.02".
        protocol_version: The same.

    Raises:
        PortError: The port is missing or in use.
        NoReply: No robot answers. Any later request raises it too, after trying for 2.5 s.
        Unsupported: The robot is a Khepera III or IV.
    """

    def __init__(
        self,
        port: str | os.PathLike[str] | Link,
        baudrate: int = DEFAULT_BAUDRATE,
        *,
        clock: Clock | None = None,
        calibration: Calibration | None = None,
        record: str | os.PathLike[str] | None = None,
        timeout_s: float = TIMEOUT_S,
    ) -> None:
        if not isinstance(baudrate, int) or baudrate <= 0:
            raise OutOfRange(f"the baud rate must be a positive whole number, not {baudrate!r}")
        if not (isinstance(timeout_s, int | float) and 0 < timeout_s <= LONGEST_TIMEOUT_S):
            raise OutOfRange(f"timeout_s must be above 0 and at most {LONGEST_TIMEOUT_S}, not {timeout_s!r}")
        self.baudrate = baudrate
        self.clock = clock or RealClock()
        link = WatchedLink(os.fspath(port), baudrate) if isinstance(port, str | os.PathLike) else port
        self._watchdog = link if isinstance(link, WatchedLink) else None
        self._control_loops = 0
        self._arm_rest: int | None = None
        self._asks_less = isinstance(port, Playback) and port.version == 1  # as its recorder did
        try:
            if record is not None:
                link = RecordingLink(link, record, self.clock, baudrate, timeout_s)
            super().__init__(
                Line(link, self.clock, baudrate, timeout_s),
                calibration.mm_per_pulse if calibration else units.MM_PER_PULSE,
                calibration.wheel_base_mm if calibration else units.WHEEL_BASE_MM,
            )
            self._connect(calibration)
        except BaseException:
            link.close()
            raise
        if self._watchdog:
            weakref.finalize(self._line, self._watchdog.close)
            stop_on_crash(self._watchdog)

    @classmethod
    def playback(cls, path: str | os.PathLike[str], calibration: Calibration | None = None) -> Self:
        """A robot that answers from a recording, if it is asked what the recorded one was."""
        link = Playback(path)
        return cls(link, link.baudrate, clock=link.clock, calibration=calibration, timeout_s=link.timeout_s)

    def _connect(self, calibration: Calibration | None) -> None:
        self.proximity()  # a Khepera III or IV gives itself away here, before it is told anything
        self.stop()
        gripper, camera = (
            self._ask_turret(protocol.GRIPPER_VERSION),
            self._ask_turret(protocol.CAMERA_VERSION),
        )
        self._gripper = Gripper(self._line, gripper, calibration) if gripper else None
        self._camera = Camera(self._line, camera) if camera else None
        self.emulated = self.nominal = False
        if not self._asks_less:
            identity = self._ask_if_emulated()
            self.emulated, self.nominal = bool(identity), "nominal" in identity
            self._set_origin()
        # Last, to show that a silent turret was no dead line.
        _, self.bios_version, self.protocol_version, *_ = (
            *self._line.request_text(protocol.VERSION),
            "unknown",
        )
        self._line.faults = self._line.recovery.reboots = 0

    def _ask_if_emulated(self) -> list[str]:
        """More than once, since an emulator that mishears the question refuses it as a robot does."""
        with suppress(NoReply):
            answers = (self._line.request_text(protocol.EMULATOR, _EMULATOR_ATTEMPTS) for _ in range(3))
            return next((answer for answer in answers if answer[0] == protocol.EMULATOR.code), [])
        return []

    def _ask_turret(self, version: Operation) -> tuple[int, ...] | None:
        try:
            return self._line.request(version, attempts=_TURRET_ATTEMPTS)
        except NoReply:
            self._line.request(protocol.VERSION)
            return None

    @property
    def has_gripper(self) -> bool:
        """Whether a gripper turret answered on connecting."""
        return self._gripper is not None

    @property
    def has_camera(self) -> bool:
        """Whether a K213 turret answered on connecting."""
        return self._camera is not None

    @property
    def gripper(self) -> Gripper:
        """The gripper turret. Raises Unsupported if there is none."""
        if self._gripper is None:
            raise Unsupported(
                "this robot has no gripper turret. If it should, check that it is firmly seated."
            )
        return self._gripper

    @property
    def camera(self) -> Camera:
        """The K213 turret. Raises Unsupported if there is none."""
        if self._camera is None:
            raise Unsupported(
                "this robot has no K213 camera turret. If it should, check that it is the top one."
            )
        return self._camera

    @property
    def faults(self) -> int:
        """How many faults have been ridden out. When it grows, send the speed again."""
        return self._line.faults

    @property
    def reboots(self) -> int:
        """How many reboots have been seen. After each, the robot gets back all its settings but its speed."""
        return self._line.recovery.reboots

    def proximity(self) -> tuple[int, ...]:
        """Reflected infrared, from 0 to 1023, clockwise from the left side. Larger is nearer."""
        return self._line.request(protocol.PROXIMITY)

    def ambient(self) -> tuple[int, ...]:
        """Ambient infrared, from the same sensors. Smaller is brighter."""
        return self._line.request(protocol.AMBIENT)

    def analogue(self, channel: int) -> int:
        """Channel 0 to 5, from 0 to 1023."""
        return self._line.request(protocol.ANALOGUE, channel)[0]

    def set_led(self, led: int, on: bool) -> None:
        """LED 0 is on the side, and 1 in front."""
        self._line.request(_SWITCH_LED, led, 1 if on else 0)

    def toggle_led(self, led: int) -> None:
        """Not safe to repeat, so a fault on the line raises NoReply at once."""
        self._line.request(protocol.SET_LED, led, 2)

    def read_bus(self, address: int) -> int:
        """The byte at address 0 to 63 of the extension bus. A fault on the line raises NoReply at once."""
        return self._line.request(protocol.READ_BUS, address)[0]

    def write_bus(self, address: int, value: int) -> None:
        """Write a byte to the extension bus. A fault on the line raises NoReply at once."""
        self._line.request(protocol.WRITE_BUS, value, address)

    def request(self, operation: Operation, *arguments: int) -> tuple[int, ...]:
        """Any other request, such as one to a turret of your own, with the same checks and retries."""
        return self._line.request(operation, *arguments)

    def last_reply(self, *operations: Operation) -> tuple[int, ...]:
        """The values of the latest reply to any of these, or none. Nothing is sent."""
        return max(self._line.replies.get(each, (-1, ())) for each in operations)[1]

    def send_raw(self, data: bytes, listen_s: float = TIMEOUT_S) -> bytes:
        """Send these bytes once, unchecked, and return all that comes back within `listen_s` seconds."""
        return self._line.send_raw(data, listen_s)

    def restart(self) -> None:
        """Reboot the robot into its power-on state."""
        self._line.restart()
        self._forget()
        if not self._asks_less:
            self._set_origin()

    def rest_arm_at(self, position: int) -> None:
        """Where the arm is sent however this program ends, so that it is not left pressing on something."""
        request = protocol.encode_request(protocol.SET_ARM, position)
        self._arm_rest = position
        if self._watchdog:
            self._watchdog.part_with(request)

    @contextmanager
    def control_loop(self) -> Iterator[None]:
        """Within it, the wheels stop on an exception, and after 0.28 s with no request (at 38400 baud)."""
        self._count_control_loops(+1)
        try:
            with self._stopping_on_error():
                yield
        finally:
            self._count_control_loops(-1)

    def _count_control_loops(self, change: int) -> None:
        self._control_loops += change
        if self._watchdog:
            self._watchdog.watch(self._control_loops > 0)

    def close(self) -> None:
        """Stop the wheels and release the port. Raises a KheperaError if the robot may be left moving."""
        with self._line.lock:  # or another thread could drive on after the stop
            try:
                if not (self._line.closed or (self._watchdog and self._watchdog.closed)):
                    self._come_to_rest()
            finally:
                if not self._line.closed:
                    self._line.close()

    def _come_to_rest(self) -> None:
        already_raised, self._line.give_up_s = self._line.failed, _CLOSING_S
        try:
            if not stop_surely(self._line):
                _log.warning("The robot acknowledged the stop, but still reports turning wheels.")
            if self._arm_rest is not None:
                with suppress(KheperaError):  # which would say that the wheels may be turning
                    self.gripper.set_arm(self._arm_rest)
        except KheperaError as error:
            if self._moving and not already_raised:
                raise type(error)(f"the robot may still be moving: {error}") from None
            if self._moving:
                _log.warning("The robot may still be moving: it did not answer the stop.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.close()
        except KheperaError as failure:
            if error is None:
                raise
            _log.warning("While closing: %s", failure)
