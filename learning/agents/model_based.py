"""Learners that keep a model of what they have seen, and plan on it."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from learning.agents import backups
from learning.agents.experience import model_tables, most_outcomes, recall, record, solved
from learning.agents.model_free import QLearning
from learning.kernels import Memory, Rule, Update, entry, nothing
from learning.learner import Explorer
from learning.planning import ConvergenceError
from learning.problem import Step
from learning.settings import Amount, Count, Fraction, Positive, Value
from learning.summaries import EXPECTED, OverActions, OverOutcomes, exponential_utility, mean, minimum, mixed

PRECISION = 1e-4  # the share of a value by which it may be off, once sweeps have settled
MAX_ROUNDS = 1000  # of backups.MAX_SWEEPS each, to freeze a policy under another criterion than the usual one


@dataclass(eq=False, kw_only=True)
class ModelLearner(Explorer):
    """Learns under any pair of summaries: the problem's, or those that these settings choose.

    Args:
        imagined: The pseudo-count, in tries, of an ending worth `initial` that is added to every pair.
        caution: From the expected cost at 0 to the worst case at 1.
        risk: Of an exponential utility: averse above 0, and seeking below.
        sensitive: Whether to back up the value of exploring as now, at constant ε or by rank.
    """

    outcome_rules = None
    action_rules = None

    imagined: Amount = 0.0
    caution: Fraction = 0.0
    risk: Value = 0.0
    sensitive: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.table("values")[:] = self.initial

    def check(self) -> None:
        super().check()
        if bool(self.caution) + bool(self.risk) + (self.problem.over_outcomes is not EXPECTED) > 1:
            raise ValueError("give only one of caution, risk and the problem's summary over outcomes")

    def tables(self) -> dict[str, Any]:
        states, actions = self.problem.states, self.problem.actions
        return {
            "known": 0,  # settings of some subclasses: learners whose memories are alike share compiled code
            "backups": 0,
            **super().tables(),
            "optimistic": self.imagined > 0,
            "tolerance": PRECISION * max(1 - self.problem.discount, 1e-6),
            "outcome_setting": self.over_outcomes().table(states, actions),
            "doubt": (float, (states, actions)),
            "values": (float, (states,)),
            "priority": (float, (states,)),
            "chances": (float, (most_outcomes(self.problem),)),
            "returns": (float, (most_outcomes(self.problem),)),
            **model_tables(self.problem),
        }

    def over_outcomes(self) -> OverOutcomes:
        if self.caution:
            return mixed(self.caution)
        return exponential_utility(self.risk) if self.risk else self.problem.over_outcomes

    def over_actions(self) -> OverActions:
        return self.exploring_summary() if self.sensitive else super().over_actions()

    def backup(self) -> backups.Backup:
        return backups.backing_up(self.over_outcomes().rule, self.over_actions().rule)

    def policy_values(self) -> np.ndarray:
        """The solution of the counts alone. Frozen, optimism would repeat a useless action for ever."""
        if self.over_outcomes().rule is mean and self.over_actions().rule is minimum:
            return solved(self.memory[0], self.table("values"))
        memory, tried = self.memory.copy(), self.table("tries") > 0
        memory["imagined"], memory["mask"] = 0.0, tried
        solve = entry(
            backups.rethinking(backups.by_counts, backups.until_settled(self.backup())), memory.dtype
        )
        for _ in range(MAX_ROUNDS):
            solve(memory)
            if (
                self.problem.discount == 1 or not memory["priority"].any()
            ):  # undiscounted, a loop has no limit
                return np.where(tried, memory["q"][0], np.inf)
        raise ConvergenceError(f"at discount {self.problem.discount} the values do not settle")


@dataclass(eq=False, kw_only=True)
class AdaptiveRTDP(ModelLearner):
    """Adaptive real-time dynamic programming: backs up only the states that it passes through."""

    family = "model-based"

    def rule(self) -> Rule:
        return Rule(backups.model_update(backups.by_counts, self.backup(), nothing))


@dataclass(eq=False, kw_only=True)
class ADP(ModelLearner):
    """Adaptive dynamic programming: solves its model again after every decision."""

    family = "model-based"

    def rule(self) -> Rule:
        backup = self.backup()
        return Rule(backups.model_update(backups.by_counts, backup, backups.until_settled(backup)))


@dataclass(eq=False, kw_only=True)
class PrioritizedSweeping(ModelLearner):
    """After each decision, backs up the `backups` states that most need it."""

    family = "model-based"

    backups: Count = 10

    def rule(self) -> Rule:
        backup = self.backup()
        return Rule(backups.model_update(backups.by_counts, backup, backups.most_urgent(backup)))


@dataclass(eq=False, kw_only=True)
class RMax(ModelLearner):
    """Seeks out every pair until it has tried it `known` times, and goes on counting after that."""

    family = "model-based"

    known: Count = 5
    epsilon: Fraction = 0.0

    def tables(self) -> dict[str, Any]:
        return {**super().tables(), "optimistic": True}

    def rule(self) -> Rule:
        backup = self.backup()
        return Rule(backups.model_update(backups.once_known, backup, backups.until_settled(backup)))


@dataclass(eq=False, kw_only=True)
class PosteriorSampling(ModelLearner):
    """Acts on a model drawn from its posterior: all of it after a trial, and a pair whenever it is tried."""

    family = "model-based"

    imagined: Positive = 0.3
    epsilon: Fraction = 0.0

    def rule(self) -> Rule:
        plan = backups.until_settled(self.backup())
        update = backups.model_update(backups.by_sampling, self.backup(), plan)
        return Rule(update, backups.rethinking(backups.by_sampling, plan))


@functools.cache
def _rehearsing(learn: Update) -> Update:
    def update(m: Memory, step: Step) -> None:
        record(m, step)
        learn(m, step)
        for _ in range(m.backups):
            learn(m, recall(m))

    return update


@dataclass(eq=False, kw_only=True)
class DynaQ(QLearning):
    """Q-learning on each decision, and on `backups` more that it draws from its model (Sutton's Dyna)."""

    family = "model-based"

    backups: Count = 10

    def tables(self) -> dict[str, Any]:
        return {**super().tables(), **model_tables(self.problem)}

    def rule(self) -> Rule:
        return Rule(_rehearsing(super().rule().update))
