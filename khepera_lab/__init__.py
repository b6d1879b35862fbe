"""Studies of learners on a Khepera, real or simulated: runs, records, the report and the command."""

import gymnasium

gymnasium.register("BallAndStick-v0", entry_point="khepera_lab.envs:make")
