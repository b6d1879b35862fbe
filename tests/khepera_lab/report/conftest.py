import numpy as np
import pytest

from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import DECISION, Run, Seeds, Trial
from khepera_lab.records.writer import recording
from khepera_lab.study import Study

SEARCH, GRASP = 0, 1
NOTHING, OBJECT_NEAR, BALL_HELD = 0, 2, 16


def scripted_trial(number, misses, detours=0):
    """It finds an object, fails `misses` grasps of 3 s each, and then holds the ball."""
    steps = [
        (NOTHING, SEARCH, OBJECT_NEAR, 1.0),
        *[(OBJECT_NEAR, SEARCH, OBJECT_NEAR, 1.0)] * detours,
        *[(OBJECT_NEAR, GRASP, OBJECT_NEAR, 3.0)] * misses,
        (OBJECT_NEAR, GRASP, BALL_HELD, 3.0),
    ]
    log = b"".join(DECISION.pack(s, a, 1.0, after, after == BALL_HELD, 1, t) for s, a, after, t in steps)
    return Trial(number, "success", None, len(steps), sum(step[-1] for step in steps), bytearray(log))


@pytest.fixture
def scripted_study(tmp_path):
    """Records as from a port. Handcrafted misses 1 grasp a trial, and the learner 2 (or 4, in its first run).

    Near an object, the learner ends up rating `search` best by 2.5, in all runs but the first.
    """

    def record(name="study", runs=12, label="sarsa", detours=0, **settings):
        study = Study(
            runs=runs, trials=5, learners=["handcrafted", {"name": "sarsa", "label": label}], **settings
        )
        experiment = Experiment(study, simulated=False)
        with recording(tmp_path / name, experiment) as recorder:
            session = recorder.add_session(None, "loop://", 38400)
            for number in range(1, runs + 1):
                values = np.where(experiment.table.masks, 10.0, np.inf)
                values[OBJECT_NEAR, GRASP if number == 1 else SEARCH] = 7.5
                for learner, misses in ("handcrafted", 1), (label, 4 if number == 1 else 2):
                    trials = [scripted_trial(i, misses, detours) for i in range(1, 6)]
                    run = Run(learner, number, Seeds(0, 0, 0), trials, values)
                    recorder.put_run(run)
                    recorder.put_trials(run, trials, session, f"2027-03-0{1 + number % 2}T10:00:00+01:00")
        return tmp_path / name

    return record
