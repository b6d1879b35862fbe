"""Policy evaluation by BiCGSTAB, preconditioned by an incomplete factorisation that is exact on chains.

The system is (I - L - U) x = r, with L and U the weights on earlier and on later states. The
preconditioner is (D - L) D⁻¹ (D - U), with the diagonal D that makes its own diagonal 1. Split between the
two sides of the system, it costs no more to apply than the matrix alone (Eisenstat's trick).
"""

import numpy as np

from learning.planning.rows import Rows, dot, empty_rows, unchecked

MAX_STEPS = 200
SMALLEST_PIVOT = 1e-12  # at discount 1, a policy that never ends has a pivot of 0


class Evaluator:
    """Moves values toward those of a policy, for rows that are discounted and have no self-loops."""

    def __init__(self, rows: Rows, costs: np.ndarray, widest: int) -> None:
        states = len(costs)
        size = min(len(rows[1]), states * widest)
        self._rows, self._costs = rows, costs
        self._lower, self._upper = empty_rows(states, size), empty_rows(states, size)
        self._inverse = np.empty(states)  # of D
        self._work = np.empty((7, states))

    def __call__(self, policy: np.ndarray, values: np.ndarray, gain: float) -> None:
        """Shrink the residual of `values` `gain` times, in place."""
        parts = self._lower, self._upper, self._inverse
        _factorise(self._rows, self._costs, policy, values, *parts, self._work[0])
        _bicgstab(*parts, self._work, values, gain)


@unchecked
def _factorise(
    rows: Rows,
    costs: np.ndarray,
    policy: np.ndarray,
    values: np.ndarray,
    lower: Rows,
    upper: Rows,
    inverse: np.ndarray,
    residual: np.ndarray,
) -> None:
    """Split the policy's rows into L and U, find D⁻¹, and find the residual times (D - L)⁻¹."""
    starts, columns, weights = rows
    below = above = 0
    for s in range(len(policy)):
        row = s * costs.shape[1] + policy[s]
        pivot, total = 1.0, costs[s, policy[s]] - values[s]
        for i in range(starts[row], starts[row + 1]):
            y, weight = columns[i], weights[i]
            total += weight * values[y]
            if y > s:
                upper[1][above], upper[2][above] = y, weight
                above += 1
                continue
            lower[1][below], lower[2][below] = y, weight
            below += 1
            total += weight * residual[y]
            for j in range(upper[0][y], upper[0][y + 1]):
                if upper[1][j] == s:
                    pivot -= weight * upper[2][j] * inverse[y]
        lower[0][s + 1], upper[0][s + 1] = below, above
        inverse[s] = 1 / pivot if pivot > SMALLEST_PIVOT else 1.0
        residual[s] = total * inverse[s]


def _backward(upper: Rows, inverse: np.ndarray, y: np.ndarray, x: np.ndarray) -> None:
    """x = (D - U)⁻¹ D y"""
    for s in range(len(y) - 1, -1, -1):
        at = np.uint64(s)
        x[at] = y[at] + inverse[at] * dot(upper, s, x)


def _apply(
    lower: Rows, upper: Rows, inverse: np.ndarray, y: np.ndarray, out: np.ndarray, x: np.ndarray
) -> None:
    """out = (D - L)⁻¹ (I - L - U) (D - U)⁻¹ D y, since I - L - U = (D - L) + (D - U) + (I - 2D)."""
    _backward(upper, inverse, y, out)
    for s in range(len(y)):
        x[s] = y[s] + (inverse[s] - 2) * out[s] + inverse[s] * dot(lower, s, x)
        out[s] += x[s]


@unchecked
def _bicgstab(
    lower: Rows, upper: Rows, inverse: np.ndarray, work: np.ndarray, values: np.ndarray, gain: float
) -> None:
    """Solve for the residual in work[0], and add the result to `values` if it is an improvement."""
    r, shadow, p, v, t, y, spare = work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    for s in range(len(r)):
        shadow[s], p[s], y[s] = r[s], r[s], 0.0
    rho = first = left = _inner(r, r)
    for _ in range(MAX_STEPS):
        _apply(lower, upper, inverse, p, v, spare)
        along = _inner(shadow, v)
        if rho == 0 or along == 0:
            break
        alpha = rho / along
        left = _advance(alpha, p, v, y, r)
        if left * gain**2 <= first:
            break
        _apply(lower, upper, inverse, r, t, spare)
        size = _inner(t, t)
        omega = _inner(t, r) / size if size > 0 else 0.0
        left = _advance(omega, r, t, y, r)
        if left * gain**2 <= first or omega == 0:
            break
        rho, before = _inner(shadow, r), rho
        beta = rho / before * alpha / omega
        for s in range(len(r)):
            p[s] = r[s] + beta * (p[s] - omega * v[s])
    if left < first:
        _backward(upper, inverse, y, spare)
        for s in range(len(r)):
            values[s] += spare[s]


def _advance(length: float, direction: np.ndarray, image: np.ndarray, y: np.ndarray, r: np.ndarray) -> float:
    for s in range(len(r)):
        y[s] += length * direction[s]
        r[s] -= length * image[s]
    return _inner(r, r)


def _inner(a: np.ndarray, b: np.ndarray) -> float:
    """Not BLAS, whose threads cost more than they save here."""
    total = 0.0
    for s in range(len(a)):
        total += a[s] * b[s]
    return total
