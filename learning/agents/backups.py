"""Dynamic programming on a learnt model: rule (4.5) of Szepesvári (1998).

A rule here has three parts. A *belief* turns a pair's counts into probabilities, and into a `doubt`: the
weight of an imagined ending worth `initial`. A *backup* recomputes one state. A
*plan* says which states.
"""

import functools
from collections.abc import Callable

from learning.agents.experience import record
from learning.agents.model_free import stay_optimistic
from learning.draws import gamma
from learning.kernels import Finish, Memory, Update, choices
from learning.problem import Step

type Belief = Callable[[Memory, int, int], None]
type Backup = Callable[[Memory, int], None]

MAX_SWEEPS = 2000  # after one decision. Work left over, as on a loop at discount 1, goes on after the next


def by_counts(m: Memory, state: int, action: int) -> None:
    tries = m.tries[state, action]
    m.doubt[state, action] = m.imagined / (tries + m.imagined)
    i = m.first_outcome[state, action]
    while i:
        m.outcomes[i].probability = m.outcomes[i].times / tries
        i = m.outcomes[i].sibling


def once_known(m: Memory, state: int, action: int) -> None:
    """R-max (Brafman and Tennenholtz): a pair is as good as can be until it has been tried `known` times."""
    by_counts(m, state, action)
    if m.tries[state, action] < m.known:
        m.doubt[state, action] = 1.0


def by_sampling(m: Memory, state: int, action: int) -> None:
    """A draw from the Dirichlet posterior over the outcomes seen and the imagined one."""
    total, i = 0.0, m.first_outcome[state, action]
    while i:
        m.outcomes[i].probability = gamma(m, m.outcomes[i].times)
        total += m.outcomes[i].probability
        i = m.outcomes[i].sibling
    imagined = gamma(m, m.imagined)
    m.doubt[state, action] = imagined / (total + imagined)
    i = m.first_outcome[state, action]
    while i:
        m.outcomes[i].probability /= total
        i = m.outcomes[i].sibling


@functools.cache
def backing_up(over_outcomes: Callable[..., float], over_actions: Callable[..., float]) -> Backup:
    """Recompute a state. If its value has moved, those that lead to it get a priority."""

    def backup(m: Memory, state: int) -> None:
        m.priority[state] = 0.0
        if m.visits[state] == 0:
            return
        for action in range(len(m.row)):
            count, i = 0, m.first_outcome[state, action]
            while i:
                outcome = m.outcomes[i]
                m.chances[count] = outcome.probability
                m.returns[count] = outcome.cost + outcome.discount * m.values[outcome.next_state]
                count, i = count + 1, outcome.sibling
            if count:
                seen = over_outcomes(m.chances[:count], m.returns[:count], m.outcome_setting[state, action])
                doubt = m.doubt[state, action]
                m.q[state, action] = doubt * m.initial + (1 - doubt) * seen
        value = over_actions(choices(m, state), m.action_setting[state])
        change = abs(value - m.values[state])
        if change > m.tolerance * abs(value):
            m.values[state] = value
            i = m.first_arrival[state]
            while i:
                arrival = m.outcomes[i]
                m.priority[arrival.state] = max(m.priority[arrival.state], arrival.probability * change)
                i = arrival.same_end

    return backup


@functools.cache
def until_settled(backup: Backup) -> Finish:
    def plan(m: Memory) -> None:
        for _ in range(MAX_SWEEPS):
            settled = True
            for state in range(len(m.priority)):
                if m.priority[state] > 0:
                    backup(m, state)
                    settled = False
            if settled:
                return

    return plan


@functools.cache
def most_urgent(backup: Backup) -> Finish:
    """Prioritized sweeping (Moore and Atkeson)."""

    def plan(m: Memory) -> None:
        for _ in range(m.backups):
            state = m.priority.argmax()
            if m.priority[state] == 0:
                return
            backup(m, state)

    return plan


@functools.cache
def model_update(believe: Belief, backup: Backup, plan: Finish) -> Update:
    def update(m: Memory, step: Step) -> None:
        record(m, step)
        believe(m, step.state, step.action)
        fall = stay_optimistic(m, step) if m.optimistic else 0.0
        if fall > 0:
            for state in range(len(m.values)):
                m.values[state] -= fall
                m.priority[state] = fall
        backup(m, step.state)
        if step.discount > 0:
            backup(m, step.next_state)  # the next choice is made there
        plan(m)

    return update


@functools.cache
def rethinking(believe: Belief, plan: Finish) -> Finish:
    """Form every belief anew, and plan on them."""

    def rethink(m: Memory) -> None:
        for state in range(len(m.q)):
            for action in range(len(m.row)):
                if m.tries[state, action]:
                    believe(m, state, action)
                    m.priority[state] = 1.0
        plan(m)

    return rethink
