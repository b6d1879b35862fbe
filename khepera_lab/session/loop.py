"""Runs a study on a robot. Each decision is on disk before the next begins."""

from collections.abc import Container
from pathlib import Path
from typing import Any

from khepera import Khepera
from khepera.clock import NS_PER_S, Clock, RealClock
from khepera.control.tether import UNTWIST, URGENT_DOUBT_DEG, doubt_deg
from khepera.errors import Stalled
from khepera.link import Link
from khepera.tick import Senses
from khepera_lab import envs
from khepera_lab.envs.jams import GripperWatch
from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.records import Records
from khepera_lab.records.contents import Run, Trial
from khepera_lab.records.writer import now, recording
from khepera_lab.session.agenda import Agenda
from khepera_lab.session.interruptions import Interruptions
from khepera_lab.session.logbook import Logbook
from khepera_lab.session.operators import Operator, Status
from khepera_lab.session.pauses import PausableClock
from khepera_lab.settling.rounds import Plan, copy_of, stood_before
from khepera_lab.trial_loop import play
from khepera_lab.view.frames import Filming, Frame, body_of, packed
from learning import Learner
from macros import TaskEnv


def run_session(
    experiment: Experiment,
    folder: str | Path,
    port: str | Link,
    *,
    operator: Operator | None = None,
    clock: Clock | None = None,
    traffic: Path | None = None,
    until_settled: bool = False,
    others: Container[str] = (),
    ticks: bool = True,
) -> Records:
    """Do the trials that `folder` lacks, or as many as come before the operator quits.

    `until_settled` stops each learner once its verdict is in. Sessions on robots of different names may share
    a folder at once, and then share out its rounds; one that a robot among `others` began is left to it.
    `ticks` keeps each tick's readings, for replay.
    """
    operator, study = operator or Operator(), experiment.study
    if experiment.simulated:
        raise StudyError("a session needs Experiment(study, simulated=False)")
    if study.reset == "operator" and not operator.present:
        raise StudyError("reset: operator needs a terminal")
    if traffic:
        traffic.parent.mkdir(parents=True, exist_ok=True)
    paused_clock = PausableClock(clock or RealClock())
    with Khepera(
        port, study.robot.baud, clock=paused_clock, calibration=experiment.calibration, record=traffic
    ) as robot:
        env = envs.on_robot(
            robot,
            experiment.task,
            calibration=experiment.calibration,
            reset="operator" if study.reset == "operator" else "carry-on",
            warn=operator.say,
            cost=study.cost,
            max_decisions=study.max_decisions,
        )
        with recording(Path(folder), experiment) as recorder, experiment.code.blamed():
            name = port if isinstance(port, str) else type(port).__name__
            logbook = Logbook(
                recorder, experiment, env.backend.calibration, name, robot.baudrate, robot.emulated
            )
            _Session(experiment, robot, env, logbook, paused_clock, operator, ticks).run(
                Agenda(experiment, logbook, until_settled, others)
            )
    return Records.read(folder)


class _Session:
    """Plays the trials that are due, and keeps the operator's view of them up to date."""

    def __init__(
        self,
        experiment: Experiment,
        robot: Khepera,
        env: TaskEnv,
        logbook: Logbook,
        clock: PausableClock,
        operator: Operator,
        keeps_ticks: bool,
    ) -> None:
        self._experiment, self._robot, self._env = experiment, robot, env
        self._logbook, self._operator = logbook, operator
        self._status = Status(total=0, body=body_of(env.backend.calibration, robot.has_gripper))
        self._filming, self._keeps_ticks = Filming(env), keeps_ticks
        self._frames: list[Frame] = []  # of a trial, since it was last saved
        self._interruptions = Interruptions(
            robot, clock, operator, self._status, env.halt, logbook.correct_last
        )
        self._gripper: GripperWatch | None = getattr(env.backend, "gripper", None)
        self._status.measure = experiment.table.measure or "decisions"
        self._learners: dict[str, tuple[Run, Learner]] = {}
        self._copies: dict[str, dict[int, Learner]] = {}  # of this round's learners, for their repeats
        self._failures = 0  # in a row
        env.on_tick, env.turns = self._tick, logbook.first_turns

    def run(self, agenda: Agenda) -> None:
        status, logbook, clock = self._status, self._logbook, self._robot.clock
        status.turns = self._env.turns
        self._operator.watch(status)
        start_ns, first = clock.now_ns(), logbook.count()
        for due in agenda.rounds(self._operator.say):
            status.done, status.total, self._copies = logbook.count(), agenda.total(due), {}
            for label, number in due.turns:
                if not self._take_turn(agenda.plan, label, due.number, number):
                    logbook.save_turns(self._env.turns)  # the robot may have turned while getting ready
                    return
                status.done = logbook.count()
                trial_s = (clock.now_ns() - start_ns) / NS_PER_S / (status.done - first)
                status.left_s = trial_s * max(status.total - status.done, 0)
            with self._interruptions.ridden_out():
                self._env.halt()  # an endless task's wheels turn on, and what follows takes seconds
            logbook.close_round(agenda.plan, due.number, due.labels)

    def _take_turn(self, plan: Plan, label: str, run_number: int, number: int) -> bool:
        """Gives False if the operator quits instead."""
        run, learner = self._learner(label, run_number)
        self._status.trial = f"{label}, run {run_number}, trial {number}"
        if number > (trials := self._experiment.study.trials):
            stood = stood_before(number, trials)
            if label not in self._copies:
                self._copies[label] = plan.copies(
                    label, run_number, self._logbook.records.history(label, run_number)
                )
            learner = copy_of(self._copies[label][stood])
            self._status.trial += f" (repeating {stood})"
        if (state := self._ready(run.seeds.world + number)) is not None:
            self._play(run, learner, Trial(number), state)
        return state is not None

    def _learner(self, label: str, number: int) -> tuple[Run, Learner]:
        if label not in self._learners or self._learners[label][0].number != number:
            run, _ = self._learners[label] = self._logbook.resume(label, number)
            self._status.curves[label] = [
                self._measured(each) for each in run.trials if each.outcome != "aborted"
            ]
        return self._learners[label]

    def _ready(self, seed: int) -> int | None:
        """Get the robot to the start of a trial, and give its state; or None if the operator quits.

        The seed makes it replayable.
        """
        study, status, call = self._experiment.study, self._status, self._interruptions.call
        while not status.quitting:
            if self._gripper and not self._readied(self._gripper):
                continue
            if self._failures >= study.call_after:
                call(f"{self._failures} failures in a row. Check the robot, its cable and the arena.")
                self._failures = 0
            elif study.reset == "operator":
                call(f"Set the arena for {status.trial}.")
            if self._env.turns_in_doubt and not status.quitting:
                self._env.turns = 0
                self._logbook.save_turns(0)  # first, since the call may end the session
                call(UNTWIST)
            if status.quitting:
                break
            status.macro, status.decisions, status.action_values = "getting ready", 0, None
            self._filming = Filming(self._env)
            with self._interruptions.ridden_out():
                state, _ = self._env.reset(seed=seed)
                status.state = self._experiment.table.descriptions[state]
                return state
            self._failures += 1
        return None

    def _readied(self, gripper: GripperWatch) -> bool:
        with self._interruptions.ridden_out():
            try:
                gripper.make_ready()
            except Stalled as jam:
                self._interruptions.call(str(jam))
                return False
        return True  # or the line failed, which the reset will find too

    def _play(self, run: Run, learner: Learner, trial: Trial, state: int) -> None:
        status, started, self._filming = self._status, now(), Filming(self._env)
        status.playing = f"{run.learner}, run {run.number}, trial {trial.number}"

        def save() -> None:
            if trial.number <= self._experiment.study.trials:  # a repeat teaches the run nothing
                run.action_values = learner.action_values()
            frames, self._frames = self._frames, []
            self._logbook.save(run, trial, started, self._env.turns, packed(frames) if frames else None)
            status.action_values = None if learner.family == "fixed" else run.action_values
            status.decisions, status.turns, status.faults = (
                trial.decisions,
                self._env.turns,
                self._robot.faults,
            )

        save()
        with self._interruptions.ridden_out():
            play(trial, state, self._step, learner, self._experiment.masks, save)
        save()
        self._logbook.close_trial(run, trial)
        lost = trial.outcome in ("aborted", "timeout")
        status.playing = ""
        self._failures = self._failures + 1 if lost else 0
        if trial.outcome != "aborted":
            status.curves[run.learner].append(self._measured(trial))
        ending = "period over" if trial.outcome == "period" else trial.outcome
        own = f", {status.measure} {self._measured(trial):.4g}" if self._experiment.table.measure else ""
        taken = f"{trial.decisions} decision{'s' * (trial.decisions != 1)}"
        self._operator.say(f"{status.trial}: {ending} after {taken}, {trial.seconds:.0f} s{own}")

    def _measured(self, trial: Trial) -> float:
        table = self._experiment.table
        if not table.measure:
            return trial.decisions
        return 0.0 - trial.reward if table.lower_is_better else trial.reward

    def _step(self, action: int) -> Any:
        """The learner and the disk may take their time: wheels that turn on are left to the watchdog."""
        table, status = self._experiment.table, self._status
        status.macro = self._filming.macro = table.macros[action]
        self._filming.decision += 1
        result = state, *_, info = self._env.step(action)
        status.state = table.descriptions[state]
        status.ticks_per_s = info["ticks"] / info["seconds"] if info["seconds"] else 0.0
        return result

    def _tick(self, senses: Senses, memory: Any) -> None:
        self._status.frame = frame = self._filming.shoot(senses, memory)
        if frame.decision and self._keeps_ticks:
            self._frames.append(frame)
        self._interruptions.obey_key()
        if doubt_deg(senses.tether) > URGENT_DOUBT_DEG:
            self._interruptions.abort()  # the operator is called before the next trial
