import math

import pytest

from khepera_lab import envs
from macros import tasks

pytestmark = pytest.mark.slow

TASK = tasks.named("clear-arena")


def finish(env, state):
    """The rewards of the handcrafted policy's steps, and the last step's `info`."""
    rewards, over = [], False
    while not over:
        state, reward, ended, truncated, info = env.step(TASK.handcrafted_action(state))
        rewards.append(reward)
        over = ended or truncated
    return rewards, info | {"action_mask": None}


def test_an_unattended_robot_brings_the_balls_home_and_carries_them_off_again():
    env, cleared, scattered = envs.simulated(TASK, reset="carry-on"), 0, 0
    for number in range(30):
        state, _ = env.reset(seed=None if number else 31)
        scattered += all(math.dist(ball, (150, 150)) > 150 for ball in env.world.truth().balls)
        rewards, info = finish(env, state)
        if info["outcome"] == "success":
            assert sum(rewards) == 2 * 50 - len(rewards)
            cleared += info["true_success"]
    assert cleared >= 22 and scattered >= 22


def test_the_line_and_the_compiled_loop_give_the_same_trial():
    compiled, line = envs.simulated(TASK), envs.emulated(TASK)
    assert compiled.backend.is_compiled
    assert finish(compiled, compiled.reset(seed=1)[0]) == finish(line, line.reset(seed=1)[0])
