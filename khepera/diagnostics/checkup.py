"""Examining a robot that stands still: what it is, how its line performs, and what is wrong."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from khepera import protocol, units
from khepera.clock import NS_PER_MS, NS_PER_S
from khepera.errors import NoReply
from khepera.models import ModelName, possible_models
from khepera.protocol import Operation
from khepera.robot import Khepera
from khepera.transport.line import SLOW_LINE_ADVICE, Line
from khepera.transport.timing import BAUDRATES, DEFAULT_BAUDRATE, byte_ns

POLLS = 50
_FEW_POLLS = 6
_SATURATED = 1020
_STRONG_LIGHT = 100  # ambient readings: strong light gives 50 to 75, and darkness about 500
_FLAT_IMAGE = 4  # grey levels; noise alone makes more
_SLOW_REPLY_MS = 8  # half of what an FTDI adapter adds by default
_SLOW_CAMERA_MS = 20
_TOO_SLOW_REPLY_MS = 40  # beyond it, trials of ball and stick begin to fail (docs/performance.md)


class _Poll(NamedTuple):
    values: tuple[int, ...]
    ns: int
    byte_count: int


@dataclass
class Checkup:
    """Problems would spoil a session. Notes are worth knowing."""

    model: ModelName  # the likelier one
    emulated: bool
    bios_version: str
    protocol_version: str
    gripper: bool
    camera: bool
    baudrate: int
    requests: int
    faults: int
    polls_per_s: float  # of the proximity sensors
    delay_ms: float  # of each reply, beyond the time that its bytes take
    camera_delay_ms: float | None  # the same, of an image
    proximity: list[int]
    ambient: list[int]
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def examine(robot: Khepera, *, measure_baudrate: bool = False) -> Checkup:
    """Reads, and moves nothing. Measure the baud rate where the port ignores ours, as a bridge does."""
    faults, reboots = robot.faults, robot.reboots
    proximity = _poll(robot, protocol.PROXIMITY, POLLS)
    ambient, shortest = _poll(robot, protocol.AMBIENT), _poll(robot, protocol.SPEEDS)
    images = _poll_camera(robot) if robot.has_camera else []
    baudrate = robot.baudrate
    if measure_baudrate:
        baudrate = _measured_baudrate(shortest, ambient)
    if measure_baudrate and images:
        # Long replies measure a fast line better. But a camera may be slow by itself, so only the base's
        # replies can show that the line is slower than it was opened at.
        by_camera = _measured_baudrate(_poll(robot, protocol.QUARTER_IMAGE), images)
        baudrate = max(by_camera, min(baudrate, robot.baudrate))
    checkup = Checkup(
        model=possible_models(_medians(proximity))[0],
        emulated=robot.emulated,
        bios_version=robot.bios_version,
        protocol_version=robot.protocol_version,
        gripper=robot.has_gripper,
        camera=robot.has_camera,
        baudrate=baudrate,
        requests=len(proximity + ambient + shortest + images),
        faults=robot.faults - faults,
        polls_per_s=NS_PER_S / max(1, statistics.median(poll.ns for poll in proximity)),
        delay_ms=_delay_ms(proximity, baudrate),
        camera_delay_ms=_delay_ms(images, baudrate) if images else None,
        proximity=_medians(proximity),
        ambient=_medians(ambient),
    )
    _judge_line(checkup, robot.reboots - reboots)
    _judge_sensors(checkup, _medians(images))
    return checkup


def true_baudrate(robot: Khepera | Line) -> int:
    """Roughly, from short replies alone. A bridge or a pseudo-terminal ignores the rate that we set."""
    return _measured_baudrate(_poll(robot, protocol.SPEEDS), _poll(robot, protocol.AMBIENT))


def _poll_camera(robot: Khepera) -> list[_Poll]:
    """An image is the one reply so long that it times out if the line is slower than it was opened at."""
    try:
        return _poll(robot, protocol.IMAGE)
    except NoReply:
        if (baudrate := true_baudrate(robot)) >= robot.baudrate:
            raise
    raise NoReply(f"the camera's images come too slowly. {other_rate_advice(baudrate, robot.baudrate)}")


def other_rate_advice(measured: int, opened: int) -> str:
    """What to do about a line whose bytes come at another baud rate than it was opened at."""
    return (
        f"Bytes arrive as at {measured} baud, not {opened}. Behind a bridge, give --baud {measured}; "
        "for `khepera sim`, give the same --baud and --speed as it has."
    )


def _poll(robot: Khepera | Line, operation: Operation, count: int = _FEW_POLLS) -> list[_Poll]:
    polls = []
    for _ in range(count):
        start_ns, values = robot.clock.now_ns(), robot.request(operation)
        traffic = protocol.encode_request(operation) + protocol.encode_reply(operation, *values)
        polls.append(_Poll(values, robot.clock.now_ns() - start_ns, len(traffic)))
    return polls


def _medians(polls: Sequence[_Poll]) -> list[int]:
    return [statistics.median_low(each) for each in zip(*(poll.values for poll in polls), strict=True)]


def _delay_ms(polls: Sequence[_Poll], baudrate: int) -> float:
    return max(0, statistics.median(p.ns - p.byte_count * byte_ns(baudrate) for p in polls)) / NS_PER_MS


def _measured_baudrate(short: Sequence[_Poll], long: Sequence[_Poll]) -> int:
    """From the extra time that a longer reply takes, which no fixed delay affects."""
    one, other = (min(polls, key=lambda poll: poll.ns) for polls in (short, long))
    ns_per_byte = max(1, (other.ns - one.ns) / max(1, other.byte_count - one.byte_count))
    return min(BAUDRATES, key=lambda rate: abs(math.log(byte_ns(rate) / ns_per_byte)))


def _judge_line(checkup: Checkup, reboots: int) -> None:
    if reboots:
        checkup.problems.append(
            "The robot rebooted while standing still. Charge its battery, or use mains power."
        )
    too_slow = checkup.delay_ms > _TOO_SLOW_REPLY_MS
    if too_slow:  # and its faults may be mere time-outs, so the cable is not blamed for them
        checkup.problems.append(
            f"The line is too slow: each reply is {checkup.delay_ms:.0f} ms late, and beyond "
            f"{_TOO_SLOW_REPLY_MS} ms the robot reacts too late to steer well. {SLOW_LINE_ADVICE}"
        )
    elif checkup.faults:
        checkup.problems.append(
            f"The line had {checkup.faults} faults in {checkup.requests} requests. Check the cable and its "
            "plugs, keep it away from motors and power supplies, or choose a lower baud rate."
        )
    if checkup.delay_ms > _SLOW_REPLY_MS and not too_slow:
        checkup.notes.append(
            f"Each reply is {checkup.delay_ms:.0f} ms late, which slows every control loop. If this is a USB "
            "adapter, set its latency timer to 1 ms."
        )
    if (extra_ms := (checkup.camera_delay_ms or 0) - checkup.delay_ms) > _SLOW_CAMERA_MS:
        checkup.notes.append(f"The camera takes {extra_ms:.0f} ms longer to answer than the base does.")
    if checkup.baudrate < DEFAULT_BAUDRATE:
        checkup.notes.append(f"At {DEFAULT_BAUDRATE} baud (mode 3) the robot would react sooner.")


def _judge_sensors(checkup: Checkup, image: list[int]) -> None:
    if blind := named_sensors([reading >= _SATURATED for reading in checkup.proximity]):
        checkup.notes.append(f"Saturated: {blind}. Unless something is right in front, that is a fault.")
    if checkup.model == "khepera2" and (
        dead := named_sensors([reading == 0 for reading in checkup.proximity])
    ):
        checkup.problems.append(f"Reading zero, which a working Khepera II sensor does not: {dead}.")
    if dazzled := named_sensors([reading < _STRONG_LIGHT for reading in checkup.ambient]):
        checkup.problems.append(
            f"Dazzled by infrared: {dazzled}. Shade the arena from the sun and from filament lamps."
        )
    if image and max(image) - min(image) < _FLAT_IMAGE:
        checkup.problems.append(
            "The camera's image is flat. Check that its lens is clear and the room is lit."
        )
    for turret, present in ("gripper", checkup.gripper), ("camera", checkup.camera):
        if not present:
            checkup.notes.append(f"No {turret} turret answers. Tasks that need one will be refused.")


def named_sensors(chosen: list[bool]) -> str:
    """The numbers and names of the sensors that are marked True, for a message."""
    pairs = enumerate(zip(units.SENSOR_NAMES, chosen, strict=True))
    return ", ".join(f"sensor {index} ({name})" for index, (name, is_chosen) in pairs if is_chosen)
