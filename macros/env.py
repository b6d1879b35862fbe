"""A robot and a task, as a Gymnasium environment whose actions are macros."""

import math
from typing import Any, Literal, get_args

import gymnasium
import numpy as np

from macros import loop
from macros.backend import Backend, OnTick

Reset = Literal["scatter", "carry-on", "operator"]
Cost = Literal["decisions", "seconds"]

MAX_TWIST_DEG = 3 * 360
# Left to a robot, balls end up near the walls. An unattended run that began otherwise would start easy.
SETTLED_BAND_MM = 50.0


class TaskEnv(gymnasium.Env[int, int]):
    """The reward is minus the cost. A masked action is a motionless step. Between steps the wheels rest."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012 (as Gymnasium declares it)

    def __init__(
        self,
        backend: Backend,
        reset: Reset = "scatter",
        cost: Cost = "decisions",
        max_decisions: int = 150,
        render_mode: str | None = None,
    ) -> None:
        for name, value, allowed in ("reset", reset, Reset), ("cost", cost, Cost):
            if value not in (choices := get_args(allowed)):
                raise ValueError(f"{name} is {value!r}, but must be one of: {', '.join(choices)}")
        if render_mode and (render_mode != "rgb_array" or backend.world is None):
            raise ValueError('the only render_mode is "rgb_array", and only a simulated robot has it')
        if max_decisions < 1:
            raise ValueError(f"max_decisions is {max_decisions}, but must be at least 1")
        self.backend, self.task, self.render_mode = backend, backend.task, render_mode
        self.observation_space: Any = gymnasium.spaces.Discrete(self.task.states)
        self.action_space: Any = gymnasium.spaces.Discrete(len(self.task.macros))
        self._reset, self._timed, self._max_decisions = reset, cost == "seconds", max_decisions
        self._masks = [self.task.mask(state) for state in range(self.task.states)]
        self._mask_arrays = [np.array(mask, np.int8) for mask in self._masks]
        self._routines, self._goal = len(self.task.macros), self.task.states // 2
        self._state, self._decisions, self._seconds = 0, 0, 0.0
        self._started = self._in_trial = False
        self.unwinds_in_trials = True  # else the tether is unwound only by `reset`

    @property
    def world(self) -> Any:
        """The `sim.world.World`, if the robot is simulated."""
        return self.backend.world

    @property
    def on_tick(self) -> OnTick | None:
        """Called with the senses and memory after each tick. It takes the simulator out of compiled code."""
        return self.backend.on_tick

    @on_tick.setter
    def on_tick(self, function: OnTick | None) -> None:
        self.backend.on_tick = function

    @property
    def turns(self) -> float:
        """The twist in the tether."""
        return self.backend.cycle.senses.heading_deg / 360

    @turns.setter
    def turns(self, turns: float) -> None:
        self.backend.cycle.senses.heading_deg = 360 * turns

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        backend, self._in_trial = self.backend, False
        if seed is not None or not self._started:
            backend.restart(int(self.np_random.integers(2**32)))
            if self._reset == "carry-on" and self.world:
                backend.scatter(SETTLED_BAND_MM)
        elif self._reset == "scatter":
            backend.scatter(math.inf)
        self._started = True
        if self._reset == "carry-on":
            self._settle()
            backend.perform(self._routines + loop.TIDY)
        if abs(self.turns) * 360 > MAX_TWIST_DEG:
            backend.perform(self._routines + loop.UNWIND)
        self._state, self._decisions, self._seconds, self._in_trial = self._settle(), 0, 0.0, True
        return self._state, {"action_mask": self._mask_arrays[self._state].copy()}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not self._in_trial:
            raise gymnasium.error.ResetNeeded("no trial is under way: call reset()")
        if not 0 <= action < self._routines:
            raise ValueError(f"there is no action {action}: they are numbered from 0 to {self._routines - 1}")
        index = int(action) if self._masks[self._state][action] else self._routines + loop.IDLE
        state, ticks, seconds, heading_deg = self.backend.perform(index)
        self._decisions += 1
        self._seconds += seconds
        ended = state >= self._goal
        timed_out = not ended and self._decisions >= self._max_decisions
        info: dict[str, Any] = {"ticks": ticks, "seconds": seconds}
        if ended or timed_out:
            self._in_trial = False
            if (hit := self.backend.hit_within(seconds if ended else self._seconds)) is not None:
                info["true_success"] = hit
        elif abs(heading_deg) > MAX_TWIST_DEG and self.unwinds_in_trials:
            state = self.backend.perform(self._routines + loop.UNWIND)[0] % self._goal
        self._state, info["action_mask"] = state, self._mask_arrays[state].copy()
        return state, -seconds if self._timed else -1.0, ended, timed_out, info

    def action_masks(self) -> np.ndarray:
        """The mask, as sb3-contrib asks for it."""
        return self._mask_arrays[self._state].astype(bool)

    def halt(self) -> None:
        self.backend.halt()

    def render(self) -> Any:
        return self.backend.picture() if self.render_mode else None

    def close(self) -> None:
        self.backend.close()

    def _settle(self) -> int:
        """Forget the last trial and look afresh. A goal that holds already counts at the first decision."""
        self.backend.clear_memory()
        self.backend.cycle.memory.seed = int(self.np_random.integers(1, 2**31 - 1))
        return self.backend.perform(self._routines + loop.SETTLE)[0] % self._goal
