"""`learning.solve` beside QuantEcon's modified policy iteration, on one thread.

Both start from the same SciPy matrix, build their model inside the timed call, and are warm. The peer gets
the number of evaluation sweeps, k, that is quickest for each model, and the loosest ε that promises 1e-6.
Each answer is checked against values whose Bellman residual is computed here, with SciPy alone.

With --scipy it instead sets our own BiCGSTAB and simplex method beside SciPy's.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import argparse
import sys
import time
from statistics import geometric_mean
from unittest import mock

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import optimize, sparse
from scipy.sparse import linalg

import learning
from khepera_jit import compiled
from learning.matrix_games import equilibrium
from learning.planning import krylov, ordered

TOL = 1e-6
SWEEPS = (1, 2, 3, 5, 7, 10, 14, 20, 30, 50, 80, 130, 200, 320, 500, 800, 1300, 2000)


def rows(successors, probabilities):
    """An (S·A)×S matrix from S×A×k successors."""
    states, actions, width = successors.shape
    data = np.broadcast_to(probabilities, successors.shape).flatten()
    starts = np.arange(0, data.size + 1, width, dtype=np.int32)
    matrix = sparse.csr_matrix(
        (data, successors.astype(np.int32).ravel(), starts), (states * actions, states)
    )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def random_model(rng, states, actions, width):
    successors = rng.integers(states, size=(states, actions, width))
    return rows(successors, rng.dirichlet(np.ones(width), (states, actions))), rng.random((states, actions))


def grid(rng, side, rough=False):
    """Moves slip sideways one time in five. Steps cost 1 until a goal, or a random amount for ever."""
    y, x = np.divmod(np.arange(side * side), side)
    steps = (0, 1), (1, 0), (0, -1), (-1, 0)
    moves = np.stack([(y + dy).clip(0, side - 1) * side + (x + dx).clip(0, side - 1) for dy, dx in steps], 1)
    successors = np.stack([moves, np.roll(moves, 1, 1), np.roll(moves, -1, 1)], 2)
    costs = rng.random(moves.shape) if rough else np.ones(moves.shape)
    if not rough:
        goal = rng.integers(side * side)
        successors[goal], costs[goal] = goal, 0
    return rows(successors, [0.8, 0.1, 0.1]), costs


def chain(rng, states, queue=False):
    """A river with a small prize downstream and a large one upstream, or a queue with a choice of servers."""
    s = np.arange(states)
    near = np.stack([s - 1, s, s + 1], 1).clip(0, states - 1)
    successors = np.stack([near, near], 1)
    if queue:
        return rows(successors, [[0.3, 0.35, 0.35], [0.5, 0.15, 0.35]]), s[:, None] / 100 + [0, 0.15]
    costs = np.ones((states, 2))
    costs[0, 0], costs[-1, 1] = 0.99, 0
    return rows(successors, [[1, 0, 0], [0.05, 0.6, 0.35]]), costs


def forest(states):
    """Let a stand grow a year older, with a risk of fire, or cut it."""
    successors = np.zeros((states, 2, 2), int)
    successors[:, 0, 0] = np.minimum(np.arange(states) + 1, states - 1)
    costs = np.zeros((states, 2))
    costs[1:, 1], costs[-1] = -1, (-4, -2)
    return rows(successors, [0.9, 0.1]), costs


def shuffled(rng, transitions, costs):
    states, actions = costs.shape
    order = rng.permutation(states)
    matrix = transitions[(order[:, None] * actions + np.arange(actions)).ravel()][:, order]
    return matrix.sorted_indices(), costs[order]


def models(rng, large):
    for states in 1000, 100_000:
        yield f"random {states}, 4 actions, 1 outcome", *random_model(rng, states, 4, 1), 0.95
        yield f"random {states}, 4 actions, 3 outcomes", *random_model(rng, states, 4, 3), 0.99
        yield f"random {states}, 10 actions, 10 outcomes", *random_model(rng, states, 10, 10), 0.95
    side, length = (316, 100_000) if large else (100, 10_000)
    structured = [
        ("grid 32², one goal", grid(rng, 32), 0.95),
        (f"grid {side}², one goal", grid(rng, side), 0.99),
        (f"grid {side}², random costs", grid(rng, side, rough=True), 0.99),
        ("chain 1000, queue", chain(rng, 1000, queue=True), 0.99),
        (f"chain {length}, river", chain(rng, length), 0.99),
        (f"chain {length}, forest", forest(length), 0.96),
    ]
    for name, model, discount in structured:
        yield name, *model, discount
        yield f"{name}, shuffled", *shuffled(rng, *model), discount


def seconds(call, repeats):
    """The least CPU time of `repeats` calls, or of as many more as fill 50 ms."""
    times = []
    while len(times) < repeats or sum(times) < 0.05:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def quickest(peer):
    """Climb from k = 10 each way, until two settings in a row are no quicker."""
    times = {10: seconds(lambda: peer(10), 2)}
    for side in SWEEPS[SWEEPS.index(10) + 1 :], SWEEPS[SWEEPS.index(10) - 1 :: -1]:
        misses = 0
        for k in side:
            times[k] = seconds(lambda k=k: peer(k), 1)
            misses = 0 if times[k] == min(times.values()) else misses + 1
            if misses == 2:
                break
    return min(times, key=times.get)


def compare(transitions, costs, discount):
    states, actions = costs.shape
    rewards, pairs = -costs.ravel(), np.divmod(np.arange(states * actions), actions)
    pairs = tuple(np.ascontiguousarray(each) for each in pairs)

    def ours(tol=TOL):
        return learning.solve(learning.MDP(transitions, costs, discount), tol=tol).values

    def peer(k):  # its values are within ε / 2
        model = DiscreteDP(rewards, transitions, discount, *pairs)
        return -model.modified_policy_iteration(epsilon=2 * TOL, max_iter=10**6, k=k).v

    exact = ours(TOL / 100)
    backed_up = (costs + discount * (transitions @ exact).reshape(costs.shape)).min(axis=1)
    doubt = np.abs(backed_up - exact).max() / (1 - discount)
    k = quickest(peer)
    errors = [np.abs(values - exact).max() for values in (peer(k), ours())]
    if doubt > TOL / 10 or max(errors) > TOL + doubt:
        sys.exit(f"wrong values: errors of {errors} (peer, ours) against a reference good to {doubt}")
    peer_s, ours_s = np.min([(seconds(lambda: peer(k), 1), seconds(ours, 1)) for _ in range(3)], axis=0)
    return k, peer_s, ours_s, errors[1]


class SciPyEvaluator:
    """`krylov.Evaluator` by SciPy's BiCGSTAB, with or without its incomplete factorisation."""

    def __init__(self, rows, costs, preconditioned):
        self.matrix = sparse.csr_array((rows[2], rows[1], rows[0]), (costs.size, len(costs)))
        self.costs, self.preconditioned = costs, preconditioned

    def __call__(self, policy, values, gain):
        pairs = np.arange(len(policy)) * self.costs.shape[1] + policy
        system = sparse.eye_array(len(policy)) - self.matrix[pairs]
        inverse = linalg.spilu(system.tocsc()).solve if self.preconditioned else np.copy
        residual, guide = (
            self.costs.ravel()[pairs] - system @ values,
            linalg.LinearOperator(system.shape, inverse),
        )
        step = linalg.bicgstab(system, residual, rtol=1 / gain, maxiter=krylov.MAX_STEPS, M=guide)[0]
        if np.linalg.norm(residual - system @ step) < np.linalg.norm(residual):
            values += step


def beside_scipy(rng):
    for name, model in ("grid 100²", grid(rng, 100)), ("chain 10000", chain(rng, 10_000)):
        mdp = learning.MDP(*model, 0.99)
        ours_s = seconds(lambda mdp=mdp: learning.solve(mdp), 3)
        for choice in False, True:
            with mock.patch.object(ordered, "Evaluator", lambda r, c, _, p=choice: SciPyEvaluator(r, c, p)):
                ratio = seconds(lambda mdp=mdp: learning.solve(mdp), 2) / ours_s
            print(
                f"{name}: with SciPy's BiCGSTAB{' and spilu' * choice}, solve takes {ratio:.1f} times as long"
            )

    def theirs(game):
        x = optimize.linprog(-np.ones(len(game)), game.T, np.ones(game.shape[1]))
        return x.x / -x.fun, x.ineqlin.marginals / x.fun

    games = 1 + rng.integers(0, 3, (300, 5, 4)) + 1e-8 * rng.normal(size=(300, 5, 4))
    simplex = compiled(equilibrium)
    for name, play in ("ours", lambda game: simplex(game.ravel(), 4)[1:]), ("SciPy's HiGHS", theirs):
        gap = max((x @ game).max() - (game @ y).min() for game in games for x, y in [play(game)])
        each_s = seconds(lambda play=play: [play(game) for game in games], 1) / len(games)
        print(f"games with near ties, {name}: {each_s * 1e6:.0f} µs each, largest duality gap {gap:.0e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="grids and chains of 100,000 states (minutes)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scipy", action="store_true", help="our inner solvers beside SciPy's")
    options = parser.parse_args()
    if options.scipy:
        beside_scipy(np.random.default_rng(options.seed))
        return
    print(f"{'model':42}{'γ':>6}{'best k':>8}{'peer ms':>10}{'ours ms':>10}{'ratio':>7}{'our error':>11}")
    ratios = {}
    for name, transitions, costs, discount in models(np.random.default_rng(options.seed), options.large):
        k, peer_s, ours_s, error = compare(transitions, costs, discount)
        ratios[name] = peer_s / ours_s
        times = f"{peer_s * 1e3:10.2f}{ours_s * 1e3:10.2f}"
        print(f"{name:42}{discount:6}{k:8}{times}{ratios[name]:7.1f}{error:11.0e}", flush=True)
    for family in "random", "grid", "chain":
        members = [ratio for name, ratio in ratios.items() if name.startswith(family)]
        print(f"geometric mean, {family}: {geometric_mean(members):.1f}")
    print(f"geometric mean: {geometric_mean(ratios.values()):.1f} (target 2)")
    print(f"least ratio: {min(ratios.values()):.2f} (target 1)")


if __name__ == "__main__":
    main()
