"""Stopping the wheels when the code that drives has failed, but its process lives on.

The watchdog acts when the process ends. But a process outlives an exception at a prompt, in a notebook, in
an asyncio task or a thread pool, and whenever another of its threads is still running.
"""

import dis
import functools
import logging
import os
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.thread import _WorkItem
from contextlib import suppress
from types import FrameType
from typing import Any
lazy from asyncio import Task

from khepera import protocol
from khepera.errors import KheperaError
from khepera.safety.client import WatchedLink
from khepera.transport.line import Line

type Job = Task[Any] | Future[Any]

_links: weakref.WeakSet[WatchedLink] = weakref.WeakSet()
_driving_jobs: weakref.WeakKeyDictionary[Line, weakref.ref[Job]] = weakref.WeakKeyDictionary()
_watched_jobs: weakref.WeakSet[Job] = weakref.WeakSet()
_log = logging.getLogger(__name__)


def stop_on_crash(link: WatchedLink) -> None:
    """Stop this robot on an exception that nobody catches, and for good if the main thread is cut short."""
    _install_hooks()
    _links.add(link)


def note_driver(line: Line, driving: bool) -> None:
    """Call it with each command to the wheels: if the task or job that gave the last one fails, they stop."""
    _driving_jobs.pop(line, None)
    if driving and (job := _current_job()):
        _driving_jobs[line] = weakref.ref(job)
        if job not in _watched_jobs:
            _watched_jobs.add(job)
            job.add_done_callback(_after_job)


def _current_job() -> Job | None:
    """The running asyncio task, or the future of the call that a `ThreadPoolExecutor` is making."""
    if asyncio := sys.modules.get("asyncio"):
        with suppress(RuntimeError):  # no event loop is running
            return asyncio.current_task()
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not _WorkItem.run.__code__:  # a pool has no public way to ask
        frame = frame.f_back
    return frame.f_locals["self"].future if frame else None


@functools.cache
def _install_hooks() -> None:
    sys.excepthook = _stopping_first(sys.excepthook)
    threading.excepthook = _stopping_first(threading.excepthook)
    logging.getLogger("asyncio").addFilter(_before_asyncio_logs)
    if (ipython := sys.modules.get("IPython")) and (shell := ipython.get_ipython()):
        shell.events.register("post_run_cell", _after_cell)
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_links.clear)  # the robots stay their parent's
    with suppress(RuntimeError):  # the main thread has ended already
        # `atexit` runs only once every thread has ended. This hook runs before Python waits for them; and
        # since the last one registered runs first, before it waits for a pool's workers too.
        threading._register_atexit(_after_main_thread, _outermost_frame())  # type: ignore[attr-defined]


def _stopping_first(hook: Callable[..., object]) -> Callable[..., None]:
    def stop_and_report(*arguments: Any) -> None:
        try:
            _stop_all()
        finally:
            hook(*arguments)

    return stop_and_report


def _before_asyncio_logs(record: logging.LogRecord) -> bool:
    """Its log is where an event loop leaves the exceptions that nobody caught or awaited."""
    if record.exc_info and record.levelno >= logging.ERROR:
        _stop_all()
    return True


def _after_cell(result: Any) -> None:
    if not (result and result.success):
        _stop_all()


def _after_job(job: Job) -> None:
    lines = [line for line, driver in list(_driving_jobs.items()) if driver() is job and not line.closed]
    if not lines or not (job.cancelled() or job.exception()):
        return
    for line in lines:
        with line.lock, suppress(KheperaError):
            if _driving_jobs.get(line) == weakref.ref(job):  # or another thread has just taken over
                line.request(protocol.SET_SPEED, 0, 0)
    if not job.cancelled():  # we have looked at the exception, so asyncio will no longer report it
        _log.warning("Stopping the wheels, as the task that drove them failed.", exc_info=job.exception())


def _after_main_thread(program: FrameType) -> None:
    """No hook hears of `sys.exit`, but the program's last instruction shows whether it ran to its end.

    If it did, it has left the robot to its other threads.
    """
    last_instruction = dis.opname[program.f_code.co_code[program.f_lasti]]
    if not last_instruction.startswith("RETURN") or hasattr(sys, "ps1"):
        for link in list(_links):
            link.halt("the end of the main thread")
    elif all(thread.daemon or thread is threading.main_thread() for thread in threading.enumerate()):
        _stop_all()  # now, since Python may yet wait long for child processes and exit handlers


def _outermost_frame() -> FrameType:
    frame = sys._current_frames()[threading.main_thread().ident or 0]
    while frame.f_back:
        frame = frame.f_back
    return frame


def _stop_all() -> None:
    for link in list(_links):
        link.stop()
