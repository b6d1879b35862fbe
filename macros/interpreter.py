"""Runs the control loop in Python, holding a task's functions to what the compiler would demand of them."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from khepera.tick import Command, Senses
from macros import loop
from macros.task import Macro, Task

Function = Callable[[Senses, Any], Any]


def interpreted(
    task: Task, exchange: loop.Exchange, on_tick: Callable[[Senses, Any], None]
) -> Callable[[Any, loop.Cycle, int], loop.Outcome]:
    """Like `loop.build`. Dividing by a reading of zero raises, where NumPy would ask for full speed."""
    features = len(task.features)

    def is_state(state: Any) -> bool:
        return isinstance(state, tuple) and len(state) == features and set(state) <= {False, True}

    def checked(macro: Macro) -> Macro:
        wanted = "drive(...) with finite speeds, grip(...), HALT or DONE"
        return dataclasses.replace(macro, control=_returning(macro.control, _is_command, wanted))

    strict = dataclasses.replace(
        task,
        perceive=_returning(task.perceive, is_state, f"a {task.state.__name__} of bools"),
        macros=tuple(map(checked, task.macros)),
        tidy=task.tidy and checked(task.tidy),
    )
    return np.errstate(divide="raise", invalid="raise")(loop.build(strict, exchange, on_tick))


def _is_command(command: Any) -> bool:
    return isinstance(command, Command) and math.isfinite(command.forward_mm_s + command.turn_deg_s)


def _returning(function: Function, is_valid: Callable[[Any], bool], wanted: str) -> Function:
    code = function.__code__
    place = f"{code.co_filename}, line {code.co_firstlineno}: {function.__name__}"
    if code.co_argcount - len(function.__defaults__ or ()) > 2 or code.co_argcount < 2:
        raise ValueError(f"{place} should take two arguments, (senses, memory)")

    @functools.wraps(function)
    def checked(senses: Senses, memory: Any) -> Any:
        if not is_valid(result := function(senses, memory)):
            raise ValueError(f"{place} returned {result!r}, but should return {wanted}")
        return result

    return checked
