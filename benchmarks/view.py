"""The page's frame rate and lag in headless Chromium, and what watching costs a session's control loop.

Run it on an idle computer: python benchmarks/view.py. It takes under three minutes.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from selenium import webdriver

from khepera_lab.records import Records

KHEPERA = [sys.executable, "-c", "from khepera_lab.cli import main; main()"]
FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-quic --disable-component-update --window-size=1366,860"
)
PAIRS = 3
STUDY = "{task: avoid, learners: [handcrafted], trials: 1, max_decisions: 40}"

# A picture is taken after it is asked for, and is oldest just as the next one is painted.
TIMER = """
const asked = [], ages = [], ask = call, show = draw;
call = (...message) => (message[0] === "look" && asked.push(performance.now()), ask(...message));
draw = (...picture) => {
  const before = asked.at(-2);
  show(...picture);
  if (before) requestAnimationFrame(() => ages.push(performance.now() - before));
};
await new Promise((done) => setTimeout(done, 8000));
return [(1000 * (asked.length - 1)) / (asked.at(-1) - asked[0]), ages];
"""


def chromium() -> webdriver.Chrome:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or sys.exit("chromium is not on the PATH")
    for flag in FLAGS.split():
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def start(*words: str) -> subprocess.Popen[str]:
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*KHEPERA, *words], text=True, **pipes)


def address_of(process: subprocess.Popen[str]) -> str:
    return next(line for line in process.stderr if "http://" in line).split()[-1]


def time_page(browser: webdriver.Chrome, name: str) -> None:
    rate, ages = browser.execute_script(TIMER)
    middle, high = statistics.median(ages), statistics.quantiles(ages, n=100)[-1]
    print(f"{name}: {rate:.1f} pictures a second, at their oldest {middle:.0f} ms (99%: {high:.0f} ms)")


def ticks_per_s(folder: Path) -> float:
    records = Records.read(folder)
    ((ticks, seconds),) = records.query("SELECT sum(ticks), sum(seconds) FROM trials")
    ((size,),) = records.query("SELECT total(length(frames)) FROM ticks")
    print(f"{folder.name}: {ticks / seconds:.2f} ticks a second, {size / seconds * 0.0036:.1f} MB an hour")
    return ticks / seconds


def main(browser: webdriver.Chrome, robot: subprocess.Popen[str], folder: Path) -> None:
    (folder / "study.yaml").write_text(STUDY)
    run = [
        "run",
        str(folder / "study.yaml"),
        "--port",
        robot.stdout.readline().strip(),
        "--no-report",
        "--out",
    ]
    alone, watched = [], []
    for pair in range(PAIRS):
        browser.get("about:blank")
        start(*run, str(out := folder / f"alone-{pair}"), "--no-ticks").communicate()
        alone.append(ticks_per_s(out))
        session = start(*run, str(out := folder / f"watched-{pair}"), "--view")
        browser.get(address_of(session))
        time_page(browser, "session")
        session.communicate()
        watched.append(ticks_per_s(out))
    print(f"Watching and keeping ticks cost the loop {1 - sum(watched) / sum(alone):.1%} of its rate.")
    session = start(*run, str(folder / "moving"))
    browser.get(address_of(robot))
    time_page(browser, "simulator")
    session.communicate()


if __name__ == "__main__":
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        robot = start("sim", "--task", "avoid", "--view")
        try:
            main(browser, robot, Path(folder))
        finally:
            robot.terminate()
