"""What a task is made of: features and macros, a reward and endings, and the arena that it is set in."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple, get_type_hints

from khepera.tick import GRIPPER, HALF_IMAGE, IMAGE, Command, Senses
from macros.states import Condition, StateSpace, position

MAX_MACROS = 32
LAST_FEATURE = "the last feature"


@dataclass
class Memory:
    """What lasts from tick to tick within a trial. A task's own memory extends it.

    Fields may be `bool`, `int`, `float`, NumPy arrays, or dataclasses of those. A number takes the type of
    its field, on a robot as in compiled code, so an `int` drops fractions.
    """

    phase: int = 0  # of the running macro, which starts in phase 0; see `enter`
    phase_s: float = 0  # the time, travel and heading at which the phase began
    phase_mm: float = 0
    phase_deg: float = 0
    goal: float = 0  # for the running macro to keep a number in
    committed: bool = False  # while a macro keeps it set, no change of features cuts the macro short
    reads: int = 0  # what is read; the task's `reads` whenever a macro starts
    seed: int = 1

    def __setattr__(self, name: str, value: Any) -> None:
        kind = _number_types(type(self)).get(name)  # type: ignore[arg-type]
        super().__setattr__(name, kind(value) if kind else value)


@cache
def _number_types(memory: type) -> dict[str, type]:
    return {name: hint for name, hint in get_type_hints(memory).items() if hint in (bool, int, float)}


type Control = Callable[[Senses, Any], Command]
Ending = Literal["success", "failure"]


@dataclass(frozen=True)
class Macro:
    """An action: a closed-loop controller, and when it may run.

    Attributes:
        control: Gives a `Command` on each tick, from `(senses, memory)`. Its name is the macro's.
        needs: The condition that must hold for it to start.
        limit_s: The longest that it may run, up to 600.
        aim: The condition that `khepera try` counts as its success.
        lasts_s: Makes it an action of fixed length, to the nearest tick. Only an ending cuts it short, and
            the wheels turn on while the next action is chosen.
    """

    control: Control
    needs: Condition | None = None
    limit_s: float = 20.0
    aim: Condition | None = None
    lasts_s: float | None = None

    def __post_init__(self) -> None:
        if not inspect.isfunction(self.control):
            raise ValueError(f"a Macro is made of a plain function of (senses, memory), not {self.control!r}")
        if not 0 < self.limit_s <= 600:
            raise ValueError(f"{self.name}: limit_s is {self.limit_s}, but must be above 0 and at most 600")
        if self.lasts_s is not None and not 0 < self.lasts_s < self.limit_s:
            raise ValueError(f"{self.name}: lasts_s is {self.lasts_s}, but must lie between 0 and limit_s")

    @property
    def name(self) -> str:
        """The name of its function."""
        return self.control.__name__


@dataclass(frozen=True)
class Reward:
    """A task's own measure of merit, of any sign.

    Attributes:
        function: Gives a number from `(senses, memory)`, after `perceive`. Its name is the measure's. It is
            called between trials too, to no account, so that it can keep its own tallies up to date.
        per: Whether it is called at the end of each decision, or summed over each tick. A tick's length
            depends on the line, so multiply a rate by `senses.tick_s`.
        lower_is_better: The number is a cost, and the reward is minus that.
    """

    function: Callable[[Senses, Any], float]
    per: Literal["decision", "tick"] = "decision"
    lower_is_better: bool = False

    def __post_init__(self) -> None:
        if not inspect.isfunction(self.function):
            raise ValueError(
                f"a Reward is made of a plain function of (senses, memory), not {self.function!r}"
            )
        if self.per not in ("decision", "tick"):
            raise ValueError(f"{self.name}: per is {self.per!r}, but must be 'decision' or 'tick'")

    @property
    def name(self) -> str:
        """The name of its function. A lambda, or one called `reward`, is "cost" if lower is better."""
        if (name := self.function.__name__) not in ("<lambda>", "reward"):
            return name
        return "cost" if self.lower_is_better else "reward"


class Evidence(NamedTuple):
    """What a judge is shown of a simulated trial. Nothing else in a task may see the truth.

    Attributes:
        arena: The `sim.arena.Arena`.
        start: The `sim.engine.Truth` as the trial began.
        end: The truth as it ended.
        sensed: The ending that the robot sensed, or None if the trial ran out of decisions.
        last_decision_s: How long the last decision took.
    """

    arena: Any
    start: Any
    end: Any
    sensed: Ending | None
    last_decision_s: float


@dataclass(frozen=True)
class Task:
    """A decision problem for a robot, simulated or real. Making one that cannot work raises ValueError.

    Attributes:
        name: For the report.
        state: A NamedTuple class of features, each a bool, an enum or `Bins`, with up to 4,096 states.
        perceive: Gives the `state` on each tick, from `(senses, memory)`.
        macros: Up to 32 actions, of which one must need no feature.
        memory: Each trial starts with a copy.
        reads: Any of `GRIPPER`, `HALF_IMAGE`, `IMAGE` and `AMBIENT`, joined by `|`. The proximity sensors
            and wheel counters are always read. A robot that lacks a turret for them is refused.
        handcrafted: Names the macro to run, from the state.
        tidy: Gets an unattended robot ready for its next trial, uncounted.
        reward: Without one, each decision costs 1, or its seconds.
        success: The condition that ends a trial well. With None, the task is endless.
        failure: The condition that ends a trial badly. It prevails if both hold. In an endless task, a
            period that passes without it is a success.
        judge: Says from the `Evidence` whether a simulated trial truly succeeded.
        arena: The usual simulated arena, with the keys of a study's `arena`.
        needs: The keys of an arena that must not be empty, such as "lights" or "zones.home".
        settled_band_mm: An unattended simulated run begins with the balls this near the outer walls.
        practice: A last step in calibrating a simulated robot: `(robot, calibration)` gives a better one.
        max_decisions: The usual limit of a trial, or length of an endless task's period.
        discount: The usual discount.
        learner_settings: By the name of a learner, its tuned settings for time counted in decisions.
    """

    name: str
    state: Any
    perceive: Callable[[Senses, Any], Any]
    macros: Sequence[Macro]
    memory: Memory = dataclasses.field(default_factory=Memory)
    reads: int = 0
    handcrafted: Callable[[Any], str] | None = None
    tidy: Macro | None = None
    _: KW_ONLY
    reward: Reward | None = None
    success: Condition | None = LAST_FEATURE
    failure: Condition | None = None
    judge: Callable[[Evidence], bool] | None = None
    arena: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    needs: Sequence[str] = ()
    settled_band_mm: float = math.inf
    practice: Callable[[Any, Any], Any] | None = None
    max_decisions: int = 150
    discount: float = 0.99
    learner_settings: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "macros", tuple(self.macros))
        object.__setattr__(self, "needs", (self.needs,) if isinstance(self.needs, str) else tuple(self.needs))
        if not isinstance(self.arena, Mapping):
            raise ValueError("arena must be a dict, with the keys of a study's `arena`")
        if not (0 < self.discount < 1 and self.max_decisions >= 1):
            raise ValueError("discount must lie between 0 and 1, and max_decisions be at least 1")
        self._check_memory()
        self._check_endings()
        self._check_macros()

    @cached_property
    def space(self) -> StateSpace:
        """How its states are numbered."""
        return StateSpace(self.state)

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the state's fields."""
        return tuple(feature.name for feature in self.space.features)

    @property
    def states(self) -> int:
        """How many there are. Each feature is a digit of a state's number, the first lowest."""
        return self.space.size

    @property
    def functions(self) -> list[Callable[[Senses, Any], Any]]:
        """All that the control loop calls."""
        controls = [macro.control for macro in (*self.macros, self.tidy) if macro]
        return [self.perceive, *controls, *([self.reward.function] if self.reward else [])]

    @property
    def endless(self) -> bool:
        """Whether it has no goal, so that its trials are periods, which only a failure cuts short."""
        return not self.success

    @property
    def outcome_at_limit(self) -> str:
        """The outcome of a trial that uses up its decisions."""
        return "timeout" if self.success else "success" if self.failure else "period"

    @property
    def needs_gripper(self) -> bool:
        """Whether it reads the gripper turret."""
        return bool(self.reads & GRIPPER)

    @property
    def needs_camera(self) -> bool:
        """Whether it reads the K213 camera turret."""
        return bool(self.reads & (IMAGE | HALF_IMAGE))

    def decode(self, state: int) -> Any:
        """The features of a numbered state."""
        return self.space.decode(state)

    def holding(self, state: int) -> tuple[str, ...]:
        """What holds in a state: the bools that are true, and the value of each other feature."""
        return self.space.holding(state)

    def describe(self, state: int) -> str:
        """A state in words."""
        return ", ".join(self.holding(state)) or "nothing"

    def meets(self, condition: Condition | None, state: int) -> bool:
        """Whether a condition holds in a state. None never does."""
        return self.space.meets(self._named(condition), state)

    def mask(self, state: int) -> tuple[bool, ...]:
        """For each macro, whether it can start in a state."""
        return tuple(not macro.needs or self.meets(macro.needs, state) for macro in self.macros)

    @cached_property
    def masks(self) -> tuple[tuple[bool, ...], ...]:
        """The `mask` of each state."""
        return tuple(map(self.mask, range(self.states)))

    @cached_property
    def endings(self) -> tuple[Ending | None, ...]:
        """By state, how a trial that reaches it ends."""
        return tuple(
            "failure" if self.meets(self.failure, s) else "success" if self.meets(self.success, s) else None
            for s in range(self.states)
        )

    def unended(self, state: int) -> int:
        """The state without the features that end it: one that holds at the start counts a decision later."""
        ends = self.endings[state]
        return self.space.without([self._named(self.success), self.failure], state) if ends else state

    def action(self, name: str) -> int:
        """The number of a macro. Raises ValueError if there is none of that name."""
        return position(name, [macro.name for macro in self.macros], f"{self.name} has no macro")

    def handcrafted_action(self, state: int) -> int:
        """The handcrafted policy's choice. Raises ValueError if there is none, or it is barred."""
        if self.handcrafted is None:
            raise ValueError(f"{self.name} has no handcrafted policy")
        action = self.action(self.handcrafted(self.decode(state)))
        if not self.mask(state)[action]:
            name = self.macros[action].name
            raise ValueError(
                f"the handcrafted policy picks {name} where it cannot start: {self.describe(state)}"
            )
        return action

    def replacing(self, control: Control) -> Task:
        """The same task with another controller for the macro of that name."""
        macros, index = list(self.macros), self.action(control.__name__)
        macros[index] = dataclasses.replace(macros[index], control=control)
        return dataclasses.replace(self, macros=tuple(macros))

    def tuned(self, **values: float) -> Task:
        """The same task with other values for the fields of its `memory.thresholds`."""
        thresholds: Any = getattr(self.memory, "thresholds", None)
        names = [field.name for field in dataclasses.fields(thresholds)] if thresholds else []
        for name, value in values.items():
            position(name, names, f"{self.name} has no threshold")
            if not math.isfinite(value):
                raise ValueError(f"{name} must be a finite number")
        changed: Any = {"thresholds": dataclasses.replace(thresholds, **values)} if values else {}
        return dataclasses.replace(self, memory=dataclasses.replace(self.memory, **changed))

    def _check_memory(self) -> None:
        if not isinstance(self.memory, Memory):
            raise ValueError("memory must be an instance of macros.Memory, or of a dataclass that extends it")
        kind, fields = type(self.memory), {field.name for field in dataclasses.fields(self.memory)}
        for name, value in vars(kind).items():
            if name not in fields and name[0].islower() and isinstance(value, int | float):
                raise ValueError(
                    f"{kind.__name__}.{name} is no field: it needs a type, and its class needs @dataclass"
                )

    def _check_macros(self) -> None:
        if not all(isinstance(macro, Macro) for macro in self.macros) or len(self.macros) > MAX_MACROS:
            raise ValueError(f"macros must be up to {MAX_MACROS} of Macro(function, needs=..., limit_s=...)")
        if len({macro.name for macro in self.macros}) < len(self.macros):
            raise ValueError("two macros have the same name")
        if all(macro.needs for macro in self.macros):
            raise ValueError("one macro must need no feature, or the robot could be left with nothing to do")
        for macro in self.macros:
            self.space.check(macro.needs, f"{macro.name} needs")
            self.space.check(macro.aim, f"{macro.name} aims at")

    def _check_endings(self) -> None:
        self.space.check(self._named(self.success), "success is")
        self.space.check(self.failure, "failure is")
        if not isinstance(self.reward, Reward | None):
            raise ValueError(f"reward must be Reward(function, per=...), not {self.reward!r}")
        if self.failure and not self.reward:
            raise ValueError("a task that can fail needs a reward, or failing early would count as a gain")
        if self.endless and not self.reward:
            raise ValueError("an endless task needs a reward, or every policy would do equally well")

    def _named(self, condition: Condition | None) -> Condition | None:
        return self.features[-1] if condition == LAST_FEATURE else condition
