"""The loop in which a learner meets a task, in the simulator and on a robot alike."""

from collections.abc import Callable, Sequence
from typing import Any

from khepera_lab.records.contents import DECISION, Trial
from learning import Learner, Transition

Masks = Sequence[Sequence[bool]]  # by state


def play(
    trial: Trial,
    state: int,
    step: Callable[[int], tuple[int, Any, bool, bool, dict[str, Any]]],
    learner: Learner,
    masks: Masks,
    after_decision: Callable[[], None] | None = None,
) -> None:
    """Fill in `trial` from a starting state, with an environment's `step`. An error leaves it aborted.

    Time is discounted as cost is counted, so a decision's cost is also its duration.
    """
    act, observe, pack = learner.act, learner.observe, DECISION.pack
    over = False
    try:
        while not over:
            action = act(state, masks[state])
            following, reward, ended, timed_out, info = step(action)
            cost, ticks, seconds = -reward, info["ticks"], info["seconds"]
            observe(Transition(state, masks[state], action, cost, following, masks[following], ended, cost))
            trial.log += pack(state, action, cost, following, ended, ticks, seconds)
            trial.ticks += ticks
            trial.seconds += seconds
            if over := ended or timed_out:
                trial.outcome = "success" if ended else "timeout"
                trial.true_success = info.get("true_success")
            if after_decision:
                after_decision()
            state = following
    finally:
        learner.end_trial()


def replay_decisions(trials: list[Trial], learner: Learner, masks: Masks) -> None:
    """Bring a fresh learner to exactly where `play` left it after these trials."""
    for trial in trials:
        for state, action, cost, following, ended, _, _ in DECISION.iter_unpack(trial.log):
            learner.observe(
                Transition(state, masks[state], action, cost, following, masks[following], ended, cost)
            )
        learner.end_trial()
