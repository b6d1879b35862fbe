"""Sweeps of anything but a learner's own settings. Each combination of their levels is a condition."""

import dataclasses
import itertools
from collections.abc import Collection, Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from khepera.documents import Document, Key, suggestion
from sim.arena import Arena
lazy from khepera_lab.study.settings import Study

# These keys describe the design of a study, and not what a learner meets.
FIXED = {"format", "seed", "runs", "trials", "margin", "block", "call_after", "learners", "sweep"}

_LISTS = {("arena", field.name) for field in dataclasses.fields(Arena) if isinstance(field.default, tuple)}


@dataclasses.dataclass(frozen=True)
class Condition:
    """One level of each swept key. A study that sweeps none has one condition, with an empty name."""

    values: dict[str, Any]  # by dotted key
    levels: dict[str, Any]  # as the records show them: a file by its name, a list or mapping by its position

    @property
    def name(self) -> str:
        """Such as "arena.balls=1 discount=0.9"."""
        return in_words(self.levels)

    def applied(self, study: Study) -> Study:
        """The study with each swept key at this level. Raises `DocumentError` for a level that is invalid."""
        if not self.values:
            return study
        changes = Document()
        changes.values = study.model_dump(mode="json", include={key.split(".")[0] for key in self.values})
        for key, value in self.values.items():
            changes.override(tuple(key.split(".")), value)
        return study.changed(changes.values)


def conditions(study: Study) -> list[Condition]:
    """Every combination of the study's levels, with the last key varying fastest."""
    factors = [zip(values, _shown(values), strict=True) for values in study.sweep.values()]
    return [
        Condition(*({key: level[i] for key, level in zip(study.sweep, chosen, strict=True)} for i in (0, 1)))
        for chosen in itertools.product(*factors)
    ]


def in_words(levels: Mapping[str, Any]) -> str:
    """Levels as they end a learner's label."""
    return " ".join(f"{key}={level}" for key, level in levels.items())


def _shown(values: list[Any]) -> list[Any]:
    # This kind of path splits at either slash, so that a name is the same on every system.
    names = [PureWindowsPath(each).name if isinstance(each, str) else each for each in values]
    if any(isinstance(each, dict | list | None) for each in names) or len(set(names)) < len(names):
        return [f"#{position}" for position in range(1, len(values) + 1)]
    return names


def check(sweep: Mapping[str, list[Any]], keys: Collection[str]) -> None:
    """Raise `ValueError` unless each swept key starts with one of `keys` that may vary, and has levels."""
    free = [key for key in keys if key not in FIXED]
    for key, levels in sweep.items():
        if (top := key.split(".")[0]) not in free:
            raise ValueError(f"{key} cannot be swept; {suggestion(top, free)}")
        if not levels:
            raise ValueError(f"{key} is swept, and needs at least one value")
        if any(other.startswith(f"{key}.") for other in sweep):
            raise ValueError(f"{key} is swept both as a whole and in part")
        if len(levels) < 1000 and any(level in levels[:i] for i, level in enumerate(levels)):
            raise ValueError(f"{key} is swept, and has the same value twice")


def gather(document: Document) -> None:
    """Move each list that stands in the place of a value to the key `sweep`, and leave its first level."""
    sweep = document.values.setdefault("sweep", {})
    for name in [name for name in document.values if name not in FIXED and isinstance(sweep, dict)]:
        for within, key in list(_lists(document.values, (name,))):
            if not (levels := within[key[-1]]):
                raise document.error(key, "a sweep needs at least one value")
            sweep[".".join(map(str, key))], within[key[-1]] = levels, levels[0]


def _lists(within: dict[Any, Any], key: Key) -> Iterator[tuple[dict[Any, Any], Key]]:
    value = within[key[-1]]
    if isinstance(value, dict):
        for name in value:
            yield from _lists(value, (*key, name))
    elif isinstance(value, list) and (key not in _LISTS or any(isinstance(each, list) for each in value)):
        yield within, key


def override(document: Document, key: Key, value: Any) -> None:
    """Set a value that comes from an option. It takes the place of any sweep of that key."""
    document.override(key, value)
    if isinstance(sweep := document.values.get("sweep"), dict):
        sweep.pop(".".join(map(str, key)), None)
        for level in sweep.get(key[0], []) if len(key) == 2 else []:  # of a whole section
            if isinstance(level, dict):
                level[key[1]] = value
