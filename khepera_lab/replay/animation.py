"""A trial's frames as a GIF: the arena, and beside it what the robot senses and what it is doing."""

import bisect
import io
import math
from collections.abc import Callable, Container, Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from khepera.units import MAX_READING, PIXELS, SENSORS
from khepera_lab.records.contents import TaskTable
from khepera_lab.replay.tracing import Frame
from sim.arena import Arena
from sim.drawing import BALL, BEAM, FLOOR, INK, LAMP, PATH, ROBOT, SIZE_PX, VIEW, WALL, WHITE, Painter

PICTURE_MS = 80
LAST_PICTURE_MS = 2000
MAX_PICTURES = 600  # a longer trial plays faster, which bounds the time, the memory and the file
GREYS = 32
FAINT, FEATURE = "#6b6e73", "#007a59"

MARGIN_PX, PANEL_PX, GAP_PX = 16, 256, 8
LISTS_TOP_PX, LISTS_PX, ROW_PX = 84, 168, 26
BARS_TOP_PX, BARS_PX = 278, 44
CAMERA_TOP_PX, CAMERA_PX = 356, 30


def animate(frames: Sequence[Frame], arena: Arena, task: TaskTable, title: str, speed: float) -> bytes:
    """At `speed` times real time, or faster if the trial is long."""
    times_s = [frame.seconds for frame in frames]
    step_s = max(speed * PICTURE_MS / 1000, times_s[-1] / (MAX_PICTURES - 1))
    shown = [bisect.bisect_left(times_s, n * step_s) for n in range(math.ceil(times_s[-1] / step_s))]
    shown.append(len(frames) - 1)
    screen = _Screen(frames, arena, task, title, step_s * 1000 / PICTURE_MS)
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
    pairs += [(WHITE, ROBOT), (WHITE, FEATURE), (INK, ROBOT), (BALL, ROBOT), (VIEW, VIEW), (WALL, WALL)]
    blends = [np.linspace(ImageColor.getrgb(one), ImageColor.getrgb(other), 5) for one, other in pairs]
    colours = np.vstack([*blends, np.linspace([0] * 3, [255] * 3, GREYS)]).round().astype(np.uint8)
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.unique(colours, axis=0).tobytes())
    return palette


class _Screen:
    def __init__(
        self, frames: Sequence[Frame], arena: Arena, task: TaskTable, title: str, speed: float
    ) -> None:
        self._frames, self._task, self._speed = frames, task, speed
        self._painter = Painter(arena, frames[0].body)
        self._path = [(frame.truth.x_mm, frame.truth.y_mm) for frame in frames]
        self._row_px = min(ROW_PX, LISTS_PX / max(len(task.features), len(task.macros)))
        self._font = ImageFont.load_default(13)
        self._row_font = ImageFont.load_default(min(14, self._row_px * 0.8))
        self._title = _fitted(title, self._row_font.getlength)

    def picture(self, index: int) -> Image.Image:
        frame, (width, height) = self._frames[index], self._painter.size
        path = self._path[: index + 1 : len(self._path) // 3000 + 1]
        picture = Image.new("RGB", (width + PANEL_PX + 2 * MARGIN_PX, SIZE_PX), WHITE)
        picture.paste(
            self._painter.picture(frame.truth, frame.reach_mm, path, frame.proximity),
            (0, (SIZE_PX - height) // 2),
        )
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
            (0, CAMERA_TOP_PX - 20, "camera"),
        ]:
            pen.text((x, y), text, FAINT, self._font)
        self._list(pen, 0, self._task.features, frame.features, FEATURE)
        self._list(pen, middle, self._task.macros, [frame.macro], ROBOT)
        _bars(pen, frame.proximity)
        line = Image.frombytes("L", (PIXELS, 1), bytes(frame.image))
        panel.paste(line.resize((PANEL_PX, CAMERA_PX), Image.Resampling.NEAREST), (0, CAMERA_TOP_PX))
        return panel

    def _list(
        self, pen: ImageDraw.ImageDraw, x: int, names: list[str], lit: Container[str], hue: str
    ) -> None:
        for row, name in enumerate(names):
            top, height = LISTS_TOP_PX + row * self._row_px, self._row_px * 0.85
            back, fore = (hue, WHITE) if name in lit else (FLOOR, FAINT)
            pen.rectangle((x, top, x + (PANEL_PX - GAP_PX) // 2, top + height), back)
            pen.text((x + GAP_PX, top + height / 2), name, fore, self._row_font, anchor="lm")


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
