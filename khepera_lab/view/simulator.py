"""The panel of an emulated robot, whatever program is on its port."""

import math
import sys
from contextlib import suppress
from itertools import islice

from khepera import units
from khepera.calibration.procedure import Scene
from khepera.clock import NS_PER_MS, NS_PER_S
from khepera_lab.view.films import truth_in_words
from khepera_lab.view.server import GRIPPER_KEYS, Panel, Picture
from sim import drawing
from sim.bench import Bench
from sim.operator import SimulatedOperator

DRIVING_SPEED = 12  # pulses per 10 ms
STEP_NS = 100 * NS_PER_MS
PACES = "0.1", "0.25", "0.5", "1", "2", "4"
WIRE_LINES, WIRE_MEMORY = 16, 500  # the page has the last request of each kind, among so many

_HINT = "Drag the robot or a ball; with Shift, turn the robot. Hold the arrow keys or WASD to drive."
_PLACINGS = [
    ("", "Place…"),
    ("scatter", "at random"),
    *((scene.name.lower(), f"for calibration: {scene.name.lower()}") for scene in Scene),
    ("gap", "measure to the wall, in mm"),
]


class SimulatorPanel(Panel):
    """Pausing and pace are the world's alone. The line keeps its time, so a client gets its replies."""

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self._bench, self._emulator = bench, bench.emulator
        self._operator = SimulatedOperator(bench.emulator.world)
        self._backdrop = drawing.backdrop(bench.emulator.world.arena)
        self._pace, self._paused, self._driven = "1", False, False
        bench.emulator.before_moving = self._drive

    def do_look(self) -> Picture:
        emulator = self._emulator
        with self._bench.world() as world:
            truth, proximity, ambient = world.truth(), world.proximity(), world.ambient()
            image = world.image() if emulator.camera else []
            now_ns, recent = self._bench.clock.now_ns(), list(islice(reversed(emulator.log), WIRE_MEMORY))
            plugged = emulator.unplugged_until_ns <= now_ns
        notices = ["The world is paused."] * self._paused + ["The cable is out."] * (not plugged)
        latest = {it.request.translate(None, b"-+,0123456789"): it for it in reversed(recent)}
        wire = [
            (_text(it.request), " ".join([*it.faults, _text(it.received)]))
            for _, it in sorted(latest.items())[:WIRE_LINES]
        ]
        rate = sum(it.sent_ns > now_ns - NS_PER_S for it in recent)
        return {
            "title": f"An emulated {world.body.model}, at {emulator.baud} baud",
            "notice": " ".join(notices),
            "hint": _HINT,
            "drive": True,
            "drag": True,
            "controls": [
                ("Resume" if self._paused else "Pause", "pause", not self._paused),
                ("Step", "step"),
                ("Speed", "pace", self._pace, [(pace, f"{pace}× speed") for pace in PACES]),
                ("Pull the cable" if plugged else "Plug it in", "plug", not plugged),
                ("Place", "arrange", "", _PLACINGS),
                *[(label, "press", key) for key, label in GRIPPER_KEYS.items() if world.body.turrets],
            ],
            "backdrop": self._backdrop,
            "shapes": drawing.scene(world.arena, world.body, truth, proximity, emulator.camera),
            "at": (round(truth.x_mm, 1), round(truth.y_mm, 1)),
            "facts": [("time", f"{truth.time_s:.2f} s"), ("engine", world.name), ("requests a second", rate)],
            "proximity": proximity,
            "ambient": ambient,
            "image": image,
            "truth": truth_in_words(truth),
            "wire": wire or [("", "no program has sent anything yet")],
        }

    def do_stop(self) -> None:
        """Pause too, or the program on the port would drive on."""
        self.do_steer(0, 0)
        self.do_pause(True)
        with self._bench.world() as world:
            world.set_speed(0, 0)

    def do_pause(self, paused: bool) -> None:
        with self._bench.paused() as now_ns:
            self._emulator.set_pace(0 if paused else float(self._pace), now_ns)
            self._paused = bool(paused)

    def do_step(self) -> None:
        with self._bench.paused() as now_ns:
            self._emulator.set_pace(0, now_ns, STEP_NS)
            self._paused = True

    def do_pace(self, pace: str) -> None:
        self._pace = PACES[PACES.index(pace)]
        self.do_pause(self._paused)

    def do_plug(self, plugged: bool) -> None:
        with self._bench.paused():
            if not plugged:
                self._bench.inflict("unplug")
            self._emulator.unplugged_until_ns = 0 if plugged else sys.maxsize

    def do_arrange(self, word: str) -> str:
        with self._bench.world():
            answer = self._operator.obey(word)
        return f"The robot's back is {answer} mm from the wall." if word == "gap" else ""

    def do_press(self, key: str) -> None:
        with self._bench.world() as world:
            if key in ("o", "c"):
                world.set_jaws(key == "c")
            else:
                world.set_arm(round(world.body.arm_floor) if key == "f" else units.ARM_RAISED)

    def do_place(self, name: str, x_mm: float, y_mm: float, turning: bool) -> None:
        """Where a thing does not fit, it stays where it last did."""
        with self._bench.world() as world, suppress(ValueError):
            truth = world.truth()
            pose = truth.x_mm, truth.y_mm, truth.heading_deg
            if name != "robot":
                world.place_ball(int(name), x_mm, y_mm)
                if self._paused:  # so that its sensors look again
                    world.place_robot(*pose)
            elif turning:
                world.place_robot(*pose[:2], math.degrees(math.atan2(y_mm - pose[1], x_mm - pose[0])))
            else:
                world.place_robot(x_mm, y_mm, pose[2])

    def _drive(self) -> None:
        """A held key overrules the program on the port."""
        if (wheels := self.wheels) or self._driven:
            self._emulator.world.set_speed(*(round(DRIVING_SPEED * share) for share in wheels or (0, 0)))
        self._driven = bool(wheels)


def _text(line: bytes) -> str:
    return line.strip().decode("ascii", "backslashreplace")[:80]
