"""Where a task runs: the contract that the environment needs, and its form on a serial line."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from khepera import Khepera
from khepera.calibration import Calibration
from khepera.clock import NS_PER_MS
from khepera.control.exchange import TimedRobot, exchange
from khepera.control.schedule import SCAN_PERIOD_MS, begin, forget
from khepera.errors import Unsupported
from khepera.tick import Senses
from macros import loop
from macros.interpreter import interpreted
from macros.loop import Cycle, MacroResult
from macros.task import Task

type OnTick = Callable[[Senses, Any], None]

_LATE_NS = 200 * NS_PER_MS  # between two actions, after which the watchdog may have stopped the wheels


class Backend(ABC):
    """A robot, real or simulated, with the control loop of a task."""

    _cycle: Cycle
    on_tick: OnTick | None = None
    world: Any = None  # the simulator's, if there is one

    def __init__(self, task: Task, calibration: Calibration) -> None:
        self.task, self.calibration = task, calibration

    @property
    def senses(self) -> Senses:
        return self._cycle.senses

    @property
    def memory(self) -> Any:
        return self._cycle.memory

    @property
    def progress(self) -> loop.Progress:
        return loop.progress(self._cycle)

    @property
    def rolling(self) -> bool:
        """Whether the wheels were last told to turn."""
        return bool(self._cycle.schedule.left or self._cycle.schedule.right)

    def start_over(self) -> None:
        self._cycle.running = loop.NONE

    def _new_cycle(self) -> Cycle:
        return Cycle(*begin(self.calibration), copy.deepcopy(self.task.memory))

    def _tell(self, senses: Senses, memory: Any) -> None:
        if self.on_tick:
            self.on_tick(senses, memory)

    @abstractmethod
    def perform(self, index: int) -> MacroResult:
        """Run a macro or routine until a decision falls due."""

    @abstractmethod
    def clear_memory(self, seed: int) -> None:
        """Give the task its first memory, with this seed for its random numbers."""

    @abstractmethod
    def restart(self, seed: int) -> None:
        """Begin a run. A simulated world begins afresh."""

    @abstractmethod
    def halt(self) -> None: ...

    def close(self) -> None:
        self.halt()

    def scatter(self, band_mm: float) -> None:
        raise ValueError('only a simulated robot can be scattered: use reset="carry-on" or "operator"')

    def picture(self) -> np.ndarray | None:
        return None


def require_turrets(task: Task, robot: Khepera) -> None:
    """Raises `Unsupported` if the robot lacks one that the task reads."""
    for needed, there, turret in (
        (task.needs_gripper, robot.has_gripper, "gripper"),
        (task.needs_camera, robot.has_camera, "K213 camera"),
    ):
        if needed and not there:
            raise Unsupported(f"the task '{task.name}' needs a {turret} turret, and this robot shows none.")


class LineBackend(Backend):
    """A robot behind the driver. Wheels that turn on between actions stay under its watchdog."""

    def __init__(
        self, task: Task, calibration: Calibration, robot: Khepera, owns_robot: bool = False
    ) -> None:
        super().__init__(task, calibration)
        require_turrets(task, robot)
        if task.needs_camera:
            robot.camera.set_scan_period(SCAN_PERIOD_MS)
        self.robot, self._cycle = robot, self._new_cycle()
        self._port, self._owns_robot = TimedRobot(robot), owns_robot
        self._perform = interpreted(task, exchange, self._tell)
        self._watch = ExitStack()

    def perform(self, index: int) -> MacroResult:
        self._count_pause()
        try:
            with self.robot.control_loop():
                self._watch.close()
                outcome = self._perform(self._port, self._cycle, index)
                if self.rolling:
                    self._watch.enter_context(self.robot.control_loop())
                return outcome
        except BaseException:
            self._cycle.running, self._port.counted_ns = loop.NONE, None
            forget(self._cycle.schedule)
            raise

    def _count_pause(self) -> None:
        """Robot time stands still between decisions, but for as long as the wheels turn on."""
        port, earliest_ns = self._port, self.robot.clock.now_ns() - _LATE_NS
        if not self.rolling:
            port.counted_ns = None
        elif port.counted_ns is not None and port.counted_ns < earliest_ns:
            port.counted_ns = earliest_ns
            forget(self._cycle.schedule)

    def clear_memory(self, seed: int) -> None:
        self._cycle.memory = copy.deepcopy(self.task.memory)
        self._cycle.memory.seed = seed

    def restart(self, seed: int) -> None:
        """A real arena is as it is."""

    def close(self) -> None:
        with self._watch:
            self.robot.close() if self._owns_robot else self.halt()

    def halt(self) -> None:
        if self.rolling:
            self.robot.stop()
            forget(self._cycle.schedule)
        self._watch.close()
        self._port.counted_ns = None
