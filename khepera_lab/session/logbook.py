"""What one session reads from its study's records, and writes to them. Each write is durable at once."""

from khepera.calibration import Calibration
from khepera.documents import composed
from khepera_lab.experiment import Experiment
from khepera_lab.records import RecordsError
from khepera_lab.records.contents import Outcome, Run, Trial
from khepera_lab.records.writer import Recorder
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
        self._recorder, self._records, self._experiment = recorder, recorder.records, experiment
        self._last: tuple[str, int, int] | None = None  # the trial that a correction is about
        if not recorder.claim("the robot"):
            raise RecordsError(f"another khepera command is writing to {self._records.folder}")
        experiment.carry_on(self._records)
        earlier = [each for each in self._records.sessions() if each["robot"] == composed(calibration.robot)]
        self.first_turns: float = earlier[-1]["turns"] if earlier else 0.0  # as the tether was left
        self._session = recorder.add_session(calibration, port, baud, emulated)
        self.save_turns(self.first_turns)

    def begun(self) -> set[tuple[str, int, int]]:
        """The learner, run and number of each trial on record. Even an aborted one is not repeated."""
        return set(self._records.query("SELECT learner, run, trial FROM trials"))

    def resume(self, label: str, number: int) -> tuple[Run, Learner]:
        """A run with its trials so far, and its learner exactly as they left it."""
        seeds, history = self._experiment.seeds(label, number), self._records.history(label, number)
        learner = self._experiment.learner(label, seeds.learner)
        replay_decisions(history, learner, self._experiment.masks)
        return Run(label, number, seeds, history, learner.action_values()), learner

    def save(self, run: Run, trial: Trial, started: str, turns: float) -> None:
        self._recorder.put_run(run)
        self._recorder.put_trials(run, [trial], self._session, started)
        self.save_turns(turns)

    def save_turns(self, turns: float) -> None:
        self._recorder.put_turns(self._session, turns)
        self._recorder.commit()

    def close_trial(self, run: Run, trial: Trial) -> None:
        self._recorder.publish()
        self._last = run.learner, run.number, trial.number

    def correct_last(self, outcome: Outcome) -> str:
        """Overrule the outcome of this session's last trial. Gives what to tell the operator."""
        if not self._last:
            return "No trial of this session has ended yet; see `khepera correct`."
        try:
            self._recorder.correct(*self._last, outcome, note="by the operator, during the session")
        except RecordsError as error:
            return str(error)
        self._recorder.commit()
        return "{}, run {}, trial {}: corrected to {}".format(*self._last, outcome)
