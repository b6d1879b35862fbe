"""Times `khepera run` as a user calls it, with the simulator already compiled.

python benchmarks/studies.py            start-up, the cost of loop and records, two cores against one
python benchmarks/studies.py memory     the built-in study against ten times as many runs (takes minutes)
"""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from khepera_lab.experiment import Experiment
from khepera_lab.recorder import recording
from khepera_lab.results import Trial
from khepera_lab.study import Study
from khepera_lab.trials import play


def khepera_run(*options: object, watch_memory: bool = False) -> tuple[float, float]:
    """Seconds by the clock, and the peak of the resident megabytes of all its processes together."""
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("khepera"), "run", "--out", folder, *map(str, options)]
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while watch_memory and process.poll() is None:
            try:
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children()]))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
        if process.wait():
            sys.exit(f"khepera run {options} failed")
        return time.perf_counter() - start, peak / 1e6


class Idle:
    def act(self, state: int, mask: Any) -> int:
        return 0

    def observe(self, transition: Any) -> None: ...

    def end_trial(self) -> None: ...


def overhead_us(experiment: Experiment) -> float:
    """For each decision: a real run's steps played again to an idle learner, then written to disk."""
    run = experiment.run("q-learning")
    steps = [
        (following, -cost, ended, i == trial.decisions, {"ticks": ticks, "seconds": seconds})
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
    print(f"loop and records: {overhead_us(experiment):.1f} µs a decision (target about 3)")
    one_run = "--learner", "default", "--runs", 1
    for name, options in ("with its report", one_run), ("without", (*one_run, "--no-report")):
        print(f"a one-run study, {name}: {min(khepera_run(*options)[0] for _ in range(2)):.1f} s (target 3)")
    one, two = (khepera_run("--jobs", jobs, "--no-report")[0] for jobs in (1, 2))
    print(
        f"the built-in study: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f} times (target 1.8)"
    )


def memory() -> None:
    for name, options in ("running", ["--no-report"]), ("with the report", []):
        usual, large = (
            khepera_run("--jobs", 2, "--runs", n, *options, watch_memory=True)[1] for n in (20, 200)
        )
        print(f"{name}: {usual:.0f} MB, and {large:.0f} MB at ten times the runs (target: level, under 1000)")


if __name__ == "__main__":
    memory() if sys.argv[1:] == ["memory"] else speed()
