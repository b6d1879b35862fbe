"""Study files and their JSON Schema, written from the model so that they cannot go stale."""

import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from khepera_lab.study.settings import BUILT_IN_LEARNERS, Study, is_task_file
from khepera_lab.study.sweeps import FIXED
lazy from khepera_lab.experiment import Experiment

# Their defaults differ on a port, where 20 runs would take a week, or from task to task.
_LEFT_OPEN = "runs", "max_decisions", "discount", "arena"
_EXAMPLES = """\
  # - {name: q-learning, label: bold, epsilon: 0.3}
  # - {name: sarsa, epsilon: [0.01, 0.1, 0.3]}
  # - {name: frozen, policy: best.policy}
  # - my_learners.py:MyLearner
"""


def schema() -> str:
    """The JSON Schema of a study file."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    whole = Study.model_json_schema()
    for section in whole, *(whole["$defs"][name] for name in ("Arena", "Robot", "Stick")):
        for key, about in section["properties"].items():
            if section is not whole or key not in FIXED:
                section["properties"][key] = _or_list(about)
    whole["properties"]["thresholds"]["anyOf"][0]["additionalProperties"] = _or_list({"type": "number"})
    return json.dumps(dialect | whole, indent=2)


def _or_list(about: dict[str, Any]) -> dict[str, Any]:
    """A value, or a list of values that sweeps it."""
    notes = {key: about[key] for key in ("default", "description") if key in about}
    value = {key: each for key, each in about.items() if key not in {*notes, "title"}}
    return notes | {"anyOf": [value, {"type": "array", "items": value}]}


def starter(task: str | None = None, folder: Path = Path()) -> str:
    """The built-in study, or the same on another task, as a file for this folder."""
    usual = Experiment(Study.load(task=task, learners=["random"]))
    defaults = usual.study.model_dump(mode="json", exclude={"learners", "sweep"})
    defaults |= {"reset": None, "task": _relative(task, folder) if task and is_task_file(task) else task}
    lines = [
        "# A khepera-lab study, with every key at its default. Any of them may be left out.",
        "# A list of values sweeps a key, as in `baud: [9600, 38400]`.",
        *_lines(defaults, Study.model_json_schema()),
        _commented("learners:", Study.model_fields["learners"].description),
        *(f"  - {name}" for name in BUILT_IN_LEARNERS if name != "handcrafted" or usual.task.handcrafted),
    ]
    return "\n".join([*lines, _EXAMPLES])


def as_yaml(study: Study, folder: Path) -> str:
    """A study file for this folder, with only the keys that the study was given."""
    moved = study.with_paths(lambda name: _relative(name, folder))
    values = moved.model_dump(mode="json", include=study.model_fields_set)
    values["robot"] = moved.robot.model_dump(exclude_defaults=True)
    entries = [each.model_dump(exclude_defaults=True) for each in moved.learners]
    values["learners"] = [each if len(each) > 1 else each["name"] for each in entries]
    given = {key: value for key, value in values.items() if value not in (None, {})}
    return yaml.safe_dump(given, default_flow_style=None, sort_keys=False, allow_unicode=True, width=110)


def _relative(name: str, folder: Path) -> str:
    path, folder = Path(name).resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()


def _lines(values: dict[str, Any], whole: dict[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        about, off = whole["properties"][key], "# " * (key in _LEFT_OPEN)
        if "$ref" not in about:
            yield _commented(off + _pair(key, value), about["description"])
            continue
        yield _commented(f"{off}{key}:", about["description"])
        for line in value.items():
            inner = whole["$defs"][about["$ref"].rpartition("/")[2]]["properties"][line[0]]
            yield _commented(f"{off}  {_pair(*line)}", inner.get("description"))


def _pair(key: str, value: Any) -> str:
    return yaml.safe_dump({key: value}, default_flow_style=True, width=math.inf).strip()[1:-1]


def _commented(line: str, comment: str | None) -> str:
    return f"{line:<22}  # {comment}" if comment else line
