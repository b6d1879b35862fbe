"""Reads the records of a study. No call leaves the file open, so none can hold up a session."""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from khepera.documents import composed, suggestion
from khepera_lab.errors import RecordsError
from khepera_lab.records.contents import DECISION, DECISION_DTYPE, Entrant, Seeds, TaskTable, Trial
from khepera_lab.records.database import FILE_NAME, reading
from khepera_lab.study import Study
from khepera_lab.study.sweeps import conditions
lazy from analysis.reading.runs import final_trials

REPORT_HTML = "report.html"
PAGE = 20_000  # trials that are read at a time

# Where the cost is the number of decisions, correcting one corrects the other. Simulated runs of release
# 0.1.0 shared no worlds, and so belong to no round.
# Trials beyond a run's end repeat its last ones in turn.
_TRIALS = """
SELECT t.learner, t.run, t.trial, coalesce(c.decisions, t.decisions) AS decisions, t.ticks,
       round(t.seconds, 6) AS seconds, coalesce(c.outcome, t.outcome) AS outcome, t.true_success,
       :algorithm AS algorithm, :family AS family, coalesce(s.robot, 'simulator') AS robot, t.session,
       t.started, t.finished, t.outcome AS sensed_outcome,
       CASE WHEN c.reward IS NOT NULL THEN c.reward
            WHEN t.reward = -t.decisions THEN 0.0 - coalesce(c.decisions, t.decisions)
            ELSE round(t.reward, 9) END AS reward,
       coalesce(s.place, 'simulator') AS place, t.release,
       CASE WHEN t.release != '0.1.0' OR t.session IS NOT NULL THEN t.run END AS round,
       CASE WHEN t.trial > :trials THEN :trials - :last + 1 + (t.trial - :trials - 1) % :last END AS repeat_of
FROM trials t LEFT JOIN sessions s USING (session)
LEFT JOIN corrections c ON c.correction = (
    SELECT max(correction) FROM corrections WHERE (learner, run, trial) = (t.learner, t.run, t.trial))
WHERE t.learner = :label AND (t.run, t.trial) > (:run, :trial) ORDER BY t.run, t.trial LIMIT :page
"""


@dataclass(frozen=True)
class Records:
    """A study's folder. Reading it runs none of the study's code, and is safe while the study runs.

    Every method raises `RecordsError` if the file is damaged, or lacks the learner or run that is asked for.
    """

    folder: Path
    study: Study
    simulated: bool  # else it ran on a port
    identity: dict[str, Any]  # what makes it this study and no other
    task: TaskTable
    learners: dict[str, Entrant]  # by label, in the study's order

    @classmethod
    def read(cls, folder: str | Path) -> Records:
        """Open the folder of a study, from this release or an earlier one. Nothing in it is changed."""
        folder = Path(folder)
        try:
            with reading(folder) as database:
                studies = database.execute("SELECT settings, simulated, identity, task FROM study").fetchall()
                sql = "SELECT label, algorithm, family, settings, swept, condition FROM learners"
                rows = database.execute(f"{sql} ORDER BY position").fetchall()
            if len(studies) != 1 or not rows:
                raise ValueError(f"it lists {len(studies)} studies and {len(rows)} learners")
            settings, simulated, identity, task = studies[0]
            learners = {
                label: Entrant(label, algorithm, family, json.loads(chosen), json.loads(swept), condition)
                for label, algorithm, family, chosen, swept, condition in rows
            }
            study, table = Study.model_validate_json(settings), TaskTable(**json.loads(task))
            return cls(folder, study, bool(simulated), json.loads(identity), table, learners)
        except RecordsError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise _damage(folder, " ".join(str(error).split())[:200]) from error

    def query(self, sql: str, *arguments: Any) -> list[Any]:
        """The rows of an SQL query, with `arguments` for its question marks."""
        with reading(self.folder) as database:
            return database.execute(sql, arguments).fetchall()

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """The header of the table of trials, then its rows, with corrections applied."""
        factors = self._factors()
        length = {"trials": self.study.trials, "last": final_trials(self.study.trials)}
        names = list(dict.fromkeys(name for each in factors.values() for name in each))
        with reading(self.folder) as database:
            nothing = dict.fromkeys(("label", "algorithm", "family", "run", "trial", "page"), 0) | length
            columns = [column[0] for column in database.execute(_TRIALS, nothing).description]
        yield *columns, *names
        for label, entrant in self.learners.items():
            levels = tuple(factors[label].get(name) for name in names)
            asked = {"label": label, "algorithm": entrant.algorithm, "family": entrant.family, "page": PAGE}
            last = {"run": 0, "trial": 0}
            while True:
                with reading(self.folder) as database:
                    page = database.execute(_TRIALS, asked | length | last).fetchall()
                yield from (row + levels for row in page)
                if len(page) < PAGE:
                    break
                last = {"run": page[-1][1], "trial": page[-1][2]}

    def _factors(self) -> dict[str, dict[str, Any]]:
        """For each learner, the columns of the table of trials that say what was swept."""
        swept = dict.fromkeys(name for each in self.learners.values() for name in each.swept)
        levels = {each.name: each.levels for each in conditions(self.study)}
        return {
            label: ({"agent": each.agent, "condition": each.condition} if each.condition else {})
            | {f"setting.{name}": each.settings.get(name) for name in swept}
            | {f"setting.{name}": level for name, level in levels[each.condition].items()}
            for label, each in self.learners.items()
        }

    def trials(self) -> pd.DataFrame:
        """The table of trials, as in trials.csv."""
        header, *rows = self.rows()
        return pd.DataFrame(rows, columns=header).astype(
            {"true_success": float, "session": "Int64", "round": "Int64", "repeat_of": "Int64"}
        )

    def decisions(self, learner: str | None = None, run: int | None = None) -> pd.DataFrame:
        """Every decision, in order, of all learners and runs or of those named.

        Beside the fields of the log, it has `reward`, which is minus `cost`; `duration`, by which the future
        is discounted; and the names `macro` and `situation` for the numbers `action` and `state`.
        """
        labels = [self.entrant(learner).label] if learner else list(self.learners)
        sql = "SELECT run, trial, decisions, log FROM trials WHERE learner = ?1 AND run BETWEEN ?2 AND ?3"
        first, last = (1, 2**31) if run is None else (int(run), int(run))
        keys, logs = [], []
        for code, label in enumerate(labels):
            for *key, log in self.query(f"{sql} ORDER BY run, trial", label, first, last):
                keys.append((code, *key))
                logs.append(self._whole(log, label, *key))
        *columns, counts = np.array(keys, np.int32).reshape(-1, 4).T
        codes, runs, trials = (np.repeat(column, counts) for column in columns)
        steps = np.frombuffer(b"".join(logs), DECISION_DTYPE)
        timed = np.array([self.study_of(label).cost == "seconds" for label in labels])
        return pd.DataFrame(
            {"learner": pd.Categorical.from_codes(codes, labels), "run": runs, "trial": trials}
            | {
                name: steps[name].astype(np.int32) if steps[name].dtype.kind == "u" else steps[name]
                for name in DECISION_DTYPE.names or ()
            }
            | {
                "reward": 0.0 - steps["cost"],
                "duration": np.where(timed[codes], steps["seconds"], 1.0),
                "macro": pd.Categorical.from_codes(steps["action"], self.task.macros),
                "situation": pd.Categorical(self.task.descriptions).take(steps["state"].astype(np.intp)),
            }
        )

    def entrant(self, learner: str) -> Entrant:
        """The learner of this label."""
        for label in learner, composed(learner):
            if label in self.learners:
                return self.learners[label]
        raise RecordsError(f"{self.folder} has no learner '{learner}'; {suggestion(learner, self.learners)}")

    def study_of(self, learner: str) -> Study:
        """The study's settings as this learner met them, with each swept one at its level."""
        name = self.entrant(learner).condition
        return next(each for each in conditions(self.study) if each.name == name).applied(self.study)

    def runs(self) -> list[tuple[str, int]]:
        """The learner and number of each run that has records."""
        return self.query("SELECT learner, run FROM runs ORDER BY learner, run")

    def history(self, learner: str, run: int, repeats: bool = False) -> list[Trial]:
        """One run's trials as the robot sensed them, and so as the learner met them.

        Its `repeats` were played by copies of the learner, and taught it nothing.
        """
        label, run = self.entrant(learner).label, int(run)
        rows = self.query(
            "SELECT trial, decisions, outcome, true_success, ticks, seconds, log FROM trials"
            " WHERE learner = ? AND run = ? AND (trial <= ? OR ?) ORDER BY trial",
            label,
            run,
            self.study.trials,
            repeats,
        )
        return [
            Trial(
                number,
                outcome,
                None if truth is None else bool(truth),
                ticks,
                seconds,
                bytearray(self._whole(log, label, run, number, count)),
            )
            for number, count, outcome, truth, ticks, seconds, log in rows
        ]

    def _whole(self, log: Any, label: str, run: int, trial: int, decisions: int) -> bytes:
        if not isinstance(log, bytes) or len(log) != decisions * DECISION.size:
            where = f"{label}, run {run}, trial {trial}"
            raise _damage(self.folder, f"the log of {where} does not hold its {decisions} decisions")
        return log

    def seeds(self, learner: str, run: int) -> Seeds:
        """The seeds that a run started from."""
        return Seeds(*self._of_run("world_seed, learner_seed, robot_seed", learner, run))

    def action_values(self, learner: str, run: int) -> np.ndarray:
        """States × macros, after the run's last trial; inf where a macro is not allowed."""
        (values,) = self._of_run("action_values", learner, run)
        if len(values) != 8 * len(self.task.masks) * len(self.task.macros):
            raise _damage(self.folder, f"the action values of {learner}, run {run}, are not whole")
        return np.frombuffer(values, "<f8").reshape(-1, len(self.task.macros))

    def _of_run(self, columns: str, learner: str, run: int) -> tuple[Any, ...]:
        label = self.entrant(learner).label
        if rows := self.query(f"SELECT {columns} FROM runs WHERE learner = ? AND run = ?", label, int(run)):
            return rows[0]
        raise RecordsError(f"{self.folder} has no run {run} of {learner}")

    def sessions(self) -> list[dict[str, Any]]:
        """Each start of the study: when, on what computer and port, with what calibration and versions."""
        with reading(self.folder) as database:
            database.row_factory = sqlite3.Row
            rows = [dict(row) for row in database.execute("SELECT * FROM sessions ORDER BY session")]
        return [row | {key: json.loads(row[key]) for key in ("versions", "calibration")} for row in rows]

    def other_place(self, port: str, emulated: bool) -> str:
        """Where the study has run, in words, if what is on this port may not add to it; otherwise empty.

        Where format 1 left it open, the emulator may carry on, and a robot only on the very same port.
        """
        sessions = self.query("SELECT place, port FROM sessions")
        places = {place for place, _ in sessions}
        if known := places & {"robot", "emulator"}:
            then = "a robot" if "robot" in known else "the emulator"
            return then if ("robot" in known) == emulated else ""
        if "port" in places and not emulated and ("port", port) not in sessions:
            return f"{sessions[-1][1]}, which may have been the emulator"
        return ""


def _damage(folder: Path, what: str) -> RecordsError:
    return RecordsError(f"{folder / FILE_NAME} is damaged: {what}. Restore the whole folder from a copy")
