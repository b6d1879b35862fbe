"""The report of records whose right answers are known."""

import html
import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pandas as pd
import pytest
from pytest import approx

from analysis import Columns, Measure
from khepera_lab.cli.run import _say_progress
from khepera_lab.experiment import Experiment
from khepera_lab.records import Records
from khepera_lab.records.writer import recording
from khepera_lab.report import show, summarise, write_files, write_page, write_report
from khepera_lab.report.behaviour import Behaviour
from khepera_lab.report.methods import paragraph
from khepera_lab.study import Study


@pytest.mark.parametrize(
    ("runs", "agreeing", "sureness"), [(12, "11 of 12", "sure"), (3, "2 of 3", "likely")]
)
def test_a_learnt_policy_stands_beside_the_handcrafted_one(scripted_study, runs, agreeing, sureness):
    (policy,) = Behaviour(Records.read(scripted_study(runs=runs, detours=1))).policies()
    row = policy.table.loc["object_near"]
    assert (row.handcrafted, row.learnt, row.runs_agreeing, row.lead) == ("grasp", "search", agreeing, 2.5)
    assert f"“object_near” it prefers search to grasp ({sureness})" in policy.words


def test_a_macro_that_was_never_tried_is_no_learnt_preference(scripted_study):
    (policy,) = Behaviour(Records.read(scripted_study())).policies()
    assert policy.table["how_sure"]["object_near"] == "untried" and "prefers" not in policy.words


def test_macros_show_their_failures_and_their_time(scripted_study):
    # Of each pair of trials: 2 searches of 1 s, and 2 + 5 grasps of 3 s, of which 2 succeed.
    grasp = Behaviour(Records.read(scripted_study(runs=1))).macros().loc["grasp"]
    assert (grasp.uses, grasp.share_of_time, grasp.share_changing_nothing) == approx((35, 21 / 23, 5 / 7))
    assert grasp.usual_results == "gains ball_held, loses object_near (29%)"


def test_the_markov_test_sees_that_a_first_grasp_always_fails(scripted_study):
    test = Behaviour(Records.read(scripted_study())).markov().loc["object_near"]
    assert test.p < 0.001
    assert test.plainest_case.startswith("After search in “nothing”, it changes nothing 100% of the time")


def test_a_first_day_on_a_robot_is_described_and_its_study_can_be_repeated(scripted_study, tmp_path, capsys):
    folder = scripted_study(runs=1, seed=77)
    show(write_report(folder))
    assert "No test is possible with one run" in capsys.readouterr().out
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "Only its decisions are shown" in page
    (settings,) = re.findall(r'<pre class="study">(.*?)</pre>', page, re.DOTALL)
    (tmp_path / "again.yaml").write_text(html.unescape(settings), encoding="utf-8")
    assert Study.load(tmp_path / "again.yaml") == Records.read(folder).study


def test_the_studys_margin_and_days_are_used_and_not_a_stale_csv(scripted_study):
    folder = scripted_study(margin=0.9)
    (folder / "trials.csv").write_text("stale")
    analysis = summarise([folder], Columns(blocks=["day"])).analysis
    assert analysis.equivalence["verdict"]["sarsa"] == "equivalent"
    assert analysis.blocked["df"].to_dict() == {"learner": 1, "day": 1}
    with pytest.raises(ValueError, match="different margins"):
        summarise([folder, scripted_study("other")])


def test_a_folder_and_its_csv_give_the_same_tables(scripted_study):
    folder = scripted_study()
    with recording(folder) as recorder:
        recorder.correct("sarsa", 2, 3, "timeout")
    ours, theirs = (summarise([path]).analysis.tables() for path in (folder, folder / "trials.csv"))
    assert ours["learners"]["timeouts"].tolist() == [0, 1]
    for name in ours.keys() - {"runs"}:
        pd.testing.assert_frame_equal(ours[name], theirs[name])


def test_a_folder_is_compared_by_robot_time_when_that_is_named_as_the_cost(scripted_study):
    learners = summarise([scripted_study(runs=1)], Columns(decisions="seconds")).analysis.learners
    assert learners["decisions"].tolist() == [7, 16]


@pytest.mark.slow
def test_figures_and_tables_come_as_files(scripted_study, tmp_path):
    summary = summarise([scripted_study()])
    write_files(summary, tmp_path)
    assert (tmp_path / "figures/curves.pdf").read_bytes().startswith(b"%PDF")
    assert ">sarsa: worse</text>" in (tmp_path / "figures/equivalence.svg").read_text(encoding="utf-8")
    assert pd.read_csv(tmp_path / "tables/one_way.csv")["F"].item() == approx(49)
    assert "sarsa & object\\_near & " in (tmp_path / "tables/policies.tex").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_second_analysis_leaves_no_figure_of_the_first_and_spares_the_users_files(tmp_path):
    (tmp_path / "log.csv").write_text("learner,run,trial,decisions\na,1,1,5\nb,1,1,7\n")
    write_files(summarise([tmp_path / "log.csv"], control="a"), tmp_path)
    assert (tmp_path / "figures/regret.pdf").exists()
    (tmp_path / "figures/runs.pdf").write_text("mine")
    write_files(summarise([tmp_path / "log.csv"]), tmp_path)
    assert {path.name for path in tmp_path.glob("*/r*.pdf")} == {"runs.pdf"}


def test_the_methods_name_every_learner_and_whatever_changed_a_value(tmp_path):
    ends = ["4,success", "1,failure", "2,aborted", "6,success"]
    rows = [f"l{i},1,{trial},{end}" for i in range(10) for trial, end in enumerate(ends)]
    (tmp_path / "log.csv").write_text("\n".join(["learner,run,trial,decisions,outcome", *rows]))
    text = paragraph(summarise([tmp_path / "log.csv"]))
    assert all(part in text for part in ["l8 and l9", "10 failed trials count as 10", "no value (10)"])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdfLaTeX")
def test_a_studys_tables_compile_and_fit_across_an_ieee_page(scripted_study, tmp_path):
    write_files(
        summarise([scripted_study(label="sarsa epsilon=0.01 arena.balls=3 robot.baud=9600")]), tmp_path
    )
    tables = [path.name for path in tmp_path.glob("tables/*.tex") if path.stem != "runs"]
    head = r"\documentclass{article}\usepackage{booktabs}\textwidth7.16in\begin{document}\scriptsize"
    body = "".join(rf"\noindent\input{{tables/{name}}}\par " for name in tables)
    (tmp_path / "a.tex").write_text(head + body + r"\end{document}")
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path)
    assert {"markov.tex", "policies.tex"} < set(tables) and rb"Overfull \hbox" not in log


def test_another_studys_report_is_never_overwritten(scripted_study):
    with pytest.raises(ValueError, match="a report of its own"):
        write_page(summarise([scripted_study(runs=1)]), scripted_study("other", runs=1))


def test_the_methods_give_the_design_the_tests_and_the_versions(scripted_study):
    text = paragraph(summarise([scripted_study(runs=4, seed=77)]))
    assert text.startswith("We compared handcrafted and sarsa, with 4 runs of 5 trials each.")
    assert all(part in text for part in ["from seed 77", "margin of 10%", f"pandas {pd.__version__}"])


def test_a_tasks_own_measure_is_followed_in_name_and_direction(scripted_study):
    folder = scripted_study(runs=1)
    for lower_is_better, means in (False, [-3, -6]), (True, [3, 6]):
        with closing(sqlite3.connect(folder / "records.sqlite")) as database, database:
            sql = "UPDATE study SET task = json_set(task, '$.measure', 'wear', '$.lower_is_better', json(?))"
            database.execute(sql, [json.dumps(lower_is_better)])
        analysis = summarise([folder]).analysis
        assert analysis.measure == Measure("wear", not lower_is_better)
        assert analysis.learners["wear"].tolist() == means and analysis.learners["wasted_wear"]["sarsa"] == 15


def test_successes_that_the_judge_denies_are_pointed_out(tmp_path):
    rows = ["a,1,1,5,success,1", "a,1,2,9,timeout,0", "b,1,1,4,success,0", "b,1,2,9,period,1"]
    (tmp_path / "log.csv").write_text("\n".join(["learner,run,trial,decisions,outcome,true_success", *rows]))
    note = summarise([tmp_path / "log.csv"]).analysis.notes[0]
    assert (
        "disagree in 1 of 3 trials, most often for b (100.0%). False successes: 1; unnoticed ones: 0" in note
    )


def test_the_judges_word_on_periods_is_given_by_learner(tmp_path):
    rows = ["a,1,1,5,period,1", "a,1,2,9,period,0", "b,1,1,4,period,1", "b,1,2,9,period,1"]
    (tmp_path / "log.csv").write_text("\n".join(["learner,run,trial,decisions,outcome,true_success", *rows]))
    assert (
        "the judge passed is 50% for a and 100% for b." in summarise([tmp_path / "log.csv"]).analysis.notes[0]
    )


def test_a_log_of_returns_is_reported_in_returns_throughout(tmp_path, capsys):
    rows = [
        f"{name},{run},{trial},{level + run + trial}"
        for name, level in [("good", -10), ("poor", -90)]
        for run in range(6)
        for trial in range(4)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["agent,seed,episode,ep_return", *rows]))
    summary = summarise([tmp_path / "log.csv"], Columns(decisions="ep_return"), control="poor")
    show(write_page(summary, tmp_path), every_table=True)
    page = (tmp_path / "report.html").read_text(encoding="utf-8").split("</main>")[0].split("<main>")[1]
    for text in page.replace(str(tmp_path), ""), " ".join(capsys.readouterr().out.split()):
        assert "good is better than poor" in text and "ep_return" in text and "decisions" not in text


def test_the_methods_list_only_the_levels_that_were_swept(tmp_path):
    learners = ("adp", "adp", 0.0), ("shy", "sarsa", 0.1), ("bold", "sarsa", 0.3)
    rows = [f"{label},{algorithm},{epsilon},1,1,4" for label, algorithm, epsilon in learners]
    (tmp_path / "log.csv").write_text(
        "\n".join(["learner,algorithm,setting.epsilon,run,trial,decisions", *rows])
    )
    assert "sweeping epsilon (0.1, 0.3)" in paragraph(summarise([tmp_path / "log.csv"]))


def test_studies_of_different_tasks_are_not_mixed_in_silence(scripted_study, write):
    source = "from dataclasses import replace\nfrom macros import BALL_AND_STICK as usual\n"
    other = write(source + "task = replace(usual, name='another game')", "other.py")
    folders = [scripted_study("first", runs=1), scripted_study("second", runs=1, task=str(other))]
    notes = " ".join(summarise(folders, textbook=False).analysis.notes)
    assert "different tasks" in notes and "another game" in notes


def test_the_study_to_repeat_has_the_runs_that_were_made_and_not_their_limit(scripted_study):
    folder = scripted_study(runs=1)
    with recording(folder, Experiment(Records.read(folder).study.changed({"runs": 300}), simulated=False)):
        pass
    page = write_report(folder).report.read_text(encoding="utf-8")
    assert Records.read(folder).study.runs == 300 and "\nruns: 1\n" in page


def test_only_the_runs_that_the_command_asks_for_count_as_left(scripted_study, capsys):
    folder = scripted_study(runs=3)
    for runs_due, left in (2, ""), (3, ""), (4, "10 of 40 trials are left. The same command carries on.\n"):
        assert _say_progress(folder, runs_due) and capsys.readouterr().err == left
