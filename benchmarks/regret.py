"""Regret: what a learner's first 100 trials cost beyond the handcrafted policy's, on an unattended robot.

    python benchmarks/regret.py tasks [--picture docs/regret.png]    # every learner on every built-in task
    python benchmarks/regret.py priors                               # good, bad and partly poor priors
    python benchmarks/regret.py mujoco                               # a prior from the fast engine, on MuJoCo
    python benchmarks/regret.py toys                                 # Taxi, CliffWalking and FrozenLake
    python benchmarks/regret.py ablation                             # each part of `default` left out

Each run is on one of 16 drawn robots, and is paired with the handcrafted policy's on that robot, from the
same start. Nothing was tuned on these seeds, arenas or robots.
Intervals are 95%, by resampling the pairs, and take the robots as given.
"""

import argparse
import itertools
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import gymnasium
import numpy as np

import learning
from khepera_lab import priors
from khepera_lab.experiment import Experiment
from khepera_lab.study import Study
from macros import tasks

SEED, BALL = 190_000, "ball-and-stick"
BALL_ARENAS = {"width_mm": 560, "height_mm": 480, "balls": 3}, {"width_mm": 450, "height_mm": 400, "balls": 2}
OTHER_ARENAS = {"wall_brightness": 0.8}, {"wall_brightness": 0.9}
MODELS, ROBOTS = ("khepera2", "khepera1"), 8  # of each
RIVALS = "adp", "posterior-sampling", "q-learning", "sarsa"  # for a task that has tuned none of its own
TOYS = {"Taxi": 300, "CliffWalking": 100, "FrozenLake": 500}  # and their trials


class Runs(NamedTuple):
    """Each is runs × trials."""

    costs: np.ndarray
    minutes: np.ndarray
    outcomes: np.ndarray


class OnFewRobots(Experiment):
    """Calibrating a robot takes as long as ten runs, so runs share robots."""

    def seeds(self, learner, run):
        return super().seeds(learner, run)._replace(robot=super().seeds(learner, run % ROBOTS).robot)


def study(task, condition, learner, **settings):
    arena = (BALL_ARENAS if task == BALL else OTHER_ARENAS)[condition]
    robot = {"vary": True, "model": MODELS[condition]}
    settings = {"seed": SEED + condition, "reset": "carry-on", "arena": arena, "robot": robot} | settings
    return Study(task=task, learners=[learner], **settings)


def play(task, learner, runs, **settings):
    """Runs take turns between two arenas, one with a Khepera II and the other with a Khepera I."""
    both = [OnFewRobots(study(task, condition, learner, **settings)) for condition in (0, 1)]
    played = [
        each.run(*each.learners, 1 + n // 2).trials for n, each in zip(range(runs), itertools.cycle(both))
    ]
    columns = [[(-trial.reward, trial.seconds / 60, trial.outcome) for trial in run] for run in played]
    return Runs(*(np.array([[row[i] for row in run] for run in columns]) for i in range(3)))


def regrets(runs, control, field="costs"):
    ours = getattr(runs, field)
    return ours - getattr(control, field)[: len(ours)]


def resampled(values):
    """The mean, then 2,000 more. Arrays of one length are resampled alike, which keeps them paired."""
    picks = np.random.default_rng(0).integers(len(values), size=(2000, len(values)))
    return np.concatenate([values.mean(axis=0)[None], values[picks].mean(axis=1)])


def interval(means, digits=0):
    low, high = np.percentile(means[1:], [2.5, 97.5])
    return f"{means[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def show(name, runs, control):
    """Print a row, and give the resampled regret."""
    total, minutes = (regrets(runs, control, field).sum(axis=1) for field in ("costs", "minutes"))
    stuck = ((runs.outcomes == "timeout").sum(axis=1) >= 3).sum()
    print(
        f"  {name:28} regret {interval(resampled(total))}, 95th percentile {np.percentile(total, 95):.0f},",
        f"{minutes.mean():.1f} robot minutes, {stuck} of {len(total)} runs with three time-outs",
        flush=True,
    )
    return resampled(total)


def controlled(task, runs, **settings):
    control = play(task, "handcrafted", runs, **settings)
    print(f"{task}: handcrafted costs {control.costs.sum(axis=1).mean():.0f}", end=" ")
    print(f"in {control.minutes.sum(axis=1).mean():.0f} minutes")
    show("handcrafted", control, control)
    return control


def on_tasks(options):
    """Every rival gets a quarter of the runs, and the two best so far get them all."""
    for task in options.task or tasks.NAMES:
        count = options.runs * (4 if task == BALL else 1)
        control, names = controlled(task, count), [*tasks.named(task).learner_settings] or RIVALS
        played = {name: play(task, name, count // 4) for name in names}
        best = sorted(played, key=lambda name: played[name].costs.mean())[:2]
        played |= {name: play(task, name, count) for name in (*best, "default")}
        means = {name: show(name, runs, control) for name, runs in played.items()}
        rival = min(best, key=lambda name: means[name][0])
        print(f"  default - {rival}: {interval(means['default'] - means[rival])};", end=" ")
        print(f"ratio {interval(means['default'] / means[rival], 2)}", flush=True)
        if task == BALL and options.picture:
            free = [name for name in names if learning.LEARNERS[name].family == "model-free"]
            shown = {*best, min(free, key=lambda name: means[name][0]), "default"}
            curves = {name: played[name] for name in sorted(shown, key=lambda name: -means[name][0])}
            with TemporaryDirectory() as folder:
                curves["default with a prior"] = play(task, advised(twin_prior(folder)), count)
            show("default with a prior", curves["default with a prior"], control)
            draw(curves, control, options.picture)


def draw(curves, control, path):
    import matplotlib.pyplot as plt

    from analysis.plots import COLOURS

    figure, axes = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    for (name, runs), colour in zip(curves.items(), COLOURS, strict=False):
        means = resampled(np.pad(regrets(runs, control).cumsum(axis=1), ((0, 0), (1, 0))).astype("f4"))
        axes.plot(means[0], color=colour, label=name, linewidth=2.5 if "default" in name else 1.2)
        band = np.percentile(means, [2.5, 97.5], axis=0)
        axes.fill_between(range(means.shape[1]), *band, color=colour, alpha=0.12, linewidth=0)
    axes.set(
        xlabel="trials", ylabel="decisions beyond the handcrafted policy's", xlim=(0, means.shape[1] - 1)
    )
    axes.set_title("Regret on simulated, unattended robots (95% bands)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def advised(prior):
    return {"name": "default", "prior": prior}


def saved(folder, problem, values):
    learning.save_policy(
        learning.FixedPolicy.from_values(problem, values), path := Path(folder, "prior.yaml")
    )
    return str(path)


def twin_prior(folder):
    """From the fast engine's usual arena. It knows nothing of the robots and arenas that it is used on."""
    prior = priors.from_twins(Study(seed=SEED + 2, reset="carry-on"), robots=12)
    return saved(folder, prior.problem, prior.action_values())


def on_mujoco(options):
    settings = {"engine": "mujoco", "trials": options.trials}
    control = controlled(BALL, options.runs, **settings)
    with TemporaryDirectory() as folder:
        helped = show(
            "with a prior", play(BALL, advised(twin_prior(folder)), options.runs, **settings), control
        )
    alone = show("without", play(BALL, "default", options.runs, **settings), control)
    print(f"  ratio {interval(helped / alone, 2)}")


def with_priors(options):
    for task in options.task or (BALL, "t-maze"):
        control, experiment = controlled(task, options.runs), Experiment(study(task, 0, "handcrafted"))
        problem = experiment.problem
        chosen = np.eye(problem.actions)[experiment.table.handcrafted]
        show("from handcrafted", play(task, advised("handcrafted"), options.runs), control)
        bad = {
            "50 for the first macro, else 100": np.where(np.arange(problem.actions), 100.0, 50.0)
            + 0 * chosen,
            "handcrafted's choice last": 1e6 * chosen,
            "random": np.random.default_rng(SEED).random(chosen.shape),
        }
        with TemporaryDirectory() as folder:
            for name, values in bad.items():
                show(name, runs := play(task, advised(saved(folder, problem, values)), options.runs), control)
                shares = (runs.outcomes[:, 10:] == "success").mean(axis=1)
                print(
                    f"    successes from trial 11: {shares.mean():.1%}, in the worst run {shares.min():.1%}"
                )
            if task == BALL:
                with_one_poor_choice(experiment, chosen, folder, options.runs // 4)


def with_one_poor_choice(experiment, chosen, folder, runs):
    """In each common state in turn, the handcrafted policy is made to take another macro."""
    met = np.concatenate([trial.steps["state"] for trial in experiment.run("handcrafted").trials])
    for state in np.flatnonzero(np.bincount(met) >= 30):
        for action in np.flatnonzero(np.array(experiment.masks[state]) > chosen[state])[:1]:
            values = np.where(chosen, 0.0, np.inf)
            values[state] = np.where(np.arange(len(values[state])) == action, 0.0, np.inf)
            file = saved(folder, experiment.problem, values)
            frozen, learnt = (
                play(BALL, each, runs) for each in ({"name": "frozen", "policy": file}, advised(file))
            )
            print(
                f"  {experiment.table.macros[action]} when {experiment.table.descriptions[state]}:",
                f"trials 51 to 100 cost {frozen.costs[:, 50:].mean():.1f} frozen, and learning saves",
                interval(resampled(regrets(frozen, learnt)[:, 50:].mean(axis=1)), 1),
                flush=True,
            )


def ablation(options):
    parts = {"optimism": 1e-9, "confidence": 0, "pooling": 0, "persistence": 0}
    for task in options.task or (BALL, "avoid", "reach-light"):
        whole = play(task, "default", options.runs)
        print(f"{task}: what leaving out a part adds to the regret of default")
        for name, value in parts.items():
            show(f"no {name}", play(task, {"name": "default", name: value}, options.runs), whole)


def toy_rewards(toy, discount, name, settings, seeds):
    """Each run's total reward, and the CPU seconds of a decision, the environment's step included."""
    env = gymnasium.make(max(each for each in gymnasium.registry if each.startswith(f"{toy}-")), 200)
    learners = [learning.make(name, learning.problem_of(env, discount), seed, **settings) for seed in seeds]
    began = time.process_time()
    runs = np.array([learning.learn_on_env(each, env, TOYS[toy], seed=each.seed) for each in learners])
    return -runs[:, :, 1].sum(axis=1), (time.process_time() - began) / runs[:, :, 0].sum()


def on_toys(options):
    """Q-learning is tuned for each, on other seeds. `default` is as it comes."""
    grid = [
        {"initial": initial, "epsilon": epsilon, "step_decay": decay}
        for initial, epsilon, decay in itertools.product((-20, -1, 0), (0, 0.02), (0, 0.3, 0.6))
    ]
    for toy, discount in itertools.product(TOYS, (0.99, 1)):
        best = max(grid, key=lambda each: toy_rewards(toy, discount, "q-learning", each, range(2))[0].mean())
        fresh = range(SEED, SEED + options.runs)
        ours, each_s = toy_rewards(toy, discount, "default", {}, fresh)
        theirs, _ = toy_rewards(toy, discount, "q-learning", best, fresh)
        print(
            f"{toy}, discount {discount}: default {interval(resampled(ours))} at {each_s * 1e6:.0f} µs,",
            end=" ",
        )
        print(f"q-learning {interval(resampled(theirs))} with {best}", flush=True)


PARTS = {"tasks": on_tasks, "priors": with_priors, "mujoco": on_mujoco, "toys": on_toys, "ablation": ablation}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--task", action="append", help="only this task; repeatable")
    parser.add_argument(
        "--runs", type=int, default=40, help="of a learner; `tasks` gives ball and stick 4 times"
    )
    parser.add_argument("--trials", type=int, default=100, help="of a run on MuJoCo")
    parser.add_argument("--picture", help="where `tasks` draws the regret on ball and stick")
    arguments = parser.parse_args()
    PARTS[arguments.part](arguments)
