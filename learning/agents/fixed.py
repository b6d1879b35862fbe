"""Policies that do not learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from learning.learner import Learner
from learning.problem import Problem
from learning.summaries import MINIMUM


@dataclass(eq=False)
class RandomPolicy(Learner):
    """Any allowed action, each as likely as another."""

    family = "fixed"


class FixedPolicy(Learner):
    """One action for each state. Where that is None or masked, any allowed action.

    Raises:
        ValueError: If `actions_by_state` does not fit the problem.
    """

    family = "fixed"

    def __init__(self, problem: Problem, actions_by_state: Sequence[int | None], seed: int = 0) -> None:
        super().__init__(problem, seed)
        if len(actions_by_state) != problem.states:
            raise ValueError(f"the policy has {len(actions_by_state)} states, the problem {problem.states}")
        values = np.full(self.q.shape, np.inf)
        for state, action in enumerate(actions_by_state):
            if action is not None:
                if action not in range(problem.actions):
                    raise ValueError(f"state {state}: there is no action {action}")
                values[state, int(action)] = 0.0
        self._prefer(values)

    @classmethod
    def from_values(cls, problem: Problem, values: np.ndarray, seed: int = 0) -> Self:
        """Takes the allowed action of least value. Those of value inf come last."""
        policy = cls(problem, [None] * problem.states, seed)
        if values.shape != policy.q.shape or not (values > -np.inf).all():
            raise ValueError(f"values must be {problem.states}×{problem.actions} numbers, finite or inf")
        policy._prefer(values)
        return policy

    def action_values(self) -> np.ndarray:
        return self._values.copy()

    def policy_values(self) -> np.ndarray:
        return self.action_values()

    def _prefer(self, values: np.ndarray) -> None:
        self._values = np.array(values, float)
        self.q[:] = np.minimum(values, np.finfo(float).max)  # inf would mean masked


def freeze(learner: Learner) -> FixedPolicy:
    """The best policy that a learner knows, with no more exploring or learning.

    Raises:
        ValueError: Under a summary over actions, as in a game, where `strategy` gives the policy.
    """
    if learner.problem.over_actions is not MINIMUM:
        raise ValueError("under a summary over actions the policy is not the greedy one: use strategy(state)")
    return FixedPolicy.from_values(learner.problem, learner.policy_values(), learner.seed)
