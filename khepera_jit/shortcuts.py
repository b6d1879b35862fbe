"""Spares numba work that it would repeat thousands of times in one program. No machine code changes."""

import functools
import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba import types
from numba.core.base import BaseContext
from numba.core.types.functions import BaseFunction

_SCALARS = types.Number, types.Boolean


@contextmanager
def shortcuts() -> Iterator[None]:
    """For the time of one compilation, under numba's lock. Afterwards numba is as it was."""
    with ExitStack() as undo:
        for owner, name, remembering in (
            (types.Record, "__repr__", functools.cache),  # each pass describes its arguments for a log
            (BaseContext, "get_abi_sizeof", functools.cache),
            (BaseContext, "get_getattr", functools.cache),
            (BaseFunction, "get_call_type", _for_scalars),
        ):
            undo.callback(setattr, owner, name, method := vars(owner)[name])
            setattr(owner, name, remembering(method))
        if gc.isenabled():  # nearly all that is made stays in use
            undo.callback(gc.enable)
            gc.disable()
        yield


def _for_scalars(get_call_type: Callable[..., Any]) -> Callable[..., Any]:
    """numba tries all of NumPy's rules on every `a + b`."""
    known: dict[tuple[Any, ...], Any] = {}

    def remembered(function: Any, context: Any, args: Any, kws: Any) -> Any:
        if kws or not all(isinstance(each, _SCALARS) for each in args):
            return get_call_type(function, context, args, kws)
        key = id(function), context, *args
        if key not in known:
            known[key] = function, get_call_type(function, context, args, kws)
        return known[key][1]

    return remembered
