"""Each job of the page, done in a real browser."""

import re
import subprocess
import sys
import time

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from khepera_lab.records import Records
from khepera_lab.replay import trace
from khepera_lab.view import server
from khepera_lab.view.simulator import SimulatorPanel
from sim.arena import Arena, Zone
from sim.bench import Bench

pytestmark = pytest.mark.slow

MARKUP = "x<img src=x onerror=alert(1)></script>"
TASK = """
from typing import NamedTuple

from khepera.tick import drive
from macros import Macro, Task

class State(NamedTuple):
    near: bool

def perceive(senses, memory):
    return State(senses.proximity.max() > 500)

def turn(senses, memory):
    return drive(0, 15)

task = Task("turn until something is near", State, perceive, [Macro(turn, limit_s=600)])
"""


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return result


class Page:
    def __init__(self, browser, address):
        self.browser = browser
        browser.get(address)

    def find(self, selector):
        return until(lambda: self.browser.find_elements("css selector", selector))[0]

    def shows(self, selector, pattern):
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"
        return until(lambda: re.search(pattern, self.browser.execute_script(script, selector)))

    def click(self, label):
        until(lambda: self.browser.find_elements("xpath", f"//button[.='{label}' and not(@disabled)]"))[
            0
        ].click()

    def hand(self):
        return ActionChains(self.browser, duration=0)

    def fits_a_narrow_screen(self):
        """Scrolled to its end, with any Stop still in sight."""
        self.browser.set_window_size(400, 700)
        assert self.browser.execute_script(
            "scrollTo(0, 1e4); const stop = document.getElementById('stop').getBoundingClientRect();"
            "return document.documentElement.scrollWidth <= innerWidth && stop.top >= 0"
        )


@pytest.fixture
def start(browser, tmp_path):
    """Starts a command with --view, and opens its page."""
    processes = []

    def start(*words):
        program = [sys.executable, "-c", "from khepera_lab.cli import main; main()"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen([*program, *words, "--view"], cwd=tmp_path, text=True, **pipes))
        address = next(line for line in processes[-1].stderr if "http://" in line).split()[-1]
        return Page(browser, address), processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def still(bench):
    return abs(bench.truth().left_mm_s) + abs(bench.truth().right_mm_s) < 1


@pytest.mark.parametrize("engine", ["planar", "mujoco"])
def test_the_simulator_is_watched_and_handled(browser, engine, monkeypatch):
    monkeypatch.setattr(server, "HOLD_S", 1000)  # so that only the page's own word stops the wheels
    arena = Arena(balls=1, zones=(Zone(MARKUP, 300, 300, 480, 480),))
    with Bench(arena, engine=engine) as bench, server.serving(SimulatorPanel(bench)) as panel:
        bench.place_robot(250, 250)
        bench.place_ball(0, 100, 400)
        bench.serve(tcp=0)
        page, robot = Page(browser, panel.address), bench.connect()
        robot.set_led(1, True)
        page.shows("#wire", "L,1,1")
        assert page.find("#backdrop text").text == MARKUP

        arena_px = page.find("#arena").size["width"]
        px = arena_px / 516.7
        for (x, y), (right, up) in ((100, 400), (100, 0)), ((250, 250), (0, -100)):
            grab = page.hand().move_to_element_with_offset(
                page.find("#arena"), (x - 250) * px, (250 - y) * px
            )
            grab.click_and_hold().move_by_offset(right * px, -up * px).release().perform()
        until(lambda: bench.truth().y_mm == pytest.approx(150, abs=3))
        assert bench.truth().balls[0] == pytest.approx((200, 400), abs=3)

        page.hand().key_down(Keys.LEFT).perform()
        until(lambda: bench.truth().right_mm_s > 30)
        page.hand().key_up(Keys.LEFT).perform()
        until(lambda: still(bench))
        page.hand().key_down("d").perform()
        until(lambda: bench.truth().right_mm_s < -30)
        browser.execute_script("dispatchEvent(new Event('blur'))")
        until(lambda: still(bench))
        page.hand().key_up("d").perform()

        page.click("Stop")
        page.shows("#notice", "paused")
        paused_s = bench.truth().time_s
        page.click("Step")
        page.shows("#facts", f"{paused_s + 0.1:.2f} s")
        Select(page.find("[aria-label=Place]")).select_by_value("wall")
        page.shows("#truth", r"46\d, 250 mm")
        page.shows("#proximity", r"\d{3,}\s+\d{3,}\s*$")  # the rear sensors
        Select(page.find("[aria-label=Speed]")).select_by_value("4")
        until(lambda: page.browser.find_elements("css selector", "[value='4']:checked"))

        robot.close()
        page.click("Pull the cable")
        until(lambda: not bench.emulator.unplugged_until_ns < bench.clock.now_ns())
        page.click("Plug it in")
        page.shows("#controls", "Pull the cable")
        page.fits_a_narrow_screen()


def test_a_session_is_attended_and_then_replayed(start, khepera_sim, tmp_path):
    learners = f"[{{name: q-learning, label: '{MARKUP}'}}]"
    (tmp_path / "task.py").write_text(TASK)
    (tmp_path / "study.yaml").write_text(
        f"{{task: task.py, reset: operator, trials: 9, learners: {learners}}}"
    )
    khepera_sim.place_robot(250, 250)
    page, process = start("run", "study.yaml", "--port", khepera_sim.serve(tcp=0), "--out", "out")
    page.shows("#notice", f"Set the arena for {re.escape(MARKUP)}, run 1, trial 1")
    page.click("Carry on")
    page.shows("#facts", r"1: turn[\s\S]*mm, [3-9]°|mm, \d\d°")
    khepera_sim.place_robot(36, 250)
    page.shows("#notice", "trial 2")
    khepera_sim.place_robot(250, 250)
    page.shows("#legend", "last")
    page.shows("#facts", r"1 of 9\s+time left\s+\d:\d\d:\d\d\s+tether")

    page.find("[name=trial]").send_keys("1")
    Select(page.find("[name=outcome]")).select_by_value("timeout")
    page.click("Correct")
    page.shows("#messages", "trial 1: corrected to timeout")
    page.fits_a_narrow_screen()

    page.click("Carry on")
    page.shows("#title", "trial 2")
    until(lambda: not still(khepera_sim))
    page.click("Pause")
    page.shows("#notice", "Paused")
    page.shows("#macros", r"-?\d\.\d\d")
    until(lambda: still(khepera_sim))
    page.click("Abort this trial")
    page.shows("#notice", "Set the arena")
    page.click("Carry on")
    until(lambda: not still(khepera_sim))
    page.click("Stop")
    assert process.wait(60) == 130
    until(lambda: still(khepera_sim))
    page.shows("#notice", "has ended")
    trials = Records.read(tmp_path / "out").trials()
    assert trials["outcome"].tolist() == ["timeout", "aborted", "aborted"]
    assert trials["sensed_outcome"][0] == "success"

    page, _ = start("replay", "out", "--trial", "1")
    film = trace(tmp_path / "out", MARKUP, 1, 1)
    page.shows("#facts", f"{film[0].seconds:.2f} s")
    page.find("#tick").send_keys(Keys.RIGHT * 3)
    page.shows("#facts", f"{film[3].seconds:.2f} s")
    page.shows("#proximity", r"\s+".join(map(str, film[3].proximity)))


def test_attempts_are_scrubbed_with_their_memory_and_the_truth(start):
    page, _ = start("try", "grasp", "--times", "2")
    page.shows("#films", "attempt 2")
    Select(page.find("#films")).select_by_index(1)
    page.shows("#title", "grasp, attempt 2")
    page.shows("#truth", r"ball held\s+no")
    page.find("#tick").send_keys(Keys.END)
    page.shows("#memory", r"stick\.forward_mm")
    page.shows("#truth", r"ball held\s+" + ("yes" if "success" in page.find("#title").text else "no"))
    page.fits_a_narrow_screen()


def test_calibration_pictures_its_step_beside_live_readings(start, khepera_sim, tmp_path):
    page, process = start(
        "calibrate", "--port", khepera_sim.serve(tcp=0), "--baud", "38400", "--ball-mm", "35"
    )
    page.shows("#notice", "middle of the arena")
    assert page.find("#shapes text").text == "12 cm free"
    khepera_sim.place_robot(36, 250)
    page.shows("#proximity", r"\d{4}\s+\d{4}\s*$")
    page.click("Stop")
    assert process.wait(60) == 130 and not list(tmp_path.iterdir())


def test_a_robot_is_driven_until_the_page_is_left(start, khepera_sim):
    khepera_sim.place_robot(250, 250)
    page, _ = start("drive", "--port", khepera_sim.serve(tcp=0), "--baud", "38400")
    page.click("Lower arm")
    until(lambda: khepera_sim.truth().arm > 200)
    page.hand().key_down("a").perform()
    page.shows("#facts", r"mm, [1-9]\d+°")
    page.browser.get("about:blank")
    until(lambda: still(khepera_sim))
    page.hand().key_up("a").perform()
