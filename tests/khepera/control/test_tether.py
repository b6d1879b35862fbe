import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from khepera.control import tether
from khepera.control.tether import MAX_DOUBT_DEG, Tether


def wall_ahead():
    return np.array([100.0, 100, 20, 20, 100, 100, 100, 100])


def roam(veer_deg, walls, post, legs=400):
    """Legs of 300 mm that truly end square to a wall. Each puts the wheels' heading out by `veer_deg`."""
    count, random, true_deg, wheels_deg = Tether(), np.random.default_rng(0), 0.0, 0.0
    for _ in range(legs):
        turn_deg = 90.0 * random.integers(-2, 3)
        true_deg, wheels_deg = true_deg + turn_deg, wheels_deg + turn_deg + veer_deg
        tether.wear(count, 300, abs(veer_deg))
        if walls:
            tether.sight_wall(count, wall_ahead(), 50, wheels_deg + random.normal(0, 5))
        if post:
            tether.sight_post(count, wheels_deg - true_deg % 360 + 225 + random.normal(0, 20))
    return count, tether.twist_deg(count, wheels_deg) - true_deg


@pytest.mark.parametrize(("walls", "post"), [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize("veer_deg", [-3, 3])
def test_landmarks_hold_a_count_that_the_wheels_alone_would_lose_by_three_turns(veer_deg, walls, post):
    count, error_deg = roam(veer_deg, walls, post)
    assert abs(error_deg) < 90 and tether.doubt_deg(count) < MAX_DOUBT_DEG


def test_with_no_landmark_the_doubt_covers_the_error():
    count, error_deg = roam(3, walls=False, post=False)
    assert error_deg == pytest.approx(1200) and tether.doubt_deg(count) == pytest.approx(1200)


@pytest.mark.parametrize("suspect", [False, True])
def test_two_suspected_slips_that_the_post_confirms_put_the_count_in_doubt(suspect):
    count, _ = roam(0, walls=True, post=True)
    for in_doubt in False, suspect:
        count.suspect = suspect
        tether.wear(count, 300, 0)
        expected_deg = count.post.direction_deg + count.post.drift_deg + count.walls.drift_deg
        tether.sight_post(count, expected_deg + 170)
        assert (tether.doubt_deg(count) > MAX_DOUBT_DEG) == in_doubt


def test_round_walls_are_no_landmark():
    count, random = Tether(), np.random.default_rng(0)
    for _ in range(400):
        tether.wear(count, 300, 3)
        tether.sight_wall(count, wall_ahead(), 50, random.uniform(0, 360))
    assert tether.doubt_deg(count) > MAX_DOUBT_DEG


@given(st.floats(-1e4, 1e4), st.floats(-1e3, 1e3))
def test_an_operator_sets_the_count_and_ends_the_doubt(heading_deg, true_deg):
    count, _ = roam(3, walls=False, post=False, legs=10)
    tether.set_twist(count, heading_deg, true_deg)
    assert (tether.twist_deg(count, heading_deg), tether.doubt_deg(count)) == pytest.approx(
        (true_deg, 0), abs=1e-6
    )
