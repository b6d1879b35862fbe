"""How well the task holds up: on many different robots, unattended, and on a slow line.

    python benchmarks/robots.py

None of these seeds played a part in designing the macros.
"""

import random

import numpy as np
from scipy import stats

from khepera.clock import NS_PER_S
from khepera.models import MODELS
from khepera_lab import envs
from macros import BALL_AND_STICK as TASK

FIRST_SEED = 10_000
MASKS = [np.flatnonzero(TASK.mask(state)).tolist() for state in range(TASK.states)]
HANDCRAFTED = [TASK.handcrafted_action(state) for state in range(TASK.states)].__getitem__
DECISIONS, TICKS, SECONDS, SENSED, TRUE = range(5)


def at_random(state, draw=random.Random(FIRST_SEED).choice):  # noqa: B008 (one stream for all calls)
    return draw(MASKS[state])


def trials(env, count, seed, policy=HANDCRAFTED):
    rows = np.zeros((count, 5))
    for number, row in enumerate(rows):
        state, _ = env.reset(seed=None if number else FIRST_SEED + seed)
        over = False
        while not over:
            state, _, ended, timed_out, info = env.step(policy(state))
            row[:SENSED] += 1, info["ticks"], info["seconds"]
            over = ended or timed_out
        row[SENSED:] = ended, ended and info["true_success"]
    return rows


def drawn_robots():
    print("200 drawn robots, each calibrated; 20 handcrafted and 5 random trials on each")
    for model in MODELS:
        robots = [envs.simulated(model=model, robot_seed=FIRST_SEED + i) for i in range(100)]
        good = np.array([trials(env, 20, i) for i, env in enumerate(robots)])
        poor = np.array([trials(env, 5, i, at_random) for i, env in enumerate(robots)])
        print(
            f"  {model}: success {good[..., SENSED].mean():.1%} (target 95%), "
            f"on the worst robot {good[..., SENSED].mean(axis=1).min():.0%}; sensed successes that are true: "
            + ", ".join(f"{each[..., TRUE].sum() / each[..., SENSED].sum():.1%}" for each in (good, poor))
            + " (target 98%)"
        )


def unattended():
    print("100 runs of 100 unattended trials")
    for model in MODELS:
        env = envs.simulated(model=model, reset="carry-on")
        runs = np.array([trials(env, 100, i) for i in range(100)])
        fifths = runs[..., DECISIONS].reshape(100, 5, 20).mean(axis=2)
        print(f"  {model}: success {runs[..., SENSED].mean():.1%} (target 90%)")
        print(f"    decisions in each 20 trials: {fifths.mean(axis=0).round(1)}")
        for name, early in ("1-20", fifths[:, 0]), ("21-40", fifths[:, 1]):
            low, high = np.array(stats.ttest_rel(fifths[:, -1], early).confidence_interval()) / early.mean()
            print(
                f"    trials 81-100 against {name}: {(low + high) / 2:+.0%}",
                f"(95%: {low:+.0%} to {high:+.0%}; target 0)",
            )


def slow_lines():
    print("1,000 handcrafted trials on each line")
    for model in MODELS:
        for baud, latency_ms in (38400, 0), (38400, 16), (9600, 0):
            rows = trials(envs.simulated(model=model, baud=baud, latency_ms=latency_ms), 1000, 0).mean(axis=0)
            print(
                f"  {model}, {baud} baud + {latency_ms} ms: success {rows[SENSED]:.1%} (target 90%), "
                f"{rows[DECISIONS]:.1f} decisions, {rows[SECONDS]:.0f} s, "
                f"{rows[TICKS] / rows[SECONDS]:.1f} ticks a second"
            )


def loop_rate():
    env = envs.emulated()
    rows, robot = trials(env, 10, 0).sum(axis=0), env.backend.robot
    grip, start_ns = robot.gripper, robot.clock.now_ns()
    everything = robot.proximity, robot.ambient, robot.counters, robot.camera.image
    for read in (*everything, grip.presence, grip.resistivity, grip.arm, grip.jaws) * 100:
        read()
    ours, naive = rows[TICKS] / rows[SECONDS], 100 * NS_PER_S / (robot.clock.now_ns() - start_ns)
    print(f"Control loop, in bytes at 38400 baud: {ours:.1f} ticks a second; reading everything: {naive:.1f}")
    print(f"  {ours / naive:.1f} times (target 3)")


if __name__ == "__main__":
    drawn_robots()
    unattended()
    slow_lines()
    loop_rate()
