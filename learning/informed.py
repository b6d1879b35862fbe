"""The default learner: ADP whose imagined ending is an informed guess.

Every pair's value is a weighted mean of what its own tries show, and of up to three guesses:

- *hope*, a value well below the usual one, so that each action gets tried;
- what the same action costs, beyond the best one, in states with similar features;
- what it costs beyond the best one under a prior, such as a simulator's action values.

Until a trial has truly ended, values tell only how little has been tried, so nothing is shared.
The constants were tuned on the built-in study's arena, with seeds of their own.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from learning import backups
from learning.experience import record
from learning.kernels import Finish, Memory, Rule, Update, nothing
from learning.model_based import ADP
from learning.problem import Step
from learning.settings import Amount, Fraction, Positive, Value

HOPE = 0.6  # of the way from the best value conceivable to the usual one, or to the state's own if less
FIRST_HOPE = 7.0  # times its later weight, before any trial has ended
LIKENESS, DISCERNMENT = (
    0.7,
    2.0,
)  # a feature of r times the mean effect leaves LIKENESS / exp(DISCERNMENT * r)
OWN_LEVEL_VISITS = (
    4.0  # after this many visits, a state's own value is half of the level that guesses start at
)
HABIT = 10  # tries, before an action counts as usual
MISFIT = 0.08  # a prior whose errors are this share of its values has half its weight
PRIOR_VISITS = 1000.0  # and so has any prior, in a state visited this often


def _weigh_features(m: Memory) -> None:
    """States are alike if they differ only in features that make little difference to a value."""
    effects, weights = np.zeros(len(m.likeness)), np.zeros(len(m.likeness))
    seen = np.flatnonzero(m.visits) if m.sharing > 0 else np.zeros(0, np.int64)
    for one in seen:
        for other in seen:
            differences = feature = 0
            for each in range(len(m.likeness)):
                if m.features[one, each] != m.features[other, each]:
                    differences, feature = differences + 1, each
            if differences == 1 and one < other:
                weight = 1 / (1 / m.visits[one] + 1 / m.visits[other])
                effects[feature] += weight * abs(m.values[one] - m.values[other])
                weights[feature] += weight
    mean = effects.sum() / max(weights.sum(), 1e-9) + 1e-9
    for each in range(len(m.likeness)):
        m.likeness[each] = LIKENESS * np.exp(
            -DISCERNMENT * (effects[each] + mean) / (weights[each] + 1) / mean
        )


def _ask_similar(m: Memory, state: int) -> float:
    """Their mean value, or inf. By action, `m.evidence` gets their weight and `m.extra` their excess cost."""
    level = total = 0.0
    for other in range(len(m.visits) if m.sharing > 0 and m.has_ended else 0):
        if other != state and m.visits[other]:
            likeness = m.sharing
            for each in range(len(m.likeness)):
                likeness *= 1.0 if m.features[state, each] == m.features[other, each] else m.likeness[each]
            weight = likeness * m.visits[other] / (m.visits[other] + 1)
            level, total = level + weight * m.values[other], total + weight
            for action in range(len(m.row)):
                weight = likeness * m.tries[other, action] / (m.tries[other, action] + 1)
                m.evidence[action] += weight
                m.extra[action] += weight * (m.q[other, action] - m.values[other])
    return level / total if total > 0 else np.inf


def _ask_prior(m: Memory, state: int, level: float) -> float:
    """Add the prior's view. Its value of the state takes the place of `level`, as far as it is trusted."""
    best = m.prior_values[state]
    if best == np.inf:
        return level
    weight = m.prior_weight * m.trust * PRIOR_VISITS / (PRIOR_VISITS + m.visits[state])
    for action in range(len(m.row)):
        if m.prior[state, action] < np.inf:
            m.evidence[action] += weight
            m.extra[action] += weight * (m.prior[state, action] - best)
    return best if level == np.inf else m.trust * best + (1 - m.trust) * level


def _weight_of_hope(m: Memory, state: int, action: int) -> float:
    """It lasts longer where outcomes vary, and grows with neglect, so no action is given up for ever."""
    if not m.has_ended:
        return FIRST_HOPE * m.imagined
    kinds, i = 0, m.first_outcome[state, action]
    while i:
        kinds, i = kinds + 1, m.outcomes[i].sibling
    variety = 2 * max(kinds - 1, 0) * np.cbrt(m.tries[state, action])
    neglect = np.sqrt(m.visits[state] / (m.tries[state, action] + 3)) / 2
    return m.imagined * (1 + variety) * (1 + neglect)


def guess(m: Memory, state: int) -> None:
    """Renew the imagined ending of each of a state's actions."""
    for action in range(len(m.row)):
        m.evidence[action] = m.extra[action] = 0.0
    level = _ask_prior(m, state, _ask_similar(m, state))
    own = m.visits[state] / (m.visits[state] + OWN_LEVEL_VISITS)
    level = 0.0 if level == np.inf else level + own * min(m.values[state] - level, 0.0)
    hoped = HOPE * min(m.usual, max(m.values[state] - m.initial, 0.0))
    for action in range(len(m.row)):
        hope = _weight_of_hope(m, state, action)
        weight = hope + m.evidence[action]
        informed = m.evidence[action] * (level - m.initial) + m.extra[action]
        m.excess[state, action] = (hope * hoped + informed) / weight
        m.doubt[state, action] = weight / (weight + m.tries[state, action])
        if m.tries[state, action] == 0:
            m.q[state, action] = m.initial + m.excess[state, action]
    m.priority[state] = 1.0


def _judge_prior(m: Memory) -> None:
    """Trust the prior as far as it predicts real steps. Chance errors cancel in this estimate of its bias."""
    squares = count = size = 0.0
    for state in range(len(m.q)):
        for action in range(len(m.row)):
            tries, mean, mean_square = m.tries[state, action], 0.0, 0.0
            if tries > 1 and m.prior[state, action] < np.inf:
                i = m.first_outcome[state, action]
                while i:
                    outcome = m.outcomes[i]
                    after = m.prior_values[outcome.next_state]
                    error = outcome.cost - m.prior[state, action]
                    error += outcome.discount * (after if after < np.inf else m.prior_values[state])
                    mean, mean_square = (
                        mean + outcome.probability * error,
                        mean_square + outcome.probability * error**2,
                    )
                    i = outcome.sibling
                squares, count = squares + tries * mean**2 - mean_square, count + tries - 1
                size += (tries - 1) * min(abs(m.prior[state, action]), abs(m.values[state]))
    if size > 0:
        m.trust = 1 / (1 + (max(squares, 0.0) * count / (MISFIT * size) ** 2) ** 3)
    elif squares > 0:  # the limit of that, for a prior whose values are all 0
        m.trust = 0.0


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
        _look_further(m, step)
        learn(m, step)
        if m.prior_values[step.state] < np.inf:
            _judge_prior(m)
        guess(m, step.state)
        if step.discount > 0:
            guess(m, step.next_state)
        plan(m)

    def finish(m: Memory) -> None:
        m.last_discount = 0.0
        if m.has_ended:
            m.usual = max((m.visits * m.values).sum() / m.decisions - m.initial, 0.0)
            _weigh_features(m)
        for state in range(len(m.q)):
            if m.visits[state] or m.prior_values[state] < np.inf:
                guess(m, state)
        plan(m)

    return Rule(update, finish)


@dataclass(eq=False, kw_only=True)
class InformedADP(ADP):
    """`imagined` is the weight of hope, `sharing` that of a state with the same features, in tries."""

    imagined: Positive = 0.03
    sharing: Amount = 1.5
    prior_weight: Amount = 10.0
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
            **{f"last_{name}": kind() for name, kind in Step.__annotations__.items()},
            "evidence": (float, (actions,)),
            "extra": (float, (actions,)),
            "prior": np.full((states, actions), np.inf),
            "prior_values": np.full(states, np.inf),
            "trust": 1.0,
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
