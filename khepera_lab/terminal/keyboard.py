"""Single key presses from the terminal, without waiting for them."""

import os
import re
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

type Keys = Callable[[], list[str]]


def keyboard() -> AbstractContextManager[Keys]:
    """A function that gives the keys pressed since its last call, or none if there is no terminal.

    Letters are in lower case, and the arrows are "up", "down", "left" and "right".
    """
    return _terminal() if sys.stdin and sys.stdin.isatty() else nullcontext(list)


if sys.platform == "win32":
    import msvcrt

    _ARROWS = {"H": "up", "P": "down", "K": "left", "M": "right"}

    def _terminal() -> AbstractContextManager[Keys]:
        return nullcontext(_pressed)

    def _pressed() -> list[str]:
        keys = []
        while msvcrt.kbhit():
            key = msvcrt.getwch()
            keys.append(_ARROWS.get(msvcrt.getwch(), "") if key in "\x00\xe0" else key.lower())
        return keys

else:
    import termios
    import tty

    _ARROWS = {"A": "up", "B": "down", "D": "left", "C": "right"}
    _KEY = re.compile(r"\x1b[\[O][\d;]*(.)|(.)", re.DOTALL)  # an escape sequence, or a character

    @contextmanager
    def _terminal() -> Iterator[Keys]:
        settings = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        try:
            yield _pressed
        finally:
            with suppress(termios.error):  # the terminal may have been closed
                termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, settings)

    def _pressed() -> list[str]:
        with suppress(termios.error):
            if termios.tcgetattr(sys.stdin)[tty.LFLAG] & termios.ICANON:  # a shell had it, after Ctrl-Z
                tty.setcbreak(sys.stdin, termios.TCSANOW)
        if not select.select([sys.stdin], [], [], 0)[0]:
            return []
        typed = os.read(sys.stdin.fileno(), 1024).decode(errors="replace")
        return [key.lower() or _ARROWS.get(special, "") for special, key in _KEY.findall(typed)]
