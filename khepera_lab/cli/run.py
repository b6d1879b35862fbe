"""`khepera run`: a study, in the simulator or on a robot."""

import signal
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option
lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from khepera_lab.cli import shared
from khepera_lab.cli.replay import scrub
lazy from khepera import Khepera, KheperaError
lazy from khepera_lab.experiment import Experiment
lazy from khepera_lab.records import FILE_NAME, Records
lazy from khepera_lab.report import show, write_report
lazy from khepera_lab.runs import run_study
lazy from khepera_lab.runs.folders import usual_folder
lazy from khepera_lab.session import run_session
lazy from khepera_lab.session.fleet import Station, run_fleet
lazy from khepera_lab.session.operators import Attendant
lazy from khepera_lab.study import Study
lazy from khepera_lab.study.forecast import forecast
lazy from khepera_lab.terminal.live import terminal_operator
lazy from khepera_lab.view.server import serving
lazy from khepera_lab.view.session import SessionPanel

MOST_RUNS = 300  # of a learner that is never settled


def run(
    study: shared.StudyFile = None,
    out: Annotated[Path | None, Option(help="The folder to write or resume.  [default: in results/]")] = None,
    task: shared.TaskOption = None,
    learner: shared.Only = None,
    runs: Annotated[
        int | None,
        Option(help="Runs of each learner.  [default: 20; on ports, 1 a robot; until settled, 300]"),
    ] = None,
    until_settled: Annotated[
        bool,
        Option("--until-settled", help="Add runs to each learner until its verdict is in, up to --runs."),
    ] = False,
    trials: shared.Trials = None,
    seed: shared.Seed = None,
    engine: shared.EngineOption = None,
    jobs: shared.Jobs = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    ports: Annotated[
        list[str] | None,
        Option("--port", metavar="PORT", help="Run on the robot at this serial port or URL; repeatable."),
    ] = None,
    baud: shared.Baud = None,
    calibrations: Annotated[
        list[Path] | None,
        Option(
            "--calibration",
            metavar="PATH",
            help="A robot's file, one for each --port. With no port, its twin is simulated.",
        ),
    ] = None,
    prior: Annotated[
        str | None, Option(help="Start `default` from `handcrafted`, or a file of `khepera prior`.")
    ] = None,
    traffic: Annotated[
        bool, Option("--traffic", help="Record the port's raw traffic in the folder.")
    ] = False,
    speed: shared.Speed = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only check the study, and say how long it is.")
    ] = False,
    report: Annotated[bool, Option(help="Whether to analyse the records at the end.")] = True,
    ticks: Annotated[bool, Option(help="Whether to keep each tick's readings on a port, for replay.")] = True,
    view: shared.ViewOption = False,
) -> None:
    """Run a study and report on it. The same command resumes a study that was cut short.

    The built-in study, left as it is, then adds runs of `default` until its verdict is in.
    """
    ports, calibrations = ports or [], calibrations or []
    port, robots = next(iter(ports), None), max(len(ports), 1)
    if len(calibrations) != robots and (calibrations or robots > 1):
        raise ValueError("give one --calibration for each --port, in the same order")
    if sum(place is not None for place in (jobs, scheduler, port)) > 1:
        raise ValueError("give only one of --jobs, --scheduler and --port")
    if view and robots > 1:
        raise ValueError("--view shows one robot: start a command for each, with the same --out")
    if "" in (*ports, scheduler):
        raise ValueError("--port or --scheduler is empty")
    shared.check_port(port, engine, speed)
    if traffic and not port:
        raise ValueError("--traffic needs --port")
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
        calibration=next(iter(calibrations), None),
    )
    # The built-in study has a question to answer: does `default` match the handcrafted policy?
    bare = not any([study, task, learner, runs, trials, port, until_settled, dry_run, engine])
    least = settings.runs if bare else 0
    if (port or until_settled or bare) and "runs" not in settings.model_fields_set:
        settings = settings.model_copy(update={"runs": MOST_RUNS if until_settled or bare else robots})
    experiment = Experiment(settings, simulated=not port)
    if until_settled and len(experiment.learners) < 2:
        raise ValueError("--until-settled needs something to compare with; add --learner handcrafted")
    emulated = bool(port and not out and not dry_run and _is_emulator(ports, settings.robot.baud, speed))
    folder = out or usual_folder(experiment, Path(study or task or "study").stem, port, emulated)
    if not (folder / FILE_NAME).exists():
        experiment.require_startable()
    if dry_run:
        print(
            f"{forecast(experiment, until_settled)}\nIts folder{' on a robot' if port else ''} is {folder}."
        )
        return
    for name in {"SIGTERM", "SIGHUP"} & set(signal.Signals.__members__):
        if signal.getsignal(signal.Signals[name]) == signal.SIG_DFL:  # leave nohup's choice alone
            signal.signal(signal.Signals[name], signal.default_int_handler)
    clock, failed = shared.clock_for(speed), []
    try:
        if robots > 1:
            stations = [
                Station(each, calibration, clock, _traffic_file(folder, f"-{n}") if traffic else None, ticks)
                for n, (each, calibration) in enumerate(zip(ports, calibrations, strict=True), 1)
            ]
            failed = run_fleet(experiment, folder, stations, until_settled)
        elif port:
            options = {"clock": clock, "traffic": _traffic_file(folder) if traffic else None, "ticks": ticks}
            _on_robot(experiment, folder, port, view, until_settled=until_settled, **options)
        else:
            settle = ["default"] if bare else [*experiment.learners] * until_settled
            _in_simulator(experiment, folder, jobs=jobs, scheduler=scheduler, settle=settle, least=least)
    except KeyboardInterrupt:
        print(f"khepera: interrupted; the same command resumes the study in {folder}", file=sys.stderr)
        sys.exit(130)
    if (folder / FILE_NAME).exists():
        _conclude(folder, bool(port), 0 if until_settled else settings.runs, report)
    if view and not port:
        ends = dict.fromkeys([experiment.study.trials, 1])
        scrub(folder, [(label, 1, trial) for label in experiment.learners for trial in ends])
    if failed:
        sys.exit(f"khepera: {', '.join(failed)} stopped early; the same command carries on")


def _conclude(folder: Path, on_port: bool, runs_due: int, report: bool) -> None:
    print(f"The records are in {folder}.", file=sys.stderr)
    anything_finished = _say_progress(folder, runs_due) if on_port else True
    if report and anything_finished:
        show(write_report(folder))


def _is_emulator(ports: list[str], baud: int, speed: float | None) -> bool:
    """Going by the first that answers."""
    try:
        with Khepera(ports[0], baud, clock=shared.clock_for(speed)) as robot:
            return robot.emulated
    except KheperaError:
        if len(ports) == 1:
            raise
        return _is_emulator(ports[1:], baud, speed)


def _traffic_file(folder: Path, suffix: str = "") -> Path:
    return folder / f"traffic-{time.strftime('%Y%m%d-%H%M%S')}{suffix}.jsonl"


def _say_progress(folder: Path, runs_due: int) -> bool:
    """An operator may quit at any point. Gives whether there is a finished trial to analyse."""
    records = Records.read(folder)
    trials, total = records.trials(), len(records.learners) * runs_due * records.study.trials
    finished = bool((trials["outcome"] != "aborted").any())
    if not finished:
        print("No trial has finished, so there is nothing to report yet.", file=sys.stderr)
    if left := total - (trials["repeat_of"].isna() & (trials["run"] <= runs_due)).sum():
        print(f"{left} of {total} trials are left. The same command carries on.", file=sys.stderr)
    return finished


def _in_simulator(experiment: Experiment, folder: Path, **options: Any) -> None:
    columns = "Runs", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True)
    # It has no thread of its own, since workers are forked.
    bar = Progress(*columns, console=Console(stderr=True), auto_refresh=False)
    task = bar.add_task("")

    def progress(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total, refresh=True)
        bar.start()

    def say(line: str) -> None:
        bar.console.print(line, markup=False, emoji=False, highlight=False, soft_wrap=True)

    try:
        run_study(experiment, folder, progress=progress, say=say, **options)
    finally:
        if bar.live.is_started:
            bar.stop()


def _on_robot(experiment: Experiment, folder: Path, port: str, view: bool, **options: Any) -> None:
    panel = SessionPanel(experiment, folder)
    with (
        serving(panel) if view else nullcontext(),
        terminal_operator(panel.keys if view else None) as operator,
    ):
        if isinstance(operator, Attendant):
            panel.operator = operator
        run_session(experiment, folder, port, operator=operator, **options)
