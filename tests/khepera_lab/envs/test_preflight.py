import dataclasses

import pytest

from khepera import KheperaError
from khepera.calibration import Calibration
from khepera_lab.envs.preflight import WrongRobot
from khepera_lab.session.operators import Operator
from sim.body import Body


@pytest.mark.khepera_sim(gripper=False)
def test_a_robot_without_the_tasks_turret_is_refused_before_anything_is_written(session, tmp_path):
    with pytest.raises(KheperaError, match="gripper"):
        session()
    assert not (tmp_path / "out").exists()


@pytest.mark.khepera_sim(body=Body.nominal("khepera1"))
def test_another_model_is_refused_before_it_moves_and_the_advice_works(session, khepera_sim, tmp_path):
    with pytest.raises(WrongRobot, match=r"robot: {model: khepera1}"):
        session()
    assert khepera_sim.emulator.world.counters() == (0, 0)
    assert not (tmp_path / "out").exists()
    outcomes = session(trials=1, robot={"model": "khepera1"}).trials()["outcome"]
    assert (outcomes == "aborted").tolist() == [False]


@pytest.mark.khepera_sim(body=dataclasses.replace(Body.nominal(), offsets=(44, *[100] * 7)))
def test_offsets_that_are_not_nominal_need_a_calibration_and_a_stale_one_is_named(
    session, khepera_sim, tmp_path
):
    khepera_sim.place_robot(250, 250, 0)
    for ball in range(3):
        khepera_sim.place_ball(ball, 40, 150 + 50 * ball)
    with pytest.raises(WrongRobot, match=r"sensor 0 \(left\) read too low. Run `khepera calibrate`"):
        session()
    Calibration.nominal().save(tmp_path / "stale.yaml")
    said = []
    session(Operator(said.append), trials=1, robot={"calibration": str(tmp_path / "stale.yaml")})
    assert "less than when calibrated: sensor 0" in said[0]
    assert "all round" in said[1]
