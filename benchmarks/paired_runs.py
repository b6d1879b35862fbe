"""Unattended runs on drawn robots, with each trial's regret against the handcrafted policy.

Once two runs differ in one choice, their worlds drift apart, and luck swamps the difference of their costs.
So at a trial's first departure from the handcrafted policy, that policy finishes the trial in a copy of the
world. The regret is the difference, and exactly 0 for a trial with no departure. It leaves out what a learner
does to later trials by moving the balls. An endless task has no such pairs, so there it is left at 0.
"""

import functools
import json
import multiprocessing
import os

import numpy as np

from khepera_jit import restorer
from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import Trial
from khepera_lab.study import Study
from khepera_lab.trial_loop import play

SEED, BALL = 290_000, "ball-and-stick"
BALL_ARENAS = {"width_mm": 600, "height_mm": 500, "balls": 4}, {"width_mm": 500, "height_mm": 450, "balls": 2}
OTHER_ARENAS = {"wall_brightness": 0.8}, {"wall_brightness": 0.9}
MODELS = "khepera2", "khepera1"
ROBOTS = {"planar": 12, "mujoco": 2}  # of each model: calibrating one takes as long as several runs
ROW = np.dtype([*((name, float) for name in ("cost", "seconds", "regret")), ("outcome", "U7")])


@functools.cache
def experiment_of(task, condition, learner, settings="{}"):
    """The conditions are two arenas, one with Khepera IIs and one with Khepera Is. The last two are JSON."""
    arena = (BALL_ARENAS if task == BALL else OTHER_ARENAS)[condition]
    robot = {"vary": True, "model": MODELS[condition]}
    usual = {"seed": SEED + condition, "reset": "carry-on", "arena": arena, "robot": robot}
    return Experiment(Study(task=task, learners=[json.loads(learner)], **usual | json.loads(settings)))


def runs_of(task, learner, runs, first=0, **settings):
    """An array of `ROW`, runs × trials. The runs take turns between the conditions."""
    run = functools.partial(_run, task, json.dumps(learner), json.dumps(settings))
    return np.array(_pool().map(run, range(first, runs), chunksize=2))


@functools.cache
def _pool():
    return multiprocessing.Pool()


def _run(task, learner, settings, index):
    experiment, number = experiment_of(task, index % 2, learner, settings), 1 + index // 2
    (label,) = experiment.learners
    robot = experiment.seeds(label, number % ROBOTS[experiment.study.engine]).robot
    seeds = experiment.seeds(label, number)._replace(robot=robot)
    env, agent = experiment.simulator(seeds), experiment.learner(label, seeds.learner)
    rows = np.zeros(experiment.study.trials, ROW)
    for place in range(len(rows)):
        trial = Trial(place + 1)
        pair = _Pair(env, experiment.table.handcrafted, experiment.start(env, label, seeds, trial.number))
        play(trial, pair.state, pair.step, agent, experiment.masks)
        rows[place] = -trial.reward, trial.seconds, pair.regret, trial.outcome
    return rows


class _Pair:
    """Steps an environment through one trial, and keeps its regret."""

    def __init__(self, env, handcrafted, state):
        self.env, self.handcrafted, self.state = env, handcrafted, state
        self.departed, self.regret = False, 0.0

    def step(self, action):
        if not (self.departed or self.env.task.endless or action == self.handcrafted[self.state]):
            in_a_copy = _restoring if hasattr(self.env.backend, "_record") else _in_a_fork
            self.departed, self.regret = True, in_a_copy(self.env, self._reward_by_hand)
        result = self.state, reward, *_ = self.env.step(action)
        self.regret -= self.departed * reward
        return result

    def _reward_by_hand(self):
        state, total, over = self.state, 0.0, False
        while not over:
            state, reward, ended, timed_out, _ = self.env.step(self.handcrafted[state])
            total, over = total + reward, ended or timed_out
        return total


def _restoring(env, function):
    """The compiled simulator keeps all in two records, which is far quicker than a fork."""
    restorers, fields = [restorer(env.world.record), restorer(env.backend._record)], dict(vars(env))
    result = function()
    for restore in restorers:
        restore()
    vars(env).update(fields)
    return result


def _in_a_fork(env, function):
    ours, theirs = multiprocessing.Pipe()
    if not (child := os.fork()):
        try:
            theirs.send(function())
        finally:
            os._exit(0)
    theirs.close()
    os.waitpid(child, 0)
    return ours.recv()
