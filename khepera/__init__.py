"""A driver for the Khepera I and II, their gripper and their K213 camera. Start with `Khepera`."""

from khepera.errors import Halted, KheperaError, NoReply, OutOfRange, PortError, Stalled, Unsupported
from khepera.odometry import Pose
from khepera.robot import Khepera

__all__ = [
    "Halted",
    "Khepera",
    "KheperaError",
    "NoReply",
    "OutOfRange",
    "PortError",
    "Pose",
    "Stalled",
    "Unsupported",
]
