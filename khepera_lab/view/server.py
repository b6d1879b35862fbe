"""Serves the page to this computer alone.

The page asks for each picture when it has drawn the last, so nothing waits for it and nothing queues up.
"""

import json
import secrets
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any

from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from khepera import KheperaError
from khepera_lab.view.page import page

LOOPBACK = "127.0.0.1"
HOLD_S = 0.3  # a held key counts for this long, unless the page says again that it is held
GRIPPER_KEYS = {"f": "Lower arm", "r": "Raise arm", "c": "Close jaws", "o": "Open jaws"}

_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'nonce-{}'; connect-src ws://{};"
    " form-action 'none'; frame-ancestors 'none'"
)

type Picture = dict[str, Any]  # what the page shows at one moment; page.js lists the keys


class Panel:
    """What a page shows and does. It may call the methods named `do_…`, from threads of their own."""

    def __init__(self) -> None:
        self.address = ""  # once it is served
        self._held = 0.0, 0.0, 0.0  # the left and right wheels' shares of the speed, and until when
        self._pressed: deque[str] = deque(maxlen=16)
        self._stopped = False

    def keys(self) -> list[str]:
        """The terminal's keys that the page's buttons have pressed since the last call."""
        return [self._pressed.popleft() for _ in range(len(self._pressed))]

    def do_press(self, key: str) -> None:
        self._pressed.append(str(key))

    @property
    def wheels(self) -> tuple[float, float] | None:
        """Each wheel's share of the speed, while a key is held."""
        left, right, until_s = self._held
        return (left, right) if time.monotonic() < until_s else None

    def do_steer(self, forward: int, left: int) -> None:
        """Each is -1, 0 or 1."""
        if not {forward, left} <= {-1, 0, 1}:
            raise ValueError("a direction is -1, 0 or 1")
        ahead, turn = (forward * 0.7, left * 0.3) if forward and left else (forward, left * 0.6)
        self._held = ahead - turn, ahead + turn, time.monotonic() + HOLD_S if forward or left else 0.0

    def do_stop(self) -> None:
        """Act as Ctrl-C does, which stops a robot whatever the command is doing.

        Only once: a second interrupt could break into that stop.
        """
        self._held = 0.0, 0.0, 0.0
        if self._stopped:
            return
        self._stopped = True
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGINT)
        else:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    def do_look(self) -> Picture:
        """The picture as of now."""
        raise NotImplementedError


@contextmanager
def serving[P: Panel](panel: P) -> Iterator[P]:
    """Serve a panel at a secret address, and print that. Call it from the main thread."""
    token = secrets.token_urlsafe(16)
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a shell's background job; Stop needs it
        signal.signal(signal.SIGINT, signal.default_int_handler)
    limits: dict[str, Any] = {"open_timeout": 1, "close_timeout": 0.5, "ping_timeout": None, "max_size": 4096}
    with serve(
        lambda browser: _answer(panel, browser),
        LOOPBACK,
        0,
        process_request=lambda browser, request: _admit(browser, request, token),
        compression=None,
        **limits,
    ) as server:
        threading.Thread(target=server.serve_forever, name="view", daemon=True).start()
        panel.address = f"http://{LOOPBACK}:{server.socket.getsockname()[1]}/{token}"
        print(f"Watch at {panel.address}", file=sys.stderr, flush=True)
        yield panel


def until_stopped() -> None:
    """Keep a page up when the work is done."""
    print("The page stays until Ctrl-C.", file=sys.stderr, flush=True)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(0.2)


def _admit(browser: ServerConnection, request: Request, token: str) -> Response | None:
    """The page, a refusal, or None to open the page's own connection.

    Another site can send a browser here, under its own origin or, by rebinding its name, its own host.
    """
    port, headers = browser.local_address[1], request.headers
    host, origin = (",".join(headers.get_all(name)) for name in ("Host", "Origin"))
    upgrading = "Upgrade" in headers
    if not (
        host in (f"{LOOPBACK}:{port}", f"localhost:{port}")
        and origin == (f"http://{host}" if upgrading else "")
        and secrets.compare_digest(request.path.encode(errors="replace"), f"/{token}".encode())
    ):
        return browser.respond(HTTPStatus.FORBIDDEN, "Open the whole address that the command printed.\n")
    if upgrading:
        return None
    nonce = secrets.token_urlsafe(16)
    response = browser.respond(HTTPStatus.OK, page(nonce=nonce))
    del response.headers["Content-Type"]
    response.headers["Content-Type"] = "text/html; charset=utf-8"
    response.headers["Content-Security-Policy"] = _POLICY.format(nonce, host)
    return response


def _answer(panel: Panel, browser: ServerConnection) -> None:
    """Each message is a list of a name and its arguments, and gets one reply."""
    steered = False
    try:
        for message in browser:
            try:
                name, *arguments = json.loads(message)
                steered |= name == "steer"
                action: Callable[..., Any] = getattr(panel, f"do_{name}")
                reply = {"result": action(*arguments)}
            except (AttributeError, KheperaError, LookupError, OSError, TypeError, ValueError) as error:
                reply = {"error": str(error)}
            browser.send(json.dumps(reply))
    except ConnectionClosed:
        pass
    finally:
        if steered:
            panel.do_steer(0, 0)
