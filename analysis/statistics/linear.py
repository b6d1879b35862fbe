"""The linear model under every ANOVA and contrast: crossed factors in sum coding, plus additive blocks.

It is fitted to the cells' means, weighted by their counts, so its cost hardly grows with the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from math import prod

import numpy as np
import pandas as pd
from scipy import special

MAX_CELLS = 1000
ROUNDING = 1e-11  # a spread this small beside the values' own is rounding error, and counts as none

type Term = tuple[str, ...]


class DesignError(ValueError):
    """The data are laid out in a way that cannot answer the question."""


def f_ratio(effect: float, error: float) -> float:
    """No effect is F = 0 even where there is no error either, so that identical values give p = 1."""
    return 0.0 if effect == 0 else np.inf if error == 0 else effect / error


def f_tail(f: float, df: float, df_error: float) -> float:
    """The p-value of F."""
    return float(special.fdtrc(df, df_error, f))


@dataclass(frozen=True)
class Effect:
    """What one term explains, and its p-value if each group has a variance of its own."""

    sum_sq: float
    df: int
    p_robust: float


class LinearModel:
    """Least squares of `values` (a row for each unit; one column, or several that are summed over).

    `empty_cells` names the combinations of levels that have no value. As in R's `lm`, the terms lose the
    degrees of freedom that rest on them. Raises DesignError if the design can test nothing.
    """

    def __init__(
        self, values: np.ndarray, labels: pd.DataFrame, factors: Sequence[str], blocks: Sequence[str] = ()
    ) -> None:
        values = values.reshape(len(labels), -1)
        self.factors, self.blocks = list(factors), list(blocks)
        coded = {name: pd.factorize(labels[name]) for name in [*factors, *blocks]}
        self.levels = {name: list(levels) for name, (_, levels) in coded.items()}
        by_cell = pd.DataFrame(values).groupby(
            [*(codes for codes, _ in coded.values()), np.zeros(len(values))]
        )
        means = by_cell.mean()
        self.cell = by_cell.ngroup().to_numpy()
        self.counts = np.bincount(self.cell)
        self.codes = {name: means.index.get_level_values(i).to_numpy() for i, name in enumerate(coded)}
        self._check_levels()
        # A group is a combination of the factors' levels. Each may have a variance of its own.
        cells = [tuple(self.codes[name][i] for name in factors) for i in range(len(self.counts))]
        groups = {cell: i for i, cell in enumerate(sorted(set(cells)))}
        self.group = np.array([groups[cell] for cell in cells])
        self.empty_cells = [self._name(c) for c in product(*map(range, self._shape)) if c not in groups]

        crossed = [term for size in range(len(factors)) for term in combinations(factors, size + 1)]
        self.terms: list[Term] = [*crossed, *((block,) for block in blocks)]
        self._root_counts = np.sqrt(self.counts)[:, None]
        self._scaled_means = self._root_counts * means.to_numpy()
        self._noise = ROUNDING * np.abs(values).max()

        basis = self._basis([(), *self.terms])
        self.df_error = len(values) - basis.shape[1]
        self._check_blocks(basis.shape[1], crossed)
        self.leverage = (basis**2).sum(axis=1) / self.counts
        fitted = basis @ (basis.T @ self._scaled_means) / self._root_counts
        self.residuals = self.denoised(values - fitted[self.cell])
        self.sum_sq_error = float((self.residuals**2).sum())
        self.group_df = np.bincount(self.group, self.counts * (1 - self.leverage)).round(9)

    def denoised(self, values: np.ndarray) -> np.ndarray:
        """The values, with zero for those that are only rounding error."""
        return np.where(np.abs(values) > self._noise, values, 0.0)

    def effect(self, term: Term, ss_type: int) -> Effect:
        """What `term` adds to all other terms (type 3), or to those that do not contain it (type 2)."""
        if ss_type == 3 and self.empty_cells:
            cell = self.empty_cells[0]
            raise DesignError(f"the cell {cell} is empty, which leaves type 3 undefined; use type 2")
        others = [t for t in [(), *self.terms] if t != term and (ss_type == 3 or not set(term) <= set(t))]
        without, including = self._basis(others), self._basis([*others, term])
        projection = including @ including.T - without @ without.T
        explained = self.denoised(projection @ self._scaled_means / self._root_counts) * self._root_counts
        sum_sq, df = float((explained**2).sum()), including.shape[1] - without.shape[1]
        return Effect(sum_sq, df, self._robust_p(sum_sq, projection) if df else 1.0)

    def mean_weights(self) -> np.ndarray:
        """Groups × cells: the weight of each of a cell's values in a group's mean, adjusted for blocks."""
        crossed = np.hstack([self._columns(t) for t in [(), *self.terms] if not set(t) & set(self.blocks)])
        blocks = [self._columns((block,)) for block in self.blocks]
        typical = [np.broadcast_to(np.average(b, axis=0, weights=self.counts), b.shape) for b in blocks]
        targets = np.hstack([crossed, *typical])[np.unique(self.group, return_index=True)[1]]
        inverse = np.linalg.pinv(self._root_counts * np.hstack([crossed, *blocks]), rtol=1e-10)
        return targets @ inverse / self._root_counts.T

    def _robust_p(self, sum_sq: float, projection: np.ndarray) -> float:
        """Box's approximation, with a covariance for each group. One-way, it is Brown and Forsythe's test."""
        if sum_sq == 0 or self.sum_sq_error == 0:
            return float(sum_sq == 0)
        covariances, df = self._group_covariances()
        members = np.eye(len(df))[self.group]
        shares = members.T @ projection.diagonal()
        products = np.einsum("gij,hij->gh", covariances, covariances)
        expected = shares @ np.trace(covariances, axis1=1, axis2=2)
        df_effect = expected**2 / (members.T @ projection**2 @ members * products).sum()
        df_error = expected**2 / (shares**2 * products.diagonal() / df).sum()
        return f_tail(sum_sq / expected, df_effect, df_error)

    def _group_covariances(self) -> tuple[np.ndarray, np.ndarray]:
        """A group with a single value has no spread of its own, and borrows the pooled one."""
        groups = self.group[self.cell]
        own = [self.residuals[groups == g] if df else self.residuals for g, df in enumerate(self.group_df)]
        df = np.where(self.group_df > 0, self.group_df, self.df_error)
        return np.array([r.T @ r for r in own]) / df[:, None, None], df

    @property
    def _shape(self) -> list[int]:
        return [len(self.levels[name]) for name in self.factors]

    def _columns(self, term: Term) -> np.ndarray:
        columns = np.ones((len(self.counts), 1))
        for name in term:
            free = len(self.levels[name]) - 1
            coding = np.vstack([np.eye(free), -np.ones(free)])[self.codes[name]]
            columns = (columns[:, :, None] * coding[:, None, :]).reshape(len(columns), -1)
        return columns

    def _basis(self, terms: Sequence[Term]) -> np.ndarray:
        if not terms:
            return np.empty((len(self.counts), 0))
        design = self._root_counts * np.hstack([self._columns(term) for term in terms])
        vectors, sizes, _ = np.linalg.svd(design, full_matrices=False)
        return vectors[:, sizes > 1e-10 * sizes[0]]

    def _check_levels(self) -> None:
        for name in self.factors:
            if len(self.levels[name]) < 2:
                raise DesignError(f"{name} has only one level, {self.levels[name][0]!r}")
        if (cells := max(prod(self._shape), len(self.counts))) > MAX_CELLS:
            sizes = ", ".join(f"{name} has {len(levels)} levels" for name, levels in self.levels.items())
            raise DesignError(f"{cells} cells are more than the limit of {MAX_CELLS}: {sizes}")

    def _name(self, cell: tuple[int, ...]) -> str:
        return ", ".join(f"{n}={self.levels[n][i]}" for n, i in zip(self.factors, cell, strict=True))

    def _check_blocks(self, rank: int, crossed: Sequence[Term]) -> None:
        blocks_rank = self._basis([(), *self.terms[len(crossed) :]]).shape[1]
        if rank - blocks_rank < self.group.max():
            blocks, factors = " and ".join(self.blocks), " and ".join(self.factors)
            raise DesignError(f"the effect of {factors} cannot be told apart from that of {blocks}")
        if self.df_error == 0:
            raise DesignError(
                "no value is repeated under the same conditions, so there is no error to test by"
            )
