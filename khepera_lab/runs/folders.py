"""Where a study's records go, if the user does not say."""

import glob
from contextlib import suppress
from pathlib import Path

from khepera_lab.experiment import Experiment
from khepera_lab.records import FILE_NAME, Records, RecordsError

RESULTS = Path("results")


def usual_folder(experiment: Experiment, name: str, port: str | None = None, emulated: bool = False) -> Path:
    """`results/NAME-DIGEST`, with `-emulator` added for a rehearsal on a port.

    A study on a port carries on where it began, though another release gave it another digest.
    """
    fresh = RESULTS / f"{name}-{experiment.digest[:8]}{'-emulator' * emulated}"
    files = RESULTS.glob(f"{glob.escape(name)}-{'[0-9a-f]' * 8}*/{FILE_NAME}") if port else []
    for file in sorted(files, key=lambda each: (each.parent != fresh, -each.stat().st_mtime)):
        if file.parent == fresh:
            break
        with suppress(RecordsError):
            records = Records.read(file.parent)
            if not (experiment.difference(records) or records.other_place(port or "", emulated)):
                return file.parent
    return fresh
