"""Studies of learners on a Khepera, real or simulated: runs, records, the report and the command.

Start with `experiment`, which turns a study's settings into tasks and learners.
"""

import gymnasium

# Not read from `macros.tasks`, as a user's own macros.py may shadow that package until a command starts.
for _task in ("ball-and-stick", "avoid", "follow-wall", "t-maze", "reach-light", "clear-arena"):
    _id = f"{_task.title().replace('-', '')}-v0"
    gymnasium.register(_id, entry_point="khepera_lab.envs:make", kwargs={"task": _task})
