"""`khepera run`: a study, in the simulator or on a robot."""

from __future__ import annotations

import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from khepera_lab.cli.sim import EngineOption
from khepera_lab.cli.studies import TaskOption

if TYPE_CHECKING:
    from khepera_lab.experiment import Experiment


def run(
    study: Annotated[Path | None, Argument(help="A study file. Without one, the built-in study.")] = None,
    out: Annotated[Path | None, Option(help="The folder to write or resume.  [default: in results/]")] = None,
    task: TaskOption = None,
    learner: Annotated[list[str] | None, Option(metavar="NAME", help="Only this one; repeatable.")] = None,
    runs: Annotated[int | None, Option(help="Of each learner.  [default: 20; on a port, 1]")] = None,
    trials: Annotated[int | None, Option(help="In each run.  [default: 100]")] = None,
    seed: Annotated[int | None, Option(help="For every random draw.  [default: 1]")] = None,
    engine: EngineOption = None,
    jobs: Annotated[int | None, Option(min=1, max=1024, help="Processes.  [default: one a core]")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    port: Annotated[str | None, Option(help="Run on the robot at this serial port or URL.")] = None,
    baud: Annotated[int | None, Option(help="The line's speed.  [default: 38400]")] = None,
    calibration: Annotated[
        Path | None, Option(help="The robot's; without --port, simulate its twin.")
    ] = None,
    prior: Annotated[
        str | None, Option(help="Start `default` from `handcrafted`, or a file of `khepera prior`.")
    ] = None,
    traffic: Annotated[
        bool, Option("--traffic", help="Record the port's raw traffic in the folder.")
    ] = False,
    speed: Annotated[float | None, Option(help="For a port served by `khepera sim --speed N`.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only check the study, and say how long it is.")
    ] = False,
    report: Annotated[bool, Option(help="Whether to analyse the records at the end.")] = True,
) -> None:
    """Run a study and report on it. The same command resumes a study that was cut short."""
    if sum(place is not None for place in (jobs, scheduler, port)) > 1:
        raise ValueError("give only one of --jobs, --scheduler and --port")
    if "" in (port, scheduler):
        raise ValueError("--port or --scheduler is empty")
    if port and engine:
        raise ValueError("--engine is for the simulator: on a port, give it to `khepera sim`")
    if not port and (traffic or speed is not None):
        raise ValueError("--traffic and --speed need --port")
    from khepera_lab.study import Study

    settings = Study.load(
        study,
        prior,
        learners=learner or None,
        task=task,
        runs=runs,
        trials=trials,
        seed=seed,
        engine=engine,
        baud=baud,
        calibration=calibration,
    )
    if port and "runs" not in settings.model_fields_set:
        settings = settings.model_copy(update={"runs": 1})
    from khepera_lab.experiment import Experiment
    from khepera_lab.records import FILE_NAME
    from khepera_lab.runs.folders import usual_folder

    experiment = Experiment(settings, simulated=not port)
    emulated = bool(port and not out and not dry_run and _is_emulator(port, settings.robot.baud, speed))
    folder = out or usual_folder(experiment, Path(study or task or "study").stem, port, emulated)
    if not (folder / FILE_NAME).exists():
        experiment.require_startable()
    if dry_run:
        from khepera_lab.study.forecast import forecast

        print(f"{forecast(experiment)}\nIts folder{' on a robot' if port else ''} is {folder}.")
        return
    for name in {"SIGTERM", "SIGHUP"} & set(signal.Signals.__members__):
        if signal.getsignal(signal.Signals[name]) == signal.SIG_DFL:  # leave nohup's choice alone
            signal.signal(signal.Signals[name], signal.default_int_handler)
    try:
        if port:
            _on_robot(experiment, folder, port, speed, traffic)
        else:
            _in_simulator(experiment, folder, jobs, scheduler)
    except KeyboardInterrupt:
        print(f"khepera: interrupted; the same command resumes the study in {folder}", file=sys.stderr)
        sys.exit(130)
    print(f"The records are in {folder}.", file=sys.stderr)
    anything_finished = _say_progress(folder) if port else True
    if report and anything_finished:
        from khepera_lab.report import show, write_report

        show(write_report(folder))


def _is_emulator(port: str, baud: int, speed: float | None) -> bool:
    from khepera import Khepera
    from sim.server import ScaledClock

    with Khepera(port, baud, clock=None if speed is None else ScaledClock(speed)) as robot:
        return robot.emulated


def _say_progress(folder: Path) -> bool:
    """An operator may quit at any point. Gives whether there is a finished trial to analyse."""
    from khepera_lab.records import Records

    records = Records.read(folder)
    header, *rows = records.rows()
    total = len(records.learners) * records.study.runs * records.study.trials
    finished = any(row[header.index("outcome")] != "aborted" for row in rows)
    if not finished:
        print("No trial has finished, so there is nothing to report yet.", file=sys.stderr)
    if len(rows) < total:
        print(
            f"{total - len(rows)} of {total} trials are left. The same command carries on.", file=sys.stderr
        )
    return finished


def _in_simulator(experiment: Experiment, folder: Path, jobs: int | None, scheduler: str | None) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    from khepera_lab.runs import run_study

    columns = "Runs", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True)
    bar = Progress(
        *columns, console=Console(stderr=True), auto_refresh=False
    )  # no thread: workers are forked
    task = bar.add_task("")

    def progress(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total, refresh=True)
        bar.start()

    try:
        run_study(experiment, folder, jobs=jobs, scheduler=scheduler, progress=progress)
    finally:
        if bar.live.is_started:
            bar.stop()


def _on_robot(experiment: Experiment, folder: Path, port: str, speed: float | None, traffic: bool) -> None:
    from khepera_lab.session import run_session
    from khepera_lab.terminal.live import terminal_operator
    from sim.server import ScaledClock

    clock = None if speed is None else ScaledClock(speed)
    file = folder / f"traffic-{time.strftime('%Y%m%d-%H%M%S')}.jsonl"
    with terminal_operator() as operator:
        if not experiment.calibration:
            operator.say(
                f"No --calibration: taking the robot to be a nominal {experiment.study.robot.model}."
            )
        run_session(
            experiment, folder, port, operator=operator, clock=clock, traffic=file if traffic else None
        )
