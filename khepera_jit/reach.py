"""What a function refers to outside itself."""

import dis
import functools
import sys
from types import CodeType, FunctionType, ModuleType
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
    names = _names(function.__code__, "LOAD_GLOBAL")
    return {name: function.__globals__[name] for name in names if name in function.__globals__}


def cells_of(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def attributes_of(module: ModuleType, user: FunctionType) -> dict[str, Any]:
    """The attributes of `module` that the function `user` may read."""
    names = _names(user.__code__, "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")
    return {name: vars(module)[name] for name in names if name in vars(module)}


@functools.cache
def _names(code: CodeType, *operations: str) -> list[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    inner = (_names(constant, *operations) for constant in code.co_consts if isinstance(constant, CodeType))
    return sorted(names.union(*inner))
