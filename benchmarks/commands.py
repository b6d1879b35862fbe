"""Every command but the interactive `drive`, as a user types it: on a small input, and on ten times as much.

    python benchmarks/commands.py [COMMAND ...]      (needs `os.wait4`: Linux or macOS)
    python benchmarks/commands.py first              `khepera run` with nothing compiled, and then again

Times are CPU seconds of all the command's processes, with the simulator already compiled. A command whose
time or memory grows more than tenfold grows faster than its job.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from analysis_scale import measure

KHEPERA = str(Path(sys.executable).with_name("khepera"))
STUDY = "--learner handcrafted --learner default --learner q-learning"
FIXED = [
    "--help",
    "init",
    "schema",
    "check",
    "check --port robot",
    "stop --port robot",
    "calibrate --rehearse",
]


def sized(n):
    return [
        f"run {STUDY} --runs {3 * n} --no-report --out study{n}",
        f"run {STUDY} --runs {3 * n} --out study{n}",  # finished, so only its report is written
        f"analyze study{n} --json",
        f"analyze study{n} --out analysis{n}",
        f"anova study{n}/trials.csv --response decisions --factor learner",
        f"correct study{n} --learner default --trial 1 --outcome aborted",
        f"policy study{n} policy{n}.yaml",
        f"replay study{n} --trial {10 * n}",
        f"prior recorded{n}.yaml --records study{n}",
        f"prior simulated{n}.yaml --robots {n}",
        f"tune --learner q-learning --candidates {8 * n} --runs 1 --trials 20 --out tuned{n}.yaml",
        f"try grasp --times {10 * n}",
        f"vet --situations {5 * n}",
    ]


def khepera(line):
    return measure(KHEPERA, *line.split(), typed=b"\n" * 9)  # Enter, at each prompt


def first_runs():
    os.environ["NUMBA_CACHE_DIR"] = str(Path("cache").resolve())
    for name in "cold", "warm":
        seconds, cpu_s, _ = khepera(f"run --out {name}")
        print(f"khepera run, {name}: {seconds:.1f} s by the clock, {cpu_s:.1f} of CPU")


def every_command(wanted):
    khepera(f"run {STUDY} --runs 1 --trials 1 --no-report --out compiling")
    start = time.perf_counter()
    with subprocess.Popen([KHEPERA, "sim", "--link", "robot"], stdout=subprocess.DEVNULL) as robot:
        try:
            while not Path("robot").exists() and robot.poll() is None:
                time.sleep(0.01)
            print(f"{time.perf_counter() - start:6.1f} s by the clock until `sim` serves")
            for line in filter(wanted, FIXED):
                print("{1:6.1f} s {2:5.0f} MB  {line}".format(*khepera(line), line=line))
        finally:
            robot.terminate()
    for small, large in zip(filter(wanted, sized(1)), filter(wanted, sized(10)), strict=True):
        (_, cpu_s, megabytes), (_, large_s, large_mb) = khepera(small), khepera(large)
        growth = f"×{large_s / cpu_s:.1f} and ×{large_mb / megabytes:.1f} at ten times the size"
        print(f"{cpu_s:6.1f} s {megabytes:5.0f} MB, {growth}  {small}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if (names := sys.argv[1:]) == ["first"]:
            first_runs()
        else:
            every_command(lambda line: not names or line.split()[0] in ["run", *names])
