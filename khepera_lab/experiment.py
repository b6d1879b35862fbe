"""A study made ready to run: its task, its learners, its seeds, and what makes it this study and no other."""

import functools
import hashlib
import json
import re
import threading
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

import numpy as np

import learning
from khepera.calibration import Calibration
from khepera.documents import Key, suggestion
from khepera_jit import fingerprint
from khepera_lab import envs
from khepera_lab.errors import StudyError
from khepera_lab.records import Records
from khepera_lab.records.contents import Entrant, Run, Seeds, TaskTable, Trial
from khepera_lab.study import Entry, Study
from khepera_lab.study.tuned import with_tuned
from khepera_lab.study.user_code import UserCode
from khepera_lab.trial_loop import play
from learning.agents.informed import InformedADP
from learning.settings import settings_of
from macros import BALL_AND_STICK, Task, TaskEnv, loop
from sim.body import Body
from sim.planar.exchange import exchange
from sim.world import World

Maker = Callable[..., learning.Learner]  # of a problem, a seed and settings

_SIMULATOR = World, Body, exchange, loop.build, TaskEnv
_SIMULATOR_KEY = "the simulator's code or calibration"


class Experiment:
    """Making one loads the user's files and checks every setting. Nothing runs or moves until asked."""

    def __init__(self, study: Study, simulated: bool = True) -> None:
        self.study = study.model_copy(update={"reset": _reset(study, simulated)})
        self.simulated = simulated
        self.code = UserCode()
        self.calibration = Calibration.load(study.robot.calibration) if study.robot.calibration else None
        self.learners: dict[str, Entrant] = {}
        self._makers: dict[str, Maker] = {}
        self._priors: dict[str, np.ndarray] = {}
        self._spare: dict[int, TaskEnv] = {}  # by thread, as a Dask worker may have several
        with self.code.loading():
            self.task = self._task()
            self.table = _tabulate(self.task)
            self.masks = [tuple(mask) for mask in self.table.masks]
            self.problem = problem_of(self.table, study)
            for index, entry in enumerate(study.learners):
                self._enter(entry, index)
            self.identity = self._identity()  # this imports what their functions will
        self.digest = hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        return Experiment, (self.study, self.simulated)

    @classmethod
    def of(cls, records: Records, *, simulating: bool = True) -> "Experiment":
        """The experiment that made these records. This runs the Python files that its study names.

        Only rebuilding a learner is not `simulating`, and outlasts a change to the simulator.
        """
        experiment = cls(records.study, records.simulated)
        excused = {} if simulating else {_SIMULATOR_KEY: experiment.identity.get(_SIMULATOR_KEY)}
        if difference := experiment.difference(records.identity | excused):
            raise StudyError(f"the study in {records.folder} can no longer be repeated ({difference})")
        return experiment

    @property
    def files(self) -> set[Path]:
        """All that the study needs of the user's."""
        named = [self.study.robot.calibration, *(each.policy or each.prior for each in self.study.learners)]
        return self.code.files | {Path(name) for name in named if name}

    def difference(self, recorded: dict[str, Any]) -> str:
        """In words, the first thing that tells a recorded study from this one; empty if they are the same."""
        for key, now in self.identity.items():
            if (then := recorded.get(key)) != now:
                if "code" in key or isinstance(now, dict):
                    return f"changed: {key}"
                return f"{key} was {then}, and is now {now}"
        return ""

    def seeds(self, learner: str, run: int) -> Seeds:
        """They follow from nothing else, so a run is the same whichever other runs and learners take part."""
        digest = hashlib.sha256(json.dumps([self.study.seed, learner, run]).encode()).digest()
        return Seeds(*np.frombuffer(digest, "<u4", len(Seeds._fields)).tolist())

    def learner(self, label: str, seed: int) -> learning.Learner:
        if label not in self.learners:
            raise StudyError(f"the study has no learner '{label}'; {suggestion(label, self.learners)}")
        learner = self._makers[label](self.problem, seed, **self.learners[label].settings)
        if isinstance(learner, InformedADP) and label in self._priors:
            learner.adopt(self._priors[label])
        return learner

    def simulator(
        self, seeds: Seeds, make: Callable[..., TaskEnv] = envs.simulated, **options: Any
    ) -> TaskEnv:
        """A run's environment, to be reset first with `seeds.world`."""
        study, robot = self.study, self.study.robot
        return make(
            self.task,
            arena=study.arena,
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

    def run(self, label: str, number: int = 1, trials: int | None = None) -> Run:
        """One run in the simulator, in memory."""
        seeds = self.seeds(label, number)
        played = [Trial(i + 1) for i in range(trials or self.study.trials)]
        with self.code.blamed():
            learner = self.learner(label, seeds.learner)
            env = self._spare.pop(threading.get_ident(), None) or self.simulator(seeds)
            for trial in played:
                state, _ = env.reset(seed=seeds.world if trial.number == 1 else None)
                play(trial, state, env.step, learner, self.masks)
            if not self.study.robot.vary:  # making an environment takes a fifth as long as a run
                self._spare[threading.get_ident()] = env
            return Run(label, number, seeds, played, learner.action_values())

    def warm_up(self) -> None:
        """Compile the simulator and each kind of learner here, so that workers need not."""
        for label in {each.algorithm: label for label, each in self.learners.items()}.values():
            self.run(label, trials=1)

    def _task(self) -> Task:
        task = self.code.get(self.study.task, "task") if self.study.task else BALL_AND_STICK
        if not isinstance(task, Task):
            raise StudyError(f"{self.study.task}: `task` should be a macros.Task, not {type(task).__name__}")
        try:
            return task.tuned(**self.study.thresholds) if self.study.thresholds else task
        except ValueError as error:
            key = "thresholds", *_mentioned(error, self.study.thresholds)
            raise _refusal(self.study, key, str(error)) from None

    def _enter(self, entry: Entry, index: int) -> None:
        at: Key = ("learners", index)
        maker = self._maker(entry, (*at, "name"))
        known = list(settings_of(maker)) if isinstance(maker, type) else []
        for name in (name for name in entry.settings if name not in known):
            hint = suggestion(name, [*known, *Entry.model_fields])
            raise _refusal(self.study, (*at, name), f"{entry.algorithm} has no setting '{name}'; {hint}")
        for chosen in entry.combinations():
            label = " ".join(
                [entry.label or entry.algorithm, *(f"{key}={chosen[key]}" for key in entry.swept)]
            )
            if label in self.learners:
                raise _refusal(self.study, at, f"two are called '{label}'; give one of them a `label`")
            tuned = not self.study.task and self.study.cost == "decisions"
            try:
                learner = maker(self.problem, 0, **(with_tuned(entry.name, chosen) if tuned else chosen))
            except (TypeError, ValueError) as error:
                key: Key = (*at, *_mentioned(error, chosen))
                raise _refusal(self.study, key, f"{label}: {self.code.place(error)}{error}") from None
            settings = {name: getattr(learner, name) for name in known}
            self.learners[label] = Entrant(label, entry.algorithm, learner.family, settings, entry.swept)
            self._makers[label] = maker
            if entry.prior:
                self._priors[label] = learning.load_prior(entry.prior, self.problem)

    def _maker(self, entry: Entry, key: Key) -> Maker:
        if entry.file:
            found = self.code.get(entry.file, entry.algorithm)
            if not (isinstance(found, type) and issubclass(found, learning.Learner)):
                raise _refusal(self.study, key, f"{entry.name} should be a subclass of learning.Learner")
            return found
        if entry.policy:
            return _fixed(learning.load_policy(entry.policy, self.problem))
        if entry.name == "handcrafted":
            if self.table.handcrafted is None:
                raise _refusal(self.study, key, f"the task '{self.table.name}' has no handcrafted policy")
            return _fixed(learning.FixedPolicy(self.problem, self.table.handcrafted))
        if entry.name not in learning.LEARNERS:
            hint = suggestion(entry.name, ["handcrafted", "frozen", *learning.LEARNERS])
            raise _refusal(self.study, key, f"there is no '{entry.name}'; {hint}")
        return learning.LEARNERS[entry.name]

    def _identity(self) -> dict[str, Any]:
        """More runs may be added, files may move, and on a port the robot belongs to the session."""
        free = {"runs", "call_after", "task", "learners", "robot"}
        code = functools.cache(fingerprint)
        identity = {
            "place": "the simulator" if self.simulated else "a robot",
            **self.study.model_dump(mode="json", exclude=free),
            "learners": sorted(self.learners),
            "the learners' settings": {label: each.settings for label, each in self.learners.items()},
            "the priors": {label: fingerprint(values) for label, values in self._priors.items()},
            "the task's code": fingerprint(self.task),
            "the learners' code": {label: code(maker) for label, maker in self._makers.items()},
        }
        if self.simulated:
            identity["robot"] = self.study.robot.model_dump(mode="json", exclude={"calibration"})
            identity[_SIMULATOR_KEY] = fingerprint(*_SIMULATOR, self.calibration)
        return identity


def _refusal(study: Study, key: Key, message: str) -> StudyError:
    return StudyError(": ".join(filter(None, [study.place(*key), str(key[0]), message])))


def _mentioned(error: Exception, names: Container[str]) -> list[str]:
    """The first of these settings that an error speaks of, if any."""
    return [word for word in re.findall(r"[\w-]+", str(error)) if word in names][:1]


def _reset(study: Study, simulated: bool) -> str:
    usual, impossible = ("scatter", "operator") if simulated else ("carry-on", "scatter")
    if study.reset == impossible:
        where = "needs --port" if simulated else "is for the simulator; on a port, use carry-on or operator"
        raise _refusal(study, ("reset",), f"{impossible} {where}")
    return study.reset or usual


def _tabulate(task: Task) -> TaskTable:
    states = range(task.states)
    return TaskTable(
        name=task.name,
        features=list(task.features),
        macros=[macro.name for macro in task.macros],
        masks=[[bool(allowed) for allowed in task.mask(state)] for state in states],
        descriptions=[task.describe(state) for state in states],
        handcrafted=[task.handcrafted_action(state) for state in states] if task.handcrafted else None,
    )


def problem_of(table: TaskTable, study: Study) -> learning.Problem:
    bits = np.arange(len(table.masks))[:, None] >> np.arange(len(table.features)) & 1
    return learning.Problem(
        len(table.masks),
        len(table.macros),
        study.discount,
        bits,
        action_names=tuple(table.macros),
        feature_names=tuple(table.features),
        cost_unit=study.cost,
    )


def _fixed(policy: learning.FixedPolicy) -> Maker:
    values = policy.action_values()

    def make(problem: learning.Problem, seed: int) -> learning.Learner:
        return learning.FixedPolicy.from_values(problem, values, seed)

    return make
