"""The loop in which a learner meets a task, in the simulator and on a robot alike."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from khepera_lab.records.contents import DECISION, Trial
from learning import Learner, Transition

type Masks = Sequence[Sequence[bool]]  # by state


def play(
    trial: Trial,
    state: int,
    step: Callable[[int], tuple[int, Any, bool, bool, dict[str, Any]]],
    learner: Learner,
    masks: Masks,
    after_decision: Callable[[], None] | None = None,
) -> None:
    """Fill in `trial` from a starting state, with an environment's `step`. An error leaves it aborted.

    A decision's cost is minus its reward. It lasts 1, or its seconds if the learner's problem counts those.
    """
    act, observe, pack, timed = learner.act, learner.observe, DECISION.pack, _timed(learner)
    over = False
    try:
        while not over:
            action = act(state, mask := masks[state])
            following, reward, ended, timed_out, info = step(action)
            cost, ticks, seconds = -reward, info["ticks"], info["seconds"]
            duration = seconds if timed else 1.0
            observe(Transition(state, mask, action, cost, following, masks[following], ended, duration))
            trial.log += pack(state, action, cost, following, ended, ticks, seconds)
            trial.ticks += ticks
            trial.seconds += seconds
            if over := ended or timed_out:
                trial.outcome, trial.true_success = info["outcome"], info.get("true_success")
            if after_decision:
                after_decision()
            state = following
    finally:
        learner.end_trial()


def replay_decisions(trials: list[Trial], learner: Learner, masks: Masks) -> None:
    """Bring a fresh learner to exactly where `play` left it after these trials."""
    for trial in trials:
        for transition in _transitions(trial, masks, _timed(learner)):
            learner.observe(transition)
        learner.end_trial()


def shared_decisions(trial: Trial, learner: Learner, masks: Masks) -> int | None:
    """How many of a trial's decisions a learner would have made too, learning as it went; None if all."""
    for count, transition in enumerate(_transitions(trial, masks, _timed(learner))):
        if learner.act(transition.state, transition.mask) != transition.action:
            return count
        learner.observe(transition)
    return None


def _transitions(trial: Trial, masks: Masks, timed: bool) -> Iterator[Transition]:
    for state, action, cost, following, ended, _, seconds in DECISION.iter_unpack(trial.log):
        duration = seconds if timed else 1.0
        yield Transition(state, masks[state], action, cost, following, masks[following], ended, duration)


def _timed(learner: Learner) -> bool:
    return learner.problem.cost_unit == "seconds"
