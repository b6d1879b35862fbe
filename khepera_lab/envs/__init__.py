"""A task as a Gymnasium environment, simulated or on a robot. Start with `factories`."""

from khepera_lab.envs.factories import emulated, make, on_port, on_robot, simulated

__all__ = ["emulated", "make", "on_port", "on_robot", "simulated"]
