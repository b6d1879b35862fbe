"""Trains an outside library's agent on the ball-and-stick task. Needs `pip install sb3-contrib`."""

import gymnasium
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

DECISIONS = 20_000


def decisions_a_trial(agent: MaskablePPO) -> float:
    """In 100 trials of a world that training never meets."""
    env = Monitor(gymnasium.make("khepera_lab:BallAndStick-v0"))
    env.reset(seed=1000)
    reward, _ = evaluate_policy(agent, env, n_eval_episodes=100, deterministic=False)
    return -reward


agent = MaskablePPO("MlpPolicy", gymnasium.make("khepera_lab:BallAndStick-v0"), n_steps=512, seed=1)
print(f"untrained: {decisions_a_trial(agent):.1f} decisions a trial")
agent.learn(DECISIONS)
print(f"after {DECISIONS:,} decisions: {decisions_a_trial(agent):.1f} decisions a trial")
