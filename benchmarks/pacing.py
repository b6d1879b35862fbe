"""How closely the served emulator keeps to the baud rate, and how fast it runs in process."""

import statistics
import time

import serial

from khepera.clock import NS_PER_MS, NS_PER_S
from khepera.transport.timing import byte_ns
from sim.bench import Bench
from sim.emulator import TURNAROUND_NS

POLLS = 100
VIRTUAL_POLLS = 20_000


def lateness_ms(port: serial.Serial) -> float:
    """How much longer one poll of the proximity sensors takes than it would on an ideal wire."""
    start_ns = time.perf_counter_ns()
    length = port.write(b"N\n") + len(port.readline())
    return (time.perf_counter_ns() - start_ns - length * byte_ns(port.baudrate) - TURNAROUND_NS) / NS_PER_MS


def main() -> None:
    for name, tcp in ("pty", None), ("TCP", 0):
        for baud in 9600, 38400, 115200:
            with (
                Bench(baud=baud) as bench,
                serial.serial_for_url(bench.serve(tcp=tcp), baud, timeout=5) as port,
            ):
                late = [lateness_ms(port) for _ in range(POLLS)]
            least, median = min(late), statistics.median(late)
            print(f"{name} at {baud:>6} baud: late by {least:.2f} ms at least, {median:.2f} in the median")
    with Bench() as bench:
        robot, start_s = bench.connect(), time.process_time()
        for _ in range(VIRTUAL_POLLS):
            robot.proximity()
        cpu_s, robot_s = time.process_time() - start_s, bench.clock.now_ns() / NS_PER_S
    print(f"in process: {VIRTUAL_POLLS / cpu_s:,.0f} polls a CPU second, {robot_s / cpu_s:.0f} × real time")


if __name__ == "__main__":
    main()
