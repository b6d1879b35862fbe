"""Tries macros in many simulated situations, and says where they misbehave.

The macro under test runs in Python, as it would on a robot, and is watched with the simulator's truth.
"""

import itertools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from khepera.tick import Senses
from khepera_lab.vetting.attempts import EXPLORING, Walk
from macros import TaskEnv, loop

RAISES, NEVER_ENDS, MOTORS_ON, ARM_DOWN = (
    "raises",
    "never ends",
    "leaves the motors on",
    "leaves the arm down",
)
BLOCKED_S = 4.0  # for this long the wheels may be driven while the robot gets nowhere
_PROGRESS_MM, _PROGRESS_DEG = 5.0, 10.0
_LEAD_IN, _SEARCH = 20, 3000  # the most decisions before a situation is looked for, and in looking for it
_GIVE_UP = 5  # situations in a row that cannot be found, or faults, after which no more are tried


@dataclass(frozen=True)
class Fault:
    """One thing that went wrong, such as the `kind` "never ends", and the situation in words."""

    kind: str
    detail: str
    seed: int  # of the situation: vetting from this seed meets it first
    situation: str


@dataclass
class Verdict:
    """In how many `situations` a macro was started, and the `faults` that were found."""

    macro: str
    situations: int = 0
    faults: list[Fault] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether it started at least once, and showed no fault."""
        return self.situations > 0 and not self.faults


def vet(
    env: TaskEnv,
    macro: str,
    situations: int = 50,
    seed: int = 1,
    place: Callable[[BaseException], str] = lambda error: "",
) -> Verdict:
    """Start the macro of this name in many simulated situations, and look for faults.

    The situations follow from `seed`, `seed + 1` and so on. `place` tells where in the user's files an error
    arose. Raises ValueError if the task has no such macro, or `env` is not simulated.
    """
    if env.world is None:
        raise ValueError("only a simulated robot can be vetted")
    action, verdict, missed = env.task.action(macro), Verdict(macro), 0
    for number in itertools.count(seed):
        watch = _Watch(env, action)
        try:
            watch.try_situation(number)
        except Exception as error:  # whatever a user's code may raise
            watch.found[RAISES] = f"{place(error)}{type(error).__name__}: {error}"
        verdict.situations += watch.started
        verdict.faults += [Fault(*fault, number, watch.situation) for fault in watch.found.items()]
        missed = 0 if watch.started else missed + 1
        hopeless = missed >= _GIVE_UP + verdict.situations
        if hopeless or verdict.situations >= situations or len(verdict.faults) >= _GIVE_UP:
            break
    return verdict


class _Watch:
    def __init__(self, env: TaskEnv, action: int) -> None:
        self._env, self._action, self._macro = env, action, env.task.macros[action]
        self.found: dict[str, str] = {}
        self.started, self.situation = False, "on the way to it, perhaps in another macro"
        self._phase = 0

    def try_situation(self, seed: int) -> None:
        """Wander for a while, wisely or not, and start the macro as soon as it is allowed."""
        walk, draw, action = Walk(self._env, seed), random.Random(seed), self._action
        exploring = draw.choice([EXPLORING, 1.0])
        walk.seek(lambda state: False, draw.randrange(_LEAD_IN), exploring)
        if not walk.seek(lambda state: walk.task.mask(state)[action], _SEARCH, exploring):
            return
        self._moved = truth = self._env.world.truth()
        pose = f"({truth.x_mm:.0f}, {truth.y_mm:.0f}) mm, facing {truth.heading_deg % 360:.0f}°"
        self.started, self.situation = True, f"from {pose}, sensing {walk.task.describe(walk.state)}"
        walk.finish(action, self._tick)
        if self._env.progress.overran:
            self.found[NEVER_ENDS] = (
                f"cut off in phase {self._phase} by its limit of {self._macro.limit_s:g} s"
            )

    def _tick(self, senses: Senses, memory: Any) -> None:
        progress, now, then = self._env.progress, self._env.world.truth(), self._moved
        if progress.running == self._action:
            self._phase = memory.phase
        elif progress.running == loop.NONE and not senses.arm_up:
            self.found.setdefault(
                ARM_DOWN, f"it ended in phase {self._phase}, and the arm had to be lifted for it"
            )
        if (
            not any(progress.wheels)
            or math.dist((now.x_mm, now.y_mm), (then.x_mm, then.y_mm)) > _PROGRESS_MM
            or abs(now.heading_deg - then.heading_deg) > _PROGRESS_DEG
        ):
            self._moved = now
        elif now.time_s - then.time_s > BLOCKED_S:
            where = f"({now.x_mm:.0f}, {now.y_mm:.0f}) mm"
            self.found.setdefault(MOTORS_ON, f"blocked at {where} for {BLOCKED_S:g} s in phase {self._phase}")
