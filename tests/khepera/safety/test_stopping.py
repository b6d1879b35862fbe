"""The wheels stop however their host ends. Each host here is a real process, on a real port."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
import serial

import khepera
from khepera import NoReply
from khepera.safety import watchdog
from khepera.transport.discovery import stop_robot
from sim.faults import Faults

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

    def start(ending, beginning="", **port):
        for name in "sim", "analysis", "learning", "macros":
            (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module was imported')")
        (tmp_path / "host.py").write_text(beginning + DRIVING + ending)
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


def test_a_forgotten_task_that_drove_through_a_thread_and_fails_stops_the_wheels(host, wheels):
    process = host(
        "import asyncio\n"
        "async def drive(): await asyncio.to_thread(robot.set_speed, 10, -10); input(); 1 / 0\n"
        "async def main(): asyncio.create_task(drive()); await asyncio.sleep(60)\n"
        "asyncio.run(main())"
    )
    proceed(process)
    wheels.stop()


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_the_wheels_stop_on_a_signal_to_the_whole_job(host, wheels, name):
    process = host("while True: robot.camera.image()")
    os.killpg(process.pid, getattr(signal, name))
    wheels.stop()


@pytest.mark.slow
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
    dog._stop_for_good()
    dog._listener.close()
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


@pytest.mark.slow
def test_outside_a_control_loop_a_script_may_sleep_while_it_drives(host):
    process = host("with robot.control_loop(): pass\ntime.sleep(1.5); print(robot.speeds()[0]); input()")
    assert int(process.stdout.readline()) > 5


@pytest.mark.slow
def test_the_watchdog_insists_while_the_robot_is_deaf(host, wheels, khepera_sim):
    process = host("input()")
    khepera_sim.inflict("silence")
    process.kill()
    wheels.stop()


@posix_only
def test_a_watchdog_that_is_told_to_end_stops_the_wheels_and_is_replaced(host, wheels):
    process = host(
        "input(); robot._watchdog._child.process.terminate(); input(); robot.set_speed(10, -10); input()"
    )
    proceed(process)
    wheels.stop()
    proceed(process)
    wheels.turn()
    process.kill()
    wheels.stop()


@pytest.mark.slow
def test_a_stop_that_missed_an_unplugged_robot_is_sent_when_it_is_back(host, wheels, khepera_sim):
    process = host(
        "input(); robot._line.give_up_s = 0.3\ntry: robot.proximity()\nexcept khepera.PortError: input()"
    )
    khepera_sim.inflict("unplug")
    proceed(process)
    wheels.stop()


@pytest.mark.slow
def test_a_host_that_dies_while_the_cable_is_briefly_out_still_stops_the_robot(host, wheels, khepera_sim):
    process = host("input()")
    khepera_sim.inflict("unplug")
    process.kill()
    wheels.stop()


@pytest.mark.slow
@pytest.mark.khepera_sim(faults=Faults(silence_ms=2000))
def test_a_script_that_ends_during_a_long_silence_still_stops_the_robot(host, wheels, khepera_sim):
    process = host("input()")
    khepera_sim.inflict("silence")
    proceed(process)
    wheels.stop()


@pytest.mark.slow
def test_a_stop_that_a_deaf_robot_missed_is_sent_again_though_the_script_lives_on(host, wheels, khepera_sim):
    process = host(
        "input(); robot._line.give_up_s = 0.3\ntry: robot.stop()\nexcept khepera.NoReply: print(flush=True)\n"
        "input()"
    )
    khepera_sim.emulator.faults = Faults(dropped=1)
    proceed(process)
    process.stdout.readline()
    khepera_sim.wait(0.1)
    khepera_sim.emulator.faults = Faults()
    wheels.stop()


KILL_WATCHDOG = "input(); first = robot._watchdog._child; first.process.kill()\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "ending",
    [
        "",
        "while (now := robot._watchdog._child) is first or not now.opened: time.sleep(0.01)\nos._exit(1)",
    ],
    ids=["at once", "later and hard"],
)
def test_the_wheels_stop_when_a_script_ends_after_its_watchdog_was_killed(host, wheels, ending):
    proceed(host(KILL_WATCHDOG + ending))
    wheels.stop()


@pytest.mark.slow
@posix_only
def test_a_suspended_script_is_stopped_outside_a_control_loop_too(host, wheels):
    host("time.sleep(60)").send_signal(signal.SIGSTOP)
    wheels.stop()


KEEP_DRIVING = """
def drive():
    try:
        while True: robot.set_speed(10, -10)
    except khepera.Halted as error:
        print(error, flush=True)
        time.sleep(60)
"""
IN_A_THREAD = KEEP_DRIVING + "threading.Thread(target=drive).start(); input()\n"
IN_A_POOL = KEEP_DRIVING + "import concurrent.futures as f; f.ThreadPoolExecutor().submit(drive); input()\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "ending",
    [
        IN_A_THREAD + "sys.exit()",
        IN_A_THREAD + "import signal; signal.raise_signal(signal.SIGINT)",
        IN_A_THREAD + "sys.excepthook = lambda *_: None; 1 / 0",
        IN_A_POOL + "raise SystemExit(1)",
    ],
    ids=["sys.exit", "Ctrl-C", "another excepthook", "pool"],
)
def test_a_main_thread_that_is_cut_short_stops_the_wheels_for_good(host, wheels, ending):
    process = host(ending)
    proceed(process)
    assert "stopped by the end of the main thread" in process.stdout.readline()
    wheels.stop()
    assert process.poll() is None


def test_a_main_thread_that_runs_to_its_end_leaves_the_robot_to_the_others(host):
    process = host(
        "def drive():\n"
        "    threading.main_thread().join(); time.sleep(0.1)\n"
        "    robot.set_speed(10, -10); print('driving', flush=True); input()\n"
        "threading.Thread(target=drive).start()"
    )
    assert process.stdout.readline() == "driving\n"


def test_the_wheels_do_not_wait_for_slow_exit_handlers(host, wheels):
    proceed(host("import atexit; atexit.register(time.sleep, 60); input()"))
    wheels.stop()


@posix_only
def test_a_forked_worker_that_ends_leaves_the_wheels_alone(host):
    process = host(
        "import multiprocessing\n"
        "worker = multiprocessing.get_context('fork').Process(); worker.start(); worker.join()\n"
        "robot.set_speed(10, -10); robot.set_speed(10, -10); print('driving', flush=True); input()"
    )
    assert process.stdout.readline() == "driving\n"


@pytest.mark.slow
def test_a_notebook_cell_that_fails_stops_the_wheels(host, wheels):
    shell = "import IPython; shell = IPython.InteractiveShell.instance()\n"
    proceed(host("input(); shell.run_cell('1 / 0'); input()", beginning=shell))
    wheels.stop()


@pytest.mark.slow
@pytest.mark.parametrize("port", [{}, {"tcp": 0}], ids=["default", "socket"])
def test_khepera_stop_overrules_a_program_that_has_the_port(host, wheels, khepera_sim, port):
    process = host(KEEP_DRIVING + "drive()", **port)
    address = khepera_sim.server.port.address
    assert stop_robot(address if "://" in address else os.path.realpath(address))
    assert "stopped by `khepera stop`" in process.stdout.readline()
    wheels.stop()


def test_a_frozen_application_serves_as_its_own_watchdog(host, wheels):
    """Its executable runs the script whatever the arguments, as PyInstaller's does."""
    frozen = (
        "import subprocess, sys\n"
        "sys.frozen, popen = True, subprocess.Popen\n"
        "assert len(sys.argv) == 2 or sys.argv[1].startswith('--'); print('Welcome', end='', flush=True)\n"
        "subprocess.Popen = lambda words, **how: popen([words[0], 'host.py', *words[1:]], **how)\n"
    )
    host("input()", beginning=frozen).kill()
    wheels.stop()


def test_the_watchdog_needs_no_library_but_pyserial(tmp_path):
    """The others may be installed elsewhere, as with Debian's pyserial and the user's own NumPy."""
    for package in khepera, serial:
        shutil.copytree(package.__path__[0], tmp_path / package.__name__)
    subprocess.run([sys.executable, "-ES", "-c", f"import {watchdog.__name__}"], cwd=tmp_path, check=True)
