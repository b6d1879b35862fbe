"""The arena from above, as plain shapes, which a browser or `paint` turns into a picture.

Lengths are the arena's millimetres, with y upwards. Drawing takes no reading, so it changes nothing.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from khepera.odometry import Pose
from khepera.units import FIELD_OF_VIEW_DEG
from sim.arena import Arena
from sim.body import ARM_WIDTH_MM, FINGER_THICKNESS_MM, PIVOT_FORWARD_MM, Body
from sim.engine import Engine, Truth

SIZE_PX = 400  # of the picture's longer side
OVERSAMPLING = 3  # Pillow does not smooth edges

# The hues are Okabe and Ito's, which colour-blind readers can tell apart.
FLOOR, WALL, INK, WHITE = "#f7f5f0", "#c3c0b8", "#26282b", "#ffffff"
ROBOT, PATH, BALL, LAMP = "#0072b2", "#8fc1e3", "#e69f00", "#f0e442"
BEAM, ZONE, VIEW = "#d55e00", "#009e73", "#009e7318"
BEAM_MM = 45.0  # the length of a saturated sensor's mark
ARROW = (0.55, 0), (-0.6, 0.32), (-0.35, 0), (-0.6, -0.32)  # on the robot, in radii
AROUND_MM, GRID_MM = 400, 100  # where there is no arena to show

type Point = tuple[float, float]


class Shape(NamedTuple):
    """A line with round ends, and so a disc if it has one point. With no width, a solid or a label."""

    colour: str
    points: Sequence[Point]
    width_mm: float = 0.0
    name: str = ""  # the text of a label, or what can be picked up here: "robot" or a ball's number


class Backdrop(NamedTuple):
    """What stands still."""

    box_mm: tuple[float, float, float, float]  # left, bottom, width, height
    shapes: list[Shape]


def draw(world: Engine) -> np.ndarray:
    """The arena from above, as an array of rows × columns × RGB."""
    return np.array(paint(backdrop(world.arena), scene(world.arena, world.body, world.truth())))


def backdrop(arena: Arena) -> Backdrop:
    """The walls, zones, posts and lamps."""
    width, height = arena.width_mm, arena.height_mm
    edge = max(width, height) / 60
    shapes = [Shape(WALL, rectangle(-edge, -edge, width + edge, height + edge), 2 * edge)]
    for zone in arena.zones:
        corner = min(zone.x1_mm, zone.x2_mm) + edge / 2, max(zone.y1_mm, zone.y2_mm) - 2.5 * edge
        shapes.append(Shape(ZONE, rectangle(zone.x1_mm, zone.y1_mm, zone.x2_mm, zone.y2_mm), edge / 8))
        shapes.append(Shape(ZONE, [corner], name=zone.name))
    shapes += [Shape(WALL, [(it.x1_mm, it.y1_mm), (it.x2_mm, it.y2_mm)], 4) for it in arena.walls]
    shapes += [Shape(WALL, solid.corners_mm) for solid in arena.solids]
    discs = [Shape(LAMP, [(it.x_mm, it.y_mm)], 24) for it in arena.lights if arena.holds(it.x_mm, it.y_mm)]
    for post in arena.posts:
        grey = "#" + 3 * f"{round(25 + 170 * post.brightness):02x}"
        discs.append(Shape(grey, [(post.x_mm, post.y_mm)], post.diameter_mm))
    shapes += sorted(discs, key=lambda disc: -disc.width_mm)  # so that none hides another
    return Backdrop((-edge, -edge, width + 2 * edge, height + 2 * edge), shapes)


def grid(pose: Pose) -> Backdrop:
    """A squared floor around a robot that knows its place only by odometry."""
    left, bottom, side = round(pose.x_mm) - AROUND_MM, round(pose.y_mm) - AROUND_MM, 2 * AROUND_MM
    xs, ys = (range(low + -low % GRID_MM, low + side, GRID_MM) for low in (left, bottom))
    lines = [[(x, bottom), (x, bottom + side)] for x in xs] + [[(left, y), (left + side, y)] for y in ys]
    return Backdrop((left, bottom, side, side), [Shape(WALL, line, 1) for line in lines])


def scene(
    arena: Arena, body: Body, truth: Truth, proximity: Sequence[int] = (), camera: bool = True
) -> list[Shape]:
    """The robot and the balls, where they truly are."""
    pose = Pose(truth.x_mm, truth.y_mm, truth.heading_deg)
    balls = [Shape(BALL, [_short(*at)], arena.ball_diameter_mm, str(i)) for i, at in enumerate(truth.balls)]
    return robot(body, pose, truth.arm, truth.jaw_mm, proximity, camera) + balls


def robot(
    body: Body, pose: Pose, arm: float, jaws_mm: float, proximity: Sequence[int] = (), camera: bool = True
) -> list[Shape]:
    """The camera's field of view, a mark for each reading above the noise, the body and the arm."""
    model, shapes = body.infrared, []
    origin, turn = complex(pose.x_mm, pose.y_mm), 1j ** (pose.heading_deg / 90)

    def add(colour: str, points: Iterable[complex], width_mm: float = 0.0, name: str = "") -> None:
        """The points are forward + left × i, from the robot's centre."""
        placed = (origin + point * turn for point in points)
        shapes.append(Shape(colour, [_short(at.real, at.imag) for at in placed], width_mm, name))

    if camera:
        lens, half_deg = complex(body.lens_forward_mm, body.lens_left_mm), FIELD_OF_VIEW_DEG / 2
        edges = (lens + 8000 * 1j ** ((body.lens_yaw_deg + side) / 90) for side in (half_deg, -half_deg))
        add(VIEW, [lens, *edges])
    for sensor, (reading, place) in enumerate(zip(proximity, model.positions_mm.tolist(), strict=False)):
        if (signal := (reading - body.offsets[sensor]) / (model.top - body.offsets[sensor])) > 0.02:
            beam = BEAM_MM * math.sqrt(signal) * 1j ** (body.headings_deg[sensor] / 90)
            add(BEAM, [complex(*place), complex(*place) + beam], 5)
    add(ROBOT, [0], 2 * model.radius_mm, "robot")
    add(WHITE, [model.radius_mm * complex(*corner) for corner in ARROW])
    if body.turrets:
        tip, side = body.reach_mm(arm), 1j * (jaws_mm + FINGER_THICKNESS_MM) / 2
        root = tip - body.finger_length_mm * math.cos(math.radians(body.arm_angle_deg(arm)))
        pivot, bar = PIVOT_FORWARD_MM, 1j * ARM_WIDTH_MM / 2
        add(INK, [pivot + bar, root + bar, root - bar, pivot - bar], 3)
        add(INK, [tip + side, root + side, root - side, tip - side], FINGER_THICKNESS_MM)
    return shapes


def rectangle(x1_mm: float, y1_mm: float, x2_mm: float, y2_mm: float) -> list[Point]:
    """The closed outline between two opposite corners."""
    return [(x1_mm, y1_mm), (x2_mm, y1_mm), (x2_mm, y2_mm), (x1_mm, y2_mm), (x1_mm, y1_mm)]


def paint(back: Backdrop, shapes: Sequence[Shape], path: Sequence[Point] = ()) -> Image.Image:
    """The backdrop, the robot's path on it, and the shapes on top."""
    left, bottom, width, height = back.box_mm
    scale = SIZE_PX / max(width, height)
    image = Image.new("RGB", [OVERSAMPLING * round(mm * scale) for mm in (width, height)], FLOOR)
    pen, scale = ImageDraw.Draw(image, "RGBA"), scale * OVERSAMPLING
    for colour, points, width_mm, name in *back.shapes, Shape(PATH, path, 3), *shapes:
        pixels = [((x - left) * scale, (bottom + height - y) * scale) for x, y in points]
        if not width_mm and len(pixels) == 1:
            pen.text(pixels[0], name, colour, anchor="ls", font_size=12 * OVERSAMPLING)
        elif not width_mm:
            pen.polygon(pixels, colour)
        elif pixels:
            pen.line(pixels, colour, max(round(width_mm * scale), OVERSAMPLING))
            for pixel in pixels:
                pen.circle(pixel, width_mm * scale / 2, colour)
    return image.reduce(OVERSAMPLING)


def _short(x_mm: float, y_mm: float) -> Point:
    return round(x_mm, 1), round(y_mm, 1)
