import itertools
import math
import random
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sim.arena import Arena, Obstacle, Stick, Wall
from sim.body import Body
from sim.world import World, robot_gap

SURE = replace(Body.nominal(), slip=0)
RADIUS = SURE.infrared.radius_mm
# An inner wall divides it, so that passing through would show.
DIVIDED = Arena(
    400, 400, 10, stick=None, walls=(Wall(250, 0, 250, 400),), obstacles=(Obstacle(100, 300, 40),)
)


def wait(world, seconds):
    world.advance(world.state.time_ns + round(seconds * 1e9))
    return world.truth()


def alone(x=250, y=250, heading=0, body=SURE, balls=0):
    world = World(Arena(balls=balls), body)
    world.place_robot(x, y, heading)
    return world


speeds = st.integers(-127, 127) | st.integers(-15, 15)
orders = st.tuples(speeds, speeds, st.sampled_from([180, 220, 249, 255]), st.booleans(), st.integers(1, 40))


def flailing(seed):
    draw = random.Random(seed)

    def speed():
        return draw.randint(-127, 127) if draw.random() < 0.5 else draw.randint(-15, 15)

    return [
        (speed(), speed(), draw.choice([180, 220, 249, 255]), draw.random() < 0.5, draw.randint(1, 40))
        for _ in range(20)
    ]


@pytest.mark.slow
@given(
    st.integers(0, 10**6),
    st.sampled_from(["khepera1", "khepera2"]),
    st.lists(orders, min_size=8, max_size=20),
)
@example(95, "khepera2", flailing(95))  # opening jaws back the robot into a wall, and then stall
@example(184, "khepera1", flailing(184))  # a wedged robot has pushed a ball to where it stood
@example(104, "khepera1", flailing(104))  # or has had its arm lifted against one
def test_nothing_tunnels_overlaps_or_becomes_nan_at_any_legal_speed(seed, model, script):
    world = World(DIVIDED, Body.drawn(model, seed), seed)
    start = world.truth()
    for left, right, arm, closed, steps in script:
        world.set_speed(left, right)
        world.set_arm(arm)
        world.set_jaws(closed)
        for _ in range(steps):
            now = wait(world, 0.02)
            assert robot_gap(world.record) >= -1e-6
            floor = [ball for index, ball in enumerate(now.balls) if index != now.held]
            for (x, y), (x0, _) in zip(
                [(now.x_mm, now.y_mm), *now.balls], [(start.x_mm, 0), *start.balls], strict=True
            ):
                assert 0 < x < 400 and 0 < y < 400 and (x < 250) == (x0 < 250)
            assert all(math.dist(*pair) >= 35 - 1e-6 for pair in itertools.combinations(floor, 2))
            assert all(
                math.dist(ball, (now.x_mm, now.y_mm)) >= 17.49 + world.body.infrared.radius_mm
                for ball in floor
            )
            assert all(wall.gap_mm(*ball) >= 17.49 for wall in DIVIDED.all_walls for ball in floor)


@given(st.integers(0, 10**6), st.lists(st.floats(-1500, 1500), min_size=20, max_size=20))
def test_rolling_balls_never_gain_energy_and_come_to_rest(seed, velocities):
    world = World(DIVIDED, seed=seed)
    discs = world.record["discs"][0][:10]
    discs["vx"], discs["vy"] = velocities[:10], velocities[10:]
    world.state.rolling = 2200
    energies = []
    for _ in range(100):
        energies.append((discs["vx"] ** 2 + discs["vy"] ** 2).sum())
        wait(world, 0.01)
    assert all(later <= earlier * (1 + 1e-12) for earlier, later in itertools.pairwise(energies))
    wait(world, 40)
    assert not discs["vx"].any() and not discs["vy"].any()


def test_a_turn_on_the_spot_takes_the_pulses_that_the_wheel_base_gives():
    world, pulses = alone(), round(math.pi * 53 / 0.08)
    world.move_to(-pulses, pulses)
    assert wait(world, 4).heading_deg == pytest.approx(360, abs=0.5)
    assert world.status()[0] == 1


def test_a_position_move_keeps_to_the_default_profile():
    world = alone(50)
    world.move_to(4000, 4000)  # 320 mm at 200 mm/s² and up to 160 mm/s: 2.8 s
    assert wait(world, 0.4).left_mm_s == pytest.approx(80, abs=10)
    assert wait(world, 1).left_mm_s == pytest.approx(160, abs=2)
    assert wait(world, 1.2).x_mm < 369
    assert wait(world, 0.8).x_mm == pytest.approx(370, abs=0.2)


@pytest.mark.parametrize(("motor_force_n", "speeds"), [(1.2, (10, 10)), (0.3, (0, 0))])
def test_blocked_wheels_spin_unless_the_motors_are_weaker_than_the_tyres(motor_force_n, speeds):
    world = alone(440, body=replace(SURE, motor_force_n=motor_force_n, turrets=False))
    world.set_speed(10, 10)
    assert wait(world, 2).x_mm == pytest.approx(500 - RADIUS, abs=0.1)
    assert world.speeds() == speeds


def test_the_lowered_fingers_square_the_robot_up_to_a_wall():
    world = alone(400, heading=12)
    world.set_arm(249)
    wait(world, 1)
    world.set_speed(8, 8)
    assert wait(world, 2).heading_deg == pytest.approx(0, abs=1)


def test_the_arm_stalls_on_a_ball_that_is_right_beneath_a_finger():
    world = alone(balls=1)
    world.place_ball(0, 250 + 58, 250 + 29.5)
    world.set_arm(249)
    assert wait(world, 2).arm < 235


def test_the_crossbar_shoots_away_a_ball_that_is_too_near():
    world = alone(balls=1, body=replace(Body.nominal("khepera1"), slip=0))
    world.place_ball(0, 250 + 48, 250)
    world.set_arm(249)
    assert wait(world, 2).balls[0][0] > 250 + 68 + 17.5


@pytest.mark.parametrize(
    ("arena", "cause"),
    [
        ({"width_mm": 50}, "width_mm is 50"),
        ({"height_mm": math.nan}, "height_mm is nan"),
        ({"balls": 1000}, "balls is 1000"),
        ({"stick": Stick(900, 100)}, "the stick is outside"),
        ({"stick": Stick(20, 200)}, "the stick is 20 mm from a wall"),
        ({"obstacles": (Obstacle(130, 130),)}, "the stick overlaps obstacle 1"),
        ({"obstacles": (Obstacle(490, 250),)}, "obstacle 1 overlaps a wall"),
        ({"walls": (Wall(0, 0, 600, 0),)}, "wall 1 reaches outside"),
        ({"width_mm": 200, "height_mm": 200, "balls": 20}, "too crowded"),
        ({"walls": (Wall(300, 0, 300, 500),)}, "shut off from the stick"),
        ({"stick": Stick(45, 45), "walls": (Wall(90, 0, 90, 90), Wall(0, 90, 90, 90))}, "stick is walled in"),
    ],
)
def test_an_impossible_arena_is_refused_with_its_cause(arena, cause):
    with pytest.raises(ValueError, match=cause):
        Arena(**arena)
