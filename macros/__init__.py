"""Features and macro-actions, which make a small decision problem of a robot."""

from macros.ball_and_stick import BALL_AND_STICK
from macros.env import TaskEnv
from macros.task import Macro, Memory, Task

__all__ = ["BALL_AND_STICK", "Macro", "Memory", "Task", "TaskEnv"]
