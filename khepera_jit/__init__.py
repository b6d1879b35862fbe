"""Compiles plain functions with numba, and never runs a stale cache. Start with `compiler`."""

from khepera_jit.compiler import Compiled, CompileError, NotCached, cached_only, compiled
from khepera_jit.records import fields_of, record_of, restorer

__all__ = [
    "CompileError",
    "Compiled",
    "NotCached",
    "cached_only",
    "compiled",
    "fields_of",
    "record_of",
    "restorer",
]
