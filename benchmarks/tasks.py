"""The built-in tasks other than ball and stick: learning, MuJoCo, the line, speed, and their picture.

Unless a part says otherwise, robots are unattended and differ from run to run. Nothing was tuned on SEED.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from importlib.resources import files
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import enki
import numpy as np
from PIL import Image, ImageDraw

from khepera_lab import envs
from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import Trial
from khepera_lab.study import Study
from khepera_lab.trial_loop import play
from macros import TaskEnv, tasks
from sim.drawing import backdrop, paint, scene

SEED = 8802
LATE = slice(40, 60)
PICTURE = Path(__file__).parents[1] / "docs/tasks.png"


def unattended(name: str, learners: list[str], model: str = "khepera2", **settings: object) -> Experiment:
    robot = {"vary": True, "model": model}
    return Experiment(
        Study(task=name, seed=SEED, reset="carry-on", robot=robot, learners=learners, **settings)
    )


def learning(name: str, runs: int) -> str:
    """The share of the gap from random to handcrafted that `default` has closed by trials 41 to 60."""
    experiment = unattended(name, ["random", "handcrafted", "default"], trials=LATE.stop)
    random, handcrafted, default = rewards = np.array(
        [
            [
                np.mean([t.reward for t in experiment.run(label, run).trials[LATE]])
                for run in range(1, runs + 1)
            ]
            for label in experiment.learners
        ]
    )
    closed = (default - random.mean()) / (handcrafted - random).mean()
    means = ", ".join(
        f"{label} {row.mean():.1f}" for label, row in zip(experiment.learners, rewards, strict=True)
    )
    return f"reward: {means}; closed {closed.mean():.0%} (target 80%), in the worst run {closed.min():.0%}"


def mujoco(name: str, runs: int) -> str:
    """The handcrafted policy, for 5 trials on each robot. Every second robot is a Khepera I."""
    tally: Counter[str] = Counter()
    by_robot = []
    for run in range(1, runs + 1):
        experiment = unattended(name, ["handcrafted"], f"khepera{1 + run % 2}", trials=5, engine="mujoco")
        try:
            trials = experiment.run("handcrafted", run).trials
        except ValueError as error:
            tally[f"robots refused ({str(error)[-60:]})"] += 1
            continue
        tally.update(f"{t.outcome} judged {'good' if t.true_success else 'bad'}" for t in trials)
        by_robot.append(sum(bool(t.true_success) for t in trials))
    return f"{dict(tally)}; judged good, by robot: {by_robot}"


def tether(name: str, runs: int) -> str:
    """300 trials on each robot and policy. As in a session, the cable is untwisted when the robot asks."""
    experiment, findings = unattended(name, ["handcrafted", "default", "random"]), []
    for label in experiment.learners:
        most_deg = calls = seconds = 0.0
        for run in range(1, runs + 1):
            seeds = experiment.seeds(label, run)
            env, learner = experiment.simulator(seeds), experiment.learner(label, seeds.learner)
            origin_deg, headings_deg = None, []
            for number in range(1, 301):
                state = experiment.start(env, label, seeds, number)
                origin_deg = env.world.truth().heading_deg - 360 * env.turns if number == 1 else origin_deg
                watch = partial(_note_heading, env, headings_deg)
                play(Trial(number), state, env.step, learner, experiment.masks, watch)
                most_deg = max(most_deg, *(abs(each - origin_deg) for each in headings_deg))
                headings_deg.clear()
                if env.turns_in_doubt:
                    env.turns, origin_deg, calls = 0, env.world.truth().heading_deg, calls + 1
            seconds += env.world.truth().time_s
        findings.append(f"{label} {most_deg / 360:.1f} turns, {3600 * calls / seconds:.1f} calls an hour")
    return f"{'; '.join(findings)} (target: under 4 turns)"


def _note_heading(env: TaskEnv, headings_deg: list[float]) -> None:
    headings_deg.append(env.world.truth().heading_deg)


def line(name: str, runs: int) -> str:
    """Whether bytes through the driver give the compiled loop's records, for 3 trials a run."""
    experiment, same = unattended(name, ["q-learning"], trials=3), 0
    for run in range(1, runs + 1):
        seeds = experiment.seeds("q-learning", run)
        env, learner = (
            experiment.simulator(seeds, envs.emulated),
            experiment.learner("q-learning", seeds.learner),
        )
        for expected in experiment.run("q-learning", run).trials:
            trial = Trial(expected.number)
            play(
                trial,
                experiment.start(env, "q-learning", seeds, trial.number),
                env.step,
                learner,
                experiment.masks,
            )
            same += trial == expected
    return f"{same} of {3 * runs} trials agree"


def speed(name: str, runs: int) -> str:
    """A study with the usual settings, beside Enki."""
    with TemporaryDirectory() as folder:
        theirs, ours = enki.whole_study(enki.built(Path(folder)), Path(folder), runs, task=name)
    return f"{ours:,.0f} ticks a CPU second: {ours / theirs:.2f} times Enki (target 2)"


def editing(name: str, runs: int) -> str:
    """CPU seconds for `khepera try` to run a copy of the task whose code has just been edited."""
    source = files(tasks).joinpath(f"{name.replace('-', '_')}.py").read_text(encoding="utf-8")
    macro = tasks.named(name).macros[0].name
    command = [sys.executable, "-c", "from khepera_lab.cli import main; main()", "try", macro, "--times=1"]
    spent_s = []
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "mine.py")
        for _ in range(3):
            edit = f"\noriginal = task.macros[0].control\ndef {macro}(senses, memory):\n"
            edit += f"    memory.seed = {time.time_ns() % 10**9}\n    return original(senses, memory)\n"
            file.write_text(f"{source}{edit}task = task.replacing({macro})\n", encoding="utf-8")
            before = os.times()
            subprocess.run([*command, file], check=True, capture_output=True)
            spent_s.append(sum(os.times()[2:4]) - sum(before[2:4]))
    return f"{median(spent_s):.1f} s from an edit to its trace (target 3)"


def draw(names: list[str]) -> None:
    """Each task's arena, with the path of one handcrafted trial."""
    picture = Image.new("RGB", (3 * 330, 2 * 300), "white")
    for index, name in enumerate(names):
        left, top, panel = index % 3 * 330, index // 3 * 300, _panel(name)
        panel.thumbnail((320, 270), Image.Resampling.LANCZOS)
        picture.paste(panel, (left, top + 26))
        ImageDraw.Draw(picture).text((left, top + 2), name, "black", font_size=18)
    picture.quantize(64).save(PICTURE, optimize=True)


def _panel(name: str) -> Image.Image:
    env, path = envs.simulated(tasks.named(name)), []
    state, over = env.reset(seed=2)[0], False
    env.on_tick = lambda *_: path.append(((truth := env.world.truth()).x_mm, truth.y_mm))
    while not over:
        state, _, ended, truncated, _ = env.step(env.task.handcrafted_action(state))
        over = ended or truncated
    arena = env.world.arena
    return paint(backdrop(arena), scene(arena, env.world.body, env.world.truth(), camera=False), path)


PARTS = {learning: 20, mujoco: 10, tether: 4, line: 2, speed: 5, editing: 0}  # and the runs of each

if __name__ == "__main__":
    by_name = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*by_name], help=f"of {', '.join(by_name)} and picture")
    parser.add_argument("--task", action="append", choices=tasks.NAMES[1:], help="only this one; repeatable")
    parser.add_argument("--runs", type=int, help="in place of each part's usual number")
    options = parser.parse_args()
    names = options.task or list(tasks.NAMES[1:])
    for title in options.parts:
        if title == "picture":
            draw(names)
            continue
        for name in names:
            print(
                f"{title:9}{name:12}{by_name[title](name, options.runs or PARTS[by_name[title]])}", flush=True
            )
