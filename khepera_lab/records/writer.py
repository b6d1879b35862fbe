"""Writes the records of a study, and only to the folder of the same study."""

import csv
import dataclasses
import functools
import json
import logging
import math
import platform
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from khepera.documents import composed
from khepera_lab.errors import RecordsError
from khepera_lab.records import database as tables
from khepera_lab.records import locks
from khepera_lab.records.contents import Outcome, Run, Trial
from khepera_lab.records.database import FILE_NAME
from khepera_lab.records.reader import REPORT_HTML, Records
from khepera_lab.study import identity
lazy from khepera.calibration import Calibration
lazy from khepera_lab.experiment import Experiment

TRIALS_CSV = "trials.csv"

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_log = logging.getLogger(__name__)


def now() -> str:
    """Local time with its offset, as a video camera's clock shows it."""
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


@functools.cache
def release() -> str:
    """The version of khepera-lab."""
    return version("khepera-lab")


@contextmanager
def recording(folder: Path, experiment: Experiment | None = None) -> Iterator[Recorder]:
    """Open `folder` for writing. With an experiment, start its records or check that they are its own.

    Several recorders may be open at once, each in its own thread or process; see `Recorder.claim`. However
    the block ends, trials.csv is brought up to date with what was committed. Raises `RecordsError`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with locks.present(folder), ExitStack() as held:
        # The workers of a study that was just killed take a moment to go.
        if experiment and experiment.simulated and not locks.claim(folder, "the simulator", held, wait_s=1):
            raise RecordsError(f"another khepera command is writing to {folder}")
        with locks.in_turn(folder):
            earlier = _earlier_records(folder, experiment)
            database = held.enter_context(tables.connected(folder, "mode=rwc"))
            _begin(database, folder, experiment, earlier)
        recorder = Recorder(database, Records.read(folder), held)
        try:
            yield recorder
            recorder.commit()
        except BaseException:
            database.rollback()
            with suppress(OSError, RecordsError):  # on a full disk, the first error says more
                recorder.publish()
            raise
        recorder.publish()
        if recorder.records.simulated:  # an archive then opens anywhere; a session must never have to wait
            with suppress(sqlite3.OperationalError):  # somebody else has it open
                database.execute("PRAGMA busy_timeout = 0")
                database.execute("PRAGMA journal_mode = DELETE")


def _earlier_records(folder: Path, experiment: Experiment | None) -> Records | None:
    """What the folder holds already. It is refused, untouched, if writing could lose or mix anything."""
    path, listed = folder / FILE_NAME, _count_rows(folder / TRIALS_CSV)
    if experiment and not _has_tables(folder):
        for name in (name for name in (TRIALS_CSV, REPORT_HTML) if (folder / name).exists()):
            if path.exists():
                raise RecordsError(
                    f"{path} is empty, as after a failed copy, and {name} may be all that is left. "
                    "Restore the whole folder, or choose another --out"
                )
            raise RecordsError(f"{folder} holds a {name} that is not this study's; choose another --out")
        experiment.require_startable()
        return None
    records = Records.read(folder)
    if listed > (recorded := records.query("SELECT count(*) FROM trials")[0][0]):
        raise RecordsError(
            f"{TRIALS_CSV} lists {listed:,} trials and {path} only {recorded:,}, as after a partial copy. "
            f"Restore the whole folder, or move {TRIALS_CSV} away to carry on without them"
        )
    if experiment and (difference := experiment.difference(records)):
        raise RecordsError(f"{folder} holds a different study ({difference}); choose another --out")
    if experiment and identity.is_unchecked(experiment, records):
        _log.warning("%s is from release 0.1.0, so your files are taken to be as they were then.", folder)
    return records


def _count_rows(table: Path) -> int:
    if not table.exists():
        return 0
    with table.open("rb") as lines:
        return sum(bool(line.strip(b',;\t\r\n\0 "')) for line in lines) - 1


def _has_tables(folder: Path) -> bool:
    if not (folder / FILE_NAME).exists() or not (folder / FILE_NAME).stat().st_size:
        return False
    with tables.connected(folder, "mode=rw") as database:
        return bool(database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0])


def _begin(
    database: sqlite3.Connection, folder: Path, experiment: Experiment | None, earlier: Records | None
) -> None:
    tables.admit_readers(database)
    database.execute("PRAGMA synchronous = EXTRA")  # a commit outlasts a power cut
    database.execute("PRAGMA fullfsync = ON")  # on macOS too
    database.execute("BEGIN IMMEDIATE")
    if earlier and tables.format_of(database, folder) < tables.FORMAT:
        tables.migrate(database)
    if experiment and earlier:
        study = experiment.study.model_copy(update={"runs": max(experiment.study.runs, earlier.study.runs)})
        row = study.model_dump_json(), json.dumps(identity.identity_after(experiment, earlier))
        database.execute("UPDATE study SET settings = ?, identity = ?", row)
    elif experiment:
        _enter(database, experiment)
    database.commit()


def _enter(database: sqlite3.Connection, experiment: Experiment) -> None:
    tables.create(database)
    settings = experiment.study.model_dump_json()
    row = settings, experiment.simulated, json.dumps(experiment.identity), _json(experiment.table)
    database.execute("INSERT INTO study VALUES (?, ?, ?, ?)", row)
    database.executemany(
        "INSERT INTO learners VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        [
            (it.label, it.algorithm, it.family, json.dumps(it.settings), json.dumps(it.swept), it.condition)
            for it in experiment.learners.values()
        ],
    )


def _json(instance: Any) -> str:
    return json.dumps(instance and dataclasses.asdict(instance))


class Recorder:
    """Nothing is durable, or seen by readers, until `commit`. Other writers wait for it."""

    def __init__(self, database: sqlite3.Connection, records: Records, held: ExitStack) -> None:
        self._database, self._held = database, held
        self._claimed: set[str] = set()
        self.records = records

    def commit(self) -> None:
        """Put all that was written on disk."""
        self._database.commit()

    def claim(self, name: str) -> bool:
        """Reserve a piece of work, such as "run 3", until this recorder closes or its process dies.

        Gives False if another recorder has it.
        """
        if name not in self._claimed and locks.claim(self.records.folder, name, self._held):
            self._claimed.add(name)
        return name in self._claimed

    def publish(self) -> None:
        """Bring trials.csv, and records.sqlite itself apart from its side files, up to the last commit."""
        self._database.execute("PRAGMA wal_checkpoint(PASSIVE)")
        folder = self.records.folder
        draft = folder / f".{TRIALS_CSV}"
        with locks.in_turn(folder):
            with draft.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file, lineterminator="\n").writerows(map(_cells, self.records.rows()))
            try:
                draft.replace(folder / TRIALS_CSV)
            except PermissionError:  # on Windows, while a spreadsheet has it open
                _log.warning(
                    "%s is open in another program, and lags behind the records", folder / TRIALS_CSV
                )

    def add_session(
        self,
        calibration: Calibration | None,
        port: str | None = None,
        baud: int | None = None,
        emulated: bool = False,
    ) -> int:
        """Enter a start of the study, and give its number. The emulator and a robot never share records."""
        place = "simulator" if not port else "emulator" if emulated else "robot"
        versions = {name: version(name) for name in ("khepera-lab", "numba", "numpy")}
        versions |= {
            "python": platform.python_version(),
            "system": f"{platform.system()} {platform.machine()}",
        }
        robot = composed(calibration.robot) if calibration and port else None
        row = now(), platform.node(), json.dumps(versions), port, baud, robot, _json(calibration), place
        cursor = self._database.execute(
            "INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL, ?)", row
        )
        if port and (other := self.records.other_place(port, emulated)):  # now that other writers must wait
            raise RecordsError(
                f"{self.records.folder} holds a study that ran on {other}, and {port} is "
                f"{'the emulator' if emulated else 'a robot'}; choose another --out"
            )
        return cursor.lastrowid or 0

    def put_turns(self, session: int, turns: float) -> None:
        """Note the twist in the tether."""
        self._database.execute("UPDATE sessions SET turns = ? WHERE session = ?", (turns, session))

    def put_run(self, run: Run) -> None:
        """The run's seeds, action values and files, without its trials."""
        row = run.learner, run.number, *run.seeds, run.action_values.astype("<f8").tobytes()
        self._database.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)
        if run.files:  # the first digest of each stays
            read = json.dumps({identity.READ_IN_TRIALS: run.files})
            self._database.execute("UPDATE study SET identity = json_patch(?, identity)", (read,))

    def put_trials(
        self, run: Run, trials: list[Trial], session: int | None = None, started: str | None = None
    ) -> None:
        """Simulated trials have no session or clock time, so that they depend on the study alone."""
        key, when, made_by = (run.learner, run.number), (session, started, started and now()), release()
        self._database.executemany(
            "REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(*key, *_columns(trial), *when, trial.log, trial.reward, made_by) for trial in trials],
        )

    def put_ticks(self, run: Run, trial: Trial, frames: bytes) -> None:
        """Add packed frames to those that a trial has."""
        sql = "INSERT INTO ticks VALUES (NULL, ?, ?, ?, ?)"
        self._database.execute(sql, (run.learner, run.number, trial.number, frames))

    def put_departures(self, run: int, rows: Iterable[tuple[str, str, str, int, int | None]]) -> None:
        """Each row: a learner, its control, which of them played, the trial, and the decisions they share."""
        sql = "REPLACE INTO departures VALUES (?, ?, ?, ?, ?, ?)"
        self._database.executemany(sql, [(run, *row) for row in rows])

    def correct(
        self,
        learner: str,
        run: int,
        number: int,
        outcome: Outcome,
        decisions: int | None = None,
        note: str = "",
        reward: float | None = None,
    ) -> None:
        """Overrule a sensed outcome. What was sensed is kept, and remains what the learner learnt from.

        A trial corrected to a time-out counts at the limit, as any time-out does: a false success must not
        flatter its learner. So does a failure in a task without a reward of its own. With one, `reward` is
        the trial's true total, which cannot be worked out from the outcome. It is in the task's own measure:
        a cost, if lower is better.
        """
        key = self.records.entrant(learner).label, run, number
        sql = "SELECT decisions FROM trials WHERE (learner, run, trial) = (?, ?, ?)"
        if not (found := self.records.query(sql, *key)):
            raise RecordsError(f"{self.records.folder} has no trial {number} in run {run} of {learner}")
        ((taken,),) = found
        task, has_reward = self.records.task, bool(self.records.task.measure)
        if reward is not None and not (has_reward and math.isfinite(reward)):
            raise RecordsError("a reward must be a finite number, and is for a task with a reward of its own")
        unsensed_failure = outcome == "failure" and not task.endless
        if outcome not in (*task.outcomes, "aborted") and not unsensed_failure:
            raise RecordsError(f"a trial of the task '{task.name}' cannot be a {outcome}")
        if decisions is None:
            at_limit = outcome == "timeout" or (outcome == "failure" and not has_reward)
            decisions = self.records.study_of(learner).max_decisions if at_limit else taken
        elif outcome != "success":
            raise RecordsError("only a success takes a number of decisions")
        if outcome == "success" and not 1 <= decisions <= taken:
            raise RecordsError(
                f"that trial took {taken} decisions, so it cannot have succeeded at {decisions}"
            )
        row = *key, outcome, decisions, now(), note, -reward if reward and task.lower_is_better else reward
        self._database.execute("INSERT INTO corrections VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def _columns(trial: Trial) -> tuple[Any, ...]:
    return trial.number, trial.decisions, trial.ticks, trial.seconds, trial.outcome, trial.true_success


def _cells(row: tuple[Any, ...]) -> list[Any]:
    """A spreadsheet would run a robot's name, or a setting, that starts like a formula."""
    return [f"'{cell}" if type(cell) is str and cell.startswith(_FORMULA_STARTS) else cell for cell in row]
