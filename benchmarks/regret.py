"""Regret: what a learner's first 100 trials cost beyond the handcrafted policy's, on an unattended robot.

    python benchmarks/regret.py ball [--picture docs/regret.png]    # every learner on ball and stick
    python benchmarks/regret.py tasks       # the tuned learners on the other built-in tasks
    python benchmarks/regret.py priors      # good, bad and partly poor priors
    python benchmarks/regret.py mujoco      # a prior from the fast engine, on MuJoCo
    python benchmarks/regret.py toys        # Taxi, CliffWalking and FrozenLake
    python benchmarks/regret.py ablation    # each part of `default` left out

Each run is on one of 16 drawn robots, and is paired with the handcrafted policy's on that robot, from the
same start. Nothing was tuned on these seeds, arenas or robots. Intervals are 95%, by resampling the pairs,
and take the robots as given.
"""

import argparse
import functools
import itertools
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np

import learning
from khepera_lab import priors
from khepera_lab.experiment import Experiment
from khepera_lab.study import Study
from macros import tasks

SEED, BALL = 190_000, "ball-and-stick"
BALL_ARENAS = {"width_mm": 600, "height_mm": 500, "balls": 4}, {"width_mm": 500, "height_mm": 450, "balls": 2}
OTHER_ARENAS = {"wall_brightness": 0.8}, {"wall_brightness": 0.9}
MODELS, ROBOTS = ("khepera2", "khepera1"), 8  # of each
RIVALS = "adp", "posterior-sampling", "q-learning", "sarsa"  # on a task that has tuned none
FEW = 4  # runs, by which the rivals are sifted
TOYS = {"Taxi": 300, "CliffWalking": 100, "FrozenLake": 500}  # and their trials
FOLDER = TemporaryDirectory()


class OnFewRobots(Experiment):
    """Calibrating a robot takes as long as several runs, so runs share robots, and more so on MuJoCo."""

    def seeds(self, learner, run):
        robot = run % (ROBOTS if self.study.engine == "planar" else 2)
        return super().seeds(learner, run)._replace(robot=super().seeds(learner, robot).robot)


def study(task, condition, learner, **settings):
    arena = (BALL_ARENAS if task == BALL else OTHER_ARENAS)[condition]
    robot = {"vary": True, "model": MODELS[condition]}
    settings = {"seed": SEED + condition, "reset": "carry-on", "arena": arena, "robot": robot} | settings
    return Study(task=task, learners=[learner], **settings)


def play(task, learner, runs, first=0, **settings):
    """Each run's trials. Runs take turns between two arenas, with a Khepera II and with a Khepera I."""
    both = [OnFewRobots(study(task, condition, learner, **settings)) for condition in (0, 1)]
    return [both[n % 2].run(*both[n % 2].learners, 1 + n // 2).trials for n in range(first, runs)]


def per_trial(runs, measure):
    return np.array([[measure(trial) for trial in run] for run in runs])


def beyond(control, runs, measure=lambda trial: -trial.reward):
    """The difference of costs, runs × trials."""
    return per_trial(runs, measure) - per_trial(control, measure)[: len(runs), : len(runs[0])]


def resampled(values):
    """The mean, then 2,000 more. Arrays of one length are resampled alike, which keeps them paired."""
    picks = np.random.default_rng(0).integers(len(values), size=(2000, len(values)))
    return np.concatenate([values.mean(axis=0)[None], values[picks].mean(axis=1)])


def interval(means, digits=0):
    low, high = np.percentile(means[1:], [2.5, 97.5])
    return f"{means[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def show(name, runs, regrets):
    """Print a row, and give the resampled regret."""
    total = regrets(runs).sum(axis=1)
    stuck = (per_trial(runs, lambda trial: trial.outcome == "timeout").sum(axis=1) >= 3).sum()
    print(
        f"  {name:34} regret {interval(resampled(total))}, 95th percentile {np.percentile(total, 95):.0f},",
        f"{stuck} of {len(total)} runs with three time-outs",
    )
    return resampled(total)


def controlled(task, runs, **settings):
    """Run the handcrafted policy, and give the function that measures other runs against it."""
    control = play(task, "handcrafted", runs, **settings)
    cost, seconds = per_trial(control, lambda trial: (-trial.reward, trial.seconds)).sum(axis=1).mean(axis=0)
    print(f"{task}: handcrafted costs {cost:.0f} in {seconds / 60:.0f} minutes")
    regrets = functools.partial(beyond, control)
    show("handcrafted", control, regrets)
    return regrets


def contest(task, runs, regrets, always=(), **settings):
    """Every rival gets `FEW` runs. The two best so far, those named in `always`, and default get them all."""
    played = {
        name: play(task, name, FEW, **settings) for name in tasks.named(task).learner_settings or RIVALS
    }
    best = {*sorted(played, key=lambda name: regrets(played[name]).mean())[:2], *always}
    played |= {name: played[name] + play(task, name, runs, FEW, **settings) for name in best}
    played["default"] = play(task, "default", runs, **settings)
    means = {name: show(name, each, regrets) for name, each in played.items()}
    rival = min(best, key=lambda name: means[name][0])
    print(f"  default - {rival}: {interval(means['default'] - means[rival])};", end=" ")
    print(f"ratio {interval(means['default'] / means[rival], 2)}")
    return {name: played[name] for name in (*always, rival, "default")}


def on_ball(options):
    regrets = controlled(BALL, options.runs)
    played = contest(BALL, options.runs, regrets, always=("adp", "q-learning"))
    played["default with a prior"] = play(BALL, advised(twin_prior()), options.runs)
    show("with a prior", played["default with a prior"], regrets)
    for name, runs in played.items():
        minutes = regrets(runs, lambda trial: trial.seconds / 60).sum(axis=1)
        print(f"  {name:34} robot minutes {interval(resampled(minutes), 1)}")
    if options.picture:
        draw({name: regrets(runs) for name, runs in played.items()}, options.picture)


def on_tasks(options):
    for task in options.task or [name for name in tasks.NAMES if name != BALL]:
        regrets = controlled(task, options.runs, trials=options.trials)
        contest(task, options.runs, regrets, trials=options.trials)


def draw(curves, path):
    import matplotlib.pyplot as plt

    from analysis.plots import COLOURS

    figure, axes = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    for name, colour in zip(sorted(curves, key=lambda name: -curves[name].mean()), COLOURS, strict=False):
        means = resampled(np.pad(curves[name].cumsum(axis=1), ((0, 0), (1, 0))).astype("f4"))
        axes.plot(means[0], color=colour, label=name, linewidth=2.5 if "default" in name else 1.2)
        band = np.percentile(means, [2.5, 97.5], axis=0)
        axes.fill_between(range(means.shape[1]), *band, color=colour, alpha=0.12, linewidth=0)
    axes.set(xlabel="trials", ylabel="decisions beyond the handcrafted policy's", xlim=(0, 100))
    axes.set_title("Regret on simulated, unattended robots (95% bands)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)


def advised(prior):
    return {"name": "default", "prior": prior}


def saved(problem, values, name="prior.yaml"):
    learning.save_policy(learning.FixedPolicy.from_values(problem, values), path := Path(FOLDER.name, name))
    return str(path)


@functools.cache
def twin_prior():
    """From the fast engine's usual arena. It knows nothing of the robots and arenas that it is used on."""
    prior = priors.from_twins(Study(seed=SEED + 2, reset="carry-on"), robots=4)
    return saved(prior.problem, prior.action_values(), "twins.yaml")


def on_mujoco(options):
    settings = {"engine": "mujoco", "trials": options.trials}
    regrets = controlled(BALL, options.runs, **settings)
    helped = show("with a prior", play(BALL, advised(twin_prior()), options.runs, **settings), regrets)
    alone = show("without", play(BALL, "default", options.runs, **settings), regrets)
    print(f"  ratio {interval(helped / alone, 2)}; saving {interval(alone - helped)}")


def with_priors(options):
    for task in options.task or (BALL, "reach-light", "t-maze"):
        regrets = controlled(task, options.runs)
        experiment = Experiment(study(task, 0, "handcrafted"))
        chosen = np.eye(experiment.problem.actions)[experiment.table.handcrafted]
        show("from handcrafted", play(task, advised("handcrafted"), options.runs), regrets)
        bad = {
            "50 for the first macro, else 100": np.where(np.indices(chosen.shape)[1], 100.0, 50.0),
            "handcrafted's choice last": 1e6 * chosen,
            "random": np.random.default_rng(SEED).random(chosen.shape),
        }
        for name, values in bad.items():
            show(name, runs := play(task, advised(saved(experiment.problem, values)), options.runs), regrets)
            shares = per_trial(runs, lambda trial: trial.outcome == "success")[:, 10:].mean(axis=1)
            print(f"    successes from trial 11: {shares.mean():.1%}, in the worst run {shares.min():.1%}")
        if task == BALL:
            with_one_poor_choice(experiment, chosen, options.runs // 2, regrets)


def with_one_poor_choice(experiment, chosen, runs, regrets):
    """In each common state in turn, the handcrafted policy is made to take another macro."""
    met = np.concatenate([trial.steps["state"] for trial in experiment.run("handcrafted").trials])
    for state in np.flatnonzero(np.bincount(met) >= 30):
        for action in np.flatnonzero(np.array(experiment.masks[state]) > chosen[state])[:1]:
            values = np.where(chosen, 0.0, np.inf)
            values[state] = np.where(np.arange(len(values[state])) == action, 0.0, np.inf)
            file = saved(experiment.problem, values)
            frozen = regrets(play(BALL, {"name": "frozen", "policy": file}, runs, trials=10))
            learnt = regrets(play(BALL, advised(file), runs, trials=50))[:, 25:]
            print(
                f"  {experiment.table.macros[action]} when {experiment.table.descriptions[state]}: regret a",
                f"trial {interval(resampled(frozen.mean(axis=1)), 1)} frozen, and",
                f"{interval(resampled(learnt.mean(axis=1)), 1)} in trials 26 to 50 of learning",
            )


def ablation(options):
    parts = {"optimism": 1e-9, "confidence": 0, "pooling": 0, "persistence": 0}
    for task in options.task or (BALL, "avoid", "reach-light"):
        regrets = controlled(task, options.runs, trials=options.trials)
        whole = show("default", play(task, "default", options.runs, trials=options.trials), regrets)
        for name, value in parts.items():
            runs = play(task, {"name": "default", name: value}, options.runs, trials=options.trials)
            print(f"    which adds {interval(show(f'no {name}', runs, regrets) - whole)}")


def toy_rewards(toy, discount, name, settings, seeds):
    """Each run's total reward, and the CPU seconds of a decision, the environment's step included."""
    env = gymnasium.make(max(each for each in gymnasium.registry if each.startswith(f"{toy}-")), 200)
    learners = [learning.make(name, learning.problem_of(env, discount), seed, **settings) for seed in seeds]
    began = time.process_time()
    runs = np.array([learning.learn_on_env(each, env, TOYS[toy], seed=each.seed) for each in learners])
    return -runs[:, :, 1].sum(axis=1), (time.process_time() - began) / runs[:, :, 0].sum()


def on_toys(options):
    """Q-learning is tuned for each, on other seeds. `default` is as it comes, and then without a part."""
    grid = [
        {"initial": initial, "epsilon": epsilon, "step_decay": decay}
        for initial, epsilon, decay in itertools.product((-20, -1, 0), (0, 0.02), (0, 0.4))
    ]
    for toy, discount in itertools.product(TOYS, (0.99, 1)):
        best = max(grid, key=lambda each: toy_rewards(toy, discount, "q-learning", each, range(2))[0].mean())
        fresh = range(SEED, SEED + options.runs)
        toy_rewards(toy, discount, "default", {}, [0])  # so that compiling is not timed
        ours, each_s = toy_rewards(toy, discount, "default", {}, fresh)
        theirs, _ = toy_rewards(toy, discount, "q-learning", best, fresh)
        print(
            f"{toy}, discount {discount}: default {interval(resampled(ours))} at {each_s * 1e6:.0f} µs,",
            end=" ",
        )
        print(f"q-learning {interval(resampled(theirs))} with {best}")
        for part in ({"confidence": 0}, {"horizon": 10**6}) if toy == "FrozenLake" else ():
            rewards, _ = toy_rewards(toy, discount, "default", part, fresh)
            print(f"  default with {part}: {interval(resampled(rewards))}")


PARTS = {
    "ball": on_ball,
    "tasks": on_tasks,
    "priors": with_priors,
    "mujoco": on_mujoco,
    "toys": on_toys,
    "ablation": ablation,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--task", action="append", help="only this task; repeatable")
    parser.add_argument("--runs", type=int, default=32, help="of a learner")
    parser.add_argument("--trials", type=int, default=100, help="for `tasks`, `mujoco` and `ablation`")
    parser.add_argument("--picture", help="where `ball` draws the regret")
    arguments = parser.parse_args()
    with FOLDER:
        PARTS[arguments.part](arguments)
