"""What every engine assumes of the robot's light sensors."""

REFRESH_NS = 20_000_000  # of the proximity sensors (KiKS, citing the manual)
DARK, BRIGHT = 475.0, 50.0  # ambient readings: K-Team's manual has 450 for darkness, others 500
LAMP_FALLOFF_MM = 150.0  # along the floor, to where a lamp gives half its light

BLACK, WHITE = 50.0, 245.0  # the camera's grey levels (KiKS)
FOCUS_MM = (50.0, 500.0)  # K213 manual
_WHITE_LEVEL, _BLACK_LEVEL = 100, 2600  # of its light meter (KiKS)


def light_level(brightness: float) -> int:
    """What the camera's light meter reads of a scene whose mean brightness is from 0 to 1."""
    return round(_BLACK_LEVEL + (_WHITE_LEVEL - _BLACK_LEVEL) * brightness)
