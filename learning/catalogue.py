"""The learners by name."""

from typing import Any

from learning.agents.bayesian import BayesianADP
from learning.agents.fixed import RandomPolicy
from learning.agents.model_based import (
    ADP,
    AdaptiveRTDP,
    DynaQ,
    PosteriorSampling,
    PrioritizedSweeping,
    RMax,
)
from learning.agents.model_free import DoubleQ, QHat, QLearning, Sarsa, SensitiveQ
from learning.agents.spreading import AggregatedQ, SpreadingQ
from learning.agents.traces import QLambda, SarsaLambda
from learning.learner import Learner
from learning.problem import Problem
from learning.settings import settings_of

LEARNERS: dict[str, type[Learner]] = {  # the classes, by the names that `make` and studies take
    "random": RandomPolicy,
    "default": BayesianADP,
    "adp": ADP,
    "artdp": AdaptiveRTDP,
    "prioritized-sweeping": PrioritizedSweeping,
    "r-max": RMax,
    "posterior-sampling": PosteriorSampling,
    "dyna-q": DynaQ,
    "q-learning": QLearning,
    "sensitive-q": SensitiveQ,
    "double-q": DoubleQ,
    "q-hat": QHat,
    "q-lambda": QLambda,
    "spreading-q": SpreadingQ,
    "aggregated-q": AggregatedQ,
    "sarsa": Sarsa,
    "sarsa-lambda": SarsaLambda,
}


def make(name: str, problem: Problem, seed: int = 0, **settings: Any) -> Learner:
    """A learner of `LEARNERS` by its name, with a seed for all its random choices, and any of its settings.

    Raises:
        ValueError: If the name or a setting is unknown, or a setting is out of range.
    """
    if name not in LEARNERS:
        raise ValueError(f"there is no learner {name!r}; choose from {', '.join(LEARNERS)}")
    known = settings_of(LEARNERS[name])
    for setting in settings:
        if setting not in known:
            raise ValueError(f"{name} has no setting {setting!r}; it has {', '.join(known) or 'none'}")
    return LEARNERS[name](problem, seed, **settings)
