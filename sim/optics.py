"""What every engine assumes of the robot's light sensors."""

import math

REFRESH_NS = 20_000_000  # of the proximity sensors (KiKS, citing the manual)
DARK, BRIGHT = 475.0, 50.0  # ambient readings: K-Team's manual has 450 for darkness, others 500
LAMP_FALLOFF_MM = 150.0  # along the floor, to where a lamp gives half its light

BLACK, WHITE = 50.0, 245.0  # the camera's grey levels (KiKS)
FOCUS_MM = (50.0, 500.0)  # K213 manual
_WHITE_LEVEL, _BLACK_LEVEL = 100, 2600  # of its light meter (KiKS)


def ambient_level(light: float) -> float:
    """What an infrared sensor reads with its emitter off. A near lamp gives a light of its power."""
    return BRIGHT + (DARK - BRIGHT) * math.exp(-3 * light)


def camera_gain(brightness: float) -> float:
    """Grey levels from black to white. The iris follows a light meter, which sees this mean brightness."""
    return (WHITE - BLACK) / (0.25 + 0.75 * brightness)


def light_level(brightness: float) -> int:
    """What the camera's light meter reads of a scene whose mean brightness is from 0 to 1."""
    return round(_BLACK_LEVEL + (_WHITE_LEVEL - _BLACK_LEVEL) * brightness)
