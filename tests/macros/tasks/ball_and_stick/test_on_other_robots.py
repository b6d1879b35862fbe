"""Short forms of `benchmarks/robots.py`."""

from dataclasses import replace

import pytest

from khepera.calibration.procedure import calibrate
from khepera_lab import envs
from khepera_lab.experiment import Experiment
from khepera_lab.session import run_session
from khepera_lab.study import Study
from macros import BALL_AND_STICK as TASK
from sim.bench import Bench
from sim.body import Body
from sim.emulator import VirtualLink
from sim.operator import SimulatedOperator

WRONG_GUESSES = {
    "arm_reading_offset": 4,
    "arm_dead_time_s": 0.25,
    "presence_empty": 255,
    "presence_full": 0,
    "image_mirrored": True,
    "black_reflectance": 0.1,
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [Body.drawn("khepera1", 7), replace(Body.nominal(), **WRONG_GUESSES)],
    ids=["a drawn robot", "many wrong guesses"],
)
def test_a_first_day_in_mujoco_goes_from_calibration_to_true_successes(body, tmp_path):
    pytest.importorskip("mujoco")
    with Bench(envs.arena_of(TASK), body, engine="mujoco") as bench:
        world, file = bench.emulator.world, tmp_path / "blue.yaml"
        with bench.connect() as robot:
            calibrate(robot, SimulatedOperator(world), "blue", practise=TASK.practice).save(file)
        assert bench.clock.now_ns() < 600e9
        practised = world.truth().knocked_out
        study = Study(runs=1, trials=4, learners=["handcrafted"], robot={"calibration": str(file)})
        link = VirtualLink(bench.emulator, bench.clock)
        records = run_session(Experiment(study, simulated=False), tmp_path / "out", link, clock=bench.clock)
        assert records.trials()["outcome"].tolist() == ["success"] * 4
        assert world.truth().knocked_out - practised >= 4


@pytest.mark.slow
@pytest.mark.parametrize("robot_seed", [1, 2])
def test_the_true_twist_stays_under_four_turns_unattended(robot_seed):
    env = envs.simulated(robot_seed=robot_seed, reset="carry-on")
    state, _ = env.reset(seed=0)
    origin_deg, twists, successes = env.world.truth().heading_deg - 360 * env.turns, [], []
    while len(successes) < 100:
        state, _, ended, timed_out, info = env.step(TASK.handcrafted_action(state))
        twists.append(abs(env.world.truth().heading_deg - origin_deg) / 360)
        if ended or timed_out:
            successes.append(ended and info["true_success"])
            state, _ = env.reset()
    assert max(twists) < 4 and sum(successes) >= 95 and not env.turns_in_doubt
