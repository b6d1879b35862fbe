"""The contract of `sim.engine`, which every engine must meet."""

import math
from dataclasses import replace

import numpy as np
import pytest

from sim.arena import Arena, Block, Light, Obstacle, Start, Stick, Wall
from sim.body import Body
from sim.emulator.firmware import Firmware
from sim.engines import engine_named

UPRIGHT, LOWERED = 140, 249
EMPTY = Arena(balls=0, stick=None)
ONE_BALL = Arena(balls=1)


@pytest.fixture(params=["planar", "mujoco"])
def make(request):
    """Gives a Khepera I whose wheels do not slip, at (300, 120), facing the stick with its arm upright."""

    def make(arena=ONE_BALL, seed=0, **changes):
        body = replace(Body.nominal("khepera1"), slip=0, **changes)
        world = engine_named(request.param)(arena, body, seed)
        world.place_robot(300, 120, 180)
        for index in range(arena.balls):
            world.place_ball(index, 470, 470 - 40 * index)
        move_arm(world, UPRIGHT)
        return world

    return make


def run(world, seconds):
    world.advance(round((world.truth().time_s + seconds) * 1e9))
    return world.truth()


def drive(world, left, right, seconds):
    world.set_speed(left, right)
    return run(world, seconds)


def move_arm(world, value):
    world.set_arm(value)
    return run(world, 1.4)


def grasp(world):
    world.place_ball(0, world.truth().x_mm - 60, world.truth().y_mm)
    move_arm(world, LOWERED)
    world.set_jaws(True)
    return run(world, 0.8)


def test_a_unit_of_speed_is_8_mm_a_second(make):
    world = make(EMPTY)
    truth = drive(world, 10, 10, 2)
    assert (truth.x_mm, truth.y_mm) == pytest.approx((300 - 80 * (2 - 0.04), 120), abs=1)
    assert world.speeds() == (10, 10)
    assert world.counters() == pytest.approx([(300 - truth.x_mm) / 0.08] * 2, abs=2)


def test_a_position_move_arrives_and_the_heading_counts_whole_turns(make):
    world, pulses = make(EMPTY), round(2 * math.pi * 53 / 0.08)
    world.move_to(-pulses, pulses)
    assert run(world, 5).heading_deg == pytest.approx(180 + 720, abs=1)
    assert (world.counters(), world.status()) == ((-pulses, pulses), (1, 1, 0) * 2)


def test_mismatched_wheels_curve_while_the_counters_agree(make):
    world = make(EMPTY, wheel_mismatch=0.01)
    truth = drive(world, 10, 10, 2.04)
    assert truth.heading_deg - 180 == pytest.approx(math.degrees(0.02 * 160 / 53), rel=0.03)
    assert world.counters()[0] == pytest.approx(world.counters()[1], abs=1)


def test_a_reboot_stops_the_wheels_and_the_arm_and_zeroes_the_counters(make):
    world = make(EMPTY)
    world.set_arm(LOWERED)
    before = drive(world, 10, 10, 0.3)
    world.reboot()
    after = run(world, 1)
    assert (after.x_mm, after.arm) == pytest.approx((before.x_mm, before.arm), abs=1.5)
    assert world.counters() == pytest.approx((0, 0), abs=15)


def test_a_seed_repeats_however_time_is_divided_and_after_a_restart(make):
    whole, parts = make(), make()
    for world, steps in (whole, 1), (parts, 77):
        world.restart(5, time_ns=10**9)
        world.set_speed(20, 17)
        world.set_arm(LOWERED)
        for step in range(1, steps + 1):
            world.advance(10**9 + step * 2 * 10**9 // steps)
    assert (whole.truth(), whole.proximity(), whole.image()) == (
        parts.truth(),
        parts.proximity(),
        parts.image(),
    )
    assert whole.truth().time_s == 2
    whole.restart(6)
    assert whole.truth().balls != parts.truth().balls


@pytest.mark.parametrize(
    ("arena", "thing", "stop_mm"),
    [
        (EMPTY, "wall", 27.5),
        (Arena(balls=0), "stick", 155),
        (replace(EMPTY, obstacles=[Obstacle(120, 120)]), "obstacle", 172.5),
        (replace(EMPTY, blocks=[Block(0, 0, 150, 200)]), "wall", 177.5),
    ],
)
def test_a_fixed_thing_stops_the_robot_and_is_one_contact_while_the_wheels_spin(make, arena, thing, stop_mm):
    world = make(arena)
    assert drive(world, 15, 15, 2.5).x_mm == pytest.approx(stop_mm, abs=1.5)
    assert min(world.speeds()) > 0 and min(world.proximity()[2:4]) > 500
    assert world.truth().contacts == {("body", thing): 1}
    drive(world, -10, -10, 0.5)
    assert drive(world, 10, 10, 0.8).contacts["body", thing] == 2


def test_a_pushed_ball_rolls_and_comes_to_rest(make):
    world = make(Arena(balls=1, stick=None))
    world.place_ball(0, 240, 120)
    drive(world, 10, 10, 0.4)
    stopped, rested = drive(world, 0, 0, 0.2), run(world, 4)
    assert rested.balls[0][0] < stopped.balls[0][0] - 10
    assert run(world, 2).balls[0] == pytest.approx(rested.balls[0], abs=0.01)
    assert rested.contacts == {("body", "ball"): 1}


def test_a_gripped_ball_is_sensed_carried_and_let_go(make):
    world = make()
    assert (world.presence(), grasp(world).held, world.presence()) == (0, 0, 255)
    assert world.jaws() * 0.27 == pytest.approx(35, abs=1)
    move_arm(world, UPRIGHT)
    world.place_robot(300, 300, 90)
    assert move_arm(world, LOWERED).balls[0] == pytest.approx((300, 360), abs=2)
    world.set_jaws(False)
    assert (run(world, 1).held, world.truth().knocked_out) == (-1, 0)


def test_empty_jaws_shut_and_conduct(make):
    world = make()
    world.set_jaws(True)
    assert (world.resistivity(), run(world, 1).held, world.jaws(), world.resistivity()) == (0, -1, 0, 255)


@pytest.mark.parametrize(
    ("y_mm", "arm", "speed", "held", "knocked_out"),
    [(120, 185, 45, -1, 1), (300, 185, 45, -1, 0), (120, LOWERED, 12, 0, 0)],
    ids=["a raised blow on the stick", "the same on another post", "a head-on push"],
)
def test_only_a_blow_on_the_stick_knocks_the_ball_out(make, y_mm, arm, speed, held, knocked_out):
    world = make(Arena(balls=1, obstacles=[Obstacle(120, 300, 15)]), finger_force_n=0.5)
    grasp(world)
    start = move_arm(world, arm)
    world.place_robot(300, y_mm, 180)
    truth = drive(world, speed, speed, 1.6)
    assert (truth.held, truth.knocked_out) == (held, knocked_out)
    assert truth.contacts["held ball", "stick" if y_mm == 120 else "obstacle"] == 1
    assert (truth.knocked_at_s > start.time_s) == bool(knocked_out)


def test_opening_the_jaws_at_the_stick_is_no_knock(make):
    world = make()
    grasp(world)
    move_arm(world, 225)
    assert drive(world, 5, 5, 3.5).contacts["held ball", "stick"]
    world.set_jaws(False)
    assert (run(world, 1).held, world.truth().knocked_out) == (-1, 0)


def test_a_half_raised_arm_sticks_out_and_meets_the_wall_first(make):
    world = make(EMPTY, arm_torque_n_mm=500)
    move_arm(world, 180)
    truth = drive(world, 15, 15, 2.5)
    assert truth.x_mm == pytest.approx(-10 + 78 * math.cos(math.radians(48.8)) + 3, abs=3)
    assert truth.contacts == {("arm", "wall"): 1}
    with pytest.raises(ValueError, match="does not fit"):
        world.place_robot(30, 250, 180)


def test_a_robot_without_turrets_has_no_arm_to_hit_or_to_see(make):
    world = make(EMPTY, turrets=False)
    move_arm(world, LOWERED)
    assert max(world.proximity()) < 20
    assert drive(world, 15, 15, 2.5).contacts == {("body", "wall"): 1}


def test_an_arm_raised_too_far_strikes_the_camera_turret(make):
    world = make(arm_strike_deg=90)
    assert not world.truth().contacts
    truth = move_arm(world, 0)
    assert world.body.arm_angle_deg(truth.arm) == pytest.approx(90, abs=1.5)
    assert truth.contacts == {("arm", "turret"): 1}


def test_the_lowered_arm_is_seen_by_the_front_sensors(make):
    world = make()
    assert max(world.proximity()) < 20
    move_arm(world, LOWERED)
    assert min(world.proximity()[2:4]) > 500 > max(world.proximity()[6:])


def dark_pixels(world):
    return np.flatnonzero(np.array(world.image()) < 130)


@pytest.mark.parametrize(("mirrored", "middle"), [(False, 14.3), (True, 48.7)])
def test_the_stick_is_where_36_degrees_over_64_pixels_put_it(make, mirrored, middle):
    world = make(image_mirrored=mirrored)
    world.place_robot(332, 155, 180)  # so it is 200 mm ahead of the lens, and 35 mm to the left
    assert dark_pixels(world).mean() == pytest.approx(middle, abs=0.7)
    assert len(dark_pixels(world)) == pytest.approx(15 / 200 / math.tan(math.radians(18)) * 32, abs=1)


def test_blur_softens_the_sticks_edges(make):
    sharp, blurred = (np.abs(np.diff(make(blur_pixels=blur).image())).max() for blur in (0, 1.5))
    assert blurred < 60 < 90 < sharp


@pytest.mark.parametrize(("arm", "hidden"), [(240, False), (226, True), (190, True), (165, False)])
def test_a_held_ball_hides_the_stick_as_it_passes_the_lens(make, arm, hidden):
    world = make()
    grasp(world)
    move_arm(world, arm)
    assert (len(dark_pixels(world)) == 0) == hidden


def test_the_image_is_stale_until_the_next_scan(make):
    world = make()
    world.set_scan_period(1000)
    world.place_robot(300, 120, 180)
    image = world.image()
    drive(world, 5, -5, 0.9)
    assert world.image() == image
    run(world, 0.2)
    assert len(dark_pixels(world)) == 0


def test_the_arm_can_be_late_misread_and_sag(make):
    world = make(arm_dead_time_s=0.25, arm_reading_offset=-4, arm_sag=3)
    assert world.arm() == UPRIGHT - 4
    world.set_arm(200)
    assert run(world, 0.24).arm == pytest.approx(UPRIGHT, abs=0.1)
    assert run(world, 0.11).arm == pytest.approx(UPRIGHT + 11, abs=1.5)
    grasp(world)
    move_arm(world, 200)
    assert world.arm() == 200 - 4 + 3


def test_the_presence_levels_and_the_readings_step_are_the_bodys(make):
    world = make(presence_empty=200, presence_full=1, reading_step=4)
    assert (world.presence(), grasp(world).held, world.presence()) == (200, 0, 1)
    assert max(world.proximity()) == 1020 and not any(reading % 4 for reading in world.proximity())


def test_matt_black_returns_less_than_white(make):
    readings = []
    for black in 1, 0.1:
        world = make(Arena(balls=0, stick=Stick(diameter_mm=30)), black_reflectance=black)
        world.place_robot(175, 120, 180)
        readings.append(world.proximity()[2])
    assert readings[0] > 500 and readings[1] < 20


def test_daylight_and_jams_come_and_go_in_a_running_world(make):
    world = make()
    world.alter(daylight=40, arm_jammed=True, jaws_jammed=True)
    world.set_jaws(True)
    truth = move_arm(world, 200)
    assert (truth.arm, truth.jaw_mm) == pytest.approx((UPRIGHT, 55), abs=0.5)
    assert np.mean(world.proximity()) == pytest.approx(42.7, abs=4)
    world.alter(arm_jammed=False, jaws_jammed=False)
    assert (run(world, 1).arm, world.jaws()) == pytest.approx((200, 0), abs=0.5)
    with pytest.raises(ValueError, match="not mass_g"):
        world.alter(mass_g=1)


@pytest.mark.parametrize(("lamp_height_mm", "lit"), [(40, False), (500, True)])
def test_a_wall_shades_the_robot_from_a_low_lamp(make, lamp_height_mm, lit):
    world = make(replace(EMPTY, walls=[Wall(220, 0, 220, 300)], lights=[Light(150, 120, 1, lamp_height_mm)]))
    assert (world.ambient()[2] < 250) == lit and world.ambient()[6] > 450


def test_scattering_keeps_to_the_start_and_the_band_and_empties_the_jaws(make):
    world = make(Arena(starts=[Start(300, 300, 90)]))
    grasp(world)
    world.scatter(band_mm=30)
    truth = world.truth()
    assert (truth.x_mm, truth.y_mm, truth.heading_deg, truth.held) == pytest.approx((300, 300, 90, -1))
    assert all(17.5 <= min(x, y, 500 - x, 500 - y) <= 47.5 for x, y in truth.balls)


def test_a_ball_in_the_way_is_moved_and_a_refused_place_changes_nothing(make):
    world = make()
    world.place_ball(0, 300, 300)
    world.place_robot(300, 300)
    before = world.truth()
    assert math.dist(before.balls[0], (300, 300)) >= 45
    for place in (120, 120), (5, 250), (-100, 250), (math.nan, 250):
        with pytest.raises(ValueError, match="does not fit"):
            world.place_robot(*place)
        with pytest.raises(ValueError, match="does not fit"):
            world.place_ball(0, *place)
    with pytest.raises(ValueError, match="no ball 1"):
        world.place_ball(1, 400, 400)
    assert world.truth() == before


def test_the_firmware_names_its_engine_model_seed_and_body(make):
    worlds = make(seed=7), make(seed=7), make(seed=7, mass_g=150)
    first, same, heavier = (Firmware(world).answer(b"emulator\n") for world in worlds)
    assert first.startswith(b"emulator,%s,khepera1,7," % worlds[0].name.encode())
    assert first == same != heavier


def test_an_unknown_or_missing_engine_is_named(monkeypatch):
    with pytest.raises(ValueError, match="no engine 'ode': choose planar or mujoco"):
        engine_named("ode")
    monkeypatch.setattr("sim.engines.find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r'pip install "\.\[mujoco\]"'):
        engine_named("mujoco")
