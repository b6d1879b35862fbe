"""The built-in tasks, one to a file or folder. Start with `avoid`, as an example of a task of your own."""

from importlib import import_module

from macros.states import position
from macros.task import Task

_MODULES = {
    "ball-and-stick": "ball_and_stick.task",
    "avoid": "avoid",
    "follow-wall": "follow_wall",
    "t-maze": "t_maze",
    "reach-light": "reach_light",
    "clear-arena": "clear_arena",
}
NAMES = tuple(_MODULES)  # of the built-in tasks


def named(name: str) -> Task:
    """The built-in task of one of the `NAMES`. Raises ValueError for any other."""
    position(name, NAMES, "a task is a .py file or a built-in one, and there is none called")
    return import_module(f"{__name__}.{_MODULES[name]}").task


def is_built_in(task: Task) -> bool:
    """Whether all the code that a task runs on each tick comes with this package."""
    return all(function.__module__.startswith(f"{__name__}.") for function in task.functions)
