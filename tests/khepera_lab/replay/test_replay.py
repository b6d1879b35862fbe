import io
import itertools
import math
import shutil
import sqlite3
from contextlib import closing

import pytest
from PIL import Image
from typer.testing import CliRunner

from khepera_lab.cli import app
from khepera_lab.experiment import Experiment
from khepera_lab.replay import animation, trace
from khepera_lab.runs import run_study
from khepera_lab.study import Study
from khepera_lab.view.frames import UNWINDING


@pytest.fixture(scope="module", params=["scatter", "carry-on"])
def records(request, tmp_path_factory):
    study = Study.load(runs=2, trials=3, max_decisions=60, learners=["handcrafted"], reset=request.param)
    return run_study(Experiment(study), tmp_path_factory.mktemp("replay") / "study", jobs=1)


once = pytest.mark.parametrize("records", ["scatter"], indirect=True)


@pytest.mark.slow
def test_a_later_trial_repeats_tick_for_tick(records):
    frames, trial = trace(records.folder, "handcrafted", 2, 3), records.history("handcrafted", 2)[2]
    decisions = [list(group) for _, group in itertools.groupby(frames, lambda frame: frame.decision)]
    for ticks, step in zip(decisions, trial.steps, strict=True):
        own, after = ticks[: step["ticks"]], ticks[step["ticks"] :]
        assert [frame.macro for frame in own] == [records.task.macros[step["action"]]] * step["ticks"]
        assert len(after) <= 1 or {frame.macro for frame in after} == {UNWINDING}  # one tick looks for room
        assert ticks[-1].state == step["next_state"]
    steps_s = [b.seconds - a.seconds for a, b in itertools.pairwise(frames) if b.macro != UNWINDING]
    assert sum(steps_s) == pytest.approx(trial.seconds, rel=0.1)


@once
def test_a_success_shows_a_ball_carried_to_the_stick_and_knocked_out(records):
    trial = next(trial for trial in records.history("handcrafted", 1) if trial.true_success)
    frames, stick = trace(records.folder, "handcrafted", 1, trial.number), records.study.make_arena().stick
    last_held = [frame for frame in frames if frame.truth.held >= 0][-1]
    assert math.dist(last_held.truth.balls[last_held.truth.held], (stick.x_mm, stick.y_mm)) < 35
    assert min(last_held.image) < 100  # the stick is in view
    assert "stick_hit" in frames[-1].features


@once
def test_a_trial_that_does_not_repeat_is_refused_rather_than_shown(records, tmp_path):
    folder = shutil.copytree(records.folder, tmp_path / "copy")
    with closing(sqlite3.connect(folder / "records.sqlite")) as database, database:
        database.execute("UPDATE runs SET world_seed = world_seed + 1")
    with pytest.raises(ValueError, match="trial 1 does not repeat"):
        trace(folder, "handcrafted", 1, 2)


@once
def test_the_command_writes_a_moving_picture_of_the_last_trial(records):
    result = CliRunner().invoke(app, ["replay", str(records.folder), "--speed", "50"], catch_exceptions=False)
    assert result.stdout.strip() == str(records.folder / "handcrafted-run-1-trial-3.gif")
    with Image.open(result.stdout.strip()) as gif:
        seconds = records.history("handcrafted", 1)[2].seconds
        assert gif.n_frames == pytest.approx(seconds / 50 / 0.08 + 1, abs=1.5)


@once
def test_a_long_trial_plays_faster_instead_of_growing(records, monkeypatch):
    monkeypatch.setattr(animation, "MAX_PICTURES", 5)
    frames = trace(records.folder, "handcrafted", 1, 1)
    with Image.open(io.BytesIO(animation.animate(frames, 1))) as gif:
        assert gif.n_frames == 5


@once
def test_a_long_label_leaves_the_trials_number_in_the_picture(records):
    film, label = trace(records.folder, "handcrafted", 1, 1), "sarsa epsilon=0.1 initial=10 " * 2
    del film[1:]
    one, two = (animation.animate(film, 1000) for film.title in (f"{label}, trial 1", f"{label}, trial 2"))
    assert one != two


@once
@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--learner=handcraft", "did you mean 'handcrafted'"),
        ("--run=3", "no run 3"),
        ("--trial=4", "trials 1 to 3"),
        ("--out=trials.csv", "should end in .gif"),
        ("--speed=nan", "--speed must be"),
    ],
)
def test_what_cannot_be_replayed_is_named(records, option, message):
    with pytest.raises(ValueError, match=message):
        CliRunner().invoke(app, ["replay", str(records.folder), option], catch_exceptions=False)
