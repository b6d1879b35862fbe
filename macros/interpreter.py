"""Runs the control loop in Python, holding a task's functions to what the compiler would demand of them."""

import dataclasses
import functools
import math
from collections.abc import Callable
from numbers import Real
from operator import attrgetter
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from khepera.tick import AMBIENT, GRIPPER, HALF_IMAGE, IMAGE, Command, Senses
from khepera_jit.reach import attribute_names, attributes_of, cells_of, globals_of, in_library
from macros import loop
from macros.task import Macro, Task

type Function = Callable[[Senses, Any], Any]

_NEEDS = {
    "ambient": (AMBIENT, "AMBIENT"),
    "image": (IMAGE | HALF_IMAGE, "IMAGE"),
    **dict.fromkeys(["arm_still_s", "jaws_mm", "jaws_still_s", "object_in_jaws"], (GRIPPER, "GRIPPER")),
}


def interpreted(
    task: Task, exchange: loop.Exchange, on_tick: Callable[[Senses, Any], None]
) -> Callable[[Any, loop.Cycle, int], loop.MacroResult]:
    """Like `loop.build`. Dividing by a reading of zero raises, where NumPy would ask for full speed."""
    encode, asked = task.space.encode, _Asked(task.reads)

    def is_state(state: Any) -> bool:
        try:
            return isinstance(state, tuple) and len(state) == len(task.space.features) and encode(state) >= 0
        except TypeError, ValueError:
            return False

    def checked(macro: Macro) -> Macro:
        wanted = "drive(...) with finite speeds, grip(...), HALT or DONE"
        return dataclasses.replace(macro, control=_returning(macro.control, _is_command, wanted, asked))

    reward = task.reward
    if reward:
        function = _returning(reward.function, _is_number, "a finite number", asked)
        reward = dataclasses.replace(reward, function=function)
    state = f"a {task.state.__name__} of bools, but for the fields annotated with an enum or Bins"
    strict = dataclasses.replace(
        task,
        perceive=_returning(task.perceive, is_state, state, asked),
        macros=tuple(map(checked, task.macros)),
        tidy=task.tidy and checked(task.tidy),
        reward=reward,
    )
    return np.errstate(divide="raise", invalid="raise")(loop.build(strict, exchange, on_tick))


def unasked_readings(task: Task) -> list[str]:
    """The readings that a task does not ask for, but that its functions mention.

    Only running them shows whether they use one, and only Python can check that.
    """
    functions: list[Any] = task.functions
    names: set[str] = set()
    seen: set[Any] = set()
    while functions:
        if isinstance(function := functions.pop(), FunctionType) and function not in seen:
            seen.add(function)
            names.update(attribute_names(function))
            functions += _reached(function)
    names -= {field.name for field in dataclasses.fields(task.memory)}
    return [name for name, (flags, _) in _NEEDS.items() if name in names and not task.reads & flags]


def _reached(function: FunctionType) -> list[Any]:
    found = [*globals_of(function).values(), *cells_of(function)]
    modules = [each for each in found if isinstance(each, ModuleType)]
    found += [each for module in modules for each in attributes_of(module, function).values()]
    return [each for each in found if not in_library(each)]


class _Asked:
    """Stands in for the senses, and refuses a reading that has never been read, as it would be 0."""

    __slots__ = "_reads", "_senses"

    def __init__(self, reads: int) -> None:
        self._reads = reads

    def _of(self, senses: Senses) -> Any:
        self._reads, self._senses = self._reads | senses.fresh, senses
        return self


def _passed_on(name: str) -> property:
    """A property is several times quicker than `__getattr__`, and a tick reads hundreds."""
    read = attrgetter(f"_senses.{name}")

    def guarded(asked: _Asked) -> Any:
        if not asked._reads & _NEEDS[name][0]:
            raise ValueError(f"senses.{name} is never read: give the task `reads={_NEEDS[name][1]}`")
        return read(asked)

    return property(guarded if name in _NEEDS else read, lambda asked, new: setattr(asked._senses, name, new))


for _field in dataclasses.fields(Senses):
    setattr(_Asked, _field.name, _passed_on(_field.name))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | np.bool_) and math.isfinite(value)


def _is_command(command: Any) -> bool:
    return isinstance(command, Command) and math.isfinite(command.forward_mm_s + command.turn_deg_s)


def _returning(function: Function, is_valid: Callable[[Any], bool], wanted: str, asked: _Asked) -> Function:
    code = function.__code__
    place = f"{code.co_filename}, line {code.co_firstlineno}: {function.__name__}"
    if code.co_argcount - len(function.__defaults__ or ()) > 2 or code.co_argcount < 2:
        raise ValueError(f"{place} should take two arguments, (senses, memory)")

    @functools.wraps(function)
    def checked(senses: Senses, memory: Any) -> Any:
        if not is_valid(result := function(asked._of(senses), memory)):
            raise ValueError(f"{place} returned {result!r}, but should return {wanted}")
        return result

    return checked
