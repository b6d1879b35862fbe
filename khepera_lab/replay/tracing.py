"""Runs a recorded trial again, tick by tick. Its run's seed and its decisions fix all that happened."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from khepera.tick import Senses
from khepera_lab.experiment import Experiment
from khepera_lab.records import Records, RecordsError
from khepera_lab.records.contents import Trial
from macros import TaskEnv
from sim.body import Body
from sim.drawing import reach_mm
from sim.world import Truth, World


@dataclass(frozen=True)
class Frame:
    """One tick."""

    seconds: float  # since the trial began
    decision: int  # from 1
    macro: str
    state: int
    features: tuple[str, ...]  # those that hold
    proximity: tuple[int, ...]  # as the robot last read them
    image: tuple[int, ...]  # the camera's last scan, whether or not the robot read it
    truth: Truth
    reach_mm: float  # of the fingers, ahead of the robot's centre; 0 in a task without the gripper
    body: Body

    @property
    def radius_mm(self) -> float:
        return self.body.infrared.radius_mm


def trace(folder: str | Path, learner: str, run: int, trial: int) -> list[Frame]:
    """The frames of a simulated trial. Runs and trials count from 1. This runs the study's Python files."""
    records = Records.read(folder)
    if not records.simulated:
        raise RecordsError(f"{folder} was recorded on a port, and only simulated trials can be replayed")
    seeds, history = records.seeds(learner, run), records.history(learner, run)
    if not 1 <= trial <= len(history):
        raise RecordsError(f"run {run} of {learner} has trials 1 to {len(history)}, and no trial {trial}")
    experiment = Experiment.of(records)
    with experiment.code.blamed():
        env = experiment.simulator(seeds, label=learner)
        for earlier in history[: trial - 1]:
            experiment.start(env, learner, seeds, earlier.number)
            _repeat(env, earlier)
        experiment.start(env, learner, seeds, trial)
        return _Filming(env).film(history[trial - 1])


def _repeat(env: TaskEnv, trial: Trial) -> None:
    for step in trial.steps:
        _step(env, step, trial)


def _step(env: TaskEnv, step: Any, trial: Trial) -> None:
    state, *_, info = env.step(int(step["action"]))
    if (state, info["ticks"]) != (step["next_state"], step["ticks"]):
        raise RecordsError(
            f"trial {trial.number} does not repeat as it was recorded: computers may round differently, "
            "or the task may draw random numbers of its own"
        )


class _Filming:
    def __init__(self, env: TaskEnv) -> None:
        self._env, self._start_s = env, env.world.truth().time_s
        # Reading a sensor draws random numbers, so the camera is read in a copy of the world.
        self._copy = World(env.world.arena, env.world.body)
        self._frames: list[Frame] = []
        self._decision, self._macro = 0, ""

    def film(self, trial: Trial) -> list[Frame]:
        self._env.on_tick = self._shoot
        for number, step in enumerate(trial.steps, 1):
            self._decision, self._macro = number, self._env.task.macros[step["action"]].name
            _step(self._env, step, trial)
        return self._frames

    def _shoot(self, senses: Senses, memory: Any) -> None:
        world, state = self._copy, self._env.progress.state
        world.record[:] = self._env.world.record
        truth = world.truth()
        frame = Frame(
            seconds=truth.time_s - self._start_s,
            decision=self._decision,
            macro=self._macro,
            state=state,
            features=self._env.task.holding(state),
            proximity=tuple(senses.proximity.tolist()),
            image=tuple(world.image()),
            truth=truth,
            reach_mm=reach_mm(world) if self._env.task.needs_gripper else 0.0,
            body=world.body,
        )
        self._frames.append(frame)
