import shutil
import sys
from pathlib import Path

import pytest

from khepera_lab import cli
from khepera_lab.experiment import Experiment
from khepera_lab.session import run_session
from khepera_lab.study import Study
from sim.emulator import VirtualLink

LEARNER = """
from dataclasses import dataclass

import learning
from neighbour import FAVOURITE


@dataclass(eq=False, kw_only=True)
class Stubborn(learning.Learner):
    patience: int = 3

    def act(self, state, mask):
        return FAVOURITE if mask[FAVOURITE] else super().act(state, mask)
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="study.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def own_study(write):
    """A user's folder: a task, a learner that imports its neighbour, and files named like our packages."""
    write(LEARNER, "analysis.py")
    write("FAVOURITE = 1", "neighbour.py")
    write("raise RuntimeError('this is not the package')", "learning.py")
    write("from macros import BALL_AND_STICK as task", "sim.py")
    return write(
        "{runs: 2, trials: 3, max_decisions: 20, task: sim.py,"
        " learners: [handcrafted, {name: 'analysis.py:Stubborn', patience: 4}]}"
    )


@pytest.fixture
def khepera(monkeypatch, tmp_path, capsys):
    """The command, in this process. Gives its output, or raises SystemExit with its message."""
    monkeypatch.chdir(tmp_path)

    def khepera(*arguments):
        monkeypatch.setattr(sys, "argv", ["khepera", *map(str, arguments)])
        try:
            cli.main()
        except SystemExit as end:
            if end.code:
                raise
        return capsys.readouterr()

    return khepera


@pytest.fixture
def on_port():
    def on_port(**settings):
        usual = {"runs": 1, "trials": 3, "max_decisions": 6, "learners": ["q-learning"]}
        return Experiment(Study(**usual | settings), simulated=False)

    return on_port


@pytest.fixture
def session(on_port, khepera_sim, tmp_path):
    def session(operator=None, traffic=None, **settings):
        link, clock = VirtualLink(khepera_sim.emulator, khepera_sim.clock), khepera_sim.clock
        folder = tmp_path / "out"
        return run_session(on_port(**settings), folder, link, clock=clock, operator=operator, traffic=traffic)

    return session


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder, and gives its exit status and all that it said."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["khepera", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            cli.main()
        code, said = end.value.code, "".join(capsys.readouterr())
        return (1, said + code) if isinstance(code, str) else (code or 0, said)

    return run


@pytest.fixture(scope="session")
def chromium():
    """One headless browser for all the tests of pages."""
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("chromium and chromedriver are not both on the PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in "headless", "no-sandbox", "disable-gpu", "disable-quic", "disable-component-update":
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    """At a laptop's size. A script's error, or anything that the page's policy refuses, fails the test."""
    chromium.set_window_size(1280, 1000)
    yield chromium
    chromium.get("about:blank")
    assert chromium.get_log("browser") == []
