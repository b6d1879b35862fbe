"""Turns a plain function, and all the plain functions that it reaches, into cached machine code.

numba's own cache watches only the file of the function that it is asked about, so it runs old code once a
callee elsewhere is edited. Here what is cached is an entry point, under a digest of everything that it
reaches. The functions are compiled from copies, so the originals stay ordinary Python.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import CellType, FunctionType, ModuleType
from typing import Any

lazy import numba

from khepera_jit.causes import cause_of
from khepera_jit.digest import cache_key
from khepera_jit.reach import attributes_of, cells_of, globals_of, in_library, plain
lazy from khepera_jit.cache import Cache
lazy from khepera_jit.linking import PieceCompiler, PieceDispatcher, WholeCompiler, symbol

_made: dict[str, Any] = {}  # numba functions, by name
may_compile = ContextVar("may_compile", default=True)


class CompileError(ValueError):
    """numba cannot compile a function. The message names the line."""


class NotCached(BaseException):
    """Under `cached_only`, something would have to be compiled. It is no error, so no handler takes it."""


@contextmanager
def cached_only() -> Iterator[None]:
    """Raise `NotCached` where this thread would compile something that the cache could have held."""
    token = may_compile.set(False)
    try:
        yield
    finally:
        may_compile.reset(token)


class Compiled[R]:
    """A function that is compiled, or loaded from the cache, when it is first called."""

    __wrapped__: Any

    def __init__(self, function: Callable[..., R], copier: _Copier, records: int) -> None:
        functools.update_wrapper(self, function)
        self._copier, self._records = copier, records

    @functools.cached_property
    def dispatcher(self) -> Any:
        """The numba function itself, which is a little quicker to call."""
        return self._copier.entry(self.__wrapped__, self._records)

    @functools.cached_property
    def _linkable(self) -> Any:
        return self._copier.entry(self.__wrapped__, 0, from_python=False)

    def prepared(self, *examples: Any) -> Callable[..., R]:
        """Machine code for arguments of just these types, which it does not check. Raises CompileError."""
        try:
            return self.dispatcher.compile(tuple(map(numba.typeof, examples)))
        except Exception as error:  # numba raises all sorts
            raise CompileError(cause_of(error, _made)) from error

    def linked(self, *examples: Any, hollow: bool = False) -> Callable[..., None]:
        """The same, for other compiled code to call, which then never compiles this again.

        The examples are given as for `prepared`. The function takes records and numbers, returns None, and
        must not raise: no caller would hear of it. A `hollow` link compiles nothing. It serves to put a
        caller in the cache, and that caller must not be run in this process.
        """
        passed = [example[0] for example in examples[: self._records]] + list(examples[self._records :])
        kinds = tuple(map(numba.typeof, passed))
        if not hollow:
            self._linkable.compile(kinds)
        name = f"{self._linkable.__name__}_{cache_key(str(kinds))}"
        return symbol(name, kinds, self._linkable.overloads.get(kinds))

    def key_parts(self) -> tuple[object, ...]:
        """What a caller's machine code depends on."""
        return self.__wrapped__, self._copier.boundscheck, self._copier.inline

    def __call__(self, *arguments: Any) -> R:
        return self.dispatcher(*arguments)


def compiled[R](
    function: Callable[..., R], *, boundscheck: bool = True, inline: bool = False, records: int = 0
) -> Compiled[R]:
    """Compile `function` with all that it reaches through globals, modules and closures.

    The first `records` arguments are passed as one-element structured arrays (see `record_of`) and arrive as
    records, with named fields. Pass arguments by position. Without `boundscheck`, neither indices nor
    divisions by zero are checked, which lets loops be vectorised. `inline` makes one function of the lot.
    A `Compiled` function that another one calls keeps its own options.
    """
    return Compiled(function, _Copier(boundscheck, inline), records)


@dataclass(frozen=True)
class _Copier:
    """Copies functions, with what they refer to replaced by its compiled form."""

    boundscheck: bool
    inline: bool

    def entry(self, function: FunctionType, records: int, from_python: bool = True) -> Any:
        name = f"{self._name(function)}_{records if from_python else 'linked'}"
        if name not in _made:
            names = [f"a{i}" for i in range(function.__code__.co_argcount)]
            passed = [f"{each}[0]" for each in names[:records]] + names[records:]
            source = f"def {name}({', '.join(names)}): return target({', '.join(passed)})"
            scope = _Scope(lambda: self.function(function))
            exec(source, scope)
            _made[name] = numba.njit(
                pipeline_class=WholeCompiler, no_cfunc_wrapper=from_python, no_cpython_wrapper=not from_python
            )(scope[name])
            _made[name]._cache = Cache(name)
        return _made[name]

    def function(self, original: FunctionType) -> Any:
        name = self._name(original)
        if name not in _made:
            scope: dict[str, Any] = {"__name__": __name__}
            cells = tuple(CellType() for _ in cells_of(original))
            copy = FunctionType(original.__code__, scope, name, original.__defaults__, cells)
            copy.__qualname__ = name
            options = {
                "nopython": True,
                "boundscheck": self.boundscheck,
                "error_model": "python" if self.boundscheck else "numpy",
                "forceinline": self.inline,
                "no_cpython_wrapper": True,
                "no_cfunc_wrapper": True,
            }
            _made[name] = PieceDispatcher(copy, targetoptions=options, pipeline_class=PieceCompiler)
            scope.update({key: self._value(value, original) for key, value in globals_of(original).items()})
            for cell, value in zip(cells, cells_of(original), strict=True):
                cell.cell_contents = self._value(value, original)
        return _made[name]

    def _name(self, function: FunctionType) -> str:
        """Different code never shares a name."""
        return f"{function.__name__.strip('<>')}_{cache_key(function, self.boundscheck, self.inline)}"

    def _value(self, value: Any, user: FunctionType, within: tuple[ModuleType, ...] = ()) -> Any:
        if isinstance(value, Compiled):
            return value._copier.function(value.__wrapped__)
        if isinstance(function := plain(value), FunctionType) and not in_library(function):
            return self.function(function)
        if isinstance(value, ModuleType) and not in_library(value) and value not in within:
            copy = ModuleType(value.__name__)
            for key, attribute in attributes_of(value, user).items():
                setattr(copy, key, self._value(attribute, user, (*within, value)))
            return copy
        return value


class _Scope(dict[str, Any]):
    """An entry point's globals. Its target is copied only if the cache lacks it, for a quick warm start."""

    def __init__(self, target: Callable[[], Any]) -> None:
        super().__init__(__name__=__name__)
        self._target = target

    def __missing__(self, name: str) -> Any:
        if name != "target":
            raise KeyError(name)
        return self.setdefault(name, self._target())
