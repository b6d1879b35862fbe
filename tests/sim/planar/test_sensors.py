import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from khepera.control.vision import find_post
from khepera.models import MODELS
from sim.arena import Arena, Light, Obstacle, Stick, Wall
from sim.body import Body
from sim.world import World

BARE = replace(Body.nominal(), turrets=False)
FIT = Path(__file__).parents[3] / "benchmarks" / "proximity_fit.py"


def mean_readings(world, count=30):
    readings = []
    for _ in range(count):
        world.advance(world.state.time_ns + 20_000_000)
        readings.append(world.proximity())
    return np.mean(readings, axis=0)


def at_wall(model, gap_mm, heading_deg=0, body=None, **arena):
    world = World(Arena(balls=0, **arena), replace(body or Body.nominal(model), turrets=False))
    world.place_robot(500 - MODELS[model].radius_mm - gap_mm, 250, heading_deg)
    return world


def looking(distance_mm, aside_mm=0, **arena):
    """The camera is 12 mm ahead of the centre."""
    world = World(Arena(1500, 500, **{"balls": 0, "stick": Stick(120, 250), **arena}), BARE)
    world.place_robot(132 + distance_mm, 250 + aside_mm, 180)
    return world


def dark(image):
    return np.flatnonzero(np.array(image) < 150)


def test_the_simulated_khepera_i_follows_the_real_one_three_times_better_than_a_straight_line(outside_data):
    fit, data = runpy.run_path(FIT), pd.read_csv(outside_data / "ir" / "khepera1-wall.csv")
    (error, line_error), fitted, _ = fit["fit_khepera1"](data)
    assert line_error > 3 * error
    # The same must hold of the simulator itself, with the constants that it ships.
    quiet = replace(MODELS["khepera1"], noise=0, relative_noise=0)
    world = at_wall(
        "khepera1", 5, body=replace(Body.nominal("khepera1"), infrared=quiet, gains=tuple(fitted[:8]))
    )
    left_out, readings = data[data.gap_mm % 4 != 1], []
    for gap_mm, turn_deg in zip(left_out.gap_mm, left_out.turn_deg, strict=True):
        world.place_robot(500 - 27.5 - gap_mm, 250, turn_deg + fitted[8])
        readings.append(world.proximity())
    assert line_error > 3 * np.sqrt(np.mean((readings - left_out[fit["SENSORS"]].to_numpy()) ** 2))


def test_the_khepera_ii_has_the_constants_that_its_data_give(outside_data):
    _, fitted = runpy.run_path(FIT)["fit_khepera2"](pd.read_csv(outside_data / "ir" / "khepera2-wall.csv"))
    assert MODELS["khepera2"].strength == pytest.approx(fitted[16] * 1e5, rel=0.01)


@pytest.mark.parametrize(("gap_mm", "low", "high"), [(11, 1023, 1023), (25, 131, 778), (43, 0, 10)])
def test_a_khepera_i_reads_within_evorobots_published_range(gap_mm, low, high):
    assert low <= mean_readings(at_wall("khepera1", gap_mm))[2] <= high


def test_a_khepera_ii_reads_in_fours_up_to_1020():
    readings = np.array([at_wall("khepera2", gap_mm).proximity() for gap_mm in (1, 15, 40)])
    assert not (readings % 4).any() and readings.max() == 1020


@pytest.mark.parametrize("model", MODELS)
def test_a_ball_the_stick_and_a_dark_wall_return_less_than_a_light_wall(model):
    gap_mm, radius_mm = 17, MODELS[model].radius_mm
    world = World(Arena(balls=1), replace(Body.nominal(model), turrets=False))
    world.place_robot(120 + 7.5 + gap_mm + radius_mm, 120, 180)
    world.place_ball(0, 400, 400)
    stick = mean_readings(world)[2:4].mean()
    world.place_robot(400 - 17.5 - gap_mm - radius_mm, 400)
    ball = mean_readings(world)[2:4].mean()
    light, dim = (mean_readings(at_wall(model, gap_mm, wall_brightness=b))[2:4].mean() for b in (1, 0))
    assert MODELS[model].offset + 20 < ball < 0.7 * light and stick < ball and dim < 0.7 * light


def test_a_lamp_lowers_the_ambient_reading_on_its_side():
    world = World(Arena(balls=0, lights=(Light(250, 350),)))
    world.place_robot(250, 250)
    left, right = world.ambient()[0], world.ambient()[5]
    assert left < 150 and 450 <= right <= 500


@pytest.mark.parametrize("distance_mm", [60, 150, 400])
def test_the_stick_is_as_wide_as_36_degrees_over_64_pixels_make_it(distance_mm):
    pixels = np.degrees(2 * np.arctan(7.5 / distance_mm)) * 64 / 36
    assert len(dark(looking(distance_mm).image())) == pytest.approx(pixels, abs=1.5)


def test_the_stick_is_blurred_beyond_the_range_of_focus():
    assert min(looking(1200).image()) > min(looking(400).image()) + 50


def test_the_camera_sees_nothing_under_50_mm_nor_through_a_wall():
    assert len(dark(looking(200, stick=Stick(120, 250, height_mm=45)).image())) == 0
    assert len(dark(looking(200, walls=(Wall(220, 200, 220, 300),)).image())) == 0
    assert len(dark(looking(200, obstacles=(Obstacle(220, 250, 40),)).image())) == 0


def test_the_iris_evens_out_the_light_and_the_edges_are_darker():
    light, dim = (looking(200, stick=None, wall_brightness=b) for b in (1, 0.5))
    assert np.mean(dim.image()) > 0.8 * np.mean(light.image()) and dim.light_level() > light.light_level()
    assert np.mean(light.image()[:4]) < np.mean(light.image()[30:34]) - 20


def test_the_room_beyond_low_walls_is_dark_in_places_but_is_no_stick():
    contrasts, darkest = [], 255
    for seed in range(10):
        world = World(Arena(balls=0, stick=None, wall_height_mm=35), BARE, seed)
        for heading in range(0, 360, 10):
            world.place_robot(250, 250, heading)
            darkest = min(darkest, *world.image())
            post = find_post(np.array(world.image()))
            contrasts.append(post.contrast * (post.sharpness > 0.7))  # as calibration asks of a stick
    assert darkest < 100 and np.mean(np.array(contrasts) > 0.42) < 0.01


@pytest.mark.parametrize(("distance_mm", "aside_mm"), [(90, 0), (150, 30), (300, -60)])
def test_find_post_gives_the_sticks_bearing_and_distance(distance_mm, aside_mm):
    post = find_post(np.array(looking(distance_mm, aside_mm).image()))
    assert post.contrast > 0.7
    assert post.slope == pytest.approx(aside_mm / distance_mm, abs=0.012)
    assert post.shade / post.contrast == pytest.approx(15 / distance_mm, abs=0.021)  # one sample


@pytest.mark.parametrize(("lamp_height_mm", "lit"), [(150, False), (330, False), (380, True)])
def test_a_wall_shades_the_robot_from_a_lamp_that_cannot_shine_over_it(lamp_height_mm, lit):
    """The wall is 100 mm high and a quarter of the way to the lamp, so the light clears it from 357 mm up."""
    lamp = Light(332, 250, height_mm=lamp_height_mm)
    world = World(Arena(balls=0, stick=None, walls=(Wall(182, 100, 182, 400),), lights=(lamp,)))
    world.place_robot(100, 250, 0)
    assert (world.ambient()[2] < 300) == lit
