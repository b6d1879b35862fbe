"""What one session reads from its study's records, and writes to them. Each write is durable at once."""

from collections.abc import Container, Iterable

from khepera.calibration import Calibration
from khepera.documents import composed
from khepera_lab.experiment import Experiment
from khepera_lab.records import RecordsError
from khepera_lab.records.contents import Outcome, Run, Trial
from khepera_lab.records.writer import Recorder
from khepera_lab.settling.rounds import Plan
from khepera_lab.trial_loop import replay_decisions
from learning import Learner


class Logbook:
    """Making one enters the session in the records."""

    def __init__(
        self,
        recorder: Recorder,
        experiment: Experiment,
        calibration: Calibration,
        port: str,
        baud: int,
        emulated: bool,
    ) -> None:
        self._recorder, self.records, self._experiment = recorder, recorder.records, experiment
        self._last: tuple[str, int, int] | None = None  # the trial that a correction is about
        self._last_failed = False  # as the robot sensed it
        self._robot = composed(calibration.robot)
        if not recorder.claim(f"the robot {self._robot}"):
            raise RecordsError(
                f"another khepera command is writing to {self.records.folder} for a robot named "
                f"'{calibration.robot}'; a second robot needs a calibration with a name of its own"
            )
        experiment.carry_on(self.records)
        earlier = [each for each in self.records.sessions() if each["robot"] == self._robot]
        self.first_turns: float = earlier[-1]["turns"] if earlier else 0.0  # as the tether was left
        self._session = recorder.add_session(calibration, port, baud, emulated)
        self.save_turns(self.first_turns)

    def claim(self, number: int, others: Container[str]) -> bool:
        """Reserve a round for this session, unless another has it, or one of the robots `others` began it."""
        sql = "SELECT DISTINCT robot FROM trials JOIN sessions USING (session) WHERE run = ?"
        if any(robot in others for (robot,) in self.records.query(sql, number)):
            return False
        return self._recorder.claim(f"round {number}")

    def own_rounds(self) -> set[int]:
        """Those in which this robot has played."""
        sql = "SELECT DISTINCT run FROM trials JOIN sessions USING (session) WHERE robot = ?"
        return {number for (number,) in self.records.query(sql, self._robot)}

    def begun(self, number: int) -> set[tuple[str, int]]:
        """The learner and number of each trial of a round on record. Even an aborted one is not repeated."""
        return set(self.records.query("SELECT learner, trial FROM trials WHERE run = ?", number))

    def count(self) -> int:
        """The trials on record, by any robot."""
        return self.records.query("SELECT count(*) FROM trials")[0][0]

    def count_extra(self) -> int:
        """The trials on record beyond the study's runs and their length, as running until settled leaves."""
        study, sql = self._experiment.study, "SELECT count(*) FROM trials WHERE run > ? OR trial > ?"
        return self.records.query(sql, study.runs, study.trials)[0][0]

    def resume(self, label: str, number: int) -> tuple[Run, Learner]:
        """A run with its trials so far, and its learner exactly as they left it."""
        seeds, history = self._experiment.seeds(label, number), self.records.history(label, number)
        learner = self._experiment.learner(label, seeds.learner)
        replay_decisions(history, learner, self._experiment.masks)
        return Run(label, number, seeds, history, learner.action_values()), learner

    def save(self, run: Run, trial: Trial, started: str, turns: float, frames: bytes | None) -> None:
        run.files = self._experiment.code.read_in_trials()
        self._recorder.put_run(run)
        if frames:
            self._recorder.put_ticks(run, trial, frames)
        self._recorder.put_trials(run, [trial], self._session, started)
        self.save_turns(turns)

    def save_turns(self, turns: float) -> None:
        self._recorder.put_turns(self._session, turns)
        self._recorder.commit()

    def close_trial(self, run: Run, trial: Trial) -> None:
        self._recorder.publish()
        self._last = run.learner, run.number, trial.number
        self._last_failed = trial.outcome == "failure"

    def close_round(self, plan: Plan, number: int, labels: Iterable[str]) -> None:
        """Note where each learner and its control would have departed from each other."""
        histories = {label: self.records.history(label, number, repeats=True) for label in labels}
        self._recorder.put_departures(number, plan.departures(number, histories))
        self._recorder.commit()

    def correct_last(self, outcome: Outcome) -> str:
        """Overrule the outcome of this session's last trial. Gives what to tell the operator."""
        if not self._last:
            return "No trial of this session has ended yet; see `khepera correct`."
        if outcome == "timeout" and (self._last_failed or self.records.task.endless):  # no period times out
            outcome = "failure"
        try:
            self._recorder.correct(*self._last, outcome, note="by the operator, during the session")
        except RecordsError as error:
            return str(error)
        self._recorder.commit()
        rest = "; give its true total with `khepera correct`" if self.records.task.measure else ""
        return "{}, run {}, trial {}: corrected to {}{}".format(*self._last, outcome, rest)
