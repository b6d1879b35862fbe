"""A finite Markov decision problem, checked once and stored as sparse rows."""

import functools
from typing import Any, Self

import numpy as np
lazy from scipy.sparse import csr_array, vstack

from khepera_jit import compiled
from learning.planning import toy_text

ROW_SUM_TOLERANCE = 1e-6  # admits single-precision input; rows are then scaled to sum to 1
MAX_ENTRIES = 2**31 - 1  # indices are 32 bits wide, which makes sweeps faster


class MDP:
    """Transitions, costs and a discount in [0, 1].

    `transitions` is dense S×A×S; or (S·A)×S, sparse or dense, with row s * A + a for action a in
    state s; or a list of one sparse S×S matrix for each action. `costs` is S×A, or laid out like
    `transitions` where it depends on the outcome. A cost of inf means that the action is not allowed;
    its row is then ignored. Anything amiss raises ValueError, with its state and action.

    The outcomes of row r are entries starts[r] to starts[r + 1] of `successors`, `probabilities`
    and `outcome_costs` (None if costs are by action). `costs` is always S×A, the expected cost.
    """

    sign = 1.0  # -1 for a model given in rewards, whose results are reported in rewards

    def __init__(self, transitions: Any, costs: Any, discount: float) -> None:
        rows = _sparse_rows(transitions)
        states, actions = rows.shape[1], rows.shape[0] // rows.shape[1]
        by_action, by_outcome = _split_costs(costs, rows, states, actions)
        self._store(rows.indptr, rows.indices, rows.data, by_action, by_outcome, discount)

    @classmethod
    def from_rewards(cls, transitions: Any, rewards: Any, discount: float) -> Self:
        """A model whose rewards are maximised; -inf means not allowed."""
        mdp = cls(transitions, -_matrix("rewards", rewards), discount)
        mdp.sign = -1.0
        return mdp

    @classmethod
    def from_gymnasium(cls, env: Any, discount: float) -> Self:
        """The model, in rewards, of a toy-text environment.

        If an episode can end in a state that is not absorbing and free, as in Taxi, one such state
        is added after the others, and every ending leads there. `TransformReward` and `ClipReward` are
        applied. Any other wrapper or option that changes a step, a time limit apart, raises ValueError.
        """
        rows, actions = toy_text.rows_of(env)
        widths = np.array([len(row) for row in rows])
        probabilities, successors, rewards, _ = np.array([each for row in rows for each in row], float).T
        barred, starts = np.where(widths, 0.0, np.inf).reshape(-1, actions), np.append(0, widths.cumsum())
        return cls.from_rows(starts, successors, probabilities, barred, -rewards, discount, sign=-1.0)

    @classmethod
    def from_rows(
        cls,
        starts: np.ndarray,
        successors: np.ndarray,
        probabilities: np.ndarray,
        costs: np.ndarray,
        outcome_costs: np.ndarray | None,
        discount: float,
        sign: float = 1.0,
    ) -> Self:
        """A model from its stored form, where a row may name a successor twice, at different costs.

        With `outcome_costs`, the S×A `costs` hold only 0, or inf for what is not allowed.
        """
        mdp = cls.__new__(cls)
        mdp.sign = sign
        mdp._store(starts, successors, probabilities, costs, outcome_costs, discount)
        return mdp

    @property
    def allowed(self) -> np.ndarray:
        """S×A: whether the action may be taken in the state."""
        return self.costs < np.inf

    @property
    def transitions(self) -> Any:
        """A sparse (S·A)×S copy. The rows of actions that are not allowed are empty."""
        shape = (self.states * self.actions, self.states)
        return csr_array((self.probabilities, self.successors, self.starts), shape, copy=True)

    @property
    def terminal(self) -> np.ndarray:
        """The goals: states where every allowed action stays put, at no cost."""
        owner = self.entry_rows() // self.actions
        moving = np.zeros(self.states, bool)
        moving[owner[(self.successors != owner) | (self.entry_costs() != 0)]] = True
        return ~moving

    def entry_rows(self) -> np.ndarray:
        """The row, s * A + a, of each outcome."""
        return np.repeat(np.arange(self.states * self.actions), np.diff(self.starts))

    def entry_costs(self) -> np.ndarray:
        """The cost c(x, a, y) of each outcome."""
        if self.outcome_costs is None:
            return np.repeat(self.costs.ravel(), np.diff(self.starts))
        return self.outcome_costs

    def __repr__(self) -> str:
        return f"<MDP of {self.states} states and {self.actions} actions, discount {self.discount}>"

    def _store(
        self,
        starts: np.ndarray,
        successors: np.ndarray,
        probabilities: np.ndarray,
        costs: np.ndarray,
        outcome_costs: np.ndarray | None,
        discount: float,
    ) -> None:
        if not 0 <= discount <= 1:
            raise ValueError(f"discount must lie between 0 and 1, not {discount}")
        if max(len(successors), costs.size) > MAX_ENTRIES:
            raise ValueError(f"a model may have at most {MAX_ENTRIES} transitions")
        self.discount = float(discount)
        self.states, self.actions = costs.shape
        if outcome_costs is not None:
            owner = np.repeat(np.arange(costs.size), np.diff(starts))
            paid = np.where(probabilities > 0, outcome_costs, 0.0) * np.nan_to_num(probabilities)
            costs = costs + np.bincount(owner, paid, costs.size).reshape(costs.shape)
        _check_costs(costs)
        widths = np.diff(starts)
        if (
            len(widths) != costs.size
            or widths.min() < 0
            or starts[0]
            or not starts[-1] == len(successors) == len(probabilities)
        ):
            raise ValueError("the rows' starts do not match their entries")
        self.costs, self.starts = np.array(costs, float, order="C"), starts.astype(np.int32)
        self.successors, self.probabilities = successors.astype(np.int32), probabilities.astype(float)
        self.outcome_costs = outcome_costs
        self._tidy()
        self.widest = int(widths.max())  # no action has more outcomes
        for array in self.starts, self.successors, self.probabilities, self.costs:
            array.flags.writeable = False

    def _tidy(self) -> None:
        fault, idle = _normalise(self.starts, self.successors, self.probabilities, self.costs)
        if fault >= 0:
            raise ValueError(self._describe_row(fault))
        if idle:
            kept = self.probabilities > 0
            self.starts = np.concatenate(([0], np.cumsum(kept)))[self.starts].astype(np.int32)
            self.successors, self.probabilities = self.successors[kept], self.probabilities[kept]
            if self.outcome_costs is not None:
                self.outcome_costs = self.outcome_costs[kept]
        if self.outcome_costs is not None:  # again, now that the rows sum to 1
            expected = np.bincount(
                self.entry_rows(), self.probabilities * self.outcome_costs, self.costs.size
            )
            self.costs = np.where(self.allowed, expected.reshape(self.costs.shape), np.inf)

    def _describe_row(self, row: int) -> str:
        entries = slice(self.starts[row], self.starts[row + 1])
        place = f"state {row // self.actions}, action {row % self.actions}"
        for y, p in zip(self.successors[entries], self.probabilities[entries], strict=True):
            if not 0 <= y < self.states:
                return f"{place}: next state {y} does not exist"
            if not p >= 0:
                return f"{place}: the probability of next state {y} is {p}"
        return f"{place}: the probabilities sum to {self.probabilities[entries].sum():.9g}, not 1"


@functools.partial(compiled, boundscheck=False)  # `_store` has checked the starts
def _normalise(
    starts: np.ndarray, successors: np.ndarray, probabilities: np.ndarray, costs: np.ndarray
) -> tuple[int, bool]:
    """Scale rows to sum to 1, or to 0 if not allowed. Gives the first bad row or -1, and if any p is 0."""
    states, actions = costs.shape
    idle = False
    for s in range(states):
        for a in range(actions):
            row = s * actions + a
            first, last = np.uint32(starts[row]), np.uint32(starts[row + 1])
            if costs[s, a] == np.inf:
                probabilities[first:last] = 0.0
                idle |= bool(last > first)
                continue
            total = 0.0
            for i in range(first, last):
                if not (probabilities[i] >= 0 and 0 <= successors[i] < states):
                    return row, idle
                total += probabilities[i]
                idle |= probabilities[i] == 0
            if not abs(total - 1) <= ROW_SUM_TOLERANCE:
                return row, idle
            if abs(total - 1) > 5e-16:  # else dividing would leave it no closer
                for i in range(first, last):
                    probabilities[i] /= total
    return -1, idle


def _is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def _matrix(name: str, values: Any) -> Any:
    """As floats, dense or sparse. One sparse matrix for each action becomes one with a row for each pair."""
    if _is_sparse(values):
        return values.astype(float, copy=False)
    listed = isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object)
    if listed and getattr(values, "ndim", 1) and any(map(_is_sparse, values)):
        states = np.shape(values[0])[:1]
        if any(not _is_sparse(each) or each.shape != states * 2 for each in values):
            raise ValueError(f"{name}, as a list of sparse matrices, needs one of S×S for each action")
        by_action = vstack(list(values), "csr", float)
        return by_action[np.arange(by_action.shape[0]).reshape(len(values), -1).T.ravel()]
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None


def _sparse_rows(transitions: Any) -> Any:
    matrix = _matrix("transitions", transitions)
    shape = matrix.shape
    cube = len(shape) == 3 and shape[0] == shape[2]
    if 0 in shape or not (cube or (len(shape) == 2 and shape[0] % shape[1] == 0)):
        raise ValueError(f"transitions must be S×A×S or (S·A)×S, not of shape {shape}")
    if cube:
        matrix = matrix.reshape(-1, shape[0])
    if _is_sparse(matrix):
        return matrix.tocsr()
    kept = matrix != 0  # SciPy's own conversion is several times slower
    if kept.size <= MAX_ENTRIES and kept.all():
        starts = np.arange(0, kept.size + 1, shape[-1], dtype=np.int32)
        return csr_array((matrix.ravel(), np.tile(np.arange(shape[-1], dtype=np.int32), len(kept)), starts))
    starts = np.concatenate(([0], np.count_nonzero(kept, axis=1).cumsum()))
    starts = starts.astype(np.int32) if starts[-1] <= MAX_ENTRIES else starts
    columns = np.broadcast_to(np.arange(shape[-1], dtype=np.int32), kept.shape)
    return csr_array((matrix[kept], columns[kept], starts), kept.shape)


def _split_costs(costs: Any, rows: Any, states: int, actions: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Costs as an S×A part and, if they depend on the outcome, a part for each entry of `rows`."""
    given = _matrix("costs", costs)
    if given.shape == (states, actions):
        return given.toarray() if _is_sparse(given) else given, None
    if given.shape not in (rows.shape, (states, actions, states)):
        raise ValueError(
            f"costs must have shape {(states, actions)} or that of the transitions, not {given.shape}"
        )
    given = given.reshape(rows.shape)
    owner = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    given = given.tocsr() if _is_sparse(given) else given
    barred = np.asarray((given == np.inf).sum(axis=1)).ravel() > 0
    by_outcome = np.asarray(given[owner, rows.indices], float).ravel()
    possible = np.bincount(owner, rows.data > 0, rows.shape[0]) > 0
    # An action with no outcome at all can be barred only by an inf outside its (empty) support.
    return np.where(barred & ~possible, np.inf, 0.0).reshape(states, actions), by_outcome


def _check_costs(costs: np.ndarray) -> None:
    if np.isfinite(costs).all():
        return
    for state, action in np.argwhere(~(costs > -np.inf))[:1]:
        fault = "not a number" if np.isnan(costs[state, action]) else "an infinite gain"
        raise ValueError(f"state {state}, action {action}: the cost is {fault}")
    for state in np.flatnonzero((costs == np.inf).all(axis=1))[:1]:
        raise ValueError(f"state {state} has no allowed action")
