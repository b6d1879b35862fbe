"""Compiles plain Python functions with numba, and caches them under a key that cannot go stale."""

from khepera_jit.compiler import Compiled, CompileError, NotCached, cached_only, compiled
from khepera_jit.records import fields_of, raw, record_of

__all__ = [
    "CompileError",
    "Compiled",
    "NotCached",
    "cached_only",
    "compiled",
    "fields_of",
    "raw",
    "record_of",
]
