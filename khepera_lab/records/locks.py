"""Who is writing to a study's folder. The system frees a lock when its holder ends, however it ends.

Any number of programs on one computer may write at once. They share memory to do so, which is why a
program on another computer has to stay away from a network folder meanwhile.
"""

import hashlib
import platform
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from filelock import FileLock, Timeout

from khepera_lab.errors import RecordsError

PROBE_TIMEOUT_S, TURN_TIMEOUT_S = 1, 60


def _folder_of_locks(folder: Path) -> Path:
    return folder / ".locks" / f"on-{quote(platform.node(), safe='')}"


@contextmanager
def present(folder: Path) -> Iterator[None]:
    """Show other computers that this one is writing. A `RecordsError` if one of them is, or if locks fail."""
    _folder_of_locks(folder).mkdir(parents=True, exist_ok=True)
    path = _folder_of_locks(folder) / f"writer-{uuid.uuid4().hex}"
    path.touch()  # so that a folder that cannot be written is blamed for that
    try:
        with ExitStack() as held:
            try:
                held.enter_context(FileLock(path, timeout=PROBE_TIMEOUT_S))
            except (OSError, NotImplementedError) as error:  # nobody else knows this name
                raise RecordsError(
                    f"locking does not work in {folder}, as on some network and shared folders; "
                    "use a folder on a local disk"
                ) from error
            require_no_other_computer(folder)
            yield
    finally:
        with suppress(OSError):
            path.unlink()


def require_no_other_computer(folder: Path) -> None:
    """Raise `RecordsError` if a program on another computer is writing to the folder."""
    for path in folder.glob(".locks/on-*/writer-*"):
        if path.parent != _folder_of_locks(folder) and _is_held(path):
            computer = unquote(path.parent.name.removeprefix("on-"))
            raise RecordsError(
                f"the computer {computer} is writing to {folder}. Until it is done, "
                "use the records on that computer, or read trials.csv"
            )


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def claim(folder: Path, name: str, held: ExitStack, wait_s: float = 0) -> bool:
    """Take the lock of this name until `held` closes. False if somebody else has it."""
    path = _folder_of_locks(folder) / hashlib.sha256(name.encode()).hexdigest()[:16]
    try:
        held.enter_context(FileLock(path, timeout=wait_s))
    except Timeout:
        return False
    return True


@contextmanager
def in_turn(folder: Path) -> Iterator[None]:
    """For short work that only one writer may do at a time. Release 0.1.0 holds this lock throughout."""
    try:
        with FileLock(folder / ".lock", timeout=TURN_TIMEOUT_S):
            yield
    except Timeout:
        raise RecordsError(f"another khepera command is writing to {folder}") from None
