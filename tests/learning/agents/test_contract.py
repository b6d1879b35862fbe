"""What every learner promises."""

import dataclasses

import numpy as np
import pytest

import learning
from learning.settings import settings_of

pytestmark = pytest.mark.slow

LEARNING = [name for name in learning.LEARNERS if name != "random"]
ONLY_FIRST, ONLY_LAST = (1, 0, 0, 0), (0, 0, 0, 1)


def watched(cls, log):
    """The same learner, driven from Python, with its decisions written to `log`."""

    class Watched(cls):
        def observe(self, transition):
            log.append(transition)
            super().observe(transition)

        def end_trial(self):
            log.append(None)
            super().end_trial()

    return Watched


@pytest.mark.parametrize("name", LEARNING)
def test_python_the_compiled_loop_and_a_replay_learn_the_same_and_heed_masks(random_model, problem, name):
    model, log, cls = random_model(3), [], learning.LEARNERS[name]
    fast, slow, replayed = (kind(problem(), 5) for kind in (cls, watched(cls, log), cls))
    totals = [learning.learn_on_model(each, model.mdp, 500, max_decisions=7) for each in (fast, slow)]
    for transition in log:
        replayed.observe(transition) if transition else replayed.end_trial()
    steps = [transition for transition in log if transition]
    assert totals[0] == totals[1]
    assert totals[0] == (log.count(None), sum(t.ended for t in steps), sum(t.cost for t in steps))
    assert all(model.allowed[t.state, t.action] for t in steps)
    np.testing.assert_array_equal(np.isfinite(fast.action_values())[:-1], model.allowed[:-1])
    np.testing.assert_array_equal(fast.action_values(), slow.action_values())
    np.testing.assert_array_equal(fast.action_values(), replayed.action_values())


@pytest.mark.parametrize("name", LEARNING)
@pytest.mark.parametrize(("ended", "duration", "value"), [(False, 1, 5), (False, 2, 3), (True, 1, 1)])
def test_a_time_out_bootstraps_by_its_duration_from_allowed_actions_and_an_ending_does_not(
    problem, show, name, ended, duration, value
):
    learner = learning.make(name, problem(discount=0.5))
    for _ in range(300):
        show(learner, 15, 3, 8.0, 2, ended=True, mask=ONLY_LAST)
        learner.end_trial()
        show(learner, 0, 0, 1.0, 15, ended, duration, mask=ONLY_FIRST, then=ONLY_LAST)
        learner.end_trial()
    assert learner.policy_values()[0, 0] == pytest.approx(value, abs=0.02)


@pytest.mark.parametrize("name", learning.LEARNERS)
def test_ties_break_evenly_by_the_seed_and_acting_changes_nothing(problem, name):
    learners = [learning.make(name, problem(), seed) for seed in range(60)]
    first, again = ([each.act(3, [True, False, True, True]) for each in learners] for _ in range(2))
    assert first == again
    assert np.bincount(first) == pytest.approx([20, 0, 20, 20], rel=0.6)


@pytest.mark.parametrize("name", learning.LEARNERS)
def test_settings_are_flat_and_each_refuses_nonsense_by_name(problem, name):
    cls = learning.LEARNERS[name]
    assert cls.family in ("model-based", "model-free", "fixed", "other")
    assert [field.name for field in dataclasses.fields(cls)] == ["problem", "seed", *settings_of(cls)]
    for setting in settings_of(cls):
        assert isinstance(getattr(cls, setting), int | float | str)
        for nonsense in ("nonsense", float("nan"), float("inf"), None):
            with pytest.raises(ValueError, match=setting):
                learning.make(name, problem(), **{setting: nonsense})


def test_only_a_class_that_declares_its_family_has_one():
    class Mine(learning.LEARNERS["q-learning"]):
        pass

    undeclared = [name for name, cls in learning.LEARNERS.items() if cls.family == "other"]
    assert (undeclared, Mine.family) == (["default"], "other")


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("q-lerning", {}, "no learner 'q-lerning'"),
        ("random", {"epsilon": 0.1}, "no setting 'epsilon'"),
        ("sarsa", {"epsilon": 1.5}, "epsilon must be a number from 0 to 1"),
        ("sarsa", {"epsilon": True}, "epsilon must be a number"),
        ("sarsa", {"step_size": 0}, "step_size must be a number above 0"),
        ("sarsa", {"temperature": 3}, "temperature needs exploration boltzmann"),
        ("sarsa", {"seed": -1}, "seed must be"),
        ("r-max", {"known": 2.5}, "known must be a whole number"),
        ("adp", {"risk": 1, "caution": 1}, "only one of"),
        ("sensitive-q", {"exploration": "boltzmann"}, "sensitive needs"),
        ("aggregated-q", {"ignore": "e"}, "no feature 'e'; the problem has a, b, c, d"),
    ],
)
def test_bad_settings_are_named(problem, name, settings, message):
    with pytest.raises(ValueError, match=message):
        learning.make(name, problem(), **settings)


@pytest.mark.parametrize(
    ("name", "criterion"),
    [
        ("q-learning", {"over_outcomes": learning.summaries.WORST_CASE}),
        ("sarsa", {"over_actions": learning.summaries.minimax(2)}),
    ],
)
def test_a_criterion_that_a_learner_would_ignore_is_refused(problem, name, criterion):
    with pytest.raises(ValueError, match="cannot learn under"):
        learning.make(name, problem(**criterion))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": -1}, "from 0 to 15"),
        ({"next_state": 16}, "from 0 to 15"),
        ({"action": 1}, "action 1 is not allowed in state 2"),
        ({"action": -4}, "not allowed"),
        ({"cost": float("nan")}, "cost must be"),
        ({"duration": -1}, "duration must be"),
        ({"mask": (1, 1)}, "needs 4 entries"),
        ({"next_mask": np.zeros(4, np.int8)}, "not all false"),
    ],
)
def test_a_bad_transition_is_refused_and_leaves_no_trace(problem, change, message):
    learner = learning.make("q-learning", problem())
    before = learner.memory.tobytes()
    with pytest.raises(ValueError, match=message):
        learner.observe(learning.Transition(2, ONLY_FIRST, 0, 1.0, 3, ONLY_FIRST, False)._replace(**change))
    assert learner.memory.tobytes() == before


@pytest.mark.parametrize(
    "kind", [tuple, list, *(np.dtype(name) for name in ("bool", "int8", "int64", "float"))]
)
def test_a_mask_may_be_any_sequence(problem, kind):
    mask = np.array([0, 0, 1, 0], kind) if isinstance(kind, np.dtype) else kind(np.arange(4) == 2)
    assert learning.make("q-learning", problem()).act(np.int32(1), mask) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 2, 0.5), "states must be"),
        ((2, 2, 1.5), "discount must"),
        ((2, 2, 0.5, [[0], [0.5]]), "features must"),
        ((10**6, 10**6, 0.5), "too large"),
    ],
)
def test_a_bad_problem_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        learning.make("q-learning", learning.Problem(*arguments))
