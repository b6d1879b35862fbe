"""The driver against literal bytes."""

import subprocess
import sys

import numpy as np
import pytest

from khepera import Khepera, KheperaError, NoReply, OutOfRange, PortError, Unsupported


def ramp(count):
    return b"".join(b",%d" % each for each in range(count))


CALLS = [
    (lambda r: r.set_speed_pid(), b"A,3800,800,100", b"a", None),
    (lambda r: r.set_speed(5, -5), b"D,5,-5", b"d", None),
    (lambda r: r.set_speed_mm_s(80, -16), b"D,10,-2", b"d", None),
    (lambda r: r.speeds(), b"E", b"e,3,-4", (3, -4)),
    (lambda r: r.speeds_mm_s(), b"E", b"e,3,-4", (24, -32)),
    (lambda r: r.set_position_pid(), b"F,3000,20,4000", b"f", None),
    (lambda r: r.set_speed(7.36, np.float32(-4.6)), b"D,7,-5", b"d", None),
    (lambda r: r.set_pwm(99.7, 0.2), b"P,100,0", b"p", None),
    (lambda r: r.set_profile(19.9, 64, 10, 31.7), b"J,20,64,10,32", b"j", None),
    (lambda r: r.counters(), b"H", b"h,-2147483648,7", (-(2**31), 7)),
    (lambda r: r.counters(), b"H", b"h,4294967295,7", (-1, 7)),
    (lambda r: r.analogue(3), b"I,3", b"i,512", 512),
    (lambda r: r.set_profile(20, 64, 10, 32), b"J,20,64,10,32", b"j", None),
    (lambda r: r.status(), b"K", b"k,1,0,-3,0,1,4", ((1, 0, -3), (0, 1, 4))),
    (lambda r: r.set_led(1, True), b"L,1,1", b"l", None),
    (lambda r: r.toggle_led(0), b"L,0,2", b"l", None),
    (lambda r: r.proximity(), b"N", b"n" + ramp(8), tuple(range(8))),
    (lambda r: r.ambient(), b"O", b"o" + ramp(8), tuple(range(8))),
    (lambda r: r.set_pwm(255, -255), b"P,255,-255", b"p", None),
    (lambda r: r.read_bus(63), b"R,63", b"r,200", 200),
    (lambda r: r.write_bus(address=5, value=200), b"W,200,5", b"w", None),
    (lambda r: r.gripper.open(), b"T,1,D,0", b"t,1,d", None),
    (lambda r: r.gripper.close(), b"T,1,D,1", b"t,1,d", None),
    (lambda r: r.gripper.set_arm(249), b"T,1,E,249", b"t,1,e", None),
    (lambda r: r.gripper.resistivity(), b"T,1,F", b"t,1,f,21", 21),
    (lambda r: r.gripper.presence(), b"T,1,G", b"t,1,g,255", 255),
    (lambda r: r.gripper.object_present(), b"T,1,G", b"t,1,g,0", False),
    (lambda r: r.gripper.jaws(), b"T,1,H,0", b"t,1,h,130", 130),
    (lambda r: r.gripper.jaws_mm(), b"T,1,H,0", b"t,1,h,100", pytest.approx(27)),
    (lambda r: r.gripper.arm(), b"T,1,H,1", b"t,1,h,180", 180),
    (lambda r: r.gripper.jumpers(), b"T,1,J", b"t,1,j,2", 2),
    (lambda r: r.camera.light_level(), b"T,2,L", b"t,2,l,10,40", 2600),
    (lambda r: r.camera.coarse(), b"T,2,M", b"t,2,m" + b",31" * 32, (1, 15) * 32),
    (lambda r: r.camera.image(), b"T,2,N", b"t,2,n" + ramp(64), tuple(range(64))),
    (lambda r: r.camera.brightest(), b"T,2,O", b"t,2,o,63", 63),
    (lambda r: r.camera.darkest(), b"T,2,P", b"t,2,p,0", 0),
    (lambda r: r.camera.window(56, 8), b"T,2,Q,56", b"t,2,q" + ramp(8), tuple(range(8))),
    (lambda r: r.camera.window(48), b"T,2,R,48", b"t,2,r" + ramp(16), tuple(range(16))),
    (lambda r: r.camera.half(), b"T,2,S", b"t,2,s" + ramp(32), tuple(range(32))),
    (lambda r: r.camera.quarter(), b"T,2,T", b"t,2,t" + ramp(16), tuple(range(16))),
    (lambda r: r.camera.set_scan_period(50), b"T,2,U,1", b"t,2,u", None),
    (lambda r: r.camera.set_scan_period(5000), b"T,2,U,7", b"u", None),
]


@pytest.mark.parametrize(
    ("call", "asked", "reply", "result"), CALLS, ids=[each[1].decode() for each in CALLS]
)
def test_each_call_is_one_request_and_no_wait(script, call, asked, reply, result):
    robot = script.connect()
    script.replies[asked] = reply + b"\r\n"
    assert call(robot) == result
    assert script.sent == [asked + b"\n"]
    assert script.clock.now_ns() == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda r: r.set_speed(128, 0),
        lambda r: r.set_speed(float("nan"), 0),
        lambda r: r.set_speed("5", 5),
        lambda r: r.set_counters(2**31, 0),
        lambda r: r.set_speed_mm_s(float("nan"), 0),
        lambda r: r.move_to(2**23, 0),
        lambda r: r.move(float("inf")),
        lambda r: r.turn(90, speed_mm_s=0),
        lambda r: r.set_led(2, True),
        lambda r: r.gripper.set_arm(256),
        lambda r: r.camera.window(49),
        lambda r: r.camera.window(0, 9),
        lambda r: r.camera.set_scan_period(60),
    ],
)
@pytest.mark.parametrize("leash", [False, True])
def test_a_bad_argument_sends_nothing(script, call, leash):
    robot = script.connect()
    robot.leash = leash
    with pytest.raises(OutOfRange):
        call(robot)
    assert script.sent == []


def test_a_camera_that_counts_from_one_is_still_used_from_zero(script):
    camera = script.connect().camera
    camera.first_index = 1
    script.replies |= {b"T,2,P": b"t,2,p,64\r\n", b"T,2,R,49": b"t,2,r" + ramp(16) + b"\r\n"}
    assert camera.darkest() == 63
    assert camera.window(48) == tuple(range(16))
    assert camera.bearing_deg(0) == -camera.bearing_deg(63) == pytest.approx(17.72, abs=0.01)


def test_connecting_drains_what_waits_stops_the_wheels_and_finds_the_turrets(script):
    script.waiting = (
        b"b,9.99,9.99\r\nn,9,9,9,9,9,9,9,9\r\nROM of minirobot KHEPERA, Edoardo Franzi\r\nSerial Comm"
    )
    script.next_replies.append(b"unication Protocol\r\nCommand not found\r\n")  # junk in the robot's buffer
    robot = Khepera(script, clock=script.clock)
    assert b"D,0,0\n" in script.sent
    assert (robot.bios_version, robot.gripper.version, robot.camera.version) == ("5.02", (1, 2), (3, 4))
    assert (robot.proximity()[0], robot.faults, robot.reboots) == (1, 0, 0)


@pytest.mark.parametrize("answer", [b"z,Protocol error\r\n", b"Command not found\r\n", b"", b"t,1\r\n"])
def test_a_bare_robot_works_however_its_missing_turrets_answer(script, answer):
    script.replies |= {b"T,1,B": answer, b"T,2,B": answer}
    robot = script.connect()
    assert (robot.has_gripper, robot.has_camera, robot.proximity()[7]) == (False, False, 1023)
    with pytest.raises(Unsupported, match="no gripper"):
        robot.gripper.open()
    with pytest.raises(Unsupported, match="no K213"):
        robot.camera.image()


def test_one_garbled_answer_does_not_hide_a_turret(script):
    script.next_replies += [script.replies[each] for each in (b"B", b"N", b"D,0,0")] + [b"t,1,b,1\r\n"]
    assert script.connect().has_gripper


@pytest.mark.parametrize(
    ("version", "proximity"),
    [(b"b,3,1", b"n" + ramp(11) + b",482113"), (b"b,B,3", b"n" + ramp(12))],
    ids=["III", "IV"],
)
def test_a_later_khepera_is_refused_before_it_is_told_anything(script, version, proximity):
    script.replies |= {b"B": version + b"\r\n", b"N": proximity + b"\r\n"}
    with pytest.raises(Unsupported, match="III or IV"):
        script.connect()
    assert script.sent == [b"B\n", b"N\n"]


@pytest.mark.parametrize(
    ("answer", "advice"), [(b"", "power and battery"), (b"\xf8\x80\xfe", "Check the baud rate")]
)
def test_a_failed_connection_says_what_to_check(script, answer, advice):
    script.replies, script.otherwise = {}, answer
    with pytest.raises(NoReply, match=advice):
        script.connect()


@pytest.mark.parametrize(
    ("reply", "versions"),
    [
        (b"b,5.02,5.01", ("5.02", "5.01")),  # K-Team's FAQ
        (b"b,2.2.0,2.2.0", ("2.2.0", "2.2.0")),  # KiKS
        (b"b,0,0", ("0", "0")),  # Webots
        (b"b,106.1a, V6.01,7", ("106.1a", "V6.01")),
        (b"b,4.1", ("4.1", "unknown")),
    ],
)
def test_any_sane_version_is_accepted_and_kept_as_it_was_spelt(script, reply, versions):
    script.replies[b"B"] = reply + b"\r\n"
    robot = script.connect()
    assert (robot.bios_version, robot.protocol_version) == versions


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("robot_answers", [True, False])
def test_an_adapter_that_echoes_is_named(script, ending, robot_answers):
    requests = b"B", b"E", b"N", b"D,0,0"
    script.replies = {each: each + ending + script.replies[each] * robot_answers for each in requests}
    with pytest.raises(NoReply, match="echoes our requests"):
        script.connect()


@pytest.mark.parametrize(
    ("answer", "emulated"),
    [(b"Command not found\r\n", False), (b"", False), (b"emulator,planar,khepera2,0,1f2e3d4c\r\n", True)],
)
def test_only_our_emulator_is_taken_for_one(script, answer, emulated):
    script.replies[b"emulator"] = answer
    assert script.connect().emulated is emulated


def test_closing_repeats_the_stop_until_the_wheels_are_seen_still(script):
    robot = script.connect()
    script.next_replies += [b"d\r\n", b"e,0,8\r\n"]  # the robot heard D,0,8
    robot.close()
    robot.close()
    assert script.sent == [b"D,0,0\n", b"E\n"] * 2
    with pytest.raises(PortError, match="closed"):
        robot.proximity()


def test_closing_says_so_if_a_moving_robot_cannot_be_reached(script):
    script.replies[b"D,5,5"] = b"d\r\n"
    with pytest.raises(KheperaError, match="may still be moving"), script.connect() as robot:
        robot.set_speed(5, 5)
        script.replies, script.otherwise = {}, b""


def test_a_failure_to_close_does_not_hide_the_users_exception(script, caplog):
    script.replies[b"D,5,5"] = b"d\r\n"
    with pytest.raises(ZeroDivisionError), script.connect() as robot:
        robot.set_speed(5, 5)
        script.replies, script.otherwise = {}, b""
        raise ZeroDivisionError
    assert "may still be moving" in caplog.text


def test_importing_the_driver_loads_nothing_heavy_or_posix_only():
    program = (
        "import sys, serial; sys.modules.update(termios=None, fcntl=None, tty=None, pty=None)\n"
        "import khepera\n"
        "assert not {'numpy', 'numba', 'pandas', 'yaml', 'pydantic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
