"""The learners' settings for each built-in task, as `benchmarks/tuning.py` found them with `khepera tune`.

Starting values fit one scale of costs, so they are the task's. `default` is the same on every task.
An empty entry means that the search found nothing better than the library's defaults.
"""

from typing import Any

TUNED: dict[str, dict[str, dict[str, Any]]] = {
    "ball-and-stick": {
        "adp": {"initial": 12.0, "epsilon": 0.00074, "imagined": 0.119},
        "artdp": {"initial": 12.0, "epsilon": 0.00074, "imagined": 0.119},
        "prioritized-sweeping": {"initial": 4.99, "epsilon": 0.00508, "imagined": 0.0484, "backups": 4},
        "r-max": {"initial": 9.89, "epsilon": 0.00176, "imagined": 0.749, "known": 2},
        "posterior-sampling": {},
        "dyna-q": {"initial": 7.36, "epsilon": 0.00269, "step_decay": 0.595, "backups": 10},
        "q-learning": {"initial": 19.7, "epsilon": 0.00415, "step_decay": 0.381},
        "sensitive-q": {"initial": 19.7, "epsilon": 0.00416, "step_decay": 0.192},
        "double-q": {"initial": 7.86, "epsilon": 0.0251, "step_decay": 0.314},
        "q-hat": {},
        "q-lambda": {"initial": 14.0, "epsilon": 0.0404, "step_decay": 0.399, "trace_decay": 0.508},
        "spreading-q": {"initial": 1.28, "epsilon": 0.00238, "step_decay": 0.45, "spread": 0.18},
        "aggregated-q": {"initial": 18.8, "epsilon": 0.0139, "step_decay": 0.558},
        "sarsa": {"initial": 7.5, "epsilon": 0.0, "step_decay": 0.3},
        "sarsa-lambda": {"initial": 14.2, "epsilon": 0.0347, "step_decay": 0.669, "trace_decay": 0.659},
    },
    "reach-light": {
        "adp": {"initial": 2.29, "epsilon": 0.00231, "imagined": 0.0996},
        "posterior-sampling": {},
        "q-learning": {"initial": 4.22, "epsilon": 0.00415, "step_decay": 0.381},
        "sarsa": {"initial": 4.53, "epsilon": 0.00331, "step_decay": 0.392},
    },
    "t-maze": {
        "adp": {"initial": -9.15, "epsilon": 0.0251, "imagined": 0.145},
        "posterior-sampling": {"initial": -6.39, "epsilon": 0.00468, "imagined": 0.0677},
        "q-learning": {"initial": -5.99, "epsilon": 0.000967, "step_decay": 0.527},
        "sarsa": {},
    },
    "avoid": {
        "adp": {},
        "posterior-sampling": {},
        "q-learning": {},
        "sarsa": {},
    },
    "follow-wall": {
        "adp": {"initial": -258.0, "epsilon": 0.00108, "imagined": 0.0538},
        "posterior-sampling": {"initial": -211.0, "epsilon": 0.00074, "imagined": 0.119},
        "q-learning": {"initial": -159.0, "epsilon": 0.00416, "step_decay": 0.192},
        "sarsa": {"initial": -219.0, "epsilon": 0.000936, "step_decay": 0.121},
    },
}
