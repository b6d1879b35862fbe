import dataclasses

import pytest

from khepera.calibration import Calibration
from khepera_lab.records import Records
from khepera_lab.session import run_session
from khepera_lab.session.operators import QUIT, Operator
from sim.bench import Bench
from sim.emulator import VirtualLink


@pytest.fixture
def robots(tmp_path):
    def robots(**ports):
        for name in ports:
            dataclasses.replace(Calibration.nominal(), robot=name).save(tmp_path / f"{name}.yaml")
        return [
            word for name, port in ports.items() for word in ("--port", port, "--calibration", f"{name}.yaml")
        ]

    return robots


@pytest.mark.slow
def test_robots_share_out_whole_rounds_and_one_that_fails_leaves_the_others_running(
    command, robots, write, tmp_path
):
    study = write("{runs: 4, trials: 1, max_decisions: 1, call_after: 99, learners: [handcrafted, random]}")
    with Bench() as ada, Bench(seed=1) as bob:
        ports = robots(dead=tmp_path / "no-port", ada=ada.serve(speed=2), bob=bob.serve(speed=2))
        status, said = command("run", study, *ports, "--speed", 2, "--out", "out", "--no-report")
    assert status == 1 and "dead stopped early" in said
    trials = Records.read(tmp_path / "out").trials()
    assert len(trials) == 8 and set(trials["robot"]) == {"ada", "bob"}
    assert (trials.groupby("run")["robot"].nunique() == 1).all()


def test_each_robot_needs_a_calibration_and_a_name_of_its_own(command, robots):
    ada = robots(ada="first")
    assert "one --calibration for each --port" in command("run", *ada, "--port", "second")[1]
    twice = command("run", *ada, "--port", "second", *ada[2:], "--out", "out")
    assert twice[0] == 1 and "two robots are calibrated as 'ada'" in twice[1]


@pytest.mark.slow
def test_a_robot_in_its_own_terminal_resumes_its_own_round(on_port, khepera_sim, robots, tmp_path):
    class Brief(Operator):
        def key(self):
            return QUIT

    def start(name, others=()):
        robot = {"calibration": str(tmp_path / f"{name}.yaml")}
        experiment = on_port(runs=2, max_decisions=1, robot=robot)
        link, clock = VirtualLink(khepera_sim.emulator, khepera_sim.clock), khepera_sim.clock
        return run_session(experiment, tmp_path / "out", link, clock=clock, operator=Brief(), others=others)

    robots(ada="first", bob="second")
    start("ada")
    start("bob", others={"ada"})  # as when ada is still at work
    assert start("bob").trials()[["run", "robot"]].values.tolist() == [[1, "ada"], [2, "bob"], [2, "bob"]]
