import math

import numpy as np
import pytest

from sim.arena import Arena, Block, Light, Polygon, Start, Wall, Zone
from sim.placement import floor_of

# A T: a stem 120 mm wide from y = 0 to 380, and a bar across the top. Two shut rooms lie beside the stem.
THIN = Wall(240, 0, 240, 380), Wall(360, 0, 360, 380), Wall(0, 380, 240, 380), Wall(360, 380, 600, 380)
SOLID = Block(0, 0, 240, 380), Block(600, 380, 360, 0)


def maze(**parts):
    return Arena(600, 500, **{"balls": 0, "stick": None} | parts)


def layouts(arena, count=100, **options):
    random = np.random.default_rng(1)
    return [floor_of(arena).layout(random, **options) for _ in range(count)]


def in_the_t(x_mm, y_mm, radius_mm):
    clear = all(wall.gap_mm(x_mm, y_mm) >= radius_mm for wall in maze(blocks=SOLID).all_walls)
    return clear and (240 < x_mm < 360 or y_mm > 380)


@pytest.mark.parametrize(
    "parts",
    [
        {"blocks": SOLID},
        {"polygons": [block.polygon for block in SOLID]},
        {"walls": THIN, "lights": [Light(40, 440)]},
        {"walls": THIN, "starts": [Start(300, 60, spread_mm=400)]},
    ],
)
def test_robot_and_balls_are_put_only_in_the_maze(parts):
    drawn = layouts(maze(balls=3, **parts), 30)
    assert all(in_the_t(*robot[:2], 35) for robot, _ in drawn)
    assert all(in_the_t(*ball, 17.5) for _, balls in drawn for ball in balls)
    assert {y_mm > 380 for _, balls in drawn for _, y_mm in balls} == {False, True}


def test_no_ball_is_put_in_a_pocket_too_narrow_for_the_robot():
    arena = maze(balls=8, walls=[Wall(60, 0, 60, 300)])
    assert not [(x, y) for _, balls in layouts(arena) for x, y in balls if x < 60 and y < 260]


def test_nothing_overlaps_and_a_band_keeps_the_balls_near_the_walls():
    for robot, balls in layouts(Arena(balls=12), 30, band_mm=50, reach_mm=75):
        tips = complex(*robot[:2]) + 75 * 1j ** (robot[2] / 90)
        assert 0 < tips.real < 500 and 0 < tips.imag < 500
        assert all(17.5 <= min(x, y, 500 - x, 500 - y) <= 67.5 for x, y in balls)
        assert min(math.dist(a, b) for a in balls for b in balls if a != b) >= 35
        assert min(math.dist(robot[:2], ball) for ball in balls) >= 52.5


def test_each_start_is_used_as_it_is_written():
    starts = Start(300, 61.5, 90), Start(zone="left", heading_deg=0, spread_deg=10)
    arena = maze(blocks=SOLID, zones=[Zone("left", 0, 380, 150, 500)], starts=starts)
    poses = [robot for robot, _ in layouts(arena)]
    others = [pose for pose in poses if pose != (300, 61.5, 90)]
    assert 30 < len(others) < 70
    assert all(x < 152 and y > 415 and abs(heading) <= 10 for x, y, heading in others)


def test_nothing_is_put_in_a_zone_that_is_kept_clear():
    arena = Arena(zones=[Zone("home", 500, 500, 250, 0, keep_clear=True)])
    assert max(place[0] for robot, balls in layouts(arena) for place in (robot, *balls)) < 250


def test_a_floor_in_several_parts_needs_a_start_before_trials_are_run_on_it():
    floor_of(maze(blocks=SOLID)).check_starts()
    with pytest.raises(ValueError, match=r"cannot get from .* give the arena `starts`"):
        floor_of(maze(walls=THIN)).check_starts()


def test_a_concave_polygon_holds_only_its_inside():
    ell = Polygon([(0, 0), (200, 0), (200, 100), (100, 100), (100, 200), (0, 200)])
    assert [ell.holds(*at) for at in [(50, 150), (150, 50), (150, 150), (250, 50)]] == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"blocks": SOLID, "starts": [Start(100, 100)]}, "does not fit at start 1"),
        ({"starts": [Start(300, 300), Start(-50, 300)]}, "does not fit at start 2"),
        ({"starts": [Start(zone="stem")]}, "no zone 'stem': it has none"),
        ({"zones": [Zone("a", 0, 0, 9, 9)] * 2}, "two zones are named 'a'"),
        ({"zones": [Zone("a", 0, 0, 0, 9)]}, "the zone 'a' has no area"),
        ({"blocks": [Block(0, 0, 700, 9)]}, "block 1 reaches outside"),
        ({"polygons": [Polygon([(0, 0), (50, 50), (99, 99)])]}, "polygon 1 has no area"),
        ({"blocks": SOLID, "stick": Arena().stick}, "the stick is inside a block"),
    ],
)
def test_an_arena_that_cannot_be_used_is_refused_with_the_cause(parts, cause):
    with pytest.raises(ValueError, match=cause):
        maze(**parts)
