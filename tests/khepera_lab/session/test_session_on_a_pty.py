import subprocess
import sys
import time
from pathlib import Path

import pytest

from khepera_lab.records import Records, RecordsError

KHEPERA = Path(sys.executable).with_name("khepera")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_whole_trials_cross_a_pty_between_two_processes_and_outlast_a_kill(khepera_sim, tmp_path):
    port, folder = khepera_sim.serve(speed=5), tmp_path / "out"
    command = [KHEPERA, "run", "--port", port, "--speed", "5", "--out", folder, "--no-report"]
    command += ["--learner", "handcrafted", "--trials", "3"]

    def wheels():
        khepera_sim.wait(2.5)  # half a second
        truth = khepera_sim.truth()
        return abs(truth.left_mm_s) + abs(truth.right_mm_s)

    with subprocess.Popen(command) as process:
        while process.poll() is None and not (decided(folder) and khepera_sim.truth().left_mm_s):
            time.sleep(0.01)
        process.kill()
    assert wheels() < 1
    knocked_out = khepera_sim.truth().knocked_out
    subprocess.run(command, check=True, timeout=120)
    outcomes = Records.read(folder).trials()["outcome"].tolist()
    assert outcomes[0] == "aborted"
    assert "success" in outcomes  # in real time no two trials are alike, so it gets two chances
    assert khepera_sim.truth().knocked_out > knocked_out
    assert wheels() < 1


def decided(folder):
    try:
        return Records.read(folder).query("SELECT sum(decisions) FROM trials")[0][0]
    except RecordsError:
        return 0
