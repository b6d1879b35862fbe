"""Small pieces that features and macros are built from."""

import math
from dataclasses import dataclass

from khepera.tick import (
    FRONT_LEFT,
    FRONT_RIGHT,
    LEFT_DIAGONAL,
    RIGHT_DIAGONAL,
    Command,
    Senses,
    drive,
    twist_deg,
)
from macros.task import Memory

STILL_S = 0.2  # an arm or jaws that have not moved for this long have arrived, or met something


@dataclass
class Flag:
    """A fact that changes only when several readings in a row say so: the line has no checksum."""

    on: bool = False
    against: int = 0


def steady(flag: Flag, reading: bool, needed: int) -> None:
    """Give the flag one reading. It changes once `needed` readings in a row disagree with it."""
    flag.against = flag.against + 1 if reading != flag.on else 0
    if flag.against >= needed:
        flag.on, flag.against = reading, 0


def enter(memory: Memory, senses: Senses, phase: int, goal: float) -> None:
    """Begin a phase of the running macro, from which `elapsed_s`, `travelled_mm` and `turned_deg` count."""
    memory.phase, memory.goal = phase, goal
    memory.phase_s, memory.phase_mm, memory.phase_deg = senses.time_s, senses.travel_mm, senses.heading_deg


def elapsed_s(memory: Memory, senses: Senses) -> float:
    """The time since the phase began."""
    return senses.time_s - memory.phase_s


def travelled_mm(memory: Memory, senses: Senses) -> float:
    """The net travel since the phase began, negative if backwards."""
    return senses.travel_mm - memory.phase_mm


def turned_deg(memory: Memory, senses: Senses) -> float:
    """The net turn since the phase began, positive to the left."""
    return senses.heading_deg - memory.phase_deg


def between(memory: Memory, low: float, high: float) -> float:
    """A random number from `low` to `high`, the same in Python and compiled (Park and Miller's)."""
    memory.seed = memory.seed * 48271 % 2147483647
    return low + (high - low) * memory.seed / 2147483647


def limited(value: float, most: float) -> float:
    """`value`, kept within ±`most`."""
    return min(max(value, -most), most)


def at_least(value: float, least: float) -> float:
    """`value`, raised to `least` in size unless it is next to nothing: a wheel has no speed below 8 mm/s."""
    return value if abs(value) < least / 4 or abs(value) > least else least * value / abs(value)


def gap_ahead_mm(senses: Senses) -> float:
    """The gap to what is in front. The diagonals count as farther, to let the robot along a narrow way."""
    gaps = senses.gaps_mm
    return min(gaps[FRONT_LEFT], gaps[FRONT_RIGHT], 1.4 * min(gaps[LEFT_DIAGONAL], gaps[RIGHT_DIAGONAL]))


def open_side(senses: Senses) -> float:
    """1 for more room on the left, -1 on the right; with nothing near, the way that untwists the tether."""
    crowding = 0.0
    for sensor in range(3):
        crowding += 1 / senses.gaps_mm[5 - sensor] - 1 / senses.gaps_mm[sensor]
    return math.copysign(1.0, crowding if abs(crowding) > 0.004 else -twist_deg(senses))


def closing_rate(senses: Senses) -> float:
    """How much of an error to correct in a second: as much as the line's delay allows without overshoot."""
    return 0.6 / (senses.slowest_tick_s + 0.08)


def cruising_mm_s(senses: Senses) -> float:
    """A speed from which the robot can stop for what it sees."""
    return min(max(closing_rate(senses) * (senses.sight_mm - 8), 40.0), 150.0)


def turn_to_goal(memory: Memory, senses: Senses) -> Command:
    """Turn on the spot by `memory.goal` degrees; `has_turned` tells when that is done."""
    remaining = memory.goal - turned_deg(memory, senses)
    return drive(0, math.copysign(min(20 + closing_rate(senses) * abs(remaining), 200.0), memory.goal))


def has_turned(memory: Memory, senses: Senses) -> bool:
    """Whether the phase has turned by `memory.goal` degrees, or has taken so long that it is blocked."""
    return _reached(turned_deg(memory, senses), memory.goal, 3.0, elapsed_s(memory, senses), 50.0)


def move_to_goal(memory: Memory, senses: Senses) -> Command:
    """Drive straight for `memory.goal` millimetres; `has_moved` tells when that is done."""
    remaining = memory.goal - travelled_mm(memory, senses)
    return drive(math.copysign(min(8 + closing_rate(senses) * abs(remaining), 120.0), memory.goal), 0)


def has_moved(memory: Memory, senses: Senses) -> bool:
    """Whether the phase has travelled `memory.goal` mm, or has taken so long that it is blocked."""
    return _reached(travelled_mm(memory, senses), memory.goal, 1.0, elapsed_s(memory, senses), 30.0)


def _reached(progress: float, goal: float, tolerance: float, seconds: float, slowest: float) -> bool:
    return math.copysign(1.0, goal) * progress > abs(goal) - tolerance or seconds > 1 + abs(goal) / slowest
