"""Waiting for movements, which the robot acknowledges long before they end."""

import math
from collections.abc import Callable

from khepera import protocol
from khepera.clock import NS_PER_MS, NS_PER_S, Clock
from khepera.errors import NoReply
from khepera.transport.line import Line

STILL_TURNING = "the robot acknowledged the stop, but still reports turning wheels. Switch it off."
SLOW_TIMEOUT_S, _SLOW_GIVE_UP_S = 2.5, 10.0  # for a robot that has been heard, but too late

_POLL_NS = 20 * NS_PER_MS
_STALL_NS = NS_PER_S
_SETTLE_NS = 50 * NS_PER_MS  # long enough for a wheel that is still driven to show it
_STOP_TRIES = 10


def approach(clock: Clock, gap: Callable[[], int], close_enough: int) -> int:
    """Poll a gap until it is close enough or has not shrunk for a second, and return what is left of it.

    It takes two readings in a row to arrive, since one may be wrong.
    """
    best, best_ns = math.inf, clock.now_ns()
    previous = gap()
    while True:
        clock.sleep_ns(_POLL_NS)
        latest = gap()
        left, previous = max(previous, latest), latest
        if left < best:
            best, best_ns = left, clock.now_ns()
        if left <= close_enough or clock.now_ns() - best_ns > _STALL_NS:
            return left


def stop_surely(line: Line) -> bool:
    """Stop the wheels and say whether they were seen still: a garbled stop can be a valid speed."""
    for _ in range(_STOP_TRIES):
        line.request(protocol.SET_SPEED, 0, 0)
        line.clock.sleep_ns(_SETTLE_NS)
        if line.request(protocol.SPEEDS) == (0, 0):
            return True
    return False


def however_slowly[T](line: Line, action: Callable[[Line], T]) -> T:
    """Do something that cannot set the wheels going, waiting far longer if the robot is heard, but late."""
    try:
        return action(line)
    except NoReply:
        if line.probe_delay_ns is None or line.echoes:
            raise
    line.timeout_s, line.give_up_s = SLOW_TIMEOUT_S, _SLOW_GIVE_UP_S
    return action(line)
