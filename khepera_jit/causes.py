"""Finds the line that numba could not compile. Its report may name a caller, its own source, or nothing."""

import dis
import re
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_PLACE = re.compile(r'File "(.+?)", line (\d+)|Raised from (.+) \((\d+)\)')
_UNDEFINED = re.compile(r"name '(\w+)' is not defined.*?Dispatcher\(<function (\w+)", re.DOTALL)


def cause_of(error: BaseException, made: Mapping[str, Any]) -> str:
    """The file and line, and the first thing that numba says. `made` holds numba's functions by name."""
    message = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    said = next((line for line in message.splitlines() if line.strip() and "Failed in " not in line), "")
    said = said.partition("Raised from")[0].strip(" .:") or type(error).__name__
    if (undefined := _UNDEFINED.search(message)) and undefined[2] in made:
        return f"{_first_use(made[undefined[2]], undefined[1])}: {said}"
    for match in _PLACE.finditer(message):  # innermost first
        file, line = match[1] or match[3], match[2] or match[4]
        if "numba" not in Path(file).parts:
            return f"{file}, line {line}: {said}"
    callers = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    under_way = [each for each in callers if any(each is function for function in made.values())]
    # A `with` statement, which numba refuses without naming a line, begins with this instruction.
    return f"{_first_use(under_way[-1], 'LOAD_SPECIAL')}: {said}" if under_way else said


def _first_use(function: Any, name: str) -> str:
    """Of a variable or an instruction; or else where the function begins."""
    code = function.py_func.__code__
    uses = (step.positions for step in dis.get_instructions(code) if name in (step.argval, step.opname))
    return f"{code.co_filename}, line {next((at.lineno for at in uses if at), code.co_firstlineno)}"
