"""Machine code on disk: one file for each key, in a folder that all of a user's installations share."""

import functools
import logging
import os
import pickle
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.codegen import RuntimeLinker
from numba.core.compiler import CompileResult
from platformdirs import user_cache_path

from khepera_jit.compiler import NotCached, may_compile
from khepera_jit.digest import UNSHARED, cache_key

KEPT_DAYS = 30  # since a file was last used
_SUFFIX = ".khepera-jit"


def folder() -> Path:
    """`NUMBA_CACHE_DIR` if it is set, or else the user's own cache folder."""
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("khepera-lab", appauthor=False))


class Cache(NullCache):
    """The cache of one entry point, as numba's dispatcher asks for it. A damaged file is compiled again."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._path(signature, context)
        try:
            saved = pickle.loads(path.read_bytes())
        except Exception:  # unpickling raises all sorts
            if may_compile.get() or UNSHARED in self._name:
                return None
            raise NotCached from None
        with suppress(OSError):
            path.touch()
        context.refresh()
        return CompileResult._rebuild(context, *saved)

    def save_overload(self, signature: Any, result: Any) -> None:
        if UNSHARED in self._name or not _is_all_keyed(result) or _calls_late(result):
            return
        path = self._path(signature, result.target_context)
        partial = path.with_stem(uuid.uuid4().hex)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(serialize.dumps(result._reduce()))
            partial.replace(path)
            _sweep(path.parent)
        except OSError as error:
            _warn(path.parent, error.strerror)

    def _path(self, signature: Any, context: Any) -> Path:
        key = cache_key(str(tuple(signature)), context.codegen().magic_tuple(), _toolchain())
        return folder() / f"{self._name}_{key}{_SUFFIX}"


def _is_all_keyed(result: Any) -> bool:
    """It is not, if it holds an address, or code that somebody taught numba through its extension API."""
    homes = (each.globals["__name__"] for each in result._find_referenced_environments())
    return not result.library.has_dynamic_globals and all(
        home.partition(".")[0] in ("numba", "khepera_jit") for home in homes
    )


def _calls_late(result: Any) -> bool:
    """Functions that call each other do so through pointers, which numba does not fill in on loading."""
    variables = result.library._final_module.global_variables
    return any(each.name.startswith(RuntimeLinker.PREFIX) for each in variables)


@functools.cache
def _toolchain() -> tuple[object, ...]:
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    ours = (Path(__file__).with_name(name).read_bytes() for name in ("compiler.py", "linking.py"))
    return *versions, *(item for item in settings if not item[0].endswith(("_DIR", "_THREADS"))), *ours


@functools.cache
def _sweep(place: Path) -> None:
    for path in place.glob(f"*{_SUFFIX}"):
        with suppress(OSError):  # another process is sweeping too
            if path.stat().st_mtime < time.time() - KEPT_DAYS * 86_400:
                path.unlink()


@functools.cache
def _warn(place: Path, cause: str) -> None:
    logging.getLogger(__name__).warning(
        "Every start will compile afresh, as %s cannot be written (%s). Set NUMBA_CACHE_DIR to a folder.",
        place,
        cause,
    )
