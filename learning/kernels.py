"""Joins a learner's parts into the functions that both Python and the loop on a known model call.

Parts are plain functions of a memory `m`: one NumPy record that holds a learner's tables and numeric
settings by name. Compiled code takes it as one pointer, which keeps a call from Python cheap. Its shapes
are part of its type, so code is compiled once for each size of problem, and then cached on disk.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from khepera_jit import Compiled, compiled
from learning.draws import uniform
from learning.exploration import Explore
from learning.problem import Step

type Memory = Any
type Update = Callable[[Memory, Step], None]
type Finish = Callable[[Memory], None]

MAX_MEMORY_BYTES = 2_000_000_000  # NumPy's records end at 2 GiB


def nothing(m: Memory) -> None:
    pass


def ignore(m: Memory, step: Step) -> None:
    pass


class Rule(NamedTuple):
    """What a learner does after a decision, and at the end of a trial."""

    update: Update = ignore
    finish: Finish = nothing


def allocate(tables: Mapping[str, Any]) -> np.ndarray:
    """A memory with a copy of each number or array. A (dtype, shape) stands for zeros, free until written."""
    given = {name: np.asarray(each) for name, each in tables.items() if not isinstance(each, tuple)}
    layout = {**tables, **{name: (each.dtype, each.shape) for name, each in given.items()}}
    size = sum(np.dtype(kind).itemsize * np.prod(shape, dtype=float) for kind, shape in layout.values())
    if size > MAX_MEMORY_BYTES:
        raise ValueError(f"the problem is too large: this learner would need {size / 1e9:.1f} GB, above 2 GB")
    memory = np.zeros(1, _record(tuple((name, *each) for name, each in sorted(layout.items()))))
    for name, value in given.items():
        memory[name] = value
    return memory


def masked(m: Memory, values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`values` with inf where masked, in a scratch row that lasts until the next call."""
    row = m.row
    for a in range(len(row)):
        row[a] = values[a] if mask[a] else np.inf
    return row


def choices(m: Memory, state: int) -> np.ndarray:
    """A state's action values under the mask that it last had."""
    return masked(m, m.q[state], m.mask[state])


@functools.cache
def acting(explore: Explore) -> Callable[[Memory, int, np.ndarray], int]:
    def act(m: Memory, state: int, mask: np.ndarray) -> int:
        u, v = uniform(m.keys[0], m.decisions), uniform(m.keys[1], m.decisions)
        masked(m, m.q[state], mask)
        return explore(m, state, u, v)

    return act


@functools.cache
def observing(update: Update) -> Callable[..., None]:
    def observe(
        m: Memory,
        state: int,
        mask: np.ndarray,
        action: int,
        cost: float,
        next_state: int,
        next_mask: np.ndarray,
        ended: bool,
        duration: float,
    ) -> None:
        m.decisions += 1
        m.visits[state] += 1
        m.tries[state, action] += 1
        m.timed = m.timed or duration != 1
        _note_mask(m, state, mask)
        discount = 0.0
        if not ended:
            _note_mask(m, next_state, next_mask)
            discount = m.discount if duration == 1 else m.discount**duration
        update(m, Step(state, action, cost, next_state, discount))

    return observe


@functools.cache
def entry(function: Callable[..., Any], layout: np.dtype, records: int = 1) -> Compiled[Any]:
    """A function of a memory, compiled to be called from Python.

    Rules that plan are not inlined: their sweeps of a small problem would be unrolled, for half a minute.
    """
    return compiled(function, records=records, inline="priority" not in (layout.names or ()))


@functools.cache
def prepared(function: Callable[..., Any], layout: np.dtype, *kinds: type) -> Callable[..., Any]:
    """The same for arguments of just these kinds, which it does not check. An array is a mask."""
    examples = (np.ones(1, bool) if kind is np.ndarray else kind() for kind in kinds)
    return entry(function, layout).prepared(np.zeros(0, layout), *examples)


@functools.cache
def _record(fields: tuple[Any, ...]) -> np.dtype:
    """One object for each layout, which numba then knows at a glance.

    The first field is named for the layout, or numba would take a longer record for a subtype, and warn.
    """
    return np.dtype([(f"of_{len(fields)}_fields", np.uint8), *fields], align=True)


def _note_mask(m: Memory, state: int, mask: np.ndarray) -> None:
    for a in range(len(m.row)):
        if m.mask[state, a] != mask[a]:
            m.mask[state, a] = mask[a]
            m.ever_allowed[state, a] = True
