"""No reader holds up a session, no record is lost or mixed up, and damage is named."""

import errno
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest

from khepera_lab.records import FILE_NAME, Records, RecordsError, database, reader
from khepera_lab.records.contents import DECISION, Run, Seeds, Trial
from khepera_lab.records.writer import recording
from khepera_lab.runs.folders import usual_folder


def add_run(recorder, number, trials=3):
    log = DECISION.pack(0, 0, -2.5, 2, False, 10, 0.25) + DECISION.pack(2, 1, 0.5, 32, True, 20, 0.5)
    played = [Trial(i + 1, "success", None, 30, 0.75, bytearray(log)) for i in range(trials)]
    recorder.put_run(run := Run("q-learning", number, Seeds(1, 2, 3), played, np.zeros((64, 5))))
    recorder.put_trials(run, played)
    recorder.commit()


@pytest.fixture
def folder(on_port, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_TIMEOUT_S", 0)
    with recording(tmp_path / "out", on_port()) as recorder:
        add_run(recorder, 1)
    return tmp_path / "out"


def alter(folder, sql):
    with closing(sqlite3.connect(folder / FILE_NAME)) as connection:
        connection.executescript(sql)


def test_a_reward_is_minus_the_cost_and_apart_from_the_duration(folder):
    assert Records.read(folder).trials()["reward"].tolist() == [2.0] * 3
    assert Records.read(folder).decisions()[["reward", "duration"]][:2].to_numpy().tolist() == [
        [2.5, 1],
        [-0.5, 1],
    ]


def test_no_reader_holds_up_a_session(folder, on_port, monkeypatch):
    monkeypatch.setattr(reader, "PAGE", 2)
    rows = Records.read(folder).rows()
    next(rows), next(rows)
    with closing(sqlite3.connect(folder / FILE_NAME)) as notebook:
        (cursor := notebook.execute("SELECT * FROM trials")).fetchone()
        with recording(folder, on_port()) as recorder:
            add_run(recorder, 2)
        assert len(cursor.fetchall()) == 2
    assert [row[1:3] for row in rows] == [(1, 2), (1, 3), (2, 1), (2, 2), (2, 3)]


def test_a_spreadsheet_that_holds_the_table_does_not_end_a_session(folder, on_port, monkeypatch, caplog):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "replace", refuse)
    with recording(folder, on_port()) as recorder:
        add_run(recorder, 2)
    assert "is open in another program" in caplog.text
    assert len(Records.read(folder).trials()) == 6


def test_a_trial_can_be_corrected_during_a_session(folder, on_port, khepera):
    with recording(folder, on_port()) as recorder:
        khepera("correct", folder, "--learner", "q-learning", "--trial", 2, "--outcome", "timeout")
        add_run(recorder, 2)
    assert Records.read(folder).trials()["outcome"].tolist() == ["success", "timeout", *["success"] * 4]


def test_a_false_success_loses_its_reward_and_failing_early_gains_nothing(folder, on_port, khepera, tmp_path):
    with recording(tmp_path / "maze", on_port(task="t-maze")) as recorder:
        add_run(recorder, 1)
    correction = "--learner", "q-learning", "--trial", 1, "--outcome", "failure"
    with pytest.raises(SystemExit, match="with --reward"):
        khepera("correct", "maze", *correction)
    khepera("correct", "maze", *correction, "--reward", -7)
    assert Records.read("maze").trials().loc[0, ["reward", "decisions"]].tolist() == [-7, 2]
    khepera("correct", folder, *correction)
    assert Records.read(folder).trials().loc[0, "decisions"] == on_port().study.max_decisions


def test_a_claim_is_one_recorders_until_it_closes(folder, on_port):
    with recording(folder, on_port()) as first:
        with recording(folder, on_port()) as second:
            assert [second.claim("run 2"), first.claim("run 2"), first.claim("run 3")] == [True, False, True]
        assert first.claim("run 2")


def test_another_computer_keeps_away_while_one_is_writing(folder, on_port, monkeypatch):
    monkeypatch.setattr("platform.node", lambda: "bench")
    with recording(folder, on_port()):
        monkeypatch.setattr("platform.node", lambda: "laptop")
        with pytest.raises(RecordsError, match="the computer bench is writing"):
            Records.read(folder)
        monkeypatch.setattr("platform.node", lambda: "bench")
    monkeypatch.setattr("platform.node", lambda: "laptop")
    assert len(Records.read(folder).trials()) == 3


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / FILE_NAME).write_bytes(b""), "is empty, as after a failed copy"),
        (lambda folder: os.truncate(folder / FILE_NAME, 5000), "restore the whole folder"),
        (lambda folder: (folder / FILE_NAME).write_bytes(bytes(8192)), "not a database"),
        (lambda folder: alter(folder, "DELETE FROM trials WHERE trial > 1"), "lists 3 trials and .* only 1"),
        (lambda folder: alter(folder, "DELETE FROM study"), "is damaged: it lists 0 studies"),
        (lambda folder: alter(folder, "UPDATE study SET task = '{'"), "is damaged"),
        (lambda folder: alter(folder, "PRAGMA user_version = 3"), "has format 3"),
    ],
)
def test_damaged_records_are_named_and_cost_the_table_nothing(folder, on_port, damage, message):
    damage(folder)
    before = [(folder / name).read_bytes() for name in ("trials.csv", FILE_NAME)]
    for experiment in on_port(), None:
        with pytest.raises(RecordsError, match=message), recording(folder, experiment):
            pass
    assert [(folder / name).read_bytes() for name in ("trials.csv", FILE_NAME)] == before


@pytest.mark.parametrize("length", [0, 31, 40])
def test_a_short_log_is_named_by_its_trial(folder, length):
    alter(folder, f"UPDATE trials SET log = substr(log, 1, {length}) WHERE trial = 2")
    for read in Records.read(folder).decisions, lambda: Records.read(folder).history("q-learning", 1):
        with pytest.raises(RecordsError, match="run 1, trial 2 does not hold its 2 decisions"):
            read()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no flock")
@pytest.mark.filterwarnings("ignore:flock not supported")
@pytest.mark.parametrize("code", ["ENOLCK", "ENOSYS", "EOPNOTSUPP"])
def test_a_folder_without_locks_is_blamed_for_that(tmp_path, on_port, monkeypatch, code):
    def refuse(*_):
        raise OSError(getattr(errno, code), code)

    monkeypatch.setattr("fcntl.flock", refuse)
    monkeypatch.setattr("khepera_lab.records.locks.PROBE_TIMEOUT_S", 0)
    with pytest.raises(RecordsError, match="locking does not work in"), recording(tmp_path, on_port()):
        pass


def test_a_network_folders_server_is_part_of_the_path_and_no_host():
    parts = urlsplit(database.address(r"\\server\share\a #1?\records.sqlite", "mode=rw"))
    assert (parts.netloc, unquote(parts.path)) == ("", r"\\server\share\a #1?\records.sqlite")


def test_a_folder_may_have_any_name_and_be_read_only(folder, monkeypatch):
    moved = folder.rename(folder.with_name("é 100% #1"))
    monkeypatch.setattr("os.access", lambda *_: False)
    assert len(Records.read(f"/{moved}" if os.name == "posix" else moved).trials()) == 3


def test_the_emulator_and_a_robot_never_share_records(session, on_port, tmp_path):
    records = session(trials=1, max_decisions=1)
    assert records.trials()["place"].tolist() == ["emulator"]
    experiment = on_port(trials=1, max_decisions=1)
    with (
        pytest.raises(RecordsError, match="ran on the emulator, and COM3 is a robot"),
        recording(records.folder, experiment) as recorder,
    ):
        recorder.add_session(None, "COM3", 38400)
    assert len(records.sessions()) == 1


def test_a_rehearsal_has_a_folder_of_its_own(on_port, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with recording(rehearsal := usual_folder(on_port(), "study", "COM3", True), on_port()) as recorder:
        recorder.add_session(None, "COM3", 38400, emulated=True)
    assert usual_folder(on_port(), "study", "COM4", True) == rehearsal
    assert usual_folder(on_port(), "study", "COM3", False) != rehearsal
