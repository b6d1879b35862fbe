"""What the emulated robot says to each request. It knows no time and no wire."""

import zlib
from collections.abc import Callable
from typing import Any

from khepera import protocol, units
from khepera.errors import ProtocolError
from sim.body import VERSION_REPLIES
lazy from sim.engine import Engine

# The words and versions are those of K-Team's FAQ. The Khepera II's longer banner is not on record.
BANNER = (
    protocol.BANNER_WORDS + b", Edoardo Franzi K-Team S.A. October 22, 1998 Rev. 5.01\r\n"
    b"Serial Communication Protocol\r\n"
)
IDENTIFY = protocol.EMULATOR.code.encode()  # a word that a real robot refuses
TURRET_VERSION = (1, 0)  # no source gives a real one

type Handlers = dict[protocol.Operation, Callable[..., Any]]  # each gives none, one or many values


class Firmware:
    """Answers requests from a world's sensors, and passes commands on to its motors."""

    def __init__(self, world: Engine, gripper: bool = True, camera: bool = True) -> None:
        self.world = world
        self._checksum = zlib.crc32(repr(world.body).encode())
        self.leds = [False, False]
        self._bus: dict[int, int] = {}
        self._handlers = self._base() | (self._gripper() if gripper else {})
        self._handlers |= self._camera() if camera else {}

    def answer(self, line: bytes) -> bytes:
        try:
            operation, arguments = protocol.decode_request(line)
        except ProtocolError:
            return self._identity() if line.strip() == IDENTIFY else protocol.encode_refusal(line)
        if operation is protocol.VERSION:
            return VERSION_REPLIES[self.world.body.version_reply] + b"\r\n"
        if operation not in self._handlers:
            return protocol.MALFORMED
        values = self._handlers[operation](*map(_clamped, arguments, operation.arguments, strict=True))
        if not operation.values:
            return protocol.encode_reply(operation)
        return protocol.encode_reply(operation, *(values if len(operation.values) > 1 else [values]))

    def reboot(self) -> None:
        self.world.reboot()
        self.leds = [False, False]
        self._bus.clear()

    def _identity(self) -> bytes:
        """The engine, the model, the seed, a checksum of the first body, and whether it is nominal."""
        world = self.world
        kind = "nominal" if world.body.is_nominal else "other"
        return b"%s,%s\r\n" % (
            IDENTIFY,
            f"{world.name},{world.body.model},{world.seed},{self._checksum:08x},{kind}".encode(),
        )

    def _base(self) -> Handlers:
        world = self.world
        return {
            protocol.SET_SPEED: world.set_speed,
            protocol.SET_PWM: world.set_pwm,
            protocol.MOVE_TO: world.move_to,
            protocol.SET_PROFILE: world.set_profile,
            protocol.SET_SPEED_PID: lambda *gains: None,  # the simulated motors have one fixed response
            protocol.SET_POSITION_PID: lambda *gains: None,
            protocol.SPEEDS: world.speeds,
            protocol.STATUS: world.status,
            protocol.COUNTERS: world.counters,
            protocol.SET_COUNTERS: world.set_counters,
            protocol.PROXIMITY: world.proximity,
            protocol.AMBIENT: world.ambient,
            protocol.ANALOGUE: lambda channel: 0,  # nothing is wired to the inputs
            protocol.SET_LED: self._set_led,
            protocol.READ_BUS: lambda address: self._bus.get(address, 0),
            protocol.WRITE_BUS: lambda byte, address: self._bus.update({address: byte}),
        }

    def _gripper(self) -> Handlers:
        world = self.world
        return {
            protocol.GRIPPER_VERSION: lambda: TURRET_VERSION,
            protocol.SET_JAWS: lambda closed: world.set_jaws(bool(closed)),
            protocol.SET_ARM: world.set_arm,
            protocol.RESISTIVITY: world.resistivity,
            protocol.PRESENCE: world.presence,
            protocol.GRIPPER_POSITION: lambda of_arm: world.arm() if of_arm else world.jaws(),
            protocol.GRIPPER_JUMPERS: lambda: 0,
        }

    def _camera(self) -> Handlers:
        world, image = self.world, self.world.image
        return {
            protocol.CAMERA_VERSION: lambda: TURRET_VERSION,
            protocol.LIGHT_LEVEL: lambda: divmod(world.light_level(), 256),
            protocol.IMAGE: image,
            protocol.COARSE_IMAGE: lambda: _packed(list(image())),
            protocol.BRIGHTEST: lambda: _first(max, list(image())),
            protocol.DARKEST: lambda: _first(min, list(image())),
            protocol.WINDOW_8: lambda start: image()[start : start + 8],
            protocol.WINDOW_16: lambda start: image()[start : start + 16],
            protocol.HALF_IMAGE: lambda: image()[::2],
            protocol.QUARTER_IMAGE: lambda: image()[::4],
            protocol.SET_SCAN_PERIOD: lambda code: world.set_scan_period(units.SCAN_PERIODS_MS[code]),
        }

    def _set_led(self, led: int, action: int) -> None:
        self.leds[led] = (False, True, not self.leds[led])[action]


def _clamped(argument: int, allowed: range) -> int:
    """What real firmware does with an argument out of range is unknown. Clamping keeps clients running."""
    return min(max(argument, allowed[0]), allowed[-1])


def _first(extreme: Callable[[list[int]], int], pixels: list[int]) -> int:
    return pixels.index(extreme(pixels))


def _packed(pixels: list[int]) -> list[int]:
    """Four bits a pixel, the even pixel in the high nibble (Stoehr's driver)."""
    return [even & 0xF0 | odd >> 4 for even, odd in zip(pixels[::2], pixels[1::2], strict=True)]
