"""The operator's view of a session, in a terminal."""

import sys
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

from khepera_lab.session.operators import Attendant, Operator, Status
from khepera_lab.terminal.gauges import camera_line, proximity_bars
from khepera_lab.terminal.keyboard import Keys, keyboard

REDRAW_S = 0.25
CURVE_WIDTH = 40
CURVES_SHOWN = 8

_HEIGHTS = "▁▂▃▄▅▆▇█"
_KEYS = "p pause · a abort trial · s/f last trial succeeded/failed · q quit after trial"


@contextmanager
def terminal_operator(remote: Keys | None = None) -> Iterator[Operator]:
    """The live view if somebody is at a terminal, and otherwise lines of text. A page has `remote` keys."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not (console.is_interactive and sys.stdin and sys.stdin.isatty()):
        yield Attendant(remote, console.print) if remote else Operator(console.print)
        return
    with keyboard() as keys, Live(console=console, auto_refresh=False, transient=True) as live:
        view = LiveView(lambda: keys() + (remote or list)())
        drawing = Thread(target=view.draw_on, args=(live,), daemon=True)
        drawing.start()
        try:
            yield view
        finally:
            view.closed.set()
            drawing.join()


class LiveView(Attendant):
    """Only the drawing thread writes to the terminal, so one that blocks cannot hold up the robot's loop."""

    def __init__(self, keys: Keys) -> None:
        self._unprinted: SimpleQueue[str] = SimpleQueue()
        super().__init__(keys, self._unprinted.put)
        self.closed = Event()

    def draw_on(self, live: Live) -> None:
        last, call = False, ""
        while not last:
            last = self.closed.wait(REDRAW_S)
            while not self._unprinted.empty():
                live.console.print(self._unprinted.get())
            if self.call not in ("", call):
                live.console.bell()
            live.update(render(self.status, call := self.call), refresh=True)


def render(status: Status, call: str = "") -> RenderableType:
    if status.frame is None and not call:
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
            f"{status.ticks_per_s:.0f} ticks/s, faults {status.faults}, tether {status.turns:+z.1f} turns",
        ),
    ]:
        facts.add_row(name, Text(value))
    for label, values in list(status.curves.items())[-CURVES_SHOWN:]:
        facts.add_row(Text(label), Text(_curve(values[:], status.measure)))
    parts: list[RenderableType] = [facts]
    if frame := status.frame:
        parts.append(proximity_bars(frame.proximity))
    if frame and frame.image:
        parts.append(Text(f"{'camera':>14} ") + camera_line(frame.image))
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
