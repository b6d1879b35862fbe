"""`khepera calibrate`: measures a robot, with its user's help."""

import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

from typer import Argument, Option

from khepera_lab.cli import shared
from khepera_lab.cli.robot import BaudOrSearch, PortOption, connect, required
lazy from khepera import Khepera
lazy from khepera.calibration import RANGES, Calibration, procedure
lazy from khepera_lab.terminal.prompts import Person, ask_length_mm, say
lazy from khepera_lab.view.robot import CalibrationPanel
lazy from khepera_lab.view.server import serving
lazy from macros.tasks.ball_and_stick.practice import practise
lazy from sim.arena import Arena
lazy from sim.bench import Bench
lazy from sim.body import Body
lazy from sim.operator import SimulatedOperator


def calibrate(
    file: Annotated[Path, Argument(help="The file to write, or to renew.")] = Path("calibration.yaml"),
    port: PortOption = None,
    baud: BaudOrSearch = None,
    name: Annotated[
        str | None, Option(help="The robot's name, for the records.  [default: the file's]")
    ] = None,
    ball_mm: Annotated[float | None, Option(help="The balls' diameter.  [default: ask]")] = None,
    rehearse: Annotated[bool, Option("--rehearse", help="Practise on a simulated robot.")] = False,
    seed: Annotated[int, Option(min=0, help="Which robot to rehearse on.")] = 1,
    engine: shared.EngineOption = None,
    view: shared.ViewOption = False,
) -> None:
    """Measure a robot's sensors, wheels and arm, and your ball and stick. Needs a ruler."""
    if rehearse and port:
        raise ValueError("--rehearse uses a simulated robot, so it takes no --port")
    if engine and not rehearse:
        raise ValueError("--engine needs --rehearse")
    if rehearse and file.exists():
        raise ValueError(f"{file} exists, and a rehearsal never replaces a calibration: name a new file")
    _require_writable(file)
    old = Calibration.load(file) if file.exists() else Calibration.nominal()
    name = name or ("rehearsal" if rehearse else file.stem if old.robot == Calibration.robot else old.robot)
    given = replace(old, robot=name, ball_diameter_mm=old.ball_diameter_mm if ball_mm is None else ball_mm)
    robot, simulated = (
        _simulated(seed, given.ball_diameter_mm, engine or "planar")
        if rehearse
        else (connect(required(port), baud), None)
    )
    steps = procedure.scenes(robot)
    try:
        with ExitStack() as stack, robot:
            person: procedure.CalibrationOperator = Person(steps, simulated)
            if view:
                # A rehearsal's time passes with each request, so a page must add none.
                person = stack.enter_context(serving(CalibrationPanel(robot, person, polling=not rehearse)))
            say(f"Calibrating '{name}', in {len(steps)} steps. Ctrl-C stops the robot and writes nothing.")
            if robot.has_gripper and ball_mm is None and not rehearse:
                low_mm, high_mm = RANGES["ball_diameter_mm"]
                ball_mm = ask_length_mm("The balls' diameter", low_mm, high_mm, old.ball_diameter_mm)
            found = procedure.calibrate(robot, person, name, ball_mm or old.ball_diameter_mm, practise)
    except (EOFError, KeyboardInterrupt) as end:
        say(f"\nkhepera: the calibration was not finished, so {file} was not written")
        sys.exit(1 if isinstance(end, EOFError) else 130)
    found = replace(found, leash=old.leash and old.model == found.model)
    print(found.as_yaml(), end="", flush=True)  # first, so that even a full disk loses nothing
    found.save(file)
    say(f"Wrote {file}. Use it with: khepera run --calibration {file}" + f" --port {port}" * bool(port))


def _require_writable(file: Path) -> None:
    try:
        TemporaryFile(dir=file.parent).close()
        if file.exists():
            file.open("r+b").close()
    except OSError as error:
        raise OSError(f"cannot write {file}: {error.strerror}") from None


def _simulated(seed: int, ball_mm: float, engine: str) -> tuple[Khepera, SimulatedOperator]:
    bench = Bench(Arena(balls=1, ball_diameter_mm=ball_mm), Body.drawn("khepera2", seed), engine=engine)
    return bench.connect(), SimulatedOperator(bench.emulator.world)
