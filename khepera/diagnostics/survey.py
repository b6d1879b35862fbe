"""Asking a real robot what no source settles about its protocol and its turrets.

Each probe's docstring is its question, and goes into the file with its findings. None sends an argument that
could write out of range, turns a wheel fast, or takes the arm beyond the limits of any other driver.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from khepera import protocol, units
from khepera.clock import NS_PER_MS, NS_PER_S
from khepera.errors import Halted, KheperaError
from khepera.robot import Khepera

type Findings = dict[str, Any]

FORMAT = {"format": "khepera-survey", "version": 1}
BY_HAND = (
    "Does the robot keep turning when its cable is pulled, on battery power?",
    "Which start mode is set?",
    "Is it a Khepera I or II, and how wide is it in mm?",
    "How wide do the jaws open, in mm?",
)

_SPEED = 5  # 40 mm/s, and only on the spot
_ARM_POSITIONS = 190, 215, 240  # cedar allows 190 to 249, and Pyro has 240 at the floor
_SAMPLE_NS = 20 * NS_PER_MS
_BANNER_S = 3
_WIDE_COUNT = 100_000  # more than 16 bits hold


def survey(robot: Khepera) -> Iterator[tuple[str, Findings]]:
    """The name and findings of each probe. One that fails gives its error, and the rest carry on.

    It takes about 45 s. The robot turns on the spot, works its gripper, and at last restarts.
    """
    probes = [_replies, _refusals, _requests_in_flight, _counters, _speed, _silence, _status]
    probes += [_jaws, _arm] * robot.has_gripper
    probes += [_image_formats, _scan_periods, _image_direction] * robot.has_camera
    for probe in [*probes, _restart]:
        try:
            findings = probe(robot)
        except Halted:
            raise
        except KheperaError as error:
            findings = {"error": str(error)}
        yield probe.__name__.lstrip("_"), {"question": inspect.getdoc(probe), **findings}
        robot.stop(wait=True)


def _replies(robot: Khepera) -> Findings:
    """How are the replies spelt, and does an analogue input carry the battery's level?"""
    requests = ["B", "K", "N", "O", "T,1,B", "T,1,J", "T,2,B", "T,2,L", "T,2,U,0"]
    return _raw(robot, *requests, *(f"I,{channel}" for channel in range(6)))


def _refusals(robot: Khepera) -> Findings:
    """What answers an absent turret, an argument missing or out of range, an unused letter and a word?"""
    return _raw(robot, "T,30,B", "I", "I,9", "Y", "nonsense")


def _requests_in_flight(robot: Khepera) -> Findings:
    """How many of 2, 4 and 8 requests that are sent at once get a reply?"""
    return {str(count): robot.send_raw(b"E\n" * count, 0.4).count(b"e,") for count in (2, 4, 8)}


def _counters(robot: Khepera) -> Findings:
    """Are the counters signed, and wider than 16 bits? They were set to 100000 and -100000."""
    robot.set_counters(_WIDE_COUNT, -_WIDE_COUNT)
    try:
        return _raw(robot, "H")
    finally:
        robot.set_counters(0, 0)


def _speed(robot: Khepera) -> Findings:
    """Is a unit of speed 100 pulses a second, and how soon is a speed of 5 reached?"""
    with robot.control_loop():
        robot.set_speed(-_SPEED, _SPEED)
        speeds = _trace(robot, robot.speeds, 0.5)
        start, start_ns = robot.counters()[1], robot.clock.now_ns()
        _trace(robot, robot.speeds, 1)
        pulses, seconds = robot.counters()[1] - start, (robot.clock.now_ns() - start_ns) / NS_PER_S
    return {"pulses_per_s_per_unit": round(pulses / seconds / _SPEED, 1), "speeds_by_ms": speeds}


def _silence(robot: Khepera) -> Findings:
    """Do the wheels keep turning when no request comes for 3 s?"""
    robot.set_speed(_SPEED // 2, -(_SPEED // 2))
    robot.clock.sleep_ns(3 * NS_PER_S)
    return {"keeps_turning": robot.speeds() != (0, 0)}


def _status(robot: Khepera) -> Findings:
    """What do K's fields (on target, mode, error) hold at a speed, during a move and after it?"""
    with robot.control_loop():
        robot.set_speed(_SPEED, -_SPEED)
        at_speed = _trace(robot, robot.status, 0.3)
        robot.stop(wait=True)
        left, right = robot.counters()
        robot.move_to(left - 150, right + 150)
        return {"at_speed_by_ms": at_speed, "moving_to_target_by_ms": _trace(robot, robot.status, 1.5)}


def _jaws(robot: Khepera) -> Findings:
    """How fast do empty jaws move, and what do their position, presence and resistivity read?"""
    gripper, findings = robot.gripper, {}
    for name, move in ("opening", gripper.open), ("closing", gripper.close), ("reopening", gripper.open):
        move()
        findings[name] = {
            "position_by_ms": _trace(robot, gripper.jaws, 1.2),
            "presence": gripper.presence(),
            "resistivity": gripper.resistivity(),
        }
    return findings


def _arm(robot: Khepera) -> Findings:
    """How does the arm's reading follow its command, and what does it hide from the sensors and camera?"""
    findings = []
    for position in *_ARM_POSITIONS, _ARM_POSITIONS[0]:
        robot.gripper.set_arm(position)
        findings.append(
            {
                "command": position,
                "reading_by_ms": _trace(robot, robot.gripper.arm, 1.5),
                "proximity": robot.proximity(),
                "image": robot.camera.image() if robot.has_camera else None,
            }
        )
    return {"poses": findings}


def _image_formats(robot: Khepera) -> Findings:
    """In one held image, how are pixels packed, subsampled and numbered by each request?"""
    robot.camera.set_scan_period(max(units.SCAN_PERIODS_MS))
    robot.clock.sleep_ns(NS_PER_S // 2)  # for a scan that was due at the old period
    try:
        requests = ["T,2,N", "T,2,M", "T,2,S", "T,2,T", "T,2,O", "T,2,P", "T,2,Q,1", "T,2,R,1"]
        return _raw(robot, *requests) | {"image_afterwards": robot.camera.image()}
    finally:
        robot.camera.set_scan_period(units.SCAN_PERIODS_MS[0])


def _scan_periods(robot: Khepera) -> Findings:
    """At which times, in ms, does the image change under codes 1, 2, 3 and 0? We take 50, 100, 150, 200."""
    findings = {}
    for code in 1, 2, 3, 0:
        robot.request(protocol.SET_SCAN_PERIOD, code)
        findings[str(code)] = list(_trace(robot, robot.camera.quarter, 1))
    return findings


def _image_direction(robot: Khepera) -> Findings:
    """Is pixel 0 on the left? Then a turn of 10° to the left moves the scene about 18 pixels higher."""
    before = robot.camera.image()
    robot.turn(10)
    robot.clock.sleep_ns(NS_PER_S // 2)
    return {"before": before, "after": robot.camera.image()}


def _restart(robot: Khepera) -> Findings:
    """What is the banner, and where are the counters, arm and jaws after a restart?"""
    banner = robot.send_raw(protocol.RESTART + b"\n", _BANNER_S).decode("latin-1")
    findings = {"banner": banner} | _raw(robot, "H", *["T,1,H,0", "T,1,H,1"] * robot.has_gripper)
    robot.restart()  # the driver did not hear that one, and must forget what it had set
    return findings


def _raw(robot: Khepera, *requests: str) -> Findings:
    """Each request's reply, byte for byte. An image takes 0.3 s at 9600 baud."""
    return {
        each: robot.send_raw(f"{each}\n".encode(), 0.45 if each[:4] == "T,2," else 0.25).decode("latin-1")
        for each in requests
    }


def _trace(robot: Khepera, read: Callable[[], Any], seconds: float) -> dict[int, Any]:
    """The first reading and each change, by the milliseconds since the start."""
    start_ns, trace, previous = robot.clock.now_ns(), {}, None
    while (elapsed_ns := robot.clock.now_ns() - start_ns) < seconds * NS_PER_S:
        if (reading := read()) != previous:
            trace[elapsed_ns // NS_PER_MS] = previous = reading
        robot.clock.sleep_ns(start_ns + elapsed_ns + _SAMPLE_NS - robot.clock.now_ns())
    return trace
