"""Where the robot can get to in an arena, and putting it and the balls down there, for any engine."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy import ndimage

from khepera.models import FINGERS_MM, MODELS
lazy from sim.arena import Arena, Start

type Point = tuple[float, float]
type Pose = tuple[float, float, float]  # x and y in mm, and the heading in degrees

ROBOT_RADIUS_MM = max(model.radius_mm for model in MODELS.values())
START_GAP_MM = 20.0  # round a robot that is put down at random, where the arena has that much room
_GRIPPER_RADIUS_MM = 46.0  # of a circle round the open fingers
_FINGER_MM = 30.0  # that circle's centre is this far behind their tips
_FAR_MM = 150.0  # no wider gap matters
_TRIES = 2000


class Layout(NamedTuple):
    """The robot's (x_mm, y_mm, heading_deg), and each ball's (x_mm, y_mm)."""

    robot: Pose
    balls: list[Point]


class Floor:
    """An arena as a grid of cells, flooded from where the larger robot starts."""

    def __init__(self, arena: Arena) -> None:
        self._arena, self._step_mm = arena, max(2.0, arena.width_mm / 1000, arena.height_mm / 1000)
        self._slack_mm = self._step_mm / 2**0.5  # from a cell's centre to its corner
        self._x, self._y = np.ogrid[: arena.width_mm : self._step_mm, : arena.height_mm : self._step_mm]
        self._wall_gaps_mm, self._gaps_mm = self._gaps()
        self._regions = self._label(self._gaps_mm >= ROBOT_RADIUS_MM)
        self._allowed = np.ones(self._gaps_mm.shape, bool)
        for zone in arena.zones:
            self._allowed &= ~(zone.keep_clear & zone.holds(self._x, self._y))
        starts = [self._cells_of(start, number) for number, start in enumerate(arena.starts, 1)]
        self._starts = starts or [self._cells_anywhere()]
        self._check_way_to_stick()
        self._ball_cells = functools.cache(self._cells_for_balls)

    def layout(self, random: np.random.Generator, band_mm: float = math.inf, reach_mm: float = 0.0) -> Layout:
        """Put the robot at a start, and the balls where it can touch them, with nothing overlapping.

        `band_mm` keeps the balls that near the walls. `reach_mm` is how far ahead of the robot's centre its
        gripper ends just now. Raises `ValueError` if there is no room.
        """
        which = int(random.random() * len(self._starts))
        start = self._arena.starts[which] if self._arena.starts else None
        nose_mm, radius_mm = reach_mm - _FINGER_MM, self._arena.ball_diameter_mm / 2
        sticks_out = reach_mm > ROBOT_RADIUS_MM
        pose = _first(
            lambda: self._pose(start, self._starts[which], random),
            lambda pose: not sticks_out or self._gap_mm(_ahead(pose, nose_mm)) >= _GRIPPER_RADIUS_MM,
        )
        if not self._arena.balls:
            return Layout(pose, [])
        taken = [(pose[:2], ROBOT_RADIUS_MM)] + [(_ahead(pose, nose_mm), _GRIPPER_RADIUS_MM)] * sticks_out
        region = int(self._regions[self._cell(pose[:2])])
        balls = []
        for _ in range(self._arena.balls):
            ball = _first(
                lambda: self._point(self._ball_cells(region, band_mm), random),
                lambda place: all(math.dist(place, at) > size_mm + radius_mm for at, size_mm in taken),
            )
            balls.append(ball)
            taken.append((ball, radius_mm))
        return Layout(pose, balls)

    def check_starts(self) -> None:
        """Raise `ValueError` if it is left to chance which part of the floor the robot is shut in."""
        regions = self._regions.flat[cells := self._starts[0]]
        if not self._arena.starts and regions.min() != regions.max():
            raise ValueError(
                f"the robot cannot get from {self._place(cells[regions.argmin()])} to "
                f"{self._place(cells[regions.argmax()])}, as it needs a way {_WIDTH} wide: "
                "give the arena `starts`, or fill the unused floor with `blocks`"
            )

    def _pose(self, start: Start | None, cells: np.ndarray, random: np.random.Generator) -> Pose:
        x_mm, y_mm = self._point(cells, random)
        if start and start.x_mm is not None and start.y_mm is not None and start.spread_mm < self._step_mm:
            x_mm, y_mm = start.x_mm, start.y_mm
        if start and start.heading_deg is not None:
            return x_mm, y_mm, start.heading_deg + start.spread_deg * (2 * random.random() - 1)
        return x_mm, y_mm, 360 * random.random()

    def _point(self, cells: np.ndarray, random: np.random.Generator) -> Point:
        if not len(cells):
            raise ValueError(_NO_ROOM)
        which, across, up = random.random(3).tolist()
        column, row = divmod(int(cells[int(which * len(cells))]), self._y.size)
        return (column + across - 0.5) * self._step_mm, (row + up - 0.5) * self._step_mm

    def _cell(self, point: Point) -> tuple[int, int]:
        column, row = round(point[0] / self._step_mm), round(point[1] / self._step_mm)
        return min(max(column, 0), self._x.size - 1), min(max(row, 0), self._y.size - 1)

    def _gap_mm(self, point: Point) -> float:
        return self._gaps_mm[self._cell(point)] - self._slack_mm

    def _gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """From each cell to the nearest wall, and to the nearest fixed thing of any kind."""
        to_walls = np.full((self._x.size, self._y.size), _FAR_MM)
        for wall in self._arena.all_walls:
            near = self._window((wall.x1_mm, wall.y1_mm), (wall.x2_mm, wall.y2_mm))
            to_walls[near] = np.minimum(to_walls[near], wall.gap_mm(self._x[near[0]], self._y[:, near[1]]))
        for solid in self._arena.solids:
            to_walls[solid.holds(self._x, self._y)] = 0
        gaps = to_walls
        for post in self._arena.posts:
            gaps = np.minimum(gaps, self._distances_mm(post.x_mm, post.y_mm) - post.diameter_mm / 2)
        return to_walls, gaps

    def _window(self, *points: Point) -> tuple[slice, slice]:
        low, high = self._cell(np.min(points, 0) - _FAR_MM), self._cell(np.max(points, 0) + _FAR_MM)
        return slice(low[0], high[0] + 1), slice(low[1], high[1] + 1)

    def _distances_mm(self, x_mm: float, y_mm: float) -> np.ndarray:
        return np.hypot(self._x - x_mm, self._y - y_mm)

    def _label(self, fits: np.ndarray) -> np.ndarray:
        """Number the parts of the floor that the robot cannot drive between, from 1."""
        if not self._arena.is_divided:
            return fits.astype(int)
        return ndimage.label(fits)[0]

    def _roomy(self, wanted: np.ndarray) -> np.ndarray:
        """The cells that leave the robot its gap; in a narrow place, those that come nearest to it."""
        least_mm = ROBOT_RADIUS_MM + self._slack_mm
        widest_mm = self._gaps_mm[wanted].max(initial=least_mm)
        return np.flatnonzero(
            wanted & (self._gaps_mm >= least_mm + min(START_GAP_MM, (widest_mm - least_mm) * 0.8))
        )

    def _cells_of(self, start: Start, number: int) -> np.ndarray:
        if start.x_mm is None or start.y_mm is None:
            cells = self._roomy(self._arena.zone(str(start.zone)).holds(self._x, self._y))
        else:
            near = self._distances_mm(start.x_mm, start.y_mm) <= max(start.spread_mm, self._slack_mm)
            region = self._regions[self._cell((start.x_mm, start.y_mm))]
            fits = self._gaps_mm >= ROBOT_RADIUS_MM + self._slack_mm
            cells = np.flatnonzero(near & fits & (self._regions == region))
        if not cells.size:
            raise ValueError(f"the robot does not fit at start {number}: it needs {_WIDTH} of free floor")
        return cells

    def _cells_anywhere(self) -> np.ndarray:
        """If the floor is in several parts, and the lamps are all over one, that is the one meant."""
        cells = self._roomy(self._allowed)
        if not cells.size:
            raise ValueError("the arena has no room for the robot between its walls and obstacles")
        regions = self._regions.flat[cells]
        if self._arena.stick or regions.min() == regions.max():
            return cells
        lamps = (lamp for lamp in self._arena.lights if self._arena.holds(lamp.x_mm, lamp.y_mm))
        lit = {self._nearest_region(lamp.x_mm, lamp.y_mm)[0] for lamp in lamps}
        return self._roomy(self._allowed & (self._regions == lit.pop())) if len(lit) == 1 else cells

    def _nearest_region(self, x_mm: float, y_mm: float) -> tuple[int, float]:
        distances_mm = np.where(self._regions > 0, self._distances_mm(x_mm, y_mm), np.inf)
        return self._regions.flat[distances_mm.argmin()], distances_mm.min()

    def _check_way_to_stick(self) -> None:
        if not (stick := self._arena.stick):
            return
        region, distance_mm = self._nearest_region(stick.x_mm, stick.y_mm)
        # A robot and a stick with a wall between them are farther apart than this.
        if distance_mm > ROBOT_RADIUS_MM + max(FINGERS_MM, stick.diameter_mm / 2 + 2 * self._step_mm):
            raise ValueError("the stick is walled in: there is no room for the robot beside it")
        cells = np.concatenate(self._starts)
        if (shut := cells[self._regions.flat[cells] != region]).size:
            raise ValueError(
                f"the floor at {self._place(shut[0])} is shut off from the stick: "
                f"the robot needs a way {_WIDTH} wide"
            )

    def _cells_for_balls(self, region: int, band_mm: float) -> np.ndarray:
        """A ball that is behind a wall is too far from the robot's region to touch it."""
        radius_mm = self._arena.ball_diameter_mm / 2
        wanted = self._allowed & (self._gaps_mm > radius_mm + self._slack_mm)
        if self._arena.is_divided:
            away_mm = ndimage.distance_transform_edt(self._regions != region, self._step_mm)
            wanted &= away_mm < ROBOT_RADIUS_MM + radius_mm - self._step_mm
        return np.flatnonzero(wanted & (self._wall_gaps_mm < radius_mm + band_mm - self._slack_mm))

    def _place(self, cell: int) -> str:
        column, row = divmod(cell, self._y.size)
        return f"({column * self._step_mm:.0f}, {row * self._step_mm:.0f}) mm"


floor_of = functools.lru_cache(maxsize=4)(Floor)
_WIDTH = f"{2 * ROBOT_RADIUS_MM:.0f} mm"
_NO_ROOM = "the arena has no room for the robot and the balls between its walls and obstacles"


def _first[T](draw: Callable[[], T], fits: Callable[[T], bool]) -> T:
    for _ in range(_TRIES):
        if fits(drawn := draw()):
            return drawn
    raise ValueError(_NO_ROOM)


def _ahead(pose: Pose, distance_mm: float) -> Point:
    angle = math.radians(pose[2])
    return pose[0] + distance_mm * math.cos(angle), pose[1] + distance_mm * math.sin(angle)
