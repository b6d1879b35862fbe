import pytest

from khepera import Khepera
from khepera.calibration.procedure import CalibrationError, Scene, calibrate
from khepera.clock import VirtualClock
from sim.arena import Arena
from sim.body import Body
from sim.emulator import Emulator, VirtualLink
from sim.operator import SimulatedOperator, calibrated
from sim.world import World


@pytest.mark.parametrize("model", ["khepera1", "khepera2"])
@pytest.mark.parametrize("seed", [1, 2])
def test_calibration_finds_a_drawn_robots_constants(model, seed):
    body = Body.drawn(model, seed)
    found = calibrated(body)
    assert found.model == model
    assert found.offsets == pytest.approx(body.offsets, abs=2.5)
    assert found.gains == pytest.approx(body.gains, rel=0.15)
    assert found.mm_per_pulse == pytest.approx(body.mm_per_pulse, rel=0.01)
    assert found.wheel_base_mm == pytest.approx(body.wheel_base_mm, rel=0.015)
    assert found.jaw_mm_per_count == pytest.approx(body.jaw_mm_per_count, rel=0.01)
    assert found.stick_diameter_mm == pytest.approx(15, abs=1.5)
    assert found.arm_lowered == body.arm_floor
    assert body.lift_clearing_sensors < found.arm_lowered - found.arm_carrying < body.lift_hiding_camera


class Forgetful(SimulatedOperator):
    def arrange(self, scene):
        super().arrange(Scene.OPEN if scene is Scene.BALL else scene)


def test_a_missing_ball_is_named_and_the_wheels_are_left_still():
    world, clock = World(Arena(balls=1)), VirtualClock()
    with Khepera(VirtualLink(Emulator(world), clock), clock=clock) as robot:
        with pytest.raises(CalibrationError, match="no ball"):
            calibrate(robot, Forgetful(world), "a")
        assert robot.speeds() == (0, 0)


def test_an_arena_that_defeats_the_calibration_is_named_by_its_settings():
    with pytest.raises(CalibrationError, match=r"wall_brightness 0\.1, .* no dark stick"):
        calibrated(Body.nominal(), Arena(wall_brightness=0.1))
