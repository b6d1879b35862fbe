"""The arguments and options that several commands share, and their checks."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

lazy from khepera.clock import Clock
lazy from sim.server import ScaledClock

StudyFile = Annotated[Path | None, Argument(help="A study file. Without one, the built-in study.")]
TaskOption = Annotated[
    str | None,
    Option(metavar="NAME_OR_FILE", help="A built-in task, or a .py file.  [default: ball-and-stick]"),
]
EngineOption = Annotated[
    str | None, Option(metavar="planar|mujoco", help="The simulator's physics.  [default: planar]")
]
ViewOption = Annotated[bool, Option("--view", help="Serve a page to watch it on, and print its address.")]
Only = Annotated[list[str] | None, Option(metavar="NAME", help="Only this one; repeatable.")]
RunNumber = Annotated[int, Option(min=1, max=10**9, help="The run's number.")]
Trials = Annotated[int | None, Option(help="How many trials a run has.  [default: 100]")]
Seed = Annotated[int | None, Option(help="All random draws follow from it.  [default: 1]")]
Jobs = Annotated[int | None, Option(min=1, max=1024, help="How many processes.  [default: one a core]")]
Baud = Annotated[int | None, Option(help="The line's speed.  [default: 38400]")]
Speed = Annotated[float | None, Option(help="The N of `khepera sim --speed N`, if that serves the port.")]


def require_new(file: Path) -> None:
    """Refuse a file that exists or has no folder, before the work that would fill it."""
    if file.exists():
        raise FileExistsError(f"{file} exists already; choose another name")
    if not file.absolute().parent.is_dir():
        raise FileNotFoundError(f"there is no folder {file.parent}")


def check_port(port: str | None, engine: str | None, speed: float | None) -> None:
    """Refuse an option that is only for a port, or only for the simulator, in the other place."""
    if port == "":
        raise ValueError("--port is empty")
    if port and engine:
        raise ValueError("--engine is for the simulator: on a port, give it to `khepera sim`")
    if not port and speed is not None:
        raise ValueError("--speed needs --port")


def clock_for(speed: float | None) -> Clock | None:
    """The clock that keeps time with `khepera sim --speed`."""
    return None if speed is None else ScaledClock(speed)
