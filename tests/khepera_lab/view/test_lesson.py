"""The lesson's programs do what it says, on the robot that its command serves."""

import random
import re
from pathlib import Path

import pytest

import khepera
from khepera_lab.cli.sim import _arena
from khepera_lab.study import Study
from sim.bench import Bench

LESSON = (Path(__file__).parents[3] / "docs/lesson.md").read_text(encoding="utf-8")
VEHICLE, LEARNER = re.findall(r"```py\n(.*?)```", LESSON, re.DOTALL)


@pytest.fixture(params=[1, 2, 3])
def bench(request, monkeypatch):
    with Bench(_arena(Study(task="avoid"), None), seed=request.param, gripper=False, camera=False) as bench:
        monkeypatch.setattr(khepera, "Khepera", lambda port: bench.connect())
        random.seed(request.param)
        yield bench


@pytest.mark.slow
def test_the_vehicle_goes_far_and_touches_little(bench):
    exec(VEHICLE, {})
    metres = sum(bench.emulator.world.counters()) / 2 * bench.emulator.world.body.mm_per_pulse / 1000
    assert metres > 3 and bench.truth().contacts.total() <= 3


def test_the_learner_drives_where_it_is_clear_and_turns_where_it_is_not(bench):
    exec(LEARNER, names := {})
    clear, blocked = (max(worth, key=worth.get) for worth in names["worth"].values())
    assert clear == "ahead" != blocked
