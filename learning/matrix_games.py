"""Zero-sum matrix games by the simplex method, small enough to run inside a compiled backup.

Learning and planning are full of near ties, and so of tiny pivots, which in double precision cost five
digits and more. The tableau therefore keeps each entry as two floats, its value and the rounding error
of that, in the real and imaginary parts of a complex number.
"""

import numpy as np

NEGLIGIBLE = 1e-14  # in a tableau whose entries start between 1 and 2
MAX_PIVOTS = 1_000_000  # a game of 100 moves a side takes about a thousand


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

    tableau = np.zeros((replies + 1, moves + replies + 1), np.complex128)
    basis = np.empty(replies, np.int64)
    for b in range(replies):
        basis[b] = moves + b
        tableau[b, moves + b] = tableau[b, -1] = 1.0
        for a in range(moves):
            if q[a * replies + b] < np.inf:
                tableau[b, a] = 1 + (q[a * replies + b] - lowest) / scale
                tableau[-1, a] = -1.0
    _maximise(tableau, basis)

    total = tableau[-1, -1].real
    ours, theirs = np.zeros(moves), np.zeros(replies)
    for b in range(replies):
        theirs[b] = max(tableau[-1, moves + b].real, 0.0) / total
        if basis[b] < moves:
            ours[basis[b]] = tableau[b, -1].real / total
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
    """Pivot to the optimum. Taking the lowest index each time (Bland's rule) does not cycle on ties."""
    columns = tableau.shape[1] - 1
    for _ in range(MAX_PIVOTS):
        column = 0
        while column < columns and tableau[-1, column].real >= -NEGLIGIBLE:
            column += 1
        if column == columns:
            return
        row = _tightest_row(tableau, basis, column)
        _pivot(tableau, row, column)
        basis[row] = column
    raise ArithmeticError("the simplex method did not finish a matrix game")


def _tightest_row(tableau: np.ndarray, basis: np.ndarray, column: int) -> int:
    best, least = 0, np.inf
    for row in range(len(basis)):
        if tableau[row, column].real > NEGLIGIBLE:
            ratio = tableau[row, -1].real / tableau[row, column].real
            if ratio < least or (ratio == least and basis[row] < basis[best]):
                best, least = row, ratio
    return best


def _pivot(tableau: np.ndarray, row: int, column: int) -> None:
    height, width = tableau.shape
    inverse = complex(1 / tableau[row, column].real, 0.0)
    inverse = _plus_product(inverse, inverse, _plus_product(1 + 0j, -inverse, tableau[row, column]))  # Newton
    for j in range(width):
        tableau[row, j] = _plus_product(0j, inverse, tableau[row, j])
    for i in range(height):
        if i != row:
            factor = -tableau[i, column]
            for j in range(width):
                tableau[i, j] = _plus_product(tableau[i, j], factor, tableau[row, j])
            if tableau[i, -1].real < 0:  # by a negligible amount, which a tiny pivot would magnify
                tableau[i, -1] = 0


def _plus_product(a: complex, b: complex, c: complex) -> complex:
    """a + bc to about 32 digits, each number being the sum of its two parts (Dekker's arithmetic)."""
    product, (b1, b2), (c1, c2) = b.real * c.real, _halves(b.real), _halves(c.real)
    rest = b1 * c1 - product + b1 * c2 + b2 * c1 + b2 * c2
    total = _exact_sum(a.real, product)
    return _exact_sum(total.real, total.imag + rest + a.imag + b.real * c.imag + b.imag * c.real)


def _halves(x: float) -> tuple[float, float]:
    """Two numbers of 26 bits that add up to x, so that their products are exact."""
    spread = (2**27 + 1) * x
    high = spread - (spread - x)
    return high, x - high


def _exact_sum(x: float, y: float) -> complex:
    total = x + y
    share = total - x
    return complex(total, (x - (total - share)) + (y - share))
