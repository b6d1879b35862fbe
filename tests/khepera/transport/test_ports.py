"""The driver on real ports, through its watchdog."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from khepera import Khepera, OutOfRange, PortError
from sim.faults import Faults


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_second_opener_is_refused_until_the_first_has_closed(khepera_sim):
    port = khepera_sim.serve()
    with Khepera(port) as first:
        with pytest.raises(PortError, match="another program has it open"):
            Khepera(port)
        assert len(first.proximity()) == 8
    Khepera(port).close()


@pytest.mark.khepera_sim(faults=Faults(unplug_ms=500))
@pytest.mark.parametrize("port", [{}, {"tcp": 0}], ids=["pty", "socket"])
def test_a_port_that_is_plugged_in_again_is_reopened(khepera_sim, port):
    khepera_sim.serve(**port)
    robot = khepera_sim.connect()
    robot.set_speed(2, -2)
    khepera_sim.inflict("unplug")
    assert len(robot.camera.image()) == 64
    assert robot.faults > 0


def test_threads_can_share_a_robot(khepera_sim):
    khepera_sim.serve()
    gripper = khepera_sim.connect().gripper
    calls = [gripper.arm, gripper.jaws] * 20
    expected = [call() for call in calls[:2]] * 20
    assert expected[0] != expected[1]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda call: call(), calls)) == expected


def test_what_is_no_port_is_named(tmp_path):
    with pytest.raises(PortError, match=r"cannot open .*absent"):
        Khepera(tmp_path / "absent")
    with pytest.raises(PortError, match="protocol 'nonsense' not known"):
        Khepera("nonsense://")
    with pytest.raises(OutOfRange, match="baud rate"):
        Khepera(tmp_path / "absent", baudrate=0)
