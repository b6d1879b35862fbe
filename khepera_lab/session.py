"""Runs a study on a robot. Each decision is on disk before the next begins, and the wheels wait for it."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from khepera import Khepera, KheperaError
from khepera.calibration import Calibration
from khepera.clock import NS_PER_S, Clock, RealClock
from khepera.errors import NoReply, PortError, ProtocolError, Stalled
from khepera.link import Link
from khepera_lab import envs
from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.operators import ABORT, FAILED, PAUSE, QUIT, SUCCEEDED, Operator, Status
from khepera_lab.pauses import PausableClock
from khepera_lab.preflight import preflight
from khepera_lab.recorder import Recorder, now, recording, write_trials_csv
from khepera_lab.records import Records, RecordsError
from khepera_lab.results import Outcome, Run, Trial
from khepera_lab.study import Study
from khepera_lab.trials import play, relive
from learning import Learner

PATIENCE_S = 10  # for a robot that has stopped answering, beyond the driver's own retries
LINE_FAULTS = NoReply, PortError, ProtocolError


def schedule(study: Study, labels: list[str]) -> Iterator[tuple[str, int, int]]:
    """The learner, run and number of each trial in turn: every learner has a turn in every block."""
    for run in range(1, study.runs + 1):
        for first in range(1, study.trials + 1, study.block):
            # Unlike shuffle(), random() is promised not to change between versions of Python.
            draw = random.Random(f"{study.seed} {run} {first}").random
            for label in sorted(sorted(labels), key=lambda _: draw()):
                for number in range(first, min(first + study.block, study.trials + 1)):
                    yield label, run, number


def run_session(
    experiment: Experiment,
    folder: str | Path,
    port: str | Link,
    *,
    operator: Operator | None = None,
    clock: Clock | None = None,
    traffic: Path | None = None,
) -> Records:
    """Do the trials that `folder` lacks, or as many as come before the operator quits."""
    operator, study = operator or Operator(), experiment.study
    if experiment.simulated:
        raise StudyError("a session needs Experiment(study, simulated=False)")
    if study.reset == "operator" and not operator.present:
        raise StudyError("reset: operator needs a terminal")
    if traffic:
        traffic.parent.mkdir(parents=True, exist_ok=True)
    paused_clock = PausableClock(clock or RealClock())
    calibration = experiment.calibration or Calibration.nominal(study.robot.model)
    with Khepera(
        port, study.robot.baud, clock=paused_clock, calibration=calibration, record=traffic
    ) as robot:
        session = _Session(experiment, robot, calibration, paused_clock, operator)
        for warning in preflight(robot, calibration, measured=experiment.calibration is not None):
            operator.say(warning)
        with recording(Path(folder), experiment) as recorder, experiment.code.blamed(), suppress(_Quit):
            session.run(recorder, port if isinstance(port, str) else type(port).__name__)
    return Records.read(folder)


class _Abort(Exception):
    pass


class _Quit(Exception):
    pass


class _Session:
    _recorder: Recorder
    _number: int

    def __init__(
        self,
        experiment: Experiment,
        robot: Khepera,
        calibration: Calibration,
        clock: PausableClock,
        operator: Operator,
    ) -> None:
        study = experiment.study
        self._experiment, self._robot, self._clock, self._operator = experiment, robot, clock, operator
        self._calibration = calibration
        robot.leash = self._calibration.leash
        self._env = envs.on_robot(
            robot,
            experiment.task,
            calibration=self._calibration,
            reset="operator" if study.reset == "operator" else "carry-on",
            cost=study.cost,
            max_decisions=study.max_decisions,
            on_tick=self._tick,
        )
        self._status = Status(total=len(experiment.learners) * study.runs * study.trials)
        self._learners: dict[str, tuple[Run, Learner]] = {}
        self._last: tuple[str, int, int] | None = None  # the trial that a correction is about
        self._failures = 0  # in a row

    def run(self, recorder: Recorder, port: str) -> None:
        experiment, status = self._experiment, self._status
        done = set(recorder.records.query("SELECT learner, run, trial FROM trials"))
        missing = [each for each in schedule(experiment.study, list(experiment.learners)) if each not in done]
        self._begin(recorder, port)
        status.done = status.total - len(missing)
        self._operator.watch(status)
        start_ns = self._clock.now_ns()
        for count, (label, run, number) in enumerate(missing, 1):
            self._trial(*self._learner(label, run), Trial(number))
            status.done += 1
            status.left_s = (self._clock.now_ns() - start_ns) / NS_PER_S / count * (len(missing) - count)

    def _begin(self, recorder: Recorder, port: str) -> None:
        """The tether is as twisted as this robot's last session left it."""
        earlier = [each for each in recorder.records.sessions() if each["robot"] == self._calibration.robot]
        self._env.turns = earlier[-1]["turns"] if earlier else 0.0
        self._recorder = recorder
        self._number = recorder.add_session(self._calibration, port, self._robot.baudrate)
        self._commit()

    def _learner(self, label: str, number: int) -> tuple[Run, Learner]:
        if label not in self._learners or self._learners[label][0].number != number:
            seeds = self._experiment.seeds(label, number)
            learner, history = (
                self._experiment.learner(label, seeds.learner),
                self._recorder.records.history(label, number),
            )
            relive(history, learner, self._experiment.masks)
            self._learners[label] = Run(label, number, seeds, [], learner.action_values()), learner
            self._status.curves[label] = [each.decisions for each in history if each.outcome != "aborted"]
        return self._learners[label]

    def _trial(self, run: Run, learner: Learner, trial: Trial) -> None:
        status = self._status
        status.trial = f"{run.learner}, run {run.number}, trial {trial.number}"
        state = self._ready(run.seeds.world + trial.number)
        started = now()

        def save() -> None:
            run.action_values = learner.action_values()
            self._recorder.put_run(run)
            self._recorder.put_trials(run, [trial], self._number, started)
            self._commit()
            status.decisions = trial.decisions

        save()
        with self._riding_out():
            play(trial, state, self._step, learner, self._experiment.masks, save)
        save()
        write_trials_csv(self._recorder.records)
        self._last = run.learner, run.number, trial.number
        self._failures = 0 if trial.outcome == "success" else self._failures + 1
        if trial.outcome != "aborted":
            status.curves[run.learner].append(trial.decisions)
        self._operator.say(
            f"{status.trial}: {trial.outcome} after {trial.decisions} decisions, {trial.seconds:.0f} s"
        )

    def _ready(self, seed: int) -> int:
        """Get the robot to the start of a trial, and give its state. The seed makes it replayable."""
        study = self._experiment.study
        while not self._status.quitting:
            if self._experiment.task.needs_gripper and not self._raised_arm():
                continue
            if self._failures >= study.call_after:
                self._wait(f"{self._failures} failures in a row. Check the robot, its cable and the balls.")
                self._failures = 0
            elif study.reset == "operator":
                self._wait(f"Set the arena for {self._status.trial}.")
            if self._status.quitting:
                break
            self._status.macro, self._status.decisions = "getting ready", 0
            with self._riding_out():
                state, _ = self._env.reset(seed=seed)
                self._status.state = self._experiment.table.descriptions[state]
                return state
            self._failures += 1
        raise _Quit

    def _raised_arm(self) -> bool:
        """An arm that stays down blinds the robot, and one that strains for hours may burn out."""
        robot, position = self._robot, self._calibration.arm_carrying
        with self._riding_out():
            try:
                robot.rest_arm_at(position)
                robot.gripper.set_arm(position, wait=True)
            except Stalled as error:
                robot.rest_arm_at(position := robot.gripper.arm())
                robot.gripper.set_arm(position)
                self._wait(f"Not ready: {error}")
                return False
        return True  # or the line failed, which the reset will find too

    def _step(self, action: int) -> Any:
        """The wheels are still when a step returns, so the learner and the disk may take their time."""
        table, status = self._experiment.table, self._status
        status.macro = table.macros[action]
        result = state, *_, info = self._env.step(action)
        status.state = table.descriptions[state]
        status.ticks_per_s = info["ticks"] / info["seconds"] if info["seconds"] else 0.0
        return result

    def _commit(self) -> None:
        self._recorder.put_turns(self._number, self._env.turns)
        self._recorder.commit()
        self._status.turns, self._status.faults = self._env.turns, self._robot.faults

    @contextmanager
    def _riding_out(self) -> Iterator[None]:
        """Leave the block with the wheels stopped, if the operator aborts or the line fails for a while."""
        try:
            yield
        except _Abort:
            self._stop_patiently()
        except LINE_FAULTS as error:
            self._stop_patiently()
            self._operator.say(f"The robot answers again, after: {error}")

    def _stop_patiently(self) -> None:
        deadline_ns, called = self._clock.now_ns() + PATIENCE_S * NS_PER_S, False
        while True:
            try:
                return self._robot.stop()
            except LINE_FAULTS as error:
                if called and self._status.quitting:
                    raise KheperaError(f"the robot could not be stopped: {error}") from error
                if called := self._clock.now_ns() > deadline_ns:
                    self._wait(f"{str(error).rstrip('.')}.")
                self._clock.sleep_ns(NS_PER_S // 10)

    def _tick(self, senses: Any, memory: Any) -> None:
        self._status.senses = senses
        key = self._operator.key()
        if key in (SUCCEEDED, FAILED):
            self._env.halt()
            self._correct(key)
        elif key == PAUSE:
            if self._wait("Paused.") in (ABORT, QUIT):
                raise _Abort
            self._env.halt()  # so that the loop knows that the wheels were stopped
        elif key == ABORT:
            raise _Abort
        elif key == QUIT:
            self._status.quitting = True

    def _wait(self, message: str) -> str:
        """Until the operator presses a key that is not a correction. That can take hours."""
        try:
            self._robot.stop(wait=True)
        except KheperaError:
            message += " The wheels may still be turning."
        with self._clock.paused():
            while (key := self._operator.wait(message)) in (SUCCEEDED, FAILED):
                self._correct(key)
        self._status.quitting |= key == QUIT
        return key

    def _correct(self, key: str) -> None:
        if not self._last:
            return self._operator.say("No trial of this session has ended yet; see `khepera correct`.")
        outcome: Outcome = "success" if key == SUCCEEDED else "timeout"
        try:
            self._recorder.correct(*self._last, outcome, note="by the operator, during the session")
        except RecordsError as error:
            return self._operator.say(str(error))
        self._commit()
        return self._operator.say("{}, run {}, trial {}: corrected to {}".format(*self._last, outcome))
