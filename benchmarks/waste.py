"""What learning wastes: decisions and robot minutes in the first 100 trials, beyond handcrafted's.

    python benchmarks/waste.py [PICTURE.png]          # about twenty minutes on two cores

No setting was tuned on the arenas, robots or seeds here. Intervals are 95%, by resampling runs.
"""

import functools
import itertools
import multiprocessing
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np

import learning
from khepera_lab import envs, priors
from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import Trial
from khepera_lab.study import Study
from khepera_lab.trial_loop import play
from sim.arena import Arena
from sim.body import Body
from sim.operator import calibrated

ARENAS = {
    "600 × 600, 4 balls, Khepera II": (Arena(600, 600, 4), "khepera2"),
    "450 × 400, 2 balls, Khepera I": (Arena(450, 400, 2), "khepera1"),
    "700 × 500, 6 balls, Khepera I": (Arena(700, 500, 6), "khepera1"),
}
MODEL_FREE, MODEL_BASED = ("q-learning", "sarsa"), ("adp", "artdp")
RUNS = {"handcrafted": 1000, "default + prior": 500, "default": 500, "default + wrong prior": 100}
RUNS |= dict.fromkeys(("default without specificity", *MODEL_BASED, *MODEL_FREE), 200)
ROBOTS, TRIALS, SEED = 10, 100, 190_000
DECISIONS, MINUTES, SENSED, TRUE = range(4)
TOYS = {"Taxi": 300, "CliffWalking": 100, "FrozenLake": 500}  # and their trials
TASK = Experiment(Study())


@functools.cache
def robot(arena, number):
    return envs.simulated(arena=ARENAS[arena][0], model=ARENAS[arena][1], robot_seed=SEED + number)


def prior(job):
    """As `khepera prior --calibration` makes it. The twins share with the robot only what that measured."""
    (arena, model), number = ARENAS[job[0]], job[1]
    with TemporaryDirectory() as folder:
        calibrated(Body.drawn(model, SEED + number), arena).save(file := Path(folder, "robot.yaml"))
        study = Study(seed=SEED + number, arena=arena, robot={"calibration": str(file)})
        return priors.from_twins(study).action_values()


def reversed_choices(values):
    """A twin as wrong as can be: in each state, the best macro looks the worst."""
    known = np.ma.masked_invalid(values)
    return (known.max(axis=1, keepdims=True) + known.min(axis=1, keepdims=True) - known).filled(np.inf)


def run(job):
    arena, name, number, values = job
    seed = SEED + 1000 * list(RUNS).index(name) + number
    if "specificity" in name:
        learner = learning.make("default", TASK.problem, seed, specificity=0)
    else:
        learner = TASK.learner(name.partition(" ")[0], seed)
    if "prior" in name:
        learner.adopt(reversed_choices(values) if "wrong" in name else values)
    env, rows = robot(arena, number % ROBOTS), []
    for trial in map(Trial, range(TRIALS)):
        play(trial, env.reset(seed=None if trial.number else seed)[0], env.step, learner, TASK.masks)
        sensed = trial.outcome == "success"
        rows.append((trial.decisions, trial.seconds / 60, sensed, sensed and trial.true_success))
    return rows


def resampled(runs):
    """The mean of runs' values, then 2,000 more means of as many runs, drawn from the same robots."""
    random, by_robot = np.random.default_rng(len(runs)), runs.reshape(-1, ROBOTS)
    picks = random.integers(len(by_robot), size=(2000, *by_robot.shape))
    return np.append(runs.mean(), by_robot[picks, np.arange(ROBOTS)].mean(axis=(1, 2)))


def interval(means, digits=0):
    low, high = np.percentile(means[1:], [2.5, 97.5])
    return f"{means[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def excess(results, name, column, trials=slice(None), arenas=ARENAS):
    """Averaged over arenas. Each arena's draws are shuffled, so that they are independent."""
    means = []
    for index, arena in enumerate(arenas):
        for sign, each in (1, name), (-1, "handcrafted"):
            draws = resampled(results[arena, each][:, trials, column].sum(axis=1))
            np.random.default_rng([index, *each.encode()]).shuffle(draws[1:])
            means.append(sign * draws)
    return np.sum(means, axis=0) / len(arenas)


def report(results):
    print("Learner | wasted decisions | wasted minutes | excess a trial, last 20 | true successes | by arena")
    waste = {name: excess(results, name, DECISIONS) for name in RUNS}
    for name in RUNS:
        sums = sum(results[arena, name].sum(axis=(0, 1)) for arena in ARENAS)
        print(
            f"{name} | {interval(waste[name])} | {interval(excess(results, name, MINUTES), 1)}",
            interval(excess(results, name, DECISIONS, slice(-20, None)) / 20, 2),
            f"{sums[TRUE] / sums[SENSED]:.1%}",
            *(interval(excess(results, name, DECISIONS, arenas=[arena])) for arena in ARENAS),
            sep=" | ",
        )
    for rivals, target in (MODEL_FREE, 0.25), (MODEL_BASED, 0.5):
        best = min(rivals, key=lambda name: waste[name][0])
        print(f"default / {best}: {interval(waste['default'] / waste[best], 2)}; target at most {target}")
    print(f"with a prior / without: {interval(waste['default + prior'] / waste['default'], 2)}; target 0.25")
    totals = np.mean([results[arena, "handcrafted"].sum(axis=1).mean(axis=0) for arena in ARENAS], axis=0)
    print(f"handcrafted takes {totals[DECISIONS]:.0f} decisions and {totals[MINUTES]:.0f} minutes")


def draw(results, path):
    import matplotlib.pyplot as plt

    from analysis.charts import COLOURS

    figure, axes = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    for name, colour in zip((*MODEL_FREE, *MODEL_BASED, "default", "default + prior"), COLOURS, strict=False):
        means = np.array([excess(results, name, DECISIONS, slice(trial)) for trial in range(TRIALS + 1)])
        axes.plot(means[:, 0], color=colour, label=name, linewidth=2.5 if "default" in name else 1.2)
        axes.fill_between(
            range(TRIALS + 1), *np.percentile(means, [2.5, 97.5], axis=1), color=colour, alpha=0.12
        )
    axes.set(xlabel="trials", ylabel="decisions beyond the handcrafted policy's", xlim=(0, TRIALS))
    axes.set_title("What learning wastes, measured in simulation (95% bands)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def toy_rewards(job):
    toy, name, settings, seeds = job
    latest = max(each for each in gymnasium.registry if each.startswith(f"{toy}-"))
    env = gymnasium.make(latest, max_episode_steps=200)
    learners = [learning.make(name, learning.problem_of(env, 0.99), seed, **settings) for seed in seeds]
    runs = [learning.learn_on_env(each, env, TOYS[toy], seed=each.seed) for each in learners]
    return np.array([-sum(trial.cost for trial in trials) for trials in runs])


def toys(pool):
    """Q-learning is tuned for each, on other seeds. `default` is as it comes."""
    grid = [
        {"initial": initial, "epsilon": epsilon, "step_size": size, "step_decay": decay}
        for initial, epsilon, (size, decay) in itertools.product(
            (-20, -1, 0, 10), (0, 0.05), ((1, 0), (1, 0.3), (1, 0.6), (0.3, 0))
        )
    ]
    for toy, trials in TOYS.items():
        scores = pool.map(toy_rewards, [(toy, "q-learning", each, range(4)) for each in grid])
        best, fresh = grid[np.mean(scores, axis=1).argmax()], range(SEED, SEED + 100)
        ours, theirs = pool.map(toy_rewards, [(toy, "default", {}, fresh), (toy, "q-learning", best, fresh)])
        print(f"{toy}, reward in {trials} trials: default {interval(resampled(ours))},", end=" ")
        print(f"q-learning {interval(resampled(theirs))} at {best}", flush=True)


def main(picture=None):
    TASK.warm_up()
    with multiprocessing.Pool() as pool:
        robots = list(itertools.product(ARENAS, range(ROBOTS)))
        twins = dict(zip(robots, pool.map(prior, robots, 1), strict=True))
        results = {
            (arena, name): np.array(
                pool.map(run, [(arena, name, n, twins[arena, n % ROBOTS]) for n in range(runs)]), float
            )
            for arena in ARENAS
            for name, runs in RUNS.items()
        }
        report(results)
        if picture:
            draw(results, picture)
        toys(pool)


if __name__ == "__main__":
    main(*sys.argv[1:])
