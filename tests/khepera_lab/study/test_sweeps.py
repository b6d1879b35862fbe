import json
import pickle
import re

import pytest

from khepera_lab.experiment import Experiment
from khepera_lab.runs import run_study
from khepera_lab.study import Study

SMALL = "runs: 1\ntrials: 2\nmax_decisions: 8\nlearners: [q-learning]\n"
WALL = {"x1_mm": 400, "y1_mm": 300, "x2_mm": 400, "y2_mm": 400}


@pytest.mark.parametrize(
    ("form", "levels"),
    [
        ("arena: {{balls: {}}}", [1, 5]),
        ("arena: {{walls: {}}}", [[], [WALL]]),
        ("arena: {{stick: {{x_mm: {}}}}}", [120, 250]),
        ("arena: {}", [{"balls": 9}, {"width_mm": 700}]),
        ("robot: {{baud: {}}}", [9600, 38400]),
        pytest.param("robot: {{vary: {}}}", [False, True], marks=pytest.mark.slow),
        ("discount: {}", [0.5, 0.99]),
        ("cost: {}", ["decisions", "seconds"]),
        ("thresholds: {{object_near_mm: {}}}", [25, 42]),
    ],
)
def test_a_condition_gives_the_runs_of_a_study_that_sets_it(write, form, levels):
    def experiment(value):
        study = Study.load(write(SMALL.replace("q-learning", "handcrafted") + form.format(json.dumps(value))))
        return Experiment(study)

    swept = pickle.loads(pickle.dumps(experiment(levels)))  # as a worker gets it
    for label, level in zip(swept.learners, levels, strict=True):
        alone = experiment(level)
        assert swept.run(label).trials == alone.run("handcrafted").trials
        assert swept.learner(label, 0).problem.discount == alone.problem.discount
    assert len({repr(each.study.model_dump()) for each in swept.setups.values()}) == 2


@pytest.mark.slow
def test_each_factor_is_a_column_of_the_records(write, tmp_path):
    text = "runs: 1\ntrials: 1\nmax_decisions: [2, 3]\nrobot: {baud: [9600]}\n"
    study = Study.load(write(text + "learners: [random, {name: sarsa, initial: [0, 5]}]"))
    records = run_study(Experiment(study), tmp_path / "out", jobs=1)
    table = records.trials()
    assert table["decisions"].tolist() == table["setting.max_decisions"].tolist() == [2, 2, 2, 3, 3, 3]
    assert table.iloc[-1][
        ["learner", "agent", "condition", "setting.initial", "setting.robot.baud"]
    ].tolist() == [
        "sarsa initial=5 max_decisions=3 robot.baud=9600",
        "sarsa initial=5",
        "max_decisions=3 robot.baud=9600",
        5,
        9600,
    ]
    assert records.study_of(table["learner"].iloc[-1]).max_decisions == 3
    assert Experiment.of(records).digest == Experiment(study).digest


def test_files_are_swept_by_name_from_the_study_files_folder(write):
    for name in "a.py", "b.py":
        write("from macros import BALL_AND_STICK as task", name)
    assert list(Experiment(Study.load(write(SMALL + "task: [a.py, b.py]"))).setups) == [
        "task=a.py",
        "task=b.py",
    ]


def test_an_option_takes_the_place_of_a_sweep(write):
    study = Study.load(write("robot: {baud: [9600, 38400]}"), baud=19200)
    assert (study.robot.baud, study.sweep) == (19200, {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("robot:\n  baud: [9600, 7]", "line 6: robot.baud: should be one of"),
        ("arena:\n  ball: [1, 2]", "line 6: arena.ball: unknown key; did you mean 'balls'?"),
        ("arena: {balls: [3, 0]}", "line 5: arena: the task 'ball and stick' needs an arena with balls"),
        ("thresholds: {stuck_s: [1, 0]}", "line 5: thresholds: stuck_s is 0"),
        ("discount: []", "line 5: discount: a sweep needs at least one value"),
        ("discount: [0.9, 0.9]", "has the same value twice"),
        ("seed: [1, 2]", "seed: should be a whole number"),
        ("sweep: {seed: [1, 2]}", "seed cannot be swept"),
        ("task: [ball-and-stick, avoid]", "swept tasks may differ in their code, but not"),
        (f"arena: {{balls: {[*range(1, 30)]}, width_mm: {[*range(500, 600)]}}}", "is 2,900, over the limit"),
    ],
)
def test_a_bad_level_is_refused_before_anything_runs(write, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        Experiment(Study.load(write(SMALL + text)))


def test_a_robot_cannot_change_its_arena(write):
    with pytest.raises(ValueError, match="line 5: arena: on a port, only"):
        Experiment(Study.load(write(SMALL + "arena: {balls: [1, 2]}")), simulated=False)
