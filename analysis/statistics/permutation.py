"""Permutation tests, which shuffle whole runs between learners. For identical learners they are exact."""

import numpy as np

SHUFFLES = (199, 1999)  # the least and the most; very large studies get fewer
WORK = 10_000_000  # runs × shuffles
CHUNK = 500_000


def curves_p(curves: np.ndarray, learners: np.ndarray, strata: np.ndarray) -> float:
    """Do the learning curves (runs × blocks of trials) differ anywhere?

    The statistic is the share of a block's variance that lies between learners, summed over the blocks.
    """
    curves = _centred(curves, strata)
    spread = curves.std(axis=0)
    sums = _shuffled_sums(curves / np.where(spread > 0, spread, 1), learners, strata)
    return _rank((sums**2 / np.bincount(learners)[:, None]).sum(axis=(1, 2)))


def welch_p(values: np.ndarray, learners: np.ndarray, strata: np.ndarray) -> float:
    """The p-value of Welch's F. The F distribution's own is far too small when a few runs are skewed."""
    values, counts = _centred(values[:, None], strata), np.bincount(learners)
    sums, squares = np.moveaxis(_shuffled_sums(np.hstack([values, values**2]), learners, strata), 2, 0)
    return _rank(_welch_f(counts, sums / counts, (squares - sums**2 / counts) / (counts - 1)))


def _welch_f(counts: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """For all shuffles at once, which statsmodels cannot do. No spread is taken as a tiny one."""
    k = len(counts)
    weights = counts / np.maximum(variances, 1e-12 * np.square(means).max() + 1e-100)
    shares = weights / weights.sum(axis=-1, keepdims=True)
    between = (weights * (means - (shares * means).sum(axis=-1, keepdims=True)) ** 2).sum(axis=-1) / (k - 1)
    doubt = ((1 - shares) ** 2 / (counts - 1)).sum(axis=-1) / (k * k - 1)
    return between / (1 + 2 * (k - 2) * doubt)


def _shuffled_sums(values: np.ndarray, learners: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Shuffles × learners × columns. The first is the real labelling, and no run leaves its stratum."""
    rng, k = np.random.default_rng(0), learners.max() + 1
    total, step = np.clip(WORK // len(values), *SHUFFLES), max(CHUNK // len(values), 1)
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    sums = [_sums(values, learners[None], k)]
    for done in range(0, total, step):
        labels = np.tile(learners, (min(step, total - done), 1))
        for runs in members:
            labels[:, runs] = rng.permuted(labels[:, runs], axis=1)
        sums.append(_sums(values, labels, k))
    return np.concatenate(sums)


def _sums(values: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    bins = (labels + k * np.arange(len(labels))[:, None]).ravel()
    columns = [np.bincount(bins, np.tile(column, len(labels))) for column in values.T]
    return np.stack(columns, axis=-1).reshape(len(labels), k, -1)


def _centred(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    values = values - np.median(values, axis=0)
    return values - (_sums(values, strata[None], strata.max() + 1)[0] / np.bincount(strata)[:, None])[strata]


def _rank(statistics: np.ndarray) -> float:
    """Ties, to within rounding, count against the real labelling."""
    return float(np.mean(statistics >= statistics[0] * (1 - 1e-9) - 1e-12))
