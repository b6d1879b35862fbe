"""A trial's frames as a GIF: the arena, and beside it what the robot senses and what it is doing."""

import bisect
import io
import math
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from khepera.units import MAX_READING, PIXELS, SENSORS
from khepera_lab.view.films import Film
from khepera_lab.view.frames import Frame
from sim.drawing import BALL, BEAM, FLOOR, INK, LAMP, PATH, ROBOT, SIZE_PX, WALL, WHITE, ZONE, paint

PICTURE_MS = 80
LAST_PICTURE_MS = 2000
MAX_PICTURES = 600  # a longer trial plays faster, which bounds the time, the memory and the file
GREYS = 32
FAINT, FEATURE, WEDGE = "#6b6e73", "#007a59", "#e0ede4"

MARGIN_PX, PANEL_PX, GAP_PX = 16, 256, 8
LISTS_TOP_PX, LISTS_PX, ROW_PX = 84, 168, 26
BARS_TOP_PX, BARS_PX = 278, 44
CAMERA_TOP_PX, CAMERA_PX = 356, 30


def animate(frames: Film, speed: float) -> bytes:
    """At `speed` times real time, or faster if the trial is long."""
    times_s = [frame.seconds for frame in frames]
    step_s = max(speed * PICTURE_MS / 1000, times_s[-1] / (MAX_PICTURES - 1))
    shown = [bisect.bisect_left(times_s, n * step_s) for n in range(math.ceil(times_s[-1] / step_s))]
    shown.append(len(frames) - 1)
    screen = _Screen(frames, step_s * 1000 / PICTURE_MS)
    palette = _palette()
    pictures = (screen.picture(index).quantize(palette=palette, dither=Image.Dither.NONE) for index in shown)
    durations_ms = [PICTURE_MS] * (len(shown) - 1) + [LAST_PICTURE_MS]
    gif = io.BytesIO()
    next(pictures).save(gif, "GIF", save_all=True, append_images=pictures, duration=durations_ms, loop=0)
    return gif.getvalue()


def _palette() -> Image.Image:
    """Greys for the camera, and each colour's blends with its backgrounds for the edges.

    With one palette for all pictures, what stands still takes no room in the file.
    """
    pairs = [(colour, FLOOR) for colour in (ROBOT, PATH, BALL, BEAM, LAMP, INK)]
    pairs += [
        (WHITE, ROBOT),
        (WHITE, FEATURE),
        (INK, ROBOT),
        (BALL, ROBOT),
        (WEDGE, WEDGE),
        (ZONE, FLOOR),
        (WALL, WALL),
    ]
    blends = [np.linspace(ImageColor.getrgb(one), ImageColor.getrgb(other), 5) for one, other in pairs]
    colours = np.vstack([*blends, np.linspace([0] * 3, [255] * 3, GREYS)]).round().astype(np.uint8)
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.unique(colours, axis=0).tobytes())
    return palette


class _Screen:
    def __init__(self, film: Film, speed: float) -> None:
        self._film, self._path, self._speed = film, film.path, speed
        self._row_px = min(ROW_PX, LISTS_PX / max(len(film.task.features), len(film.task.macros)))
        self._font = ImageFont.load_default(13)
        self._row_font_px = min(14, self._row_px * 0.8)
        self._row_font = ImageFont.load_default(self._row_font_px)
        self._title = _fitted(film.title, self._row_font.getlength)

    def picture(self, index: int) -> Image.Image:
        frame = self._film[index]
        backdrop, shapes = self._film.scene(frame)
        assert backdrop, "a traced frame has a place"
        arena = paint(backdrop, shapes, self._path[: index + 1 : len(self._path) // 1000 + 1])
        width, height = arena.size
        picture = Image.new("RGB", (width + PANEL_PX + 2 * MARGIN_PX, SIZE_PX), WHITE)
        picture.paste(arena, (0, (SIZE_PX - height) // 2))
        picture.paste(self._panel(frame), (width + MARGIN_PX, 0))
        return picture

    def _panel(self, frame: Frame) -> Image.Image:
        panel = Image.new("RGB", (PANEL_PX, SIZE_PX), WHITE)
        pen, middle = ImageDraw.Draw(panel), (PANEL_PX + GAP_PX) // 2
        pen.text((0, 12), self._title, INK, self._row_font)
        for x, y, text in [
            (0, 32, f"decision {frame.decision}"),
            (middle, 32, f"{frame.seconds:.0f} s, at {self._speed:.3g}x speed"),
            (0, LISTS_TOP_PX - 20, "state"),
            (middle, LISTS_TOP_PX - 20, "macro"),
            (0, BARS_TOP_PX - 20, "proximity, from the left side"),
        ]:
            pen.text((x, y), text, FAINT, self._font)
        self._list(pen, 0, self._film.lamps(frame), FEATURE)
        self._list(pen, middle, [(name, name == frame.macro) for name in self._film.task.macros], ROBOT)
        _bars(pen, frame.proximity)
        if frame.image:
            pen.text((0, CAMERA_TOP_PX - 20), "camera", FAINT, self._font)
            line = Image.frombytes("L", (PIXELS, 1), bytes(frame.image))
            panel.paste(line.resize((PANEL_PX, CAMERA_PX), Image.Resampling.NEAREST), (0, CAMERA_TOP_PX))
        return panel

    def _list(self, pen: ImageDraw.ImageDraw, x: int, lamps: list[tuple[str, bool]], hue: str) -> None:
        for row, (name, lit) in enumerate(lamps):
            top, height = LISTS_TOP_PX + row * self._row_px, self._row_px * 0.85
            back, fore = (hue, WHITE) if lit else (FLOOR, FAINT)
            pen.rectangle((x, top, x + (PANEL_PX - GAP_PX) // 2, top + height), back)
            pen.text((x + GAP_PX, top + height / 2), name, fore, self._font_for(name), anchor="lm")

    def _font_for(self, name: str) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
        """Smaller for a long name, or "below 35" would be cut to "below 3"."""
        share = ((PANEL_PX - GAP_PX) // 2 - 2 * GAP_PX) / self._row_font.getlength(name)
        return self._row_font if share >= 1 else ImageFont.load_default(max(self._row_font_px * share, 6))


def _fitted(title: str, width_px: Callable[[str], float]) -> str:
    """Cut in the middle, so that a long label does not push the run and the trial out of the panel."""
    shorter = (f"{title[:kept]}...{title[-kept:]}" for kept in range(len(title) // 2, 0, -1))
    return next(text for text in (title, *shorter) if width_px(text) <= PANEL_PX)


def _bars(pen: ImageDraw.ImageDraw, readings: Sequence[int]) -> None:
    pitch, bottom = (PANEL_PX + GAP_PX) / SENSORS, BARS_TOP_PX + BARS_PX
    for sensor, reading in enumerate(readings):
        left, right = sensor * pitch, (sensor + 1) * pitch - GAP_PX
        pen.rectangle((left, BARS_TOP_PX, right, bottom), FLOOR)
        pen.rectangle((left, bottom - BARS_PX * reading / MAX_READING, right, bottom), BEAM)
