"""A round: one run of each learner, taking turns on one robot. Learners are compared within rounds."""

import copy
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.reading.runs import final_trials
from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import Entrant, Trial
from khepera_lab.trial_loop import replay_decisions, shared_decisions
from learning import Learner

type Turn = tuple[str, int]  # a learner's label, and the number of its trial


class Departure(NamedTuple):
    """A trial of a learner or of its control, as followed by a copy of the other."""

    learner: str
    control: str
    player: str
    trial: int
    decision: int | None  # how many the two share; None if all


@dataclass
class Round:
    """What a round produced. The trials are by learner, and include any repeats."""

    number: int
    trials: dict[str, list[Trial]] = field(default_factory=dict)
    departures: list[Departure] = field(default_factory=list)


def controls_of(learners: Mapping[str, Entrant]) -> dict[str, str]:
    """For each other learner, the handcrafted policy under the same condition, if the study has it."""
    fixed = {
        each.condition: label for label, each in [*learners.items()][::-1] if each.algorithm == "handcrafted"
    }
    pairs = {label: fixed.get(each.condition, label) for label, each in learners.items()}
    return {label: control for label, control in pairs.items() if label != control}


def stood_before(number: int, trials: int) -> int:
    """The last trial that one of this number stands for. A repeat is by the learner as it was before that."""
    return trials - (trials - number) % final_trials(trials)


def copy_of(learner: Learner) -> Learner:
    """A deep copy. It takes a tenth as long with the problem shared, and the memory copied as bytes."""
    problem, memory = learner.problem, learner.memory
    return copy.deepcopy(
        learner, {id(problem): problem, id(memory): memory.view("u1").copy().view(memory.dtype)}
    )


class Plan:
    """The turns of a study's rounds.

    Learners take turns in blocks. Their last trials, which the verdict is about, are shuffled with the
    control's one by one, so that all start from the same mix of what the trial before left behind.

    A `settling` plan puts all the handcrafted policy's trials there. It also has each learner repeat its last
    trials until it has played as many, since those are worth more than another spell of learning. If there is
    no handcrafted policy, the first learner is the control.
    """

    def __init__(self, experiment: Experiment, settling: bool = False) -> None:
        self._experiment, self._study = experiment, experiment.study
        first, *others = experiment.learners
        self._handcrafted = set((controls := controls_of(experiment.learners)).values())
        if settling and not controls:
            controls = dict.fromkeys(others, first)
        # In an endless task, what a period leaves behind is part of a learner's merit.
        self.controls = {} if experiment.table.endless else controls
        trials = self._study.trials
        self._learning = trials - final_trials(trials) if self.controls else trials
        self._settling = settling and bool(self.controls)
        self._copyable = {label for label in experiment.learners if self.controls and self._can_copy(label)}

    def turns(self, number: int, labels: Sequence[str]) -> Iterator[Turn]:
        """Each trial of a round in order. It follows from the seed alone, so a session can resume it."""
        trials, block, seed = self._study.trials, self._study.block, self._study.seed
        closing = {label: self._closing(label) for label in sorted(labels)}
        for first in range(1, self._learning + 1, block):
            for label in _shuffled(list(closing), f"{seed} {number} {first}"):
                yield from ((label, n) for n in range(first, min(first + block, closing[label].start)))
        numbers = {label: iter(each) for label, each in closing.items()}
        places = [label for label, each in closing.items() for _ in each]
        yield from (
            (label, next(numbers[label])) for label in _shuffled(places, f"{seed} {number} {trials} end")
        )

    def length(self, label: str) -> int:
        """The trials that a learner plays in a round, with its repeats."""
        return self._closing(label).stop - 1

    def copies(self, label: str, number: int, history: Sequence[Trial]) -> dict[int, Learner]:
        """A run's learner as it stood before each of its last trials, by the number of that trial."""
        experiment = self._experiment
        learner, copies = experiment.learner(label, experiment.seeds(label, number).learner), {}
        for trial in history[: self._study.trials]:
            if trial.number > self._learning:
                copies[trial.number] = copy_of(learner)
            replay_decisions([trial], learner, experiment.masks)
        return copies

    def departures(self, number: int, histories: Mapping[str, Sequence[Trial]]) -> list[Departure]:
        """Where each learner and its control would first have differed, in the shuffled trials of either.

        There are none for one that cannot be copied, or whose copies do not do again what it did itself.
        """

        def follow(copies: Mapping[int, Learner], trial: Trial) -> int | None:
            follower = copy_of(copies[stood_before(trial.number, self._study.trials)])
            return shared_decisions(trial, follower, self._experiment.masks)

        faithful = {}
        for label in self._copyable & histories.keys():
            copies = self.copies(label, number, histories[label])
            if all(follow(copies, trial) is None for trial in histories[label] if trial.number in copies):
                faithful[label] = copies
        return [
            Departure(label, control, player, trial.number, follow(faithful[follower], trial))
            for label, control in self.controls.items()
            if {label, control} <= faithful.keys()
            for player, follower in [(label, control), (control, label)]
            for trial in histories[player]
            if trial.number in self._closing(player)
        ]

    def _can_copy(self, label: str) -> bool:
        """A user's learner may hold what has no copy, such as an open file."""
        try:
            copy_of(self._experiment.learner(label, 0))
        except TypeError, RuntimeError, copy.Error:
            return False
        return True

    def _closing(self, label: str) -> range:
        trials = self._study.trials
        if self._settling and label in self._handcrafted:
            return range(1, trials + 1)
        repeats = self._learning if self._settling and label in self._copyable else 0
        return range(self._learning + 1, trials + repeats + 1)


def _shuffled(labels: list[str], seed: str) -> list[str]:
    draw = random.Random(seed).random  # unlike shuffle(), it is promised not to change with Python's version
    return sorted(labels, key=lambda _: draw())
