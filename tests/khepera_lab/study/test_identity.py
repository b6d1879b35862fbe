"""Any edit that could change a study's trials makes it another study."""

import sys
import unicodedata
from types import ModuleType

import pytest

from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.records import RecordsError
from khepera_lab.records.writer import recording
from khepera_lab.runs import run_study
from khepera_lab.study import Study

MINE = "import learning\nclass Mine(learning.Learner): pass\n"


def digest(file):
    return Experiment(Study(learners=[f"{file}:Mine"])).digest


@pytest.mark.parametrize(
    ("mine", "name", "text"),
    [
        ("", "mine.py", MINE + "class A:\n    @staticmethod\n    def _f(): return {}"),
        ("", "mine.py", MINE + "import collections\nD = collections.deque([{}])"),
        (
            "import helper",
            "helper.py",
            "from scipy.interpolate import interp1d\nF = interp1d([0, 1], [0, {}])",
        ),
        ("from kit.deep.end import *", "kit/deep/end.py", "K = {}"),
        ("def f():\n    from kit.deep import end", "kit/deep/end.py", "K = {}"),
        ("import importlib\ndef f(): importlib.import_module('helper')", "helper.py", "K = {}"),
        ("import importlib\nimportlib.import_module('hel' + 'per')", "helper.py", "K = {}"),
        ("import numpy, os\nT = numpy.loadtxt(os.path.dirname(__file__) + '/t.csv')", "t.csv", "{}"),
        ("import shared_by_lab", "path/shared_by_lab.py", "K = {}"),
        ("def f(): import of_lab.part", "site-packages/of_lab/part.py", "K = {}"),
    ],
)
def test_an_edit_anywhere_makes_another_study(write, tmp_path, monkeypatch, mine, name, text):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    for folder in "path", "site-packages":
        monkeypatch.syspath_prepend(tmp_path / folder)
    file, digests = write(MINE + mine, "mine.py"), []
    for value in 1, 2, 1:
        write(text.format(value), name)
        digests.append(digest(file))
    assert digests[0] == digests[2] != digests[1]


def test_comments_other_scripts_logs_and_the_place_of_files_do_not_count(write, tmp_path):
    logging = "open(__file__ + '.log', 'a').write('loaded')\n"
    before = digest(write(MINE + logging, "mine.py"))
    write("print('a plot')", "plot.py")
    assert digest(write(f'"""About it."""\n# and more\n\n{MINE}{logging}', "mine.py")) == before
    (tmp_path / "moved").mkdir()
    assert digest(write(MINE + logging, "moved/mine.py")) == before


def test_a_module_that_a_notebook_imported_before_an_edit_is_read_again(own_study, write, monkeypatch):
    monkeypatch.syspath_prepend(own_study.parent)
    monkeypatch.setitem(sys.modules, "neighbour", held := ModuleType("neighbour"))
    held.__file__, held.FAVOURITE = str(write("FAVOURITE = 2", "neighbour.py")), 1
    assert Experiment(Study.load(own_study)).learner("Stubborn", 0).act(0, (True,) * 5) == 2


def test_a_refusal_names_the_edited_file(own_study, write, tmp_path):
    with recording(tmp_path / "out", Experiment(Study.load(own_study))):
        write("FAVOURITE = 0", "neighbour.py")
    with (
        pytest.raises(RecordsError, match=r"changed: neighbour\.py"),
        recording(tmp_path / "out", Experiment(Study.load(own_study))),
    ):
        pass


def test_a_study_on_a_port_outlasts_a_release_but_not_another_setting(on_port, tmp_path, monkeypatch):
    with recording(tmp_path, on_port()) as recorder:
        records = recorder.records
    monkeypatch.setattr("khepera_lab.study.identity.BEHAVIOUR", 99)
    monkeypatch.setitem(on_port().task.learner_settings, "q-learning", {"initial": 77.0})
    later = on_port()
    assert (later.learner("q-learning", 0).initial, later.difference(records)) == (77, "")
    later.carry_on(records)
    assert later.learner("q-learning", 0).initial == records.learners["q-learning"].settings["initial"] != 77
    assert on_port(learners=[{"name": "q-learning", "initial": 3}]).difference(records)
    assert on_port(learners=[{"name": "sarsa", "label": "q-learning"}]).difference(records)
    assert on_port(arena={"balls": 2}).difference(records)


def test_a_task_file_keeps_the_tasks_tuned_settings(write):
    task = write("from macros import BALL_AND_STICK as task", "mine.py")
    ours, theirs = (Experiment(Study(task=each, learners=["sarsa"])) for each in (None, str(task)))
    assert ours.learners == theirs.learners
    assert theirs.learners["sarsa"].settings.items() >= ours.task.learner_settings["sarsa"].items()


def labelled(*labels):
    return Experiment(Study(learners=[{"name": "random", "label": label} for label in labels]))


def test_labels_that_read_alike_are_refused_before_anything_runs():
    apart = unicodedata.normalize("NFD", "élan")
    with pytest.raises(StudyError, match="'Q' and 'q' differ only in capitals"):
        labelled("Q", "q")
    with pytest.raises(StudyError, match="two are called 'élan'"):
        labelled("élan", apart)
    assert labelled(apart).digest == labelled("élan").digest
    assert labelled("élan").learner(apart, 0).family == "fixed"


def test_an_unknown_users_home_is_a_missing_file(write):
    with pytest.raises(StudyError, match=r"there is no Python file .*nouser.x\.py"):
        Experiment(Study.load(write("task: ~nouser/x.py")))


READS_LATE = """
import learning, pathlib
class Mine(learning.Learner):
    def act(self, state, mask):
        (log := pathlib.Path(__file__).with_name("log.txt")).open("a").close()
        log.write_text(log.read_text() + "called")
        return int(pathlib.Path(__file__).with_name("choice.txt").read_text())
"""


@pytest.mark.slow
@pytest.mark.parametrize("place", ["simulator", "workers", "port"])
def test_a_file_that_only_trials_read_counts_unless_they_write_it(write, tmp_path, session, place):
    settings = {"learners": [f"{write(READS_LATE, 'mine.py')}:Mine"], "trials": 1, "max_decisions": 1}

    def run(runs):
        if place == "port":
            return session(**settings, runs=runs)
        return run_study(
            Experiment(Study(**settings, runs=runs)), tmp_path / "out", jobs=1 + (place == "workers")
        )

    write("0", "choice.txt")
    run(2), run(3)
    write("1", "choice.txt")
    with pytest.raises(RecordsError, match=r"\(changed: choice\.txt\)"):
        run(3)
