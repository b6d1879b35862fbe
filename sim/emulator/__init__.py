"""A robot at the far end of a serial line. `firmware` answers requests, and `wire` paces the bytes."""

from sim.emulator.wire import TURNAROUND_NS, Emulator, VirtualLink

__all__ = ["TURNAROUND_NS", "Emulator", "VirtualLink"]
