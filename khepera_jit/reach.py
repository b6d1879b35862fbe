"""What a function refers to outside itself."""

import dis
import functools
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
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
_OURS = {"analysis", "khepera", "khepera_lab", "learning", "macros", "sim"}  # installed, even in a checkout


def in_library(thing: Any) -> bool:
    """Whether a module, class or function belongs to a library, whose code is known by its name."""
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None) or ""
    return module.partition(".")[0] in _LIBRARIES


def is_installed(cls: type) -> bool:
    """Whether a class comes with Python or a package. Its instances may hold what differs at every start."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None) or ""
    return in_library(cls) or _in_site_packages(file)


def is_users(module: str) -> bool:
    """Whether the module of this name is the user's own work. Nothing is imported to find out."""
    top = module.partition(".")[0]
    if top in _LIBRARIES | _OURS:
        return False
    if top in sys.modules:
        known = vars(sys.modules[top])
        places = known.get("__path__") or [known.get("__file__")]
    else:
        spec = find_spec(top)
        places = (spec.submodule_search_locations or [spec.origin]) if spec else []
    return any(place and not _in_site_packages(place) for place in places)


def _in_site_packages(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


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


def imports_of(function: FunctionType) -> list[ModuleType]:
    """The user's modules that the function imports as it runs. This imports them."""
    modules = []
    for level, names, module in _imports(function.__code__):
        with suppress(Exception, SystemExit):  # the function meets the same error, and may expect it
            if is_users(function.__globals__["__package__"] if level else module):
                modules.append(__import__(module, function.__globals__, None, names, level))
    return modules


def attributes_of(module: ModuleType, user: FunctionType) -> dict[str, Any]:
    """The attributes of `module` that the function `user` may read."""
    names = _names(user.__code__, "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")
    return {name: vars(module)[name] for name in names if name in vars(module)}


@functools.cache
def _names(code: CodeType, *operations: str) -> list[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    inner = (_names(constant, *operations) for constant in code.co_consts if isinstance(constant, CodeType))
    return sorted(names.union(*inner))


@functools.cache
def _imports(code: CodeType) -> list[tuple[Any, ...]]:
    """For each import statement: its leading dots, the names after `import`, and the module."""
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        ends = [i + 1 for i, step in enumerate(steps) if step.opname == "IMPORT_NAME"]
        found = [tuple(step.argval for step in steps[end - 3 : end]) for end in ends]
    else:
        found = []  # disassembling every function again would slow each start
    return found + [
        each for inner in code.co_consts if isinstance(inner, CodeType) for each in _imports(inner)
    ]
