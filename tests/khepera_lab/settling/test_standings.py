import re

import numpy as np
import pytest

from khepera_lab.records import Records
from khepera_lab.report import summarise
from khepera_lab.session import run_session
from khepera_lab.trial_loop import replay_decisions
from sim.emulator import VirtualLink


@pytest.mark.slow
def test_each_learner_stops_when_its_verdict_is_in_and_a_settled_study_stays_as_it_is(khepera, tmp_path):
    command = (
        "run",
        "--until-settled",
        "--runs",
        40,
        "--trials",
        40,
        "--jobs",
        1,
        "--out",
        "out",
        "--no-report",
    )
    learners = "--learner", "handcrafted", "--learner", "random", "--learner", "sarsa"
    said = khepera(*command, *learners).err
    learnt = summarise([tmp_path / "out"], textbook=False).analysis
    runs = learnt.learners["runs"]
    assert learnt.equivalence["verdict"]["random"] == "worse" and "random, after" in said
    assert runs["random"] < runs["sarsa"] == runs["handcrafted"]
    before = (tmp_path / "out" / "trials.csv").read_bytes()
    khepera(*command, *learners)
    assert (tmp_path / "out" / "trials.csv").read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize("other", ["handcrafted", "sarsa"])
def test_a_dry_run_promises_few_runs_where_the_difference_is_plain(khepera, other):
    learners = "--learner", other, "--learner", "random"
    said = khepera("run", *learners, "--trials", 30, "--until-settled", "--port", "unopened", "--dry-run").out
    assert 3 < int(re.search(r"(\d+) of random", said)[1]) < 20


@pytest.mark.slow
def test_on_a_port_repeats_and_departures_are_recorded_and_teach_the_learner_nothing(
    on_port, khepera_sim, tmp_path
):
    experiment = on_port(
        runs=2, trials=3, max_decisions=3, call_after=99, learners=["handcrafted", "q-learning"]
    )
    link = VirtualLink(khepera_sim.emulator, khepera_sim.clock)
    run_session(experiment, tmp_path, link, clock=khepera_sim.clock, until_settled=True)
    records = Records.read(tmp_path)
    own = records.trials().query("learner == 'q-learning' and run == 2")
    assert own["repeat_of"].fillna(0).tolist() == [0, 0, 0, 3, 3]
    rebuilt = experiment.learner("q-learning", records.seeds("q-learning", 2).learner)
    replay_decisions(records.history("q-learning", 2), rebuilt, experiment.masks)
    assert np.array_equal(rebuilt.action_values(), records.action_values("q-learning", 2))
    analysis = summarise([tmp_path], textbook=False).analysis
    assert analysis.departures and analysis.trials == 3
    assert records.query("SELECT count(*) FROM departures") == [(12,)]
