"""Fixed, frozen and saved policies."""

import dataclasses
import tracemalloc

import numpy as np
import pytest

import learning

ALL = (1, 1, 1, 1)
HEADER = "format: 1\nstates: 16\nfeatures: [a, b, c, d]\nactions: [left, down, right, no]\npolicy:\n"


def test_a_fixed_policy_learns_nothing_and_takes_another_action_only_if_its_own_is_masked(problem, show):
    policy, others = learning.FixedPolicy(problem(), [2] * 16), set()
    for _ in range(30):
        show(policy, 0, 2, 1000.0, 1)
        assert policy.act(0, ALL) == 2
        others.add(policy.act(0, (1, 1, 0, 0)))
    assert others == {0, 1}


@pytest.mark.parametrize(("actions", "message"), [([0], "has 1 states"), ([4] * 16, "no action 4")])
def test_a_fixed_policy_must_fit_its_problem(problem, actions, message):
    with pytest.raises(ValueError, match=message):
        learning.FixedPolicy(problem(), actions)


@pytest.mark.slow
def test_freezing_drops_the_optimism_that_would_loop_for_ever(problem, show):
    learner = learning.make("adp", problem(discount=0.99), imagined=0.3, epsilon=0)
    show(learner, 0, 0, 1.0, 0, mask=(1, 1, 0, 0))
    show(learner, 0, 1, 20.0, 1, ended=True, mask=(1, 1, 0, 0))
    before = learner.action_values()
    assert learner.act(0, (1, 1, 0, 0)) == 0
    assert learning.freeze(learner).act(0, ALL) == 1
    np.testing.assert_array_equal(learner.action_values(), before)


def test_a_saved_policy_reads_as_text_and_loads_exactly(problem, show, tmp_path):
    learner, path = learning.make("q-learning", problem()), tmp_path / "policy.yaml"
    for state, action, cost in (5, 0, 1 / 3), (5, 3, -2.0), (0, 1, 1e-20):
        show(learner, state, action, cost, 1, ended=True)
    learning.save_policy(learner, path)
    assert "  5: {'no': -2.0, left: 0.3333333333333333}  # a, c\n" in path.read_text()
    policy = learning.load_policy(path, problem())
    np.testing.assert_array_equal(policy.action_values(), learner.policy_values())
    assert [policy.act(5, mask) for mask in (ALL, (1, 1, 1, 0), (0, 0, 1, 0))] == [3, 0, 2]


def test_a_problem_with_no_names_saves_numbers(tmp_path):
    problem = learning.Problem(16, 4, 0.5)
    learning.save_policy(learning.FixedPolicy(problem, [3, None] * 8), tmp_path / "p")
    assert learning.load_policy(tmp_path / "p", problem).act(2, ALL) == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_may_be_typed_by_hand(problem, tmp_path, encoding):
    (tmp_path / "p").write_text(HEADER + "  1: no\n  2: {left: 2, down: 1e-3}\n", encoding, newline="\r\n")
    policy = learning.load_policy(tmp_path / "p", problem())
    assert [policy.act(state, ALL) for state in (1, 2)] == [3, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a policy file"),
        ("[" * 5000, "p: "),
        (HEADER.replace("format: 1", "format: 2"), "format 1 only"),
        (HEADER + "  16: left", "no state '16'"),
        (HEADER + "  1: up", "state 1: there is no action 'up'"),
        (HEADER + "  1: {left: .nan}", "state 1, action left: the cost must be"),
        (HEADER + "  1: [left]", "not a list"),
        (HEADER + "  1: left\n  1: down", "line 7: 1 is given twice"),
        (HEADER + "  1: left\n2: down", "unknown key '2'"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_by_place(problem, tmp_path, text, message):
    (tmp_path / "p").write_text(text)
    with pytest.raises(ValueError, match=message):
        learning.load_policy(tmp_path / "p", problem())


@pytest.mark.parametrize("names", ["feature_names", "action_names"])
def test_a_policy_for_another_task_is_refused(problem, tmp_path, names):
    learning.save_policy(learning.FixedPolicy(problem(), [0] * 16), tmp_path / "p")
    other = dataclasses.replace(problem(), **{names: ("x", *getattr(problem(), names)[1:])})
    with pytest.raises(ValueError, match="for another problem"):
        learning.load_policy(tmp_path / "p", other)


def sided(values):
    """Its features are side, b and a, and it has an action more than the file."""
    features = [(side, b, a) for a in (0, 1) for b in (0, 1) for side in range(len(values))]
    names = {"feature_names": ("side", "b", "a"), "action_names": ("new", "down", "left")}
    return learning.Problem(len(features), 3, 0.5, features, feature_values={"side": values}, **names)


def test_a_policy_is_matched_by_name_to_a_task_that_has_gained_features_and_actions(tmp_path):
    text = "format: 1\nstates: 4\nfeatures: [a, b]\nactions: [left, down]\npolicy: {1: left, 2: {down: 7}}"
    (tmp_path / "p").write_text(text)
    none, b, a = [np.inf] * 3, [np.inf, 7, np.inf], [np.inf, np.inf, 0]
    loaded = learning.load_prior(tmp_path / "p", sided(("left", "none", "right")))
    assert loaded.tolist() == [none] * 3 + [b] * 3 + [a] * 3 + [none] * 3


def test_the_values_of_a_feature_are_saved_and_matched_by_name(tmp_path):
    learning.save_policy(learning.FixedPolicy(sided(("left", "right")), [1, 2] * 4), tmp_path / "p")
    assert "  3: {left: 0.0}  # side right, b\n" in (tmp_path / "p").read_text()
    loaded = learning.load_prior(tmp_path / "p", sided(("right", "none", "left")))
    assert loaded.tolist() == [[np.inf, np.inf, 0], [np.inf] * 3, [np.inf, 0, np.inf]] * 4


def test_reading_a_policy_takes_memory_in_proportion_to_the_file(tmp_path):
    lines = "".join(f"  {state}: {{0: 1, 1: 2}}\n" for state in range(3000))
    (tmp_path / "p").write_text(f"format: 1\nstates: 3000\nactions: [0, 1]\npolicy:\n{lines}")
    tracemalloc.start()
    learning.load_prior(tmp_path / "p", learning.Problem(3000, 2, 0.5))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 40 * len(lines)


@pytest.mark.parametrize("settings", [{}, pytest.param({"caution": 0.5}, marks=pytest.mark.slow)])
def test_a_frozen_value_is_right_at_a_discount_near_1(problem, show, settings):
    learner = learning.make("adp", problem(discount=0.9999), **settings)
    show(learner, 0, 0, 1.0, 1, mask=(1, 0, 0, 0))
    show(learner, 1, 0, 1.0, 0, mask=(1, 0, 0, 0))
    assert learner.policy_values()[:2, 0] == pytest.approx(10_000, rel=2e-4)
