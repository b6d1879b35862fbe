"""How twisted the cable is, and how far that count can be trusted.

The wheels alone lose count: a mismatch of 0.1% is a whole turn every 170 m, and a blocked turn is counted in
full. Two kinds of landmark hold the count. Square walls tell the heading but for quarter turns. A post in a
corner lies in much the same direction from everywhere that is far from it, which tells the quarter.
"""

import math
from dataclasses import dataclass, field

import numpy as np

UNWIND_DEG = 1.1 * 360  # a greater twist is unwound at the next decision at which there is room,
UNWIND_ANYWHERE_DEG = 2 * 360.0  # and this one even if there is none. A decision may add another turn
MAX_DOUBT_DEG = 360.0  # with more, the true twist might pass four turns, so somebody must look
URGENT_DOUBT_DEG = 540.0  # and that cannot wait for the end of a trial
UNTWIST = "The robot has lost count of its cable's twist. Untwist the cable by turning the robot."

_PULL = 0.2  # the share of its disagreement that one sighting corrects
_AGREED = 0.2  # sightings of round walls, or of a post in mid-arena, agree by 0 on average
_REMEMBERED = 50  # sightings
_HELD = 0.45  # of a landmark's period: after a greater drift, a sighting cannot tell which way it went
_SURPRISE_DEG = 70.0  # a post that is this far from where it should be confirms a suspected slip,
_SLIP_DEG = 270.0  # which may have been of whole turns more
_BEARINGS_DEG = (85.0, 45.0, 10.0, -10.0, -45.0, -85.0)  # of a wall that each forward sensor sees best


@dataclass
class Landmark:
    """Something that lies in one direction, or in one of several that are `period_deg` apart."""

    period_deg: float
    apart_mm: float  # sightings from one place are one sighting
    direction_deg: float = 0  # the true heading at which the robot faces it
    drift_deg: float = 0  # by how much its sightings have corrected the heading
    sightings: int = 0
    agreement: float = 0.5  # of the sightings of late, from -1 to 1
    unseen_mm: float = math.inf
    doubt_deg: float = 0  # how far the count may have drifted since the last sighting


@dataclass
class Tether:
    """The walls correct the heading by the wheels, and the post corrects that."""

    origin_deg: float = 0  # the corrected heading at which the cable has no twist
    hemmed: bool = False  # whether the task knows of something unseen that a turning robot would catch on
    suspect: bool = False  # whether it may have been turning unawares since it last saw the post
    lost_deg: float = 0  # the doubt that no sighting can make good
    walls: Landmark = field(default_factory=lambda: Landmark(90.0, 100.0))
    post: Landmark = field(default_factory=lambda: Landmark(360.0, 150.0))


def twist_deg(tether: Tether, heading_deg: float) -> float:
    """From `Senses.heading_deg`, positive to the left."""
    return heading_deg - tether.walls.drift_deg - tether.post.drift_deg - tether.origin_deg


def doubt_deg(tether: Tether) -> float:
    """How far the count may be from the true twist."""
    return tether.lost_deg + tether.post.doubt_deg


def set_twist(tether: Tether, heading_deg: float, true_deg: float) -> None:
    """Somebody knows better."""
    tether.origin_deg += twist_deg(tether, heading_deg) - true_deg
    tether.lost_deg = tether.post.doubt_deg = tether.walls.doubt_deg = 0.0


def wear(tether: Tether, travel_mm: float, doubt_deg: float) -> None:
    """Allow for some travel, and for how far it may have put the count out."""
    for landmark in (tether.walls, tether.post):
        landmark.unseen_mm += abs(travel_mm)
        landmark.doubt_deg += doubt_deg


def sight_post(tether: Tether, heading_deg: float) -> None:
    """The robot would face a far post at this `Senses.heading_deg`."""
    post = tether.post
    surprise_deg = abs(_error_deg(post, heading_deg - tether.walls.drift_deg))
    if post.unseen_mm >= post.apart_mm and _sight(post, heading_deg - tether.walls.drift_deg):
        if tether.suspect and surprise_deg > _SURPRISE_DEG:
            tether.lost_deg = math.hypot(tether.lost_deg, _SLIP_DEG)
        tether.suspect = False
        if post.doubt_deg > _HELD * post.period_deg:  # such slips go either way, so they add up slowly
            tether.lost_deg = math.hypot(tether.lost_deg, post.doubt_deg - _HELD * post.period_deg)
        post.doubt_deg = tether.walls.doubt_deg = 0.0


def sight_wall(tether: Tether, gaps_mm: np.ndarray, sight_mm: float, heading_deg: float) -> None:
    """Take what is nearest for a wall. Other things lie in all directions alike, so they do no harm."""
    nearest = int(gaps_mm[:6].argmin())
    if tether.walls.unseen_mm < tether.walls.apart_mm or gaps_mm[nearest] > min(sight_mm, 45.0) - 3:
        return
    total = weighted = 0.0
    for sensor in range(max(nearest - 1, 0), min(nearest + 2, 6)):
        weight = max(1 / gaps_mm[sensor] - 1 / (sight_mm + 15), 0.0) ** 2
        total, weighted = total + weight, weighted + weight * _BEARINGS_DEG[sensor]
    if _sight(tether.walls, heading_deg + weighted / total):
        tether.post.doubt_deg -= min(tether.walls.doubt_deg, _HELD * tether.walls.period_deg)
    tether.walls.doubt_deg = 0.0


def squared_deg(tether: Tether, heading_deg: float) -> float:
    """The nearest heading that is square to the walls, if that is near and they are known to be square."""
    walls = tether.walls
    error_deg = _error_deg(walls, heading_deg)
    return heading_deg - error_deg * (
        walls.sightings > 10 and walls.agreement > _AGREED and abs(error_deg) < 25
    )


def _sight(landmark: Landmark, heading_deg: float) -> bool:
    """Whether its sightings agree well enough to correct the count."""
    error_deg, landmark.unseen_mm = _error_deg(landmark, heading_deg), 0.0
    landmark.sightings += 1
    if landmark.sightings > 1:
        agreement = math.cos(2 * math.pi * error_deg / landmark.period_deg)
        landmark.agreement += (agreement - landmark.agreement) / min(landmark.sightings + 10, _REMEMBERED)
    if landmark.agreement > _AGREED and landmark.sightings > 3:
        landmark.drift_deg += _PULL * error_deg
        return True
    landmark.direction_deg += max(_PULL, 1 / landmark.sightings) * error_deg
    return False


def _error_deg(landmark: Landmark, heading_deg: float) -> float:
    half_deg = landmark.period_deg / 2
    return (
        heading_deg - landmark.drift_deg - landmark.direction_deg + half_deg
    ) % landmark.period_deg - half_deg
