import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
import serial

COMMAND = [sys.executable, "-c", "from khepera_lab.cli import main; main()", "sim"]


@contextmanager
def served(*options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *map(str, options)], **pipes) as process:
        try:
            with serial.serial_for_url(process.stdout.readline().strip(), timeout=20) as port:
                yield process, port
        finally:
            process.kill()


def ask(port, request):
    port.write(request)
    return port.readline()


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "openpty"), reason="no pseudo-terminals here")
def test_the_link_answers_and_goes_when_the_command_is_ended(tmp_path):
    link = tmp_path / "robot"
    with served("--link", link) as (process, port):
        assert (port.name, ask(port, b"T,1,G\n")) == (str(link), b"t,1,g,0\r\n")
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 0
    assert not link.is_symlink()


@pytest.mark.slow
def test_the_robot_comes_from_the_study_file_and_the_options(tmp_path):
    study = tmp_path / "study.yaml"
    study.write_text("arena: {width_mm: 5000, height_mm: 5000, balls: 0}\nrobot: {model: khepera1}")
    with served(study, "--tcp", 0, "--no-camera") as (_, port):
        assert ask(port, b"T,2,B\n") == b"z,Protocol error\r\n"
        assert max(map(int, ask(port, b"N\n").split(b",")[1:])) < 20  # a Khepera II never reads so low


@pytest.mark.slow
def test_a_drawn_robot_on_mujoco_says_so_and_is_placed_by_words_on_standard_input():
    with served("--tcp", 0, "--engine", "mujoco", "--robot-seed", 3, "--hand") as (process, port):
        assert ask(port, b"emulator\n").startswith(b"emulator,mujoco,khepera2,1,")
        process.stdin.write("Open\n\ngap\nopne\n")
        process.stdin.close()
        done, gap_mm, advice = (process.stdout.readline() for _ in range(3))
        assert (done, float(gap_mm)) == ("done\n", pytest.approx(250 - 35, abs=1.5))
        assert "wall" in advice and ask(port, b"T,2,B\n") == b"t,2,b,1,0\r\n"


def test_a_bad_option_is_named_without_a_traceback():
    result = subprocess.run([*COMMAND, "--fault", "garbeld=1"], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("khepera: there is no fault 'garbeld'")
