"""A robot's readings, drawn in a terminal."""

from collections.abc import Sequence

from rich.text import Text

from khepera import units

_BAR_WIDTH = 32
_SHADES = " ░▒▓█"


def proximity_bars(readings: Sequence[int]) -> Text:
    lines = (
        f"{name:>14} {reading:4} {'█' * round(_BAR_WIDTH * reading / units.MAX_READING)}"
        for name, reading in zip(units.SENSOR_NAMES, readings, strict=True)
    )
    return Text("\n".join(lines))


def camera_line(pixels: Sequence[int]) -> Text:
    """64 characters, however many pixels were read. The shading carries it where there is no colour."""
    line = Text()
    for pixel in pixels:
        grey = f"rgb({pixel},{pixel},{pixel})"
        line.append(_SHADES[pixel * len(_SHADES) // 256] * (units.PIXELS // len(pixels)), f"{grey} on {grey}")
    return line
