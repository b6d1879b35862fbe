"""Faults on the line, ridden out or reported."""

import runpy
from pathlib import Path

import pytest

from khepera import KheperaError, NoReply, PortError
from khepera.clock import NS_PER_S
from sim.faults import Faults

benchmark = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "faults.py"))
OUTAGES = {"reboot": 0.002, "silence": 0.002, "unplug": 0.002, "silence_ms": 4000, "late_ms": 4000}


@pytest.mark.parametrize(
    "faults",
    [Faults.spoiling(0.01, seed=1), Faults.spoiling(0.3, seed=2), Faults.spoiling(0.05, seed=3, **OUTAGES)],
    ids=["1%", "30%", "outages"],
)
def test_no_reading_is_malformed_or_mismatched_and_no_call_hangs(faults):
    tally, longest_s = benchmark["soak"](benchmark["driver"], 6000, faults)
    assert tally["spoilt"] > 30
    assert tally["right"] > 5500
    assert (tally["malformed"], tally["mismatched"]) == (0, 0)
    assert longest_s < 3


def test_the_same_faults_do_fool_a_plain_client():
    tally, _ = benchmark["soak"](benchmark["plain_client"], 500, Faults.spoiling(0.3, seed=2))
    assert tally["malformed"] and tally["mismatched"]


def test_a_late_reply_is_not_taken_for_the_next_one_that_looks_alike(script):
    gripper = script.connect().gripper
    script.replies[b"T,1,H,1"] = b"t,1,h,180\r\n"
    usual, script.replies, script.otherwise = script.replies, {}, b""
    with pytest.raises(NoReply):
        gripper.jaws()
    backlog = b"t,1,h,55\r\n" + usual[b"B"]  # and the other probes' replies come later still
    script.replies = usual
    script.next_replies += [backlog, usual[b"B"] * 3 + usual[b"E"]]
    assert gripper.arm() == 180


def test_a_reply_that_comes_twice_is_used_once(script):
    robot = script.connect()
    robot.proximity()
    script.waiting = b"n,9,9,9,9,9,9,9,9\r\n"
    assert robot.proximity()[0] == 1
    assert robot.faults == 1


def test_what_is_not_safe_to_repeat_is_sent_once(script):
    robot = script.connect()
    script.replies |= {b"L,0,2": b"", b"L,0,1": b"l\r\n"}
    with pytest.raises(NoReply, match="not safe to repeat"):
        robot.toggle_led(0)
    assert script.sent.count(b"L,0,2\n") == 1
    robot.proximity()
    script.next_replies.append(b"")
    robot.set_led(0, True)
    assert script.sent.count(b"L,0,1\n") == 2


def test_ctrl_c_during_a_request_does_not_put_the_line_out_of_step(robot, khepera_sim, monkeypatch):
    def interrupt(ns):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(khepera_sim.clock, "sleep_ns", interrupt)
        robot.gripper.jaws()
    assert robot.gripper.arm() == round(khepera_sim.truth().arm)


def test_time_spent_suspended_is_not_blamed_on_the_robot(script, monkeypatch):
    robot = script.connect()
    script.next_replies.append(b"")
    sleep_ns = script.clock.sleep_ns
    monkeypatch.setattr(script.clock, "sleep_ns", lambda ns: sleep_ns(ns and 3600 * NS_PER_S))
    assert robot.proximity()[7] == 1023


def test_a_robot_that_cannot_be_heard_is_told_to_stop(robot, khepera_sim):
    robot.set_speed(3, -3)
    khepera_sim.emulator.faults = Faults(dropped=1, direction="replies")
    with pytest.raises(NoReply, match="nothing came back"):
        robot.proximity()
    khepera_sim.wait(0.5)
    assert abs(khepera_sim.truth().left_mm_s) < 1


@pytest.mark.parametrize("outage", ["silence", "unplug"])
def test_a_brief_outage_is_ridden_out(robot, khepera_sim, outage):
    khepera_sim.inflict(outage)
    assert len(robot.proximity()) == 8
    assert robot.faults > 0
    assert robot.reboots == 0


@pytest.mark.parametrize(("outage", "error"), [("silence", NoReply), ("unplug", PortError)])
def test_a_long_outage_raises_within_3_s_and_the_robot_can_be_used_after_it(
    robot, khepera_sim, outage, error
):
    khepera_sim.emulator.faults = Faults(silence_ms=10_000, unplug_ms=10_000)
    khepera_sim.inflict(outage)
    start_ns = khepera_sim.clock.now_ns()
    with pytest.raises(error, match="Check"):
        robot.proximity()
    assert khepera_sim.clock.now_ns() - start_ns < 3 * NS_PER_S
    khepera_sim.wait(10)
    assert len(robot.proximity()) == 8


def test_endless_babble_ends_in_an_error(script, monkeypatch):
    robot = script.connect()
    monkeypatch.setattr(
        script, "read", lambda timeout_ns: script.clock.sleep_ns(1_000_000) or b"$GPGGA,1\r\n"
    )
    with pytest.raises(KheperaError, match="GPGGA"):
        robot.proximity()


@pytest.mark.parametrize("banner", ["heard", "missed"])
def test_a_rebooted_robot_gets_its_settings_back_but_not_its_speed(robot, khepera_sim, banner):
    robot.gripper.set_arm(200)
    robot.gripper.close()
    robot.camera.set_scan_period(50)
    robot.set_speed(5, -5)
    khepera_sim.wait(1)
    counters = robot.counters()
    khepera_sim.inflict("reboot")
    if banner == "missed":
        khepera_sim.inflict("unplug")
    khepera_sim.emulator.log.clear()
    robot.proximity()
    sent = {each.request for each in khepera_sim.emulator.log}
    assert {b"T,1,E,200\n", b"T,1,D,1\n", b"T,2,U,1\n"} <= sent
    khepera_sim.wait(1)
    assert (robot.reboots, robot.speeds()) == (1, (0, 0))
    assert robot.counters() == pytest.approx(counters, abs=20)
    assert robot.gripper.arm() == pytest.approx(200, abs=2)


def test_an_arm_moved_by_a_garbled_reading_is_put_back(script):
    gripper = script.connect().gripper
    script.replies |= {b"T,1,E,180": b"t,1,e\r\n", b"T,1,H,1": b"t,1,h,180\r\n"}
    gripper.set_arm(180)
    script.next_replies.append(b"t,1,e\r\n")  # the robot heard T,1,E,1
    gripper.arm()
    assert script.sent.count(b"T,1,E,180\n") == 2


def test_a_restart_that_is_asked_for_restores_nothing(robot):
    robot.set_counters(500, 500)
    robot.restart()
    assert (robot.counters(), robot.reboots) == ((0, 0), 1)


@pytest.mark.parametrize("latency_ms", [250, 600, 1000])
def test_a_slow_line_is_named_with_its_delay_and_the_advice_works(khepera_sim, latency_ms):
    khepera_sim.emulator.faults = Faults(latency_ms=latency_ms - 10)
    with pytest.raises(NoReply, match=r"too slow.* timeout_s") as error:
        khepera_sim.connect()
    assert khepera_sim.clock.now_ns() < 3 * NS_PER_S
    assert float(str(error.value).split("took ")[1][:4]) == pytest.approx(latency_ms / 1000, abs=0.02)
    khepera_sim.wait(2)
    assert khepera_sim.connect(timeout_s=1).has_camera


def test_a_request_that_alone_goes_unanswered_is_blamed_on_neither_power_nor_delay(script):
    robot = script.connect()
    script.otherwise = b""
    with pytest.raises(NoReply, match="answers only some requests"):
        robot.ambient()
