"""Whether the robot is getting anywhere.

Blocked wheels may stall, or spin as if nothing held them. So the signs are: wheels that turn too slowly,
driving into or along something very near, and a view that stands still while the wheels turn.
"""

from dataclasses import dataclass

import numpy as np

from khepera.control.proximity import SATURATED
from khepera.tick import FRONT_LEFT, FRONT_RIGHT, LEFT, RIGHT, Senses, filled
from macros.parts import gap_ahead_mm

_FROZEN_MM, _FROZEN_DEG = 45.0, 55.0  # by the wheels
_NOISE, _CHANGED = 20.0, 0.35  # a reading has changed by more than so many counts and that share of itself
_SCRAPING_MM = 9.0


@dataclass
class Strain:
    stuck: bool = False
    strain_s: float = 0
    asked_mm: float = 0  # lately
    turned_mm: float = 0
    signals: np.ndarray = filled(8, 0.0)  # the view when it last changed
    frozen_mm: float = 0  # wheel travel since then
    frozen_deg: float = 0  # and the heading then
    frozen: bool = False


def feel(
    strain: Strain, senses: Senses, holding: bool, stuck_s: float, stuck_ratio: float, pressing_mm: float
) -> None:
    """Standing still shows nothing either way, and a lowered arm is meant to meet things."""
    kept = 0.2 / (0.2 + senses.tick_s)
    strain.asked_mm = kept * strain.asked_mm + senses.asked_mm
    strain.turned_mm = kept * strain.turned_mm + min(senses.turned_mm, 2 * senses.asked_mm)
    frozen = _is_frozen(strain, senses)
    if (
        senses.jaws_closing
        and not holding
        and senses.jaws_still_s > 0.3
        and senses.jaws_mm > 4
        and senses.arm_up
    ):
        strain.stuck, strain.strain_s = True, stuck_s  # the fingers have closed on something fixed
    elif senses.asked_mm > 15 * senses.tick_s and senses.arm_up:
        slowed = strain.turned_mm < stuck_ratio * strain.asked_mm
        pressing = senses.forward_mm_s > 20 and gap_ahead_mm(senses) < pressing_mm
        # With its arm hooked on a post beside it, a robot that drives straight goes round and round the post.
        scraping = senses.forward_mm_s > 60 and (_touches(senses, LEFT) or _touches(senses, RIGHT))
        rate = 2 if frozen or scraping else 1 if slowed or pressing else -2
        change_s = min(senses.tick_s, stuck_s / 3) * rate
        strain.strain_s = min(max(strain.strain_s + change_s, 0.0), stuck_s)
        strain.stuck = strain.strain_s > 0 if strain.stuck else strain.strain_s >= stuck_s


def _signal(senses: Senses, sensor: int) -> float:
    return max(senses.proximity[sensor] - senses.calibration.offsets[sensor] - senses.daylight, 0.0)


def _touches(senses: Senses, sensor: int) -> bool:
    return senses.gaps_mm[sensor] < _SCRAPING_MM or senses.proximity[sensor] >= SATURATED


def _is_frozen(strain: Strain, senses: Senses) -> bool:
    """A turn changes the view of anything near. Driving changes only that of what is ahead, not beside."""
    changed, near, ahead = not senses.arm_up, False, False
    for sensor in range(8):
        now, then = _signal(senses, sensor), strain.signals[sensor]
        changed = changed or abs(now - then) > _NOISE + _CHANGED * min(now, then)
        if now > 2 * _NOISE:
            no_wall = _signal(senses, LEFT if sensor <= FRONT_LEFT else RIGHT) < _NOISE
            near = True
            ahead = ahead or FRONT_LEFT <= sensor <= FRONT_RIGHT or (LEFT < sensor < RIGHT and no_wall)
    if changed or not near:
        for sensor in range(8):
            strain.signals[sensor] = _signal(senses, sensor)
        strain.frozen, strain.frozen_mm, strain.frozen_deg = False, 0.0, senses.heading_deg
        return False
    strain.frozen_mm += senses.turned_mm * ahead
    turn_deg = senses.heading_deg - strain.frozen_deg
    strain.frozen = strain.frozen or strain.frozen_mm > _FROZEN_MM or abs(turn_deg) > _FROZEN_DEG
    if strain.frozen:
        senses.tether.walls.drift_deg += turn_deg  # that turn never happened
        strain.frozen_deg = senses.heading_deg
    return strain.frozen
