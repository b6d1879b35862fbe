"""Times `khepera run` as a user calls it, with the simulator already compiled.

python benchmarks/studies.py            start-up, the cost of loop and records, two cores against one
python benchmarks/studies.py large      two cores against one, and memory, at ten times the runs (minutes)
"""

import itertools
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

import learning
from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import Trial
from khepera_lab.records.writer import recording
from khepera_lab.study import Study
from khepera_lab.trial_loop import play


class Usage(NamedTuple):
    seconds: float  # by the clock
    running_mb: float  # the peak of resident memory, in all processes together, while there are workers
    peak_mb: float


def khepera_run(*options: object) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("khepera"), "run", "--out", folder, *map(str, options)]
        start, running, peak = time.perf_counter(), 0, 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while True:
            with suppress(psutil.NoSuchProcess):
                workers = process.children()
                resident = sum(each.memory_info().rss for each in [process, *workers])
                running, peak = max(running, resident * bool(workers)), max(peak, resident)
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.25):
                    sys.exit(f"khepera run {options} failed")
                return Usage(time.perf_counter() - start, running / 1e6, peak / 1e6)


class Idle:
    problem = learning.Problem(1, 1, 0.99)

    def act(self, state: int, mask: Any) -> int:
        return 0

    def observe(self, transition: Any) -> None: ...

    def end_trial(self) -> None: ...


def overhead_us(experiment: Experiment) -> float:
    """For each decision: a real run's steps played again to an idle learner, then written to disk."""
    run = experiment.run("q-learning")
    steps = [
        (
            following,
            -cost,
            ended,
            i == trial.decisions,
            {"ticks": ticks, "seconds": seconds, "outcome": "success"},
        )
        for trial in run.trials
        for i, (_, _, cost, following, ended, ticks, seconds) in enumerate(trial.steps.tolist(), 1)
    ]
    again, idle, repeats = itertools.cycle(steps), Idle(), 50
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        with recording(Path(folder), experiment) as recorder:
            for run.number in range(1, repeats + 1):
                run.trials = [Trial(trial.number) for trial in run.trials]
                for trial in run.trials:
                    play(trial, 0, lambda action: next(again), idle, experiment.masks)  # type: ignore[arg-type]
                recorder.put_run(run)
                recorder.put_trials(run, run.trials)
        return (time.process_time() - start) / (repeats * len(steps)) * 1e6


def speed() -> None:
    experiment = Experiment(Study())
    experiment.warm_up()
    start = time.process_time()
    ticks = sum(trial.ticks for label in experiment.learners for trial in experiment.run(label).trials)
    print(
        f"whole runs: {ticks / (time.process_time() - start) / 1e6:.2f} million ticks a CPU second (target 1)"
    )
    overhead_us(experiment)  # the first call also loads libraries
    print(f"loop and records: {overhead_us(experiment):.1f} µs a decision (target about 3)")
    one_run = "--learner", "default", "--runs", 1
    for name, options in ("with its report", one_run), ("without", (*one_run, "--no-report")):
        seconds = min(khepera_run(*options).seconds for _ in range(2))
        print(f"a one-run study, {name}: {seconds:.1f} s (target 3)")
    cores(20)


def cores(runs: int) -> None:
    one, two = (khepera_run("--runs", runs, "--jobs", jobs, "--no-report").seconds for jobs in (1, 2))
    print(
        f"{runs} runs each: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f} times (target 1.8)"
    )


def memory() -> None:
    for runs in 20, 200:
        _, running, peak = khepera_run("--runs", runs, "--jobs", 2)
        print(
            f"{runs} runs each: {running:.0f} MB running, {peak:.0f} MB at the report (target: level, <1000)"
        )


if __name__ == "__main__":
    if sys.argv[1:] == ["large"]:
        memory()
        cores(200)
    else:
        speed()
