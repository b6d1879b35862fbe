"""What a function refers to outside itself."""

import dis
import functools
import sys
from contextlib import suppress
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

_LIBRARIES = sys.stdlib_module_names | {
    "gymnasium",
    "khepera_jit",
    "numba",
    "numpy",
    "pandas",
    "pydantic",
    "scipy",
}


def in_library(thing: Any) -> bool:
    """Whether a module, class or function belongs to a library, whose code is known by its name."""
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None) or ""
    return module.partition(".")[0] in _LIBRARIES


def plain(thing: Any) -> Any:
    """The Python function under a decorator such as `compiled` or `numba.njit`, else the thing itself."""
    if callable(thing) and not isinstance(thing, FunctionType | type):
        return getattr(thing, "__wrapped__", thing)
    return thing


def globals_of(function: FunctionType) -> dict[str, Any]:
    return _among(function.__globals__, _names(function.__code__, "LOAD_GLOBAL"))


def cells_of(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def attribute_names(function: FunctionType) -> list[str]:
    """The attributes that a function may read, of whatever object."""
    return _names(function.__code__, "LOAD_ATTR", "IMPORT_FROM")


def attributes_of(module: ModuleType, user: FunctionType) -> dict[str, Any]:
    """The attributes of `module` that the function `user` may read."""
    for name in () if in_library(module) else attribute_names(user):
        with suppress(Exception):
            getattr(module, name)  # after `lazy import a.b`, the package lacks `b` until it is asked for it
    return _among(vars(module), attribute_names(user))


def _among(scope: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: _imported(scope[name]) for name in names if name in scope}


def _imported(thing: Any) -> Any:
    """What a `lazy import` stands for. One that fails cannot be compiled, and Python then says why."""
    with suppress(Exception):
        return thing.resolve() if isinstance(thing, LazyImportType) else thing
    return thing


@functools.cache
def _names(code: CodeType, *operations: str) -> list[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    inner = (_names(constant, *operations) for constant in code.co_consts if isinstance(constant, CodeType))
    return sorted(names.union(*inner))
