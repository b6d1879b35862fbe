"""A task as a Gymnasium environment: on the fast simulator, on the emulator, or on a robot."""

import dataclasses
from pathlib import Path
from typing import Any

from khepera import Khepera
from khepera.calibration import Calibration
from khepera.models import ModelName
from khepera.timing import BAUDRATES, DEFAULT_BAUDRATE
from khepera_lab.rigs import EmulatedRig, FastRig
from macros import BALL_AND_STICK, Task, TaskEnv
from macros.env import Reset
from macros.rig import LineRig, OnTick
from sim.arena import Arena
from sim.assistant import calibrated
from sim.body import Body
from sim.emulator import Emulator
from sim.faults import NO_FAULTS, Faults
from sim.world import World


def simulated(
    task: Task = BALL_AND_STICK,
    *,
    arena: Arena | None = None,
    model: ModelName = "khepera2",
    robot_seed: int | None = None,
    calibration: Calibration | None = None,
    baud: int = DEFAULT_BAUDRATE,
    latency_ms: float = 0,
    faults: Faults | None = None,
    **options: Any,
) -> TaskEnv:
    """In the compiled loop; or, given `faults`, in bytes through the driver and the emulator.

    The robot is the nominal one of its model, or a twin of `calibration`. A `robot_seed` draws whatever that
    leaves open from the spread of real robots. `options` are those of `TaskEnv`.
    """
    if baud not in BAUDRATES:
        raise ValueError(f"a Khepera's baud rate is one of {sorted(BAUDRATES)}, not {baud}")
    arena = arena or Arena()
    body, calibration = _robot(model, robot_seed, calibration, arena)
    world = World(arena, body)
    if faults is None:
        return TaskEnv(FastRig(task, calibration, world, baud, latency_ms), **options)
    faults = dataclasses.replace(faults, latency_ms=faults.latency_ms + latency_ms)
    return TaskEnv(EmulatedRig(task, calibration, Emulator(world, baud, faults)), **options)


def emulated(task: Task = BALL_AND_STICK, *, faults: Faults = NO_FAULTS, **options: Any) -> TaskEnv:
    """Like `simulated`, and with the same records, but always in bytes, on a virtual clock."""
    return simulated(task, faults=faults, **options)


def on_robot(
    robot: Khepera,
    task: Task = BALL_AND_STICK,
    *,
    calibration: Calibration | None = None,
    reset: Reset = "carry-on",
    on_tick: OnTick | None = None,
    **options: Any,
) -> TaskEnv:
    """On a robot that the caller has opened, and will close."""
    env = TaskEnv(LineRig(task, calibration or Calibration.nominal(), robot), reset, **options)
    env.on_tick = on_tick
    return env


def make(
    port: str | None = None, calibration: Calibration | str | Path | None = None, **options: Any
) -> TaskEnv:
    """What `gymnasium.make("khepera_lab:BallAndStick-v0")` calls. Closing the environment releases its port."""
    if isinstance(calibration, str | Path):
        calibration = Calibration.load(calibration)
    if port is None:
        return simulated(calibration=calibration, **options)
    calibration = calibration or Calibration.nominal(options.pop("model", "khepera2"))
    robot = Khepera(port, options.pop("baud", DEFAULT_BAUDRATE), calibration=calibration)
    try:
        robot.leash = calibration.leash
        env = on_robot(robot, calibration=calibration, **options)
    except BaseException:
        robot.close()
        raise
    env.rig.close = robot.close  # type: ignore[method-assign]
    return env


make.metadata = TaskEnv.metadata  # type: ignore[attr-defined]


def _robot(
    model: ModelName, seed: int | None, calibration: Calibration | None, arena: Arena
) -> tuple[Body, Calibration]:
    if calibration:
        return Body.twin(calibration, seed), calibration
    body = Body.nominal(model) if seed is None else Body.drawn(model, seed)
    return body, calibrated(body, arena)
