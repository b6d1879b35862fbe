"""All that release 0.1.0 stored opens whole, and a study on a robot carries on."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import learning
from khepera import Khepera
from khepera.calibration import Calibration
from khepera_lab.experiment import Experiment
from khepera_lab.records import FILE_NAME, Records, RecordsError
from khepera_lab.records.writer import recording
from khepera_lab.runs import run_study
from khepera_lab.runs.folders import usual_folder
from khepera_lab.session import run_session
from khepera_lab.study import Study
from sim.emulator import VirtualLink

OLD = Path(__file__).with_name("release_0_1_0")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    shutil.copytree(OLD, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def stored(name):
        (folder := Path("results", f"{name}-6abc4e55")).mkdir(parents=True)
        script = gzip.decompress((OLD / f"{name}.sql.gz").read_bytes()).decode()
        with closing(sqlite3.connect(folder / FILE_NAME)) as database:
            database.executescript(script.replace("{folder}", tmp_path.as_posix()))
        return folder

    return stored


def session_again(**options):
    return Experiment(Study.load("session.yaml", runs=1, **options), simulated=False)


@pytest.mark.parametrize("name", ["simulated", "session"])
def test_records_give_the_table_that_they_gave_then_and_are_left_as_they_are(stored, name):
    folder = stored(name)
    before, then = (folder / FILE_NAME).read_bytes(), pd.read_csv(OLD / f"{name}.csv")
    now = Records.read(folder).trials()
    pd.testing.assert_frame_equal(now[then.columns].astype(then.dtypes), then, check_dtype=False)
    assert np.allclose(now["reward"], -then["seconds"])
    assert set(now["release"]) == {"0.1.0"}
    assert Records.read(folder).decisions()["duration"].sum() == pytest.approx(then["seconds"].sum())
    assert [each.name for each in folder.iterdir()] == [FILE_NAME]
    assert (folder / FILE_NAME).read_bytes() == before


def test_a_correction_and_the_decisions_are_as_they_were_stored(stored):
    records = Records.read(stored("corrected"))
    last = records.trials().iloc[-1]
    assert last[["learner", "setting.epsilon", "ticks"]].tolist() == ["sarsa epsilon=0.2", 0.2, 493]
    assert last[["decisions", "reward", "outcome", "sensed_outcome"]].tolist() == [
        4,
        -4,
        "success",
        "timeout",
    ]
    second = records.decisions().iloc[1]
    assert second[:10].tolist() == ["handcrafted", 1, 1, 2, 1, 1.0, 0, False, 55, pytest.approx(1.301504)]
    assert second[["macro", "situation"]].tolist() == ["grasp", "object_near"]
    assert records.action_values("sarsa epsilon=0.2", 1)[0, :2].tolist() == [pytest.approx(3.0213345), np.inf]
    assert records.sessions()[0]["calibration"]["model"] == "khepera2"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["simulated", "session"])
def test_records_give_their_policies_and_a_prior(stored, khepera, name):
    records = Records.read(stored(name))
    problem = Experiment(Study(cost="seconds", learners=["random"])).problem
    for number, label in enumerate(records.learners):
        khepera("policy", records.folder, f"{number}.yaml", "--learner", label)
        values = learning.load_policy(f"{number}.yaml", problem).action_values()
        assert np.isfinite(values[0]).any()
        if records.learners[label].family == "model-free":
            assert np.allclose(values[values < np.inf], records.action_values(label, 1)[values < np.inf])
    khepera("prior", "again.yaml", "--records", records.folder)
    if name == "simulated":
        then, now = (learning.load_prior(each, problem) for each in ("prior.yaml", "again.yaml"))
        assert (then.argmin(axis=1) == now.argmin(axis=1)).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["simulated", "session", "corrected"])
def test_records_give_their_report(stored, name):
    from khepera_lab.report import write_report

    assert "handcrafted" in write_report(stored(name)).report.read_text(encoding="utf-8")


def test_a_half_done_session_carries_on_in_its_folder_with_its_settings(stored, khepera_sim):
    folder, experiment = stored("session"), session_again()
    before = Records.read(folder)
    history, settings = before.history("q-learning", 1), before.learners["q-learning"].settings
    assert usual_folder(experiment, "session", "VirtualLink", emulated=True) == folder
    link = VirtualLink(khepera_sim.emulator, khepera_sim.clock)
    records = run_session(experiment, folder, link, clock=khepera_sim.clock)
    assert records.history("q-learning", 1)[:2] == history
    assert settings.items() >= experiment.learners["q-learning"].settings.items()
    counts = records.trials().groupby(["release", "place"]).size()
    assert counts.tolist() == [7, 5]
    assert counts.index.get_level_values("place").tolist() == ["port", "emulator"]
    assert Experiment.of(records, simulating=False).learners.keys() == records.learners.keys()
    assert usual_folder(session_again(), "session", "VirtualLink", emulated=True) == folder
    assert usual_folder(session_again(seed=2), "session", "VirtualLink", emulated=True) != folder


def test_of_an_old_sessions_arena_only_what_the_study_gives_must_be_as_it_was(stored):
    records = Records.read(stored("session"))
    assert session_again(arena={"stick": {"diameter_mm": 15}}).difference(records) == ""
    assert session_again(arena={"stick": {"diameter_mm": 20}}).difference(records) == "changed: arena"


@pytest.mark.parametrize(
    ("then", "now", "emulated", "carries_on"),
    [
        ("/dev/ttyUSB0", "/dev/ttyUSB1", False, True),
        ("COM3", "COM3", False, True),
        ("/dev/ttyUSB0", "/tmp/robot", True, False),
        ("/tmp/robot", "/dev/ttyUSB0", False, False),
        ("/dev/pts/4", "/dev/pts/7", True, True),
        ("socket://bridge:7000", "socket://bridge:7000", False, True),
    ],
)
def test_an_old_rehearsal_is_told_from_a_robot_by_its_port(stored, then, now, emulated, carries_on):
    folder = stored("session")
    with closing(sqlite3.connect(folder / FILE_NAME)) as database, database:
        database.execute("UPDATE sessions SET port = ?", [then])
    assert (usual_folder(session_again(), "session", now, emulated) == folder) == carries_on


def test_a_simulated_study_takes_no_runs_from_another_simulator(stored):
    with pytest.raises(RecordsError, match="simulates or learns differently"):
        run_study(Experiment(Study.load("simulated.yaml", runs=3)), stored("simulated"), jobs=1)


def test_a_policy_a_prior_a_calibration_and_traffic_still_serve():
    learners = [{"name": "frozen", "policy": str(OLD / "policy.yaml")}]
    learners += [{"name": "default", "prior": str(OLD / "prior.yaml")}]
    experiment = Experiment(Study(cost="seconds", learners=learners))
    assert experiment.table.macros[experiment.learner("frozen", 0).act(0, experiment.masks[0])] == "search"
    assert np.isfinite(experiment.priors["default"][0, 0])
    calibration = Calibration.load(OLD / "robot.yaml")
    assert (calibration.robot, calibration.ball_diameter_mm) == ("ada", 35)
    robot = Khepera.playback(OLD / "traffic.jsonl")
    robot.set_speed(5, 5)
    assert robot.proximity() == (60, 68, 68, 68, 68, 68, 68, 64)


def test_an_outside_query_on_old_records_is_named_at_once_and_costs_nothing(stored, monkeypatch):
    monkeypatch.setattr("khepera_lab.records.database.READER_TIMEOUT_S", 0)
    folder = stored("session")
    before = (folder / FILE_NAME).read_bytes()
    with closing(sqlite3.connect(folder / FILE_NAME)) as notebook:
        (_unfinished := notebook.execute("SELECT * FROM trials")).fetchone()
        with pytest.raises(RecordsError, match="another program holds it"), recording(folder):
            pass
    assert (folder / FILE_NAME).read_bytes() == before
