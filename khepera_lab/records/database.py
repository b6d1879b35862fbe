"""The SQLite file of a study: its tables, the way to it, and the step from format 1 to format 2."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from khepera_lab.errors import RecordsError
from khepera_lab.records.locks import require_no_other_computer

FORMAT = 2
FILE_NAME = "records.sqlite"
BUSY_TIMEOUT_S = 60  # for another writer's commit
READER_TIMEOUT_S = 3  # for a query to end

_FORMAT_1 = """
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
CREATE INDEX corrections_by_trial ON corrections (learner, run, trial)
"""

# Format 1 did not ask what was on a port. A serial device held a robot; a link or socket, who knows.
_OLD_PLACE = """CASE WHEN port IS NULL THEN 'simulator'
    WHEN port GLOB '/dev/pts/*' OR port GLOB '/dev/ttys[0-9]*' THEN 'port'
    WHEN port GLOB '/dev/*' OR port LIKE 'COM%' OR port LIKE '\\\\.\\COM%' THEN 'robot' ELSE 'port' END"""

# Format 2 only adds. These are its columns, each with its type and with its value in a row of format 1.
_ADDED_COLUMNS = {
    "learners": {"condition": ("TEXT", "''")},
    "corrections": {"reward": ("REAL", "NULL")},
    "sessions": {"place": ("TEXT", _OLD_PLACE)},
    "trials": {"reward": ("REAL", "-{cost}"), "release": ("TEXT", "'0.1.0'")},
}
_ADDED_TABLES = [
    """departures (run INTEGER, learner TEXT, control TEXT, player TEXT, trial INTEGER, decision INTEGER,
    PRIMARY KEY (run, learner, player, trial))""",
    "ticks (part INTEGER PRIMARY KEY, learner TEXT, run INTEGER, trial INTEGER, frames BLOB NOT NULL)",
]

_HINTS = {
    "SQLITE_BUSY": "a notebook or another program holds it; close that, and repeat the command",
    "SQLITE_CORRUPT": "restore the whole folder from a copy",
    "SQLITE_NOTADB": "restore the whole folder from a copy",
    "SQLITE_IOERR_LOCK": "locking does not work in this folder, so use one on a local disk",
    "SQLITE_IOERR_RDLOCK": "locking does not work in this folder, so use one on a local disk",
    "SQLITE_IOERR_SHMMAP": "files cannot be mapped to memory in this folder, so use one on a local disk",
}


def address(path: str | os.PathLike[str], query: str) -> str:
    """A URI for SQLite. Slashes are escaped too, or it would refuse a network folder's server as a host."""
    return f"file:{quote(os.fsencode(path), safe='')}?{query}"


@contextmanager
def connected(folder: Path, query: str) -> Iterator[sqlite3.Connection]:
    """A connection, with SQLite's URI parameters. Its errors become a `RecordsError` that names the file."""
    try:
        uri = address(folder.absolute() / FILE_NAME, query)
        with closing(sqlite3.connect(uri, uri=True, timeout=BUSY_TIMEOUT_S)) as database:
            yield database
    except sqlite3.Error as error:
        hint = _HINTS.get(getattr(error, "sqlite_errorname", ""))
        raise RecordsError(f"{folder / FILE_NAME}: {error}{f'; {hint}' if hint else ''}") from error


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """A connection that shows either format as format 2, and leaves the file as it is."""
    if not (path := folder / FILE_NAME).is_file():
        raise RecordsError(f"{folder} is not the folder of a study: it holds no {FILE_NAME}")
    if not path.stat().st_size:
        raise RecordsError(f"{path} is empty, as after a failed copy; restore the whole folder")
    if unfinished := any(folder.glob(f"{FILE_NAME}-*")):
        require_no_other_computer(folder)
    # After a kill, the first reader has to write. In an archive, nobody may.
    with connected(
        folder, "mode=rw" if unfinished or os.access(folder, os.W_OK) else "immutable=1"
    ) as database:
        if format_of(database, folder) == 1:
            _show_as_format_2(database)
        yield database


def format_of(database: sqlite3.Connection, folder: Path) -> int:
    """1 or 2. Any other is a `RecordsError`."""
    found = database.execute("PRAGMA user_version").fetchone()[0]
    if found == 0:
        raise RecordsError(f"{folder / FILE_NAME} holds no study")
    if found not in (1, FORMAT):
        raise RecordsError(
            f"{folder / FILE_NAME} has format {found}, and this khepera-lab reads formats 1 to {FORMAT}"
        )
    return found


def admit_readers(database: sqlite3.Connection) -> None:
    """Change to the journal under which no reader can hold up a commit. The change itself has to be alone."""
    database.execute(f"PRAGMA busy_timeout = {READER_TIMEOUT_S * 1000}")
    database.execute("PRAGMA journal_mode = WAL")
    database.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_S * 1000}")


def create(database: sqlite3.Connection) -> None:
    """Make the empty tables, within the caller's transaction."""
    for statement in _FORMAT_1.split(";"):
        database.execute(statement)
    migrate(database)


def migrate(database: sqlite3.Connection) -> None:
    """Bring a file of format 1 to format 2, within the caller's transaction."""
    for table, name, kind, value in _added_columns(database):
        database.execute(f"ALTER TABLE {table} ADD COLUMN {name} {kind}")
        database.execute(f"UPDATE {table} SET {name} = {value}")
    for definition in _ADDED_TABLES:
        database.execute(f"CREATE TABLE {definition}")
    database.execute(f"PRAGMA user_version = {FORMAT}")


def _show_as_format_2(database: sqlite3.Connection) -> None:
    """Temporary views and tables stand before the file's own, for this connection alone."""
    added = _added_columns(database)
    for table in _ADDED_COLUMNS:
        columns = ", ".join(f"{value} AS {name}" for of, name, _, value in added if of == table)
        database.execute(f"CREATE TEMP VIEW {table} AS SELECT *, {columns} FROM main.{table}")
    for definition in _ADDED_TABLES:
        database.execute(f"CREATE TEMP TABLE {definition}")


def _added_columns(database: sqlite3.Connection) -> list[tuple[str, str, str, str]]:
    studies = database.execute("SELECT settings FROM study").fetchall()
    cost = "seconds" if any(json.loads(text)["cost"] == "seconds" for (text,) in studies) else "decisions"
    return [
        (table, name, kind, value.format(cost=cost))
        for table, columns in _ADDED_COLUMNS.items()
        for name, (kind, value) in columns.items()
    ]
