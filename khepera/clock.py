"""Time, as a replaceable part: the same driver runs in real time on a port and at full speed in tests."""

import time
from typing import Protocol

NS_PER_MS = 1_000_000
NS_PER_S = 1_000_000_000


class Clock(Protocol):
    def now_ns(self) -> int: ...

    def sleep_ns(self, ns: int) -> None:
        """Let time pass. A negative wait is no wait."""


class RealClock:
    def now_ns(self) -> int:
        return time.perf_counter_ns()

    def sleep_ns(self, ns: int) -> None:
        time.sleep(max(ns, 0) / NS_PER_S)


class VirtualClock:
    """Time that passes only when somebody sleeps, and then at once."""

    def __init__(self) -> None:
        self._now_ns = 0

    def now_ns(self) -> int:
        return self._now_ns

    def sleep_ns(self, ns: int) -> None:
        self._now_ns += max(ns, 0)
