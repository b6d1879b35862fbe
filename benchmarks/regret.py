"""Regret: what a learner's first 100 trials cost beyond the handcrafted policy's, on an unattended robot.

    python benchmarks/regret.py ball [--picture docs/regret.png]    # every learner on ball and stick
    python benchmarks/regret.py tasks       # the tuned learners on the other built-in tasks
    python benchmarks/regret.py priors      # good, bad and partly poor priors
    python benchmarks/regret.py mujoco      # a prior from the fast engine, on MuJoCo
    python benchmarks/regret.py toys        # Taxi, CliffWalking and FrozenLake
    python benchmarks/regret.py ablation    # each part of `default` left out

Nothing was tuned on the seeds, arenas or robots of paired_runs.py. Intervals are 95%, by resampling the runs,
and take the robots as given.
"""

import argparse
import itertools
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np
from paired_runs import BALL, SEED, experiment_of, runs_of

import learning
from khepera_lab import priors
from khepera_lab.study import Study
from macros import tasks

SIFTING = 20  # rivals are sifted on this many times fewer runs, and the best three on four times those
TOYS = {"Taxi": 300, "CliffWalking": 100, "FrozenLake": 500}  # and their trials


def resampled(values):
    """The mean, then 2,000 more. Arrays of one length are resampled alike, which keeps them paired."""
    picks = np.random.default_rng(0).integers(len(values), size=(2000, len(values)))
    return np.array([values.mean(axis=0), *(values[each].mean(axis=0) for each in picks)])


def interval(means, digits=0):
    low, high = np.percentile(means[1:], [2.5, 97.5])
    return f"{means[0]:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


class Contest:
    """Learners on one task, beside the handcrafted policy."""

    def __init__(self, task, runs, **settings):
        self.task, self.runs, self.settings = task, runs, settings
        self.control = self.play("handcrafted")
        cost, seconds = (self.control[each].sum(axis=1).mean() for each in ("cost", "seconds"))
        print(f"{task}: handcrafted costs {cost:.0f} in {seconds / 60:.0f} minutes")
        self.show("handcrafted", self.control)

    def play(self, learner, runs=None, first=0):
        return runs_of(self.task, learner, runs or self.runs, first, **self.settings)

    def beyond(self, runs, column="cost"):
        """The plain difference from the control's run on the same robot, from the same start."""
        return runs[column] - self.control[column][: len(runs)]

    def regrets(self, runs):
        return self.beyond(runs) if tasks.named(self.task).endless else runs["regret"]

    def show(self, name, runs):
        """Print a row, and give the resampled regret."""
        total, stuck = self.regrets(runs).sum(axis=1), (runs["outcome"] == "timeout").sum(axis=1) >= 3
        print(
            f"  {name:34} regret {interval(resampled(total))}, 95th percentile",
            f"{np.percentile(total, 95):.0f}; plain difference",
            f"{interval(resampled(self.beyond(runs).sum(axis=1)))}, or",
            f"{self.beyond(runs, 'seconds').sum(axis=1).mean() / 60:.1f} minutes;",
            f"{stuck.sum()} of {len(total)} runs with three time-outs",
            flush=True,
        )
        return resampled(total)

    def against_all(self):
        """Only the best rival gets as many runs as `default`. Gives each learner's runs."""
        rivals = [name for name in learning.LEARNERS if name not in ("random", "default")]
        played = {name: self.play(name, self.runs // SIFTING) for name in rivals}
        for kept, runs in (3, 4 * self.runs // SIFTING), (1, self.runs):
            rivals = sorted(rivals, key=lambda name: self.regrets(played[name]).mean())[:kept]
            played |= {n: np.concatenate([played[n], self.play(n, runs, len(played[n]))]) for n in rivals}
        played["default"] = self.play("default")
        means = {name: self.show(name, each) for name, each in played.items()}
        ours, theirs = means["default"], means[rivals[0]]
        print(f"  default - {rivals[0]}: {interval(ours - theirs)}; ratio {interval(ours / theirs, 2)}")
        return played


def on_ball(options):
    contest = Contest(BALL, options.runs)
    played = contest.against_all()
    played["default with a prior"] = contest.play(advised(twin_prior(options)), options.runs // 2)
    contest.show("default with a prior", played["default with a prior"])
    if options.picture:
        most = [name for name, runs in played.items() if len(runs) > options.runs // SIFTING]
        draw({name: played[name]["regret"] for name in most}, options.picture)


def on_tasks(options):
    for task in options.task or [name for name in tasks.NAMES if name != BALL]:
        Contest(task, options.runs, trials=options.trials).against_all()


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
    learning.save_policy(learning.FixedPolicy.from_values(problem, values), path := FOLDER / name)
    return str(path)


def twin_prior(options):
    """As `khepera prior` makes it, in the usual arena. It knows nothing of the robots and arenas here."""
    if options.prior:
        return options.prior
    prior = priors.from_twins(Study(seed=SEED + 2, reset="carry-on"))
    return saved(prior.problem, prior.action_values(), "twins.yaml")


def on_mujoco(options):
    """Each trial has its own control, so the handcrafted policy needs no runs."""
    learners = {"with a prior": advised(twin_prior(options)), "without": "default"}
    means = {}
    for name, learner in learners.items():
        runs = runs_of(BALL, learner, options.runs, engine="mujoco", trials=options.trials)
        means[name] = resampled(runs["regret"].sum(axis=1))
        print(f"{name}: regret {interval(means[name])}; {np.mean(runs['outcome'] == 'success'):.1%} succeed")
    print(f"which saves {interval(means['without'] - means['with a prior'])}")


def with_priors(options):
    for task in options.task or (BALL, "reach-light", "t-maze"):
        contest, experiment = Contest(task, options.runs), experiment_of(task, 0, '"handcrafted"')
        chosen = np.eye(experiment.problem.actions)[experiment.table.handcrafted]
        contest.show("from handcrafted", contest.play(advised("handcrafted")))
        bad = {
            "50 for the first macro, else 100": np.where(np.indices(chosen.shape)[1], 100.0, 50.0),
            "handcrafted's choice last": 1e6 * chosen,
            "random": np.random.default_rng(SEED).random(chosen.shape),
        }
        print(f"    successes from trial 11: {late_successes(contest.control)}")
        for number, (name, values) in enumerate(bad.items()):
            runs = contest.play(advised(saved(experiment.problem, values, f"{task}-{number}.yaml")))
            contest.show(name, runs)
            print(f"    successes from trial 11: {late_successes(runs)}")
        if task == BALL:
            with_one_poor_choice(experiment, chosen, options.runs // 2)


def late_successes(runs):
    shares = (runs["outcome"][:, 10:] == "success").mean(axis=1)
    return f"{shares.mean():.1%}, in the worst run {shares.min():.1%}"


def with_one_poor_choice(experiment, chosen, runs):
    """In each common state in turn, the handcrafted policy is made to take another macro."""
    met = np.concatenate([trial.steps["state"] for trial in experiment.run("handcrafted").trials])
    for state in np.flatnonzero(np.bincount(met) >= 30):
        for action in np.flatnonzero(np.array(experiment.masks[state]) > chosen[state])[:1]:
            values = np.where(chosen, 0.0, np.inf)
            values[state] = np.where(np.arange(len(values[state])) == action, 0.0, np.inf)
            file = saved(experiment.problem, values, f"poor-{state}.yaml")
            frozen = runs_of(BALL, {"name": "frozen", "policy": file}, runs, trials=10)["regret"]
            learnt = runs_of(BALL, advised(file), runs, trials=60)["regret"][:, 40:]
            print(
                f"  {experiment.table.macros[action]} when {experiment.table.descriptions[state]}: regret a",
                f"trial {interval(resampled(frozen.mean(axis=1)), 1)} frozen, and",
                f"{interval(resampled(learnt.mean(axis=1)), 1)} in trials 41 to 60 of learning",
            )


def ablation(options):
    parts = {"optimism": 1e-9, "confidence": 0, "pooling": 0, "persistence": 0}
    for task in options.task or (BALL, "avoid", "follow-wall"):
        contest = Contest(task, options.runs, trials=options.trials)
        whole = contest.show("default", contest.play("default"))
        for name, value in parts.items():
            means = contest.show(f"no {name}", contest.play({"name": "default", name: value}))
            print(f"    which adds {interval(means - whole)}")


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
    parser.add_argument("--runs", type=int, default=200, help="of a learner")
    parser.add_argument("--trials", type=int, default=100, help="for `tasks`, `mujoco` and `ablation`")
    parser.add_argument("--picture", help="where `ball` draws the regret")
    parser.add_argument("--prior", help="a file from `khepera prior`, to spare making one")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        FOLDER = Path(scratch)
        PARTS[arguments.part](arguments)
