"""What an arena holds. Lengths are in millimetres, from its lower left corner; brightness is from 0 to 1."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from khepera.models import FINGERS_MM
from sim.geometry import to_segment
from sim.placement import ROBOT_RADIUS_MM, floor_of

MAX_BALLS = 32
MAX_OBSTACLES = 31
MAX_WALLS = 124  # inner walls, with the sides of blocks and polygons
MAX_ZONES = MAX_STARTS = 32
MAX_LIGHTS = 8
MIN_SIDE_MM, MAX_SIDE_MM = 200, 5000


@dataclass(frozen=True)
class _Part:
    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}

    def _require(self, name: str, low: float, high: float) -> None:
        if not low <= (value := getattr(self, name)) <= high:
            raise ValueError(f"{name} is {value:g}, but must be from {low:g} to {high:g}")


@dataclass(frozen=True)
class Obstacle(_Part):
    """An upright cylinder."""

    x_mm: float
    y_mm: float
    diameter_mm: float = 50.0
    height_mm: float = 100.0
    brightness: float = 1.0  # from 0 (black) to 1

    def __post_init__(self) -> None:
        self._require("diameter_mm", 5, 1000)
        self._require("height_mm", 30, 1000)
        self._require("brightness", 0, 1)


@dataclass(frozen=True)
class Stick(Obstacle):
    """The goal: a dark post, by default in a corner. Ball and stick moves it out to (150, 150)."""

    x_mm: float = 120.0
    y_mm: float = 120.0
    diameter_mm: float = 15.0
    brightness: float = 0.05


@dataclass(frozen=True)
class Wall(_Part):
    """A thin inner wall, of the same height and brightness as the outer ones."""

    x1_mm: float
    y1_mm: float
    x2_mm: float
    y2_mm: float

    def gap_mm(self, x_mm: Any, y_mm: Any) -> Any:
        """From a point, or from each of an array of them."""
        return np.hypot(*to_segment(x_mm, y_mm, self.x1_mm, self.y1_mm, self.x2_mm, self.y2_mm))


@dataclass(frozen=True)
class Polygon(_Part):
    """A solid with any outline, as high and as bright as the walls. `corners_mm` are (x, y), in order."""

    corners_mm: tuple[tuple[float, float], ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "corners_mm", tuple(map(tuple, self.corners_mm)))
        if len(self.corners_mm) < 3:
            raise ValueError(f"a polygon needs at least 3 corners, not {len(self.corners_mm)}")

    @property
    def sides(self) -> tuple[Wall, ...]:
        """The outline, as thin walls."""
        corners = self.corners_mm
        return tuple(Wall(*a, *b) for a, b in zip(corners, (*corners[1:], corners[0]), strict=True) if a != b)

    def holds(self, x_mm: Any, y_mm: Any) -> Any:
        """Whether a point, or each of an array of them, is inside: by the even-odd rule."""
        inside = False
        for side in self.sides:
            if rise := side.y2_mm - side.y1_mm:
                crossing_mm = side.x1_mm + (y_mm - side.y1_mm) * (side.x2_mm - side.x1_mm) / rise
                inside = inside ^ (((side.y1_mm > y_mm) != (side.y2_mm > y_mm)) & (x_mm < crossing_mm))
        return inside


@dataclass(frozen=True)
class Block(_Part):
    """A solid rectangle between two opposite corners, as high and as bright as the walls."""

    x1_mm: float
    y1_mm: float
    x2_mm: float
    y2_mm: float

    @property
    def polygon(self) -> Polygon:
        """The same solid, by its four corners."""
        x1, y1, x2, y2 = self.x1_mm, self.y1_mm, self.x2_mm, self.y2_mm
        return Polygon(((x1, y1), (x2, y1), (x2, y2), (x1, y2)))


@dataclass(frozen=True)
class Zone(_Part):
    """A named rectangle of floor between two opposite corners. Starts and judges use it; no sensor sees it.

    With `keep_clear` no ball is put down in it, and nor is the robot unless a start says so.
    """

    name: str
    x1_mm: float
    y1_mm: float
    x2_mm: float
    y2_mm: float
    keep_clear: bool = False

    def holds(self, x_mm: Any, y_mm: Any) -> Any:
        """Whether a point, or each of an array of them, is inside."""
        across = (x_mm - self.x1_mm) * (x_mm - self.x2_mm) <= 0
        return across & ((y_mm - self.y1_mm) * (y_mm - self.y2_mm) <= 0)


@dataclass(frozen=True)
class Start(_Part):
    """Where the robot is put down: within `spread_mm` of (`x_mm`, `y_mm`), or anywhere in the named `zone`.

    It faces within `spread_deg` of `heading_deg`, anticlockwise from the x axis; by default, any way.
    """

    x_mm: float | None = None
    y_mm: float | None = None
    heading_deg: float | None = None
    spread_mm: float = 0.0
    spread_deg: float = 0.0
    zone: str | None = None

    def __post_init__(self) -> None:
        if not (self.x_mm is None) == (self.y_mm is None) == (self.zone is not None):
            raise ValueError("a start needs either x_mm and y_mm, or a zone")
        self._require("spread_mm", 0, MAX_SIDE_MM)
        self._require("spread_deg", 0, 180)


@dataclass(frozen=True)
class Light(_Part):
    """A lamp, which the ambient light sensors see unless a wall or a post is in the way."""

    x_mm: float
    y_mm: float
    power: float = 1.0  # from 0 to 100; at 1, a near lamp all but saturates a sensor that faces it
    height_mm: float = 150.0

    def __post_init__(self) -> None:
        self._require("power", 0, 100)
        self._require("height_mm", 20, 5000)


_MOST = {
    "walls": MAX_WALLS,
    "blocks": MAX_WALLS // 4,
    "polygons": MAX_WALLS // 3,
    "obstacles": MAX_OBSTACLES,
    "lights": MAX_LIGHTS,
    "zones": MAX_ZONES,
    "starts": MAX_STARTS,
}


@dataclass(frozen=True)
class Arena(_Part):
    """A walled rectangle. One that could not be built, or used, raises `ValueError` with the cause.

    Its fields are the keys of a study's `arena`. The robot is put down at one of the `starts`, taken at
    random, or anywhere if there are none.
    """

    width_mm: float = 500.0
    height_mm: float = 500.0
    balls: int = 3
    ball_diameter_mm: float = 35.0
    stick: Stick | None = Stick()
    wall_height_mm: float = 100.0
    wall_brightness: float = 1.0
    walls: tuple[Wall, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    lights: tuple[Light, ...] = ()
    blocks: tuple[Block, ...] = ()
    polygons: tuple[Polygon, ...] = ()
    zones: tuple[Zone, ...] = ()
    starts: tuple[Start, ...] = ()

    def __post_init__(self) -> None:
        self._require("width_mm", MIN_SIDE_MM, MAX_SIDE_MM)
        self._require("height_mm", MIN_SIDE_MM, MAX_SIDE_MM)
        self._require("balls", 0, MAX_BALLS)
        self._require("ball_diameter_mm", 25, 45)
        self._require("wall_height_mm", 30, 1000)
        self._require("wall_brightness", 0, 1)
        for name, most in _MOST.items():
            object.__setattr__(self, name, tuple(getattr(self, name)))
            if len(getattr(self, name)) > most:
                raise ValueError(f"the arena has {len(getattr(self, name))} {name}; the limit is {most}")
        self._check_walls()
        self._check_zones()
        self._check_posts()
        self._check_room()
        if self.is_divided or self.starts or self.zones:
            floor_of(self)  # which refuses a start or a stick that is out of reach

    @property
    def posts(self) -> tuple[Obstacle, ...]:
        """The stick, if there is one, then the obstacles."""
        return (self.stick, *self.obstacles) if self.stick else self.obstacles

    @property
    def solids(self) -> tuple[Polygon, ...]:
        """The blocks, then the polygons."""
        return *(block.polygon for block in self.blocks), *self.polygons

    @property
    def all_walls(self) -> tuple[Wall, ...]:
        """The four outer walls, then the inner ones, then the sides of the solids."""
        outer = Block(0, 0, self.width_mm, self.height_mm).polygon.sides
        return *outer, *self.walls, *(side for solid in self.solids for side in solid.sides)

    @property
    def is_divided(self) -> bool:
        """Whether anything stands in it that might shut off a part of the floor."""
        return bool(self.walls or self.obstacles or self.blocks or self.polygons)

    def holds(self, x_mm: float, y_mm: float) -> bool:
        """Whether a point is on the floor: within the outer walls, and in no solid."""
        return self._bounds(x_mm, y_mm) and not any(solid.holds(x_mm, y_mm) for solid in self.solids)

    def zone(self, name: str) -> Zone:
        """The zone of this name. Raises `ValueError` if there is none."""
        for zone in self.zones:
            if zone.name == name:
                return zone
        names = ", ".join(repr(zone.name) for zone in self.zones) or "none"
        raise ValueError(f"the arena has no zone {name!r}: it has {names}")

    def _bounds(self, x_mm: float, y_mm: float) -> bool:
        return 0 <= x_mm <= self.width_mm and 0 <= y_mm <= self.height_mm

    def _check_walls(self) -> None:
        if (count := len(self.all_walls) - 4) > MAX_WALLS:
            raise ValueError(f"the arena has {count} inner walls and sides; the limit is {MAX_WALLS}")
        for number, wall in enumerate(self.walls, 1):
            self._check_inside(f"wall {number}", (wall.x1_mm, wall.y1_mm), (wall.x2_mm, wall.y2_mm))
            if math.hypot(wall.x2_mm - wall.x1_mm, wall.y2_mm - wall.y1_mm) < 1:
                raise ValueError(f"wall {number} ends where it starts")
        for number, block in enumerate(self.blocks, 1):
            self._check_rectangle(f"block {number}", block)
        for number, polygon in enumerate(self.polygons, 1):
            self._check_inside(f"polygon {number}", *polygon.corners_mm)
            if np.linalg.matrix_rank(np.diff(polygon.corners_mm, axis=0), tol=1) < 2:
                raise ValueError(f"polygon {number} has no area: its corners are in a line")

    def _check_zones(self) -> None:
        for zone in self.zones:
            self._check_rectangle(f"the zone {zone.name!r}", zone)
            if sum(other.name == zone.name for other in self.zones) > 1:
                raise ValueError(f"two zones are named {zone.name!r}")

    def _check_rectangle(self, name: str, part: Block | Zone) -> None:
        self._check_inside(name, (part.x1_mm, part.y1_mm), (part.x2_mm, part.y2_mm))
        if min(abs(part.x2_mm - part.x1_mm), abs(part.y2_mm - part.y1_mm)) < 1:
            raise ValueError(f"{name} has no area: give two opposite corners")

    def _check_inside(self, name: str, *points: tuple[float, float]) -> None:
        if not all(self._bounds(*point) for point in points):
            raise ValueError(f"{name} reaches outside the arena")

    def _check_posts(self) -> None:
        names = ["the stick"] * bool(self.stick) + [f"obstacle {i + 1}" for i in range(len(self.obstacles))]
        for index, post in enumerate(self.posts):
            if not self._bounds(post.x_mm, post.y_mm):
                raise ValueError(f"{names[index]} is outside the arena")
            if not self.holds(post.x_mm, post.y_mm):
                raise ValueError(f"{names[index]} is inside a block or a polygon")
            gaps = [("a wall", wall.gap_mm(post.x_mm, post.y_mm)) for wall in self.all_walls] + [
                (name, math.dist((post.x_mm, post.y_mm), (other.x_mm, other.y_mm)) - other.diameter_mm / 2)
                for name, other in zip(names[index + 1 :], self.posts[index + 1 :], strict=True)
            ]
            name, gap_mm = min(gaps, key=lambda gap: gap[1])
            if gap_mm < post.diameter_mm / 2:
                raise ValueError(f"{names[index]} overlaps {name}")
            if post is self.stick and gap_mm < FINGERS_MM:
                raise ValueError(
                    f"the stick is {round(gap_mm, 1):g} mm from {name}: the gripper needs {FINGERS_MM} mm"
                )

    def _check_room(self) -> None:
        sizes_mm = [
            2 * ROBOT_RADIUS_MM,
            *[self.ball_diameter_mm] * self.balls,
            *(p.diameter_mm for p in self.posts),
        ]
        covered = sum(size**2 for size in sizes_mm) / (self.width_mm * self.height_mm)
        if covered > 0.4:
            raise ValueError(
                "the arena is too crowded to move in: enlarge it, or take out balls or obstacles"
            )


def with_changes(usual: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """An arena's keys, with some replaced. A stick that is given in part keeps its other keys."""
    keys = {**usual, **changes}
    if all(isinstance(each.get("stick"), Mapping) for each in (usual, changes)):
        keys["stick"] = {**usual["stick"], **changes["stick"]}
    return keys
