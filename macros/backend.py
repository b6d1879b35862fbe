"""Where a task runs: the contract that the environment needs, and its form on a serial line."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from khepera import Khepera
from khepera.calibration import Calibration
from khepera.control.exchange import Port, exchange
from khepera.control.schedule import SCAN_PERIOD_MS, begin, forget
from khepera.errors import Unsupported
from khepera.tick import Senses
from macros import loop
from macros.interpreter import interpreted
from macros.loop import Cycle, Outcome
from macros.task import Task

OnTick = Callable[[Senses, Any], None]


class Backend(ABC):
    """A robot, real or simulated, with the control loop of a task."""

    cycle: Cycle
    on_tick: OnTick | None = None
    world: Any = None  # the simulator's, if there is one

    def __init__(self, task: Task, calibration: Calibration) -> None:
        self.task, self.calibration = task, calibration

    def _new_cycle(self) -> Cycle:
        return Cycle(*begin(self.calibration), copy.deepcopy(self.task.memory))

    def _tell(self, senses: Senses, memory: Any) -> None:
        if self.on_tick:
            self.on_tick(senses, memory)

    @abstractmethod
    def perform(self, index: int) -> Outcome:
        """Run a macro or routine until a decision falls due."""

    @abstractmethod
    def clear_memory(self) -> None: ...

    @abstractmethod
    def restart(self, seed: int) -> None:
        """Begin a run. A simulated world begins afresh."""

    @abstractmethod
    def halt(self) -> None: ...

    def close(self) -> None:
        self.halt()

    def scatter(self, band_mm: float) -> None:
        raise ValueError('only a simulated robot can be scattered: use reset="carry-on" or "operator"')

    def hit_within(self, seconds: float) -> bool | None:
        """Whether the stick truly knocked a ball out that lately, if that is the goal and can be known."""
        return None

    def picture(self) -> np.ndarray | None:
        return None


class LineBackend(Backend):
    def __init__(
        self, task: Task, calibration: Calibration, robot: Khepera, owns_robot: bool = False
    ) -> None:
        super().__init__(task, calibration)
        for needed, there, turret in (
            (task.needs_gripper, robot.has_gripper, "gripper"),
            (task.needs_camera, robot.has_camera, "K213 camera"),
        ):
            if needed and not there:
                raise Unsupported(
                    f"the task '{task.name}' needs a {turret} turret, and this robot shows none."
                )
        if task.needs_camera:
            robot.camera.set_scan_period(SCAN_PERIOD_MS)
        self.robot, self.cycle = robot, self._new_cycle()
        self._port, self._owns_robot = Port(robot), owns_robot
        self._perform = interpreted(task, exchange, self._tell)

    def perform(self, index: int) -> Outcome:
        self._port.counted_ns = None
        try:
            with self.robot.control_loop():
                return self._perform(self._port, self.cycle, index)
        except BaseException:
            self.cycle.running = loop.NONE
            forget(self.cycle.schedule)
            raise

    def clear_memory(self) -> None:
        self.cycle.memory = copy.deepcopy(self.task.memory)

    def restart(self, seed: int) -> None:
        """A real arena is as it is."""

    def close(self) -> None:
        self.robot.close() if self._owns_robot else self.halt()

    def halt(self) -> None:
        if self.cycle.schedule.left or self.cycle.schedule.right:
            self.robot.stop()
            forget(self.cycle.schedule)
        self._port.counted_ns = None
