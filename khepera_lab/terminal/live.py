"""The operator's view of a session, in a terminal."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from queue import SimpleQueue
from statistics import fmean
from threading import Event, Thread

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from khepera_lab.session.operators import ABORT, FAILED, QUIT, SUCCEEDED, Operator, Status
from khepera_lab.terminal.gauges import camera_line, proximity_bars
from khepera_lab.terminal.keyboard import Keys, keyboard

REDRAW_S = 0.25
CURVE_WIDTH = 40
CURVES_SHOWN = 8

_HEIGHTS = "▁▂▃▄▅▆▇█"
_ANSWERS = {"\n", "\r", ABORT, SUCCEEDED, FAILED, QUIT}  # a second `p`, in a hurry, must not start the robot
_KEYS = "p pause · a abort trial · s/f last trial succeeded/failed · q quit after trial"


@contextmanager
def terminal_operator() -> Iterator[Operator]:
    """The live view if somebody is at a terminal, and otherwise lines of text."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not (console.is_interactive and sys.stdin and sys.stdin.isatty()):
        yield Operator(console.print)
        return
    with keyboard() as keys, Live(console=console, auto_refresh=False, transient=True) as live:
        view = LiveView(keys)
        drawing = Thread(target=view.draw_on, args=(live,), daemon=True)
        drawing.start()
        try:
            yield view
        finally:
            view.closed.set()
            drawing.join()


class LiveView(Operator):
    """Only the drawing thread writes to the terminal, so one that blocks cannot hold up the robot's loop."""

    present = True

    def __init__(self, keys: Keys) -> None:
        self._messages: SimpleQueue[str] = SimpleQueue()
        super().__init__(self._messages.put)
        self.closed = Event()
        self._typed: deque[str] = deque()
        self._keys, self._status, self._call, self._ring = keys, Status(total=0), "", False

    def watch(self, status: Status) -> None:
        self._status = status

    def key(self) -> str:
        self._typed += self._keys()
        return self._typed.popleft() if self._typed else ""

    def wait(self, message: str) -> str:
        self._keys()  # what was typed earlier answers nothing
        self._typed.clear()
        self._call, self._ring = message, True
        while (key := self.key()) not in _ANSWERS:
            time.sleep(0.02)
        self._call = ""
        return key

    def draw_on(self, live: Live) -> None:
        last = False
        while not last:
            last = self.closed.wait(REDRAW_S)
            while not self._messages.empty():
                live.console.print(self._messages.get())
            if self._ring:
                live.console.bell()
                self._ring = False
            live.update(render(self._status, self._call), refresh=True)


def render(status: Status, call: str = "") -> RenderableType:
    if status.senses is None and not call:
        return Text("Connecting…")
    left = "" if status.left_s is None else f", about {timedelta(seconds=round(status.left_s))} left"
    facts = Table.grid(padding=(0, 1))
    facts.add_column(justify="right", style="dim", min_width=14)
    facts.add_column(no_wrap=True)
    for name, value in [
        ("trial", f"{status.trial} ({status.done} of {status.total} done{left})"),
        ("state", status.state),
        ("macro", f"{status.macro}, after {status.decisions} decisions"),
        (
            "line",
            f"{status.ticks_per_s:.0f} ticks/s, faults {status.faults}, tether {status.turns:+.1f} turns",
        ),
    ]:
        facts.add_row(name, Text(value))
    for label, values in list(status.curves.items())[-CURVES_SHOWN:]:
        facts.add_row(Text(label), Text(_curve(values[:], status.measure)))
    parts: list[RenderableType] = [facts]
    if senses := status.senses:
        parts.append(proximity_bars(senses.proximity.astype(int).tolist()))
    if senses and senses.image.any():
        parts.append(Text(f"{'camera':>14} ") + camera_line(senses.image.astype(int).tolist()))
    if call:
        plea = Text(f"{call} Enter carries on; q quits.", "bold reverse", no_wrap=False, overflow="fold")
        return Group(*parts, plea)
    return Group(*parts, Text("Quitting after this trial." if status.quitting else _KEYS, "dim"))


def _curve(values: list[float], measure: str) -> str:
    """The measure of each trial, averaged in groups to fit. The scale takes in zero."""
    if not values:
        return ""
    group = -(-len(values) // CURVE_WIDTH)
    means = [fmean(values[i : i + group]) for i in range(0, len(values), group)]
    low, high = min(0, *means), max(0, *means)
    bars = "".join(_HEIGHTS[round((mean - low) / (high - low or 1) * (len(_HEIGHTS) - 1))] for mean in means)
    return f"{bars} {measure} lately {fmean(values[-10:]):.4g}"
