"""Where the stick is. The camera sees only 36°, and infrared may not see black, so it is also reckoned."""

import math
from dataclasses import dataclass

from khepera.control.tether import sight_post
from khepera.control.vision import find_post
from khepera.tick import Senses

_SHARP = 0.65  # of the calibrated sharpness
_WIDE = 0.08  # width over distance, from which blur leaves a post's own contrast alone
_FAR_MM = 170.0  # from here a stick in a corner is a landmark
_SWING_MM = 95.0  # from the centre: within this, the raised arm or its ball may catch on the stick in a turn
_PLAIN_DEG = 9.0  # within this of straight ahead, the stick cannot be missed
_FORGOTTEN_MM = 1000.0  # of either wheel's travel since the last glimpse


@dataclass
class Stick:
    """From the robot's centre, in the robot's frame."""

    forward_mm: float = 0
    left_mm: float = 0
    glimpsed: bool = False  # in the last image
    missed: int = 0  # images in a row that should have shown it
    unseen_mm: float = _FORGOTTEN_MM
    travel_mm: float = 0  # the odometry that has been allowed for
    heading_deg: float = 0


def look(stick: Stick, senses: Senses, least_contrast: float) -> None:
    """Take in a fresh image. It is older than this tick's counters, so call this before `reckon`."""
    known, post = senses.calibration, find_post(senses.image)
    again = stick.glimpsed
    stick.glimpsed = post.contrast > least_contrast and post.sharpness > _SHARP * known.stick_sharpness
    if not stick.glimpsed:
        _miss(stick)
        return
    contrast = (
        post.contrast if post.shade > _WIDE * post.contrast else max(post.contrast, known.stick_contrast)
    )
    from_lens_mm = known.stick_diameter_mm * contrast / post.shade
    forward_mm = from_lens_mm - known.lens_back_mm + senses.radius_mm
    stick.forward_mm = (forward_mm + stick.forward_mm) / 2 if again else forward_mm
    from_lens_mm += stick.forward_mm - forward_mm
    stick.left_mm = known.lens_left_mm + (post.slope + known.lens_slope) * from_lens_mm
    stick.unseen_mm, stick.missed = 0.0, 0
    if again and stick.forward_mm > _FAR_MM:
        sight_post(senses.tether, stick.heading_deg + bearing_deg(stick))


def _miss(stick: Stick) -> None:
    """What should be in plain view and is not has been misplaced."""
    stick.missed = stick.missed + 1 if abs(bearing_deg(stick)) < _PLAIN_DEG and not is_close(stick) else 0
    if stick.missed > 1:
        stick.unseen_mm = _FORGOTTEN_MM


def reckon(stick: Stick, senses: Senses) -> None:
    """Allow for this tick's travel."""
    turn = math.radians(senses.heading_deg - stick.heading_deg)
    forward_mm, left_mm = stick.forward_mm - (senses.travel_mm - stick.travel_mm), stick.left_mm
    if turn != 0:
        cos, sin = math.cos(turn), math.sin(turn)
        forward_mm, left_mm = forward_mm * cos + left_mm * sin, left_mm * cos - forward_mm * sin
    if senses.arm_down and senses.forward_mm_s > 0 and senses.jaws_closing:  # pushing into a corner
        forward_mm = stick.forward_mm
    stick.forward_mm, stick.left_mm = forward_mm, left_mm
    stick.travel_mm, stick.heading_deg = senses.travel_mm, senses.heading_deg
    stick.unseen_mm += senses.turned_mm
    senses.tether.hemmed = is_close(stick)


def is_known(stick: Stick) -> bool:
    return stick.unseen_mm < _FORGOTTEN_MM


def is_close(stick: Stick) -> bool:
    return is_known(stick) and stick.forward_mm**2 + stick.left_mm**2 < _SWING_MM**2


def turn_away_deg(stick: Stick, wanted_deg: float) -> float:
    """The turn that is wanted, or one the other way if that would swing the arm into the stick."""
    if not is_close(stick):
        return wanted_deg
    to_stick_deg = (math.copysign(1.0, wanted_deg) * bearing_deg(stick)) % 360
    if to_stick_deg > abs(wanted_deg) + 45:
        return wanted_deg
    return -math.copysign(min(abs(wanted_deg), 315 - to_stick_deg), wanted_deg)


def bearing_deg(stick: Stick) -> float:
    return math.degrees(math.atan2(stick.left_mm, stick.forward_mm))


def distance_mm(stick: Stick) -> float:
    return math.sqrt(stick.forward_mm**2 + stick.left_mm**2)


def gap_mm(stick: Stick, senses: Senses) -> float:
    """Between the body and the stick."""
    return distance_mm(stick) - senses.radius_mm - senses.stick_diameter_mm / 2


def is_in_the_way(stick: Stick, senses: Senses, within_mm: float) -> bool:
    """Whether driving on that far would run the robot or its arm into it."""
    ahead = stick.forward_mm > 0 and abs(stick.left_mm) < 40 + senses.stick_diameter_mm / 2
    return ahead and is_known(stick) and gap_mm(stick, senses) < within_mm
