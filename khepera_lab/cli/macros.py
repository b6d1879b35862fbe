"""`khepera try` and `khepera vet`: one macro at a time, with no learner."""

import csv
import itertools
import sys
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option
lazy from scipy.special import betaincinv

from khepera_lab.cli import shared
lazy from khepera_lab import vetting
lazy from khepera_lab.envs import on_port
lazy from khepera_lab.experiment import Experiment
lazy from khepera_lab.study import Entry, Study
lazy from khepera_lab.study.sweeps import conditions
lazy from khepera_lab.vetting import Verdict
lazy from khepera_lab.vetting.attempts import Attempt, attempts
lazy from khepera_lab.view.films import Studio
lazy from khepera_lab.view.server import serving, until_stopped
lazy from macros import Task, TaskEnv

StudyFile = Annotated[Path | None, Argument(help="A study file, or a task's .py file.  [default: built in]")]
CalibrationFile = Annotated[Path | None, Option(help="The robot's file. In the simulator, its twin runs.")]

_TRACES = 3  # of failed attempts, beside the first attempt's
_SEARCH_ON_ROBOT, _SEARCH_SIMULATED = 150, 20_000  # decisions, for a state to start from


def try_macro(
    macro: Annotated[str, Argument(help="The name of one of the task's macros.")],
    study: StudyFile = None,
    task: shared.TaskOption = None,
    times: Annotated[int, Option(min=1, max=100_000, help="How many attempts.")] = 10,
    port: Annotated[str | None, Option(help="Try it on the robot at this serial port or URL.")] = None,
    baud: shared.Baud = None,
    calibration: CalibrationFile = None,
    seed: shared.Seed = None,
    engine: shared.EngineOption = None,
    trace: Annotated[Path | None, Option(help="A new CSV file for every tick of every attempt.")] = None,
    speed: shared.Speed = None,
    view: shared.ViewOption = False,
) -> None:
    """Repeat one macro, and show its traces and success rate. Other macros get it to where it can start."""
    shared.check_port(port, engine, speed)
    experiment = _experiment(
        study, not port, task, seed=seed, engine=engine, baud=baud, calibration=calibration
    )
    experiment.task.action(macro)  # which refuses a name that it lacks
    if trace:
        shared.require_new(trace)
    studio = Studio(experiment.table, macro) if view else None
    with serving(studio) if studio else nullcontext():
        _try(experiment, macro, times, port, speed, trace, studio)
        if studio:
            studio.show()
            until_stopped()


def _try(
    experiment: Experiment,
    macro: str,
    times: int,
    port: str | None,
    speed: float | None,
    trace: Path | None,
    studio: Studio | None,
) -> None:
    tried, outcomes = experiment.task, []
    aim = tried.macros[tried.action(macro)].aim or "an end within its time limit"
    with ExitStack() as stack, experiment.code.blamed():
        env = stack.enter_context(_on_port(experiment, port, speed) if port else _simulator(experiment))
        table = trace and csv.writer(stack.enter_context(trace.open("x", newline="", encoding="utf-8")))
        search = _SEARCH_ON_ROBOT if port else _SEARCH_SIMULATED
        watcher = partial(studio.begin, env) if studio else None
        stream = attempts(env, macro, experiment.study.seed, search, watcher)
        try:
            for number, attempt in enumerate(itertools.islice(stream, times), 1):
                outcomes.append(attempt.succeeded)
                if studio:
                    studio.end(attempt.succeeded)
                print(_summary(number, attempt, tried), flush=True)
                if number == 1 or (not attempt.succeeded and outcomes.count(False) <= _TRACES):
                    print(_trace(attempt, tried), flush=True)
                if table:
                    rows = _rows(number, attempt, tried)
                    table.writerows([rows[0].keys()] * (number == 1) + [row.values() for row in rows])
        finally:
            if outcomes:
                print(f"{macro} achieved {aim if isinstance(aim, str) else 'its aim'} in {_rate(outcomes)}.")


def vet(
    study: StudyFile = None,
    task: shared.TaskOption = None,
    macro: shared.Only = None,
    situations: Annotated[int, Option(min=1, max=100_000, help="How many, for each macro.")] = 50,
    seed: shared.Seed = None,
    engine: shared.EngineOption = None,
    baud: shared.Baud = None,
    calibration: CalibrationFile = None,
) -> None:
    """Look for faults in a task's macros, in many simulated situations. Exits with 1 if there are any."""
    experiment = _experiment(study, True, task, seed=seed, engine=engine, baud=baud, calibration=calibration)
    known, passed = experiment.table.macros, True
    names = [known[experiment.task.action(name)] for name in macro or known]
    with experiment.code.blamed():
        env = _simulator(experiment)
    for name in names:
        verdict = vetting.vet(env, name, situations, experiment.study.seed, experiment.code.place)
        print(_findings(verdict), flush=True)
        passed &= verdict.passed
    if not passed:
        print("To meet one situation again, add: --macro NAME --situations 1 --seed SEED", file=sys.stderr)
        raise Exit(1)


def _experiment(file: Path | None, simulated: bool, task: str | None, **options: Any) -> Experiment:
    if file and file.suffix == ".py":
        if task:
            raise ValueError(f"{file} is a task, so --task cannot name another")
        file, task = None, str(file)
    study = Study.load(file, task=task, **options)
    if (first := conditions(study)[0]).name:
        print(f"Of the study's conditions, this tries only the first: {first.name}.", file=sys.stderr)
    unattended: dict[str, Any] = {"learners": [Entry(name="random")], "reset": None, "sweep": {}}
    # Trials are long, so that few attempts are cut short by the end of one.
    length = {"runs": 1, "trials": 1, "max_decisions": 10_000}
    return Experiment(first.applied(study).model_copy(update=unattended | length), simulated)


def _simulator(experiment: Experiment) -> TaskEnv:
    return experiment.simulator(experiment.seeds("random", 1))


def _on_port(experiment: Experiment, port: str, speed: float | None) -> TaskEnv:
    print("The robot moves by itself between attempts. Ctrl-C stops it.", file=sys.stderr)
    study, calibration = experiment.study, experiment.calibration
    return on_port(
        port,
        experiment.task,
        calibration=calibration,
        baud=study.robot.baud,
        clock=shared.clock_for(speed),
        max_decisions=study.max_decisions,
    )


def _summary(number: int, attempt: Attempt, task: Task) -> str:
    last, outcome = attempt.ticks[-1], "success" if attempt.succeeded else "FAILURE"
    change = f"{task.describe(attempt.start)} -> {task.describe(last.state)}"
    return f"{number:3}  {outcome}  {last.seconds:5.1f} s  {change} ({attempt.ending})"


def _trace(attempt: Attempt, task: Task) -> str:
    """The first tick, the last, and each at which the phase, the arm or a feature changes."""
    spans = itertools.groupby(attempt.ticks, lambda tick: (tick.phase, tick.arm, tick.state))
    shown = dict.fromkeys([*(next(span) for _, span in spans), attempt.ticks[-1]])
    lines = [f"{'s':>10} phase   wheels    mm   deg  {'arm':6} {'proximity, from the left':^29}  features"]
    for tick in shown:
        lines.append(
            f"{tick.seconds:10.2f} {tick.phase:5} {tick.left:4}{tick.right:4} {tick.travel_mm:5.0f} "
            f"{tick.turned_deg:5.0f}  {tick.arm:6} {' '.join(f'{value:4}' for value in tick.proximity[:6])}  "
            f"{task.describe(tick.state)}"
        )
    return "\n".join(lines)


def _rows(number: int, attempt: Attempt, task: Task) -> list[dict[str, Any]]:
    rows = []
    for tick in attempt.ticks:
        row: dict[str, Any] = {"attempt": number, "succeeded": int(attempt.succeeded)}
        for name, value in tick._asdict().items():
            if isinstance(value, tuple):
                row |= {f"{name}_{sensor}": reading for sensor, reading in enumerate(value)}
            else:
                row[name] = round(value, 4) if isinstance(value, float) else value
        rows.append(row | {"features": task.describe(tick.state)})
    return rows


def _rate(outcomes: list[bool]) -> str:
    """With Clopper and Pearson's interval. `scipy.stats` has it, but takes most of a second to import."""
    hits, misses = sum(outcomes), len(outcomes) - sum(outcomes)
    low = betaincinv(hits, misses + 1, 0.025) if hits else 0
    high = betaincinv(hits + 1, misses, 0.975) if misses else 1
    share = hits / len(outcomes)
    return f"{hits} of {len(outcomes)} attempts: {share:.0%} (95% interval {low:.0%} to {high:.0%})"


def _findings(verdict: Verdict) -> str:
    if not (verdict.situations or verdict.faults):
        return f"{verdict.macro}: NOT TRIED, as the feature that it needs never held"
    lines = [
        f"{verdict.macro}: {'passed' if verdict.passed else 'FAILED'} in {verdict.situations} situations"
    ]
    for fault in verdict.faults:
        lines += f"  {fault.kind}: {fault.detail}", f"    seed {fault.seed}, {fault.situation}"
    return "\n".join(lines)
