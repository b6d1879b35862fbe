"""The default learner: ADP whose imagined ending is an informed guess.

Every pair's value is a weighted mean of what its own tries show, of `hope`, and of `advice`. Until a trial
has truly ended, values tell only how little has been tried, so nothing is shared between states.

docs/robot-time.md says how the constants of these three files were tuned.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from learning.agents import backups, optimism, transfer
from learning.agents.experience import record
from learning.agents.model_based import ADP
from learning.kernels import Finish, Memory, Rule, Update, nothing
from learning.problem import Step
from learning.settings import Amount, Fraction, Positive, Value

OWN_LEVEL_VISITS = 6.0  # after these, a state's own value is half of the level that advice starts at
HABIT = 10  # tries, before an action counts as usual


def guess(m: Memory, state: int) -> None:
    """Renew the imagined ending of each of a state's actions."""
    for action in range(len(m.row)):
        m.evidence[action] = m.extra[action] = 0.0
    level = transfer.ask_prior(m, state, transfer.ask_similar(m, state))
    own = m.visits[state] / (m.visits[state] + OWN_LEVEL_VISITS)
    level = 0.0 if level == np.inf else level + own * min(m.values[state] - level, 0.0)
    untried, tried, outcomes = optimism.outlook(m, state)
    for action in range(len(m.row)):
        hoped = (tried if m.tries[state, action] else untried) + optimism.handicap(m, state, action)
        hoping = optimism.weight(m, state, action, outcomes)
        weight = hoping + m.evidence[action]
        advised = m.evidence[action] * (level - m.initial) + m.extra[action]
        m.excess[state, action] = (hoping * hoped + advised) / weight
        m.doubt[state, action] = weight / (weight + m.tries[state, action])
        if m.tries[state, action] == 0:
            m.q[state, action] = m.initial + m.excess[state, action]
    m.priority[state] = 1.0


def _look_further(m: Memory, step: Step) -> None:
    """After a state's best and usual action, half of the step before counts as leading past it.

    A state that is only roughly Markov can be worth less than usual when it is reached in a certain way.
    """
    last = Step(m.last_state, m.last_action, m.last_cost, m.last_next_state, m.last_discount)
    m.last_state, m.last_action, m.last_cost, m.last_next_state, m.last_discount = step
    tries = m.tries[step.state, step.action]
    usual = tries >= HABIT and 2 * tries > m.visits[step.state]
    best = m.q[step.state, step.action] <= m.values[step.state] + 0.01 * m.usual
    if m.has_ended and last.discount > 0 and last.next_state == step.state and usual and best:
        cost, discount = last.cost + last.discount * step.cost, last.discount * step.discount
        record(m, last, -0.5)
        record(m, Step(last.state, last.action, cost, step.next_state, discount), 0.5)
        backups.by_counts(m, last.state, last.action)
        guess(m, last.state)


@functools.cache
def informed_rule(learn: Update, plan: Finish) -> Rule:
    def update(m: Memory, step: Step) -> None:
        m.has_ended = m.has_ended or step.discount == 0
        m.spent += abs(step.cost)
        for action in range(len(m.row)):
            m.offered[action] += m.mask[step.state, action]
        _look_further(m, step)
        learn(m, step)
        if m.prior_values[step.state] < np.inf:
            transfer.judge_prior(m)
        guess(m, step.state)
        if step.discount > 0:
            guess(m, step.next_state)
        plan(m)

    def finish(m: Memory) -> None:
        m.last_discount = 0.0
        if m.has_ended:
            m.usual = max((m.visits * m.values).sum() / m.decisions - m.initial, 0.0)
            transfer.weigh_features(m)
        for state in range(len(m.q)):
            if m.visits[state] or m.prior_values[state] < np.inf:
                guess(m, state)
        plan(m)

    return Rule(update, finish)


@dataclass(eq=False, kw_only=True)
class InformedADP(ADP):
    """`imagined` is the weight of hope, `sharing` that of a state with the same features, in tries.

    `specificity` is how strongly it prefers, at first, the actions that are least often allowed.
    """

    imagined: Positive = 0.022
    specificity: Amount = 1.0
    sharing: Amount = 1.5
    prior_weight: Amount = 25.0
    initial: Value = -0.001  # below 0, so that it explores even where no step has cost anything yet
    epsilon: Fraction = 0.0

    def tables(self) -> dict[str, Any]:
        states, actions, features = self.problem.states, self.problem.actions, self.problem.features
        return {
            **super().tables(),
            "sharing": 0.0 if features is None else self.sharing,
            "features": np.zeros((states, 1), np.int8) if features is None else features,
            "likeness": (float, (1 if features is None else features.shape[1],)),
            "has_ended": False,
            "usual": 0.0,
            "spent": 0.0,
            "offered": (int, (actions,)),
            **{f"last_{name}": kind() for name, kind in Step.__annotations__.items()},
            "evidence": (float, (actions,)),
            "extra": (float, (actions,)),
            "prior": np.full((states, actions), np.inf),
            "prior_values": np.full(states, np.inf),
            "trust": np.ones(states),
        }

    def adopt(self, prior: ArrayLike) -> None:
        """Start from action values, S×A, with inf where nothing is known. Experience can overrule them."""
        prior = np.asarray(prior, float)
        if prior.shape != self.q.shape or not (prior > -np.inf).all():
            raise ValueError(f"a prior must be {len(self.q)}×{self.problem.actions} numbers, finite or inf")
        values = prior.min(axis=1)
        self.table("prior")[:], self.table("prior_values")[:] = prior, values
        self.table("values")[:] = np.where(values < np.inf, values, self.table("values"))
        self.end_trial()

    def policy_values(self) -> np.ndarray:
        """In a state where it has yet to act, it keeps to its prior."""
        return np.where(self.table("visits")[:, None] > 0, super().policy_values(), self.table("prior"))

    def rule(self) -> Rule:
        backup = self.backup()
        learn = backups.model_update(backups.by_counts, backup, nothing)
        return informed_rule(learn, backups.until_settled(backup))
