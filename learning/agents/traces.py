"""Eligibility traces: an error is also credited to the pairs that led up to it."""

import functools
from dataclasses import dataclass
from typing import Any

from learning.agents.model_free import Stepping, q_update, sarsa_rule, step_size
from learning.kernels import Finish, Memory, Rule, choices
from learning.problem import Step
from learning.settings import Fraction
from learning.summaries import minimum

FAINTEST = 1e-6  # a trace below this is dropped, so a step costs the length of the trail, not of the table


def _along_trail(m: Memory, step: Step, target: float) -> None:
    """Replacing traces. Each pair moves by its own step size, as it was when the pair was tried."""
    if step.state != m.trail_end:
        _forget(m)
    pair = step.state, step.action
    if m.trace[pair] == 0:
        m.trail[m.trail_length, 0], m.trail[m.trail_length, 1] = pair
        m.trail_length += 1
    m.trace[pair] = 1.0
    m.trace_step[pair] = step_size(m, float(m.tries[pair]))
    error, kept = target - m.q[pair], 0
    for i in range(m.trail_length):
        earlier = m.trail[i, 0], m.trail[i, 1]
        m.q[earlier] += m.trace_step[earlier] * m.trace[earlier] * error
        m.trace[earlier] *= step.discount * m.trace_decay
        if m.trace[earlier] < FAINTEST:
            m.trace[earlier] = 0.0
        else:
            m.trail[kept, 0], m.trail[kept, 1] = earlier
            kept += 1
    m.trail_length, m.trail_end = kept, step.next_state


def _along_greedy_trail(m: Memory, step: Step, target: float) -> None:
    """Watkins's form: what follows an exploring action says nothing of the greedy policy before it."""
    q = choices(m, step.state)
    if m.q[step.state, step.action] > minimum(q, q):
        _forget(m)
    _along_trail(m, step, target)


def _forget(m: Memory) -> None:
    for i in range(m.trail_length):
        m.trace[m.trail[i, 0], m.trail[i, 1]] = 0.0
    m.trail_length = 0


@functools.cache
def _then_forget(first: Finish) -> Finish:
    def finish(m: Memory) -> None:
        first(m)
        _forget(m)

    return finish


@dataclass(eq=False, kw_only=True)
class Tracing(Stepping):
    """A learner with eligibility traces, which fade by `trace_decay` (λ) at each step."""

    trace_decay: Fraction = 0.8

    def tables(self) -> dict[str, Any]:
        states, actions = pairs = self.problem.states, self.problem.actions
        trail = {"trail": (int, (states * actions, 2)), "trail_length": 0, "trail_end": 0}
        return {**super().tables(), **trail, "trace": (float, pairs), "trace_step": (float, pairs)}


@dataclass(eq=False, kw_only=True)
class QLambda(Tracing):
    """Watkins's Q(λ)."""

    family = "model-free"

    def rule(self) -> Rule:
        return Rule(q_update(minimum, _along_greedy_trail), _forget)


@dataclass(eq=False, kw_only=True)
class SarsaLambda(Tracing):
    """SARSA(λ)."""

    family = "model-free"

    def rule(self) -> Rule:
        update, finish = sarsa_rule(self.explore(), _along_trail)
        return Rule(update, _then_forget(finish))
