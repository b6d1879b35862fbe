"""Moves, odometry and the leash, against the simulator's truth."""

import math

import pytest
from pytest import approx

from khepera import NoReply, Pose, Stalled
from sim.faults import Faults


def test_a_quarter_circle_is_reckoned_exactly():
    quarter = math.pi / 2
    assert Pose().after(75 * quarter, 125 * quarter, wheel_base_mm=50) == approx((100, 100, 90))
    assert Pose(1, 2, 90).after(-10, -10, wheel_base_mm=50) == approx((1, -8, 90))


def test_moves_wait_until_the_robot_is_there(robot, khepera_sim):
    robot.move(100)
    robot.turn(90)
    robot.move(-50)
    truth = khepera_sim.truth()
    assert (truth.x_mm, truth.y_mm, truth.heading_deg) == approx((350, 200, 90), abs=3)
    assert robot.pose() == approx((100, -50, 90), abs=2)


@pytest.mark.parametrize("restarted", [False, True])
def test_the_first_pose_counts_the_way_since_connecting(robot, khepera_sim, restarted):
    robot.set_counters(4000, -900)
    robot = khepera_sim.connect()
    if restarted:
        robot.restart()
    robot.set_speed(10, 10)
    khepera_sim.wait(1)
    assert robot.pose() == approx((80, 0, 0), abs=4)


def test_move_to_takes_absolute_counters(robot):
    robot.set_counters(1000, 1000)
    robot.move_to(1200, 800, wait=True)
    assert robot.counters() == approx((1200, 800), abs=4)


def test_a_blocked_move_raises_and_leaves_the_wheels_stopped(script):
    robot = script.connect()
    script.replies |= {b"H": b"h,0,0\r\n", b"J,10,64,10,64": b"j\r\n", b"C,1250,1250": b"c\r\n"}
    with pytest.raises(Stalled, match="100 mm from the end"):
        robot.move(100)
    assert script.sent[-1] == b"D,0,0\n"


def test_a_move_is_finished_after_a_reboot(robot, khepera_sim):
    khepera_sim.emulator.faults = Faults(reboot=0.02, seed=1)
    robot.move(120)
    khepera_sim.emulator.faults = Faults()
    assert robot.reboots > 0
    assert khepera_sim.truth().x_mm == approx(370, abs=15)  # what it rolls while rebooting is not counted


def test_the_arm_and_jaws_can_be_waited_for(robot, khepera_sim):
    robot.gripper.set_arm(249, wait=True)
    robot.gripper.close(wait=True)
    assert khepera_sim.truth().arm == approx(249, abs=3)
    assert khepera_sim.truth().jaw_mm == approx(0, abs=1)


def test_a_blocked_arm_raises(script):
    script.replies |= {b"T,1,E,249": b"t,1,e\r\n", b"T,1,H,1": b"t,1,h,230\r\n"}
    with pytest.raises(Stalled, match="19 counts from 249"):
        script.connect().gripper.set_arm(249, wait=True)


def test_odometry_carries_on_across_the_counters_wrap(robot, khepera_sim):
    robot.set_counters(2**31 - 300, 2**31 - 300)
    robot.set_pose(250, 250, 0)
    robot.set_speed(10, 10)
    khepera_sim.wait(1)
    assert max(robot.counters()) < 0
    assert robot.pose().x_mm == approx(khepera_sim.truth().x_mm, abs=2)
    assert robot.pose().x_mm > 320


def test_overwriting_the_counters_does_not_move_the_pose(robot):
    robot.move(40)
    robot.set_counters(-5000, 9000)
    assert robot.pose() == approx((40, 0, 0), abs=1.5)


def test_heading_counts_whole_turns(robot):
    robot.turn(-800, speed_mm_s=160)
    assert robot.pose().heading_deg == approx(-800, abs=3)


def leashed(robot, sim, left, right, renewals):
    robot.leash = True
    for _ in range(renewals):
        robot.set_speed(left, right)
        sim.wait(0.24)


@pytest.mark.parametrize("speeds", [(10, 10), (3, -3), (0, 6), (-20, 20)])
def test_the_leash_keeps_the_speed_while_it_is_renewed(robot, khepera_sim, speeds):
    leashed(robot, khepera_sim, *speeds, renewals=5)
    assert robot.speeds() == approx(speeds, abs=1)


@pytest.mark.parametrize(("leash", "farthest_mm"), [(True, 40), (False, 100)])
def test_only_the_leash_stops_a_robot_whose_cable_is_out(robot, khepera_sim, leash, farthest_mm):
    robot.leash = leash
    robot.set_speed(10, 10)
    khepera_sim.inflict("unplug")
    khepera_sim.wait(1.5)
    travel_mm = khepera_sim.truth().x_mm - 250
    assert 20 < travel_mm < farthest_mm if leash else travel_mm > farthest_mm


def test_the_leash_outlasts_the_range_of_position_targets(robot, khepera_sim):
    start = 2**23 - 700
    robot.set_counters(start, start)
    leashed(robot, khepera_sim, 10, 10, renewals=6)
    travel_mm = khepera_sim.truth().x_mm - 250
    assert travel_mm > 90
    assert (robot.counters()[0] - start) * 0.08 == approx(travel_mm, abs=3)


def test_a_wrong_counter_reading_does_not_become_a_far_target(script):
    robot = script.connect()
    robot.leash = True
    script.replies |= {b"H": b"h,1000,1000\r\n", b"J,5,255,5,255": b"j\r\n", b"C,1213,1213": b"c\r\n"}
    robot.set_speed(5, 5)
    script.sent.clear()
    script.next_replies.append(b"h,9000,1000\r\n")
    robot.set_speed(5, 5)
    assert script.sent == [b"H\n", b"H\n", b"C,1213,1213\n"]


def test_counters_that_never_agree_are_an_error(script):
    robot = script.connect()
    script.next_replies += [b"h,%d,0\r\n" % (1000 * each) for each in range(1, 7)]
    with pytest.raises(NoReply, match="jump about"):
        robot.pose()


def test_the_leash_leaves_the_users_profile_to_their_moves(robot, khepera_sim):
    robot.set_profile(4, 64, 4, 64)
    leashed(robot, khepera_sim, 10, 10, renewals=1)
    robot.move_to(2000, 2000)
    khepera_sim.wait(1.5)
    assert robot.speeds() == approx((4, 4), abs=1)


def test_an_exception_in_a_control_loop_stops_the_wheels(robot, khepera_sim):
    with pytest.raises(KeyboardInterrupt), robot.control_loop():
        robot.set_speed(10, 10)
        raise KeyboardInterrupt
    khepera_sim.wait(0.5)
    assert robot.speeds() == (0, 0)
