"""Steering a robot from the keyboard, with its readings on the screen."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.console import Group
from rich.text import Text

from khepera import Khepera
from khepera.calibration import Calibration
from khepera.clock import NS_PER_MS
from khepera.odometry import Pose
from khepera.transport.timing import DEFAULT_BAUDRATE
from khepera_lab.terminal.gauges import camera_line, proximity_bars
from khepera_lab.terminal.keyboard import Keys

# A terminal never says that a key was let go, only that it is repeating, which starts after half a second.
HOLD_NS = 600 * NS_PER_MS
START_SPEED, TOP_SPEED = 5, 20
_FRAME_NS = 50 * NS_PER_MS

_FORWARD, _BACK, _LEFT, _RIGHT, _STILL = (1.0, 1.0), (-1.0, -1.0), (-0.6, 0.6), (0.6, -0.6), (0.0, 0.0)
_DIRECTIONS = {"up": _FORWARD, "down": _BACK, "left": _LEFT, "right": _RIGHT, " ": _STILL}
_DIRECTIONS |= {"w": _FORWARD, "s": _BACK, "a": _LEFT, "d": _RIGHT}
_SPEED_STEPS = {"+": 1, "=": 1, "-": -1}
_QUIT = {"q", "\x1b"}


class Readings(NamedTuple):
    """What a driver is shown."""

    pose: Pose
    proximity: Sequence[int]
    image: Sequence[int]
    arm: int
    jaws_mm: float
    facts: list[tuple[str, str]]


def drive(
    robot: Khepera,
    calibration: Calibration,
    keys: Keys,
    show: Callable[[Readings], None],
    held: Callable[[], tuple[float, float] | None] = lambda: None,
) -> None:
    """Until Q or Esc. The wheels turn only while a key is held, here or, as `held` tells, on a page."""
    gripper_keys = _gripper_keys(robot, calibration)
    speed, direction, pressed_ns = START_SPEED, _STILL, 0
    with robot.control_loop():
        while not _QUIT & set(pressed := keys()):
            now_ns = robot.clock.now_ns()
            for key in pressed:
                if key in _DIRECTIONS:
                    direction, pressed_ns = _DIRECTIONS[key], now_ns
                elif key in _SPEED_STEPS:
                    speed = min(max(speed + _SPEED_STEPS[key], 1), TOP_SPEED)
                elif key in gripper_keys:
                    gripper_keys[key]()
            if now_ns - pressed_ns > HOLD_NS:
                direction = _STILL
            robot.set_speed(*(round(share * speed) for share in held() or direction))
            show(_read(robot, speed))
            robot.clock.sleep_ns(now_ns + _FRAME_NS - robot.clock.now_ns())
        robot.stop()


def _gripper_keys(robot: Khepera, calibration: Calibration) -> dict[str, Callable[[], None]]:
    if not robot.has_gripper:
        return {}
    return {
        "r": lambda: robot.gripper.set_arm(calibration.arm_carrying),
        "f": lambda: robot.gripper.set_arm(calibration.arm_lowered),
        "o": robot.gripper.open,
        "c": robot.gripper.close,
    }


def _read(robot: Khepera, speed: int) -> Readings:
    facts = [("speed", f"{speed}{' on the leash' * robot.leash}; {robot.faults} faults on the line")]
    now = Readings(robot.pose(), robot.proximity(), (), 0, 0.0, facts)
    if robot.has_gripper:
        now = now._replace(arm=robot.gripper.arm(), jaws_mm=robot.gripper.jaws_mm())
        held = "object present" if robot.gripper.object_present() else "empty"
        facts.append(("gripper", f"arm {now.arm}, jaws {now.jaws_mm:.0f} mm, {held}"))
    if robot.has_camera:
        # On a slow line a full image would make the robot late in stopping, and outlast the leash.
        camera = robot.camera
        now = now._replace(image=camera.image() if robot.baudrate >= DEFAULT_BAUDRATE else camera.quarter())
    return now


def render(now: Readings) -> Group:
    """For the terminal."""
    rows = [
        proximity_bars(now.proximity),
        _row("odometry", "x {:.0f} mm, y {:.0f} mm, heading {:.0f}°".format(*now.pose)),
        *(_row(*fact) for fact in now.facts),
        *([_row("camera", "") + camera_line(now.image)] if now.image else []),
    ]
    help_text = "\nHold arrows or WASD to drive.  Space: stop  +/-: speed  Q: quit"
    if "gripper" in dict(now.facts):
        help_text += "\nR: raise the arm  F: to the floor  O: open the jaws  C: close them"
    return Group(*rows, Text(help_text, "dim"))


def _row(name: str, text: str) -> Text:
    return Text(f"{name:>14} {text}", no_wrap=True)
