import os
import sys
import time

import pytest
from rich.console import Console

from khepera_lab.session.operators import Status
from khepera_lab.terminal import live
from khepera_lab.terminal.keyboard import keyboard


def test_a_long_call_is_shown_whole():
    console = Console(width=60, soft_wrap=True)
    with console.capture() as screen:
        console.print(live.render(Status(total=1), "Check the cable. " * 9))
    assert max(map(len, screen.get().splitlines())) <= 60
    assert "quits" in screen.get()


def test_the_live_view_loses_no_key_and_only_enter_ends_a_pause():
    typed = iter([["s", "p"], [], [], ["p", "p", " "], ["\n"]])
    view = live.LiveView(lambda: next(typed, []))
    assert [view.key(), view.key(), view.wait("Paused.")] == ["s", "p", "\n"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_keys_still_need_no_enter_after_a_shell_has_had_the_terminal(monkeypatch):
    import termios

    ends = os.openpty()
    with os.fdopen(ends[0], "wb", buffering=0) as typist, os.fdopen(ends[1]) as terminal:
        monkeypatch.setattr(sys, "stdin", terminal)
        shells = termios.tcgetattr(terminal)
        with keyboard() as keys:
            termios.tcsetattr(terminal, termios.TCSANOW, shells)
            typist.write(b"p")
            deadline = time.monotonic() + 5
            while keys() != ["p"]:
                assert time.monotonic() < deadline
