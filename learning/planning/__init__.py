"""Planners for known models. `solve` picks one; the others are the textbook methods."""

from learning.planning.criteria import Criterion
from learning.planning.operators import Operator
from learning.planning.planners import (
    evaluate,
    finite_horizon,
    improve,
    linear_programme,
    modified_policy_iteration,
    policy_iteration,
    value_iteration,
)
from learning.planning.results import ConvergenceError, Schedule, Solution
from learning.planning.solver import solve

__all__ = [
    "ConvergenceError",
    "Criterion",
    "Operator",
    "Schedule",
    "Solution",
    "evaluate",
    "finite_horizon",
    "improve",
    "linear_programme",
    "modified_policy_iteration",
    "policy_iteration",
    "solve",
    "value_iteration",
]
