"""Notices an arm or jaws that have jammed.

An arm that stays down blinds the robot, jaws that stay as they are fail every grasp, and a motor that strains
for hours may burn out. The macros cannot tell: to them it is a wall, or bad luck, and a learner would learn
that.
"""

from collections.abc import Callable
from statistics import median_low
from typing import NoReturn

from khepera import Khepera
from khepera.calibration.file import jaws_mm
from khepera.calibration.measuring import move_jaws
from khepera.control.schedule import RequestSchedule, forget
from khepera.errors import Stalled
from khepera.tick import Senses
from khepera.units import ARM_SAGGING

LIFT_S = 2.0  # a lift takes about a second; the control loop gives up on it after three
DIP = 8  # counts below the carrying pose, where the arm is still tucked in and can meet nothing
_JAWS_STILL_S = 0.25
_WIDE_MM = 48.0  # the jaws open to at least 55 mm, and no ball is over 45
_LEAST_TRAVEL_MM = 4.0


class GripperWatch:
    """A suspicion is put to the test, with the wheels still. A jam raises Stalled, with the arm at rest."""

    def __init__(
        self, robot: Khepera, schedule: RequestSchedule, senses: Senses, halt: Callable[[], None]
    ) -> None:
        self._robot, self._schedule, self._senses, self._halt = robot, schedule, senses, halt
        self._calibration = schedule.calibration
        self._may_not_lower = True  # until it is seen to, at first and whenever it is told to
        self._well_s = 0.0  # when it was last up, or not meant to be
        self._jaws_doubts = 0  # readings in a row
        self._jaws_jammed = False

    def make_ready(self) -> None:
        """Bring the arm to the carrying pose, and make sure that it and the jaws are free."""
        self._raise_arm()
        if self._jaws_jammed:
            self._test_jaws()

    def look(self) -> None:
        """For each tick. It costs no request unless something is amiss."""
        schedule, senses = self._schedule, self._senses
        raising = schedule.lift == 1
        if schedule.lift < 0.9:
            dip = schedule.arm - self._calibration.arm_offset - self._calibration.arm_carrying
            self._may_not_lower = abs(dip) < DIP // 2
        if senses.arm_up or not raising:
            self._well_s = senses.time_s
        if raising and (self._may_not_lower or senses.time_s - self._well_s > LIFT_S):
            self._halt()
            self._raise_arm()
        amiss = (
            senses.arm_up
            and senses.jaws_still_s > _JAWS_STILL_S
            and senses.jaws_closing == (senses.jaws_mm > _WIDE_MM)
        )
        self._jaws_doubts = self._jaws_doubts + 1 if amiss else 0
        if self._jaws_doubts > 2:
            self._halt()
            self._test_jaws()

    def _raise_arm(self) -> None:
        carrying = self._calibration.arm_carrying
        self._robot.rest_arm_at(carrying)
        if self._short_of(carrying) > ARM_SAGGING:
            self._jam("rise", carrying)
        if self._may_not_lower:
            before = self._reading()
            self._short_of(carrying + DIP)
            if self._reading() - before < DIP // 2:
                self._jam("go down", carrying + DIP)
            if self._short_of(carrying) > ARM_SAGGING:
                self._jam("rise", carrying)
        self._may_not_lower, self._well_s = False, self._senses.time_s

    def _short_of(self, position: int) -> int:
        for _ in range(2):  # the first request may have been garbled into another
            self._robot.gripper.set_arm(position)
            if (left := self._robot.gripper.wait_for_arm(position, within=1)) < DIP // 2:
                break
        return left

    def _reading(self) -> int:
        """On the scale of commands. One wrong digit must not become a target."""
        return round(median_low(self._robot.gripper.arm() for _ in range(3)) - self._calibration.arm_offset)

    def _jam(self, verb: str, position: int) -> NoReturn:
        stuck_at = min(max(self._reading(), 0), 255)
        self._robot.rest_arm_at(stuck_at)
        self._robot.gripper.set_arm(stuck_at)
        raise Stalled(
            f"The arm is jammed: it does not {verb} from {stuck_at} to {position}. Check for something in "
            "its way, and that the gripper is firmly seated."
        )

    def _test_jaws(self) -> None:
        shut_mm, open_mm = (
            jaws_mm(self._calibration, move_jaws(self._robot, shut)) for shut in (True, False)
        )
        forget(self._schedule)  # so that they are told again what the macro wants
        self._jaws_jammed, self._jaws_doubts = open_mm - shut_mm < _LEAST_TRAVEL_MM, -100
        if self._jaws_jammed:
            raise Stalled(
                f"The jaws are jammed: they stay {open_mm:.0f} mm apart, whether told to open or to shut. "
                "Take out whatever is between them, and check that they slide freely."
            )
