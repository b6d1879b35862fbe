"""Runs a study in the simulator, spread over this computer's cores or a cluster's."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.records import Records
from khepera_lab.records.contents import Run
from khepera_lab.records.writer import recording

COMMIT_EVERY_S = 0.5  # a kill costs no more work than this, and the runs in progress

# A forked worker starts with the simulator loaded; a spawned one takes a second. Only Linux forks safely.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"

Job = tuple[str, int]  # a learner's label, and the number of its run

_experiment: Experiment  # in a worker


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_study(
    experiment: Experiment,
    folder: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Records:
    """Do the runs that `folder` lacks. Its records do not depend on where, or in what order, they ran."""
    with recording(Path(folder), experiment) as recorder:
        done = set(recorder.records.runs())
        wanted = [(label, run + 1) for run in range(experiment.study.runs) for label in experiment.learners]
        missing = [job for job in wanted if job not in done]
        progress(len(wanted) - len(missing), len(wanted))
        if missing:
            recorder.add_session(experiment.calibration)
            committed = 0.0
            with closing(_spread(experiment, missing, jobs or cores(), scheduler)) as runs:
                for count, run in enumerate(runs, len(wanted) - len(missing) + 1):
                    recorder.put_run(run)
                    recorder.put_trials(run, run.trials)
                    if time.monotonic() > committed + COMMIT_EVERY_S:
                        recorder.commit()
                        committed = time.monotonic()
                    progress(count, len(wanted))
    return recorder.records


def _spread(
    experiment: Experiment, jobs: list[Job], workers: int, scheduler: str | None
) -> Generator[Run, None, None]:
    if scheduler:
        from khepera_lab.runs.cluster import on_cluster

        return on_cluster(experiment, jobs, scheduler)
    if min(workers, len(jobs)) == 1:
        return (experiment.run(*job) for job in jobs)
    return _on_cores(experiment, jobs, min(workers, len(jobs)))


def _on_cores(experiment: Experiment, jobs: Iterable[Job], workers: int) -> Generator[Run, None, None]:
    jobs, running = iter(jobs), set[Any]()
    with worker_pool(experiment, workers) as pool:
        # Only a few runs are ever in hand, so memory stays level however large the study.
        while running := running | {
            pool.submit(_run, job, experiment.digest)
            for job in itertools.islice(jobs, 3 * workers - len(running))
        }:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in finished)


@contextmanager
def worker_pool(experiment: Experiment, workers: int) -> Iterator[ProcessPoolExecutor]:
    """Processes that start with the experiment compiled, and end at once if this one is stopped or fails."""
    experiment.warm_up()
    context = multiprocessing.get_context(START_METHOD)
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, context, _start_worker, (experiment,)) as pool:
        try:
            yield pool
        except BrokenExecutor:
            raise StudyError("a worker died, perhaps for lack of memory; the same command resumes") from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()  # the pool would wait for every run that it holds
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


def _run(job: Job, digest: str) -> Run:
    if _experiment.digest != digest:
        raise StudyError("the study's code was edited while its workers were starting")
    return _experiment.run(*job)
