"""A session's clock. A pause is no part of a trial's time, nor of a macro's time limit."""

from collections.abc import Iterator
from contextlib import contextmanager

from khepera.clock import NS_PER_S, Clock

FROZEN_NS = 2 * NS_PER_S  # the driver looks at the clock more often than this, even on a dead line


class PausableClock:
    """It also stands still while the host is frozen, as by Ctrl-Z: the watchdog has stopped the robot."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self.sleep_ns = clock, clock.sleep_ns
        self._now_ns = self._looked_ns = clock.now_ns()

    def now_ns(self) -> int:
        before_ns, self._looked_ns = self._looked_ns, self._clock.now_ns()
        self._now_ns += min(self._looked_ns - before_ns, FROZEN_NS)
        return self._now_ns

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.now_ns()
        try:
            yield
        finally:
            self._looked_ns = self._clock.now_ns()
