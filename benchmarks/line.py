"""How near plain polling comes to the baud rate's limit, and how soon the wheels stop.

Polling runs on a virtual clock, and in real time across a pseudo-terminal: through the watchdog process, and
beside it with bare pyserial. The limit counts only the bytes' own time, so the emulated firmware's 0.5 ms
of turnaround counts against us. A stop is timed from the blow until the simulated wheels are still.
"""

import argparse
import signal
import subprocess
import sys
import time

import serial

from khepera.clock import NS_PER_S
from khepera.transport.timing import byte_ns
from sim.bench import Bench

POLLING_TARGET = 0.9
STOP_TARGET_S = 0.5
POLL_NS = 1.5 * NS_PER_S
STILL_MM_S = 1

HOST = """
import contextlib, signal, sys, khepera
def fail(*_): raise RuntimeError
signal.signal(signal.SIGUSR1, fail)
robot = khepera.Khepera(sys.argv[1])
with robot.control_loop() if sys.argv[2] == "True" else contextlib.nullcontext():
    robot.set_speed(10, -10)
    print(flush=True)
    while True:
        robot.proximity()
"""
BLOWS = {
    "exception": "SIGUSR1",
    "Ctrl-C": "SIGINT",
    "SIGTERM": "SIGTERM",
    "SIGHUP": "SIGHUP",
    "SIGKILL": "SIGKILL",
    "frozen host": "SIGSTOP",
}


def share_of_limit(bench, poll):
    bench.emulator.log.clear()
    start_ns = bench.clock.now_ns()
    while bench.clock.now_ns() - start_ns < POLL_NS:
        poll()
    elapsed_ns = bench.clock.now_ns() - start_ns
    byte_count = sum(len(each.request + each.reply) for each in bench.emulator.log)
    return byte_count * byte_ns(bench.emulator.baud) / elapsed_ns


def polling(baud):
    with Bench(baud=baud) as bench:
        virtual = share_of_limit(bench, bench.connect().proximity)
    with Bench(baud=baud) as bench:
        with serial.Serial(bench.serve(), baud, timeout=1) as port:
            bare = share_of_limit(bench, lambda: (port.write(b"N\n"), port.readline()))
        return virtual, share_of_limit(bench, bench.connect().proximity), bare


def seconds_until_still(bench):
    start_ns = bench.clock.now_ns()
    while bench.truth().left_mm_s > STILL_MM_S and bench.clock.now_ns() - start_ns < 3 * NS_PER_S:
        bench.wait(0.002)
    return (bench.clock.now_ns() - start_ns) / NS_PER_S


def stop_s(signal_name, in_control_loop=True):
    with Bench() as bench:
        command = [sys.executable, "-c", HOST, bench.serve(), str(in_control_loop)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as host:
            host.stdout.readline()
            time.sleep(0.2)
            assert bench.truth().left_mm_s > 50, "the robot is not moving"
            host.send_signal(getattr(signal, signal_name))
            seconds = seconds_until_still(bench)
            host.kill()
        return seconds


def leash_s():
    """The worst case: the cable comes out just after a renewal, at 80 mm/s."""
    with Bench() as bench:
        robot = bench.connect()
        robot.leash = True
        for _ in range(4):
            bench.wait(0.2)
            robot.set_speed(10, -10)
        bench.inflict("unplug")
        seconds = seconds_until_still(bench)
        bench.wait(1)
        return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="of each stop")
    repeats = parser.parse_args().repeats
    print(f"Polling the proximity sensors, as a share of the baud rate's limit (target {POLLING_TARGET:.0%})")
    print(f"{'baud':>8}{'virtual':>10}{'pty':>8}{'bare pyserial':>15}{'ours / bare':>13}")
    for baud in 9600, 38400, 115200:
        virtual, ours, bare = polling(baud)
        print(f"{baud:8}{virtual:10.1%}{ours:8.1%}{bare:15.1%}{ours / bare:13.2f}")
    print(f"\nSeconds until the wheels are still, worst of {repeats} at 38400 baud (target {STOP_TARGET_S})")
    for name, signal_name in BLOWS.items():
        print(f"{name:>26}{max(stop_s(signal_name) for _ in range(repeats)):7.2f}")
    suspended_s = max(stop_s("SIGSTOP", in_control_loop=False) for _ in range(repeats))
    print(f"{'frozen, in no control loop':>26}{suspended_s:7.2f}  (no target)")
    print(f"{'cable out, on the leash':>26}{leash_s():7.2f}  (no target)")


if __name__ == "__main__":
    main()
