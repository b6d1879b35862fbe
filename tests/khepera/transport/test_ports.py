"""The driver on real ports, through its watchdog."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from khepera import Khepera, OutOfRange, PortError
from sim.faults import Faults

# Root may open any port, so this gives its rights up.
PLAIN_OPENER = """
import os, sys, serial
port = os.path.realpath(sys.argv[1])
if os.geteuid() == 0:
    os.chmod(port, 0o666)
    os.setuid(65534)
serial.Serial(port)
"""


def complaint(program, port):
    return subprocess.run([sys.executable, "-c", program, port], capture_output=True, text=True).stderr


@pytest.mark.slow
@pytest.mark.parametrize("port", [{}, {"tcp": 0}], ids=["default", "socket"])
def test_another_program_is_refused_until_the_first_has_closed(khepera_sim, port):
    address, opener = khepera_sim.serve(**port), "import khepera, sys; khepera.Khepera(sys.argv[1])"
    with Khepera(address) as first:
        assert "another program has it open" in complaint(opener, address)
        assert len(first.proximity()) == 8
    assert not complaint(opener, address)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's exclusive pseudo-terminals")
@pytest.mark.parametrize("killed", [False, True])
def test_plain_pyserial_is_refused_too_until_the_port_is_free(khepera_sim, eventually, killed):
    address = khepera_sim.serve()
    with Khepera(address) as robot:
        assert "busy" in complaint(PLAIN_OPENER, address)
        if killed:
            robot._watchdog.closed = True  # so that it is not replaced
            robot._watchdog._child.process.kill()
    eventually(lambda: not complaint(PLAIN_OPENER, address))


def test_opening_a_port_again_stops_the_wheels_and_takes_it_over(khepera_sim, eventually):
    address = khepera_sim.serve()
    with Khepera(address) as first:
        first.set_speed(5, -5)
        with Khepera(address) as second:
            eventually(lambda: second.speeds() == (0, 0))
            with pytest.raises(PortError, match="opened again"):
                first.set_speed(5, -5)


@pytest.mark.slow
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
