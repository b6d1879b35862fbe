"""Runs a study on a Dask cluster. The workers need khepera-lab installed, and no shared disk."""

import functools
import hashlib
import itertools
import tempfile
import threading
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import Run
from khepera_lab.study import Study
from khepera_lab.study.sources import OUR_PACKAGES

try:
    import distributed
except ImportError:
    raise StudyError('--scheduler needs Dask: in khepera-lab\'s folder, pip install ".[dask]"') from None

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 300  # a batch queue may take a while to start the first one

_unpacking = threading.Lock()


@dataclass(frozen=True)
class Parcel:
    """A study with the user's files, and digests of what its code should come to."""

    settings: str
    files: tuple[tuple[str, bytes], ...]
    study_digest: str
    installed_digest: str

    @classmethod
    def of(cls, experiment: Experiment) -> Parcel:
        settings = experiment.study.with_paths(_portable).model_dump_json()
        contents = tuple((_portable(path), path.read_bytes()) for path in sorted(experiment.files))
        return cls(settings, contents, experiment.digest, installed_digest())


def _portable(path: str | Path) -> str:
    return "/".join(Path(path).resolve().parts[1:])


@functools.cache
def installed_digest() -> str:
    """Of this copy of khepera-lab: a version number says nothing about an edited checkout."""
    sources = [path for name in OUR_PACKAGES for path in sorted(Path(str(files(name))).rglob("*.py"))]
    return hashlib.sha256("".join(path.read_text("utf-8") for path in sources).encode()).hexdigest()


installed_digest()  # now, while the files are still what this process imported


def on_cluster(experiment: Experiment, jobs: Iterable[tuple[str, int]], address: str) -> Generator[Run]:
    """Dask gives the runs of a lost worker to the others."""
    parcel, jobs = Parcel.of(experiment), iter(jobs)
    try:
        with distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
            _compile_once_a_host(client, parcel)
            running = distributed.as_completed(loop=client.loop)
            while True:
                room = 3 * max(1, sum(client.nthreads().values())) - running.count()
                running.update(
                    [
                        client.submit(_run, parcel, *job, pure=False)
                        for job in itertools.islice(jobs, max(room, 0))
                    ]
                )
                if running.is_empty():
                    return
                yield from client.gather(running.next_batch())
    except (OSError, distributed.KilledWorker, distributed.CancelledError) as error:
        raise StudyError(f"the cluster at {address} failed, and the same command resumes: {error}") from error


def _compile_once_a_host(client: Any, parcel: Parcel) -> None:
    """The other workers there then find the machine code in the cache. Every worker's code is checked."""
    workers = list(client.nthreads())
    first = list({address.rpartition(":")[0]: address for address in workers}.values())
    for group in (first, [address for address in workers if address not in first]):
        client.gather(
            [
                client.submit(_prepare, parcel, workers=[each], allow_other_workers=True, pure=False)
                for each in group
            ]
        )


def _prepare(parcel: Parcel) -> None:
    with _unpacking:
        _unpack(parcel)


def _run(parcel: Parcel, learner: str, number: int) -> Run:
    with _unpacking:
        experiment, _ = _unpack(parcel)
    return experiment.run(learner, number)


@functools.lru_cache(maxsize=4)
def _unpack(parcel: Parcel) -> tuple[Experiment, tempfile.TemporaryDirectory]:
    """Every run comes through here, so a worker that joins late is checked too."""
    worker = f"the worker at {distributed.get_worker().address}"
    if installed_digest() != parcel.installed_digest:
        raise StudyError(f"{worker} has different code; install the same khepera-lab on it, and restart it")
    folder = tempfile.TemporaryDirectory(prefix="khepera-")
    for name, content in parcel.files:
        Path(folder.name, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder.name, name).write_bytes(content)
    study = Study.model_validate_json(parcel.settings)
    experiment = Experiment(study.with_paths(lambda name: str(Path(folder.name, name))))
    if experiment.digest != parcel.study_digest:
        raise StudyError(f"{worker} has different code in a package that the task or a learner imports")
    experiment.warm_up()
    return experiment, folder
