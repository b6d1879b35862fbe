"""Shows a recorded trial again, tick by tick. Start with `tracing`."""

from khepera_lab.replay.tracing import trace

__all__ = ["trace"]
