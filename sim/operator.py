"""Calibrates a simulated robot as a person would a real one: through the driver, with an unsteady hand."""

import contextlib
import functools
import math
import random
from dataclasses import replace

from khepera import Khepera
from khepera.calibration import Calibration
from khepera.calibration.ball import SqueezedOut
from khepera.calibration.procedure import CalibrationError, Scene, Step, calibrate
from khepera.clock import VirtualClock
from sim.arena import Arena, Stick
from sim.body import Body
from sim.emulator import Emulator, VirtualLink
from sim.engine import Engine, EngineName
from sim.engines import engine_named

_SPARES = 3


class SimulatedOperator:
    """Places things to within about a millimetre and two degrees."""

    def __init__(self, world: Engine) -> None:
        # Renaming a field or class of the body changes this seed, and so the trials on drawn robots.
        self._world, self._random = world, random.Random(repr(world.body))

    def obey(self, word: str) -> str:
        """Set the scene of this name, "scatter", or measure the "gap". Gives "done", or the millimetres."""
        if word == "gap":
            return f"{self.measure_wall_gap_mm():g}"
        self._world.scatter() if word == "scatter" else self.arrange(Scene[word.upper()])
        return "done"

    def arrange(self, scene: Scene) -> None:
        """Raises `ValueError` if the robot or the ball does not fit, or there is no stick to put it by."""
        world, arena, error = self._world, self._world.arena, self._random.uniform
        radius_mm, x_mm, y_mm = world.body.infrared.radius_mm, arena.width_mm / 2, arena.height_mm / 2
        for ball in range(arena.balls):  # out of the way, along the far wall
            spacing_mm = (arena.ball_diameter_mm + 5) * ball
            world.place_ball(
                ball, arena.width_mm - 130 - spacing_mm, arena.height_mm - arena.ball_diameter_mm
            )
        if scene is Scene.WALL:
            world.place_robot(arena.width_mm - radius_mm - error(0.1, 0.6), y_mm, 180 + error(-2, 2))
        elif scene is Scene.STICK:
            self._against_stick()
        else:
            world.place_robot(x_mm, y_mm)
        if scene is Scene.BALL:
            gap_mm = radius_mm + arena.ball_diameter_mm / 2 + error(0.1, 0.6)
            world.place_ball(0, x_mm + gap_mm, y_mm + error(-1.5, 1.5))

    def _against_stick(self) -> None:
        """With its back to the middle of the arena, and as near as its raised arm allows."""
        world, arena, error = self._world, self._world.arena, self._random.uniform
        if not (stick := arena.stick):
            raise ValueError("the arena has no stick")
        away = math.atan2(arena.height_mm / 2 - stick.y_mm, arena.width_mm / 2 - stick.x_mm)
        heading_deg = math.degrees(away) + 180 + error(-2, 2)
        touching_mm = world.body.infrared.radius_mm + stick.diameter_mm / 2 + error(0.1, 0.6)
        for distance_mm in (touching_mm + gap_mm for gap_mm in range(60)):
            with contextlib.suppress(ValueError):
                x_mm, y_mm = (
                    stick.x_mm + distance_mm * math.cos(away),
                    stick.y_mm + distance_mm * math.sin(away),
                )
                return world.place_robot(x_mm, y_mm, heading_deg)
        raise ValueError("the robot does not fit beside the stick")

    def measure_wall_gap_mm(self) -> float:
        """To the nearest millimetre or so."""
        world = self._world
        gap_mm = world.arena.width_mm - world.truth().x_mm - world.body.infrared.radius_mm
        return math.floor(gap_mm + self._random.random())

    def will_retry(self, problem: Exception) -> bool:
        """Only to put back a ball that the robot has lost through no fault."""
        return isinstance(problem, SqueezedOut)


def calibrated(
    body: Body, arena: Arena | None = None, engine: EngineName = "planar", practise: Step | None = None
) -> Calibration:
    """The calibration of a robot with the walls, balls and stick of an arena, made in an empty copy.

    `practise` is the task's part of it. Raises `CalibrationError`, naming the arena's settings, if it fails.
    """
    arena = arena or Arena()
    stick = replace(arena.stick or Stick(), x_mm=Stick.x_mm, y_mm=Stick.y_mm)
    bench = Arena(
        balls=1, ball_diameter_mm=arena.ball_diameter_mm, stick=stick, wall_brightness=arena.wall_brightness
    )
    return _calibrated(body, bench, engine, practise)


def fit_for_use(
    body: Body, seed: int | None, arena: Arena, engine: EngineName, practise: Step | None
) -> tuple[Body, Calibration]:
    """The robot with its calibration. One that was drawn with `seed`, and fails, is exchanged for another.

    A lab would not run a study on such a robot either. If several fail the arena is at fault, and it raises.
    """
    if seed is not None:
        for spare in range(1, _SPARES + 1):
            with contextlib.suppress(CalibrationError):
                return body, calibrated(body, arena, engine, practise)
            body = Body.chosen(body.model, None, seed + spare * 2**32, body.turrets)
    return body, calibrated(body, arena, engine, practise)


@functools.lru_cache(maxsize=256)
def _calibrated(body: Body, bench: Arena, engine: EngineName, practise: Step | None) -> Calibration:
    if body.is_nominal and bench == Arena(balls=1):
        return Calibration.nominal(body.model)
    world, clock = engine_named(engine)(bench, body), VirtualClock()
    emulator = Emulator(world, gripper=body.turrets, camera=body.turrets)
    with Khepera(VirtualLink(emulator, clock), clock=clock) as robot:
        try:
            return calibrate(robot, SimulatedOperator(world), "simulated", bench.ball_diameter_mm, practise)
        except CalibrationError as error:
            raise CalibrationError(f"{_described(bench)}: {error}") from error


def _described(bench: Arena) -> str:
    """The routine's advice is for a person at a real arena, so name the settings that it depends on."""
    stick = bench.stick or Stick()
    return (
        f"the simulated robot cannot be calibrated with wall_brightness {bench.wall_brightness:g}, "
        f"ball_diameter_mm {bench.ball_diameter_mm:g} and a stick of diameter_mm {stick.diameter_mm:g}, "
        f"height_mm {stick.height_mm:g} and brightness {stick.brightness:g}"
    )
