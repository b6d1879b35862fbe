"""The panels of a robot with no task: one that is driven by hand, and one that is being calibrated."""

import threading
from contextlib import suppress

from khepera import Khepera, KheperaError, protocol, units
from khepera.calibration import Calibration
from khepera.calibration.procedure import CalibrationOperator, Scene, scenes
from khepera.odometry import Pose
from khepera_lab.terminal.driving import Readings
from khepera_lab.view.films import pose_in_words
from khepera_lab.view.frames import body_of
from khepera_lab.view.server import GRIPPER_KEYS, Panel, Picture
from sim import drawing
from sim.arena import Arena, Stick
from sim.body import Body
from sim.drawing import BALL, INK, VIEW, Shape

_SPEED_KEYS = [("Slower", "press", "-"), ("Faster", "press", "+")]
_GRIPPER_KEYS = [(label, "press", key) for key, label in GRIPPER_KEYS.items()]


class DrivingPanel(Panel):
    """It shows the latest `readings` of `khepera drive`, which takes its `keys` and `wheels`."""

    readings: Readings | None = None

    def __init__(self, calibration: Calibration) -> None:
        super().__init__()
        self._bodies = [body_of(calibration, gripper) for gripper in (False, True)]

    def do_look(self) -> Picture:
        if not (now := self.readings):
            return {"title": "Connecting"}
        body = self._bodies["gripper" in dict(now.facts)]
        return {
            "title": "Driving by hand",
            "hint": "Hold the arrow keys or WASD to drive. The path is by odometry; a square is 10 cm.",
            "drive": True,
            "controls": _SPEED_KEYS + _GRIPPER_KEYS * body.turrets,
            "backdrop": drawing.grid(now.pose),
            "shapes": drawing.robot(body, now.pose, now.arm, now.jaws_mm, now.proximity, bool(now.image)),
            "at": now.pose[:2],
            "facts": [("odometry", pose_in_words(*now.pose)), *now.facts],
            "proximity": now.proximity,
            "image": now.image,
        }


class CalibrationPanel(Panel):
    """An operator that pictures each step, and leaves the questions to the `person` at the terminal.

    With `polling` it reads the sensors while things are being placed. While the robot measures, it only
    shows what was last read.
    """

    def __init__(self, robot: Khepera, person: CalibrationOperator, polling: bool) -> None:
        super().__init__()
        self._robot, self._person, self._polling = robot, person, polling
        self._scene, self._notice, self._placing, self._line = Scene.OPEN, "", False, threading.Lock()

    def arrange(self, scene: Scene) -> None:
        self._scene, self._notice = scene, f"{scene.value} Then press Enter in the terminal."
        self._placing = self._polling
        try:
            self._person.arrange(scene)
        finally:
            with self._line:
                self._placing, self._notice = False, "Measuring. Keep your hands clear."

    def measure_wall_gap_mm(self) -> float:
        self._notice = "Measure from the wall to the back of the robot, and type that in the terminal."
        gap_mm = self._person.measure_wall_gap_mm()
        self._notice = "Measuring. Keep your hands clear."
        return gap_mm

    def will_retry(self, problem: Exception) -> bool:
        self._notice = f"That step failed: {problem} Answer in the terminal."
        return self._person.will_retry(problem)

    def do_look(self) -> Picture:
        robot, steps = self._robot, scenes(self._robot)
        with self._line, suppress(KheperaError):  # the step itself will say what is wrong with the line
            if self._placing:
                robot.proximity()
            if self._placing and robot.has_camera:
                robot.camera.half()
        backdrop, shapes = placement(self._scene, robot.has_gripper)
        return {
            "title": f"Calibration, step {steps.index(self._scene) + 1} of {len(steps)}",
            "notice": self._notice,
            "hint": "How to place things, from above. Keep the green area clear.",
            "backdrop": backdrop,
            "shapes": shapes,
            "proximity": robot.last_reply(protocol.PROXIMITY),
            "image": robot.last_reply(protocol.IMAGE, protocol.HALF_IMAGE),
        }


def placement(scene: Scene, gripper: bool) -> tuple[drawing.Backdrop, list[Shape]]:
    """Where the robot and the ball go in a scene, and the floor that must be free."""
    body, arena, stick = Body.chosen("khepera2", None, None, gripper), Arena(), Stick()
    radius, middle = body.infrared.radius_mm, arena.width_mm / 2
    pose, free = Pose(middle, middle), [Shape(VIEW, [(middle, middle)], 2 * (radius + 120))]
    label = Shape(INK, [(middle - 38, middle + 90)], name="12 cm free")
    if scene is Scene.WALL:
        pose = Pose(radius, middle)
        free = [Shape(VIEW, drawing.rectangle(0, middle - 70, 2 * radius + 250, middle + 70))]
        label = Shape(INK, [(160, middle - 5)], name="25 cm free")
    elif scene is Scene.STICK:
        at = stick.x_mm + (radius + stick.diameter_mm / 2) / 2**0.5
        pose, free = Pose(at, at, 225), [Shape(VIEW, [(at + 15, at + 15), (at + 160, at + 160)], 120)]
        label = Shape(INK, [(at + 70, at + 105)], name="25 cm free")
    elif scene is Scene.BALL:
        free.append(
            Shape(BALL, [(middle + radius + arena.ball_diameter_mm / 2, middle)], arena.ball_diameter_mm)
        )
        label = label._replace(name="ball touching")
    robot = drawing.robot(body, pose, units.ARM_RAISED, body.jaws_open_mm, camera=False)
    return drawing.backdrop(arena), [*free, label, *robot]
