"""The t-test that stays valid however often a study is looked at, and whenever it is stopped.

The evidence against a mean is the Bayes factor of t under a Cauchy prior on the effect size. For normal runs
it is a martingale with mean 1 when that mean is true, whatever their variance. So by Ville's inequality it
ever reaches 1/α with a chance of at most α. The prior decides only how soon a difference is found.
"""

import functools
import math

import numpy as np
from scipy import optimize, special

PRIOR_SCALE = 0.5**0.5  # in standard deviations; the customary one
HUGE_T = 1e9

# A Cauchy is a mixture of normals whose precision is chi-squared. Any finite mixture is as valid.
_CHI_SQ = np.exp(np.arange(-24.0, 4.0))
_WEIGHTS = special.softmax((np.log(_CHI_SQ) - _CHI_SQ) / 2)
_PRECISIONS = _CHI_SQ / PRIOR_SCALE**2


def log_evidence(t: float, df: float) -> float:
    """The logarithm of the Bayes factor, for a t statistic with `df` degrees of freedom."""
    df, t = _rounded(df), min(abs(t), HUGE_T)
    shrinkage = _PRECISIONS / (df + 1 + _PRECISIONS)
    logs = (np.log(shrinkage) + (df + 1) * np.log((df + t**2) / (df + t**2 * shrinkage))) / 2
    return float(logs.max() + np.log(_WEIGHTS @ np.exp(logs - logs.max())))


def boundary(df: float, alpha: float) -> float:
    """The size that t ever exceeds with a chance of at most `alpha`. It is infinite for too few runs."""
    return _boundary(_rounded(df), alpha)


@functools.lru_cache(maxsize=10_000)
def _boundary(df: float, alpha: float) -> float:
    def shortfall(log_t: float) -> float:
        return log_evidence(math.exp(log_t), df) + math.log(alpha)

    most = math.log(HUGE_T)
    return math.exp(optimize.brentq(shortfall, -5, most)) if shortfall(most) > 0 else math.inf


def _rounded(df: float) -> float:
    """To three digits, so that Welch's fractional degrees of freedom share their boundaries."""
    return float(f"{df:.3g}")
