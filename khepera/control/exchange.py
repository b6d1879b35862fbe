"""Carries out a tick's requests on a robot. `sim.planar.exchange` does the same, in order, without bytes."""

from khepera.control import schedule as due
from khepera.control.schedule import RequestSchedule
from khepera.robot import Khepera
from khepera.tick import AMBIENT, GRIPPER, HALF_IMAGE, IMAGE, Senses


class TimedRobot:
    """A robot, and the moment up to which its time has been counted."""

    def __init__(self, robot: Khepera) -> None:
        self.robot = robot
        self.faults = robot.faults
        self.counted_ns: int | None = None  # None while the robot waits for somebody


def exchange(port: TimedRobot, schedule: RequestSchedule, senses: Senses, requests: int) -> None:
    robot, clock = port.robot, port.robot.clock
    start_ns = clock.now_ns() if port.counted_ns is None else port.counted_ns
    if requests & due.SET_SPEED:
        robot.set_speed(schedule.left, schedule.right)
    if requests & due.SET_ARM:
        robot.gripper.set_arm(due.arm_goal(schedule))
    if requests & due.SET_JAWS:
        robot.gripper.close() if schedule.closing else robot.gripper.open()
    if requests & IMAGE:
        senses.image[:] = robot.camera.image()
    if requests & HALF_IMAGE:
        senses.image[::2] = senses.image[1::2] = robot.camera.half()
    if requests & AMBIENT:
        senses.ambient[:] = robot.ambient()
    if requests & due.ARM:
        schedule.arm = robot.gripper.arm()
    if requests & GRIPPER:
        schedule.presence, schedule.jaws = robot.gripper.presence(), robot.gripper.jaws()
    if requests & due.BASE:
        clock.sleep_ns(max(start_ns + due.EARLIEST_BASE_NS - clock.now_ns(), 0))
        schedule.left_count, schedule.right_count = robot.counters()
        senses.proximity[:] = robot.proximity()
    port.counted_ns = clock.now_ns()
    schedule.elapsed_ns += port.counted_ns - start_ns
    if port.faults != robot.faults:
        port.faults = robot.faults
        due.forget(schedule)
