"""The rigid-body engine against closed forms, and against what another model of the same geometry showed."""

import math
from dataclasses import replace

import numpy as np
import pytest

from sim.arena import Arena, Block, Obstacle, Wall
from sim.body import Body
from sim.rigid import RigidWorld
from sim.rigid.model import BALLS

G = 9.81


def make(balls=1, seed=0, **changes):
    world = RigidWorld(Arena(balls=balls), replace(Body.nominal("khepera1"), **changes), seed)
    world.place_robot(300, 120, 180)
    return world


def run(world, seconds):
    world.advance(round((world.truth().time_s + seconds) * 1e9))
    return world.truth()


def grasp(world, gap_mm=12, arm=249):
    world.place_ball(0, 300 - 27.5 - gap_mm - 17.5, 120)
    world.set_arm(arm)
    run(world, 0.8)
    world.set_jaws(True)
    return run(world, 0.6)


def pull(world, body, newtons):
    """A steady force at the centre of a body, given by its index."""
    world.data.xfrc_applied[body, :3] = newtons


def test_a_carried_ball_creeps_less_than_half_a_millimetre_a_minute():
    world = make()
    grasp(world)
    world.set_arm(200)
    run(world, 1)
    before = world.data.qpos[BALLS : BALLS + 3].copy()
    assert run(world, 30).held == 0
    assert math.dist(before, world.data.qpos[BALLS : BALLS + 3]) < 0.25e-3


@pytest.mark.parametrize("force_n", [0.3, 1, 3])
@pytest.mark.parametrize(("share", "held"), [(0.9, 0), (1.1, -1)])
def test_a_ball_slips_at_the_coulomb_force(force_n, share, held):
    world = make(finger_force_n=force_n, arm_floor_deg=-4, mass_g=1000, motor_force_n=5)
    grasp(world)
    pull(world, -1, (-share * 2 * 0.6 * force_n, 0, 0.003 * G))
    assert run(world, 0.5).held == held


@pytest.mark.parametrize("force_n", [0.3, 1, 3])
@pytest.mark.parametrize("speed_m_s", [0.1, 0.36])
def test_a_ball_that_slides_fast_still_meets_the_coulomb_force(force_n, speed_m_s, monkeypatch):
    mass = 2 * (2 * 0.6 * force_n) * 0.006 / speed_m_s**2  # which that force stops in 6 mm
    world = make(
        finger_force_n=force_n, ball_mass_g=mass * 1e3, arm_floor_deg=-4, mass_g=5e3, motor_force_n=50
    )
    world.scene.model.opt.gravity = 0  # or the floor would rub too
    start = grasp(world)
    world.data.qvel[BALLS] = -speed_m_s
    monkeypatch.setattr(world, "_steps", lambda *_: max(5, round(speed_m_s * 40)))  # those of such a blow
    assert start.balls[0][0] - run(world, 0.3).balls[0][0] == pytest.approx(6, rel=0.1)


@pytest.mark.parametrize(("share", "dragged"), [(0.95, False), (1.05, True)])
@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 1, 0)], ids=["backwards", "sideways"])
def test_the_tyres_hold_the_coulomb_force(share, dragged, direction):
    world = make(balls=0, tyre_friction=0.7)
    pull(world, 1, np.multiply(direction, share * 0.7 * 0.135 * G))
    truth = run(world, 0.3)
    assert (math.dist((truth.x_mm, truth.y_mm), (300, 120)) > 1) == dragged


@pytest.mark.parametrize(("motor_force_n", "speed"), [(1.2, 10), (0.5, 0)])
def test_blocked_wheels_spin_unless_the_motor_is_weaker_than_the_tyre(motor_force_n, speed):
    world = make(balls=0, motor_force_n=motor_force_n)
    world.set_arm(140)
    world.place_robot(400, 250)
    world.set_speed(10, 10)
    run(world, 1.5)
    assert world.speeds() == (speed, speed)


@pytest.mark.parametrize("deceleration", [30, 200])
def test_a_rolling_ball_stops_where_its_deceleration_says(deceleration):
    world = make(ball_deceleration_mm_s2=deceleration)
    world.place_ball(0, 100, 400)
    world.data.qvel[BALLS : BALLS + 6] = 0.1, 0, 0, 0, 0.1 / 0.0175, 0
    assert run(world, 5).balls[0][0] - 100 == pytest.approx(100**2 / 2 / deceleration, rel=0.1)


@pytest.mark.parametrize(("share", "lifted"), [(0.8, True), (1.2, False)])
def test_the_arm_lifts_what_its_torque_can(share, lifted):
    world = make(ball_mass_g=share * (0.08 - 0.009) / (G * 0.067) * 1e3, finger_force_n=3)
    grasp(world)
    world.set_arm(230)
    assert (run(world, 1).arm < 235) == lifted


@pytest.mark.parametrize(("gap_mm", "held"), [(6, -1), (9, -1), (11, 0), (22, 0)])
def test_the_crossbar_shoots_away_a_ball_that_is_too_near(gap_mm, held):
    assert grasp(make(), gap_mm).held == held


@pytest.mark.parametrize(
    ("gap_mm", "arm", "speed", "force_n", "freed"),
    [
        (12, 249, 12, 0.5, 0),
        (12, 185, 30, 0.5, 1),
        (12, 185, 30, 2, 0),
        (12, 185, 45, 1, 1),
        (20, 200, 30, 1, 1),
    ],
)
def test_the_stroke_that_frees_the_ball_depends_on_the_grip(gap_mm, arm, speed, force_n, freed):
    world = make(finger_force_n=force_n)
    grasp(world, gap_mm)
    world.set_arm(arm)
    run(world, 0.7)
    world.set_speed(speed, speed)
    assert run(world, 0.2 + 140 / (8 * speed)).knocked_out == freed


@pytest.mark.parametrize("start_mm", range(230, 236))
def test_a_blow_that_is_over_between_two_steps_of_the_controller_counts(start_mm):
    world = make(finger_force_n=0.3)
    grasp(world)
    world.set_arm(180)
    run(world, 0.7)
    world.place_robot(start_mm, 122, 180)
    world.set_speed(55, 55)
    truth = run(world, 0.4)
    assert (truth.held, truth.knocked_out) == (-1, 1)


def test_a_ball_that_falls_out_long_after_it_touched_the_stick_was_not_knocked_out():
    world = make()
    grasp(world)
    for speed, seconds in (10, 1.6), (-10, 0.6):
        world.set_speed(speed, speed)
        run(world, seconds)
    pull(world, -1, (0, 0, 2))
    truth = run(world, 0.1)
    assert (truth.contacts["held ball", "stick"], truth.held, truth.knocked_out) == (1, -1, 0)


def test_an_onlookers_reading_of_the_camera_changes_nothing():
    watched, alone = make(), make()
    for _ in range(5):
        run(watched, 0.2), watched.image(), run(alone, 0.2)
    assert watched.image() == alone.image()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_wild_driving_never_upsets_the_solver_or_passes_through_a_wall(seed):
    block = Block(300, 0, 400, 120)
    arena = Arena(
        400, 400, 6, walls=[Wall(250, 400, 250, 300)], obstacles=[Obstacle(110, 280)], blocks=[block]
    )
    world = RigidWorld(arena, Body.drawn(("khepera1", "khepera2")[seed % 2], seed), seed)
    random = np.random.default_rng(seed)
    for _ in range(40):
        world.set_speed(*random.integers(-127, 128, 2).tolist())
        world.set_arm(int(random.integers(100, 256)))
        world.set_jaws(random.random() < 0.5)
        truth = run(world, 0.4)
        assert all(arena.holds(*place) for place in [(truth.x_mm, truth.y_mm), *truth.balls])
    assert not world.data.warning.number.any()
