"""Zero-sum matrix games by the simplex method, small enough to run inside a compiled backup."""

import numpy as np

NEGLIGIBLE = 1e-12  # in a tableau whose entries start between 1 and 2


def equilibrium(q: np.ndarray, replies: int) -> tuple[float, np.ndarray, np.ndarray]:
    """The value, the minimiser's strategy and the maximiser's, where q[a * replies + b] is paid on (a, b).

    A move whose entries are all inf is not allowed. With costs scaled into [1, 2], the minimiser's
    strategy is proportional to the x ≥ 0 of greatest sum with Σ_a x[a] q[a, b] ≤ 1 for every b, that
    sum is 1 / value, and the dual prices give the maximiser's strategy.
    """
    moves = len(q) // replies
    lowest, highest = np.inf, -np.inf
    for pair in range(len(q)):
        if q[pair] < np.inf:
            lowest, highest = min(lowest, q[pair]), max(highest, q[pair])
    scale = highest - lowest if highest > lowest else 1.0

    tableau = np.zeros((replies + 1, moves + replies + 1))
    basis = np.empty(replies, np.int64)
    for b in range(replies):
        basis[b] = moves + b
        tableau[b, moves + b] = tableau[b, -1] = 1.0
        for a in range(moves):
            if q[a * replies + b] < np.inf:
                tableau[b, a] = 1 + (q[a * replies + b] - lowest) / scale
                tableau[-1, a] = -1.0
    _maximise(tableau, basis)

    total = tableau[-1, -1]
    ours, theirs = np.zeros(moves), np.zeros(replies)
    for b in range(replies):
        theirs[b] = max(tableau[-1, moves + b], 0.0) / total
        if basis[b] < moves:
            ours[basis[b]] = max(tableau[b, -1], 0.0) / total
    return lowest + (1 / total - 1) * scale, ours, theirs


def value_limits(q: np.ndarray, weights: np.ndarray, replies: int) -> tuple[np.ndarray, np.ndarray]:
    """What each player's strategy guarantees, for a stack of games: their true values lie between."""
    games, joint = q.reshape(len(q), -1, replies), weights.reshape(len(q), -1, replies)
    allowed = games < np.inf
    games = np.where(allowed, games, 0.0)
    by_move = np.einsum("sab,sb->sa", games, joint.sum(axis=1))
    by_reply = np.einsum("sab,sa->sb", games, joint.sum(axis=2))
    return (
        by_move.min(axis=1, where=allowed.any(axis=2), initial=np.inf),
        by_reply.max(axis=1, where=allowed.any(axis=1), initial=-np.inf),
    )


def _maximise(tableau: np.ndarray, basis: np.ndarray) -> None:
    """Pivot to the optimum. Taking the lowest index each time (Bland's rule) cannot cycle on ties."""
    column = 0
    while column < tableau.shape[1] - 1:
        if tableau[-1, column] < -NEGLIGIBLE:
            row = _tightest_row(tableau, basis, column)
            _pivot(tableau, row, column)
            basis[row], column = column, 0
        else:
            column += 1


def _tightest_row(tableau: np.ndarray, basis: np.ndarray, column: int) -> int:
    best, least = 0, np.inf
    for row in range(len(basis)):
        if tableau[row, column] > NEGLIGIBLE:
            ratio = max(tableau[row, -1], 0.0) / tableau[row, column]
            if ratio < least or (ratio == least and basis[row] < basis[best]):
                best, least = row, ratio
    return best


def _pivot(tableau: np.ndarray, row: int, column: int) -> None:
    height, width = tableau.shape
    pivot = tableau[row, column]
    for j in range(width):
        tableau[row, j] /= pivot
    for i in range(height):
        if i != row:
            factor = tableau[i, column]
            for j in range(width):
                tableau[i, j] -= factor * tableau[row, j]
