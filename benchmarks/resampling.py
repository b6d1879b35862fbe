"""Refines the learners' settings for ball and stick, on a model that resamples the simulator's decisions.

    python benchmarks/resampling.py [LEARNER ...]

A run in the simulator tells its regret only to within 250 decisions, which leaves `khepera tune` little to go
on. The model is 30 times as fast, and knows each choice's regret exactly. It remembers the last state and
macro and whether a wall is being followed, so to a learner it is no more Markov than the robot is.

Every learner gets the same search, which starts from its present settings. `default` must suit other tasks
too, so its shortfall on follow-wall and FrozenLake counts as well. regret.py judges in the simulator alone.
"""

import bisect
import functools
import random
import sys

import gymnasium
import numpy as np
import optuna
from tuning import RANGES, SEED

import learning
from khepera_lab import envs
from khepera_lab.records.contents import Trial
from khepera_lab.runs.search_space import suggest
from khepera_lab.trial_loop import play
from learning.settings import settings_of
from macros import BALL_AND_STICK as TASK
from macros import tasks

ROBOTS, DECISIONS = 12, 40_000  # of each robot
CANDIDATES, RUNS, FINALISTS, FINAL_RUNS = 40, 24, 4, 120
HOPELESS = 1500  # a run is given up at this regret
COMMON = 150  # visits, from which a history gets its own outcomes
END = -1
UNTIMED = {"ticks": 0, "seconds": 0.0, "outcome": None}


@functools.cache
def robot(task, number):
    return envs.simulated(tasks.named(task), robot_seed=SEED + number, reset="carry-on")


def decisions(number):
    """(history, action, next history) of the handcrafted policy with more or fewer mistakes."""
    env, chance, rows, timeouts = robot("ball-and-stick", number), random.Random(number), [], []
    while len(rows) < DECISIONS:
        state, _ = env.reset(seed=None if len(timeouts) % 100 else SEED + len(timeouts))
        history, mistakes, over = (state, END, END, False), chance.choice((0, 0.05, 0.15, 0.3)), False
        while not over:
            state = history[0]
            mistaken = chance.choice(np.flatnonzero(TASK.masks[state]).tolist())
            action = mistaken if chance.random() < mistakes else TASK.handcrafted_action(state)
            following, _, ended, timed_out, _ = env.step(action)
            after = following, state, action, bool(env.memory.course.side)
            rows.append((history, action, END if ended else after))
            history, over = after, ended or timed_out
        timeouts.append(timed_out)
    return rows if np.mean(timeouts) < 0.1 else []  # the task is beyond some robots


@functools.cache
def model():
    """Each context's state, cumulative chances and regrets, and the contexts in which trials began."""
    rows = [row for number in range(ROBOTS) for row in decisions(number)]
    histories, counts = np.unique([row[0] for row in rows], axis=0, return_counts=True)
    common = {tuple(each): TASK.states + i for i, each in enumerate(histories[counts >= COMMON].tolist())}
    states = [*range(TASK.states), *(history[0] for history in common)]

    def context(history):
        return END if history == END else common.get(history, history[0])

    own, shared = np.zeros((2, len(states), len(TASK.macros), len(states) + 1))
    for history, action, after in rows:
        own[context(history), action, context(after)] += 1
        shared[history[0], action, context(after)] += 1
    shared[..., 0] += 1e-3
    chances = own + 10 * shared[states] / shared[states].sum(axis=2, keepdims=True)
    chances /= chances.sum(axis=2, keepdims=True)
    handcrafted = chances[range(len(states)), [TASK.handcrafted_action(state) for state in states], :END]
    values = np.linalg.solve(np.eye(len(states)) - handcrafted, np.ones(len(states)))
    regrets = 1 + chances[..., :END] @ values - values[:, None]
    starts = [context(history) for history, _, _ in rows if history[1] == END]
    return states, chances.cumsum(axis=2).tolist(), regrets.tolist(), starts


def regret(name, settings, seed):
    """Of one run of 100 trials."""
    states, chances, regrets, starts = model()
    problem = learning.problem_of(robot("ball-and-stick", 0), TASK.discount)
    learner, chance, total = learning.make(name, problem, seed, **settings), random.Random(seed), 0.0

    def step(action):
        nonlocal context, total
        state, total = states[context], total + regrets[context][action]
        context = bisect.bisect(chances[context][action], chance.random())
        ended, timed_out = context >= len(states), trial.decisions + 1 >= TASK.max_decisions
        return state if ended else states[context], -1.0, ended, timed_out, UNTIMED

    for number in range(100):
        context = chance.choice(starts)
        play(trial := Trial(number), states[context], step, learner, TASK.masks)
        if total > HOPELESS:
            break
    return total


def shortfall(settings, seed):
    """Weighted so that 1% of follow-wall's reward, or 3 crossings of the lake, count as 1.5 decisions."""

    def reward(env, discount, trials):
        learner = learning.make("default", learning.problem_of(env, discount), seed, **settings)
        return -sum(trial.cost for trial in learning.learn_on_env(learner, env, trials, seed=seed))

    wall = reward(robot("follow-wall", seed % 6), 0.9, 60) / 900
    return 1.5 * (100 - wall) + (375 - reward(gymnasium.make("FrozenLake-v1", 200), 0.99, 500)) / 2


def loss(name, settings, seeds):
    elsewhere = np.mean([shortfall(settings, seed) for seed in seeds[::4]]) if name == "default" else 0
    return np.mean([regret(name, settings, seed) for seed in seeds]) + elsewhere


def search(name):
    """The best few candidates meet the present settings again on more runs."""
    hints = settings_of(learning.LEARNERS[name])
    space = {key: values for key, values in (RANGES | {"initial": [0.0, 25.0]}).items() if key in hints}
    whole = {key for key, values in space.items() if isinstance(values[0], int)}
    study, tried = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=SEED)), []
    for number in range(CANDIDATES):
        settings = suggest(trial := study.ask(), space, whole)
        tried.append((loss(name, settings, range(number * RUNS, (number + 1) * RUNS)), number, settings))
        study.tell(trial, tried[-1][0])
    finalists = [TASK.learner_settings.get(name, {}), *(each for *_, each in sorted(tried)[:FINALISTS])]
    losses = [loss(name, each, range(10_000, 10_000 + FINAL_RUNS)) for each in finalists]
    return f"{name!r}: {finalists[np.argmin(losses)]},  # {losses[0]:.0f} to {min(losses):.0f}"


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for each in sys.argv[1:] or [name for name in learning.LEARNERS if name != "random"]:
        print(search(each), flush=True)
