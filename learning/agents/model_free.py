"""Learners that keep action values and no model. Formulas are those of Szepesvári (1998).

A rule here has two parts: a *target* for the pair just tried, and a way to *credit* the table with it.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from learning.draws import fresh
from learning.exploration import Explore, decayed, greedy
from learning.kernels import Memory, Rule, Update, choices, masked
from learning.learner import Explorer
from learning.problem import Step
from learning.settings import Fraction, Share
from learning.summaries import OverActions, mean, worst

type Credit = Callable[[Memory, Step, float], None]


def step_size(m: Memory, count: float) -> float:
    return decayed(m.step_size, count, m.step_decay)


def relax(m: Memory, step: Step, target: float) -> None:
    """Move the pair's value a step towards the target."""
    pair = step.state, step.action
    m.q[pair] += step_size(m, float(m.tries[pair])) * (target - m.q[pair])


@functools.cache
def q_update(over_actions: Callable[..., float], credit: Credit) -> Update:
    """Q-learning (4.1). With other summaries it is (4.14), (5.12) and the rule for alternating games."""

    def update(m: Memory, step: Step) -> None:
        target = step.cost
        if step.discount > 0:
            after = step.next_state
            target += step.discount * over_actions(choices(m, after), m.action_setting[after])
        credit(m, step, target)

    return update


@functools.cache
def sarsa_rule(explore: Explore, credit: Credit) -> Rule:
    """SARSA (5.14). A step waits for the action that follows it; if none does, one is drawn."""

    def settle(m: Memory, next_action: int) -> None:
        step = Step(m.last_state, m.last_action, m.last_cost, m.last_next_state, m.last_discount)
        m.last_discount = 0.0
        credit(m, step, step.cost + step.discount * m.q[step.next_state, next_action])

    def finish(m: Memory) -> None:
        if m.last_discount > 0:
            choices(m, m.last_next_state)
            settle(m, explore(m, m.last_next_state, fresh(m), fresh(m)))

    def update(m: Memory, step: Step) -> None:
        m.tries[step.state, step.action] -= 1  # the waiting step may be of this pair, and came before
        if m.last_discount > 0 and m.last_next_state == step.state:
            settle(m, step.action)
        finish(m)
        m.tries[step.state, step.action] += 1
        m.last_state, m.last_action, m.last_cost, m.last_next_state, m.last_discount = step
        if step.discount == 0:
            credit(m, step, step.cost)

    return Rule(update, finish)


def double_update(m: Memory, step: Step) -> None:
    """One of two tables picks the next action, and the other prices it (van Hasselt's double Q-learning)."""
    ours, after = int(2 * fresh(m)), step.next_state
    target = step.cost
    if step.discount > 0:
        masked(m, m.halves[ours, after], m.mask[after])
        best = greedy(m, after, 0.0, fresh(m))
        target += step.discount * m.halves[1 - ours, after, best]
    place = ours, step.state, step.action
    m.half_tries[place] += 1
    m.halves[place] += step_size(m, float(m.half_tries[place])) * (target - m.halves[place])
    m.q[step.state, step.action] = (m.halves[place] + m.halves[1 - ours, step.state, step.action]) / 2


def stay_optimistic(m: Memory, step: Step) -> float:
    """Lower `initial`, and the table with it, if a cost shows that a value could be lower. Gives the fall."""
    least = step.cost / (1 - step.discount) if step.discount < 1 else step.cost
    fall = max(m.initial - least, 0.0)
    if fall > 0:
        m.initial = least
        for state in range(len(m.q)):
            for action in range(len(m.row)):
                m.q[state, action] -= fall
    return fall


def _raise_to(m: Memory, step: Step, target: float) -> None:
    """Q-hat (4.15). Values only rise, so they must start at or below the true ones."""
    target -= step.discount * stay_optimistic(m, step)
    m.q[step.state, step.action] = max(m.q[step.state, step.action], target)


@dataclass(eq=False, kw_only=True)
class Stepping(Explorer):
    """A learner whose n-th step for a pair is step_size / n ** step_decay."""

    step_size: Share = 1.0
    step_decay: Fraction = 0.6

    def tables(self) -> dict[str, Any]:
        # Only SARSA reads these, but learners whose memories are alike share compiled code.
        last = {f"last_{name}": kind() for name, kind in Step.__annotations__.items()}
        return {**super().tables(), **last}


@dataclass(eq=False, kw_only=True)
class QLearning(Stepping):
    """Q-learning, also of games. If `sensitive`, it allows for its own exploring."""

    family = "model-free"
    action_rules = None

    sensitive: bool = False

    def over_actions(self) -> OverActions:
        return self.exploring_summary() if self.sensitive else super().over_actions()

    def rule(self) -> Rule:
        return Rule(q_update(self.over_actions().rule, relax))


@dataclass(eq=False, kw_only=True)
class SensitiveQ(QLearning):
    """Exploration-sensitive Q-learning (5.12)."""

    family = "model-free"

    sensitive: bool = True


@dataclass(eq=False, kw_only=True)
class Sarsa(Stepping):
    """Learns the values of the policy that it follows."""

    family = "model-free"

    def rule(self) -> Rule:
        return sarsa_rule(self.explore(), relax)


@dataclass(eq=False, kw_only=True)
class DoubleQ(Stepping):
    """Q-learning without the bias of a minimum over noisy values."""

    family = "model-free"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.table("halves")[:] = self.initial

    def tables(self) -> dict[str, Any]:
        shape = 2, self.problem.states, self.problem.actions
        return {**super().tables(), "halves": (float, shape), "half_tries": (int, shape)}

    def rule(self) -> Rule:
        return Rule(double_update)


@dataclass(eq=False, kw_only=True)
class QHat(Explorer):
    """Learns the worst-case values (section 4.5)."""

    family = "model-free"
    outcome_rules = (mean, worst)

    def rule(self) -> Rule:
        return Rule(q_update(self.over_actions().rule, _raise_to))
