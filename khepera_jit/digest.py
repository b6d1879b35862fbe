"""The key of compiled code: a digest of its bytecode, and of everything that numba freezes into it.

It describes only the kinds of thing that it knows in full. Code that reaches anything else gets a key that
no other process shares, so what is not understood is compiled again, and is never stale.
"""

import enum
import hashlib
import uuid
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from khepera_jit.reach import attributes_of, cells_of, globals_of, in_library, plain

UNSHARED = "unshared"  # the end of a key that is good for this process only

_LITERALS = type(None), type(...), bool, int, float, complex, str, bytes, range, slice
_PROCESS = uuid.uuid4().hex
_strangers: dict[int, object] = {}  # kept alive, so that no other object takes the identity of one


def cache_key(*things: Any) -> str:
    """It follows the bytecode in memory, which is what gets compiled even if the file has changed since."""
    digest = _Digest()
    key = hashlib.sha256(digest.text(things).encode()).hexdigest()[:24]
    return key + UNSHARED * digest.met_stranger


class _Digest:
    def __init__(self) -> None:
        self.met_stranger = False
        self._seen: dict[object, int] = {}

    def text(self, thing: Any, user: Any = None) -> str:
        """A description of `thing`, which the function `user` refers to."""
        if type(thing) in _LITERALS:
            return repr(thing)
        if isinstance(thing, tuple):
            kind = "" if type(thing) is tuple else self.text(type(thing))
            return f"{kind}({','.join(self.text(item, user) for item in thing)})"
        if isinstance(thing, CodeType):
            return self.text(_bytecode(thing))
        if isinstance(thing, enum.Enum):
            return self.text((type(thing), thing.name))
        if isinstance(thing, frozenset):
            return repr(sorted(map(self.text, thing)))
        if isinstance(thing, np.dtype):
            return repr(thing)
        if isinstance(thing, np.ndarray | np.generic) and not thing.dtype.hasobject:
            return repr((type(thing), thing.dtype, thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()))
        if hasattr(type(thing), "key_parts"):
            return self.text(thing.key_parts())
        if isinstance(thing, ModuleType):
            return self._once((thing, user)) or self.text(tuple(attributes_of(thing, user).items()), user)
        return self._callable(thing) if callable(thing) else self._stranger(thing)

    def _callable(self, thing: Any) -> str:
        thing = plain(thing)
        if isinstance(thing, FunctionType) and not in_library(thing):
            parts = thing.__code__, thing.__defaults__, *cells_of(thing), *globals_of(thing).items()
            return self._once(thing) or self.text(parts, thing)
        if isinstance(thing, type) and not in_library(thing):
            return self._once(thing) or self._class(thing)
        if isinstance(thing, np.ufunc):
            return f"numpy.{thing.__name__}"
        if in_library(thing) and hasattr(thing, "__qualname__"):
            return f"{thing.__module__}.{thing.__qualname__}"
        return repr(thing) if type(thing).__module__.startswith("numba.core.types") else self._stranger(thing)

    def _class(self, cls: Any) -> str:
        """Of a user's class, numba takes these parts only: it can call none of its methods."""
        if issubclass(cls, enum.Enum):
            parts = tuple((name, member.value) for name, member in cls.__members__.items())
        elif issubclass(cls, tuple) and hasattr(cls, "_fields"):
            parts = cls._fields, cls.__new__.__code__, cls.__new__.__defaults__
        elif issubclass(cls, BaseException):
            parts = (cls.__module__,)
        else:
            return self._stranger(cls)
        return self.text((cls.__qualname__, cls.__bases__, parts))

    def _once(self, key: object) -> str:
        """A reference to an earlier description, so that cycles end; empty the first time."""
        if key in self._seen:
            return f"#{self._seen[key]}"
        self._seen[key] = len(self._seen)
        return ""

    def _stranger(self, thing: object) -> str:
        self.met_stranger, _strangers[id(thing)] = True, thing
        return f"{_PROCESS}.{id(thing)}"


def _bytecode(code: CodeType) -> tuple[object, ...]:
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags
    return code.co_code, code.co_exceptiontable, code.co_consts, repr(names), arguments
