"""Q-learning that also updates the states like the one it was in (Szepesvári 1998, sections 4.3 and 4.6)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from learning.agents.model_free import Stepping, q_update, step_size
from learning.exploration import decayed
from learning.kernels import Memory, Rule
from learning.problem import Step
from learning.settings import Fraction
from learning.summaries import minimum


def _spread(m: Memory, step: Step, target: float) -> None:
    """Rule (4.6). A pair's count is the sum of its shares, so steps of 1/n give their weighted mean."""
    for other in range(len(m.q)):
        pair, share = (other, step.action), m.similarity[step.state, other]
        if share > 0:
            if other != step.state:
                share = decayed(share, m.tries[pair] + 1.0, m.spread_decay)
            m.shares[pair] += share
            m.q[pair] += share * step_size(m, max(m.shares[pair], 1.0)) * (target - m.q[pair])


@dataclass(eq=False, kw_only=True)
class Sharing(Stepping):
    """Subclasses say how alike two states are."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for state, row in enumerate(self.table("similarity")):
            row[:] = self.similarity(state)
            if not (row[state] > 0 and ((row >= 0) & (row <= 1)).all()):
                raise ValueError(f"state {state}: similarity must be from 0 to 1, and above 0 to itself")

    def similarity(self, state: int) -> np.ndarray:
        """The share of a decision made in `state` that each state gets. Without features, only itself."""
        if self.problem.features is None:
            return np.arange(self.problem.states) == state
        return self.likeness(self.problem.features != self.problem.features[state])

    def likeness(self, differs: np.ndarray) -> np.ndarray:
        """The similarity of each state, given which of its features differ."""
        return differs.sum(axis=1) == 0

    def tables(self) -> dict[str, Any]:
        states, actions = self.problem.states, self.problem.actions
        shared = {"similarity": (float, (states, states)), "shares": (float, (states, actions))}
        return {"spread": 0.0, "spread_decay": 0.0, **super().tables(), **shared}

    def rule(self) -> Rule:
        return Rule(q_update(minimum, _spread))

    def policy_values(self) -> np.ndarray:
        return np.where(self.table("shares") > 0, self.q, np.inf)


@dataclass(eq=False, kw_only=True)
class SpreadingQ(Sharing):
    """A state gets `spread` to the power of the number of features that differ.

    That is divided by (1 + its own tries) ** spread_decay. At 0 spreading is fixed, and biases the limit.
    """

    family = "model-free"

    spread: Fraction = 0.3
    spread_decay: Fraction = 1.0

    def likeness(self, differs: np.ndarray) -> np.ndarray:
        return self.spread ** differs.sum(axis=1)


@dataclass(eq=False, kw_only=True)
class AggregatedQ(Sharing):
    """States with the same features share their values (4.11), leaving out those named in `ignore`."""

    family = "model-free"

    ignore: str = ""

    def check(self) -> None:
        super().check()
        for name in self._ignored():
            if name not in self.problem.feature_names:
                known = ", ".join(self.problem.feature_names) or "none"
                raise ValueError(f"ignore names no feature {name!r}; the problem has {known}")

    def likeness(self, differs: np.ndarray) -> np.ndarray:
        differs[:, [self.problem.feature_names.index(name) for name in self._ignored()]] = False
        return super().likeness(differs)

    def _ignored(self) -> list[str]:
        return self.ignore.replace(",", " ").split()
