"""Plots how fast Q-learning with steps of 1/n converges, beside the rate of Theorem 3.6.1.

The theorem (Szepesvári 1998) bounds the error by a constant times t ** -R(1 - γ), where R is the ratio of
the least to the most often tried pair. It carries over to Q-learning for γ above 1/2.

    python examples/convergence_rate.py [PICTURE.png]
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import learning

STATES, ACTIONS, RUNS = 16, 4, 5
TIMES = np.logspace(2, 6.5, 19).astype(int)
FITTED = TIMES >= 10**4

# Each case is a discount and R.
CASES = [(0.6, 1.0), (0.8, 1.0), (0.6, 0.25)]


def errors(mdp: learning.MDP, first_states: np.ndarray, seed: int) -> list[float]:
    """The largest error at each of TIMES. Pairs are drawn independently, so R is known exactly."""
    exact = learning.solve(mdp, tol=1e-9).action_values
    learner = learning.make("q-learning", learning.Problem.of_model(mdp), seed, epsilon=1, step_decay=1)
    found = []
    for more in np.diff(TIMES, prepend=0):
        learning.learn_on_model(learner, mdp, more, seed=seed, start=first_states, max_decisions=1)
        found.append(abs(learner.q - exact).max())
    return found


def main(path: str = "convergence_rate.png") -> None:
    rng = np.random.default_rng(1)
    transitions = rng.dirichlet(np.ones(STATES), (STATES, ACTIONS))
    costs = rng.uniform(1, 2, (STATES, ACTIONS))
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    for axes, (discount, ratio) in zip(figure.subplots(1, len(CASES), sharey=True), CASES, strict=True):
        mdp = learning.MDP(transitions, costs, discount)
        runs = np.array([errors(mdp, np.linspace(ratio, 1, STATES), seed) for seed in range(RUNS)])
        error, times = runs.mean(axis=0), TIMES[FITTED]
        measured, bound = np.polyfit(np.log(times), np.log(error[FITTED]), 1)[0], -ratio * (1 - discount)
        print(f"discount {discount}, R {ratio}: measured slope {measured:.2f}, bound {bound:.2f}")
        axes.fill_between(TIMES, runs.min(axis=0), runs.max(axis=0), alpha=0.25)
        axes.loglog(TIMES, error, label=f"measured, {RUNS} runs: slope {measured:.2f}")
        line = error[FITTED][0] * (times / times[0]) ** bound
        axes.loglog(times, line, "k--", label=f"Theorem 3.6.1: slope {bound:.2f}")
        axes.set(title=f"γ = {discount}, R = {ratio}", xlabel="decisions")
        axes.legend(loc="lower left")
    figure.axes[0].set_ylabel("largest error in Q")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:2])
