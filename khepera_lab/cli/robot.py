"""`khepera check`, `khepera stop` and `khepera drive`: a robot by itself, with no study."""

import json
import sys
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Any
lazy from importlib.metadata import version

from typer import Exit, Option
lazy from rich.live import Live

from khepera_lab.cli import shared
lazy from khepera import Khepera
lazy from khepera.calibration import Calibration
lazy from khepera.diagnostics.checkup import Checkup, examine
lazy from khepera.diagnostics.leash_trial import LeashTrial, try_leash
lazy from khepera.diagnostics.survey import BY_HAND, FORMAT, survey
lazy from khepera.transport import discovery
lazy from khepera_lab.terminal import driving
lazy from khepera_lab.terminal.keyboard import keyboard
lazy from khepera_lab.view.robot import DrivingPanel
lazy from khepera_lab.view.server import serving

PortOption = Annotated[str | None, Option(help="The robot's serial port, or a pyserial URL.")]
BaudOrSearch = Annotated[int | None, Option(min=1, help="The line's speed.  [default: try each]")]

_MODEL_NAMES = {"khepera1": "Khepera I", "khepera2": "Khepera II"}
_MOVE_HELP = (
    "Also try the leash, and write a survey of the robot. For a minute it turns on the spot and works its "
    "gripper, so empty the jaws and leave 10 cm clear all round."
)
_SEND_IT = "Please answer its last questions and send it to the project: it settles our guesses."


def check(
    port: PortOption = None,
    baud: BaudOrSearch = None,
    move: Annotated[bool, Option("--move", help=_MOVE_HELP)] = False,
    calibration: Annotated[Path | None, Option(help="With --move, store the leash's outcome here.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """List the serial ports, or examine the robot on one. Exits with 1 if something is wrong."""
    if not (port or baud or move or calibration):
        print(json.dumps({"ports": discovery.serial_ports()}) if as_json else _port_list())
        return
    if calibration and not calibration.parent.is_dir():
        raise ValueError(f"there is no folder {calibration.parent} for {calibration.name}")
    stored = Calibration.load(calibration) if calibration and (calibration.exists() or not move) else None
    say = (lambda text: None) if as_json else partial(print, flush=True)
    with connect(required(port), baud) as robot:
        checkup = examine(robot, measure_baudrate=not discovery.is_serial_port(required(port)))
        if stored and stored.model != checkup.model:
            checkup.notes.append(f"{calibration} is of a {_MODEL_NAMES[stored.model]}. Is it this robot's?")
        say(_findings(checkup))
        # On a faulty line the trial would judge the cable, not the firmware.
        trial = try_leash(robot) if move and not checkup.problems else None
        if trial and calibration:
            replace(stored or Calibration.nominal(checkup.model), leash=trial.passed).save(calibration)
        say(_leash_findings(trial, move, calibration, is_new=stored is None))
        found = asdict(checkup) | {"leash": asdict(trial) if trial else None}
        if move:
            found["survey"] = str(path := _write_survey(robot, found, probing=trial is not None))
            say(_row("Survey", f"Wrote {path}. " + _SEND_IT * (not robot.emulated)).rstrip())
    if as_json:
        print(json.dumps(found))
    raise Exit(1 if checkup.problems else 0)


def stop(port: PortOption = None, baud: BaudOrSearch = None) -> None:
    """Stop the wheels, even while one of our programs has the port."""
    is_held = discovery.stop_robot(required(port), baud)
    holder = " The program that has the port cannot drive until it connects again." * is_held
    print(f"The wheels are still.{holder}", file=sys.stderr)


def drive(
    port: PortOption = None,
    baud: BaudOrSearch = None,
    calibration: Annotated[Path | None, Option(help="The robot's file, for its arm and leash.")] = None,
    view: shared.ViewOption = False,
) -> None:
    """Steer the robot from the keyboard, and watch its sensors."""
    url, settings = required(port), Calibration.load(calibration) if calibration else Calibration.nominal()
    if not (view or (sys.stdin.isatty() and sys.stdout.isatty())):
        raise ValueError("drive needs a terminal, to read keys from and to draw on, or --view")
    with ExitStack() as stack:
        panel = None
        if view:
            panel = stack.enter_context(serving(DrivingPanel(settings)))
        robot = stack.enter_context(connect(url, baud, settings))
        keys, live = stack.enter_context(keyboard()), stack.enter_context(Live(auto_refresh=False))

        def show(readings: driving.Readings) -> None:
            live.update(driving.render(readings), refresh=True)
            if panel:
                panel.readings = readings

        robot.leash = settings.leash
        if panel:
            driving.drive(robot, settings, lambda: keys() + panel.keys(), show, lambda: panel.wheels)
        else:
            driving.drive(robot, settings, keys, show)


def required(port: str | None) -> str:
    if not port:
        raise ValueError(f"which port is the robot on? Give --port.\n{_port_list()}")
    return port


def connect(port: str, baud: int | None, calibration: Calibration | None = None) -> Khepera:
    return Khepera(port, baud or discovery.find_baudrate(port), calibration=calibration)


def _write_survey(robot: Khepera, checkup: dict[str, Any], probing: bool) -> Path:
    """To a new file in this folder, which keeps all that was found even if the survey is cut short."""
    names = (Path(f"khepera-survey-{number}.json") for number in count(1))
    path = next(name for name in names if not name.exists())
    found = FORMAT | {"release": version("khepera-lab"), "system": sys.platform, "checkup": checkup}
    with path.open("x", encoding="ascii") as file:
        try:
            if probing:
                print(_row("", "Surveying the wheels and turrets, which takes 45 s."), file=sys.stderr)
                found.update(survey(robot))
        finally:
            json.dump(found | {"by_hand": dict.fromkeys(BY_HAND, "")}, file, indent=1)
    return path


def _port_list() -> str:
    ports = [f"  {name}  {description}" for name, description in discovery.serial_ports().items()]
    if not ports:
        return "No serial ports were found. Plug the adapter in, or try `khepera sim` for an emulated robot."
    return "\n".join(
        ["Serial ports (none was opened):", *ports, "Examine one with `khepera check --port PORT`."]
    )


def _findings(checkup: Checkup) -> str:
    turrets = [
        name for name, present in (("gripper", checkup.gripper), ("K213 camera", checkup.camera)) if present
    ]
    rows = [
        ("Robot", f"Reads like a {_MODEL_NAMES[checkup.model]}" + ", and is emulated" * checkup.emulated),
        ("Firmware", f"BIOS {checkup.bios_version}, protocol {checkup.protocol_version}"),
        ("Turrets", ", ".join(turrets) or "none"),
        ("Line", f"{checkup.baudrate} baud, {checkup.faults} faults in {checkup.requests} requests"),
        (
            "Speed",
            f"{checkup.polls_per_s:.0f} proximity readings a second, each {checkup.delay_ms:.1f} ms late",
        ),
        ("Proximity", " ".join(f"{reading:4}" for reading in checkup.proximity)),
        ("Ambient", " ".join(f"{reading:4}" for reading in checkup.ambient)),
        *(("Note", note) for note in checkup.notes),
        *(("PROBLEM", problem) for problem in checkup.problems),
    ]
    if not checkup.problems:
        rows.append(("Verdict", "No problems found."))
    return "\n".join(_row(*row) for row in rows)


def _leash_findings(trial: LeashTrial | None, asked: bool, file: Path | None, is_new: bool) -> str:
    if not trial:
        how = "mend the problems first" if asked else "add --move, which turns the robot on the spot"
        return _row("Leash", f"Not tried: {how}.")
    outcome = _row("Leash", f"{'Passed' if trial.passed else 'Failed'}. {trial.verdict}")
    if not file:
        return f"{outcome}\n{_row('', 'Not stored: add --calibration FILE, for sessions to follow it.')}"
    stored = f"Stored in {file}" + ", a new file whose other values are nominal" * is_new
    return f"{outcome}\n{_row('', stored)}."


def _row(name: str, text: str) -> str:
    return f"{name:10}{text}"
