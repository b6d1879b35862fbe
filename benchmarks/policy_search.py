"""Is any policy over the same features and macros better than the handcrafted one?

    python benchmarks/policy_search.py          # about two minutes

For decisions, then seconds, it makes random changes to the best policy so far, and measures each change by
whole trials. Those that look better are taken on, and the result is tried on fresh seeds.
"""

import multiprocessing

import numpy as np

from khepera_lab import envs
from khepera_lab.priors import compare
from macros import BALL_AND_STICK as TASK

MASKS = np.array([TASK.mask(state) for state in range(TASK.states)])
HANDCRAFTED = np.array([TASK.handcrafted_action(state) for state in range(TASK.states)])
ROUNDS, TRIALS, CHANGE = 2, 40_000, 0.15


def started(cost, seed):
    env = envs.simulated(cost=cost)
    env.reset(seed=seed)
    return env


def improved(policy, cost, seed):
    chances = np.eye(len(TASK.macros))[policy] + CHANGE * MASKS
    return compare([started(cost, seed)], chances, TRIALS, seed).improved(policy)


def costs(policy, cost):
    """Of each success, with the time-outs before it."""
    env, actions, totals, total = started(cost, 999), policy.tolist(), [], 0.0
    while len(totals) < TRIALS:
        (state, _), over = env.reset(), False
        while not over:
            state, reward, ended, timed_out, _ = env.step(actions[state])
            total, over = total - reward, ended or timed_out
        if ended:
            totals.append(total)
            total = 0.0
    return np.array(totals)


def search(cost):
    policy = HANDCRAFTED
    for seed in range(ROUNDS):
        policy = improved(policy, cost, seed)
    ours, theirs = costs(policy, cost), costs(HANDCRAFTED, cost)
    gain, error = (
        1 - ours.mean() / theirs.mean(),
        np.sqrt((ours.var() + theirs.var()) / TRIALS) / theirs.mean(),
    )
    means = f"{ours.mean():.2f} against {theirs.mean():.2f}"
    lines = [f"{cost}: {means}, {gain:.1%} ± {1.96 * error:.1%} better (aim 10%)"]
    for state in np.flatnonzero(policy != HANDCRAFTED):
        new, old = (TASK.macros[each[state]].name for each in (policy, HANDCRAFTED))
        lines.append(f"  {TASK.describe(state)}: {new} instead of {old}")
    return "\n".join(lines)


if __name__ == "__main__":
    started("decisions", 0)
    with multiprocessing.Pool(2) as pool:
        print(*pool.map(search, ["decisions", "seconds"]), sep="\n")
