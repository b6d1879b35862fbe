"""Writes the records of a study. One process at a time may, and only to the folder of the same study."""

import csv
import dataclasses
import json
import platform
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from khepera_lab.records.contents import Outcome, Run, Trial
from khepera_lab.records.reader import FILE_NAME, FORMAT, REPORT_HTML, Records, RecordsError, explained

if TYPE_CHECKING:
    from khepera.calibration import Calibration
    from khepera_lab.experiment import Experiment

TRIALS_CSV = "trials.csv"

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_SCHEMA = """
CREATE TABLE study (settings TEXT NOT NULL, simulated INTEGER NOT NULL, identity TEXT NOT NULL,
    task TEXT NOT NULL);
CREATE TABLE learners (position INTEGER PRIMARY KEY, label TEXT NOT NULL UNIQUE, algorithm TEXT NOT NULL,
    family TEXT NOT NULL, settings TEXT NOT NULL, swept TEXT NOT NULL);
CREATE TABLE sessions (session INTEGER PRIMARY KEY, started TEXT NOT NULL, computer TEXT NOT NULL,
    versions TEXT NOT NULL, port TEXT, baud INTEGER, robot TEXT, calibration TEXT NOT NULL, turns REAL);
CREATE TABLE runs (learner TEXT, run INTEGER, world_seed INTEGER NOT NULL, learner_seed INTEGER NOT NULL,
    robot_seed INTEGER NOT NULL, action_values BLOB NOT NULL, PRIMARY KEY (learner, run));
CREATE TABLE trials (learner TEXT, run INTEGER, trial INTEGER, decisions INTEGER NOT NULL,
    ticks INTEGER NOT NULL, seconds REAL NOT NULL, outcome TEXT NOT NULL, true_success INTEGER,
    session INTEGER, started TEXT, finished TEXT, log BLOB NOT NULL, PRIMARY KEY (learner, run, trial));
CREATE TABLE corrections (correction INTEGER PRIMARY KEY, learner TEXT NOT NULL, run INTEGER NOT NULL,
    trial INTEGER NOT NULL, outcome TEXT NOT NULL, decisions INTEGER NOT NULL, made TEXT NOT NULL,
    note TEXT NOT NULL);
CREATE INDEX corrections_by_trial ON corrections (learner, run, trial);
"""


def now() -> str:
    """Local time with its offset, as a video camera's clock shows it."""
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


@contextmanager
def recording(folder: Path, experiment: "Experiment | None" = None) -> Iterator["Recorder"]:
    """Hold `folder` for writing. With an experiment, start its records or check that they are its own.

    However the block ends, trials.csv is brought up to date with what was committed.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder), explained(folder):
        _refuse_strangers(folder)
        with closing(sqlite3.connect(folder / FILE_NAME, timeout=60)) as database:
            database.execute("PRAGMA synchronous = EXTRA")  # a commit outlasts a power cut
            database.execute("PRAGMA fullfsync = ON")  # on macOS too
            if experiment:
                _admit(experiment, folder, database)
            recorder = Recorder(database, Records.read(folder))
            try:
                yield recorder
                recorder.commit()
            except BaseException:
                database.rollback()
                with suppress(OSError):  # on a full disk, the first error says more
                    write_trials_csv(recorder.records)
                raise
            write_trials_csv(recorder.records)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=1)  # the workers of a study that was just killed take a moment to go
    except Timeout:
        raise RecordsError(f"another khepera command is writing to {folder}") from None
    try:
        yield
    finally:
        lock.release()


def _refuse_strangers(folder: Path) -> None:
    for name in (TRIALS_CSV, REPORT_HTML):
        if (folder / name).exists() and not (folder / FILE_NAME).exists():
            raise RecordsError(f"{folder} holds a {name} that is not this study's; choose another --out")


def _admit(experiment: "Experiment", folder: Path, database: sqlite3.Connection) -> None:
    study = experiment.study
    if database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        records = Records.read(folder)
        if difference := experiment.difference(records.identity):
            raise RecordsError(f"{folder} holds a different study ({difference}); choose another --out")
        study = study.model_copy(update={"runs": max(study.runs, records.study.runs)})
        database.execute("UPDATE study SET settings = ?", [study.model_dump_json()])
    else:
        database.executescript(f"BEGIN; PRAGMA user_version = {FORMAT}; {_SCHEMA}")
        table = _json(experiment.table)
        row = study.model_dump_json(), experiment.simulated, json.dumps(experiment.identity), table
        database.execute("INSERT INTO study VALUES (?, ?, ?, ?)", row)
        for each in experiment.learners.values():
            database.execute(
                "INSERT INTO learners VALUES (NULL, ?, ?, ?, ?, ?)",
                (each.label, each.algorithm, each.family, json.dumps(each.settings), json.dumps(each.swept)),
            )
    database.commit()


def _json(instance: Any) -> str:
    return json.dumps(instance and dataclasses.asdict(instance))


class Recorder:
    """Nothing is durable, or seen by readers, until `commit`."""

    def __init__(self, database: sqlite3.Connection, records: Records) -> None:
        self._database = database
        self.records = records

    def commit(self) -> None:
        self._database.commit()

    def add_session(
        self, calibration: "Calibration | None", port: str | None = None, baud: int | None = None
    ) -> int:
        versions = {name: version(name) for name in ("khepera-lab", "numba", "numpy")}
        versions |= {
            "python": platform.python_version(),
            "system": f"{platform.system()} {platform.machine()}",
        }
        robot = calibration.robot if calibration and port else None
        row = now(), platform.node(), json.dumps(versions), port, baud, robot, _json(calibration)
        cursor = self._database.execute("INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL)", row)
        return cursor.lastrowid or 0

    def put_turns(self, session: int, turns: float) -> None:
        self._database.execute("UPDATE sessions SET turns = ? WHERE session = ?", (turns, session))

    def put_run(self, run: Run) -> None:
        """The run's seeds and action values, without its trials."""
        row = run.learner, run.number, *run.seeds, run.action_values.astype("<f8").tobytes()
        self._database.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)

    def put_trials(
        self, run: Run, trials: list[Trial], session: int | None = None, started: str | None = None
    ) -> None:
        """Simulated trials have no session or clock time, so that they depend on the study alone."""
        when = session, started, started and now()
        self._database.executemany(
            "REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(run.learner, run.number, *_columns(trial), *when, trial.log) for trial in trials],
        )

    def correct(
        self,
        learner: str,
        run: int,
        number: int,
        outcome: Outcome,
        decisions: int | None = None,
        note: str = "",
    ) -> None:
        """Overrule a sensed outcome. What was sensed is kept, and remains what the learner learnt from.

        A trial corrected to a time-out counts at the limit, as any time-out does: a false success must not
        flatter its learner.
        """
        key = self.records.entrant(learner).label, run, number
        sql = "SELECT decisions FROM trials WHERE (learner, run, trial) = (?, ?, ?)"
        if not (found := self._database.execute(sql, key).fetchone()):
            raise RecordsError(f"{self.records.folder} has no trial {number} in run {run} of {learner}")
        if decisions is None:
            decisions = self.records.study.max_decisions if outcome == "timeout" else found[0]
        elif outcome != "success":
            raise RecordsError("only a success takes a number of decisions")
        if outcome == "success" and not 1 <= decisions <= found[0]:
            raise RecordsError(
                f"that trial took {found[0]} decisions, so it cannot have succeeded at {decisions}"
            )
        row = *key, outcome, decisions, now(), note
        self._database.execute("INSERT INTO corrections VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)


def _columns(trial: Trial) -> tuple[Any, ...]:
    return trial.number, trial.decisions, trial.ticks, trial.seconds, trial.outcome, trial.true_success


def write_trials_csv(records: Records) -> None:
    draft = records.folder / f".{TRIALS_CSV}"
    with draft.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_cells, records.rows()))
    draft.replace(records.folder / TRIALS_CSV)


def _cells(row: tuple[Any, ...]) -> list[Any]:
    """A spreadsheet would run a robot's name, or a setting, that starts like a formula."""
    return [f"'{cell}" if type(cell) is str and cell.startswith(_FORMULA_STARTS) else cell for cell in row]
