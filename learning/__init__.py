"""Tabular learners and planners, which minimise cost. Start with `make` to learn, or `solve` to plan."""

from learning.agents.fixed import FixedPolicy, freeze
from learning.catalogue import LEARNERS, make
from learning.kernels import Rule
from learning.learner import Explorer, Learner
from learning.planning import Criterion, solve
from learning.planning.mdp import MDP
from learning.policy_file import load_policy, load_prior, save_policy
from learning.problem import Problem, Transition
from learning.sampling import learn_on_model
from learning.training import learn_offline, learn_on_env, problem_of

__all__ = [
    "LEARNERS",
    "MDP",
    "Criterion",
    "Explorer",
    "FixedPolicy",
    "Learner",
    "Problem",
    "Rule",
    "Transition",
    "freeze",
    "learn_offline",
    "learn_on_env",
    "learn_on_model",
    "load_policy",
    "load_prior",
    "make",
    "problem_of",
    "save_policy",
    "solve",
]
