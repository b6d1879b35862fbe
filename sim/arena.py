"""What an arena holds. Lengths are in millimetres, from its lower left corner; brightness is from 0 to 1."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from khepera.models import FINGERS_MM, MODELS
from sim.geometry import to_segment

MAX_BALLS = 32
MAX_OBSTACLES = 31
MAX_WALLS = 60
MAX_LIGHTS = 8
MIN_SIDE_MM, MAX_SIDE_MM = 200, 5000
START_GAP_MM = 20.0  # round a robot that is put down at random
_ROBOT_MM = max(model.radius_mm for model in MODELS.values())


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
    brightness: float = 1.0

    def __post_init__(self) -> None:
        self._require("diameter_mm", 5, 1000)
        self._require("height_mm", 30, 1000)
        self._require("brightness", 0, 1)


@dataclass(frozen=True)
class Stick(Obstacle):
    """The goal: a dark post, by default in a corner with room for the robot to fetch balls from behind it."""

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
class Light(_Part):
    """A lamp above the arena, which the ambient light sensors see."""

    x_mm: float
    y_mm: float
    power: float = 1.0

    def __post_init__(self) -> None:
        self._require("power", 0, 100)


@dataclass(frozen=True)
class Arena(_Part):
    """A walled rectangle. One that could not be built, or used, raises `ValueError` with the cause."""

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

    def __post_init__(self) -> None:
        self._require("width_mm", MIN_SIDE_MM, MAX_SIDE_MM)
        self._require("height_mm", MIN_SIDE_MM, MAX_SIDE_MM)
        self._require("balls", 0, MAX_BALLS)
        self._require("ball_diameter_mm", 25, 45)
        self._require("wall_height_mm", 30, 1000)
        self._require("wall_brightness", 0, 1)
        for name, most in ("walls", MAX_WALLS), ("obstacles", MAX_OBSTACLES), ("lights", MAX_LIGHTS):
            if len(getattr(self, name)) > most:
                raise ValueError(f"the arena has {len(getattr(self, name))} {name}; the limit is {most}")
        self._check_walls()
        self._check_posts()
        self._check_room()
        self._check_way_to_stick()

    @property
    def posts(self) -> tuple[Obstacle, ...]:
        """The stick, if there is one, then the obstacles."""
        return (self.stick, *self.obstacles) if self.stick else self.obstacles

    @property
    def all_walls(self) -> tuple[Wall, ...]:
        """The four outer walls, then the inner ones."""
        w, h = self.width_mm, self.height_mm
        return Wall(0, 0, w, 0), Wall(w, 0, w, h), Wall(w, h, 0, h), Wall(0, h, 0, 0), *self.walls

    def holds(self, x_mm: float, y_mm: float) -> bool:
        return 0 <= x_mm <= self.width_mm and 0 <= y_mm <= self.height_mm

    def _check_walls(self) -> None:
        for number, wall in enumerate(self.walls, 1):
            if not (self.holds(wall.x1_mm, wall.y1_mm) and self.holds(wall.x2_mm, wall.y2_mm)):
                raise ValueError(f"wall {number} reaches outside the arena")
            if math.hypot(wall.x2_mm - wall.x1_mm, wall.y2_mm - wall.y1_mm) < 1:
                raise ValueError(f"wall {number} ends where it starts")

    def _check_posts(self) -> None:
        names = ["the stick"] * bool(self.stick) + [f"obstacle {i + 1}" for i in range(len(self.obstacles))]
        for index, post in enumerate(self.posts):
            if not self.holds(post.x_mm, post.y_mm):
                raise ValueError(f"{names[index]} is outside the arena")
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
            2 * _ROBOT_MM,
            *[self.ball_diameter_mm] * self.balls,
            *(p.diameter_mm for p in self.posts),
        ]
        covered = sum(size**2 for size in sizes_mm) / (self.width_mm * self.height_mm)
        if covered > 0.4:
            raise ValueError(
                "the arena is too crowded to move in: enlarge it, or take out balls or obstacles"
            )

    def _check_way_to_stick(self) -> None:
        """Flood the places where the larger robot fits. It may be put down in any roomy one."""
        if not self.stick or not (self.walls or self.obstacles):
            return
        from scipy import ndimage

        step_mm = max(self.width_mm, self.height_mm) / 400
        x, y = np.mgrid[: self.width_mm : step_mm, : self.height_mm : step_mm]
        gaps = np.full(x.shape, np.inf)
        for post in self.posts:
            gaps = np.minimum(gaps, np.hypot(x - post.x_mm, y - post.y_mm) - post.diameter_mm / 2)
        for wall in self.all_walls:
            gaps = np.minimum(gaps, wall.gap_mm(x, y))
        regions, _ = ndimage.label(gaps > _ROBOT_MM)
        starts = gaps > _ROBOT_MM + START_GAP_MM
        if not starts.any():
            raise ValueError("the arena has no room for the robot between its walls and obstacles")
        to_stick = np.where(regions > 0, np.hypot(x - self.stick.x_mm, y - self.stick.y_mm), np.inf)
        # A robot and a stick with a wall between them are farther apart than this.
        if to_stick.min() > _ROBOT_MM + max(FINGERS_MM, self.stick.diameter_mm / 2 + 2 * step_mm):
            raise ValueError("the stick is walled in: there is no room for the robot beside it")
        if (shut := np.flatnonzero(starts & (regions != regions.flat[to_stick.argmin()]))).size:
            raise ValueError(
                f"the floor at ({x.flat[shut[0]]:.0f}, {y.flat[shut[0]]:.0f}) mm is shut off from the stick: "
                f"the robot needs a way {2 * _ROBOT_MM:.0f} mm wide"
            )
