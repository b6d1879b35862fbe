"""Repeats one macro: gets the robot to where it can start, runs it to its end, and keeps every tick."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from khepera.control.tether import UNWIND_DEG
from khepera.tick import Senses
from macros import Task, TaskEnv
from macros.backend import OnTick

EXPLORING = 0.3  # the share of random decisions on the way, once the handcrafted policy has led nowhere
_IN_PYTHON = 100  # decisions, so that an edited macro runs with no wait for the compiler
_PATIENCE = 50  # decisions


class Tick(NamedTuple):
    seconds: float  # since the macro started, as are the travel and the turn
    phase: int
    state: int
    left: int  # the wheels' speeds as commanded, in the protocol's units
    right: int
    travel_mm: float
    turned_deg: float
    arm: str
    proximity: tuple[int, ...]
    ambient: tuple[int, ...]


@dataclass
class Attempt:
    start: int  # the state
    ticks: list[Tick] = field(default_factory=list)
    ending: str = ""
    succeeded: bool = False


class Walk:
    """An environment that goes on from trial to trial by itself."""

    def __init__(self, env: TaskEnv, seed: int, in_python: int = 0) -> None:
        self.env, self.task, self._random = env, env.task, random.Random(seed)
        self._in_python = in_python
        self._spare_the_compiler()
        self.state, self.over = env.reset(seed=seed)[0], False

    def step(self, action: int) -> None:
        self.state, _, ended, timed_out, _ = self.env.step(action)
        self.over = ended or timed_out

    def seek(self, wanted: Callable[[int], bool], decisions: int, exploring: float = 0.0) -> bool:
        """Run macros until a state is wanted, or give up after that many decisions."""
        for decision in range(decisions):
            self._spare_the_compiler()
            if self.over:
                self.state, self.over = self.env.reset()[0], False
            if wanted(self.state):
                return True
            self.step(self._choice(exploring if decision < _PATIENCE else max(exploring, EXPLORING)))
        return False

    def finish(self, action: int, on_tick: OnTick) -> None:
        """Run a macro from its beginning, and on through changes of features that leave it more to do."""
        self.env.start_over()
        self.env.on_tick = on_tick
        self.env.unwinds_in_trials = False  # which would pass for the macro's own doing
        try:
            self.step(action)
            while self._cut_short(action) and _has_work(self.task, action, self.state):
                self.step(action)
        finally:
            self.env.on_tick, self.env.unwinds_in_trials = None, True
        self.over |= abs(self.env.turns) * 360 > UNWIND_DEG

    def _spare_the_compiler(self) -> None:
        """A simulator runs in Python while somebody watches its ticks."""
        self._in_python -= 1
        self.env.on_tick = (lambda senses, memory: None) if self._in_python >= 0 else None

    def _cut_short(self, action: int) -> bool:
        return self.env.progress.running == action and not self.over

    def _choice(self, exploring: float) -> int:
        if self.task.handcrafted and self._random.random() >= exploring:
            return self.task.handcrafted_action(self.state)
        return self._random.choice([i for i, allowed in enumerate(self.task.mask(self.state)) if allowed])


def attempts(
    env: TaskEnv, macro: str, seed: int = 1, decisions: int = 300, watcher: Callable[[], OnTick] | None = None
) -> Iterator[Attempt]:
    """Attempts without end. Raises ValueError if `decisions` do not lead to a state to start from.

    `watcher` is called as each attempt begins, and gives the function to tell of its ticks.
    """
    action, walk = env.task.action(macro), Walk(env, seed, _IN_PYTHON)
    starts = starting_states(env.task, action)
    while walk.seek(starts.__contains__, decisions):
        yield _attempt(walk, action, watcher() if watcher else None)
    needs = env.task.macros[action].needs
    hint = f": does {needs} ever hold?" if isinstance(needs, str) else ""
    raise ValueError(f"{decisions} decisions led to no state in which to try {macro}{hint}")


def starting_states(task: Task, action: int) -> set[int]:
    """Where the macro can start and has something to do; of those, where the handcrafted policy picks it."""
    possible = {
        state for state, ending in enumerate(task.endings) if not ending and _has_work(task, action, state)
    }
    sensible = {state for state in possible if task.handcrafted and task.handcrafted_action(state) == action}
    return sensible or possible


def _arm(senses: Senses) -> str:
    if senses.arm_up or senses.arm_down:
        return "up" if senses.arm_up else "down"
    return "tilted" if senses.arm_there else "moving"


def _has_work(task: Task, action: int, state: int) -> bool:
    return task.mask(state)[action] and not _achieved(task, action, state)


def _achieved(task: Task, action: int, state: int) -> bool:
    return task.meets(task.macros[action].aim, state)


def _attempt(walk: Walk, action: int, on_tick: OnTick | None) -> Attempt:
    attempt, env, task = Attempt(walk.state), walk.env, walk.task
    start_s, start_mm, start_deg = env.senses.time_s, env.senses.travel_mm, env.senses.heading_deg

    def record(senses: Senses, memory: Any) -> None:
        if on_tick:
            on_tick(senses, memory)
        attempt.ticks.append(
            Tick(
                senses.time_s - start_s,
                memory.phase,
                env.progress.state,
                *env.progress.wheels,
                senses.travel_mm - start_mm,
                senses.heading_deg - start_deg,
                _arm(senses),
                tuple(senses.proximity.tolist()),
                tuple(senses.ambient.tolist()),
            )
        )

    walk.finish(action, record)
    _, running, overran, *_ = env.progress
    attempt.ending = "time limit" if overran else "features changed" if running == action else "done"
    attempt.succeeded = _achieved(task, action, walk.state) if task.macros[action].aim else not overran
    return attempt
