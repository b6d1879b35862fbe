"""The report in a real browser."""

import re

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from khepera_lab.experiment import Experiment
from khepera_lab.replay import trace
from khepera_lab.report import write_report
from khepera_lab.runs import run_study
from khepera_lab.study import Study

pytestmark = pytest.mark.slow

VISITOR = """
const one = (selector) => document.querySelector(selector);
const onFirstScreen = (element) => element.getBoundingClientRect().bottom < innerHeight;
const opening = [...document.querySelectorAll("#verdict p, .chart:not(:empty)")].map(onFirstScreen);
document.querySelectorAll("details").forEach((section) => { section.open = true; });
while (one(".chart:empty")) await new Promise(requestAnimationFrame);
const lines = () => one("#curves-figure .chart").data.filter((trace) => trace.text).length;
const before = lines();
one("#curves-figure button").click();
one("iframe").scrollIntoView();
return {
  opening, lines: [before, lines()],
  text: document.body.innerText,
  figures: [...document.querySelectorAll(".chart")].map((chart) => !!chart.querySelector(".trace, .hm")),
  overflows: document.documentElement.scrollWidth > innerWidth,
};"""


def visit(browser, report):
    """Opens every section, and plays the trial to its end."""
    browser.get(report.as_uri())
    seen, wait = browser.execute_script(VISITOR), WebDriverWait(browser, 30, 0.05).until
    assert not seen["overflows"] and len(seen["figures"]) >= 3 and all(seen["figures"])
    browser.switch_to.frame(0)
    tick = browser.find_element("id", "tick")
    wait(lambda _: tick.get_property("max"))
    browser.find_element("id", "play").click()
    wait(lambda _: tick.get_property("value") != "0")
    tick.send_keys(Keys.END)
    browser.execute_script("for (let i = 0; i < 6; i++) await new Promise(requestAnimationFrame)")
    robot = [each.get_attribute("d") for each in browser.find_elements("css selector", "[data-name=robot]")]
    macro = browser.find_element("css selector", "#macros .on").text
    return seen | {"macro": macro, "robot": [float(mm) for d in robot for mm in d[1:-2].split(",")]}


def test_twenty_learners_fit_the_page_and_the_trial_ends_where_the_robot_did(browser, tmp_path):
    sweep = {"name": "sarsa", "epsilon": [step / 100 for step in range(1, 20)]}
    study = Study(runs=2, trials=3, learners=["handcrafted", sweep])
    folder = run_study(Experiment(study), tmp_path / "study", jobs=1).folder
    seen = visit(browser, write_report(folder).report)
    trial, run, learner = re.search(r"Trial (\d+) in run (\d+) of (.*), a typical", seen["text"]).groups()
    last = trace(folder, learner, int(run), int(trial))[-1]
    assert seen["robot"] == pytest.approx([last.truth.x_mm, last.truth.y_mm], abs=0.5)
    assert seen["macro"] == last.macro
    assert seen["lines"] == [20, 2]  # one is picked out, beside the control


def test_a_robots_report_plays_its_decisions_and_a_label_stays_text(browser, scripted_study):
    label = "x</script><img src=x onerror=errors.push(1)> $\\a$ &amp;"
    seen = visit(browser, write_report(scripted_study(label=label)).report)
    assert f"{label} is worse than handcrafted" in seen["text"]
    assert seen["opening"] == [True] * 4  # three sentences and one picture
    assert seen["macro"] == "grasp" and not seen["robot"]
