"""Calibrates a simulated robot as a person would a real one: through the driver, with an unsteady hand."""

import functools
import math
import random
from dataclasses import replace

from khepera import Khepera
from khepera.calibration import Calibration
from khepera.calibration.procedure import STICK_GAP_MM, CalibrationError, Scene, calibrate
from khepera.clock import VirtualClock
from sim.arena import Arena, Stick
from sim.body import Body
from sim.emulator import Emulator, VirtualLink
from sim.engine import Engine, EngineName
from sim.engines import engine_named


class SimulatedOperator:
    """Places things to within about a millimetre and two degrees."""

    def __init__(self, world: Engine) -> None:
        self._world, self._random = world, random.Random(repr(world.body))

    def arrange(self, scene: Scene) -> None:
        world, arena, error = self._world, self._world.arena, self._random.uniform
        radius_mm, x_mm, y_mm = world.body.infrared.radius_mm, arena.width_mm / 2, arena.height_mm / 2
        if scene is Scene.STICK:
            assert arena.stick
            distance_mm = radius_mm + STICK_GAP_MM + arena.stick.diameter_mm / 2 + error(-2, 2)
            world.place_robot(
                arena.stick.x_mm + distance_mm / 2**0.5,
                arena.stick.y_mm + distance_mm / 2**0.5,
                225 + error(-2, 2),
            )
            return
        world.place_ball(0, arena.width_mm - 30, arena.height_mm - 30)
        if scene is Scene.WALL:
            world.place_robot(arena.width_mm - radius_mm - error(0, 0.5), y_mm, error(-2, 2))
        else:
            world.place_robot(x_mm, y_mm)
        if scene is Scene.BALL:
            world.place_ball(
                0, x_mm + radius_mm + arena.ball_diameter_mm / 2 + error(0, 0.5), y_mm + error(-1.5, 1.5)
            )

    def measure_wall_gap_mm(self) -> float:
        world = self._world
        gap_mm = world.arena.width_mm - world.truth().x_mm - world.body.infrared.radius_mm
        return math.floor(gap_mm + self._random.random())

    def will_retry(self, problem: Exception) -> bool:
        return False


def calibrated(
    body: Body, arena: Arena | None = None, turrets: bool = True, engine: EngineName = "planar"
) -> Calibration:
    """The calibration of a robot with the walls, balls and stick of an arena, made in an empty copy."""
    arena = arena or Arena()
    stick = replace(arena.stick or Stick(), x_mm=Stick.x_mm, y_mm=Stick.y_mm)
    return _calibrated(
        body,
        Arena(
            balls=1,
            ball_diameter_mm=arena.ball_diameter_mm,
            stick=stick,
            wall_brightness=arena.wall_brightness,
        ),
        turrets,
        engine,
    )


@functools.lru_cache(maxsize=256)
def _calibrated(body: Body, bench: Arena, turrets: bool, engine: EngineName) -> Calibration:
    if engine == "planar" and body == Body.nominal(body.model) and bench == Arena(balls=1):
        return Calibration.nominal(body.model)
    world, clock = engine_named(engine)(bench, body), VirtualClock()
    with Khepera(VirtualLink(Emulator(world, gripper=turrets, camera=turrets), clock), clock=clock) as robot:
        try:
            return calibrate(robot, SimulatedOperator(world), "simulated", bench.ball_diameter_mm)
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
