"""Stopping the wheels on an exception that nobody catches.

The watchdog acts when the process ends. But a process outlives the exception at an interactive prompt, and
whenever another of its threads is still running.
"""

import functools
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from khepera import protocol
from khepera.errors import KheperaError
from khepera.transport.line import Line

_lines: weakref.WeakSet[Line] = weakref.WeakSet()


def stop_on_crash(line: Line) -> None:
    _install_hooks()
    _lines.add(line)


@functools.cache
def _install_hooks() -> None:
    sys.excepthook = _stopping_first(sys.excepthook)
    threading.excepthook = _stopping_first(threading.excepthook)


def _stopping_first(hook: Callable[..., object]) -> Callable[..., None]:
    def stop_and_report(*arguments: Any) -> None:
        try:
            for line in list(_lines):
                if not line.failed:  # a line that gives up has sent its own stop
                    with suppress(KheperaError):
                        line.request(protocol.SET_SPEED, 0, 0)
        finally:
            hook(*arguments)

    return stop_and_report
