"""The robot's motor controller: speeds, position moves on a profile, and counters.

Every engine runs these plain functions, the planar one compiled. It turns each wheel at `speed`, as far
as the world lets it, and reports back in `measured` and `count`.
"""

import math
from dataclasses import dataclass

from khepera import units
from sim.geometry import clip

STEP_NS = 10_000_000  # the period of the robot's motor controller
STEP_S = STEP_NS / 1e9
TOP_SPEED = float(units.MAX_SPEED * units.PULSES_PER_S_PER_SPEED)
_POSITION_GAIN_PER_S = 6.0


@dataclass
class Wheel:
    """In pulses, and pulses a second."""

    count: float = 0
    speed: float = 0  # at which the motor drives it
    measured: float = 0
    wanted: float = 0
    positioning: bool = False
    goal: float = 0
    planned: float = 0  # where the speed profile has got to
    planned_speed: float = 0
    top_speed: float = units.PROFILE_SPEED * units.PULSES_PER_S_PER_SPEED
    acceleration: float = units.PROFILE_ACCELERATION * units.PULSES_PER_S2_PER_ACCELERATION


def command_speed(wheel: Wheel, speed: int) -> None:
    """Drive at a speed in the protocol's unit, which ends any position move."""
    wheel.wanted, wheel.positioning = float(speed * units.PULSES_PER_S_PER_SPEED), False


def counter(wheel: Wheel) -> int:
    """What the wheel's 32-bit counter shows."""
    return units.wrapped(math.floor(wheel.count + 0.5))


def run_motor(wheel: Wheel, lag_s: float) -> None:
    """One period of the controller: `wheel.speed` follows what is wanted, with a time constant."""
    if wheel.positioning:
        _follow_profile(wheel)
    wheel.speed += (wheel.wanted - wheel.speed) * (STEP_S / (lag_s + STEP_S / 2))
    if wheel.wanted == 0 and abs(wheel.speed) < 10:
        wheel.speed = 0.0


def _follow_profile(wheel: Wheel) -> None:
    """Speed up, cruise and brake along a trapezium, with the wheel pulled after the plan."""
    remaining, change = wheel.goal - wheel.planned, wheel.acceleration * STEP_S
    braking = math.sqrt(2 * wheel.acceleration * abs(remaining) + change**2 / 4) - change / 2
    best = math.copysign(min(wheel.top_speed, braking, abs(remaining) / STEP_S), remaining)
    wheel.planned_speed = clip(best, wheel.planned_speed - change, wheel.planned_speed + change)
    error = wheel.planned - wheel.count
    pull = clip(_POSITION_GAIN_PER_S * error, -wheel.top_speed, wheel.top_speed) if abs(error) > 0.4 else 0.0
    wheel.wanted = clip(wheel.planned_speed + pull, -TOP_SPEED, TOP_SPEED)
    wheel.planned += wheel.planned_speed * STEP_S
