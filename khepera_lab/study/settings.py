"""The settings of a study, as a study file gives them."""

import itertools
import logging
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    model_validator,
)
from pydantic_core import to_jsonable_python

from khepera.documents import Document, DocumentError, composed
from khepera.models import ModelName
from khepera.transport.timing import BAUDRATES, DEFAULT_BAUDRATE
from khepera_lab.study import sweeps
from sim.arena import Arena, with_changes
from sim.engine import EngineName
lazy from macros import tasks

MAX_LEARNERS = 200  # with sweeps expanded: as many as the analysis takes
MAX_TRIALS = 100_000_000  # in a whole study
MAX_RUN_DECISIONS = 20_000_000  # a run is held in memory until it is recorded

DEFAULT_TASK = "ball-and-stick"
BUILT_IN_LEARNERS = ("handcrafted", "random", "default", "adp", "artdp", "sarsa", "q-learning")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _known_baudrate(baud: int) -> int:
    if baud not in BAUDRATES:
        raise ValueError(f"should be one of {', '.join(map(str, sorted(BAUDRATES)))}, not {baud}")
    return baud


def _plain_label(label: str) -> str:
    if not (label[:1].isalnum() and label.isprintable() and label == label.strip()):
        raise ValueError(f"should be one line that starts with a letter or digit, not {label!r}")
    return composed(label)


class Robot(_Section):
    """The simulated robot. On a port, only the baud rate and the calibration are used."""

    model: ModelName = Field(default="khepera2", description="khepera1 or khepera2")
    baud: Annotated[int, AfterValidator(_known_baudrate)] = Field(
        default=DEFAULT_BAUDRATE,
        description="the line's speed",
        json_schema_extra={"enum": [*sorted(BAUDRATES)]},
    )
    latency_ms: float = Field(
        default=0.0, ge=0, le=200, description="added to each reply, as by a USB adapter"
    )
    vary: bool = Field(default=False, description="draw another plausible robot for each run")
    calibration: str | None = Field(
        default=None, description="a file from `khepera calibrate`: simulate its twin"
    )


class Entry(_Section):
    """A learner. Any other key is one of its settings; a list of values sweeps that setting."""

    model_config = ConfigDict(extra="allow")

    name: str = Field(description="a built-in learner, or FILE.py:CLASS")
    label: Annotated[str, AfterValidator(_plain_label)] | None = Field(
        default=None, max_length=60, description="what the records call it"
    )
    policy: str | None = Field(
        default=None, description="for the learner `frozen`: a file from `khepera policy`"
    )
    prior: str | None = Field(
        default=None,
        description="for `default`: `handcrafted`, or a file from `khepera prior` or `khepera policy`",
    )

    @property
    def settings(self) -> dict[str, Any]:
        """The learner's own settings, as given."""
        return self.model_extra or {}

    @property
    def swept(self) -> list[str]:
        """The names of the settings that are given a list of values."""
        return [name for name, values in self.settings.items() if isinstance(values, list)]

    @property
    def size(self) -> int:
        """How many learners it stands for."""
        return math.prod(len(self.settings[name]) for name in self.swept)

    @property
    def file(self) -> str:
        """The user's Python file, if there is one."""
        return self.name.rpartition(":")[0]

    @property
    def prior_file(self) -> str | None:
        """The `prior`, unless it is the task's handcrafted policy."""
        return None if self.prior == "handcrafted" else self.prior

    @property
    def algorithm(self) -> str:
        """The name of the built-in learner, or of the user's class."""
        return composed(self.name.rpartition(":")[2])

    def combinations(self) -> list[tuple[str, dict[str, Any]]]:
        """The label and settings of each learner that this entry stands for."""
        product = itertools.product(*(self.settings[name] for name in self.swept))
        levels = [dict(zip(self.swept, values, strict=True)) for values in product]
        name = self.label or self.algorithm
        return [(f"{name} {sweeps.in_words(each)}".rstrip(), self.settings | each) for each in levels]

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.name == "frozen") != (self.policy is not None):
            raise ValueError("`name: frozen` and `policy: FILE` go together")
        if self.prior is not None and self.name != "default":
            raise ValueError("only `name: default` takes a `prior`")
        if not self.size:
            raise ValueError("a swept setting needs at least one value")
        return self


def _named(entry: Any) -> Any:
    return {"name": entry} if isinstance(entry, str) else entry


NameOrEntry = Annotated[Entry, BeforeValidator(_named, json_schema_input_type=str | Entry)]
ArenaKeys = Annotated[dict[str, Any], BeforeValidator(to_jsonable_python, json_schema_input_type=Arena)]


@dataclass
class _Origin:
    """Where a study was written, which makes it no different from any other."""

    document: Document = field(default_factory=Document, compare=False)


class Study(_Section):
    """A khepera-lab study. Every key is optional. A task may have its own `max_decisions` and `discount`."""

    format: Literal[1] = Field(default=1, description="the version of this file format")
    seed: int = Field(default=1, ge=0, lt=2**63, description="every random draw follows from it")
    runs: int = Field(default=20, ge=1, le=100_000, description="fresh starts of each learner; on a port, 1")
    trials: int = Field(default=100, ge=1, le=100_000, description="in each run")
    max_decisions: int = Field(default=150, ge=1, le=10_000, description="a trial times out after this many")
    cost: Literal["decisions", "seconds"] = Field(
        default="decisions", description="what is minimised: decisions or seconds"
    )
    discount: float = Field(default=0.99, gt=0, lt=1, description="for each unit of cost")
    margin: float = Field(
        default=0.1, gt=0, lt=1, description="this close to handcrafted counts as equivalent"
    )
    reset: Literal["scatter", "carry-on", "operator"] | None = Field(
        default=None, description="between trials: scatter (simulator), carry-on (port) or operator"
    )
    block: int = Field(
        default=10, ge=1, le=100_000, description="on a port, trials before the next learner's turn"
    )
    call_after: int = Field(
        default=5, ge=1, description="on a port, failed trials in a row that call the operator"
    )
    task: str | None = Field(
        default=None, description="a built-in task, or a Python file that defines `task`; else ball-and-stick"
    )
    thresholds: dict[str, float] = Field(default={}, description="the task's thresholds to change, by name")
    arena: ArenaKeys = Field(default={}, description="the simulated arena, where it differs from the task's")
    engine: EngineName = Field(default="planar", description="planar, or mujoco, which is slower but truer")
    robot: Robot = Field(default=Robot(), description="the simulated robot")
    learners: list[NameOrEntry] = Field(
        default=[Entry(name=name) for name in BUILT_IN_LEARNERS],
        min_length=1,
        description="names, or mappings with settings; a list of values sweeps a setting",
    )
    sweep: dict[str, list[Any]] = Field(
        default={}, description="levels by dotted key; a file may give a list in the key's own place instead"
    )
    _origin: _Origin = PrivateAttr(default_factory=_Origin)

    @model_validator(mode="after")
    def _sweeps_what_can_vary(self) -> Self:
        sweeps.check(self.sweep, type(self).model_fields)
        return self

    def require_sane_size(self) -> None:
        """Raise `DocumentError` if it is past a limit of size, with its sweeps expanded."""
        learners = sum(entry.size for entry in self.learners) * math.prod(map(len, self.sweep.values()))
        for what, size, limit in [
            ("learners, with sweeps expanded,", learners, MAX_LEARNERS),
            ("learners × runs × trials", learners * self.runs * self.trials, MAX_TRIALS),
            ("trials × max_decisions", self.trials * self.max_decisions, MAX_RUN_DECISIONS),
        ]:
            if size > limit:
                raise self._origin.document.error((), f"{what} is {size:,}, over the limit of {limit:,}")

    @classmethod
    def load(
        cls,
        path: str | Path | None = None,
        prior: str | Path | None = None,
        *,
        ranges: bool = False,
        **options: Any,
    ) -> Study:
        """Read a study file, or take the built-in study. Options that are not None override it.

        An option is a top-level key, or `baud` or `calibration`. A learner that is named in `learners` keeps
        the settings that the file gives it. Paths become absolute: the file's start from its own folder.
        With `ranges`, its lists are for tuning, and need not fit in one study. Raises `DocumentError`.
        """
        if path and (name := Path(path).name).endswith(".py"):
            raise DocumentError(
                f"{path} is Python, and a study file is wanted. Write one beside it, such as study.yaml, "
                f"with the line `task: {name}`, or for a learner `learners: [{name}:MyLearner]`"
            )
        document = Document(Path(path) if path else None)
        if path and not document.values:
            logging.getLogger(__name__).warning("%s sets nothing, so this is the built-in study.", path)
        sweeps.gather(document)
        folder = Path(path).absolute().parent if path else Path.cwd()

        def absolute(name: str) -> str:
            return str(folder / os.path.expanduser(name))  # noqa: PTH111 (it leaves ~nobody as it is)

        options = {name: value for name, value in options.items() if value is not None}
        if "learners" in options:
            listed = document.validate(cls).learners if "learners" in document.values else []
            chosen = [each for wanted in options.pop("learners") for each in _chosen(wanted, listed)]
            document.rearrange("learners", chosen)
        if "calibration" in options:
            options["calibration"] = str(Path(options["calibration"]).absolute())
        if is_task_file(options.get("task")):
            options["task"] = str(Path(options["task"]).absolute())
        for name, value in options.items():
            sweeps.override(document, ("robot", name) if name in Robot.model_fields else (name,), value)
        study = document.validate(cls)
        study._origin = _Origin(document)
        if not ranges:
            study.require_sane_size()
        for each in [] if ranges else [condition.applied(study) for condition in sweeps.conditions(study)]:
            if each.arena and not each.task:  # another task's arena is known once that is loaded
                each.make_arena()
        study = study.with_paths(absolute)
        return study if prior is None else study.with_prior(prior)

    def place(self, *key: str | int) -> str:
        """The file and line that set a key, such as ("learners", 0, "epsilon"); empty if no file did."""
        return self._origin.document.place(key)

    def changed(self, values: dict[str, Any]) -> Self:
        """The same study with other values for these top-level keys. Raises `DocumentError` for a bad one."""
        checked = self._origin.document.validate(type(self), values)
        return self.model_copy(update={name: getattr(checked, name) for name in values})

    def make_arena(self) -> Arena:
        """The task's usual arena, changed as `arena` says. Raises `DocumentError` if it cannot be built.

        No task file is run, so its arena counts only in an experiment's study, or a recorded one.
        """
        usual = {} if is_task_file(self.task) else tasks.named(self.task or DEFAULT_TASK).arena
        return self._origin.document.validate(Arena, with_changes(usual, self.arena), within=("arena",))

    def with_prior(self, file: str | Path) -> Self:
        """The same study, with every `default` learner starting from a prior: a file, or `handcrafted`."""
        if all(entry.name != "default" for entry in self.learners):
            raise ValueError("a prior is for the learner `default`, which is not in this study")
        update = {"prior": file if file == "handcrafted" else str(Path(file).absolute())}
        learners = [
            each.model_copy(update=update) if each.name == "default" else each for each in self.learners
        ]
        return self.model_copy(update={"learners": learners})

    def with_paths(self, move: Callable[[str], str]) -> Self:
        """The same study, with `move` applied to the path of each file that it names."""
        learners = [
            entry.model_copy(
                update={
                    "name": f"{move(entry.file)}:{entry.algorithm}" if entry.file else entry.name,
                    "policy": entry.policy and move(entry.policy),
                    "prior": move(entry.prior_file) if entry.prior_file else entry.prior,
                }
            )
            for entry in self.learners
        ]
        calibration = self.robot.calibration
        robot = self.robot.model_copy(update={"calibration": calibration and move(calibration)})
        task, sweep = _moved("task", self.task, move), self.sweep.items()
        levels = {key: [_moved(key, level, move) for level in listed] for key, listed in sweep}
        return self.model_copy(update={"task": task, "learners": learners, "robot": robot, "sweep": levels})


def is_task_file(task: Any) -> bool:
    """Whether a study's `task` is a Python file, and not the name of a built-in one."""
    return str(task).endswith(".py")


def _moved(key: str, value: Any, move: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _moved(f"{key}.{name}", each, move) for name, each in value.items()}
    is_path = key == "robot.calibration" or (key == "task" and is_task_file(value))
    return move(value) if value and is_path else value


def _chosen(wanted: Any, listed: list[Entry]) -> list[Any]:
    """The indices of the file's entries of that label or name, or else a new entry."""
    if not isinstance(wanted, str):
        return [wanted]
    labelled = [i for i, each in enumerate(listed) if each.label == composed(wanted)]
    named = [i for i, each in enumerate(listed) if each.algorithm == composed(wanted)]
    return labelled or named or [str(Path.cwd() / wanted) if ":" in wanted else wanted]
