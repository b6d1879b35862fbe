"""The arena from above. Drawing takes no reading, so it changes nothing that happens next."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from khepera.models import CAMERA_FORWARD_MM
from khepera.units import FIELD_OF_VIEW_DEG
from sim.arena import Arena
from sim.body import FINGER_THICKNESS_MM, Body
from sim.engine import Engine, Truth

SIZE_PX = 400  # of the arena's longer side, walls included
OVERSAMPLING = 3  # Pillow does not smooth edges

# The hues are Okabe and Ito's, which colour-blind readers can tell apart.
FLOOR, WALL, INK, WHITE = "#f7f5f0", "#c3c0b8", "#26282b", "#ffffff"
ROBOT, PATH, BALL, LAMP = "#0072b2", "#8fc1e3", "#e69f00", "#f0e442"
BEAM, VIEW, ZONE = "#d55e00", "#e4efe6", "#009e73"
BEAM_MM = 45.0  # the length of a saturated sensor's mark
ARROW = (0.55, 0), (-0.6, 0.32), (-0.35, 0), (-0.6, -0.32)  # on the robot, in radii

Point = tuple[float, float]


def draw(world: Engine) -> np.ndarray:
    """Rows × columns × RGB."""
    return np.array(Painter(world.arena, world.body).picture(world.truth(), reach_mm(world)))


def reach_mm(world: Engine) -> float:
    """How far ahead of the robot's centre its fingers end."""
    return world.body.reach_mm(world.truth().arm)


class Painter:
    """Draws in the arena's millimetres, with y upwards."""

    def __init__(self, arena: Arena, body: Body, size_px: int = SIZE_PX) -> None:
        self._arena, self._body = arena, body
        longer_mm = max(arena.width_mm, arena.height_mm)
        self._border_mm = longer_mm / 60
        scale = size_px / (longer_mm + 2 * self._border_mm)
        width, height = (
            round((mm + 2 * self._border_mm) * scale) for mm in (arena.width_mm, arena.height_mm)
        )
        self.size, self._scale = (width, height), scale * OVERSAMPLING
        self._image = Image.new("RGB", (width * OVERSAMPLING, height * OVERSAMPLING))
        self._pen = ImageDraw.Draw(self._image)

    def picture(
        self, truth: Truth, reach_mm: float, path: Sequence[Point] = (), proximity: Sequence[int] = ()
    ) -> Image.Image:
        self._image.paste(FLOOR, (0, 0, *self._image.size))
        self._field_of_view(truth)
        self._zones()
        if path:  # some versions of Pillow refuse an empty line
            self._line(path, 3, PATH)
        self._beams(truth, proximity)
        self._fixtures()
        self._robot(truth, reach_mm)
        for ball in truth.balls:
            self._disc(ball, self._arena.ball_diameter_mm / 2, BALL)
        return self._image.reduce(OVERSAMPLING)

    def _zones(self) -> None:
        for zone in self._arena.zones:
            (left, right), (low, high) = sorted((zone.x1_mm, zone.x2_mm)), sorted((zone.y1_mm, zone.y2_mm))
            corners = self._pixel((left, high)), self._pixel((right, low))
            self._pen.rectangle(corners, outline=ZONE, width=OVERSAMPLING)
            self._pen.text(self._pixel((left + 6, high - 4)), zone.name, ZONE, font_size=11 * OVERSAMPLING)

    def _fixtures(self) -> None:
        arena = self._arena
        frame = (0, 0, *self._image.size)
        self._pen.rectangle(frame, outline=WALL, width=round(self._border_mm * self._scale))
        for wall in arena.walls:
            self._line([(wall.x1_mm, wall.y1_mm), (wall.x2_mm, wall.y2_mm)], 4, WALL)
        for solid in arena.solids:
            self._pen.polygon([self._pixel(corner) for corner in solid.corners_mm], WALL)
        discs = [(12.0, (at.x_mm, at.y_mm), LAMP) for at in arena.lights if arena.holds(at.x_mm, at.y_mm)]
        for post in arena.posts:
            grey = round(25 + 170 * post.brightness)
            discs.append((post.diameter_mm / 2, (post.x_mm, post.y_mm), f"rgb({grey},{grey},{grey})"))
        for radius_mm, centre, colour in sorted(discs, reverse=True):  # so that none hides another
            self._disc(centre, radius_mm, colour)

    def _field_of_view(self, truth: Truth) -> None:
        far_mm = self._arena.width_mm + self._arena.height_mm
        half_mm = far_mm * math.tan(math.radians(FIELD_OF_VIEW_DEG / 2))
        corners = (CAMERA_FORWARD_MM, 0), *((CAMERA_FORWARD_MM + far_mm, side * half_mm) for side in (1, -1))
        self._pen.polygon([self._pixel(_ahead(truth, *corner)) for corner in corners], VIEW)

    def _beams(self, truth: Truth, proximity: Sequence[int]) -> None:
        model, body = self._body.infrared, self._body
        for sensor, reading in enumerate(proximity):
            signal = (reading - body.offsets[sensor]) / (model.top - body.offsets[sensor])
            if signal > 0.02:  # anything less is noise
                (forward, left), angle = model.positions_mm[sensor], math.radians(body.headings_deg[sensor])
                length = BEAM_MM * math.sqrt(signal)
                tip = forward + length * math.cos(angle), left + length * math.sin(angle)
                self._line([_ahead(truth, forward, left), _ahead(truth, *tip)], 5, BEAM)

    def _robot(self, truth: Truth, reach_mm: float) -> None:
        radius = self._body.infrared.radius_mm
        self._disc((truth.x_mm, truth.y_mm), radius, ROBOT)
        nose = [(forward * radius, left * radius) for forward, left in ARROW]
        self._pen.polygon([self._pixel(_ahead(truth, *corner)) for corner in nose], WHITE)
        if not reach_mm:
            return
        side = truth.jaw_mm / 2 + FINGER_THICKNESS_MM / 2
        elbow = max(reach_mm - 45, -0.2 * radius)
        fingers = (reach_mm, side), (elbow, side), (elbow, -side), (reach_mm, -side)
        self._line([_ahead(truth, *corner) for corner in fingers], FINGER_THICKNESS_MM, INK)

    def _disc(self, centre: Point, radius_mm: float, colour: str) -> None:
        self._pen.circle(self._pixel(centre), radius_mm * self._scale, colour)

    def _line(self, points: Sequence[Point], width_mm: float, colour: str) -> None:
        width = max(round(width_mm * self._scale), OVERSAMPLING)
        self._pen.line([self._pixel(point) for point in points], colour, width)

    def _pixel(self, point: Point) -> Point:
        x_mm, y_mm = point[0], self._arena.height_mm - point[1]
        return (x_mm + self._border_mm) * self._scale, (y_mm + self._border_mm) * self._scale


def _ahead(truth: Truth, forward: float, left: float) -> Point:
    place = complex(truth.x_mm, truth.y_mm) + complex(forward, left) * 1j ** (truth.heading_deg / 90)
    return place.real, place.imag
