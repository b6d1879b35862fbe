"""The default learner: it plans on the posterior mean of a model, and acts on a confidence bound.

With n tries of action a in state s, whose returns c + γ V(s′) have the mean y(s, a):

    Q(s, a) = (n y(s, a) + k(s, a) G + b(s, a)) / (n + k(s, a)),    V(s) = min Q(s, ·)

G is the optimistic value of an outcome not yet seen, k its pseudo-count, and b ≥ 0 the handicap that similar
states and a prior policy put on the action (see `pooling`). docs/default-learner.md has the equations.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from learning.agents import pooling
from learning.agents.experience import model_tables, record, solved
from learning.exploration import Explore, greedy
from learning.kernels import Memory, Rule
from learning.learner import Learner
from learning.problem import Step
from learning.settings import Amount, Positive
from learning.summaries import mean, minimum

BACKUPS = 200  # after one decision at most, which bounds its time. The rest wait for the next
TOLERANCE = 3e-4  # a change of less than this share of V(s) - H is not passed on
FIRST_BEST = -1e-30  # H at first: below 0, so that it explores even where no step has cost anything


def choose(m: Memory, state: int, u: float, v: float) -> int:
    """The least lower confidence bound. An action's noise is shrunk towards that of the state's actions.

    While the state stays the same, an action is kept to for a time. Taking turns, a spin to the left and one
    to the right would undo each other for ever, and neither would be seen to work.
    """
    unchanged = m.streak > 0 and state == m.last_state and m.row[m.last_action] < np.inf
    if unchanged and m.streak < m.persistence * np.sqrt(_lingering(m, state)):
        return int(m.last_action)
    if m.visits[state]:
        noise = (m.scatter[state] + m.noise) / (m.repeats[state] + 1)
        for action in range(len(m.row)):
            tries = m.tries[state, action]
            variance = (m.own_scatter[state, action] + noise) / max(tries, 1)
            doubt = np.sqrt(variance * (tries + 1) * np.log((m.visits[state] + 1) / (tries + 1)))
            m.row[action] -= m.confidence * doubt / (tries + _pseudo_count(m, state, action))
    return greedy(m, state, u, v)


def update(m: Memory, step: Step) -> None:
    """Count the step, renew the prior of its states and of one more in turn, and plan."""
    state, ended, known = step.state, step.discount == 0, m.outcome_count
    m.cost_scatter[state] += record(m, step)
    m.variety[state, step.action] += m.outcome_count - known
    m.spent, m.paid = m.spent + abs(step.cost), m.paid + step.cost
    m.most_discount = 1 - 1 / (m.q.size + np.sqrt(m.decisions))
    # With a goal, a reward on the way is not hoped for again and again, or any loop would beat finishing.
    m.best = min(m.best, step.cost / (1 - m.endless * min(step.discount, m.most_discount)))
    _note_progress(m, step)
    here = state if ended else step.next_state
    _meet(m, state)
    _meet(m, here)
    _renew(m, state)
    _renew(m, m.met[m.turn])
    pooling.survey(m)
    _plan(m)
    _renew(m, here)


def finish(m: Memory) -> None:
    """A trial that has failed or timed out counts against the prior. A period that lasted is a success."""
    if m.failing:
        m.credit /= 4
    elif m.endless:
        m.failures = 0
    m.failing = False


def _note_progress(m: Memory, step: Step) -> None:
    """Progress is a success or, where trials have no ending, a step that costs less than usual."""
    state, ended = step.state, step.discount == 0
    stays = not ended and step.next_state == state
    repeated = state == m.last_state and step.action == m.last_action
    m.streak = (m.streak * repeated + 1) * stays
    m.last_state, m.last_action = state, step.action
    m.lingering[state] = _lingering(m, state) + 1
    m.lingering_since[state] = m.progress
    succeeded = ended and not m.failure[step.next_state]
    m.progress += succeeded or (m.endless and step.cost < m.paid / m.decisions)
    m.failures = 0 if succeeded else m.failures + ended  # in a row
    m.failing = not succeeded and (ended or not m.endless)


def _lingering(m: Memory, state: int) -> int:
    """The visits to a state since the last progress."""
    return m.lingering[state] if m.lingering_since[state] == m.progress else 0


def _pseudo_count(m: Memory, state: int, action: int) -> float:
    """An action that has had many different outcomes is the likelier to have one more.

    Like a prior, that belief loses credit with each bad trial: spinning on the spot has many outcomes too.
    """
    return m.pseudo_count[state] * (1 + m.credit * max(m.variety[state, action] - 1, 0))


def _meet(m: Memory, state: int) -> None:
    if not m.is_met[state]:
        m.is_met[state], m.met[m.met_count], m.values[state] = True, state, m.best
        m.met_count += 1
        _renew(m, state)


def _renew(m: Memory, state: int) -> None:
    growth = np.sqrt(1 + _lingering(m, state) + np.sqrt(m.visits[state]))
    m.pseudo_count[state] = m.optimism * (1 + m.failures) * growth
    pooling.set_handicaps(m, state)
    _backup(m, state)


def _backup(m: Memory, state: int) -> None:
    """Recompute a state. If its value has moved, queue the states that lead to it."""
    value, scatter, repeats = np.inf, m.cost_scatter[state], 0
    unseen = (m.best + max(m.mean_value, m.best)) / 2
    for action in range(len(m.row)):
        tries, total, squares, i = m.tries[state, action], 0.0, 0.0, m.first_outcome[state, action]
        while i:
            outcome = m.outcomes[i]
            result = _return(m, outcome)
            total, squares = total + outcome.times * result, squares + outcome.times * result * result
            i = outcome.sibling
        if tries:
            m.means[state, action] = total / tries
            m.own_scatter[state, action] = max(squares - total * total / tries, 0.0)
            scatter, repeats = scatter + m.own_scatter[state, action], repeats + tries - 1
        k = _pseudo_count(m, state, action)
        m.q[state, action] = (total + k * unseen + m.handicap[state, action]) / (tries + k)
        if m.mask[state, action]:
            value = min(value, m.q[state, action])
    m.scatter[state], m.repeats[state] = scatter, repeats
    if abs(value - m.values[state]) > TOLERANCE * abs(value - m.best):
        m.values[state], i = value, m.first_arrival[state]
        while i:
            earlier, i = m.outcomes[i].state, m.outcomes[i].same_end
            if not m.is_queued[earlier]:
                m.is_queued[earlier], m.queue[m.queued % len(m.queue)] = True, earlier
                m.queued += 1


def _return(m: Memory, outcome: Any) -> float:
    """Where decisions differ in length, one that ends at once must not make a loop look cheap."""
    if not (m.timed and outcome.cost > 0):
        return outcome.cost + min(outcome.discount, m.most_discount) * m.values[outcome.next_state]
    idle = outcome.discount > 0 and outcome.next_state == outcome.state
    cost = max(outcome.cost, m.paid / m.decisions) if idle else outcome.cost
    return cost + outcome.discount * m.values[outcome.next_state]


def _plan(m: Memory) -> None:
    last = m.served + BACKUPS
    while m.served < min(m.queued, last):
        state = m.queue[m.served % len(m.queue)]
        m.is_queued[state] = False
        m.served += 1
        _backup(m, state)


@dataclass(eq=False, kw_only=True)
class BayesianADP(Learner):
    """Model-based, with an optimistic prior that similar states share. It needs no tuning to a scale of cost.

    Args:
        optimism: The pseudo-count, in tries, of a good outcome that has not been seen.
        confidence: How many standard errors of doubt an action is given the benefit of.
        pooling: The weight of what similar states have shown.
        persistence: After M visits to a state with no progress, an action is repeated this times √M times.
        trust: The weight of a prior's finding that an action is worse than its choice.
        deference: The weight of a prior's choice against an action of which it knows nothing.
    """

    prior_settings: ClassVar[tuple[str, ...]] = "trust", "deference"

    optimism: Positive = 0.128
    confidence: Amount = 0.187
    pooling: Amount = 4.84
    persistence: Amount = 1.04
    trust: Amount = 500.0
    deference: Amount = 2.0

    def check(self) -> None:
        if (self.problem.over_outcomes.rule, self.problem.over_actions.rule) != (mean, minimum):
            raise ValueError("default cannot learn under another criterion than expected cost; adp can")

    def tables(self) -> dict[str, Any]:
        states, actions = self.problem.states, self.problem.actions
        return {
            **super().tables(),
            **model_tables(self.problem),
            **pooling.tables(self.problem),
            **dict.fromkeys(("progress", "failures", "met_count", "queued", "served"), 0),
            **dict.fromkeys(("streak", "last_state", "last_action"), 0),
            **dict.fromkeys(("values", "pseudo_count", "scatter", "cost_scatter"), (float, (states,))),
            **dict.fromkeys(("met", "queue", "repeats", "lingering", "lingering_since"), (int, (states,))),
            **dict.fromkeys(("is_met", "is_queued"), (np.uint8, (states,))),
            **dict.fromkeys(("means", "own_scatter"), (float, (states, actions))),
            "variety": (int, (states, actions)),
            "best": FIRST_BEST,
            "credit": 1.0,
            **dict.fromkeys(("most_discount", "spent", "paid"), 0.0),
            "endless": self.problem.endless,
            "failing": False,
            "failure": np.isin(np.arange(states), self.problem.failures).astype(np.uint8),
            "prior": np.full((states, actions), np.inf),
        }

    def adopt(self, prior: ArrayLike) -> None:
        """Start from a policy. Experience overrules it.

        Args:
            prior: Action values, S×A, of which only the gaps within a state count. An action of value inf
                is not recommended, and in a state with no other the prior has no opinion.

        Raises:
            ValueError: If it has another shape, or a value that is NaN or -inf.
        """
        prior = np.asarray(prior, float)
        if prior.shape != self.q.shape or not (prior > -np.inf).all():
            raise ValueError(f"a prior must be {len(self.q)}×{self.problem.actions} numbers, finite or inf")
        self.table("prior")[:] = prior
        self.table("disfavour")[:] = pooling.disfavour(prior, self.trust, self.deference)
        unmet = self.table("is_met") == 0
        self.q[unmet] = self.table("disfavour")[unmet]

    def policy_values(self) -> np.ndarray:
        """The values of its model with no optimism. Where it has yet to act, those of its prior."""
        handicaps = self.table("handicap") / self.table("tries").clip(1)
        values = solved(self.memory[0], self.table("values"), handicaps)
        return np.where(self.table("visits")[:, None] > 0, values, self.table("prior"))

    def explore(self) -> Explore:
        return choose

    def rule(self) -> Rule:
        return Rule(update, finish)
