"""`khepera replay`: a recorded trial, as an animation or in the browser."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from khepera_lab.cli import shared
lazy from khepera_lab.records import Records
lazy from khepera_lab.replay import trace
lazy from khepera_lab.replay.animation import animate
lazy from khepera_lab.view.films import Cinema
lazy from khepera_lab.view.server import serving, until_stopped


def replay(
    folder: Annotated[Path, Argument(help="The folder of a study.")],
    learner: Annotated[str | None, Option(help="Its label.  [default: default, or the first]")] = None,
    run: shared.RunNumber = 1,
    trial: Annotated[int | None, Option(min=1, help="The trial's number.  [default: the last]")] = None,
    out: Annotated[Path | None, Option(help="A .gif file.  [default: one in the folder]")] = None,
    speed: Annotated[float, Option(help="Times real time. A long trial plays faster.")] = 2,
    view: shared.ViewOption = False,
) -> None:
    """Make an animation of a trial, or with --view scrub through each trial of its run."""
    if out and view:
        raise ValueError("--view writes no animation, so it takes no --out")
    if out and out.suffix.lower() != ".gif":
        raise ValueError(f"the animation is a GIF, so --out should end in .gif, not be {out}")
    if not 0.01 <= speed <= 1000:
        raise ValueError(f"--speed must be from 0.01 to 1000, not {speed:g}")
    records = Records.read(folder)
    learner = learner or ("default" if "default" in records.learners else next(iter(records.learners)))
    played = len(records.history(learner, run))
    film = trace(folder, learner, run, trial := trial or played)
    if view:
        scrub(folder, [(learner, run, number) for number in range(1, max(played, trial) + 1)], trial - 1)
        return
    out = out or folder / (re.sub(r"[^\w.=]+", "-", film.title) + ".gif")
    out.write_bytes(animate(film, speed))
    print(out)


def scrub(folder: Path, trials: Iterable[tuple[str, int, int]], first: int = 0) -> None:
    """Serve these trials, each a learner, run and number, until Ctrl-C. The page opens at index `first`."""
    films = [("{}, run {}, trial {}".format(*key), partial(trace, folder, *key)) for key in trials]
    with serving(Cinema(films, first)):
        until_stopped()
