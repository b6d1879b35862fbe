"""Kills a session at random moments, and checks what it had recorded against a witness.

The robot is emulated on a virtual clock, so that many kills land in a write. The witness is the learner: as
each decision begins, it tells how many it has seen and what it knows.

    python benchmarks/kills.py [KILLS]      (needs fork: Linux or macOS)
"""

import hashlib
import multiprocessing
import random
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from khepera_lab.experiment import Experiment
from khepera_lab.records import Records
from khepera_lab.session import run_session
from khepera_lab.study import Study
from khepera_lab.trial_loop import replay_decisions
from sim.bench import Bench
from sim.emulator import VirtualLink

LEARNER = "q-learning"
LONGEST_LIFE_S = 0.3


class Witness:
    """Stands in for a learner, and tells of it."""

    def __init__(self, learner: Any) -> None:
        self.learner, self.seen = learner, 0
        self.knew: dict[int, str] = {}
        self.pipe: Connection | None = None
        self.problem, self.family = learner.problem, learner.family
        self.end_trial, self.action_values = learner.end_trial, learner.action_values

    def act(self, state: int, mask: Any) -> int:
        if self.pipe:
            self.pipe.send((self.seen, self.knowledge()))
        return self.learner.act(state, mask)

    def observe(self, transition: Any) -> None:
        self.knew[self.seen] = self.knowledge()
        self.learner.observe(transition)
        self.seen += 1

    def knowledge(self) -> str:
        memory = self.learner.memory.copy()
        memory["row"] = 0  # scratch, which acting writes and a replay does not
        return hashlib.sha256(b"".join(memory[name].tobytes() for name in memory.dtype.names)).hexdigest()


def session(experiment: Experiment, folder: Path, seed: int, pipe: Connection | None = None) -> None:
    if pipe:
        witness = Witness(experiment.learner(LEARNER, experiment.seeds(LEARNER, 1).learner))
        witness.pipe = pipe
        experiment.learner = lambda label, seed: witness  # type: ignore[method-assign, assignment, return-value]
    bench = Bench(seed=seed)
    run_session(experiment, folder, VirtualLink(bench.emulator, bench.clock), clock=bench.clock)


def killed_session(experiment: Experiment, folder: Path, seed: int) -> list[tuple[int, str]]:
    """What the witness said before the kill."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=session, args=(experiment, folder, seed, theirs)
    )
    child.start()
    theirs.close()
    said = [ours.recv()] if seed % 10 else []  # every tenth kill may land in the resuming itself
    time.sleep(random.Random(seed).uniform(0, LONGEST_LIFE_S))
    child.kill()
    child.join()
    try:
        while True:
            said.append(ours.recv())
    except EOFError:
        return said


def main(kills: int) -> bool:
    def experiment(trials: int) -> Experiment:
        study = Study(runs=1, trials=trials, max_decisions=20, call_after=10_000, learners=[LEARNER])
        return Experiment(study, simulated=False)

    with tempfile.TemporaryDirectory() as scratch:
        session(experiment(1), Path(scratch, "compiling"), 0)
        made, folder = experiment(10_000), Path(scratch, "killed")
        testimony, log, lost, changed = [], b"", 0, 0
        for seed in range(1, kills + 1):
            testimony += killed_session(made, folder, seed)
            records = Records.read(folder)
            history = records.history(LEARNER, 1)
            lost += max(0, testimony[-1][0] - sum(trial.decisions for trial in history))
            before, log = log, b"".join(trial.log for trial in history)
            changed += not log.startswith(before) or records.query("PRAGMA integrity_check") != [("ok",)]
    rebuilt = Witness(made.learner(LEARNER, made.seeds(LEARNER, 1).learner))
    replay_decisions(history, rebuilt, made.masks)  # type: ignore[arg-type]
    knew = rebuilt.knew | {rebuilt.seen: rebuilt.knowledge()}
    unlike = sum(knew.get(seen) != knowledge for seen, knowledge in testimony)
    aborted = sum(trial.outcome == "aborted" for trial in history)
    print(f"{kills} kills; {rebuilt.seen} decisions; {aborted} aborted trials")
    print(f"decisions lost: {lost} (target 0)")
    print(f"kills that damaged earlier records: {changed} (target 0)")
    print(f"decisions at which the live learner differed from the rebuilt one: {unlike} (target 0)")
    return not (lost or changed or unlike)


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 100))
