"""Each tick of a task as a frame, and frames packed small enough to keep."""

import dataclasses
import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from khepera.calibration import Calibration
from khepera.odometry import Pose
from khepera.tick import Senses
from khepera_lab.records.contents import TaskTable
from macros import TaskEnv
from macros.loop import UNWIND
from sim.body import Body
from sim.engine import Truth

UNWINDING = "unwinding the tether"  # in place of a macro
MAX_ITEMS = 16  # a longer array in a task's memory is left out


@dataclass(frozen=True)
class Frame:
    """One tick. Readings are as the robot last gave them, and empty if the task never asks for them."""

    seconds: float  # since the trial began
    decision: int  # from 1
    macro: str
    state: int
    features: Sequence[str] = ()  # those that hold
    proximity: Sequence[int] = ()  # from 0 to 1023, clockwise from the left; larger is nearer
    ambient: Sequence[int] = ()  # from the same sensors; smaller is brighter
    image: Sequence[int] = ()  # 64 grey levels from 0 to 255, from the left
    wheels: Sequence[int] = ()  # the left and right speeds as commanded, in the protocol's units
    arm: int = 0  # its reading
    jaws_mm: float = 0.0
    odometry: Pose | None = None  # from where the trial began
    memory: dict[str, Any] = field(default_factory=dict)  # the task's fields, rounded, by their dotted names
    truth: Truth | None = None  # in the simulator


class Filming:
    """Makes the frames of one trial. Tell it of each `decision` and `macro`, and let it `shoot` each tick."""

    def __init__(self, env: TaskEnv) -> None:
        self.decision, self.macro = 0, "getting ready"
        self._env, self._names = env, list(_names(env.task.memory))
        self._read = attrgetter(*self._names)
        self._pose = Pose()
        self._start_s: float | None = None

    def shoot(self, senses: Senses, memory: Any) -> Frame:
        """The frame of the tick that has just ended."""
        env = self._env
        if self._start_s is None:
            self._start_s, self._start_deg = senses.time_s - senses.tick_s, senses.heading_deg
            self._travel_mm = senses.travel_mm
        turn_deg = senses.heading_deg - self._start_deg - self._pose.heading_deg
        self._pose = self._pose.along(senses.travel_mm - self._travel_mm, turn_deg)
        self._travel_mm = senses.travel_mm
        state, running, _, wheels, arm = env.progress
        if running == len(env.task.macros) + UNWIND:
            self.macro = UNWINDING
        return Frame(
            round(senses.time_s - self._start_s, 3),
            self.decision,
            self.macro,
            state,
            env.task.holding(state),
            tuple(senses.proximity.tolist()),
            _if_read(senses.ambient),
            _if_read(senses.image),
            wheels,
            arm,
            round(senses.jaws_mm, 1),
            Pose(*(round(each, 1) for each in self._pose)),
            dict(zip(self._names, map(_plain, self._read(memory)), strict=True)),
            env.world and env.world.truth(),
        )


def body_of(calibration: Calibration, gripper: bool) -> Body:
    """A real robot, as far as it can be drawn."""
    return dataclasses.replace(Body.twin(calibration), turrets=gripper)


def packed(frames: Sequence[Frame]) -> bytes:
    """A robot's frames as zlib-compressed JSON, with a list for each field."""
    columns = {name: [getattr(frame, name) for frame in frames] for name in _KEPT}
    memory = {name: [frame.memory[name] for frame in frames] for name in frames[0].memory}
    for values in memory.values():
        if values.count(values[0]) == len(values):
            del values[1:]
    return zlib.compress(
        json.dumps(columns | {"memory": memory}, separators=(",", ":"), default=str).encode()
    )


def unpacked(data: bytes, task: TaskTable) -> Iterator[Frame]:
    """The inverse of `packed`. A memory field that never changed has one value."""
    columns = json.loads(zlib.decompress(data))
    memory = columns.pop("memory")
    for index, values in enumerate(zip(*columns.values(), strict=True)):
        row = {name: _tupled(value) for name, value in zip(columns, values, strict=True)}
        row["odometry"], row["features"] = Pose(*row["odometry"]), task.holding(row["state"])
        yield Frame(**row, memory={name: each[index % len(each)] for name, each in memory.items()})


_KEPT = [each.name for each in dataclasses.fields(Frame) if each.name not in ("features", "memory", "truth")]


def _names(memory: Any) -> Iterator[str]:
    for each in dataclasses.fields(memory):
        if dataclasses.is_dataclass(value := getattr(memory, each.name)):
            yield from (f"{each.name}.{name}" for name in _names(value))
        elif (
            isinstance(value, int | float | np.number | np.bool_ | np.ndarray) and np.size(value) <= MAX_ITEMS
        ):
            yield each.name


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return (value.round(2) if value.dtype.kind == "f" else value).tolist()
    return round(value, 2) if isinstance(value, float) else value


def _if_read(values: np.ndarray) -> tuple[int, ...]:
    readings = tuple(values.tolist())
    return readings if any(readings) else ()


def _tupled(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
