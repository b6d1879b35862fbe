import io
from dataclasses import replace

import pytest

from khepera.calibration import Calibration
from khepera_lab.terminal.prompts import parse_length_mm
from sim.arena import Arena
from sim.bench import Bench
from sim.body import Body
from sim.operator import SimulatedOperator


@pytest.fixture
def typing(monkeypatch):
    return lambda *lines: monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{x}\n" for x in lines)))


@pytest.mark.parametrize(
    ("text", "mm"),
    [
        *[(text, 198.5) for text in ("198,5", " 198.5 MM", "19.85 cm", "19,85cm", "0.1985 m")],
        ("7.5 in", 190.5),
        *[(text, None) for text in ("nan", "-198", "19 8", "1,9.8", "198 km", "2e2")],
    ],
)
def test_lengths_are_understood_as_people_type_them(text, mm):
    assert parse_length_mm(text) == mm


@pytest.mark.slow
def test_a_rehearsal_asks_again_for_a_bad_answer_and_uses_the_good_one(command, typing):
    typing("", "", "20.7", "about 200", "20,7 cm", "", "")
    status, said = command("calibrate", "blue.yaml", "--rehearse", "--name", "1e3")
    assert status == 0 and "If you meant 20.7 cm" in said and said.count("Step 2 of 4") == 1
    found = Calibration.load("blue.yaml")
    assert found.robot == "1e3" and found.mm_per_pulse == pytest.approx(0.08 * 207 / 200)
    assert found.offsets == pytest.approx(Body.drawn("khepera2", 1).offsets, abs=2.5)


@pytest.fixture
def bare_robot_on_a_port(monkeypatch):
    bench = Bench(Arena(balls=1), gripper=False, camera=False)
    monkeypatch.setattr("khepera_lab.cli.calibrate.connect", lambda port, baud: bench.connect())
    monkeypatch.setattr("khepera_lab.terminal.prompts.Person.arrange", lambda _, scene: hand.arrange(scene))
    hand = SimulatedOperator(bench.emulator.world)


@pytest.mark.slow
def test_renewing_a_file_keeps_its_leash_and_its_name(command, typing, bare_robot_on_a_port):
    replace(Calibration.nominal(), robot="blue", leash=True, wheel_base_mm=60).save("a.yaml")
    typing("200")
    assert command("calibrate", "a.yaml", "--port", "x")[0] == 0
    found = Calibration.load("a.yaml")
    assert (found.robot, found.leash) == ("blue", True) and found.wheel_base_mm < 56


def test_an_unfinished_calibration_leaves_the_file_alone(command, typing, bare_robot_on_a_port, tmp_path):
    Calibration.nominal().save("a.yaml")
    typing()
    status, said = command("calibrate", "a.yaml", "--port", "x")
    assert status == 1 and "not finished" in said and Calibration.load("a.yaml") == Calibration.nominal()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["no/a.yaml", "--port", "x"], "cannot write no"),
        (["study.yaml", "--port", "x"], "no calibration file"),
        (["study.yaml", "--rehearse"], "never replaces"),
        (["a.yaml", "--port", "x", "--ball-mm", "3.5"], "must be from 20 to 50"),
    ],
)
def test_what_would_fail_at_the_end_is_refused_before_the_port_is_opened(
    command, tmp_path, arguments, message
):
    (tmp_path / "study.yaml").write_text("runs: 3\n")
    status, said = command("calibrate", *arguments)
    assert status == 1 and message in said and (tmp_path / "study.yaml").read_text() == "runs: 3\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("leash: true", "leash: this key is repeated"),
        ("wheelbase_mm: 53", "wheelbase_mm: unknown key; did you mean 'wheel_base_mm'"),
    ],
)
def test_a_bad_line_in_a_calibration_file_is_named(tmp_path, line, message):
    text = Calibration.nominal().as_yaml()
    (tmp_path / "a.yaml").write_text(text + line)
    with pytest.raises(ValueError, match=f"line {len(text.splitlines()) + 1}: {message}"):
        Calibration.load(tmp_path / "a.yaml")
