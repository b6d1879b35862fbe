"""A driver for the Khepera I and II, their gripper and their K213 camera."""

from khepera.errors import KheperaError

__all__ = ["KheperaError"]
