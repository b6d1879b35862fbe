"""What makes a study this one and no other: its settings, the user's files, and how our own code behaves."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from khepera_lab.study.settings import Study, is_task_file
lazy from khepera_lab.experiment import Experiment
lazy from khepera_lab.records import Records

# Raise this with any release in which the same study would give other trials: after a change to the
# simulator, a built-in task, a learner or the trial loop. test_behaviour.py fails until that is done.
BEHAVIOUR = 2

_BEHAVIOUR, _FILES, _SETTINGS = "khepera-lab's behaviour", "files", "the learners' settings"
READ_IN_TRIALS = "files read in trials"  # only records have these, as they are not known beforehand
# These settings do not count, or count in another way.
_FREE = {"format", "runs", "call_after", "task", "learners", "engine", "robot", "sweep"}


def identity_of(experiment: Experiment) -> dict[str, Any]:
    """As JSON values. Runs may be added, files may move, and on a port the robot belongs to the session."""
    study, simulated = experiment.study, experiment.simulated
    identity = {
        "place": "the simulator" if simulated else "a robot",
        _BEHAVIOUR: BEHAVIOUR,
        "task": experiment.table.name,
        **study.model_dump(mode="json", exclude=_FREE),
        "learners": sorted(experiment.learners),
        _SETTINGS: {label: each.settings for label, each in experiment.learners.items()},
        "the priors": {label: _digest(values) for label, values in experiment.priors.items()},
        "the policies": {label: _digest(values) for label, values in experiment.policies.items()},
        _FILES: experiment.code.digests,
        "the files in use": _files_in_use(study),
        "the conditions": {
            name: each.study.model_dump(mode="json", include={"arena", "thresholds"})
            for name, each in experiment.setups.items()
            if name
        },
    }
    if simulated:
        identity["engine"] = study.engine
        identity["robot"] = {
            name: [each.study.robot.model_dump(exclude={"calibration"}), _fields(each.calibration)]
            for name, each in experiment.setups.items()
        }
    return json.loads(json.dumps(identity))


def digest_of(identity: dict[str, Any]) -> str:
    """In hexadecimal digits."""
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def difference(experiment: Experiment, records: Records, *, lasting: bool) -> str:
    """In words, the first thing that tells the recorded study from this one; empty if they are the same.

    `lasting` lets it outlast our releases, as a study on a robot must: it then counts only what the user
    chose, and the states and macros without which the recorded decisions would mean something else.
    """
    now, then = dict(experiment.identity), {_BEHAVIOUR: 1} | records.identity
    if lasting and then[_BEHAVIOUR] != BEHAVIOUR:
        now = {key: now[key] for key in now if key in then and key not in (_BEHAVIOUR, "arena", "robot")}
        # Our usual arena may have changed, so only the keys that the study gives can count.
        arena = {key: records.study.arena.get(key, []) for key in experiment.given.arena}
        if not _holds(arena, experiment.given.arena):
            return "changed: arena"
    if lasting and _chosen(experiment.study, experiment) == _chosen(records.study, experiment):
        del now[_SETTINGS]
    for key, value in now.items():
        if (recorded := then.get(key)) != value:
            return _in_words(key, recorded, value)
    if changed := experiment.code.changed_among(records.identity.get(READ_IN_TRIALS, {})):
        return f"changed: {', '.join(changed)}"
    if _algorithms(records) != _algorithms(experiment):
        return "changed: which learner has which label"
    for name in "name", "features", "macros", "masks":
        if getattr(records.task, name) != getattr(experiment.table, name):
            return f"changed: the task's {name}"
    return ""


def identity_after(experiment: Experiment, records: Records) -> dict[str, Any]:
    """The recorded identity, with what an earlier release did not record, so that it counts from now on."""
    recorded = {_BEHAVIOUR: 1} | records.identity
    present: dict[str, Any] = experiment.identity | {READ_IN_TRIALS: {}}
    return {key: recorded.get(key, value) for key, value in present.items()}


def is_unchecked(experiment: Experiment, records: Records) -> bool:
    """Whether the records are too old to show that the user's files are still the same."""
    return bool(experiment.code.digests or experiment.policies) and _FILES not in records.identity


def _in_words(key: str, then: Any, now: Any) -> str:
    if key == _BEHAVIOUR:
        return "it was made by a release of khepera-lab that simulates or learns differently"
    if key == _FILES and then:
        return f"changed: {', '.join(sorted(name for name in then | now if then.get(name) != now.get(name)))}"
    return f"changed: {key}" if isinstance(now, dict) else f"{key} was {then}, and is now {now}"


def _holds(recorded: Any, given: Any) -> bool:
    """Whether all that a study gives is as recorded. Keys that it leaves out, or that are newer, pass."""
    if isinstance(recorded, dict) and isinstance(given, dict):
        return all(_holds(recorded[key], given[key]) for key in given.keys() & recorded.keys())
    if isinstance(recorded, list) and isinstance(given, list):
        return len(recorded) == len(given) and all(map(_holds, recorded, given, strict=True))
    return recorded == given


def _chosen(study: Study, experiment: Experiment) -> dict[str, dict[str, Any]]:
    """By label, the settings that a study spells out, of those that still exist."""
    known = {each.agent: each.settings for each in experiment.learners.values()}
    return {
        label: {name: value for name, value in settings.items() if name in known.get(label, settings)}
        for entry in study.learners
        for label, settings in entry.combinations()
    }


def _algorithms(study: Experiment | Records) -> dict[str, str]:
    return {label: each.algorithm for label, each in study.learners.items()}


def _files_in_use(study: Study) -> dict[str, Any]:
    """Which of the user's files is which, since any of them may import any other."""
    return {
        "task": [Path(each).name for each in study.sweep.get("task", [study.task]) if is_task_file(each)],
        "learners": {
            each.label or each.algorithm: Path(each.file).name for each in study.learners if each.file
        },
    }


def _fields(calibration: Any) -> dict[str, Any] | None:
    return calibration and dataclasses.asdict(calibration)


def _digest(values: np.ndarray) -> str:
    """Records of format 1 hold this very digest."""
    description = values.dtype.descr, values.shape, values.tolist()
    return hashlib.sha256(f"({description!r})".encode()).hexdigest()[:24]
