"""The fixture as its users meet it: the driver, the emulator and the physics together."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import ImageColor

from sim import drawing
from sim.arena import Arena, Light, Obstacle
from sim.bench import Bench
from sim.body import Body

pytestmark = pytest.mark.khepera_sim(arena=Arena(balls=1), seed=3)


def test_what_the_driver_does_shows_in_the_truth(khepera_sim):
    khepera_sim.place_ball(0, 400, 400)
    khepera_sim.place_robot(200, 250, 0)
    khepera_sim.connect().set_speed(10, 10)
    khepera_sim.wait(2)
    assert khepera_sim.truth().x_mm == pytest.approx(200 + 2 * 80, abs=8)


def test_what_is_placed_shows_in_the_readings(khepera_sim):
    robot = khepera_sim.connect()
    khepera_sim.place_robot(250, 250, 90)
    khepera_sim.place_ball(0, 250, 305)
    khepera_sim.wait(0.05)
    readings = robot.proximity()
    assert min(readings[2:4]) > 2 * max(readings[6:])


def test_a_position_move_follows_its_speed_profile(khepera_sim):
    khepera_sim.place_ball(0, 400, 400)
    khepera_sim.place_robot(100, 250, 0)
    # 2000 pulses at up to 1000 a second, gaining 1250 a second each second: 0.8 s up, 1.2 s on, 0.8 s down.
    khepera_sim.emulator.write(b"J,10,32,10,32\nC,2000,2000\n", 0)
    for seconds, pulses in [(0.8, 400), (0.6, 1000), (0.6, 1600), (1.5, 2000)]:
        khepera_sim.wait(seconds)
        with khepera_sim.world() as world:
            assert world.counters() == pytest.approx((pulses, pulses), abs=40 if pulses < 2000 else 1)


def test_the_image_changes_only_once_a_scan_period(khepera_sim):
    camera = khepera_sim.connect().camera
    camera.set_scan_period(1000)
    assert 3 <= len({camera.image() for _ in range(40)}) <= 4  # they take 3 s


def test_the_driver_sees_an_inflicted_reboot(khepera_sim):
    robot = khepera_sim.connect()
    khepera_sim.inflict("reboot")
    robot.proximity()
    assert robot.reboots == 1


@pytest.mark.khepera_sim(body=Body.nominal("khepera1"), camera=False, seed=4)
def test_a_tests_own_mark_adds_to_the_modules_and_wins(khepera_sim):
    robot = khepera_sim.connect()
    assert (robot.has_gripper, robot.has_camera) == (True, False)
    assert khepera_sim.truth().balls == Bench(Arena(balls=1), Body.nominal("khepera1"), 4).truth().balls


def test_a_robot_has_one_line(khepera_sim):
    khepera_sim.connect()
    with pytest.raises(ValueError, match="before connect"):
        khepera_sim.serve()


def test_a_served_world_that_is_held_still_can_be_asked_for_its_truth(khepera_sim):
    khepera_sim.serve(speed=100)
    with khepera_sim.world() as world:
        before = world.truth()
        khepera_sim.wait(0.1)
        assert khepera_sim.truth() == before


@pytest.mark.parametrize("name", ["arena", "body", "faults"])
def test_a_setting_of_the_wrong_kind_is_named(name):
    with pytest.raises(TypeError, match=f"{name} should be a sim.{name}.{name.title()}, not 'text'"):
        Bench(**{name: "text"})


@pytest.mark.khepera_sim(9600)
def test_a_mark_without_names_is_refused_rather_than_ignored(request):
    with pytest.raises(TypeError, match="by name"):
        request.getfixturevalue("khepera_sim")


def test_the_plugin_costs_other_test_suites_no_heavy_import_and_hides_no_module_of_theirs():
    code = "import sys, khepera_lab.pytest_plugin; print(*{'numba', 'pandas', 'sim'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.khepera_sim(arena=Arena(width_mm=1000, height_mm=500, balls=1))
def test_the_drawing_has_things_where_they_are_with_y_upwards(khepera_sim):
    khepera_sim.place_robot(700, 100, 0)
    khepera_sim.place_ball(0, 250, 400)
    with khepera_sim.world() as world:
        before = world.record.tobytes()
        picture = drawing.draw(world)
        assert world.record.tobytes() == before
    assert (picture.shape, picture.dtype) == ((206, 400, 3), np.uint8)
    for colour, column, row in [(drawing.BALL, 103, 45), (drawing.ROBOT, 277, 161)]:
        rows, columns = np.nonzero((picture == ImageColor.getrgb(colour)).all(axis=2))
        assert (columns.mean(), rows.mean()) == pytest.approx((column, row), abs=2)


@pytest.mark.khepera_sim(arena=Arena(balls=0, obstacles=(Obstacle(300, 300),), lights=(Light(300, 300),)))
def test_a_lamp_above_an_obstacle_is_drawn(khepera_sim):
    with khepera_sim.world() as world:
        assert (drawing.draw(world) == ImageColor.getrgb(drawing.LAMP)).all(axis=2).any()


@pytest.mark.parametrize("pose", [(475, 100, 0), (250, 250, float("nan"))])
def test_a_place_that_is_refused_leaves_the_scene_as_it_was(khepera_sim, pose):
    khepera_sim.place_robot(300, 300, 0)
    khepera_sim.place_ball(0, 470, 100)
    before = khepera_sim.truth()
    with pytest.raises(ValueError, match="the robot"):
        khepera_sim.place_robot(*pose)
    assert khepera_sim.truth() == before
