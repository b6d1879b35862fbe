"""Features and macro-actions, which make a small decision problem of a robot."""

from macros.env import TaskEnv
from macros.task import Macro, Memory, Task
from macros.tasks.ball_and_stick.task import BALL_AND_STICK

__all__ = ["BALL_AND_STICK", "Macro", "Memory", "Task", "TaskEnv"]
