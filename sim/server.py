"""Runs an emulator on a port, in real time or a multiple of it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from khepera.clock import NS_PER_MS, NS_PER_S, RealClock
from sim.emulator import Emulator
from sim.emulator.ports import Port

MIN_SPEED, MAX_SPEED = 0.01, 100
IDLE_S = 0.02
BYTES_S = 0.001  # while a reply is on its way, its bytes are handed over as often as a USB adapter does
MAX_UNSENT_NS = 500 * NS_PER_MS  # a client that writes faster than the baud rate has to wait


class ScaledClock(RealClock):
    """Real time × `speed`, for the client of a sped-up server. Raises ValueError if that is out of range."""

    def __init__(self, speed: float = 1, start_ns: int = 0) -> None:
        if not MIN_SPEED <= speed <= MAX_SPEED:
            raise ValueError(f"speed must be from {MIN_SPEED} to {MAX_SPEED}, not {speed}")
        self.speed, self._start_ns, self._origin_ns = speed, start_ns, super().now_ns()

    def now_ns(self) -> int:
        return self._start_ns + round((super().now_ns() - self._origin_ns) * self.speed)

    def sleep_ns(self, ns: int) -> None:
        super().sleep_ns(round(ns / self.speed))


class Server:
    """Opens the port at once, and serves it in a thread of its own until closed."""

    def __init__(self, emulator: Emulator, port: Port, clock: ScaledClock) -> None:
        self.emulator, self.port, self.clock = emulator, port, clock
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._paused_ns: int | None = None
        self._failure: Exception | None = None
        self._plugged = True
        port.open()
        self._thread = threading.Thread(target=self._serve, name="emulated Khepera", daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @contextmanager
    def paused(self) -> Iterator[int]:
        """The present time, at which the emulator is the caller's alone. A pause within one has its time."""
        with self._lock:
            outer_ns = self._paused_ns
            self._paused_ns = self.clock.now_ns() if outer_ns is None else outer_ns
            try:
                yield self._paused_ns
            finally:
                self._paused_ns = outer_ns

    def close(self) -> None:
        """Also raises whatever has ended the serving early."""
        self._closing.set()
        self._thread.join()
        if self._failure:
            raise self._failure

    def _serve(self) -> None:
        try:
            while not self._closing.is_set():
                self._listen(self._speak())
        except Exception as error:
            self._failure = error
        finally:
            self.port.close()

    def _speak(self) -> float:
        """Send what is due, and say in how many real seconds more may be."""
        with self.paused() as now_ns:
            self.emulator.advance(now_ns)
            if self.emulator.plugged(now_ns) != self._plugged:
                self._plugged = not self._plugged
                (self.port.open if self._plugged else self.port.close)()
            if (data := self.emulator.read(now_ns)) and self._plugged:
                self.port.send(data)
            event_ns = self.emulator.next_event_ns()
        if event_ns is None:
            return IDLE_S
        return min(max(event_ns - self.clock.now_ns(), 0) / NS_PER_S / self.clock.speed, BYTES_S)

    def _listen(self, wait_s: float) -> None:
        if not self._plugged or self.emulator.writable_ns() > self.clock.now_ns() + MAX_UNSENT_NS:
            time.sleep(wait_s)
        elif data := self.port.receive(wait_s):
            with self.paused() as now_ns:
                self.emulator.write(data, now_ns)
