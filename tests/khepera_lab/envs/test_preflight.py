from dataclasses import replace

import pytest

from khepera import KheperaError
from khepera.calibration import Calibration
from khepera_lab import envs
from khepera_lab.envs.preflight import WrongRobot
from khepera_lab.session.operators import Operator
from macros import tasks
from sim.arena import Arena
from sim.body import Body

ODD = replace(Body.nominal(), offsets=(44, *[64] * 7))


@pytest.mark.khepera_sim(gripper=False)
def test_a_robot_without_the_tasks_turret_is_refused_before_anything_is_written(session, tmp_path):
    with pytest.raises(KheperaError, match="gripper"):
        session()
    assert not (tmp_path / "out").exists()


def test_a_task_without_the_gripper_is_refused_while_the_arm_is_down(khepera_sim):
    robot = khepera_sim.connect()
    envs.on_robot(robot, tasks.named("avoid"))
    robot.gripper.set_arm(Calibration.nominal("khepera2").arm_lowered)
    khepera_sim.wait(2)
    with pytest.raises(WrongRobot, match="arm is down"):
        envs.on_robot(robot, tasks.named("avoid"))


@pytest.mark.khepera_sim(body=Body.drawn("khepera1", 1))
def test_the_gripper_is_not_used_uncalibrated_nor_with_another_models_file(session, khepera_sim, tmp_path):
    with pytest.raises(WrongRobot, match="Run `khepera calibrate"):
        session()
    Calibration.nominal("khepera2").save(tmp_path / "other.yaml")
    with pytest.raises(WrongRobot, match="reads like a khepera1"):
        session(robot={"calibration": str(tmp_path / "other.yaml")})
    assert khepera_sim.emulator.world.counters() == (0, 0)
    assert not (tmp_path / "out").exists()


@pytest.mark.khepera_sim(body=Body.nominal("khepera1"))
def test_a_rehearsal_on_a_nominal_emulator_needs_no_calibration(session):
    outcomes = session(trials=1, robot={"model": "khepera1"}).trials()["outcome"]
    assert (outcomes == "aborted").tolist() == [False]


@pytest.mark.khepera_sim(body=ODD, gripper=False, camera=False, arena=Arena(balls=0))
def test_a_bare_robot_with_no_calibration_measures_its_offsets_even_beside_a_wall(khepera_sim):
    khepera_sim.place_robot(450, 250)
    env = envs.on_robot(khepera_sim.connect(), tasks.named("avoid"), warn=str)
    assert env.backend.calibration.offsets == pytest.approx(ODD.offsets, abs=5)


@pytest.mark.khepera_sim(body=ODD, arena=Arena(balls=0))
def test_a_stale_calibration_is_named(session, khepera_sim, tmp_path):
    khepera_sim.place_robot(250, 250)
    Calibration.nominal().save(tmp_path / "stale.yaml")
    said = []
    session(Operator(said.append), trials=1, robot={"calibration": str(tmp_path / "stale.yaml")})
    assert "less than when calibrated: sensor 0" in said[0]
