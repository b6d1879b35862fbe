import re

import numpy as np
import pytest

from khepera_jit import compiled
from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.study import Study
from khepera_lab.trial_loop import replay_decisions


def experiment(**settings):
    return Experiment(Study(**{"trials": 5, "learners": ["q-learning"]} | settings))


def test_a_sweep_gives_a_learner_for_each_combination():
    swept = experiment(learners=[{"name": "sarsa", "epsilon": [0.1, 0.2], "initial": [0, 5]}])
    assert list(swept.learners) == [f"sarsa epsilon={e} initial={i}" for e in (0.1, 0.2) for i in (0, 5)]
    learner = swept.learner("sarsa epsilon=0.2 initial=5", seed=1)
    assert (learner.epsilon, learner.initial) == (0.2, 5.0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learners": ["qlearning"]}, "no 'qlearning'; did you mean 'q-learning'?"),
        ({"learners": [{"name": "sarsa", "epsilom": 0.1}]}, "no setting 'epsilom'; did you mean 'epsilon'?"),
        ({"learners": [{"name": "sarsa", "epsilon": [0.1, 2]}]}, "sarsa epsilon=2: epsilon must be"),
        ({"learners": [{"name": "handcrafted", "epsilon": 0.1}]}, "handcrafted has no setting 'epsilon'"),
        ({"learners": ["adp", "adp"]}, "two are called 'adp'"),
        ({"thresholds": {"nonsense": 1}}, "thresholds: "),
        ({"task": "absent.py"}, "there is no Python file absent.py"),
        ({"reset": "operator"}, "reset: operator needs --port"),
    ],
)
def test_a_study_that_cannot_run_is_refused_before_it_starts(settings, message):
    with pytest.raises(StudyError, match=re.escape(message)):
        experiment(**settings)


def test_a_run_depends_on_its_seed_learner_and_number_alone():
    alone = experiment().run("q-learning", 2).trials
    assert experiment(learners=["random", "q-learning"], runs=3).run("q-learning", 2).trials == alone
    assert experiment().run("q-learning", 1).trials != alone
    assert experiment(seed=2).run("q-learning", 2).trials != alone
    assert len(set(experiment().seeds("q-learning", 2))) == 3


@pytest.mark.parametrize(
    "settings", [{}, {"reset": "carry-on"}, pytest.param({"robot": {"vary": True}}, marks=pytest.mark.slow)]
)
def test_a_run_owes_nothing_to_the_one_before_it(settings):
    used = experiment(**settings)
    used.run("q-learning", 1)
    assert used.run("q-learning", 2).trials == experiment(**settings).run("q-learning", 2).trials


def test_compiling_does_not_change_a_study():
    before = experiment(learners=["default"])
    compiled(lambda x: x + 1).dispatcher(1)
    assert experiment(learners=["default"]).digest == before.digest


def test_a_trial_is_a_chain_of_decisions_that_ends_at_the_goal_or_the_limit():
    trials = experiment(learners=["random"], trials=30, max_decisions=25).run("random").trials
    assert {trial.outcome for trial in trials} == {"success", "timeout"}
    for trial in trials:
        steps = trial.steps
        assert (steps["state"][1:] == steps["next_state"][:-1]).all()
        assert steps["ended"].tolist() == [False] * (trial.decisions - 1) + [trial.outcome == "success"]
        assert trial.decisions == 25 or trial.outcome == "success"
        assert (trial.ticks, trial.seconds) == (steps["ticks"].sum(), pytest.approx(steps["seconds"].sum()))


@pytest.mark.parametrize("cost", ["decisions", "seconds"])
def test_the_decisions_alone_rebuild_a_learner_exactly(cost):
    made = experiment(cost=cost)
    run = made.run("q-learning")
    rebuilt = made.learner("q-learning", run.seeds.learner)
    replay_decisions(run.trials, rebuilt, made.masks)
    assert np.array_equal(rebuilt.action_values(), run.action_values)
    steps = run.trials[0].steps
    assert np.allclose(steps["cost"], 1 if cost == "decisions" else steps["seconds"])


def test_spelling_out_a_default_or_adding_runs_leaves_it_the_same_study():
    decay = experiment().learners["q-learning"].settings["step_decay"]
    same = experiment(runs=50, reset="scatter", learners=[{"name": "q-learning", "step_decay": decay}])
    assert same.digest == experiment().digest
    assert Experiment(Study(trials=5, learners=["q-learning"]), simulated=False).digest != same.digest


def test_editing_a_helper_of_the_users_learner_changes_the_study_and_a_comment_does_not(own_study, write):
    before = Experiment(Study.load(own_study))
    write("FAVOURITE = 1  # grasp", "neighbour.py")
    assert Experiment(Study.load(own_study)).digest == before.digest
    write("FAVOURITE = 0  # roams", "neighbour.py")
    after = Experiment(Study.load(own_study))
    assert after.digest != before.digest
    assert not after.run("Stubborn").trials[0].steps["action"].any()


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("x = 1\ny = 1 / 0", "sim.py", "sim.py, line 2: ZeroDivisionError"),
        ("def f(:", "neighbour.py", "neighbour.py, line 1: "),
        ("tasks = 1", "sim.py", "does not define 'task'; did you mean 'tasks'?"),
        ("task = 1", "sim.py", "should be a macros.Task, not int"),
        ("Stubborn = 1", "analysis.py", "should be a subclass of learning.Learner"),
        ("FAVOURITE = 99", "neighbour.py", "analysis.py, line 13: IndexError"),
    ],
)
def test_a_fault_in_the_users_code_is_named_with_its_line(own_study, write, text, name, message):
    write(text, name)
    with pytest.raises(StudyError, match=re.escape(message)):
        Experiment(Study.load(own_study)).run("Stubborn")


LATE = """
import learning

def favourite():
    {}

class Late(learning.Learner):
    def act(self, state, mask):
        return favourite()
"""


@pytest.mark.parametrize(
    ("body", "helper"),
    [
        ("import late; return late.K", "late.py"),
        ("from late import K; return K", "late.py"),
        ("import late; return getattr(late, 'K')", "late.py"),
        ("import kit.late; return kit.late.K", "kit/late.py"),
        ("from kit import relay; return relay.k()", "kit/late.py"),
    ],
)
def test_a_module_that_is_imported_in_a_function_is_part_of_the_study(write, tmp_path, body, helper):
    (tmp_path / "kit").mkdir()
    write("def k():\n    from .late import K\n    return K", "kit/relay.py")
    mine = write(LATE.format(body), "mine.py")
    made = []
    for text, favourite in ("K = 0", 0), ("K = 0  # search", 0), ("K = 1", 1):
        write(text, helper)
        made.append(experiment(learners=[f"{mine}:Late"]))
        with made[-1].code.blamed():
            assert made[-1].learner("Late", 0).act(0, ()) == favourite
    assert made[0].digest == made[1].digest != made[2].digest
    assert tmp_path / helper in made[0].files  # so a cluster is sent it


def test_an_import_in_a_function_fails_only_where_it_runs(write):
    write("1 / 0", "broken.py")
    mine = write(LATE.format("import broken, absent"), "mine.py")
    made = experiment(learners=[f"{mine}:Late"])
    with pytest.raises(StudyError, match=r"broken\.py, line 1: ZeroDivisionError"):
        made.run("Late")
