"""Runs a study in the simulator, spread over this computer's cores or a cluster's."""

import itertools
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from khepera_jit import NotCached, cached_only
from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.records import Records
from khepera_lab.records.contents import Run
from khepera_lab.records.writer import Recorder, recording
lazy from khepera_lab.runs.cluster import on_cluster
lazy from khepera_lab.settling.standings import standings

COMMIT_EVERY_S = 0.5  # a kill costs no more work than this, and the runs in progress
FIRST_LOOK = 10  # runs, when settling
LOOK_GROWTH = 1.5
LARGEST_BATCH = 16  # runs that a worker is given at once

# A forked worker starts with the simulator loaded; a spawned one takes a second. Only Linux forks safely.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

type Job = tuple[str, int]  # a learner's label, and the number of its run

_experiment: Experiment  # in a worker


def cores() -> int:
    """How many this process may use."""
    return os.process_cpu_count() or 1


def run_study(
    experiment: Experiment,
    folder: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    settle: Collection[str] = (),
    least: int = 0,
    say: Callable[[str], None] = lambda line: None,
) -> Records:
    """Do the simulated runs that `folder` lacks. The records do not depend on where or when each ran.

    Args:
        experiment: The study, checked.
        folder: To write or to resume.
        jobs: How many processes; by default, one a core.
        scheduler: The address of a Dask cluster to use instead.
        progress: Is told the runs done, and their total.
        settle: Labels of learners that get more runs until their verdicts are in, up to the study's `runs`.
        least: The runs that all learners get first, if any is to `settle`.
        say: Is told where those stand at each look.

    Raises:
        ValueError: If the folder holds another study, or cannot be written to.
    """
    with recording(Path(folder), experiment) as recorder:
        records, runs = recorder.records, experiment.study.runs
        first, session = _jobs(experiment.learners, least if settle else runs), None
        for wanted in itertools.chain([first], _until_settled(records, settle, runs, say) if settle else []):
            done = set(records.runs())
            missing = [job for job in wanted if job not in done]
            progress(len(done), len(done) + len(missing))
            if missing:
                session = session or recorder.add_session(experiment.calibration)
                with closing(_spread(experiment, missing, jobs or cores(), scheduler)) as results:
                    for count in _recorded(results, recorder):
                        progress(len(done) + count, len(done) + len(missing))
    return records


def _jobs(labels: Iterable[str], runs: int) -> list[Job]:
    return [(label, run + 1) for run in range(runs) for label in labels]


def _until_settled(
    records: Records, labels: Collection[str], most: int, say: Callable[[str], None]
) -> Iterator[list[Job]]:
    """Batches that grow, since a look costs more than a simulated run."""
    while (now := standings(records, labels)).needed:
        counts = Counter(label for label, _ in records.runs())
        if (fewest := min(counts[label] for label in now.needed)) >= most:
            return
        for line in now.lines:
            say(line)
        yield _jobs(now.needed, min(max(FIRST_LOOK, round(LOOK_GROWTH * fewest)), most))


def _recorded(runs: Iterable[Run], recorder: Recorder) -> Iterator[int]:
    """Counts the runs as they are written."""
    committed = 0.0
    for count, run in enumerate(runs, 1):
        recorder.put_run(run)
        recorder.put_trials(run, run.trials)
        if time.monotonic() > committed + COMMIT_EVERY_S:
            recorder.commit()
            committed = time.monotonic()
        yield count
    recorder.commit()


def _spread(experiment: Experiment, jobs: list[Job], workers: int, scheduler: str | None) -> Generator[Run]:
    if scheduler:
        return on_cluster(experiment, jobs, scheduler)
    if min(workers, len(jobs)) == 1:
        return (experiment.run(*job) for job in jobs)
    return _on_cores(experiment, _batches(experiment, jobs, workers), min(workers, len(jobs)))


def _batches(experiment: Experiment, jobs: list[Job], workers: int) -> Iterator[tuple[Job, ...]]:
    """The runs on one drawn robot go to one worker, as calibrating it takes as long as a dozen of them."""
    drawn = any(setup.study.robot.vary for setup in experiment.setups.values())
    size = min(math.ceil(len(jobs) / workers), LARGEST_BATCH) if drawn else 1
    for _, alike in itertools.groupby(jobs, key=lambda job: job[1]):
        yield from itertools.batched(alike, size, strict=False)


def _on_cores(experiment: Experiment, batches: Iterator[tuple[Job, ...]], workers: int) -> Generator[Run]:
    running = set[Any]()
    with worker_pool(experiment, workers) as pool:
        # Only a few runs are ever in hand, so memory stays level however large the study.
        while running := running | {
            pool.submit(_run, batch, experiment.digest)
            for batch in itertools.islice(batches, 3 * workers - len(running))
        }:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (run for future in finished for run in future.result())


@contextmanager
def worker_pool(experiment: Experiment, workers: int) -> Iterator[ProcessPoolExecutor]:
    """Processes that start with the experiment compiled, and end at once if this one is stopped or fails."""
    try:
        with cached_only():
            experiment.warm_up()
    except NotCached:
        parts = experiment.compilations()
        with _pool(experiment, min(workers, len(parts))) as pool:
            list(pool.map(_compile, range(len(parts))))
        experiment.warm_up()
    with _pool(experiment, workers) as pool:
        yield pool


@contextmanager
def _pool(experiment: Experiment, workers: int) -> Iterator[ProcessPoolExecutor]:
    context = multiprocessing.get_context(START_METHOD)
    with ProcessPoolExecutor(workers, context, _start_worker, (experiment,)) as pool:
        try:
            yield pool
        except BrokenExecutor:
            raise StudyError("a worker died, perhaps for lack of memory; the same command resumes") from None
        except BaseException:
            pool.terminate_workers()  # or it would wait for every run that it holds
            raise


def _start_worker(experiment: Experiment) -> None:
    global _experiment
    _experiment = experiment
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _compile(part: int) -> None:
    with suppress(Exception):  # `warm_up` meets the same error, and reports it
        _experiment.compilations()[part]()


def _run(batch: Iterable[Job], digest: str) -> list[Run]:
    if _experiment.digest != digest:
        raise StudyError("the study's code was edited while its workers were starting")
    return [_experiment.run(*job) for job in batch]
