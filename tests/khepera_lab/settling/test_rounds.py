from collections import Counter
from itertools import pairwise

from pytest import approx

from khepera_lab.settling.rounds import Plan, stood_before


def test_every_learner_has_one_turn_in_each_block_in_an_order_that_favours_none(on_port):
    order = list(Plan(on_port(trials=3001, block=2)).turns(1, "abc"))
    assert sorted(order) == [(label, trial) for label in "abc" for trial in range(1, 3002)]
    counts = Counter("".join(label for label, _ in order[i : i + 6]) for i in range(0, 9000, 6))
    assert set(counts) == {"aabbcc", "aaccbb", "bbaacc", "bbccaa", "ccaabb", "ccbbaa"}
    assert all(200 < count < 300 for count in counts.values())  # 250, give or take 14


def test_the_last_trials_of_learner_and_control_follow_the_same_mix_of_trials(on_port):
    experiment = on_port(trials=5000, learners=["handcrafted", "q-learning"])
    order = list(Plan(experiment).turns(1, list(experiment.learners)))
    assert sorted(order) == [(label, trial) for label in experiment.learners for trial in range(1, 5001)]
    follows = Counter((before, label) for (before, _), (label, trial) in pairwise(order) if trial > 4000)
    assert list(follows.values()) == approx([500] * 4, abs=50)


def test_settling_repeats_each_last_trial_equally_and_keeps_the_control_for_then(on_port):
    experiment = on_port(trials=100, learners=["handcrafted", "q-learning"])
    order = list(Plan(experiment, settling=True).turns(1, list(experiment.learners)))
    assert order[:80] == [("q-learning", trial) for trial in range(1, 81)]
    assert [trial for label, trial in order if label == "handcrafted"] == list(range(1, 101))
    stood = Counter(stood_before(trial, 100) for label, trial in order[80:] if label == "q-learning")
    assert stood == dict.fromkeys(range(81, 101), 5)
