"""A task as a Gymnasium environment: on the fast simulator, on the emulator, or on a robot."""

import dataclasses
import logging
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_jsonable_python

from khepera import Khepera
from khepera.calibration import Calibration
from khepera.clock import Clock
from khepera.documents import Document, DocumentError
from khepera.models import ModelName
from khepera.transport.timing import DEFAULT_BAUDRATE, check_baudrate
from khepera_lab.envs.backends import EmulatedBackend, FastBackend, RobotBackend
from khepera_lab.envs.preflight import preflight
from macros import BALL_AND_STICK, Task, TaskEnv, tasks
from macros.backend import require_turrets
from macros.env import Reset
from sim.arena import Arena, with_changes
from sim.body import Body
from sim.emulator import Emulator
from sim.engine import EngineName
from sim.engines import engine_named
from sim.faults import NO_FAULTS, Faults
from sim.operator import fit_for_use
from sim.placement import floor_of
from sim.world import World

_log = logging.getLogger(__name__)


def arena_of(task: Task, changes: Arena | Mapping[str, Any] | None = None) -> Arena:
    """The task's usual arena with some of its keys changed; or, given a whole `Arena`, that.

    Raises:
        ValueError: if it cannot be built, or lacks what the task needs.
    """
    arena = changes if isinstance(changes, Arena) else _validated(task, changes or {})
    zones = {f"zones.{zone.name}" for zone in arena.zones}
    if lacking := [key for key in task.needs if not (key in zones or getattr(arena, key, None))]:
        raise ValueError(f"the task '{task.name}' needs an arena with {' and '.join(lacking)}")
    if arena.is_divided:
        floor_of(arena).check_starts()
    return arena


def twin_arena(arena: Arena, given: Container[str], calibration: Calibration | None) -> Arena:
    """The arena with the balls that a robot was calibrated with, unless their size is among the keys `given`.

    Raises:
        ValueError: if balls of that size cannot be simulated there.
    """
    if not (calibration and arena.balls) or "ball_diameter_mm" in given:
        return arena
    try:
        return dataclasses.replace(arena, ball_diameter_mm=calibration.ball_diameter_mm)
    except ValueError as error:
        raise ValueError(f"the calibration's balls cannot be simulated: {error}") from None


class _Setting(BaseModel):
    model_config = ConfigDict(defer_build=True)
    arena: Arena


def _validated(task: Task, changes: Mapping[str, Any]) -> Arena:
    document = Document()
    document.override(("arena",), with_changes(*to_jsonable_python([{**task.arena}, {**changes}])))
    try:
        return document.validate(_Setting).arena
    except DocumentError as error:
        raise ValueError(f"the task '{task.name}': {error}") from None


def simulated(
    task: Task = BALL_AND_STICK,
    *,
    arena: Arena | Mapping[str, Any] | None = None,
    model: ModelName = "khepera2",
    robot_seed: int | None = None,
    calibration: Calibration | None = None,
    baud: int = DEFAULT_BAUDRATE,
    latency_ms: float = 0,
    faults: Faults | None = None,
    engine: EngineName = "planar",
    **options: Any,
) -> TaskEnv:
    """A task on a simulated robot: compiled or, with `faults` or MuJoCo, through the driver and emulator.

    Args:
        task: What the robot is to do.
        arena: Keys to change in the task's usual arena, or a whole one.
        model: Of the robot, which is the nominal one unless the next two say otherwise.
        robot_seed: Draws all that is unknown from the spread of real robots, and calibrates the result.
        calibration: Makes the robot a twin of a real one, with its balls unless `arena` gives their size.
        baud: The line's speed, which sets the length of a tick.
        latency_ms: Added to every reply.
        faults: What goes wrong on the line.
        engine: The physics.
        **options: Those of `TaskEnv`.

    Raises:
        ValueError: For an unknown baud rate or engine, or an arena that does not suit the task.
    """
    check_baudrate(baud)
    if not isinstance(arena, Arena):
        arena = twin_arena(arena_of(task, arena), arena or {}, calibration)
    arena, make_world = arena_of(task, arena), engine_named(engine)
    turrets = task.needs_gripper or task.needs_camera
    body = Body.chosen(model, calibration, robot_seed, turrets)
    if calibration is None:
        body, calibration = fit_for_use(body, robot_seed, arena, engine, task.practice)
    world = make_world(arena, body)
    if faults is None and isinstance(world, World):
        return TaskEnv(FastBackend(task, calibration, world, baud, latency_ms), **options)
    faults = faults or NO_FAULTS
    faults = dataclasses.replace(faults, latency_ms=faults.latency_ms + latency_ms)
    return TaskEnv(EmulatedBackend(task, calibration, Emulator(world, baud, faults)), **options)


def emulated(task: Task = BALL_AND_STICK, *, faults: Faults = NO_FAULTS, **options: Any) -> TaskEnv:
    """Like `simulated`, and with the same records, but always in bytes, on a virtual clock."""
    return simulated(task, faults=faults, **options)


def on_robot(
    robot: Khepera,
    task: Task = BALL_AND_STICK,
    *,
    model: ModelName | None = None,
    calibration: Calibration | None = None,
    reset: Reset = "carry-on",
    warn: Callable[[str], None] = _log.warning,
    owns_robot: bool = False,
    **options: Any,
) -> TaskEnv:
    """On an open robot, which is checked against its `calibration`. It may turn, to measure what that lacks.

    What the operator should know goes to `warn`. With `owns_robot`, closing the environment closes the robot.
    `options` are those of `TaskEnv`. With no calibration, `model` overrules what the readings suggest.

    Raises:
        KheperaError: if the robot lacks a turret for the task, does not fit the calibration, or needs one.
    """
    require_turrets(task, robot)
    if calibration and robot.has_gripper:
        robot.gripper.calibration = calibration
    calibration = preflight(robot, task, calibration, model, warn)
    robot.leash = calibration.leash
    return TaskEnv(RobotBackend(task, calibration, robot, owns_robot), reset, **options)


def on_port(
    port: str | Path,
    task: Task = BALL_AND_STICK,
    *,
    calibration: Calibration | None = None,
    baud: int = DEFAULT_BAUDRATE,
    clock: Clock | None = None,
    **options: Any,
) -> TaskEnv:
    """Like `on_robot`, with the robot at a serial port or URL. Closing the environment releases the port."""
    robot = Khepera(port, baud, clock=clock, calibration=calibration)
    try:
        return on_robot(robot, task, calibration=calibration, owns_robot=True, **options)
    except BaseException:
        robot.close()
        raise


def make(
    task: Task | str = BALL_AND_STICK,
    port: str | Path | None = None,
    calibration: Calibration | str | Path | None = None,
    **options: Any,
) -> TaskEnv:
    """What `gymnasium.make` calls: `on_port` if there is a `port`, and otherwise `simulated`."""
    task = tasks.named(task) if isinstance(task, str) else task
    if isinstance(calibration, str | Path):
        calibration = Calibration.load(calibration)
    if port is None:
        return simulated(task, calibration=calibration, **options)
    return on_port(port, task, calibration=calibration, **options)


vars(make)["metadata"] = TaskEnv.metadata  # from which Gymnasium offers "rgb_array_list" too
