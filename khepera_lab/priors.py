"""Action values for a session to start from, learnt on simulated twins or from earlier records."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

import learning
from khepera_lab.experiment import Experiment
from khepera_lab.records import Records
from khepera_lab.records.contents import TaskTable, Trial
from khepera_lab.study import Entry, Study
from khepera_lab.study.setups import learning_problem
from khepera_lab.trial_loop import play, replay_decisions
from macros import TaskEnv

TWINS = 40
LEARNING_TRIALS, CHECKING_TRIALS = 100, 400  # on each robot
CLOSE = 0.25  # choices within this share of the size of a state's value are put to a direct test
RIVAL_CHANCE = 0.15  # against 1 for the model's own choice, in a state met once a trial; more in a rarer one
MARGIN = 0.05  # the winner leads by this share at least, so that a session does not lightly drop it
_FEWEST_VISITS = 30


class Comparison(NamedTuple):
    """Cost from a state's first visit to the end of the trial, by the action kept to there. Each is S×A."""

    visits: np.ndarray
    mean: np.ndarray
    error: np.ndarray  # standard, of the mean

    def improved(self, policy: np.ndarray) -> np.ndarray:
        """The policy, changed wherever another action did better by more than a standard error."""
        own = np.arange(len(policy)), policy, None
        gains = (self.mean[own] - self.mean) / np.hypot(self.error[own], self.error).clip(1e-9)
        gains[self.visits < _FEWEST_VISITS] = 0
        return np.where(gains.max(axis=1) > 1, gains.argmax(axis=1), policy)


def from_twins(study: Study, robots: int = TWINS) -> learning.FixedPolicy:
    """Learn one model of many plausible robots, then test its close calls directly.

    The state is only roughly Markov, so a model can be sure of a choice that does worse when kept to.

    Args:
        study: For its task, arena, cost and any calibration. Its learners play no part.
        robots: How many twins to draw.

    Raises:
        ValueError: If the study sweeps a condition, or no trial succeeds.
    """
    if study.sweep:
        raise ValueError(
            f"a prior is trained under one condition, and this study sweeps {', '.join(study.sweep)}"
        )
    varied = {"robot": study.robot.model_copy(update={"vary": True}), "learners": [Entry(name="random")]}
    reset = "carry-on" if study.reset == "operator" else study.reset  # the simulator has no operator
    experiment = Experiment(study.model_copy(update={**varied, "reset": reset}))
    seeds = [experiment.seeds("prior", -number) for number in range(robots)]  # no study has such runs
    learner = learning.make("adp", experiment.problem, study.seed, imagined=0.3, epsilon=0.1)
    envs = [experiment.simulator(each) for each in seeds]
    trials = []
    with experiment.code.blamed():
        for env, each in zip(envs, seeds, strict=True):
            for number in range(LEARNING_TRIALS):
                state, _ = env.reset(seed=None if number else each.world)
                trials.append(Trial(number))
                play(trials[-1], state, env.step, learner, experiment.masks)
        _require_success(experiment.table, trials, "the simulated robots")
        values = learner.policy_values()
        best, policy = values.min(axis=1, keepdims=True), values.argmin(axis=1)
        size = np.abs(np.where(np.isfinite(best), best, 0.0))
        rivals = np.isfinite(values) & (values <= best + CLOSE * size)
        rarity = len(trials) / learner.table("visits").clip(1)[:, None]
        chances = np.maximum(np.eye(values.shape[1])[policy], rivals * (RIVAL_CHANCE * rarity).clip(max=1))
        chances = np.where(np.isfinite(best), chances, experiment.masks)
        policy = compare(envs, chances, CHECKING_TRIALS, study.seed).improved(policy)
    values = np.maximum(values, best + MARGIN * size)
    values[np.arange(len(values)), policy] = best[:, 0]
    return learning.FixedPolicy.from_values(experiment.problem, values)


def from_records(records: Records) -> learning.FixedPolicy:
    """One model of every learner's decisions. It runs none of the study's code.

    Raises:
        ValueError: If no trial succeeded, or the costs are in different units.
    """
    if len(records.study.sweep.get("cost", ())) > 1 and not records.task.measure:
        raise ValueError(f"{records.folder} sweeps `cost`, and a prior cannot mix decisions with seconds")
    problem = learning_problem(records.task, records.study)
    learner, masks = learning.make("artdp", problem), [tuple(mask) for mask in records.task.masks]
    successes = []
    for label, run in records.runs():
        replay_decisions(trials := records.history(label, run), learner, masks)
        successes += [trial for trial in trials if trial.outcome == "success"][:1]
    _require_success(records.task, successes, str(records.folder))
    return learning.freeze(learner)


def _require_success(task: TaskTable, trials: list[Trial], source: str) -> None:
    """With no reward of its own, a task teaches nothing until it is done once."""
    if not task.measure and all(trial.outcome != "success" for trial in trials):
        raise ValueError(f"no trial of {source} succeeded, so a prior from there could only mislead")


def compare(
    envs: Iterable[TaskEnv], chances: Sequence[Sequence[float]] | np.ndarray, trials: int, seed: int
) -> Comparison:
    """A randomised experiment: each trial draws one action for each state, and keeps to it.

    Unless the task has its own reward, a time-out costs as much again as the dearest success so far.
    """
    random, limits = np.random.default_rng(seed), np.cumsum(chances, axis=1)
    count, total, squares = np.zeros((3, *limits.shape))
    dearest = 0.0
    for env in envs:
        follower = learning.Learner(learning.problem_of(env, env.task.discount))
        for _ in range(trials):
            policy = (limits > random.random((len(limits), 1)) * limits[:, -1:]).argmax(axis=1)
            follower.q[:] = np.arange(limits.shape[1]) != policy[:, None]
            play(trial := Trial(0), env.reset()[0], env.step, follower, env.task.masks)
            steps = trial.steps
            met, first = np.unique(steps["state"], return_index=True)
            to_go = steps["cost"][::-1].cumsum()[::-1][first]
            if trial.outcome == "success":
                dearest = max(dearest, -trial.reward)
            elif not env.task.reward:  # or a policy could save seconds by failing quickly
                to_go += dearest
            for sums, added in (count, 1), (total, to_go), (squares, to_go**2):
                sums[met, policy[met]] += added
    mean = total / np.maximum(count, 1)
    variance = (squares - total * mean) / np.maximum(count - 1, 1)
    return Comparison(
        count, mean, np.where(count > 1, np.sqrt(variance.clip(0) / np.maximum(count, 1)), np.inf)
    )
