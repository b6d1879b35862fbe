"""A real scheduler, with workers in processes of their own, all on loopback."""

import os
import signal

import pytest

from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.runs import run_study
from khepera_lab.study import Study

pytestmark = pytest.mark.slow

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_worker_with_different_code_is_refused(client, tmp_path, monkeypatch):
    monkeypatch.setattr("khepera_lab.runs.cluster.installed_digest", lambda: "an edited checkout")
    experiment = Experiment(Study(learners=["handcrafted"]))
    with pytest.raises(StudyError, match=r"the worker at tcp://127\.0\.0\.1:\d+ has different code"):
        run_study(experiment, tmp_path, scheduler=client.scheduler.address)


def test_the_users_files_travel_and_a_killed_worker_changes_no_record(client, own_study, tmp_path):
    experiment = Experiment(Study.load(own_study, runs=15))
    local = run_study(experiment, tmp_path / "local", jobs=1)
    workers = list(client.run(os.getpid).values())

    def progress(done, total):
        if done == 5:
            os.kill(workers[0], getattr(signal, "SIGKILL", signal.SIGTERM))

    remote = run_study(experiment, tmp_path / "remote", scheduler=client.scheduler.address, progress=progress)
    assert workers[0] not in client.run(os.getpid).values()
    assert remote.trials().equals(local.trials())
    assert remote.decisions().equals(local.decisions())
