"""Digests of code, with every function and constant that it reaches."""

import ast
import dataclasses
import enum
import functools
import hashlib
import inspect
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from khepera_jit.reach import (
    attributes_of,
    cells_of,
    globals_of,
    imports_of,
    in_library,
    is_installed,
    is_users,
    plain,
)

_LITERALS = int | float | complex | str | bytes | range | slice | np.generic | np.dtype


def fingerprint(*things: Any) -> str:
    """A digest of functions, classes or dataclass instances that is the same on any machine.

    It follows the source, so comments, docstrings, layout and the version of Python do not count.
    """
    return _Digest(_source).of(things)


def cache_key(*things: Any) -> str:
    """A digest of the bytecode in memory, which is what gets compiled even if the file has changed since."""
    return _Digest(_bytecode).of(things)


def _bytecode(code: CodeType) -> object:
    return code.co_code, code.co_consts, code.co_names, code.co_varnames, code.co_argcount


@functools.cache
def _source(code: CodeType) -> object:
    try:
        text = inspect.getsource(code)
        tree = ast.parse(f"if True:\n{text}" if text[0].isspace() else text)
    except (OSError, SyntaxError):  # typed at a prompt, or a lambda in the middle of an expression
        return _bytecode(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)


class _Digest:
    def __init__(self, read: Callable[[CodeType], object]) -> None:
        self._read = read
        self._seen: dict[object, int] = {}

    def of(self, things: object) -> str:
        return hashlib.sha256(self._text(things).encode()).hexdigest()[:24]

    def _text(self, thing: Any, user: Any = None) -> str:
        """A description of `thing`, which the function `user` refers to."""
        thing = plain(thing)
        if isinstance(thing, FunctionType | type | ModuleType):
            return self._definition(thing, user)
        if isinstance(thing, CodeType):
            return self._text(self._read(thing))
        if isinstance(thing, enum.Enum):
            return self._text((thing.name, thing.value))
        if isinstance(thing, np.ndarray):
            return repr((thing.dtype.descr, thing.shape, thing.tolist()))
        if isinstance(thing, tuple | list):
            return f"{getattr(thing, '_fields', '')}({','.join(self._text(item, user) for item in thing)})"
        if isinstance(thing, set | frozenset):
            return repr(sorted(self._text(item) for item in thing))
        if isinstance(thing, Mapping):
            return self._text(list(thing.items()), user)
        if dataclasses.is_dataclass(thing):
            return self._text(
                [type(thing), {f.name: getattr(thing, f.name) for f in dataclasses.fields(thing)}]
            )
        if thing is None or isinstance(thing, _LITERALS):
            return repr(thing)
        return self._object(thing)

    def _object(self, thing: Any) -> str:
        """A wrapper by what it wraps, a user's object by its class and state, and the rest by name."""
        if isinstance(thing, property):
            return self._text(thing.fget)
        if isinstance(thing, functools.cached_property):
            return self._text(thing.func)
        if isinstance(thing, classmethod):
            return self._text(thing.__func__)
        if isinstance(thing, functools.partial):
            return self._text((thing.func, thing.args, thing.keywords))
        if isinstance(thing, MethodType):
            return self._text((thing.__func__, thing.__self__))
        if isinstance(thing, SimpleNamespace) or not is_installed(type(thing)):
            return self._seen_before(id(thing)) or self._text((type(thing), getattr(thing, "__dict__", {})))
        name = getattr(thing, "__name__", type(thing).__name__)
        return f"numpy.{name}" if isinstance(thing, np.ufunc) else name  # `math` has the same names

    def _seen_before(self, key: object) -> str:
        """A reference to an earlier description, so that cycles end; empty the first time."""
        if key in self._seen:
            return f"#{self._seen[key]}"
        self._seen[key] = len(self._seen)
        return ""

    def _definition(self, thing: Any, user: Any) -> str:
        if in_library(thing):
            return thing.__name__
        if earlier := self._seen_before((thing, user) if isinstance(thing, ModuleType) else thing):
            return earlier
        if isinstance(thing, ModuleType):
            return self._text(_used(thing, user), user)
        if isinstance(thing, type):
            return self._text((thing.__bases__, _members(thing)))
        parts = thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells_of(thing), globals_of(thing)
        return self._text((*parts, *imports_of(thing)), thing)


def _used(module: ModuleType, user: FunctionType | None) -> object:
    """What a function reads of a module. If it names nothing in one of the user's, any of it may be read."""
    named = attributes_of(module, user) if user else {}
    if named or not is_users(module.__name__):
        return named if user else module.__name__
    return {name: value for name, value in sorted(vars(module).items()) if not name.startswith("__")}


def _members(cls: type) -> dict[str, Any]:
    """What the author of a class wrote in it, without what Python adds, which differs between versions."""

    def written(name: str, value: Any) -> bool:
        if isinstance(value, FunctionType):
            code = inspect.unwrap(value).__code__
            return code.co_qualname.startswith(cls.__qualname__) and not code.co_filename.startswith(
                "<string"
            )
        if type(value) in (int, float, str, tuple):
            return not name.startswith("__")
        return not name.startswith("_") or name == "_field_defaults" or name.isupper()

    if issubclass(cls, enum.Enum):
        return dict(cls.__members__)
    return {name: value for name, value in sorted(vars(cls).items()) if written(name, value)}
