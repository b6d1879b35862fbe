"""One log file as a table of trials: ours, another tool's, or a wide table with a column for each run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.reading import paths
from analysis.reading.labels import fold
from analysis.reading.measure import VALUE, usual_direction, usual_measure
from analysis.reading.outcomes import TRUTHS, meanings, outcomes
from analysis.reading.sheet import Sheet
from analysis.reading.steps import STEPS

SETTING = "setting."  # the prefix of a column that holds a swept setting
USUAL_NAMES = {
    "learner": ["learner", "agent", "algorithm", "algo", "method"],
    "run": ["run", "seed"],
    "trial": ["trial", "episode"],
    "outcome": ["outcome", "is_success"],
    STEPS: [
        "time/total_timesteps",  # Stable-Baselines3
        "timesteps_total",  # RLlib
        "TotalEnvInteracts",  # Spinning Up
        *["total_timesteps", "timesteps", "global_step", "step"],
    ],
}
MONITOR = {"return": "r", "length": "l"}  # what Stable-Baselines3's letters stand for
KEYS = "learner", "run", "trial"


@dataclass(frozen=True)
class Columns:
    """What a log calls each column, and how it is laid out.

    A name left at its default also finds the usual ones, such as `agent`, `seed` and `episode`. A learner or
    run that has no column comes from the file's path.
    """

    learner: str = "learner"
    run: str = "run"
    trial: str = "trial"
    decisions: str = "decisions"  # a cost to be reported as decisions; any other score is a `measure`
    seconds: str = "seconds"
    outcome: str = "outcome"
    factors: Sequence[str] = ()  # swept settings, besides the columns named `setting.<name>`
    blocks: Sequence[str] = ()  # `source` is the file, and `day` can be had from a column `started`
    measure: str | None = None  # by default the decisions, or else the return; of a wide table, any name
    pattern: str | None = None  # such as "logs/{learner}/{run}.csv"; any other {field} is a factor
    sheet: str | None = None  # of a workbook
    wide: bool = False  # every other column is a learner; columns like `sarsa_1` need no such hint
    by_steps: bool | None = None  # compare runs step for step; by default, if they share a budget of steps
    steps: str | None = None  # the column of a run's steps so far, which then stands in for the trial
    encoding: str | None = None  # of text that is neither Unicode nor Windows-1252

    @property
    def named_measure(self) -> str | None:
        """The measure that was asked for. A return is no cost, even if it is given as the decisions."""
        return self.measure or (self.decisions if usual_direction(self.decisions) else None)


class Log:
    """`table` has the file's trials, perhaps without learner or run, and its `measure` under that name.

    `fields` are the labels that the pattern finds in its path. Raises ValueError, naming the line at fault.
    """

    def __init__(self, path: Path, columns: Columns) -> None:
        given = [getattr(columns, role) for role in (*KEYS, "decisions", "seconds", "outcome")]
        given += filter(None, [columns.steps])
        usual = [name for names in USUAL_NAMES.values() for name in names]
        expected = [*given, *usual, *MONITOR.values(), "return", "reward", columns.measure or VALUE]
        self._sheet = sheet = Sheet(path, expected, columns.sheet, columns.encoding)
        self.path, self.notes, self._columns = path, sheet.notes, columns
        self._is_monitor = all(letter in sheet for letter in "rlt")
        self.is_ours = "sensed_outcome" in sheet
        self.environment = _from_header(sheet.first_line, "env_id")
        fields = paths.fields(path, columns.pattern) if columns.pattern else {}
        roles = {name: key for key in KEYS[:2] if key not in fields for name in USUAL_NAMES[key]}
        self.fields = {roles.get(name, name): label for name, label in fields.items()}
        self._names = {role: name for role in [*USUAL_NAMES, "seconds"] if (name := self._find(role))}
        if STEPS in self._names and (columns.steps or columns.by_steps):
            self._names.pop("trial", None)
        self.measure, self.table = self._wide() if self._is_wide() else self._long()
        del self._sheet  # the text of a thousand files takes ten times the memory of their numbers

    def _find(self, role: str) -> str | None:
        asked = self._columns.steps if role == STEPS else getattr(self._columns, role)
        if asked and asked != role:
            self._sheet.require(asked)
            return asked
        if role in self.fields:
            return None
        taken = {fold(name) for name in [*self._columns.factors, self._columns.named_measure or ""]}
        names = [name for name in USUAL_NAMES.get(role, [role]) if name == role or fold(name) not in taken]
        return next((name for name in names if name in self._sheet), None)

    def _long(self) -> tuple[str, pd.DataFrame]:
        sheet, names = self._sheet, self._names
        measure, column = self._measure()
        factors = [name for name in self._columns.factors if name not in self.fields]
        sheet.require(column, *factors)
        sheet.leave_out_margins(column, [*(names[key] for key in KEYS if key in names), *factors])
        if self._is_monitor:
            sheet.leave_out(np.isnan(sheet.numbers("t", optional=True)), "as half written")
        if "trial" not in names and STEPS in names:  # a logger's rows are about many things
            sheet.keep(~np.isnan(sheet.numbers(column, optional=True)))
        if not len(sheet):
            return measure, pd.DataFrame()
        table = self._keys() | self._results(measure, column) | self._conditions(factors)
        return measure, self._numbered(pd.DataFrame(table))

    def _measure(self) -> tuple[str, str]:
        """The measure's name, and the file's column of it."""
        sheet, columns = self._sheet, self._columns
        if self._is_monitor and columns.decisions == "decisions":
            name = columns.measure or "return"
            return name, name if name in sheet else MONITOR.get(name, name)
        if columns.named_measure:
            return columns.named_measure, columns.named_measure
        if columns.decisions != "decisions":
            return "decisions", columns.decisions
        if self.is_ours and "reward" in sheet and not self._reward_is_cost():
            return "reward", "reward"
        name = "decisions" if "decisions" in sheet else usual_measure(sheet.names) or "decisions"
        sheet.require(name, advice=". Choose one to compare with --measure")
        return name, name

    def _reward_is_cost(self) -> bool:
        """Our own trials.csv gives a task without a reward of its own minus its decisions or seconds."""
        reward, *costs = (self._sheet.numbers(n, optional=True) for n in ("reward", "decisions", "seconds"))
        is_cost = np.isclose(costs, -np.asarray(reward), atol=1e-3).any(axis=0)  # a study may sweep which
        return not len(reward) or bool(is_cost.mean() >= 0.9)  # a few rows may have been edited

    def _keys(self) -> dict[str, Any]:
        sheet, names = self._sheet, self._names
        keys: dict[str, Any] = {
            key: sheet.labels(names[key], exact=self.is_ours) for key in KEYS[:2] if key in names
        }
        if "trial" in names:
            keys["trial"] = sheet.numbers(names["trial"])
        elif self._is_monitor:
            started = float(_from_header(sheet.first_line, "t_start") or 0)
            keys |= {"length": sheet.numbers("l"), "ended": started + sheet.numbers("t")}
        elif STEPS in names:
            keys[STEPS] = sheet.numbers(names[STEPS])
        return keys

    def _results(self, measure: str, column: str) -> dict[str, Any]:
        sheet, names = self._sheet, self._names
        is_flag = sheet.first(column).casefold() in ("true", "false")
        values = meanings(sheet, column, TRUTHS).astype(float) if is_flag else sheet.numbers(column, True)
        if measure == "decisions" and (negative := values < 0).any():
            problem = f"{column} is negative, which decisions cannot be; compare it with --measure {column}"
            raise sheet.error(negative.argmax(), problem)
        results: dict[str, Any] = {}
        if "outcome" in names:
            costs = None if usual_direction(measure) else values
            results["outcome"] = outcomes(sheet, names["outcome"], costs)
            missed = np.isnan(values) & results["outcome"].isin(["timeout", "failure"])
            if missed.any():  # to leave these out would flatter the learner
                raise sheet.error(missed.argmax(), f"{column} has no value, though the trial counts")
            sheet.note(np.isnan(values) & (results["outcome"] == "success"), f"for having no {column}")
        else:
            sheet.note(np.isnan(values), f"for having no {column}")
        if "seconds" in names:
            results["seconds"] = sheet.numbers(names["seconds"], optional=True)
            if (negative := results["seconds"] < 0).any():
                raise sheet.error(negative.argmax(), f"{names['seconds']} is negative")
        if self.is_ours and "repeat_of" in sheet:
            results["repeat_of"] = sheet.numbers("repeat_of", optional=True)
        if "true_success" in sheet:
            results["true_success"] = meanings(sheet, "true_success", TRUTHS).astype(float)
        return results | {measure: values}

    def _conditions(self, factors: Sequence[str]) -> dict[str, Any]:
        sheet = self._sheet
        kinds = ["algorithm", "family", *(["round", "condition", "robot", "release"] if self.is_ours else [])]
        found: dict[str, Any] = {
            name: sheet.labels(name, True, self.is_ours) for name in kinds if name in sheet
        }
        for name in [*(name for name in sheet.names if name.casefold().startswith(SETTING)), *factors]:
            found[setting(name)] = sheet.labels(name, optional=True)
        blocks = [name for name in self._columns.blocks if name not in ("source", "trial", *self.fields)]
        return found | {name: self._block(name) for name in blocks}

    def _block(self, name: str) -> pd.Categorical:
        sheet = self._sheet
        if name == "day" and name not in sheet and "started" in sheet:
            started = sheet.labels("started", optional=True)
            for label in started.categories[~started.categories.str.match(r"\d{4}-\d\d-\d\d|$")]:
                raise sheet.error((started == label).argmax(), f"started {label!r} is not like 2027-01-31")
            return pd.Categorical(started.categories.str[:10][started.codes])
        sheet.require(name, advice=". It is needed to block by")
        return sheet.labels(name, optional=True)

    def _numbered(self, table: pd.DataFrame) -> pd.DataFrame:
        """A key may be absent only where the file does not need it to tell its rows apart."""
        absent = [key for key in KEYS if key not in table and key not in self.fields]
        labels = [name for name in table if name in KEYS[:2] or name.startswith(SETTING)]
        order = next((name for name in ("trial", STEPS) if name in table), None)
        advice = ". Name it with " + " and ".join(f"--{key}-column" for key in absent)
        if order and set(absent) - {"trial"} and table.duplicated([*labels, order]).any():
            self._sheet.require(*(key for key in absent if key != "trial"), advice=advice)
        if not order and ("learner" in absent) != ("run" in absent) and not self.fields:
            self._sheet.require(*absent, advice=advice)
        return table

    def _others(self) -> dict[str, str]:
        """The columns that may be runs, by label. Weights & Biases heads each `label - measure`."""
        taken = {fold(name) for name in ["", *self._names.values()]}
        names = [name for name in self._sheet.names if fold(name) not in taken]
        suffix = f" - {self._columns.named_measure}"
        return {name: name.removesuffix(suffix) for name in [n for n in names if n.endswith(suffix)] or names}

    def _is_wide(self) -> bool:
        others, columns = self._others().values(), self._columns
        if "learner" in self._names or (columns.named_measure or columns.decisions) in self._sheet:
            return False
        are_runs = len(others) > 1 and all(paths.split_run(name) or paths.is_run(name) for name in others)
        return columns.wide or (are_runs and "run" not in self._names)

    def _wide(self) -> tuple[str, pd.DataFrame]:
        sheet, names, others = self._sheet, self._names, self._others()
        sheet.require(names.get("trial") or names.get(STEPS, "trial"), advice=". Name it with --trial-column")
        measure = self._columns.named_measure or VALUE
        if not others:
            raise ValueError(f"{sheet.path}: no column is left to hold a learner's values")
        sheet.leave_out_margins(next(iter(others)), list(names.values()))
        keys = self._keys()
        tables = []
        for column, name in others.items():
            if "run" in names:
                labels = {"learner": name}
            elif paths.is_run(name):
                labels = {"run": name}
            else:
                labels = dict(zip(KEYS, paths.split_run(name) or (name, "1"), strict=False))
            table = pd.DataFrame(keys | labels | {measure: sheet.numbers(column, optional=True)})
            given = table[measure].notna()
            inside = given if STEPS in table else given[::-1].cummax()[::-1]  # a short run ends in blanks
            sheet.note((inside & ~given).to_numpy(), f"for having no {column}")
            tables.append(table[inside])
        return measure, pd.concat(tables, ignore_index=True)


def setting(name: str) -> str:
    """The column of trials that holds the swept setting of this name."""
    return SETTING + name.casefold().removeprefix(SETTING)


def settings_in(table: pd.DataFrame) -> list[str]:
    """The columns that hold swept settings."""
    return [name for name in table if name.startswith(SETTING)]


def _from_header(line: str, key: str) -> str | None:
    """A value in the JSON comment that opens a monitor file."""
    match = re.match(rf'#\{{.*"{key}": *(?:"([^"]*)"|([\d.]+))', line)
    return match and (match[1] or match[2])
