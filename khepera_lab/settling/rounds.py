"""A round: one run of each learner, taking turns on one robot. Learners are compared within rounds."""

import copy
import itertools
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from analysis.reading.runs import final_trials
from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import Entrant, Trial
from khepera_lab.trial_loop import replay_decisions, shared_decisions
from learning import Learner

Turn = tuple[str, int]  # a learner's label, and the number of its trial
Departure = tuple[int, int, int | None]  # a learner's trial, the control's, and the decisions that they share


@dataclass
class Round:
    """What a round produced, by learner. The trials include any repeats."""

    number: int
    trials: dict[str, list[Trial]] = field(default_factory=dict)
    departures: dict[str, list[Departure]] = field(default_factory=dict)


def controls_of(learners: Mapping[str, Entrant]) -> dict[str, str]:
    """For each other learner, the handcrafted policy under the same condition, if the study has it."""
    fixed = {
        each.condition: label for label, each in [*learners.items()][::-1] if each.algorithm == "handcrafted"
    }
    pairs = {label: fixed.get(each.condition, label) for label, each in learners.items()}
    return {label: control for label, control in pairs.items() if label != control}


def stood_before(number: int, trials: int) -> int:
    """A trial beyond a run's `trials` is a repeat, by the learner as it stood before this earlier trial."""
    return number if number <= trials else trials - (trials - number) % final_trials(trials)


class Plan:
    """The turns of a study's rounds.

    Learners take turns in blocks. Their last trials, which the verdict is about, are shuffled with the
    control's one by one, so that all start from the same mix of what the trial before left behind.

    A `settling` plan puts all the control's trials there. It also has each learner repeat its last trials
    until it has played as many as the control, since those are worth more than another spell of learning.
    """

    def __init__(self, experiment: Experiment, settling: bool = False) -> None:
        self._experiment, self._study = experiment, experiment.study
        # In an endless task, what a period leaves behind is part of a learner's merit.
        self.controls = {} if experiment.table.endless else controls_of(experiment.learners)
        trials = self._study.trials
        self._learning = trials - final_trials(trials) if self.controls else trials
        self._settling = settling and bool(self.controls)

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
                copies[trial.number] = copy.deepcopy(learner)
            replay_decisions([trial], learner, experiment.masks)
        return copies

    def departures(
        self, label: str, number: int, history: Callable[[str], Sequence[Trial]]
    ) -> list[Departure]:
        """Where a learner would first have departed in each of the control's trials that were among its last.

        There are none if it cannot be copied, or if its copies do not do again what it did itself.
        """
        if label not in self.controls or not self.can_copy(label):
            return []
        control, own = self.controls[label], history(label)
        copies = self.copies(label, number, own)

        def follow(stood: int, trial: Trial) -> int | None:
            return shared_decisions(trial, copy.deepcopy(copies[stood]), self._experiment.masks)

        if any(follow(trial.number, trial) is not None for trial in own if trial.number in copies):
            return []
        closing = self._closing(control)
        trials = [trial for trial in history(control) if trial.number in closing]
        stood = itertools.cycle(copies)
        return [(n, trial.number, follow(n, trial)) for n, trial in zip(stood, trials, strict=False)]

    def can_copy(self, label: str) -> bool:
        """A user's learner may hold what has no copy, such as an open file."""
        try:
            copy.deepcopy(self._experiment.learner(label, 0))
        except (TypeError, RuntimeError, copy.Error):
            return False
        return True

    def _closing(self, label: str) -> range:
        trials = self._study.trials
        if self._settling and label not in self.controls:
            return range(1, trials + 1)
        repeats = self._learning if self._settling and self.can_copy(label) else 0
        return range(self._learning + 1, trials + repeats + 1)


def _shuffled(labels: list[str], seed: str) -> list[str]:
    draw = random.Random(seed).random  # unlike shuffle(), it is promised not to change with Python's version
    return sorted(labels, key=lambda _: draw())
