"""What the learners of a study meet under one condition: the task, its arena and the robot."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

import learning
from khepera.calibration import Calibration
from khepera.documents import Key
from khepera_lab import envs
from khepera_lab.errors import StudyError
from khepera_lab.records.contents import Seeds, TaskTable
from khepera_lab.study.settings import DEFAULT_TASK, Study, is_task_file
from khepera_lab.study.sources import watching
from khepera_lab.study.user_code import UserCode
from macros import Task, TaskEnv, tasks
from sim.arena import Arena


@dataclass(frozen=True)
class Setup:
    """Its `study` leaves nothing open: the task's own arena, discount and limit are filled in."""

    study: Study
    task: Task
    arena: Arena
    calibration: Calibration | None

    @classmethod
    def of(cls, study: Study, code: UserCode, simulated: bool) -> Setup:
        """Only while `code` is loading. Raises `StudyError` for a setting that the task cannot have."""
        task = _task(study, code)
        with watching():  # apart from the code, since on a port it may change between sessions
            calibration = Calibration.load(study.robot.calibration) if study.robot.calibration else None
        try:
            arena = envs.arena_of(task, study.arena)
            arena = envs.twin_arena(arena, study.arena, calibration if simulated else None)
        except ValueError as error:
            raise refusal(study, ("arena", *mentioned(error, study.arena)), str(error)) from None
        usual = {name: getattr(task, name) for name in {"max_decisions", "discount"} - study.model_fields_set}
        keys = to_jsonable_python(arena)
        if {"robot", "robot.calibration"} & study.sweep.keys() and "ball_diameter_mm" not in study.arena:
            del keys["ball_diameter_mm"]  # or the first twin's would hold for all, once the study is recorded
        whole = study.changed(usual | {"arena": keys, "reset": _reset(study, simulated)})
        return cls(whole, task, arena, calibration)

    def is_of_a_kind_with(self, other: Setup) -> bool:
        """Whether the records of one study can hold the trials of both tasks."""
        mine, theirs = (
            (tabulate(it), it.arena, it.max_decisions, it.discount) for it in (self.task, other.task)
        )
        return mine == theirs

    def simulator(self, seeds: Seeds, make: Callable[..., TaskEnv], **options: Any) -> TaskEnv:
        """A run's environment, from one of the factories in `envs`."""
        study, robot = self.study, self.study.robot
        return make(
            self.task,
            arena=self.arena,
            engine=study.engine,
            model=self.calibration.model if self.calibration else robot.model,
            robot_seed=seeds.robot if robot.vary else None,
            calibration=self.calibration,
            baud=robot.baud,
            latency_ms=robot.latency_ms,
            reset=study.reset,
            cost=study.cost,
            max_decisions=study.max_decisions,
            **options,
        )


def refusal(study: Study, key: Key, message: str) -> StudyError:
    """An error that names the file and line of a key."""
    return StudyError(": ".join(filter(None, [study.place(*key), str(key[0]), message])))


def mentioned(error: Exception, names: Container[str]) -> list[str]:
    """The first of these settings that an error speaks of, if any."""
    return [word for word in re.findall(r"[\w-]+", str(error)) if word in names][:1]


def _task(study: Study, code: UserCode) -> Task:
    task = _named_task(study, code)
    try:
        return task.tuned(**study.thresholds) if study.thresholds else task
    except ValueError as error:
        raise refusal(study, ("thresholds", *mentioned(error, study.thresholds)), str(error)) from None


def _named_task(study: Study, code: UserCode) -> Task:
    if is_task_file(name := study.task or DEFAULT_TASK):
        if not isinstance(task := code.get(name, "task"), Task):
            raise StudyError(f"{name}: `task` should be a macros.Task, not {type(task).__name__}")
        return task
    try:
        return tasks.named(name)
    except ValueError as error:
        raise refusal(study, ("task",), str(error)) from None


def _reset(study: Study, simulated: bool) -> str:
    usual, impossible = ("scatter", "operator") if simulated else ("carry-on", "scatter")
    if study.reset == impossible:
        where = "needs --port" if simulated else "is for the simulator; on a port, use carry-on or operator"
        raise refusal(study, ("reset",), f"{impossible} {where}")
    return study.reset or usual


def tabulate(task: Task) -> TaskTable:
    """A task as plain data."""
    states = range(task.states)
    return TaskTable(
        name=task.name,
        features=list(task.features),
        macros=[macro.name for macro in task.macros],
        masks=[[bool(allowed) for allowed in mask] for mask in task.masks],
        descriptions=[task.describe(state) for state in states],
        handcrafted=[task.handcrafted_action(state) for state in states] if task.handcrafted else None,
        levels=[list(feature.labels) for feature in task.space.features],
        measure=task.reward.name if task.reward else None,
        lower_is_better=bool(task.reward and task.reward.lower_is_better),
        endless=task.endless,
        failures=[state for state in states if task.endings[state] == "failure"],
    )


def learning_problem(table: TaskTable, study: Study) -> learning.Problem:
    """What a learner is told of a task."""
    named = zip(table.features, table.levels or [], strict=False)
    return learning.Problem(
        len(table.masks),
        len(table.macros),
        study.discount,
        table.digits,
        action_names=tuple(table.macros),
        feature_names=tuple(table.features),
        feature_values={feature: tuple(names) for feature, names in named if names},
        cost_unit=study.cost,
        endless=table.endless,
        failures=table.failures,
    )
