"""What the default learner is told of an action before trying it: by similar states, and by a prior.

Each adds, by action, its weight in tries to `m.evidence`, and that times the action's cost beyond the best
one's to `m.extra`.
"""

import numpy as np

from learning.kernels import Memory

# A feature of r times the mean effect leaves LIKENESS / exp(DISCERNMENT * r) of two states' likeness.
LIKENESS, DISCERNMENT = 0.65, 3.5
MISFIT = 0.08  # a prior whose errors are this share of its values has half its weight
STATE_MISFIT, PROOF = 0.12, 4.0  # the same in one state, of errors beyond this many times what chance gives
PRIOR_VISITS = 1000.0  # and so has any prior, in a state visited this often


def weigh_features(m: Memory) -> None:
    """States are alike if they differ only in features that make little difference to a value."""
    effects, weights = np.zeros(len(m.likeness)), np.zeros(len(m.likeness))
    seen = np.flatnonzero(m.visits) if m.sharing > 0 else np.zeros(0, np.int64)
    for one in seen:
        for other in seen:
            differences = feature = 0
            for each in range(len(m.likeness)):
                if m.features[one, each] != m.features[other, each]:
                    differences, feature = differences + 1, each
            if differences == 1 and one < other:
                weight = 1 / (1 / m.visits[one] + 1 / m.visits[other])
                effects[feature] += weight * abs(m.values[one] - m.values[other])
                weights[feature] += weight
    mean = effects.sum() / max(weights.sum(), 1e-9) + 1e-9
    for each in range(len(m.likeness)):
        m.likeness[each] = LIKENESS * np.exp(
            -DISCERNMENT * (effects[each] + mean) / (weights[each] + 1) / mean
        )


def ask_similar(m: Memory, state: int) -> float:
    """Add their view. Gives their mean value, or inf."""
    level = total = 0.0
    for other in range(len(m.visits) if m.sharing > 0 and m.has_ended else 0):
        if other != state and m.visits[other]:
            likeness = m.sharing
            for each in range(len(m.likeness)):
                likeness *= 1.0 if m.features[state, each] == m.features[other, each] else m.likeness[each]
            weight = likeness * m.visits[other] / (m.visits[other] + 1)
            level, total = level + weight * m.values[other], total + weight
            for action in range(len(m.row)):
                weight = likeness * m.tries[other, action] / (m.tries[other, action] + 1)
                m.evidence[action] += weight
                m.extra[action] += weight * (m.q[other, action] - m.values[other])
    return level / total if total > 0 else np.inf


def ask_prior(m: Memory, state: int, level: float) -> float:
    """Add the prior's view. Its value of the state takes the place of `level`, as far as it is trusted."""
    best, trust = m.prior_values[state], m.trust[state]
    if best == np.inf:
        return level
    weight = m.prior_weight * trust * PRIOR_VISITS / (PRIOR_VISITS + m.visits[state])
    for action in range(len(m.row)):
        if m.prior[state, action] < np.inf:
            m.evidence[action] += weight
            m.extra[action] += weight * (m.prior[state, action] - best)
    return best if level == np.inf else trust * best + (1 - trust) * level


def judge_prior(m: Memory) -> None:
    """Trust the prior as far as it predicts real steps: over all states, and in each one.

    Chance errors cancel in these estimates of its bias. One state has few steps, so must show more than that.
    """
    squares = count = size = 0.0
    for state in range(len(m.q)):
        own_squares = own_count = own_size = 0.0
        for action in range(len(m.row)):
            tries = m.tries[state, action]
            if tries > 1 and m.prior[state, action] < np.inf:
                mean, mean_square = _errors(m, state, action)
                squares += tries * mean**2 - mean_square
                own_squares += tries * mean**2 - PROOF * mean_square
                own_count += tries - 1
                own_size += (tries - 1) * min(abs(m.prior[state, action]), abs(m.values[state]))
        m.trust[state] = _trust(own_squares, own_count, own_size, STATE_MISFIT)
        count, size = count + own_count, size + own_size
    overall = _trust(squares, count, size, MISFIT)
    for state in range(len(m.q)):
        m.trust[state] *= overall


def _errors(m: Memory, state: int, action: int) -> tuple[float, float]:
    """The mean and the mean square of the prior's error over one step."""
    mean, mean_square, i = 0.0, 0.0, m.first_outcome[state, action]
    while i:
        outcome = m.outcomes[i]
        after = m.prior_values[outcome.next_state]
        error = outcome.cost - m.prior[state, action]
        error += outcome.discount * (after if after < np.inf else m.prior_values[state])
        mean += outcome.probability * error
        mean_square += outcome.probability * error**2
        i = outcome.sibling
    return mean, mean_square


def _trust(squares: float, count: float, size: float, misfit: float) -> float:
    if squares <= 0:
        return 1.0
    allowed = (misfit * size) ** 2
    return 1 / (1 + (squares * count / allowed) ** 5) if allowed > 0 else 0.0
