"""Guides a person through a calibration. No answer, however it is typed, costs the steps already done."""

import re
import sys

from khepera.calibration.procedure import Scene
from khepera.calibration.wall import WALL_GAPS_MM
from khepera_lab.terminal.keyboard import keyboard
lazy from sim.operator import SimulatedOperator

_MM = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, '"': 25.4}
_LENGTH = re.compile(rf"(\d+[.,]?\d*|[.,]\d+)\s*({'|'.join(_MM)})\.?")
_NEXT = {
    Scene.OPEN: "It will read its sensors and, with turrets, find the stick and slowly raise its arm.",
    Scene.WALL: "It will drive off for you to measure, then return, spin and circle. Have a ruler ready.",
    Scene.STICK: "It will back away, looking at the stick.",
    Scene.BALL: "It will try its grip on the ball, and then practise knocking it out against the stick.",
}


class Person:
    """The operator at the terminal. In a rehearsal, a `simulated` one does what the person is asked to."""

    def __init__(self, steps: list[Scene], simulated: SimulatedOperator | None = None) -> None:
        self._steps, self._simulated = steps, simulated

    def arrange(self, scene: Scene) -> None:
        say(f"\nStep {self._steps.index(scene) + 1} of {len(self._steps)}. {scene.value}\n{_NEXT[scene]}")
        _ask("Press Enter when your hands are clear: ")
        if self._simulated:
            self._simulated.arrange(scene)
        say("Measuring. A step takes up to five minutes.")

    def measure_wall_gap_mm(self) -> float:
        shown_mm = self._simulated.measure_wall_gap_mm() if self._simulated else None
        question = "Without moving the robot, measure from the wall to the back of its body"
        return ask_length_mm(question, *WALL_GAPS_MM, default_mm=shown_mm)

    def will_retry(self, problem: Exception) -> bool:
        say(f"That step failed: {problem}")
        while (answer := _ask("Repeat it? The earlier steps are kept. [Y/n]: ").lower()) not in _YES | _NO:
            say("Type y or n.")
        return answer in _YES


_YES, _NO = {"", "y", "yes"}, {"n", "no"}


def ask_length_mm(question: str, low_mm: float, high_mm: float, default_mm: float | None = None) -> float:
    default = f" [{default_mm:g}]" if default_mm else ""
    while True:
        answer = _ask(f"{question}, in mm{default}: ")
        length_mm = parse_length_mm(answer) if answer else default_mm
        if length_mm is None:
            say(f"Type one length, such as {high_mm:g} or {high_mm / 10:g} cm.")
        elif low_mm <= length_mm <= high_mm:
            return length_mm
        else:
            hint = f" If you meant {length_mm:g} cm, add the cm." * (low_mm <= 10 * length_mm <= high_mm)
            say(f"That is {length_mm:g} mm, but it should be from {low_mm:g} to {high_mm:g} mm.{hint}")


def parse_length_mm(text: str) -> float | None:
    match = _LENGTH.fullmatch(text.strip().lower())
    return round(float(match[1].replace(",", ".")) * _MM[match[2]], 2) if match else None


def say(text: str) -> None:
    print(text, file=sys.stderr)


def _ask(question: str) -> str:
    with keyboard() as keys:
        keys()  # an Enter pressed early must not start the next step
    print(question, end="", file=sys.stderr, flush=True)
    return input().strip()
