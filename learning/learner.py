"""What all learners share: checked settings, a memory, masks, and the calls made at each decision."""

from dataclasses import dataclass
from functools import cached_property
from operator import index
from typing import Any, ClassVar, Literal

import numpy as np

from learning import draws
from learning.exploration import EXPLORATIONS, Explore, following, greedy
from learning.kernels import Rule, acting, allocate, nothing, observing, prepared
from learning.problem import Mask, Problem, Transition, as_tuple
from learning.settings import LARGEST, Amount, Fraction, Positive, Share, Value, checked, settings_of
from learning.summaries import MINIMUM, OverActions, epsilon_mix, mean, minimum, ranked

_MASKS_KEPT = 4096


class _Masks(dict[Any, np.ndarray]):
    """Masks, given as tuples, as checked arrays of bool. Few masks occur, so each is converted once."""

    def __init__(self, actions: int) -> None:
        self._actions = actions

    def __missing__(self, mask: tuple[Any, ...]) -> np.ndarray:
        allowed = np.array(mask, bool)
        if allowed.shape != (self._actions,) or not allowed.any():
            raise ValueError(f"a mask needs {self._actions} entries, not all false; got {mask}")
        if len(self) < _MASKS_KEPT:
            self[mask] = allowed
        return allowed


@dataclass(eq=False)
class Learner:
    """Takes the allowed action of least value in its table `q`, breaking ties at random.

    A subclass is a dataclass whose keyword-only fields are its settings. It learns either in Python, by
    extending `observe` and `end_trial`, or in compiled code, by giving a `rule` and the `tables` it needs.

    `family` is "model-based" or "model-free" for a class that declares so itself, and thereby joins the
    statistical contrast of those two. It is "fixed" for a policy that does not learn, and else "other".

    Args:
        problem: What it is to learn.
        seed: For all its random choices.

    Raises:
        ValueError: If a setting is out of range, or the tables would take more than 2 GB.
    """

    family: ClassVar[str] = "other"
    prior_settings: ClassVar[tuple[str, ...]] = ()  # those that do nothing without a prior

    problem: Problem
    seed: int = 0

    def __init_subclass__(cls) -> None:
        if "family" not in vars(cls) and cls.family != "fixed":
            cls.family = "other"

    def __post_init__(self) -> None:
        for name in settings_of(type(self)):
            setattr(self, name, checked(type(self), name, getattr(self, name)))
        self.check()
        self.memory = allocate(self.tables())
        self._masks = _Masks(self.problem.actions)

    def check(self) -> None:
        """Raise ValueError if the settings do not fit each other or the problem."""

    def tables(self) -> dict[str, Any]:
        """The fields of the memory, as `allocate` takes them. Every numeric setting is one."""
        states, actions = pairs = self.problem.states, self.problem.actions
        settings = {name: getattr(self, name) for name in settings_of(type(self))}
        return {
            **{name: value for name, value in settings.items() if type(value) in (int, float)},
            "discount": float(self.problem.discount),
            "keys": draws.keys(self.seed, "learner", 3),
            "decisions": 0,
            "timed": False,  # whether decisions differ in length
            "draws": 0,
            "row": (float, (actions,)),
            "q": (float, pairs),
            "visits": (int, (states,)),
            "tries": (int, pairs),
            "mask": (np.uint8, pairs),  # numba takes no tables of bool in a record
            "ever_allowed": (np.uint8, pairs),
        }

    def explore(self) -> Explore:
        """The plain function that chooses an action; see `learning.exploration`."""
        return greedy

    def rule(self) -> Rule:
        """The plain functions by which it learns, which are compiled."""
        return Rule()

    def table(self, name: str) -> np.ndarray:
        """A table of the memory itself, not a copy."""
        return self.memory[name][0]

    @property
    def q(self) -> np.ndarray:
        """The action values that it acts on, S×A. A subclass may write to them."""
        return self.table("q")

    def act(self, state: int, mask: Mask) -> int:
        """An action for `state`, among those that are true in `mask`.

        It changes nothing: the choice follows from the seed and the decisions observed so far.

        Raises:
            ValueError: If there is no such state, or the mask has the wrong length or allows nothing.
        """
        if not 0 <= state < self.problem.states:
            raise ValueError(f"state must be from 0 to {self.problem.states - 1}, not {state}")
        return self._act(
            self.memory, index(state), self._masks[mask if type(mask) is tuple else as_tuple(mask)]
        )

    def observe(self, transition: Transition) -> None:
        """Learn from one decision. An impossible one raises ValueError, and leaves no trace."""
        state, mask, action, cost, next_state, next_mask, ended, duration = transition
        states, allowed = self.problem.states, self._masks[mask if type(mask) is tuple else as_tuple(mask)]
        if not (0 <= state < states and 0 <= next_state < states):
            raise ValueError(f"states must be from 0 to {states - 1}, not {state} and {next_state}")
        if not (0 <= action < len(mask) and mask[action]):
            raise ValueError(f"action {action} is not allowed in state {state}")
        if not abs(cost) <= LARGEST:
            raise ValueError(f"cost must be a finite number, not {cost}")
        if not 0.0 <= duration <= LARGEST:
            raise ValueError(f"duration must be a finite number, 0 or more, not {duration}")
        self._observe(
            self.memory,
            index(state),
            allowed,
            index(action),
            float(cost),
            index(next_state),
            allowed if ended else self._masks[next_mask if type(next_mask) is tuple else as_tuple(next_mask)],
            bool(ended),
            float(duration),
        )

    def end_trial(self) -> None:
        """Call after every trial, however it ended."""
        if self._finish:
            self._finish(self.memory)

    def action_values(self) -> np.ndarray:
        """Costs to go, S×A: inf where an action was never allowed, and so in states never met."""
        return np.where(self.table("ever_allowed"), self.q, np.inf)

    def policy_values(self) -> np.ndarray:
        """The values to act on once learning stops: inf for untried actions, whose value is a mere guess."""
        return np.where(self.table("tries") > 0, self.action_values(), np.inf)

    @cached_property
    def _act(self) -> Any:
        return prepared(acting(self.explore()), self.memory.dtype, int, np.ndarray)

    @cached_property
    def _observe(self) -> Any:
        kinds = int, np.ndarray, int, float, int, np.ndarray, bool, float
        return prepared(observing(self.rule().update), self.memory.dtype, *kinds)

    @cached_property
    def _finish(self) -> Any:
        finish = self.rule().finish
        return None if finish is nothing else prepared(finish, self.memory.dtype)


@dataclass(eq=False, kw_only=True)
class Explorer(Learner):
    """A learner whose starting values and way of exploring are settings.

    Args:
        initial: The value of a pair that has not been tried.
        exploration: How it chooses. Each way reads only its own settings, and refuses those of another.
        epsilon: For "epsilon-greedy": the chance of a random action.
        epsilon_decay: On the k-th visit to a state, that chance is epsilon / (k + 1) ** epsilon_decay.
        temperature: For "boltzmann", which chooses by exp(-Q / T): the first T.
        cooling: Multiplies T at each visit to the state.
        min_temperature: The least T.
        cost_bound: For "boltzmann-log": the largest size of a cost.
        rank_ratio: For "rank": each action is taken this many times as often as the next better one.
    """

    # The summaries of a problem that it can learn under; None stands for any.
    outcome_rules: ClassVar[tuple[Any, ...] | None] = (mean,)
    action_rules: ClassVar[tuple[Any, ...] | None] = (minimum,)

    initial: Value = 0.0
    exploration: Literal["greedy", "epsilon-greedy", "boltzmann", "boltzmann-log", "rank"] = "epsilon-greedy"
    epsilon: Fraction = 0.1
    epsilon_decay: Fraction = 0.0
    temperature: Amount = 1.0
    cooling: Share = 1.0
    min_temperature: Amount = 0.0
    cost_bound: Positive = 1.0
    rank_ratio: Share = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.q[:] = self.initial

    def check(self) -> None:
        for way, (_, names) in EXPLORATIONS.items():
            for name in names:
                if way != self.exploration and getattr(self, name) != getattr(type(self), name):
                    raise ValueError(f"{name} needs exploration {way}, not {self.exploration}")
        if self.exploration == "boltzmann-log" and self.problem.discount == 1:
            raise ValueError("exploration boltzmann-log needs a discount below 1")
        for rule, known in (
            (self.problem.over_outcomes.rule, self.outcome_rules),
            (self.problem.over_actions.rule, self.action_rules),
        ):
            if known is not None and rule not in known:
                raise ValueError(f"{type(self).__name__} cannot learn under the summary {rule.__name__}")
        if self.problem.over_actions is not MINIMUM and self.exploration != "epsilon-greedy":
            raise ValueError("exploration must be epsilon-greedy if the problem has a summary over actions")

    def tables(self) -> dict[str, Any]:
        setting = self.over_actions().table(self.problem.states)
        return {**super().tables(), "by_rank": self._by_rank(), "action_setting": setting}

    def explore(self) -> Explore:
        if self.problem.over_actions is MINIMUM:
            return EXPLORATIONS[self.exploration][0]
        return following(self.problem.over_actions.weights)

    def over_actions(self) -> OverActions:
        """The summary that its backups use."""
        return self.problem.over_actions

    def exploring_summary(self) -> OverActions:
        """The summary of one who expects to go on exploring as now (section 5.3)."""
        if self.problem.over_actions is not MINIMUM:
            raise ValueError("sensitive cannot be used if the problem has a summary over actions")
        if self.exploration == "rank":
            return ranked(self._by_rank())
        if self.exploration != "epsilon-greedy" or self.epsilon_decay:
            raise ValueError("sensitive needs exploration rank, or epsilon-greedy with no epsilon_decay")
        return epsilon_mix(self.epsilon)

    def strategy(self, state: int) -> np.ndarray:
        """The probability of each action under the summary over actions: in a game, the equilibrium."""
        values = self.action_values()[state]
        if values.min() == np.inf:
            raise ValueError(f"state {state} was never met")
        return self.over_actions().weights(values, self.table("action_setting")[state])

    def _by_rank(self) -> np.ndarray:
        return self.rank_ratio ** np.arange(self.problem.actions)
