"""A session's ticks, and what shows itself in a notebook."""

import io
import math

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from IPython.core.formatters import DisplayFormatter
from PIL import Image

from analysis import analyze
from khepera_lab.records import RecordsError
from khepera_lab.replay import animation, trace
from khepera_lab.session import run_session
from khepera_lab.session.operators import Operator
from khepera_lab.study.setups import tabulate
from khepera_lab.view.films import Film
from khepera_lab.view.frames import Frame
from macros import tasks
from sim.emulator import VirtualLink


class Witness(Operator):
    """Notes each tick of the trials, with where the robot truly was."""

    def __init__(self, bench):
        super().__init__()
        self.bench, self.frames, self.truths = bench, [], []

    def watch(self, status):
        self.status = status

    def key(self):
        if self.status.frame.decision:
            self.frames.append(self.status.frame)
            self.truths.append(self.bench.truth())
        return ""


@pytest.mark.slow
@pytest.mark.parametrize("task", ["ball-and-stick", "avoid"])
def test_a_session_keeps_every_tick_in_under_20_mb_an_hour(session, khepera_sim, task):
    witness = Witness(khepera_sim)
    records = session(witness, task=task, learners=["handcrafted"], trials=1, max_decisions=12)
    film = trace(records.folder, "handcrafted", 1, 1)
    assert film == witness.frames and len(film) >= records.history("handcrafted", 1)[0].ticks
    ((size,),) = records.query("SELECT sum(length(frames)) FROM ticks")
    assert size / film[-1].seconds * 3600 < 20e6
    first, last = ((truth.x_mm, truth.y_mm) for truth in (witness.truths[0], witness.truths[50]))
    assert math.hypot(*film[50].odometry[:2]) == pytest.approx(math.dist(first, last), abs=5)
    assert Image.open(io.BytesIO(animation.animate(film, 1000))).is_animated


@pytest.mark.slow
def test_a_session_may_keep_no_ticks(on_port, khepera_sim, tmp_path):
    link, experiment = VirtualLink(khepera_sim.emulator, khepera_sim.clock), on_port(task="avoid", trials=1)
    run_session(experiment, tmp_path, link, clock=khepera_sim.clock, ticks=False)
    with pytest.raises(RecordsError, match="without its ticks"):
        trace(tmp_path, "q-learning", 1, 1)


@pytest.mark.parametrize("name", tasks.NAMES)
def test_each_feature_is_shown_with_its_value(name):
    task = tasks.named(name)
    film = Film("", tabulate(task))
    for state in range(task.states):
        lamps = film.lamps(Frame(0, 1, "", state, film.task.holding(state)))
        assert tuple(words for words, lit in lamps if lit) == task.holding(state)


def shown(thing):
    return DisplayFormatter().format(thing)[0]


@pytest.mark.slow
def test_a_bench_a_trial_and_an_analysis_show_themselves(khepera_sim):
    assert "image/png" in shown(khepera_sim)
    label = "'></iframe></script><b>"
    film = Film(label, tabulate(tasks.named("avoid")), frames=[Frame(0, 1, "", 0)])
    (frame,) = BeautifulSoup(shown(film)["text/html"], "html.parser").children
    assert not BeautifulSoup(frame["srcdoc"], "html.parser").b
    rows = [(name, run, 1, run + 9 * len(name)) for name in ("a", label) for run in range(1, 6)]
    analysis = analyze(pd.DataFrame(rows, columns=["learner", "run", "trial", "decisions"]))
    page = BeautifulSoup(shown(analysis)["text/html"], "html.parser")
    assert label in page.p.parent.text and page.table and page.img and not page.b
