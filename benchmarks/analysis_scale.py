"""Time and peak memory of `khepera analyze` on a million trials, beside bare pandas and SciPy.

The peer only reads the file and makes a one-way ANOVA of the runs' means. Needs `os.wait4` (POSIX).
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

TARGET_S, TARGET_MB = 10, 1000
SHAPES = [(10, 1000, 100), (20, 50, 1000), (10, 10_000, 10)]  # learners, runs, trials
OURS = "from khepera_lab.cli import main; main()"
PEER = """
import sys, pandas, scipy.stats
means = pandas.read_csv(sys.argv[1]).groupby(["learner", "run"])["decisions"].mean()
print(scipy.stats.f_oneway(*(runs for _, runs in means.groupby("learner"))))
"""


def write_trials(path: Path, shape: tuple[int, int, int]) -> None:
    rng = np.random.default_rng(0)
    learner, run, trial = np.indices(shape).reshape(3, -1)
    level = rng.lognormal(3, 0.2, shape[:2])[learner, run] + 5 * learner * np.exp(-trial / 20)
    decisions = np.ceil(rng.gamma(4, level / 4)).clip(1, 150).astype(int)
    names = np.array(["handcrafted", *(f"learner {i}" for i in range(1, shape[0]))])
    seconds = (decisions * rng.uniform(1.5, 2.5, len(trial))).round(6)
    columns = {
        "learner": names[learner],
        "run": run + 1,
        "trial": trial + 1,
        "decisions": decisions,
        "ticks": (seconds * 20).astype(int),
        "seconds": seconds,
        "outcome": np.where(decisions < 150, "success", "timeout"),
        "true_success": (decisions < 150).astype(int),
        "algorithm": names[learner],
        "family": np.where(learner % 2, "model-based", "model-free"),
        "robot": "simulator",
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def measure(*arguments: str) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU and peak MB of a fresh Python process."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def main() -> None:
    print(f"Targets: under {TARGET_S} s and {TARGET_MB} MB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trials.csv"
        for shape in SHAPES:
            # In a process of its own: a child's peak memory starts from its parent's.
            measure(__file__, str(path), *map(str, shape))
            seconds, cpu_s, megabytes = measure("-c", OURS, "analyze", str(path), "--json")
            peer_s, _, peer_mb = measure("-c", PEER, str(path))
            print(
                "{} learners × {} runs × {} trials: ".format(*shape)
                + f"{seconds:.1f} s ({cpu_s:.1f} s of CPU), {megabytes:.0f} MB; "
                + f"{seconds / peer_s:.1f} times the peer's time, {megabytes / peer_mb:.1f} times its memory"
            )


if __name__ == "__main__":
    if sys.argv[1:]:
        learners, runs, trials = map(int, sys.argv[2:])
        write_trials(Path(sys.argv[1]), (learners, runs, trials))
    else:
        main()
