from dataclasses import replace

import pytest

from khepera.calibration import Calibration
from khepera.calibration.file import FORMAT, is_present
from khepera.calibration.procedure import CalibrationError, Scene, calibrate, complete
from macros import BALL_AND_STICK
from sim.arena import Arena
from sim.bench import Bench
from sim.body import Body
from sim.operator import SimulatedOperator


def measured(body, operator=SimulatedOperator, practise=None):
    with Bench(Arena(balls=1), body) as bench:
        robot = bench.connect()
        try:
            return calibrate(robot, operator(bench.emulator.world), "a", practise=practise)
        finally:
            assert bench.clock.now_ns() < 600e9
            bench.wait(0.5)
            assert robot.speeds() == (0, 0)


@pytest.mark.parametrize(
    ("model", "seed"), [pytest.param("khepera1", 34, marks=pytest.mark.slow), ("khepera2", 2)]
)
def test_it_finds_a_drawn_robots_constants(model, seed):
    body = Body.drawn(model, seed)
    found = measured(body)
    assert found.offsets == pytest.approx(body.offsets, abs=2.5)
    assert found.mm_per_pulse == pytest.approx(body.mm_per_pulse, rel=0.01)
    assert found.wheel_base_mm == pytest.approx(body.wheel_base_mm, rel=0.015)
    assert found.wheel_mismatch == pytest.approx(body.wheel_mismatch, abs=found.wheel_mismatch_doubt)
    assert found.jaw_mm_per_count == pytest.approx(body.jaw_mm_per_count, rel=0.03)
    assert found.stick_diameter_mm == pytest.approx(15, abs=2)
    assert found.arm_offset == pytest.approx(body.arm_reading_offset, abs=1.5)
    assert found.dead_time_s == pytest.approx(body.arm_dead_time_s, abs=0.08)
    assert found.mirrored == body.image_mirrored
    assert is_present(found, body.presence_full) and not is_present(found, body.presence_empty)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"jaws_jammed": True}, "jaws are jammed"),
        ({"arm_jammed": True}, "arm does not follow"),
        ({"daylight": 400}, "sunlight"),
        ({"presence_full": 0}, "light barrier does not see"),
    ],
)
def test_a_faulty_robot_is_told_the_true_cause(fault, cause):
    with pytest.raises(CalibrationError, match=cause):
        measured(replace(Body.nominal(), **fault))


@pytest.mark.slow
def test_a_ball_that_a_low_grip_squeezes_out_is_asked_for_again():
    pytest.importorskip("mujoco")
    problems = []

    class Listening(SimulatedOperator):
        def will_retry(self, problem):
            problems.append(str(problem))
            return super().will_retry(problem)

    with Bench(Arena(balls=1), Body.drawn("khepera1", 0), engine="mujoco") as bench:
        calibrate(bench.connect(), Listening(bench.emulator.world), "a")
    assert ["squeezed the ball out" in problem for problem in problems] == [True]


@pytest.mark.slow
def test_practice_names_a_grip_that_no_stroke_can_break():
    with pytest.raises(CalibrationError, match="grip is too firm"):
        measured(replace(Body.nominal(), finger_force_n=30), practise=BALL_AND_STICK.practice)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("botched", "cause"),
    [(Scene.WALL, "touches the wall"), (Scene.STICK, "began with"), (Scene.BALL, "see no ball")],
)
def test_a_botched_step_is_named_and_repeated_and_the_earlier_ones_are_not(botched, cause):
    scenes, problems = [], []

    class Clumsy(SimulatedOperator):
        def arrange(self, scene):
            super().arrange(Scene.OPEN if scene is botched and scene not in scenes else scene)
            scenes.append(scene)

        def will_retry(self, problem):
            problems.append(str(problem))
            return len(problems) == 1

    found = measured(Body.nominal(), Clumsy)
    assert scenes == sorted([*Scene, botched], key=list(Scene).index) and cause in problems[0]
    assert found.stick_diameter_mm == pytest.approx(15, abs=1.5)
    assert found.mm_per_pulse == pytest.approx(0.08, rel=0.01)


@pytest.mark.parametrize("place", [(250, 250, 0), (450, 300, 0)], ids=["in the open", "facing a wall"])
def test_what_a_file_of_format_1_lacks_is_measured_with_nobody_there(request, place):
    old = Calibration.load(request.config.rootpath / "tests/khepera_lab/records/release_0_1_0/robot.yaml")
    body = replace(Body.nominal(), arm_reading_offset=4, image_mirrored=True, arm_dead_time_s=0.25)
    with Bench(Arena(balls=0), body) as bench:
        bench.place_robot(*place)
        found = complete(bench.connect(), old)
    assert (old.format, found.format, found.robot, found.mirrored) == (1, FORMAT, "ada", True)
    assert (found.arm_offset, found.dead_time_s) == (pytest.approx(4, abs=1), pytest.approx(0.25, abs=0.08))
    assert found.arm_carrying == pytest.approx(Calibration.nominal().arm_carrying, abs=6)
