import csv
import os
import subprocess
import sysconfig
import time
from pathlib import Path

import numpy as np
import pytest

from khepera_lab.experiment import Experiment
from khepera_lab.records import FILE_NAME, Records, RecordsError
from khepera_lab.records.writer import recording
from khepera_lab.runs import local, run_study
from khepera_lab.study import Study

SMALL = "--learner", "handcrafted", "--learner", "q-learning", "--trials", "4", "--no-report"


def small(**settings):
    return Experiment(Study(**{"runs": 3, "trials": 4, "learners": ["handcrafted", "q-learning"]} | settings))


def everything(folder):
    records = Records.read(folder)
    tables = [sorted(records.query(f"SELECT * FROM {table}")) for table in ("runs", "trials")]
    return tables, (records.folder / "trials.csv").read_bytes()


def test_a_drawn_robots_runs_go_to_one_worker_unless_that_leaves_others_idle():
    def batches(runs, workers, **settings):
        return list(local._batches(small(**settings), local._jobs("abcd", runs), workers))

    assert batches(2, 2, robot={"vary": True}) == [tuple((name, run) for name in "abcd") for run in (1, 2)]
    assert list(map(len, batches(1, 2, robot={"vary": True}))) == [2, 2]
    assert len(batches(2, 2)) == 8


def test_a_missing_engine_is_refused_before_a_folder_is_made(command, monkeypatch, tmp_path):
    monkeypatch.setattr("sim.engines.find_spec", lambda name: None)
    status, said = command("run", "--engine", "mujoco")
    assert status == 1 and "needs MuJoCo" in said and not list(tmp_path.iterdir())


def test_the_records_hold_what_the_runs_did(tmp_path):
    records, run = run_study(small(), tmp_path, jobs=1), small().run("q-learning", 2)
    assert records.history("q-learning", 2) == run.trials
    assert records.seeds("q-learning", 2) == run.seeds
    assert np.array_equal(records.action_values("q-learning", 2), run.action_values)
    actions = [action for trial in run.trials for action in trial.steps["action"]]
    assert records.decisions("q-learning", 2)["action"].tolist() == actions
    counts = records.decisions().groupby(["learner", "run", "trial"]).size().tolist()
    with (tmp_path / "trials.csv").open() as file:
        assert file.readline().startswith("learner,run,trial,decisions,ticks,seconds,outcome,true_success,")
        assert [int(row[3]) for row in csv.reader(file)] == counts == records.trials()["decisions"].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("method", sorted({local.START_METHOD, "spawn"}))
def test_workers_give_the_records_of_one_process_with_the_users_own_code(
    own_study, tmp_path, monkeypatch, method
):
    monkeypatch.setattr(local, "START_METHOD", method)
    for jobs in 1, 2:
        run_study(Experiment(Study.load(own_study)), tmp_path / str(jobs), jobs=jobs)
    assert everything(tmp_path / "1") == everything(tmp_path / "2")


def test_more_runs_can_be_added_and_none_is_done_twice_or_dropped(tmp_path):
    run_study(small(runs=1), tmp_path / "grown", jobs=1)
    seen = []
    run_study(small(), tmp_path / "grown", jobs=1, progress=lambda done, total: seen.append(done))
    assert seen == [2, 3, 4, 5, 6]
    assert run_study(small(runs=2), tmp_path / "grown").study.runs == 3
    run_study(small(), tmp_path / "whole", jobs=1)
    assert everything(tmp_path / "grown") == everything(tmp_path / "whole")


@pytest.mark.slow
def test_a_killed_study_resumes_to_the_same_records(tmp_path, khepera):
    command = [Path(sysconfig.get_path("scripts"), "khepera"), "run", *SMALL, "--out", tmp_path / "killed"]
    with subprocess.Popen([*command, "--runs", "100000", "--jobs", "2"]) as process:
        while process.poll() is None and not recorded_runs(tmp_path / "killed"):
            time.sleep(0.02)
        process.kill()
    count = max(run for _, run in recorded_runs(tmp_path / "killed")) + 2
    for folder in "killed", "whole":  # an orphaned worker would still hold the lock
        khepera("run", *SMALL, "--runs", count, "--out", folder, "--jobs", 1)
    assert everything(tmp_path / "killed") == everything(tmp_path / "whole")


def recorded_runs(folder):
    try:
        return Records.read(folder).runs()
    except RecordsError:
        return []


def test_a_worker_that_dies_ends_the_study_with_a_message(own_study, write, tmp_path):
    learner = own_study.with_name("analysis.py").read_text()
    dying = f"return 0 if os.getpid() == {os.getpid()} else os._exit(1)"
    write("import os" + learner[: learner.index("return")] + dying, "analysis.py")
    with pytest.raises(ValueError, match="a worker died"):
        run_study(Experiment(Study.load(own_study)), tmp_path / "out", jobs=2)


def test_a_different_study_is_refused_and_changes_nothing(tmp_path):
    run_study(small(), tmp_path, jobs=1)
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(RecordsError, match=r"different study \(seed was 1, and is now 2\)"):
        run_study(small(seed=2), tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == before


def test_somebody_elses_table_is_never_overwritten(write, tmp_path):
    write("mine", "trials.csv")
    with pytest.raises(RecordsError, match="not this study's"):
        run_study(small(), tmp_path)
    assert (tmp_path / "trials.csv").read_text() == "mine"


def test_a_second_writer_is_refused(tmp_path):
    with recording(tmp_path, small()), pytest.raises(RecordsError, match="another khepera command"):
        run_study(small(), tmp_path)


def test_without_out_a_changed_study_gets_a_new_folder(khepera, tmp_path):
    for seed in 1, 1, 2:
        khepera("run", *SMALL, "--runs", 1, "--seed", seed, "--jobs", 1)
    assert len(list((tmp_path / "results").iterdir())) == 2


def test_a_dry_run_counts_runs_and_hours_and_writes_nothing(khepera, tmp_path):
    said = khepera("run", *SMALL, "--runs", 500, "--dry-run").out
    assert not list(tmp_path.iterdir())
    seconds = sum(trial.seconds for label in small().learners for trial in small().run(label).trials)
    assert "Runs: 1,000" in said
    assert f"about {500 * seconds / 3600:.1f}" in said
    assert "Runs: 2 " in khepera("run", *SMALL, "--port", "unopened", "--dry-run").out


def test_a_saved_policy_runs_frozen_and_takes_the_best_action_tried(khepera, write):
    khepera("run", "--learner", "q-learning", "--runs", 1, "--out", "learnt", "--no-report")
    khepera("policy", "learnt", "best.yaml", "--learner", "q-learning")
    frozen = Experiment(Study.load(write("{trials: 3, learners: [{name: frozen, policy: best.yaml}]}")))
    learnt = Records.read("learnt")
    values, tried = (
        learnt.action_values("q-learning", 1),
        learnt.decisions().groupby("state")["action"].unique(),
    )
    for step in np.concatenate([trial.steps for trial in frozen.run("frozen").trials]):
        if (state := step["state"]) in tried:
            assert values[state, step["action"]] == values[state, tried[state]].min()
    with pytest.raises(SystemExit, match="exists already"):
        khepera("policy", "learnt", "best.yaml", "--learner", "q-learning")


def test_a_changed_simulator_ends_a_study_but_its_policies_can_still_be_saved(khepera, tmp_path, monkeypatch):
    run_study(small(runs=1), tmp_path, jobs=1)
    monkeypatch.setattr("khepera_lab.study.identity.BEHAVIOUR", 99)
    with pytest.raises(RecordsError, match="simulates or learns differently"):
        run_study(small(), tmp_path)
    khepera("policy", tmp_path, "best.yaml", "--learner", "q-learning")
    assert "search" in (tmp_path / "best.yaml").read_text()


def test_a_correction_changes_the_table_and_keeps_the_original(khepera, tmp_path):
    records = run_study(small(runs=1), tmp_path, jobs=1)
    sensed = records.history("handcrafted", 1)
    correct = "correct", tmp_path, "--learner", "handcrafted", "--trial"
    khepera(*correct, 2, "--outcome", "timeout")
    assert "handcrafted,1,2,150," in (tmp_path / "trials.csv").read_text()
    assert records.trials().loc[1, ["outcome", "sensed_outcome"]].tolist() == ["timeout", "success"]
    khepera(*correct, 2, "--outcome", "success", "--decisions", 2)
    assert records.trials().loc[1, ["outcome", "decisions"]].tolist() == ["success", 2]
    assert records.history("handcrafted", 1) == sensed
    with pytest.raises(SystemExit, match="no trial 9 in run 1"):
        khepera(*correct, 9, "--outcome", "timeout")
    with pytest.raises(SystemExit, match="cannot have succeeded at 999"):
        khepera(*correct, 2, "--outcome", "success", "--decisions", 999)


@pytest.mark.slow
def test_a_correction_leaves_no_stale_report(khepera, tmp_path):
    run_study(small(runs=1, learners=["handcrafted"]), tmp_path, jobs=1)
    (tmp_path / "report.html").write_text("stale")
    khepera("correct", tmp_path, "--learner", "handcrafted", "--trial", 2, "--outcome", "timeout")
    assert "75.0%" in (tmp_path / "report.html").read_text(encoding="utf-8")  # three successes of four
