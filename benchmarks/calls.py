"""The public calls whose work grows with their input: on a usual input, and on ten times as much.

    python benchmarks/calls.py [analysis] [planning] [training] [simulating]

Times are CPU seconds, after a first call that compiles. line.py times the driver, and commands.py the calls
that commands wrap.
"""

import itertools
import sys
import tempfile
import time
from contextlib import chdir

import gymnasium
import numpy as np
import pandas as pd
import scipy.sparse
from analysis_scale import make_trials

import analysis as stats
import learning
from analysis.plots import figures
from khepera_lab import envs
from khepera_lab.experiment import Experiment
from khepera_lab.records import Records
from khepera_lab.replay import trace
from khepera_lab.runs import run_study
from khepera_lab.study import Study
from learning import planning as plan
from sim.drawing import draw

ACTIONS, OUTCOMES = 4, 3
numbers = itertools.count()


def analysis(n):
    trials = make_trials((7, 20 * n, 100))
    trials.to_csv("trials.csv", index=False)
    table = stats.read_trials("trials.csv")
    result = stats.analyze(table)
    trials = trials.assign(block=trials.trial // 26, subject=trials.learner + trials.run.astype(str))
    means = trials.groupby(["learner", "subject", "block"], as_index=False).decisions.mean()
    return {
        "read_trials": lambda: stats.read_trials("trials.csv"),
        "read_table": lambda: stats.read_table("trials.csv", "decisions", ["learner"]),
        "analyze": lambda: stats.analyze(table),
        "verdict": lambda: stats.verdict(result),
        "figures": lambda: figures(result),
        "anova": lambda: stats.anova(trials, "decisions", ["learner", "block"]),
        "mixed_anova": lambda: stats.mixed_anova(means, "decisions", "learner", "block", "subject"),
        "welch_anova": lambda: stats.welch_anova(trials, "decisions", "learner"),
        "tukey": lambda: stats.tukey(trials, "decisions", "learner"),
        "assumptions": lambda: stats.assumptions(trials, "decisions", "learner"),
    }


def random_model(states):
    rng, rows = np.random.default_rng(0), np.arange(states * ACTIONS).repeat(OUTCOMES)
    entries = np.full(len(rows), 1 / OUTCOMES), (rows, rng.integers(states, size=len(rows)))
    return scipy.sparse.csr_array(entries, (states * ACTIONS, states)), rng.random((states, ACTIONS)), 0.95


def planning(n):
    parts = random_model(300 * n)
    model = learning.MDP(*parts)
    best = learning.solve(model)
    planners = plan.value_iteration, plan.policy_iteration, plan.modified_policy_iteration
    return {
        "MDP": lambda: learning.MDP(*parts),
        **{f.__name__: lambda f=f: f(model) for f in (learning.solve, *planners, plan.linear_programme)},
        "evaluate": lambda: plan.evaluate(model, best.policy),
        "improve": lambda: plan.improve(model, best.values),
        "finite_horizon": lambda: plan.finite_horizon(model, 100),
    }


def training(n):
    model, lake = learning.MDP(*random_model(300 * n)), gymnasium.make("FrozenLake-v1")
    problem, rng, count = learning.Problem.of_model(model), np.random.default_rng(0), 3000 * n
    state, after = rng.integers(model.states, size=(2, count))
    columns = {"trial": np.arange(count) // 30, "state": state, "next_state": after, "ended": False}
    log = pd.DataFrame(columns | {"action": rng.integers(ACTIONS, size=count), "cost": rng.random(count)})
    trained, on_lake = learning.make("default", problem), learning.problem_of(lake, 0.99)
    learning.learn_offline(trained, log)
    learning.save_policy(trained, saved := f"{next(numbers)}.yaml")
    return {
        "make": lambda: learning.make("default", problem),
        "learn_on_env": lambda: learning.learn_on_env(
            learning.make("default", on_lake), lake, 100 * n, seed=0
        ),
        "learn_on_model": lambda: learning.learn_on_model(learning.make("default", problem), model, count),
        "learn_offline": lambda: learning.learn_offline(learning.make("default", problem), log),
        "freeze": lambda: learning.freeze(trained),
        "save_policy": lambda: learning.save_policy(trained, f"{next(numbers)}.yaml"),
        "load_policy": lambda: learning.load_policy(saved, problem),
        "load_prior": lambda: learning.load_prior(saved, problem),
    }


def simulating(n):
    study = Study(learners=["handcrafted", "q-learning"], runs=2, trials=30 * n)
    records = run_study(experiment := Experiment(study), f"study{n}", jobs=1)
    sweep = Study(learners=[{"name": "sarsa", "epsilon": np.linspace(0, 0.5, 5 * n).tolist()}])
    arena = {"balls": 3 * n, "width_mm": 1000, "height_mm": 1000}
    (fast := envs.simulated(arena=arena)).reset(seed=0)
    (slow := envs.emulated(arena=arena)).reset(seed=0)

    def play(env, decisions):
        state, _ = env.reset(seed=0)
        for _ in range(decisions):
            state, _, ended, timed_out, _ = env.step(env.task.handcrafted_action(state))
            state = env.reset()[0] if ended or timed_out else state

    return {
        "Experiment, by its learners": lambda: Experiment(sweep),
        "Experiment.run": lambda: experiment.run("q-learning"),
        "Records.trials": lambda: Records.read(records.folder).trials(),
        "Records.decisions": lambda: Records.read(records.folder).decisions(),
        "trace, of the last trial": lambda: trace(records.folder, "q-learning", 1, 30 * n),
        "simulated, by its balls": lambda: envs.simulated(arena=arena).reset(seed=0),
        "1,000 compiled steps, by the balls": lambda: play(fast, 1000),
        "30 emulated steps, by the balls": lambda: play(slow, 30),
        "draw, by the balls": lambda: draw(fast.world),
    }


def cpu_s(call):
    call()
    start = time.process_time()
    call()
    return time.process_time() - start


if __name__ == "__main__":
    parts = {part.__name__: part for part in (analysis, planning, training, simulating)}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for part in sys.argv[1:] or parts:
            usual, large = ({name: cpu_s(call) for name, call in parts[part](n).items()} for n in (1, 10))
            for name, seconds in usual.items():
                print(
                    f"{1000 * seconds:8.1f} ms, ×{large[name] / seconds:<5.1f} at ten times the size  {name}"
                )
