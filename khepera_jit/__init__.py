"""Compiles plain Python functions with numba, and caches them under a key that cannot go stale."""

from khepera_jit.compiler import Compiled, CompileError, compiled
from khepera_jit.records import fields_of, record_of

__all__ = ["CompileError", "Compiled", "compiled", "fields_of", "record_of"]
