"""A task as a Gymnasium environment, simulated or on a robot. Start with `factories`."""

from khepera_lab.envs.factories import arena_of, emulated, make, on_port, on_robot, simulated, twin_arena

__all__ = ["arena_of", "emulated", "make", "on_port", "on_robot", "simulated", "twin_arena"]
