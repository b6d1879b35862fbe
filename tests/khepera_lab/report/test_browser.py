"""The report in a real browser. A script added to a copy of the page uses it, and leaves what it saw."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from khepera_lab.experiment import Experiment
from khepera_lab.replay import trace
from khepera_lab.report import write_report
from khepera_lab.runs import run_study
from khepera_lab.study import Study

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
FLAGS += (
    "--disable-component-update --disable-sync --window-size=1280,860 --virtual-time-budget=5000 --dump-dom"
)

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")]

VISITOR = """<script>
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));
addEventListener("load", async () => {
  const one = (selector) => document.querySelector(selector);
  const onFirstScreen = (element) => element.getBoundingClientRect().bottom < innerHeight;
  const opening = [...document.querySelectorAll("#verdict p, .chart:not(:empty)")].map(onFirstScreen);
  document.querySelectorAll("details").forEach((section) => { section.open = true; });
  one("#play").click();
  await new Promise((done) => setTimeout(done, 500));
  one("#play").click();
  const played = one("#time").valueAsNumber;
  one("#time").value = one("#time").max;
  one("#time").dispatchEvent(new Event("input"));
  const lines = () => one("#curves-figure .chart").data.filter((trace) => trace.text).length;
  const before = lines();
  one("#curves-figure button").click();
  const pose = one("#robot")?.transform.baseVal.consolidate().matrix;
  document.body.dataset.seen = JSON.stringify({
    errors, played,
    robot: pose && [pose.e, pose.f],
    macro: one("#running .on").textContent,
    opening, lines: [before, lines()],
    text: document.body.innerText,
    figures: [...document.querySelectorAll(".chart")].map((chart) => !!chart.querySelector(".trace, .hm")),
    overflows: document.documentElement.scrollWidth > innerWidth,
  });
});
</script>"""


def visit(report, tmp_path):
    page = tmp_path / "page.html"
    page.write_text(
        report.read_text(encoding="utf-8").replace("</head>", VISITOR + "</head>", 1), encoding="utf-8"
    )
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', dom)[1]))
    assert (seen["errors"], seen["overflows"]) == ([], False)
    assert len(seen["figures"]) >= 3 and all(seen["figures"])
    assert seen["played"] > 0
    return seen


def test_twenty_learners_fit_the_page_and_the_trial_ends_where_the_robot_did(tmp_path):
    sweep = {"name": "sarsa", "epsilon": [step / 100 for step in range(1, 20)]}
    study = Study(runs=2, trials=3, learners=["handcrafted", sweep])
    folder = run_study(Experiment(study), tmp_path / "study", jobs=1).folder
    seen = visit(write_report(folder).report, tmp_path)
    trial, run, learner = re.search(r"Trial (\d+) in run (\d+) of (.*), a typical", seen["text"]).groups()
    last = trace(folder, learner, int(run), int(trial))[-1]
    assert seen["robot"] == pytest.approx([last.truth.x_mm, last.truth.y_mm], abs=0.5)
    assert seen["macro"] == last.macro
    assert seen["lines"] == [20, 2]  # one is picked out, beside the control


def test_a_robots_report_plays_its_decisions_and_a_label_stays_text(scripted_study, tmp_path):
    label = "x</script><img src=x onerror=errors.push(1)> $\\a$ &amp;"
    seen = visit(write_report(scripted_study(label=label)).report, tmp_path)
    assert f"{label} is worse than handcrafted" in seen["text"]
    assert seen["opening"] == [True] * 4  # three sentences and one picture
    assert seen["macro"] == "grasp" and "robot" not in seen
