"""Carries out a tick's requests straight on the world, at the very times that their bytes would arrive.

It mirrors `khepera.control.exchange` talking to the emulator; a test holds the two to the same records.
"""

import numpy as np

from khepera.clock import NS_PER_MS
from khepera.control import schedule as due
from khepera.control.schedule import RequestSchedule
from khepera.tick import AMBIENT, GRIPPER, HALF_IMAGE, IMAGE, Senses
from khepera.units import PIXELS, SENSORS
from sim.emulator import TURNAROUND_NS
from sim.motors import counter
from sim.planar.ambient import measure_ambient
from sim.planar.camera import read_image
from sim.planar.gripper import arm_reading, jaw_reading, order_gripper, presence_reading
from sim.planar.infrared import read_proximity
from sim.planar.motion import advance, set_speed
from sim.planar.state import State

_BASE, _TURRET = len("N"), len("T,1,G")  # the heads of requests, and of their replies
_LF, _CR_LF = 1, 2


def exchange(world: State, schedule: RequestSchedule, senses: Senses, requests: int) -> None:
    wire = world.wire
    start_ns = wire.now_ns
    if requests & due.SET_SPEED:
        _ask(world, _BASE + _length(schedule.left) + _length(schedule.right))
        set_speed(world, schedule.left, schedule.right)
        _hear(world, _BASE)
    if requests & due.SET_ARM:
        _ask(world, _TURRET + _length(due.arm_goal(schedule)))
        order_gripper(world, 1.0 * due.arm_goal(schedule), world.gripper.told_shut)
        _hear(world, _TURRET)
    if requests & due.SET_JAWS:
        _ask(world, _TURRET + 2)
        order_gripper(world, world.gripper.told_arm, schedule.closing)
        _hear(world, _TURRET)
    if requests & (IMAGE | HALF_IMAGE):
        _look(world, senses, 0 if requests & IMAGE else 1)
    if requests & AMBIENT:
        _ask(world, _BASE)
        measure_ambient(world)
        _hear(world, _BASE + _copy(world.proximity.ambient, senses.ambient))
    if requests & due.ARM:
        _ask(world, _TURRET + 2)
        schedule.arm = arm_reading(world)
        _hear(world, _TURRET + _length(schedule.arm))
    if requests & GRIPPER:
        _ask(world, _TURRET)
        schedule.presence = presence_reading(world)
        _hear(world, _TURRET + _length(schedule.presence))
        _ask(world, _TURRET + 2)
        schedule.jaws = jaw_reading(world)
        _hear(world, _TURRET + _length(schedule.jaws))
    if requests & due.BASE:
        wire.now_ns = max(wire.now_ns, start_ns + due.EARLIEST_BASE_NS)
        _ask(world, _BASE)
        schedule.left_count, schedule.right_count = counter(world.left), counter(world.right)
        _hear(world, _BASE + _length(schedule.left_count) + _length(schedule.right_count))
        _ask(world, _BASE)
        read_proximity(world)
        _hear(world, _BASE + _copy(world.proximity.readings, senses.proximity))
    schedule.elapsed_ns += wire.now_ns - start_ns


def _look(world: State, senses: Senses, halved: int) -> None:
    _ask(world, _TURRET)
    read_image(world)
    length = 0
    for pixel in range(PIXELS):
        grey = senses.image[pixel] = world.camera.image[pixel & ~halved]
        length += 2 + (grey > 9) + (grey > 99)
    world.wire.now_ns += round(world.body.camera_delay_ms * NS_PER_MS)
    _hear(world, _TURRET + (length >> halved))


def _copy(readings: np.ndarray, into: np.ndarray) -> int:
    length = 0
    for sensor in range(SENSORS):
        value = into[sensor] = readings[sensor]
        length += 2 + (value > 9) + (value > 99) + (value > 999)
    return length


def _ask(world: State, length: int) -> None:
    world.wire.now_ns += (length + _LF) * world.wire.byte_ns
    advance(world, world.wire.now_ns)


def _hear(world: State, length: int) -> None:
    world.wire.now_ns += TURNAROUND_NS + (length + _CR_LF) * world.wire.byte_ns + world.wire.latency_ns


def _length(value: int) -> int:
    """Of a number and the comma before it."""
    length, limit = 2 + (value < 0), 10
    while abs(value) >= limit:
        length, limit = length + 1, limit * 10
    return length
