"""Sessions of tasks that have a reward of their own."""

import math

import pytest
from rich.console import Console

from khepera_lab import envs
from khepera_lab.records import Records
from khepera_lab.session.operators import FAILED, Operator, OperatorNeeded
from khepera_lab.terminal import live
from khepera_lab.view.session import SessionPanel
from macros import tasks
from sim.arena import Arena


class Watcher(Operator):
    """Nobody is there, so a call for a hand would raise."""

    def watch(self, status):
        self.status = status


def bare(name):
    return pytest.mark.khepera_sim(arena=envs.arena_of(tasks.named(name)), gripper=False, camera=False)


@bare("avoid")
def test_periods_call_no_operator_and_the_view_follows_the_tasks_measure(session, khepera_sim):
    operator, console = Watcher(), Console(width=100)
    trials = session(operator, task="avoid", trials=4, call_after=2, learners=["handcrafted"]).trials()
    assert set(trials.outcome) == {"period"} and len(trials) == 4
    assert operator.status.curves["handcrafted"] == pytest.approx(list(trials.reward))
    with console.capture() as screen:
        console.print(live.render(operator.status))
    assert f"fitness lately {trials.reward.mean():.4g}" in screen.get()
    khepera_sim.wait(1)
    assert abs(khepera_sim.truth().left_mm_s) < 1


@pytest.mark.khepera_sim(arena=Arena(balls=0, stick=None), gripper=False, camera=False)
def test_a_period_that_can_fail_is_corrected_by_key_or_on_the_page(session, on_port, write, khepera_sim):
    class Witness(Watcher):
        keys = iter([FAILED])

        def key(self):
            return next(self.keys, "") if self.status.done else ""

    source = (
        "from dataclasses import replace\nfrom macros import tasks\n"
        "task = replace(tasks.named('avoid'), failure=lambda state: state.gap_mm < 25)"
    )
    settings = {"task": str(write(source, "fragile.py")), "max_decisions": 2, "learners": ["handcrafted"]}
    khepera_sim.place_robot(250, 250)
    records = session(witness := Witness(), **settings)
    assert list(records.trials().outcome) == ["failure", "success", "success"]
    panel = SessionPanel(on_port(**settings), records.folder)
    panel.operator.watch(witness.status)
    assert panel.do_history()["outcomes"] == ["success", "failure", "aborted"]
    panel.do_correct("handcrafted", 1, 3, "failure", -1.0)
    assert list(records.trials().outcome) == ["failure", "success", "failure"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=bare(name)) for name in ("follow-wall", "t-maze", "reach-light")]
)
def test_a_bare_robot_does_its_task_again_and_again_with_nobody_there(session, name):
    trials = session(Watcher(), task=name, call_after=1, learners=["handcrafted"], max_decisions=100).trials()
    assert len(trials) == 3 and set(trials.outcome) <= {"success", "period"}
    assert trials.reward.min() > {"follow-wall": 800, "t-maze": 0, "reach-light": -12}[name]


@pytest.mark.slow
@bare("t-maze")
def test_an_unattended_robot_fails_in_the_wrong_arm_and_goes_back_for_another_try(session, write):
    source = (
        "from dataclasses import replace\nfrom macros import tasks\n"
        "wrong = lambda state: 'turn_right' if state.blocked else 'forward'\n"
        "task = replace(tasks.named('t-maze'), handcrafted=wrong)"
    )
    options = {"call_after": 1, "max_decisions": 12, "learners": ["handcrafted"]}
    trials = session(Watcher(), task=str(write(source, "wrong.py")), **options).trials()
    assert list(trials.outcome) == ["failure"] * 3
    assert list(trials.reward) == list(-10 - (trials.decisions - 1))


@bare("t-maze")
def test_no_trial_begins_where_the_robot_already_senses_an_ending(session, write, tmp_path):
    source = (
        "from dataclasses import replace\nfrom macros import tasks\n"
        "task = replace(tasks.named('t-maze'), tidy=None, failure='blocked')"
    )
    said = []
    with pytest.raises(OperatorNeeded):
        session(Watcher(said.append), task=str(write(source, "untidy.py")), learners=["handcrafted"])
    assert list(Records.read(tmp_path / "out").trials().outcome) == ["failure"]
    assert "senses failure before the trial has begun" in said[-1]


@bare("t-maze")
def test_saying_that_a_failure_really_failed_does_not_make_it_a_time_out(session, write, tmp_path):
    class Witness(Watcher):
        def key(self):
            return FAILED if self.status.done else ""

    source = (
        "from dataclasses import replace\nfrom macros import tasks\n"
        "task = replace(tasks.named('t-maze'), tidy=None, failure='blocked')"
    )
    with pytest.raises(OperatorNeeded):
        session(Witness(), task=str(write(source, "untidy.py")), learners=["handcrafted"], call_after=1)
    records = Records.read(tmp_path / "out")
    assert records.query("SELECT DISTINCT outcome FROM corrections") == [("failure",)]


@pytest.mark.slow
@pytest.mark.khepera_sim(arena=envs.arena_of(tasks.named("clear-arena")))
def test_an_unattended_robot_carries_the_balls_off_and_brings_them_home(session, khepera_sim):
    khepera_sim.place_robot(350, 350)
    khepera_sim.place_ball(0, 220, 160)
    khepera_sim.place_ball(1, 160, 220)
    options = {"trials": 1, "max_decisions": 300, "learners": ["handcrafted"]}
    (trial,) = session(Watcher(), task="clear-arena", **options).trials().itertuples()
    assert (trial.outcome, trial.reward) == ("success", 2 * 50 - trial.decisions)
    assert all(math.dist(ball, (150, 150)) < 180 for ball in khepera_sim.truth().balls)
