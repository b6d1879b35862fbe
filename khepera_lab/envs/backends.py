"""Where a task runs: compiled with the physics, in bytes on the emulator, or on a robot."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from khepera import Khepera
from khepera.calibration import Calibration
from khepera.clock import NS_PER_MS, VirtualClock
from khepera.control.schedule import SCAN_PERIOD_MS
from khepera.tick import Senses
from khepera.transport.timing import byte_ns
from khepera_jit import Compiled, CompileError, compiled, fields_of, record_of, restorer
from khepera_lab.envs.jams import GripperWatch
from macros import Task, loop, tasks
from macros.backend import Backend, LineBackend
from macros.interpreter import interpreted, unasked_readings
from macros.loop import MacroResult
from sim.emulator import Emulator, VirtualLink
from sim.planar import exchange
from sim.world import World
lazy from sim.drawing import draw

_log = logging.getLogger(__name__)


class _Simulated(Backend):
    def _restart_world(self, seed: int, time_ns: int = 0) -> None:
        self.world.restart(seed, time_ns)
        self.world.set_scan_period(SCAN_PERIOD_MS)

    def scatter(self, band_mm: float) -> None:
        self.world.scatter(band_mm)

    def picture(self) -> np.ndarray:
        return draw(self.world)


class FastBackend(_Simulated):
    """Python is entered once a decision, unless somebody watches each tick or the task does not compile."""

    world: World

    def __init__(
        self, task: Task, calibration: Calibration, world: World, baud: int, latency_ms: float
    ) -> None:
        super().__init__(task, calibration)
        self.world, self._wire = world, (byte_ns(baud), round(latency_ms * NS_PER_MS))
        self._record = record_of(self._new_cycle())
        self._blank_cycle, self._blank_memory = restorer(self._record), restorer(self._record["memory"])
        self._cycle = fields_of(self._record)
        self._interpreted = interpreted(task, self._exchange, self._tell)
        self._built_in = tasks.is_built_in(task)

    @functools.cached_property
    def _compiled(self) -> Callable[..., MacroResult] | None:
        """Made when first needed, so that watching a macro that was just edited waits for no compiler."""
        return _compile(self.task, self.world.record, self._record)

    @functools.cached_property
    def _exchange_records(self) -> Callable[..., None]:
        linked = _linked_exchange(self.world.record, self._record)
        return compiled(lambda world, schedule, senses, due: linked(world, schedule, senses, due), records=3)

    @property
    def is_compiled(self) -> bool:
        return self._compiled is not None

    def cache_physics(self) -> None:
        """Compile the physics alone."""
        _linked_exchange(self.world.record, self._record)

    def cache_loop(self) -> None:
        """Put the task's loop in the cache without waiting for the physics. This process must not run it."""
        records = self.world.record, self._record
        _loop(self.task, _linked_exchange(*records, hollow=True)).prepared(*records, 0)

    def perform(self, index: int) -> MacroResult:
        if self.on_tick or not (perform := self._compiled):
            return self._interpreted(None, self._cycle, index)
        if self._built_in:
            return perform(self.world.record, self._record, index)
        undo_world, undo_cycle = restorer(self.world.record), restorer(self._record)
        try:
            return perform(self.world.record, self._record, index)
        except Exception as error:
            # Machine code does not know its lines, so make the same decision fail again in Python.
            undo_world()
            undo_cycle()
            self._interpreted(None, self._cycle, index)
            raise ValueError(f"the task '{self.task.name}' fails only when compiled: {error}") from error

    def clear_memory(self, seed: int) -> None:
        self._blank_memory()
        self._cycle.memory.seed = seed

    def restart(self, seed: int) -> None:
        self._restart_world(seed)
        self.world.state.wire.byte_ns, self.world.state.wire.latency_ns = self._wire
        self._blank_cycle()

    def halt(self) -> None:
        """Time stands still between decisions."""

    def _exchange(self, _port: None, _schedule: object, _senses: object, requests: int) -> None:
        self._exchange_records(self.world.record, self._record["schedule"], self._record["senses"], requests)


class EmulatedBackend(_Simulated, LineBackend):
    """The driver talks to the emulator in this process, on a virtual clock."""

    def __init__(self, task: Task, calibration: Calibration, emulator: Emulator) -> None:
        self.emulator, self.world, clock = emulator, emulator.world, VirtualClock()
        robot = Khepera(VirtualLink(emulator, clock), emulator.baud, clock=clock, calibration=calibration)
        super().__init__(task, calibration, robot)

    def restart(self, seed: int) -> None:
        self._restart_world(seed, self.robot.clock.now_ns())
        self._cycle = self._new_cycle()


class RobotBackend(LineBackend):
    """A robot that may be real, so its gripper is watched for jams. A jam raises `Stalled`."""

    def __init__(self, task: Task, calibration: Calibration, robot: Khepera, owns_robot: bool) -> None:
        super().__init__(task, calibration, robot, owns_robot)
        watched = robot, self._cycle.schedule, self.senses, self.halt
        self.gripper = GripperWatch(*watched) if task.needs_gripper else None

    def _tell(self, senses: Senses, memory: Any) -> None:
        super()._tell(senses, memory)
        if self.gripper:
            self.gripper.look()


_loops: dict[tuple[object, ...], Callable[..., MacroResult] | None] = {}
_exchange = compiled(exchange.exchange, boundscheck=False, records=3)


def _linked_exchange(world: np.ndarray, cycle: np.ndarray, hollow: bool = False) -> Callable[..., None]:
    """The physics is compiled apart from the task, so that an edit to a macro does not compile it again."""
    return _exchange.linked(world, cycle["schedule"], cycle["senses"], 0, hollow=hollow)


def _loop(task: Task, exchange: loop.Exchange) -> Compiled[MacroResult]:
    return compiled(loop.build(task, exchange), inline=True, records=2)


def _compile(task: Task, world: np.ndarray, cycle: np.ndarray) -> Callable[..., MacroResult] | None:
    """The task's compiled loop, or None, with a warning given once, if numba cannot compile it."""
    if unasked := unasked_readings(task):
        _warn_once(f"it may use senses.{unasked[0]}, which its `reads` do not ask for")
        return None
    perform = _loop(task, _linked_exchange(world, cycle))
    key = perform.dispatcher, cycle.dtype
    if key not in _loops:
        try:
            _loops[key] = perform.prepared(world, cycle, 0)
        except CompileError as error:
            _warn_once(f"numba cannot compile {error}")
            _loops[key] = None
    return _loops[key]


@functools.cache
def _warn_once(cause: str) -> None:
    _log.warning("The task runs in Python, about 100 times more slowly, as %s", cause)
