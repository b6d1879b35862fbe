"""Reads the records of a study: one SQLite file, which `khepera_lab.records.writer` writes."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from khepera.documents import suggestion
from khepera_lab.records.contents import DECISION_DTYPE, Entrant, Seeds, TaskTable, Trial
from khepera_lab.study import Study

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
FILE_NAME = "records.sqlite"
REPORT_HTML = "report.html"

_TRIALS = """
SELECT t.learner, t.run, t.trial, coalesce(c.decisions, t.decisions) AS decisions, t.ticks,
       round(t.seconds, 6) AS seconds, coalesce(c.outcome, t.outcome) AS outcome, t.true_success,
       l.algorithm, l.family, coalesce(s.robot, 'simulator') AS robot, t.session, t.started, t.finished,
       t.outcome AS sensed_outcome
FROM learners l CROSS JOIN trials t ON t.learner = l.label
LEFT JOIN sessions s USING (session)
LEFT JOIN corrections c ON c.correction = (
    SELECT max(correction) FROM corrections WHERE (learner, run, trial) = (t.learner, t.run, t.trial))
ORDER BY l.position, t.run, t.trial
"""


class RecordsError(ValueError):
    """The records cannot be read or written."""


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Give SQLite's errors the name of the file."""
    try:
        yield
    except sqlite3.Error as error:
        raise RecordsError(f"{folder / FILE_NAME}: {error}") from error


@contextmanager
def _reading(folder: Path) -> Iterator[sqlite3.Connection]:
    # Not mode=ro: after a kill, the first reader has to roll back the unfinished write.
    address = f"{(folder / FILE_NAME).absolute().as_uri()}?mode=rw"
    with explained(folder), closing(sqlite3.connect(address, uri=True, timeout=60)) as database:
        yield database


@dataclass(frozen=True)
class Records:
    """A study's folder. Reading it runs none of the study's code, and is safe while the study runs."""

    folder: Path
    study: Study
    simulated: bool
    identity: dict[str, Any]  # what makes it this study and no other
    task: TaskTable
    learners: dict[str, Entrant]  # by label, in the study's order

    @classmethod
    def read(cls, folder: str | Path) -> "Records":
        folder = Path(folder)
        if not (folder / FILE_NAME).is_file():
            raise RecordsError(f"{folder} is not the folder of a study: it holds no {FILE_NAME}")
        with _reading(folder) as database:
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
                raise RecordsError(
                    f"{folder / FILE_NAME} has format {found}, and this khepera-lab reads format {FORMAT}"
                )
            settings, simulated, identity, task = database.execute(
                "SELECT settings, simulated, identity, task FROM study"
            ).fetchone()
            rows = database.execute(
                "SELECT label, algorithm, family, settings, swept FROM learners ORDER BY position"
            )
            learners = {row[0]: Entrant(*row[:3], json.loads(row[3]), json.loads(row[4])) for row in rows}  # type: ignore[call-arg]
        study = Study.model_validate_json(settings)
        return cls(
            folder, study, bool(simulated), json.loads(identity), TaskTable(**json.loads(task)), learners
        )

    def query(self, sql: str, *arguments: Any) -> list[Any]:
        with _reading(self.folder) as database:
            return database.execute(sql, arguments).fetchall()

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """The header of the table of trials, then its rows, with corrections applied."""
        swept = list(dict.fromkeys(name for each in self.learners.values() for name in each.swept))
        settings = {
            label: [each.settings.get(name) for name in swept] for label, each in self.learners.items()
        }
        with _reading(self.folder) as database:
            cursor = database.execute(_TRIALS)
            yield *(column[0] for column in cursor.description), *(f"setting.{name}" for name in swept)
            for row in cursor:
                yield *row, *settings[row[0]]

    def trials(self) -> "pd.DataFrame":
        """The table of trials, as in trials.csv."""
        import pandas as pd

        header, *rows = self.rows()
        return pd.DataFrame(rows, columns=header).astype({"true_success": float, "session": "Int64"})

    def decisions(self, learner: str | None = None, run: int | None = None) -> "pd.DataFrame":
        """Every decision, in order, of all learners and runs or of those named."""
        import pandas as pd

        labels = [self.entrant(learner).label] if learner else list(self.learners)
        sql = "SELECT run, trial, decisions, log FROM trials WHERE learner = ?1 AND run BETWEEN ?2 AND ?3"
        first, last = (1, self.study.runs) if run is None else (int(run), int(run))
        keys, logs = [], []
        for code, label in enumerate(labels):
            for *key, log in self.query(f"{sql} ORDER BY run, trial", label, first, last):
                keys.append((code, *key))
                logs.append(log)
        *columns, counts = np.array(keys, np.int32).reshape(-1, 4).T
        codes, runs, trials = (np.repeat(column, counts) for column in columns)
        steps = np.frombuffer(b"".join(logs), DECISION_DTYPE)
        return pd.DataFrame(
            {"learner": pd.Categorical.from_codes(codes, labels), "run": runs, "trial": trials}
            | {
                name: steps[name].astype(np.int32) if steps[name].dtype.kind == "u" else steps[name]
                for name in DECISION_DTYPE.names or ()
            }
        )

    def entrant(self, learner: str) -> Entrant:
        if learner not in self.learners:
            raise RecordsError(
                f"{self.folder} has no learner '{learner}'; {suggestion(learner, self.learners)}"
            )
        return self.learners[learner]

    def runs(self) -> list[tuple[str, int]]:
        """The learner and number of each run that has records."""
        return self.query("SELECT learner, run FROM runs ORDER BY learner, run")

    def history(self, learner: str, run: int) -> list[Trial]:
        """One run's trials as the robot sensed them, and so as the learner met them."""
        rows = self.query(
            "SELECT trial, outcome, true_success, ticks, seconds, log FROM trials"
            " WHERE learner = ? AND run = ? ORDER BY trial",
            learner,
            int(run),
        )
        return [
            Trial(number, outcome, None if truth is None else bool(truth), ticks, seconds, bytearray(log))
            for number, outcome, truth, ticks, seconds, log in rows
        ]

    def seeds(self, learner: str, run: int) -> Seeds:
        return Seeds(*self._of_run("world_seed, learner_seed, robot_seed", learner, run))

    def action_values(self, learner: str, run: int) -> np.ndarray:
        """States × macros, after the run's last trial; inf where a macro is not allowed."""
        (values,) = self._of_run("action_values", learner, run)
        return np.frombuffer(values, "<f8").reshape(-1, len(self.task.macros))

    def _of_run(self, columns: str, learner: str, run: int) -> tuple[Any, ...]:
        label = self.entrant(learner).label
        if rows := self.query(f"SELECT {columns} FROM runs WHERE learner = ? AND run = ?", label, int(run)):
            return rows[0]
        raise RecordsError(f"{self.folder} has no run {run} of {learner}")

    def sessions(self) -> list[dict[str, Any]]:
        """Each start of the study: when, on what computer and port, with what calibration and versions."""
        with _reading(self.folder) as database:
            database.row_factory = sqlite3.Row
            rows = [dict(row) for row in database.execute("SELECT * FROM sessions ORDER BY session")]
        return [row | {key: json.loads(row[key]) for key in ("versions", "calibration")} for row in rows]
