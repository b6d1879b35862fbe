"""The learners by name."""

from typing import Any

from learning.agents.fixed import RandomPolicy
from learning.agents.informed import InformedADP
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

LEARNERS: dict[str, type[Learner]] = {
    "random": RandomPolicy,
    "default": InformedADP,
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
    if name not in LEARNERS:
        raise ValueError(f"there is no learner {name!r}; choose from {', '.join(LEARNERS)}")
    known = settings_of(LEARNERS[name])
    for setting in settings:
        if setting not in known:
            raise ValueError(f"{name} has no setting {setting!r}; it has {', '.join(known) or 'none'}")
    return LEARNERS[name](problem, seed, **settings)
