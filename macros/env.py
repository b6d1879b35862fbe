"""A robot and a task, as a Gymnasium environment whose actions are macros."""

import math
from typing import Any, Literal, get_args

import gymnasium
import numpy as np
lazy from matplotlib import pyplot

from khepera.control.tether import MAX_DOUBT_DEG, UNTWIST, UNWIND_DEG, doubt_deg, set_twist
from khepera.errors import Stalled
from khepera.tick import Senses, twist_deg
from macros import loop
from macros.backend import Backend, OnTick
from macros.task import Ending, Evidence

Reset = Literal["scatter", "carry-on", "operator"]
Cost = Literal["decisions", "seconds"]


class TaskEnv(gymnasium.Env[int, int]):
    """A task on a robot. Make one with `khepera_lab.envs`, or `gymnasium.make`.

    The reward is the task's own, or else minus the cost. A masked action is a motionless step. Between steps
    the wheels rest, except after an action of fixed length.

    Args:
        backend: The robot, real or simulated, with its task.
        reset: Whether a trial begins with everything put down afresh ("scatter"), with the robot getting
            itself ready ("carry-on"), or with the arena as it is ("operator").
        cost: Whether time is counted in "decisions" or "seconds".
        max_decisions: A trial is truncated after this many; by default, the task's.
        render_mode: For a simulated robot, "rgb_array" draws the arena, and "human" shows it in a window.

    Raises:
        ValueError: for any other value of these.
    """

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": 2}  # noqa: RUF012 (as Gymnasium has it)

    def __init__(
        self,
        backend: Backend,
        reset: Reset = "scatter",
        cost: Cost = "decisions",
        max_decisions: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        for name, value, allowed in ("reset", reset, Reset), ("cost", cost, Cost):
            if value not in (choices := get_args(allowed)):
                raise ValueError(f"{name} is {value!r}, but must be one of: {', '.join(choices)}")
        if render_mode and (render_mode not in self.metadata["render_modes"] or backend.world is None):
            raise ValueError('render_mode is "rgb_array" or "human", and only a simulated robot has one')
        if max_decisions is not None and max_decisions < 1:
            raise ValueError(f"max_decisions is {max_decisions}, but must be at least 1")
        self.backend, self.task, self.render_mode = backend, (task := backend.task), render_mode
        self.observation_space: Any = gymnasium.spaces.Discrete(task.states)
        self.action_space: Any = gymnasium.spaces.Discrete(len(task.macros))
        self._reset, self._timed = reset, cost == "seconds"
        self._max_decisions, self._routines = max_decisions or task.max_decisions, len(task.macros)
        self._masks, self._endings = task.masks, task.endings
        self._mask_arrays = list(np.array(task.masks, np.int8))
        self._sign = 0.0 if task.reward is None else -1.0 if task.reward.lower_is_better else 1.0
        self._seamless = task.endless and reset == "carry-on" and not task.tidy
        self._state, self._decisions, self._start = 0, 0, None
        self._started = self._in_trial = self._between_periods = False
        self.unwinds_in_trials = True  # else the tether is unwound only by `reset`

    @property
    def world(self) -> Any:
        """The `sim.engine.Engine`, if the robot is simulated."""
        return self.backend.world

    @property
    def on_tick(self) -> OnTick | None:
        """Called with the senses and memory after each tick. It takes the simulator out of compiled code."""
        return self.backend.on_tick

    @on_tick.setter
    def on_tick(self, function: OnTick | None) -> None:
        self.backend.on_tick = function

    @property
    def problem_details(self) -> dict[str, Any]:
        """The names of its features and actions, which `learning.problem_of` takes up."""
        names = tuple(macro.name for macro in self.task.macros)
        unit = "seconds" if self._timed else "decisions"
        return self.task.space.details | {
            "action_names": names,
            "cost_unit": unit,
            "endless": self.task.endless,
            "failures": [state for state, ending in enumerate(self._endings) if ending == "failure"],
        }

    @property
    def senses(self) -> Senses:
        """The latest readings."""
        return self.backend.senses

    @property
    def memory(self) -> Any:
        """The task's memory, as of the last tick."""
        return self.backend.memory

    @property
    def progress(self) -> loop.Progress:
        """Where the control loop has got to, as of its last tick."""
        return self.backend.progress

    @property
    def turns(self) -> float:
        """The twist in the tether."""
        return twist_deg(self.senses) / 360

    @turns.setter
    def turns(self, turns: float) -> None:
        set_twist(self.senses.tether, self.senses.heading_deg, 360 * turns)

    @property
    def turns_in_doubt(self) -> bool:
        """Whether the count is so unsure that somebody must untwist the cable, and then set `turns` to 0."""
        return doubt_deg(self.senses.tether) > MAX_DOUBT_DEG

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Begin a trial. A seed begins a simulated world afresh.

        Under "carry-on", an endless task's next period follows the last with no stop and no loss of memory.

        Raises:
            Stalled: if a real robot is to carry on by itself while `turns_in_doubt` holds, or if the robot
                senses an ending before the trial has begun.
        """
        super().reset(seed=seed)
        if self._reset == "carry-on" and not self.world and self.turns_in_doubt:
            self.halt()
            raise Stalled(f"{UNTWIST} Then set the environment's `turns` to 0.")
        follows_on = self._between_periods and (seed is None or not self.world)
        self._in_trial = self._between_periods = False
        if not follows_on:
            self._arrange(afresh=seed is not None or not self._started)
        if abs(self.turns) * 360 > UNWIND_DEG:
            self._state = self._routine(loop.UNWIND)
        if not follows_on:
            self._state = self._settle()
            self._leave_ending()
        self._start = self.world.truth() if self.task.judge and self.world else None
        self._decisions, self._started, self._in_trial = 0, True, True
        if self.render_mode == "human":
            self.render()
        return self._state, {"action_mask": self._mask_arrays[self._state].copy()}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Run a macro until a decision falls due.

        `info` has the next `action_mask`, and the `ticks` and `seconds` taken. At a trial's end it has the
        `outcome`, one of "success", "failure", "timeout" and "period", and any judge's `true_success`.
        """
        if not self._in_trial:
            raise gymnasium.error.ResetNeeded("no trial is under way: call reset()")
        if not 0 <= action < self._routines:
            raise ValueError(f"there is no action {action}: they are numbered from 0 to {self._routines - 1}")
        index = int(action) if self._masks[self._state][action] else self._routines + loop.IDLE
        state, ticks, seconds, twisted_deg, earned = self.backend.perform(index)
        self._decisions += 1
        ending = self._endings[state]
        timed_out = not ending and self._decisions >= self._max_decisions
        info: dict[str, Any] = {"ticks": ticks, "seconds": seconds}
        if ending or timed_out:
            info |= self._end_trial(ending, seconds)
        elif abs(twisted_deg) > UNWIND_DEG and self.unwinds_in_trials:
            state = self._routine(loop.UNWIND)
        self._state, info["action_mask"] = state, self._mask_arrays[state].copy()
        if self.render_mode == "human":
            self.render()
        reward = self._sign * float(earned) if self._sign else -seconds if self._timed else -1.0
        return state, reward, bool(ending), timed_out, info

    def action_masks(self) -> np.ndarray:
        """The mask, as sb3-contrib asks for it."""
        return self._mask_arrays[self._state].astype(bool)

    def start_over(self) -> None:
        """Make a macro that was cut short begin again if it is chosen next, and not carry on."""
        self.backend.start_over()

    def halt(self) -> None:
        """Stop a real robot's wheels, even in the middle of a macro."""
        self.backend.halt()

    def render(self) -> Any:
        """The arena from above, as the `render_mode` says."""
        if self.render_mode == "human":
            return _show(self.backend.picture(), self.task.name)
        return self.backend.picture() if self.render_mode else None

    def close(self) -> None:
        """Stop the robot, and release its port if this opened it."""
        self.backend.close()

    def _arrange(self, afresh: bool) -> None:
        if afresh:
            self.backend.restart(int(self.np_random.integers(2**32)))
            if self._reset == "carry-on" and self.world:
                self.backend.scatter(self.task.settled_band_mm)
        elif self._reset == "scatter":
            self.backend.scatter(math.inf)
        if self._reset == "carry-on":
            self._settle()
            self._routine(loop.TIDY)

    def _leave_ending(self) -> None:
        """A trial that began on the last one's ending would be over at once, and counted."""
        if self._reset == "scatter" or not (ending := self._endings[self.progress.state]):
            return
        if not (self._reset == "carry-on" and self.task.tidy and self.world):
            raise Stalled(
                f"The robot senses {ending} before the trial has begun. The task's `tidy` must take it "
                "to a start, or an operator must (in a study, set `reset: operator`)."
            )
        self.backend.scatter(math.inf)  # as an operator would, when `tidy` has failed
        self._state = self._settle()

    def _end_trial(self, ending: Ending | None, last_decision_s: float) -> dict[str, Any]:
        info: dict[str, Any] = {"outcome": ending or self.task.outcome_at_limit}
        if self.task.judge and self._start:
            evidence = Evidence(self.world.arena, self._start, self.world.truth(), ending, last_decision_s)
            info["true_success"] = bool(self.task.judge(evidence))
        self._in_trial, self._between_periods = False, self._seamless and not ending
        if not (ending or self._seamless) and self.backend.rolling:
            self._routine(loop.IDLE)
        return info

    def _routine(self, routine: int) -> int:
        """Run it uncounted, and give the state. An ending that holds already counts at the next decision."""
        return self.task.unended(self.backend.perform(self._routines + routine)[0])

    def _settle(self) -> int:
        """Forget the last trial and look afresh."""
        self.backend.clear_memory(int(self.np_random.integers(1, 2**31 - 1)))
        return self._routine(loop.SETTLE)


def _show(picture: Any, title: str) -> None:
    figure = pyplot.figure(title, clear=True)
    figure.figimage(picture, resize=True)
    pyplot.pause(0.001)
