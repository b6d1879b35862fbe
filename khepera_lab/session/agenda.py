"""Which rounds of a study a robot should play next."""

from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from khepera_lab.experiment import Experiment
from khepera_lab.session.logbook import Logbook
from khepera_lab.settling.rounds import Plan, Turn
lazy from khepera_lab.settling.standings import standings


class Due(NamedTuple):
    """What is left of a round."""

    number: int
    labels: list[str]
    turns: list[Turn]


class Agenda:
    """It finishes its robot's own rounds, then takes the first that is free and that no `others` began."""

    def __init__(
        self, experiment: Experiment, logbook: Logbook, until_settled: bool, others: Container[str]
    ) -> None:
        self.plan = Plan(experiment, until_settled)
        self._experiment, self._logbook = experiment, logbook
        self._until_settled, self._others = until_settled, others

    def rounds(self, say: Callable[[str], None]) -> Iterator[Due]:
        """Before each round of a study that runs until settled, it `say`s where the learners stand."""
        labels, logbook = list(self._experiment.learners), self._logbook
        own = logbook.own_rounds()
        for number in sorted(range(1, self._experiment.study.runs + 1), key=lambda each: each not in own):
            if self._is_over(logbook.begun(number)) or not logbook.claim(number, self._others):
                continue
            if self._until_settled and not (labels := self._needed(say)):
                return
            begun = logbook.begun(number)
            playing = sorted({*labels, *(label for label, _ in begun)})
            yield Due(
                number, playing, [turn for turn in self.plan.turns(number, playing) if turn not in begun]
            )

    def total(self, due: Due) -> int:
        """The trials that the study will have at its end; or, if that is open, at the end of this round."""
        if self._until_settled:
            return self._logbook.count() + len(due.turns)
        study = self._experiment.study
        return len(self._experiment.learners) * study.runs * study.trials + self._logbook.count_extra()

    def _is_over(self, begun: set[Turn]) -> bool:
        labels, trials = set(self._experiment.learners), self._experiment.study.trials
        if self._until_settled and begun:  # those that were settled by then took no part
            labels = {label for label, _ in begun}
            labels |= {self.plan.controls.get(label, label) for label in labels}
        has_repeats = any(number > trials for _, number in begun)  # a round of a fixed design gets none later
        return len(labels) > self._until_settled and all(
            (label, self.plan.length(label) if has_repeats else trials) in begun for label in labels
        )

    def _needed(self, say: Callable[[str], None]) -> list[str]:
        now = standings(self._logbook.records)
        for line in now.lines:
            say(line)
        return [*now.needed, *(self.plan.controls.get(label, label) for label in now.needed)]
