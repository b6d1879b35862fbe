"""A study made ready to run: its task, its learners and its seeds."""

import dataclasses
import hashlib
import json
import logging
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import learning
from khepera.documents import Key, composed, suggestion
from khepera_lab import envs
from khepera_lab.errors import StudyError
from khepera_lab.records import Records
from khepera_lab.records.contents import Entrant, Run, Seeds, TaskTable, Trial
from khepera_lab.study import Entry, Study, identity
from khepera_lab.study.setups import Setup, learning_problem, mentioned, refusal, tabulate
from khepera_lab.study.sources import watching
from khepera_lab.study.sweeps import conditions
from khepera_lab.study.tuned import with_tuned
from khepera_lab.study.user_code import UserCode
from khepera_lab.trial_loop import play
from learning.settings import settings_of
from macros import TaskEnv
from sim.engines import engine_named

type Maker = Callable[..., learning.Learner]  # of a problem, a seed and settings

_SWEPT_ON_A_PORT = {"discount"}  # the rest would need another robot, arena or control loop


class Experiment:
    """Making one loads the user's files and checks every setting, or raises `StudyError`. Nothing moves.

    `study` has every default filled in. It, `task`, `calibration` and `problem` are those of the first
    condition, if the study sweeps any; `setups` has them all, and `learners` every learner under each.
    """

    table: TaskTable

    def __init__(self, study: Study, simulated: bool = True, *, recorded: bool = False) -> None:
        """`simulated` is false for a port. A `recorded` study may hold what only past releases allowed."""
        self.given, self.simulated, self.code = study, simulated, UserCode()
        self.learners: dict[str, Entrant] = {}
        self.priors: dict[str, np.ndarray] = {}
        self.policies: dict[str, np.ndarray] = {}
        self._makers: dict[str, Maker] = {}
        self._outdated: list[StudyError] = []  # what only a study that is under way may keep
        self._retired: set[str] = set()  # settings that `default` has had
        self._spare: dict[int, tuple[str, TaskEnv]] = {}  # by thread, as a Dask worker may have several
        with self.code.loading():
            self._set_up()
            for condition in self.setups:
                for index, entry in enumerate(study.learners):
                    self._enter(entry, ("learners", index), condition)
        if simulated and not recorded:
            self.require_startable()
            for setup in self.setups.values():
                engine_named(setup.study.engine)  # or a missing extra would be met after the folder is made
        self.identity = identity.identity_of(self)
        self.digest = identity.digest_of(self.identity)

    def __reduce__(self) -> tuple[Any, ...]:
        return Experiment, (self.study, self.simulated)

    @classmethod
    def of(cls, records: Records, *, simulating: bool = True) -> Experiment:
        """The experiment that made these records. This runs the Python files that its study names.

        Only rebuilding a learner is not `simulating`, and outlasts our releases.
        """
        experiment = cls(records.study, records.simulated, recorded=True)
        if difference := identity.difference(experiment, records, lasting=not simulating):
            raise StudyError(f"the study in {records.folder} can no longer be repeated ({difference})")
        experiment.carry_on(records)
        return experiment

    @property
    def files(self) -> set[Path]:
        """All that the study needs of the user's."""
        named = [each.study.robot.calibration for each in self.setups.values()]
        named += [each.policy or each.prior_file for each in self.study.learners]
        return self.code.files | {Path(name) for name in named if name}

    def require_startable(self) -> None:
        """Raise `StudyError` if the study may carry on in records that it has, but not start new ones."""
        if self._outdated:
            raise self._outdated[0]

    def difference(self, records: Records) -> str:
        """In words, the first thing that tells a recorded study from this one; empty if they are the same."""
        return identity.difference(self, records, lasting=not self.simulated)

    def carry_on(self, records: Records) -> None:
        """Keep the handcrafted policy and the learners' settings of these records, if ours have changed.

        The exception is `default`, which is always the present release's best learner.
        """
        self.table = dataclasses.replace(self.table, handcrafted=records.task.handcrafted)
        for name in sorted(self._retired):
            logging.getLogger(__name__).warning(
                "`default` no longer has the setting %s, which is ignored.", name
            )
        for label, now in self.learners.items():
            if now.algorithm != "default":
                then = records.learners[label].settings
                kept = {name: then[name] for name in now.settings if name in then}
                self.learners[label] = dataclasses.replace(now, settings=kept)

    def seeds(self, learner: str, run: int) -> Seeds:
        """They follow from nothing else, so a run is the same whichever other runs and learners take part.

        Runs of the same number meet the same worlds and robot, and so can be compared in pairs.
        """
        shared, own = (self._draw_seeds(name, run) for name in ("", learner))
        return shared._replace(learner=own.learner)

    def setup(self, label: str) -> Setup:
        """What the learner of this label meets."""
        return self.setups[self._entrant(label).condition]

    def learner(self, label: str, seed: int) -> learning.Learner:
        """A fresh learner, with its settings and any prior."""
        entrant = self._entrant(label)
        problem = self._problems[entrant.condition]
        learner: Any = self._makers[entrant.label](problem, seed, **entrant.settings)
        if entrant.label in self.priors:
            learner.adopt(self.priors[entrant.label])
        return learner

    def simulator(
        self,
        seeds: Seeds,
        make: Callable[..., TaskEnv] = envs.simulated,
        label: str | None = None,
        **options: Any,
    ) -> TaskEnv:
        """A run's environment, under the condition of `label` or else the first. See `start`."""
        return self.setup(label or next(iter(self.learners))).simulator(seeds, make, **options)

    def start(self, env: TaskEnv, label: str, seeds: Seeds, trial: int) -> int:
        """Reset a simulator for the trial of this number, and give its first state.

        A scattered world follows from the run and trial alone, whatever the learner did before.
        """
        afresh = trial == 1 or self.setup(label).study.reset == "scatter"
        return env.reset(seed=seeds.world + trial if afresh else None)[0]

    def run(self, label: str, number: int = 1, trials: int | None = None) -> Run:
        """One run in the simulator, in memory."""
        entrant = self._entrant(label)
        label, seeds = entrant.label, self.seeds(entrant.label, number)
        played = [Trial(i + 1) for i in range(trials or self.study.trials)]
        with self.code.blamed():
            learner = self.learner(label, seeds.learner)
            condition, env = self._spare.pop(threading.get_ident(), (None, None))
            if env is None or condition != entrant.condition:
                env = self.simulator(seeds, label=label)
            for trial in played:
                play(trial, self.start(env, label, seeds, trial.number), env.step, learner, self.masks)
            if not self.setup(label).study.robot.vary:  # making an environment takes a fifth as long as a run
                self._spare[threading.get_ident()] = entrant.condition, env
            return Run(label, number, seeds, played, learner.action_values(), self.code.read_in_trials())

    def warm_up(self) -> None:
        """Compile the simulator and each kind of learner here, so that workers need not."""
        for label in self._kinds():
            self.run(label, trials=1)

    def compilations(self) -> list[Callable[[], None]]:
        """Parts of `warm_up` that fill the cache side by side, each in a process that then runs no trial."""

        def backend(label: str) -> Any:
            return self.simulator(self.seeds(label, 1), label=label).backend

        def exercise(label: str) -> None:
            learner, mask = self.learner(label, 0), self.masks[0]
            learner.observe(learning.Transition(0, mask, learner.act(0, mask), 1.0, 0, mask, True, 1.0))
            learner.end_trial()

        tasks = list({self.setup(label).study.task: label for label in self.learners}.values())
        return [
            lambda: backend(tasks[0]).cache_physics(),
            *(partial(lambda label: backend(label).cache_loop(), label) for label in tasks),
            *(partial(exercise, label) for label in self._kinds()),
        ]

    def _kinds(self) -> list[str]:
        """One label for each algorithm on each task."""
        kinds = {
            (each.algorithm, self.setup(label).study.task): label for label, each in self.learners.items()
        }
        return list(kinds.values())

    def _entrant(self, label: str) -> Entrant:
        if composed(label) not in self.learners:
            raise StudyError(f"the study has no learner '{label}'; {suggestion(label, self.learners)}")
        return self.learners[composed(label)]

    def _draw_seeds(self, name: str, run: int) -> Seeds:
        digest = hashlib.sha256(json.dumps([self.study.seed, name, run]).encode()).digest()
        return Seeds(*np.frombuffer(digest, "<u4", len(Seeds._fields)).tolist())

    def _set_up(self) -> None:
        given = self.given
        given.require_sane_size()
        for key in () if self.simulated else given.sweep.keys() - _SWEPT_ON_A_PORT:
            cause = (
                "on a port, only `discount` and learners' settings can be swept; run a study for each level"
            )
            raise refusal(given, tuple(key.split(".")), cause)
        self.setups = {
            each.name: Setup.of(each.applied(given), self.code, self.simulated) for each in conditions(given)
        }
        for each in self.setups.values():
            each.study.require_sane_size()  # with the task's own limit of decisions
        first, *others = self.setups.values()
        self.study, self.task, self.calibration = first.study, first.task, first.calibration
        self.table = tabulate(first.task)
        if "task" in given.sweep and not all(first.is_of_a_kind_with(other) for other in others):
            cause = (
                "swept tasks may differ in their code, but not in features, macros, reward or usual settings"
            )
            raise refusal(given, ("task",), cause)
        self.masks = [tuple(mask) for mask in self.table.masks]
        self._problems = {
            name: learning_problem(self.table, each.study) for name, each in self.setups.items()
        }
        self.problem = next(iter(self._problems.values()))

    def _enter(self, entry: Entry, at: Key, condition: str) -> None:
        setup, problem = self.setups[condition], self._problems[condition]
        with watching():  # these count by their values, and not as code
            prior = self._prior(entry, (*at, "prior"), problem)
            policy = learning.load_policy(entry.policy, problem).action_values() if entry.policy else None
        maker = self._maker(entry, (*at, "name")) if policy is None else _following(policy)
        known = self._known_settings(entry, at, maker)
        tuned = setup.task.learner_settings.get(entry.name, {}) if setup.study.cost == "decisions" else {}
        for agent, chosen in entry.combinations():
            label = self._new_label(f"{agent} {condition}".rstrip(), at)
            try:
                learner = maker(problem, 0, **with_tuned(tuned, {n: chosen[n] for n in known if n in chosen}))
            except (TypeError, ValueError) as error:
                key: Key = (*at, *mentioned(error, chosen))
                raise refusal(self.study, key, f"{label}: {self.code.place(error)}{error}") from None
            settings = {name: getattr(learner, name) for name in known}
            self.learners[label] = Entrant(
                label, entry.algorithm, learner.family, settings, entry.swept, condition
            )
            self._makers[label] = maker
            self.priors |= {} if prior is None else {label: prior}
            self.policies |= {} if policy is None else {label: policy}

    def _prior(self, entry: Entry, key: Key, problem: learning.Problem) -> np.ndarray | None:
        if entry.prior_file:
            return learning.load_prior(entry.prior_file, problem)
        return learning.FixedPolicy(problem, self._handcrafted(key)).action_values() if entry.prior else None

    def _handcrafted(self, key: Key) -> list[int]:
        if self.table.handcrafted is None:
            raise refusal(self.study, key, f"the task '{self.table.name}' has no handcrafted policy")
        return self.table.handcrafted

    def _known_settings(self, entry: Entry, at: Key, maker: Maker) -> list[str]:
        known = list(settings_of(maker)) if isinstance(maker, type) else []
        for name in (name for name in entry.settings if name not in known):
            hint = suggestion(name, [*known, *Entry.model_fields])
            error = refusal(self.study, (*at, name), f"{entry.algorithm} has no setting '{name}'; {hint}")
            if entry.name != "default":
                raise error
            self._outdated.append(error)
            self._retired.add(name)
        return known

    def _new_label(self, label: str, at: Key) -> str:
        if label in self.learners:
            raise refusal(self.study, at, f"two are called '{label}'; give one of them a `label`")
        for other in (other for other in self.learners if other.casefold() == label.casefold()):
            cause = f"'{other}' and '{label}' differ only in capitals; give one of them another `label`"
            self._outdated.append(refusal(self.study, at, cause))
        return label

    def _maker(self, entry: Entry, key: Key) -> Maker:
        if entry.file:
            found = self.code.get(entry.file, entry.algorithm)
            if not (isinstance(found, type) and issubclass(found, learning.Learner)):
                raise refusal(self.study, key, f"{entry.name} should be a subclass of learning.Learner")
            return found
        if entry.name == "handcrafted":
            self._handcrafted(key)
            return lambda problem, seed: learning.FixedPolicy(problem, self._handcrafted(key), seed)
        if entry.name not in learning.LEARNERS:
            hint = suggestion(entry.name, ["handcrafted", "frozen", *learning.LEARNERS])
            raise refusal(self.study, key, f"there is no '{entry.name}'; {hint}")
        return learning.LEARNERS[entry.name]


def _following(values: np.ndarray) -> Maker:
    return lambda problem, seed: learning.FixedPolicy.from_values(problem, values, seed)
