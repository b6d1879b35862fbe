import dataclasses
import os
import shutil
import subprocess
import sys

import pytest

from khepera.calibration import Calibration
from khepera.tick import DONE
from khepera_lab import envs
from khepera_lab.envs.backends import EmulatedBackend
from khepera_lab.experiment import Experiment
from khepera_lab.records import Records
from khepera_lab.records.contents import Trial
from khepera_lab.replay import trace
from khepera_lab.study import Study
from khepera_lab.trial_loop import play
from macros import BALL_AND_STICK, Macro, TaskEnv
from sim.body import Body
from sim.emulator import Emulator
from sim.world import World

pytestmark = pytest.mark.slow


def light(examples, **options):
    return Experiment(Study.load(examples / "light.yaml", **options))


def from_lamp_mm(truth):
    return abs(complex(truth.x_mm - 450, truth.y_mm - 450))


def test_the_light_task_is_learnt(examples):
    experiment = light(examples)

    def late(learner):
        trials = [trial for run in range(1, 6) for trial in experiment.run(learner, run).trials[-10:]]
        return sum(trial.decisions for trial in trials) / len(trials)

    assert late("default") < late("random") / 3 and late("handcrafted") < late("random") / 3


@pytest.mark.parametrize("reset", ["scatter", "carry-on"])
def test_a_bare_robot_on_the_line_gives_the_compiled_loops_records(examples, reset):
    experiment = light(examples, trials=4, reset=reset)
    seeds = experiment.seeds("q-learning", 1)
    assert experiment.simulator(seeds).backend.is_compiled
    body = dataclasses.replace(Body.nominal(), turrets=False)
    bare = Emulator(World(experiment.study.make_arena(), body), gripper=False, camera=False)
    env = TaskEnv(EmulatedBackend(experiment.task, Calibration.nominal(), bare), reset)
    learner = experiment.learner("q-learning", seeds.learner)
    for expected in experiment.run("q-learning").trials:
        trial = Trial(expected.number)
        state = experiment.start(env, "q-learning", seeds, trial.number)
        play(trial, state, env.step, learner, experiment.masks)
        assert trial == expected


def test_an_unattended_robot_leaves_the_lamp_between_trials(examples):
    experiment = light(examples, reset="carry-on")
    env = experiment.simulator(experiment.seeds("random", 1))
    for trial in range(100):
        state, over = env.reset(seed=None if trial else 0)[0], False
        assert trial == 0 or from_lamp_mm(env.world.truth()) > 200
        while not over:
            state, _, ended, timed_out, _ = env.step(experiment.task.handcrafted_action(state))
            over = ended or timed_out


def test_it_is_reported_and_replayed_with_no_word_of_a_stick(command, examples, tmp_path):
    study = examples / "light.yaml"
    options = "--learner", "handcrafted", "--learner", "random", "--runs", 2, "--trials", 5, "--jobs", 1
    assert command("run", study, "--out", "out", *options)[0] == 0
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "light_ahead" in page and "turn_left" in page and "stick_hit" not in page
    assert Records.read("out").trials().true_success.isna().all()
    last = trace("out", "handcrafted", 1, 5)[-1]
    assert "at_light" in last.features and from_lamp_mm(last.truth) < 160


def test_one_macro_or_threshold_can_be_replaced():
    def search(senses, memory):
        return DONE

    def first_search_s(task):
        env = envs.emulated(task)
        env.reset(seed=0)
        return env.step(task.action("search"))[4]["seconds"]

    usual_s = first_search_s(BALL_AND_STICK)
    assert first_search_s(BALL_AND_STICK.replacing(search)) < 0.1 < usual_s
    assert first_search_s(BALL_AND_STICK.tuned(object_near_mm=25)) != usual_s


def test_an_aim_at_an_unknown_feature_is_refused():
    macros = [Macro(lambda senses, memory: DONE, aim="not stuk")]
    with pytest.raises(ValueError, match="did you mean 'stuck'"):
        dataclasses.replace(BALL_AND_STICK, macros=macros)


USERS_TEST = """
import sim

def test_both(khepera_sim):
    import sim as again
    assert len(khepera_sim.connect().proximity()) == 8 and sim.THEIRS and again is sim
"""


@pytest.fixture
def python_among_namesakes(tmp_path):
    for name in "sim", "analysis", "learning", "macros":
        (tmp_path / f"{name}.py").write_text("THEIRS = True\n")

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run


def test_the_command_works_among_files_with_our_packages_names(python_among_namesakes, examples, tmp_path):
    shutil.copy(examples / "light.py", tmp_path / "macros.py")
    (tmp_path / "s.yaml").write_text((examples / "light.yaml").read_text().replace("light.py", "macros.py"))
    options = ["run", "s.yaml", "--learner", "random", "--runs", "2", "--trials", "3", "--jobs", "2"]
    done = python_among_namesakes("-c", "from khepera_lab.cli import main; main()", *options)
    assert done.returncode == 0 and "report.html" in done.stdout, done.stderr


def test_the_fixture_works_beside_the_users_own_sim(python_among_namesakes, tmp_path):
    (tmp_path / "test_theirs.py").write_text(USERS_TEST)
    done = python_among_namesakes("-m", "pytest", "-q", "-p", "no:hypothesispytest")
    assert "1 passed" in done.stdout, done.stdout


def test_importing_a_namesake_from_a_task_is_explained(command, tmp_path):
    (tmp_path / "sim.py").write_text("SPEED = 3\n")
    (tmp_path / "mine.py").write_text("from sim import SPEED\n")
    status, said = command("vet", "mine.py")
    assert status == 1 and "mine.py, line 1" in said and "to import your sim.py, rename it" in said
