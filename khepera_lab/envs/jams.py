"""Notices an arm that has jammed.

One that stays down blinds the robot, one that stays up fails every grasp, and one that strains for hours may
burn out. The macros cannot tell: to them it is a wall, or bad luck, and a learner would learn that.
"""

from statistics import median_low

from khepera import Khepera
from khepera.errors import Stalled
from macros.backend import Backend

LIFT_S = 2.0  # a lift takes about a second; the control loop gives up on it after three
DIP = 8  # counts below the carrying pose, where the arm is still tucked in and can meet nothing


class ArmWatch:
    """A suspicion is put to the test, with the wheels still. A jam raises Stalled, with the arm at rest."""

    def __init__(self, robot: Khepera, backend: Backend) -> None:
        self._robot, self._backend, self._carrying = robot, backend, backend.calibration.arm_carrying
        self._may_not_lower = True  # until it is seen to, at first and whenever it is told to
        self._well_s = 0.0  # when it was last up, or not meant to be

    def raise_arm(self) -> None:
        """Bring it to the carrying pose, and make sure that it can leave it."""
        self._robot.rest_arm_at(self._carrying)
        self._move(self._carrying, "rise")
        if self._may_not_lower:
            self._move(self._carrying + DIP, "go down")
            self._move(self._carrying, "rise")
        self._may_not_lower, self._well_s = False, self._backend.cycle.senses.time_s

    def look(self) -> None:
        """For each tick. It costs no request unless something is amiss."""
        schedule, senses = self._backend.cycle.schedule, self._backend.cycle.senses
        if schedule.lift < 1:
            self._may_not_lower = schedule.arm < self._carrying + DIP // 2
        if schedule.lift < 1 or senses.arm_up:
            self._well_s = senses.time_s
        if schedule.lift == 1 and (self._may_not_lower or senses.time_s - self._well_s > LIFT_S):
            self._backend.halt()
            self.raise_arm()

    def _move(self, position: int, verb: str) -> None:
        gripper = self._robot.gripper
        for _ in range(2):  # the first request may have been garbled into another
            try:
                return gripper.set_arm(position, wait=True)
            except Stalled:
                pass
        stuck_at = median_low(gripper.arm() for _ in range(3))  # one wrong digit must not become a target
        self._robot.rest_arm_at(stuck_at)
        gripper.set_arm(stuck_at)
        raise Stalled(
            f"The arm is jammed: it does not {verb} from {stuck_at} to {position}. Check for something in "
            "its way, and that the gripper is firmly seated."
        )
