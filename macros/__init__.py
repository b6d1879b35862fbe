"""Features and macro-actions, which make a small decision problem of a robot. Start with `task`."""

from macros.env import TaskEnv
from macros.states import Bins
from macros.task import Evidence, Macro, Memory, Reward, Task
from macros.tasks.ball_and_stick.task import task as BALL_AND_STICK

__all__ = ["BALL_AND_STICK", "Bins", "Evidence", "Macro", "Memory", "Reward", "Task", "TaskEnv"]
