"""How twisted the cable is, and how far that count can be trusted.

The wheels alone lose count: a mismatch of 0.1% is a whole turn every 170 m, and a blocked turn is counted in
full. Two kinds of landmark hold the count. Square walls tell the heading but for quarter turns. A post in a
corner lies in much the same direction from everywhere that is far from it, which tells the quarter.
"""

import math
from dataclasses import dataclass, field

import numpy as np

UNWIND_DEG = 1.5 * 360  # a greater twist is unwound between trials,
UNWIND_AT_ONCE_DEG = 2.25 * 360  # and this one at the next decision
MAX_DOUBT_DEG = 1.25 * 360  # with more, the true twist might pass four turns, so somebody must look

_PULL = 0.2  # the share of its disagreement that one sighting corrects
_AGREED = 0.35  # sightings of round walls, or of a post in mid-arena, agree by 0 on average
_BEARINGS_DEG = (85.0, 45.0, 10.0, -10.0, -45.0, -85.0)  # of a wall that each forward sensor sees best


@dataclass
class Landmark:
    """Something that lies in one direction, or in one of several that are `period_deg` apart."""

    period_deg: float
    apart_mm: float  # sightings from one place are one sighting
    direction_deg: float = 0  # the twist at which the robot faces it
    sightings: int = 0
    agreement: float = 0  # of the sightings of late, from -1 to 1
    unseen_mm: float = math.inf
    doubt_deg: float = 0  # how far the count may have drifted since the last sighting
    lost_deg: float = 0  # and before, beyond what sightings could make good


@dataclass
class Tether:
    """The twist is the heading by the wheels, less `drift_deg`."""

    drift_deg: float = 0
    walls: Landmark = field(default_factory=lambda: Landmark(90.0, 100.0))
    post: Landmark = field(default_factory=lambda: Landmark(360.0, 150.0))


def wear(tether: Tether, travel_mm: float, doubt_deg: float) -> None:
    """Allow for some travel, and for how far it may have put the count out."""
    for landmark in (tether.walls, tether.post):
        landmark.unseen_mm += abs(travel_mm)
        landmark.doubt_deg += doubt_deg


def sight(tether: Tether, landmark: Landmark, heading_deg: float) -> None:
    """The robot would face the landmark at this `Senses.heading_deg`."""
    if landmark.unseen_mm < landmark.apart_mm:
        return
    period_deg, twist_deg = landmark.period_deg, heading_deg - tether.drift_deg
    error_deg = (twist_deg - landmark.direction_deg + period_deg / 2) % period_deg - period_deg / 2
    landmark.sightings, landmark.unseen_mm = landmark.sightings + 1, 0.0
    if landmark.sightings > 1:
        agreement = math.cos(2 * math.pi * error_deg / period_deg)
        landmark.agreement += (agreement - landmark.agreement) / min(landmark.sightings + 1, 30)
    if landmark.agreement > _AGREED:
        tether.drift_deg += _PULL * error_deg
        landmark.doubt_deg = max(landmark.doubt_deg - period_deg / 4, 0.0)
    else:
        landmark.direction_deg += max(_PULL, 1 / landmark.sightings) * error_deg
    landmark.lost_deg, landmark.doubt_deg = landmark.lost_deg + landmark.doubt_deg, 0.0


def sight_wall(tether: Tether, gaps_mm: np.ndarray, sight_mm: float, heading_deg: float) -> None:
    """Take what is nearest for a wall. Other things lie in all directions alike, so they do no harm."""
    nearest = gaps_mm[:6].argmin()
    if tether.walls.unseen_mm < tether.walls.apart_mm or gaps_mm[nearest] > min(sight_mm, 45.0) - 3:
        return
    total = weighted = 0.0
    for sensor in range(max(nearest - 1, 0), min(nearest + 2, 6)):
        weight = max(1 / gaps_mm[sensor] - 1 / (sight_mm + 15), 0.0) ** 2
        total, weighted = total + weight, weighted + weight * _BEARINGS_DEG[sensor]
    sight(tether, tether.walls, heading_deg + weighted / total)


def squared_deg(tether: Tether, heading_deg: float) -> float:
    """The nearest heading that is square to the walls, if that is near and they have been seen to be square."""
    error_deg = (heading_deg - tether.drift_deg - tether.walls.direction_deg + 45) % 90 - 45
    return heading_deg - error_deg * (tether.walls.agreement > _AGREED and abs(error_deg) < 25)


def doubt_deg(tether: Tether) -> float:
    """How far the count may be from the true twist, by the landmark that holds it best."""
    return min(each.doubt_deg + each.lost_deg for each in (tether.walls, tether.post))


def start_afresh(tether: Tether, heading_deg: float) -> None:
    """Somebody has untwisted the cable by hand."""
    tether.drift_deg = heading_deg
    for landmark in (tether.walls, tether.post):
        landmark.sightings, landmark.agreement, landmark.doubt_deg, landmark.lost_deg = 0, 0.0, 0.0, 0.0
