"""What a task is made of: features, macros, a goal, and perhaps a handcrafted policy."""

import dataclasses
import difflib
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from khepera.tick import GRIPPER, HALF_IMAGE, IMAGE, Command, Senses

MAX_FEATURES = 12
MAX_MACROS = 32


@dataclass
class Memory:
    """What lasts from tick to tick within a trial. A task's own memory extends it.

    Fields may be `bool`, `int`, `float`, NumPy arrays, or dataclasses of those.
    """

    phase: int = 0  # of the running macro, which starts in phase 0; see `enter`
    phase_s: float = 0  # the time, travel and heading at which the phase began
    phase_mm: float = 0
    phase_deg: float = 0
    goal: float = 0  # for the running macro to keep a number in
    committed: bool = False  # while a macro keeps it set, no change of features cuts the macro short
    reads: int = 0  # what is read; the task's `reads` whenever a macro starts
    seed: int = 1


Control = Callable[[Senses, Any], Command]


@dataclass(frozen=True)
class Macro:
    """A closed-loop controller, the feature that must hold for it to start, and how long it may run.

    `aim` is what `khepera try` counts as its success: a feature, "not" a feature, or several joined by "or".
    """

    control: Control
    needs: str | None = None
    limit_s: float = 20.0
    aim: str | None = None

    def __post_init__(self) -> None:
        if not inspect.isfunction(self.control):
            raise ValueError(f"a Macro is made of a plain function of (senses, memory), not {self.control!r}")
        if not 0 < self.limit_s <= 600:
            raise ValueError(f"{self.name}: limit_s is {self.limit_s}, but must be above 0 and at most 600")

    @property
    def name(self) -> str:
        return self.control.__name__

    @property
    def aims(self) -> dict[str, bool]:
        """Features and their values, of which any one is a success."""
        terms = self.aim.split(" or ") if self.aim else []
        return {term.removeprefix("not "): not term.startswith("not ") for term in terms}


@dataclass(frozen=True)
class Task:
    """`perceive(senses, memory)` runs each tick and returns a `state`: a NamedTuple of bools, the goal last.

    `handcrafted(state)` names the macro to run. `tidy` gets an unattended robot ready for its next trial.
    """

    name: str
    state: Any
    perceive: Callable[[Senses, Any], Any]
    macros: tuple[Macro, ...]
    memory: Memory = dataclasses.field(default_factory=Memory)
    reads: int = 0
    handcrafted: Callable[[Any], str] | None = None
    tidy: Macro | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "macros", tuple(self.macros))
        if not hasattr(self.state, "_fields") or not 1 <= len(self.features) <= MAX_FEATURES:
            raise ValueError(f"state must be a NamedTuple class of 1 to {MAX_FEATURES} bools, the goal last")
        if not isinstance(self.memory, Memory):
            raise ValueError("memory must be an instance of macros.Memory, or of a dataclass that extends it")
        if not all(isinstance(macro, Macro) for macro in self.macros) or len(self.macros) > MAX_MACROS:
            raise ValueError(f"macros must be up to {MAX_MACROS} of Macro(function, needs=..., limit_s=...)")
        if len({macro.name for macro in self.macros}) < len(self.macros):
            raise ValueError("two macros have the same name")
        if all(macro.needs for macro in self.macros):
            raise ValueError("one macro must need no feature, or the robot could be left with nothing to do")
        for macro in self.macros:
            if macro.needs:
                _position(macro.needs, self.features, f"{macro.name} needs an unknown feature")
            for feature in macro.aims:
                _position(feature, self.features, f"{macro.name} aims at an unknown feature")

    @property
    def features(self) -> tuple[str, ...]:
        return self.state._fields

    @property
    def states(self) -> int:
        """A state's number has a bit for each feature, the first feature lowest."""
        return 2 ** len(self.features)

    @property
    def needs_gripper(self) -> bool:
        return bool(self.reads & GRIPPER)

    @property
    def needs_camera(self) -> bool:
        return bool(self.reads & (IMAGE | HALF_IMAGE))

    def decode(self, state: int) -> Any:
        return self.state(*(bool(state >> bit & 1) for bit in range(len(self.features))))

    def describe(self, state: int) -> str:
        return ", ".join(name for name, on in self.decode(state)._asdict().items() if on) or "nothing"

    def mask(self, state: int) -> tuple[bool, ...]:
        features = self.decode(state)
        return tuple(macro.needs is None or getattr(features, macro.needs) for macro in self.macros)

    def action(self, name: str) -> int:
        return _position(name, [macro.name for macro in self.macros], f"{self.name} has no macro")

    def handcrafted_action(self, state: int) -> int:
        if self.handcrafted is None:
            raise ValueError(f"{self.name} has no handcrafted policy")
        action = self.action(self.handcrafted(self.decode(state)))
        if not self.mask(state)[action]:
            name = self.macros[action].name
            raise ValueError(
                f"the handcrafted policy picks {name} where it cannot start: {self.describe(state)}"
            )
        return action

    def replacing(self, control: Control) -> "Task":
        """The same task with another controller for the macro of that name."""
        macros, index = list(self.macros), self.action(control.__name__)
        macros[index] = dataclasses.replace(macros[index], control=control)
        return dataclasses.replace(self, macros=tuple(macros))

    def tuned(self, **values: float) -> "Task":
        """The same task with other values for the fields of its `memory.thresholds`."""
        thresholds: Any = getattr(self.memory, "thresholds", None)
        names = [field.name for field in dataclasses.fields(thresholds)] if thresholds else []
        for name, value in values.items():
            _position(name, names, f"{self.name} has no threshold")
            if not math.isfinite(value):
                raise ValueError(f"{name} must be a finite number")
        changed: Any = {"thresholds": dataclasses.replace(thresholds, **values)} if values else {}
        return dataclasses.replace(self, memory=dataclasses.replace(self.memory, **changed))


def _position(name: str, names: Any, complaint: str) -> int:
    if name not in names:
        near = difflib.get_close_matches(str(name), names, n=1)
        hint = f"did you mean {near[0]!r}?" if near else f"there are: {', '.join(names) or 'none'}"
        raise ValueError(f"{complaint} {name!r}; {hint}")
    return names.index(name)
