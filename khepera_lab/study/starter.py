"""The starter study file and the JSON Schema, both written from the model so that neither can go stale."""

import json
from collections.abc import Iterator
from typing import Any

import yaml

from khepera_lab.study.settings import BUILT_IN_LEARNERS, Study

_EXAMPLES = """\
  # - {name: q-learning, label: bold, epsilon: 0.3}
  # - {name: sarsa, epsilon: [0.01, 0.1, 0.3]}
  # - {name: frozen, policy: best.policy}
  # - my_learners.py:MyLearner
"""


def schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | Study.model_json_schema(), indent=2)


def starter() -> str:
    """The built-in study."""
    defaults = Study().model_dump(mode="json", exclude={"learners"})
    lines = [
        "# A khepera-lab study, with every key at its default. Any of them may be left out.",
        *_lines(defaults, Study.model_json_schema()),
        _commented("learners:", Study.model_fields["learners"].description),
        *(f"  - {name}" for name in BUILT_IN_LEARNERS),
    ]
    return "\n".join([*lines, _EXAMPLES])


def _lines(values: dict[str, Any], whole: dict[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        about = whole["properties"][key]
        if "$ref" not in about:
            # Its default differs on a port, where 20 runs would take a week.
            yield _commented(f"{'# ' * (key == 'runs')}{_pair(key, value)}", about["description"])
            continue
        yield _commented(f"{key}:", about["description"])
        for line in value.items():
            inner = whole["$defs"][about["$ref"].rpartition("/")[2]]["properties"][line[0]]
            yield _commented(f"  {_pair(*line)}", inner.get("description"))


def _pair(key: str, value: Any) -> str:
    return yaml.safe_dump({key: value}, default_flow_style=True).strip()[1:-1]


def _commented(line: str, comment: str | None) -> str:
    return f"{line:<22}  # {comment}" if comment else line
