"""Runs one study on several robots at once. Each has a process of its own, and plays whole rounds."""

import _thread
import multiprocessing
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from khepera import KheperaError
from khepera.calibration import Calibration
from khepera.clock import Clock
from khepera.documents import composed
from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.session.loop import run_session
from khepera_lab.session.operators import Operator
from khepera_lab.study import Study


@dataclass(frozen=True)
class Station:
    """One robot: its port, its calibration file, and the `clock`, `traffic` and `ticks` of `run_session`."""

    port: str
    calibration: Path
    clock: Clock | None = None
    traffic: Path | None = None
    ticks: bool = True


def run_fleet(
    experiment: Experiment, folder: Path, stations: Sequence[Station], until_settled: bool = False
) -> list[str]:
    """Do the rounds that `folder` lacks, unattended. Gives the names of the robots that failed.

    A robot that fails says why, and its round waits for it while the others go on. Ctrl-C, or the end of this
    process, stops them all. Raises `StudyError` if two robots share a port or a name.
    """
    names = [composed(Calibration.load(each.calibration).robot) for each in stations]
    for what, labels in ("on the port", [each.port for each in stations]), ("calibrated as", names):
        for label in (label for label in labels if labels.count(label) > 1):
            raise StudyError(
                f"two robots are {what} '{label}'; each needs its own port, calibration and name"
            )
    if experiment.study.reset == "operator":
        raise StudyError(
            "reset: operator needs a terminal for each robot; run one in each, with the same --out"
        )
    context, workers = multiprocessing.get_context("spawn"), {}
    with ExitStack() as running, ExitStack() as lifelines:  # all are cut before any is waited for
        for name, station in zip(names, stations, strict=True):
            listening, lifeline = context.Pipe(duplex=False)
            robot = experiment.given.robot.model_copy(
                update={"calibration": str(station.calibration.absolute())}
            )
            study = experiment.given.model_copy(update={"robot": robot})
            job = study, folder, station, name, set(names) - {name}, until_settled, listening
            workers[name] = context.Process(target=_work, args=job)
            workers[name].start()
            running.callback(workers[name].join)
            lifelines.callback(lifeline.close)
        for worker in workers.values():
            worker.join()
    return [name for name, worker in workers.items() if worker.exitcode]


def _work(
    study: Study,
    folder: Path,
    station: Station,
    name: str,
    others: set[str],
    until_settled: bool,
    lifeline: Connection,
) -> None:
    def say(message: str) -> None:
        print(f"{name}: {message}", file=sys.stderr, flush=True)

    try:
        _interrupt_when_cut(lifeline)
        run_session(
            Experiment(study, simulated=False),
            folder,
            station.port,
            operator=Operator(say),
            clock=station.clock,
            traffic=station.traffic,
            until_settled=until_settled,
            others=others,
            ticks=station.ticks,
        )
    except KeyboardInterrupt:
        sys.exit(130)
    except (KheperaError, ValueError, OSError) as error:
        say(f"stopped: {error}")
        sys.exit(1)


def _interrupt_when_cut(lifeline: Connection) -> None:
    """The parent closes the line, or dies. A second interrupt must not break into the robot's stop."""

    def interrupt_once(*_: object) -> None:
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    def watch() -> None:
        with suppress(EOFError):
            lifeline.recv()
        _thread.interrupt_main()

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, interrupt_once)
    threading.Thread(target=watch, daemon=True).start()
