"""The learners' speed beside their peers', on one thread, in CPU time.

pip install mdplib
python benchmarks/learners.py
"""

import contextlib
import io
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import mdp as mdplib
import numpy as np

import learning
from khepera_lab import envs
from macros import BALL_AND_STICK

DISCOUNT, STEP, EPSILON = 0.99, 0.1, 0.1
ROUNDS = 5


def rates(*jobs: Callable[[], int]) -> list[float]:
    """Each job's median steps a second. They take turns, after a round that compiles and is not counted."""
    rounds = []
    for _ in range(1 + ROUNDS):
        rounds.append([])
        for job in jobs:
            began = time.process_time()
            rounds[-1].append(job() / (time.process_time() - began))
    return [statistics.median(each) for each in zip(*rounds[1:], strict=True)]


def q_learner(problem: learning.Problem, epsilon: float = EPSILON) -> learning.Learner:
    return learning.make("q-learning", problem, 1, epsilon=epsilon, step_size=STEP, step_decay=0)


def as_mdplib(model: learning.MDP) -> Any:
    """mdplib knows no endings, so there a hole or the goal leads back to the start."""
    chances = model.transitions.toarray().reshape(model.states, model.actions, model.states)
    chances[model.terminal] = np.eye(model.states)[0]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        return mdplib.MDP(
            list(range(model.states)),
            list(range(model.actions)),
            lambda x, a, y: chances[x, a, y],
            lambda x, a, y: float(y == model.states - 1),
            transition_file=str(Path(folder) / "transitions.csv"),
        )


def on_a_known_model(epsilon: float, steps: int = 10**7) -> None:
    model = learning.MDP.from_gymnasium(gymnasium.make("FrozenLake8x8-v1"), DISCOUNT)
    peer = as_mdplib(model)

    def theirs() -> int:
        return peer.QLearning(DISCOUNT, epsilon, STEP, s0=0, max_iter=steps, verbose=False).n_iterations

    def ours() -> int:
        learner = q_learner(learning.Problem.of_model(model), epsilon)
        learning.learn_on_model(learner, model, steps, start=0, max_decisions=200)
        return steps

    peers, own = rates(theirs, ours)
    print(
        f"  ε {epsilon}: {own / 1e6:.0f} million steps/s, mdplib {peers / 1e6:.0f}: {own / peers:.2f} times"
    )


def plain_numpy_loop(env: Any, trials: int) -> int:
    rng, q, steps = np.random.default_rng(1), np.zeros((env.observation_space.n, env.action_space.n)), 0
    for trial in range(trials):
        (state, _), over = env.reset(seed=None if trial else 1), False
        while not over:
            action = int(rng.integers(q.shape[1]) if rng.random() < EPSILON else q[state].argmax())
            after, reward, ended, timed_out, _ = env.step(action)
            q[state, action] += STEP * (
                reward + (0 if ended else DISCOUNT * q[after].max()) - q[state, action]
            )
            state, over, steps = after, ended or timed_out, steps + 1
    return steps


def through_gymnasium(name: str, trials: int) -> None:
    env = gymnasium.make(name)

    def ours() -> int:
        learner = q_learner(learning.problem_of(env, DISCOUNT))
        return sum(trial.decisions for trial in learning.learn_on_env(learner, env, trials, seed=1))

    peers, own = rates(lambda: plain_numpy_loop(env, trials), ours)
    print(f"  {name}: {own:,.0f} steps/s, a plain NumPy loop {peers:,.0f}: {own / peers:.2f} times")


def on_the_robot_task(name: str) -> None:
    """Learns on the simulator, then times a twin that makes the same calls without it."""
    env, task = envs.simulated(), BALL_AND_STICK
    features = (np.arange(task.states)[:, None] >> np.arange(len(task.features))) & 1
    problem = learning.problem_of(env, DISCOUNT, features=features)
    learner, log = learning.make(name, problem, 1), []
    observe = learner.observe
    learner.observe = lambda transition: (log.append(transition), observe(transition))
    ends = set(np.cumsum([trial.decisions for trial in learning.learn_on_env(learner, env, 100, seed=1)]))
    twin, spent = learning.make(name, problem, 1), []
    for count, transition in enumerate(log, 1):
        ended, began = count in ends, time.thread_time()
        twin.act(transition.state, transition.mask)
        twin.observe(transition)
        if ended:
            twin.end_trial()
        spent.append(time.thread_time() - began)
    print(f"  {name:21} mean {np.mean(spent) * 1e6:5.1f} µs, slowest {max(spent) * 1e6:5.0f} µs")


def main() -> None:
    print(
        "Q-learning on the model of FrozenLake 8×8 (target: 2 times at ε 0.1, to which mdplib falls from 1)"
    )
    for epsilon in EPSILON, 1.0:
        on_a_known_model(epsilon)
    print("Q-learning through Gymnasium (target: 1 time)")
    through_gymnasium("FrozenLake8x8-v1", 500)
    through_gymnasium("Taxi-v4" if "Taxi-v4" in gymnasium.registry else "Taxi-v3", 200)
    print("A decision in 100 trials of the robot task, with the clock's own cost (target: 1,000 µs)")
    for name in learning.LEARNERS:
        on_the_robot_task(name)


if __name__ == "__main__":
    main()
