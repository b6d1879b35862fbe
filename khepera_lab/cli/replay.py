"""`khepera replay`: a simulated trial as an animation."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from khepera_lab.cli.studies import RunNumber


def replay(
    folder: Annotated[Path, Argument(help="The folder of a study that ran in the simulator.")],
    learner: Annotated[str | None, Option(help="As in trials.csv.  [default: default, or the first]")] = None,
    run: RunNumber = 1,
    trial: Annotated[int | None, Option(min=1, help="The trial's number.  [default: the last]")] = None,
    out: Annotated[Path | None, Option(help="A .gif file.  [default: one in the folder]")] = None,
    speed: Annotated[float, Option(help="Times real time. A long trial plays faster.")] = 2,
) -> None:
    """Make an animation of a simulated trial: path, sensors, camera line, state and macro."""
    from khepera_lab.records import Records
    from khepera_lab.replay import trace
    from khepera_lab.replay.animation import animate

    if out and out.suffix.lower() != ".gif":
        raise ValueError(f"the animation is a GIF, so --out should end in .gif, not be {out}")
    if not 0.01 <= speed <= 1000:
        raise ValueError(f"--speed must be from 0.01 to 1000, not {speed:g}")
    records = Records.read(folder)
    learner = learner or ("default" if "default" in records.learners else next(iter(records.learners)))
    trial = trial or records.study.trials
    title = f"{learner}, run {run}, trial {trial}"
    out = out or folder / (re.sub(r"[^\w.=]+", "-", title) + ".gif")
    out.write_bytes(
        animate(
            trace(folder, learner, run, trial),
            records.study_of(learner).make_arena(),
            records.task,
            title,
            speed,
        )
    )
    print(out)
