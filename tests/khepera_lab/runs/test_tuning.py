import pytest

from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import DECISION, Trial
from khepera_lab.study import Study

pytest.importorskip("optuna")
from khepera_lab.runs import tuning

# It follows the handcrafted policy, but only searches with a chance that grows with its distance from 0.7.
LEARNER = """
import random
from dataclasses import dataclass

import learning
from macros import BALL_AND_STICK


@dataclass(eq=False, kw_only=True)
class Dial(learning.Learner):
    dial: float = 0.2

    def __post_init__(self):
        super().__post_init__()
        self.random = random.Random(self.seed)

    def act(self, state, mask):
        strays = self.random.random() < 1.5 * abs(self.dial - 0.7)
        return 0 if strays else BALL_AND_STICK.handcrafted_action(state)
"""


@pytest.mark.slow
def test_it_finds_a_known_best_setting_and_writes_a_study_that_runs_from_elsewhere(khepera, write, tmp_path):
    write(LEARNER, "mine.py")
    write("trials: 5\nmax_decisions: 60\nlearners: [handcrafted, {name: 'mine.py:Dial', dial: [0, 1]}]")
    (tmp_path / "best").mkdir()
    said = khepera("tune", "study.yaml", "--out", "best/s.yaml", "--candidates", 20, "--runs", 2, "--jobs", 1)
    assert "That confirms it" in said.out
    assert "../mine.py:Dial" in (tmp_path / "best/s.yaml").read_text()
    tuned = Experiment(Study.load(tmp_path / "best/s.yaml"))
    assert (list(tuned.learners), tuned.study.trials) == (["handcrafted", "Dial"], 5)
    assert tuned.learners["Dial"].settings["dial"] == pytest.approx(0.7, abs=0.2)
    with pytest.raises(SystemExit, match="exists already"):
        khepera("tune", "study.yaml", "--out", "best/s.yaml")


@pytest.mark.slow
@pytest.mark.parametrize("prior", [None, "handcrafted"])
def test_the_weights_of_a_prior_are_tuned_only_if_there_is_one(prior):
    study = Study(trials=2, max_decisions=30, learners=[{"name": "default", "prior": prior}])
    _, (finding,) = tuning.tune(study, candidates=1, runs=1, jobs=1)
    assert "optimism" in finding.winner
    assert ("trust" in finding.winner) == ("deference" in finding.winner) == bool(prior)


@pytest.mark.slow
def test_cores_change_nothing_and_a_study_of_fixed_policies_has_its_thresholds_tuned():
    study = Study(trials=2, max_decisions=30, learners=["handcrafted"], thresholds={"stuck_s": 1})
    one, two = (tuning.tune(study, candidates=5, runs=1, jobs=jobs) for jobs in (1, 2))
    assert one == two
    assert "object_near_mm" in one[1][0].winner
    assert one[0].thresholds["stuck_s"] == 1


def test_the_winner_is_judged_on_runs_that_no_candidate_or_study_has_met(monkeypatch):
    met = {}

    def costs(study, numbers, worst):
        """Every setting is equally good, but each is lucky in its own runs."""
        setting = study.learners[0].settings.get("initial")
        met.setdefault(setting, []).append(numbers)
        return [hash((setting or 0.5, number)) % 1000 for number in numbers]

    monkeypatch.setattr(tuning, "_costs", costs)
    study = Study(trials=1, max_decisions=2, learners=[{"name": "q-learning", "initial": [1, 9]}])
    _, [finding] = tuning.tune(study, candidates=8, runs=4, jobs=1)
    fresh = {number for numbers in met.pop(None) for number in numbers}
    del met[finding.winner["initial"]][-tuning.FRESH_RUNS :]
    assert len(fresh) == finding.runs == 20
    assert fresh.isdisjoint(number for sets in met.values() for numbers in sets for number in numbers)
    assert not finding.confirmed


def test_a_false_success_gains_nothing():
    log = bytearray(DECISION.pack(0, 0, 1.0, 32, True, 1, 0.1))
    costs = [tuning._cost(Trial(1, "success", truth, log=log), 150, False) for truth in (True, None, False)]
    assert costs == [1, 1, 150]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learners:\n- random\n- {name: sarsa, epsilon: [0, 2]}", "line 4: learners: sarsa: epsilon must be"),
        ("learners: [{name: sarsa, epsilom: [0, 1]}]", "did you mean 'epsilon'"),
        ("thresholds: {stuk_s: [1, 2]}\nlearners: [random]", "did you mean 'stuck_s'"),
    ],
)
def test_an_impossible_range_is_refused(khepera, write, text, message):
    with pytest.raises(SystemExit, match=message):
        khepera("tune", write(f"trials: 1\n{text}"))
