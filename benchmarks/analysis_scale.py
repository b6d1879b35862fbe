"""Time and peak memory of `khepera analyze` on a million trials, beside bare pandas and SciPy.

The trials are in one file, or in 1,000 of Stable-Baselines3's monitor files. The peer only reads them and
makes a one-way ANOVA of the runs' means. Needs `os.wait4` (POSIX).
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE

import numpy as np
import pandas as pd

TARGET_S, TARGET_MB = 10, 1000
CASES = [  # the form, and the learners, runs and trials
    ("one file", (10, 1000, 100)),
    ("one file", (20, 50, 1000)),
    ("one file", (10, 10_000, 10)),
    ("monitor files", (10, 100, 1000)),
]
OURS = "from khepera_lab.cli import main; main()"
PEER = """
import pathlib, sys, pandas, scipy.stats
if files := list(pathlib.Path(sys.argv[1]).glob("*/*.monitor.csv")):
    returns = {(file.parent.name, file.name): pandas.read_csv(file, skiprows=1)["r"] for file in files}
    means = pandas.concat(returns, names=["learner", "run"]).groupby(["learner", "run"]).mean()
else:
    means = pandas.read_csv(sys.argv[1] + "/trials.csv").groupby(["learner", "run"])["decisions"].mean()
print(scipy.stats.f_oneway(*(runs for _, runs in means.groupby("learner"))))
"""


def make_trials(shape: tuple[int, ...]) -> pd.DataFrame:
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
    return pd.DataFrame(columns)


def write(folder: Path, form: str, shape: tuple[int, ...]) -> None:
    trials = make_trials(shape)
    if form == "one file":
        trials.to_csv(folder / "trials.csv", index=False)
        return
    for (learner, run), own in trials.groupby(["learner", "run"]):
        episodes = pd.DataFrame({"r": -own["seconds"], "l": own["decisions"], "t": own["seconds"].cumsum()})
        (parent := folder / learner.replace(" ", "")).mkdir(exist_ok=True)
        header = '#{"t_start": 0.0, "env_id": "Made-up-v0"}\n'
        (parent / f"{run}.monitor.csv").write_text(header + episodes.round(6).to_csv(index=False))


def measure(*arguments: str, typed: bytes = b"") -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU and peak MB of a fresh Python process."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdin=PIPE, stdout=DEVNULL) as child:
        child.stdin.write(typed)
        child.stdin.close()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def main() -> None:
    print(f"Targets: under {TARGET_S} s and {TARGET_MB} MB")
    for number, (form, shape) in enumerate(CASES):
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own: a child's peak memory starts from its parent's.
            measure(__file__, folder, str(number))
            seconds, cpu_s, megabytes = measure("-c", OURS, "analyze", folder, "--json")
            _, peer_s, peer_mb = measure("-c", PEER, folder)
            print(
                "{} learners × {} runs × {} trials, ".format(*shape)
                + f"{form}: {seconds:.1f} s ({cpu_s:.1f} s of CPU), {megabytes:.0f} MB; "
                + f"{cpu_s / peer_s:.1f} times the peer's CPU, {megabytes / peer_mb:.1f} times its memory"
            )


if __name__ == "__main__":
    if sys.argv[1:]:
        write(Path(sys.argv[1]), *CASES[int(sys.argv[2])])
    else:
        main()
