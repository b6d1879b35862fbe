"""Finding a robot: the ports that it may be on, and its baud rate."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

lazy from serial.tools.list_ports import comports  # it fails to load on some systems, such as Wine

from khepera import protocol
from khepera.clock import RealClock
from khepera.diagnostics.checkup import true_baudrate
from khepera.errors import NoReply, Stalled
from khepera.safety.client import WatchedLink
from khepera.safety.emergency import stop_through_watchdog
from khepera.transport.line import ECHO_ADVICE, Line
from khepera.transport.timing import BAUDRATES, DEFAULT_BAUDRATE
from khepera.waiting import SLOW_TIMEOUT_S, STILL_TURNING, however_slowly, stop_surely

_SEARCH_S = 0.8  # at each rate: room for three probes, of which the first may only clear junk


def serial_ports() -> dict[str, str]:
    """The description of each of this computer's serial ports, by name. None of them is opened."""
    return {port.device: port.description for port in sorted(comports())}


def is_serial_port(url: str) -> bool:
    """Whether it is hardware, on which our baud rate counts. A bridge or a pseudo-terminal ignores it."""
    return "://" not in url and Path(url).resolve() in {Path(name).resolve() for name in serial_ports()}


def find_baudrate(url: str) -> int:
    """The rate at which a Khepera answers. Nothing is sent that could move one of any model.

    A port that ignores our rate answers at any. Only at the slowest does that matter, as images time out.
    """
    slowest = min(BAUDRATES)

    def is_slowest(line: Line) -> bool:
        line.request(protocol.PROXIMITY)
        measurable = line.timeout_s != SLOW_TIMEOUT_S and not is_serial_port(url)
        return measurable and true_baudrate(line) == slowest

    rate, seems_slowest = _at_each_rate(url, None, is_slowest)
    if seems_slowest and rate != slowest:
        with suppress(NoReply):
            return _at_each_rate(url, slowest, lambda line: line.request(protocol.PROXIMITY))[0]
    return rate


def stop_robot(url: str, baudrate: int | None = None) -> bool:
    """Stop the wheels and see them still, or raise a KheperaError. Says whether a program has the port.

    That program's watchdog is asked, and keeps the wheels stopped until the program connects again. On a
    free port the very first bytes are a stop, at this rate or else at each in turn.
    """
    if stop_through_watchdog(url):
        return True
    if not _at_each_rate(url, baudrate, stop_surely)[1]:
        raise Stalled(STILL_TURNING)
    return False


def _at_each_rate[T](url: str, baudrate: int | None, action: Callable[[Line], T]) -> tuple[int, T]:
    if baudrate or url.startswith("socket://"):  # a plain bridge ignores our rate, and drops late replies
        with closing(_line(url, baudrate or DEFAULT_BAUDRATE)) as line:
            return line.baudrate, however_slowly(line, action)
    heard = echoed = False
    for rate in BAUDRATES:
        with closing(_line(url, rate)) as line:
            line.give_up_s = _SEARCH_S
            try:
                return rate, however_slowly(line, action)
            except NoReply:
                if line.timeout_s == SLOW_TIMEOUT_S:  # the robot was heard, so no other rate will do better
                    raise
            heard, echoed = heard or bool(line.last_noise), echoed or line.echoes
    if echoed:
        raise NoReply(f"no Khepera can be heard on {url}: {ECHO_ADVICE}")
    advice = (
        "Something sends bytes, but not the protocol's. Check that this is the robot's port, and that the "
        "robot is in a serial protocol mode (mode 3 is 38400 baud), then reset it."
        if heard
        else "Nothing came back. Check the robot's power and battery, the cable (straight, not null-modem), "
        "and that the robot is in a serial protocol mode (mode 3 is 38400 baud)."
    )
    raise NoReply(
        f"no Khepera answers on {url} at any of {', '.join(map(str, sorted(BAUDRATES)))} baud. {advice}"
    )


def _line(url: str, baudrate: int) -> Line:
    return Line(WatchedLink(url, baudrate), RealClock(), baudrate)
