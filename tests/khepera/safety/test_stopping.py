"""The wheels stop however their host ends. Each host here is a real process, on a real port."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from khepera import NoReply
from khepera.safety import watchdog

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or fork")

# No `with`, no handlers and no __main__ guard.
DRIVING = """
import os, sys, threading, time, khepera
robot = khepera.Khepera(sys.argv[1])
robot.set_speed(10, -10)
"""


@pytest.fixture
def wheels(khepera_sim, eventually):
    khepera_sim.place_robot(250, 250, 0)

    class Wheels:
        def turn(self):
            eventually(lambda: khepera_sim.truth().left_mm_s > 40)

        def stop(self):
            eventually(lambda: abs(khepera_sim.truth().left_mm_s) < 1)

    return Wheels()


@pytest.fixture
def host(khepera_sim, wheels, tmp_path):
    """Starts a script, in a folder of modules whose names are ours, and waits until it drives."""
    processes = []

    def start(ending, **port):
        for name in "sim", "analysis", "learning", "macros":
            (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module was imported')")
        (tmp_path / "host.py").write_text(DRIVING + ending)
        command = [sys.executable, "host.py", khepera_sim.serve(**port)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        processes.append(subprocess.Popen(command, cwd=tmp_path, text=True, start_new_session=True, **pipes))
        wheels.turn()
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def proceed(process):
    print(file=process.stdin, flush=True)


@pytest.mark.parametrize(
    "ending",
    [
        "input()",
        "input(); 1 / 0",
        "input(); os._exit(1)",
        "input(); del robot; input()",
        "input(); threading.Thread(target=lambda: 1 / 0).start(); input()",
        "input(); threading.Thread(target=time.sleep, args=(60,)).start(); 1 / 0",
    ],
    ids=["end", "exception", "hard exit", "forgotten", "exception in a thread", "a thread outlives it"],
)
def test_the_wheels_stop_when_a_script_ends_or_fails(host, wheels, ending):
    proceed(host(ending))
    wheels.stop()


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_the_wheels_stop_on_a_signal_to_the_whole_job(host, wheels, name):
    process = host("while True: robot.camera.image()")
    os.killpg(process.pid, getattr(signal, name))
    wheels.stop()


def test_a_killed_host_leaves_the_arm_at_rest(host, khepera_sim, eventually):
    process = host("robot.rest_arm_at(170); robot.gripper.set_arm(240); input()")
    eventually(lambda: khepera_sim.truth().arm > 230)
    process.kill()
    eventually(lambda: khepera_sim.truth().arm == pytest.approx(170, abs=1))


def test_the_watchdog_rests_the_arm_even_if_it_hears_no_reply_in_time(monkeypatch):
    def unheard(line):
        raise NoReply

    monkeypatch.setattr(watchdog, "stop_surely", unheard)
    dog = watchdog._Watchdog("loop://", 38400)
    dog._obey(watchdog.PARTING + b"T,1,E,170\n")
    dog._stop_wheels(leaving=True)
    assert dog._port.read_all() == b"T,1,E,170\n"


def test_the_wheels_stop_behind_a_network_bridge(host, wheels):
    host("input()", tcp=0).kill()
    wheels.stop()


@posix_only
def test_the_wheels_stop_though_a_forked_worker_outlives_the_host(host, wheels):
    process = host("if os.fork(): print(flush=True)\ntime.sleep(60)")
    try:
        process.stdout.readline()
        process.kill()
        wheels.stop()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@posix_only
def test_a_frozen_control_loop_is_stopped_and_carries_on_when_it_thaws(host, wheels):
    process = host(
        "with robot.control_loop():\n"
        "    print(flush=True)\n"
        "    while True: robot.proximity(); robot.set_speed(10, -10)"
    )
    process.stdout.readline()
    process.send_signal(signal.SIGSTOP)
    wheels.stop()
    process.send_signal(signal.SIGCONT)
    wheels.turn()


def test_a_control_loop_that_hangs_is_stopped_and_counts_a_fault(host, wheels):
    process = host("input()\nwith robot.control_loop():\n    input(); robot.proximity(); print(robot.faults)")
    proceed(process)
    wheels.stop()
    proceed(process)
    assert int(process.stdout.readline()) > 0


def test_outside_a_control_loop_a_script_may_sleep_while_it_drives(host):
    process = host("with robot.control_loop(): pass\ntime.sleep(0.6); print(robot.speeds()[0]); input()")
    assert int(process.stdout.readline()) > 5


def test_the_watchdog_insists_while_the_robot_is_deaf(host, wheels, khepera_sim):
    process = host("input()")
    khepera_sim.inflict("silence")
    process.kill()
    wheels.stop()


@posix_only
def test_a_guard_that_is_told_to_end_stops_the_wheels_and_is_replaced(host, wheels):
    process = host(
        "input(); robot._watchdog._watchdog._process.terminate(); input(); robot.set_speed(10, -10); input()"
    )
    proceed(process)
    wheels.stop()
    proceed(process)
    wheels.turn()
    process.kill()
    wheels.stop()


def test_a_stop_that_missed_an_unplugged_robot_is_sent_when_it_is_back(host, wheels, khepera_sim):
    process = host(
        "input(); robot._line.give_up_s = 0.3\ntry: robot.proximity()\nexcept khepera.PortError: input()"
    )
    khepera_sim.inflict("unplug")
    proceed(process)
    wheels.stop()


def test_a_host_that_dies_while_the_cable_is_briefly_out_still_stops_the_robot(host, wheels, khepera_sim):
    process = host("input()")
    khepera_sim.inflict("unplug")
    process.kill()
    wheels.stop()
