"""`khepera check`, `khepera stop` and `khepera drive`."""

import io
import json
import os
import select
import sys
import threading
from dataclasses import replace

import pytest
from rich.console import Console
from typer.testing import CliRunner

from khepera import Khepera, NoReply, Stalled
from khepera.calibration import Calibration
from khepera.diagnostics.checkup import examine
from khepera.diagnostics.leash_trial import try_leash
from khepera.diagnostics.survey import survey
from khepera.transport import discovery
from khepera.transport.line import Line
from khepera_lab.cli import app
from khepera_lab.cli import robot as commands
from khepera_lab.envs.preflight import preflight
from khepera_lab.terminal import driving
from khepera_lab.terminal.keyboard import keyboard
from macros.tasks import avoid
from sim.bench import Bench
from sim.body import Body
from sim.emulator import VirtualLink
from sim.faults import Faults

needs_pty = pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")


def khepera(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture
def in_process(robot, monkeypatch, tmp_path):
    """The commands reach the emulator on its virtual clock, which spares ten seconds a leash trial."""
    monkeypatch.setattr(commands, "connect", lambda port, baud: robot)
    monkeypatch.setattr(discovery, "serial_ports", dict)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("model", "baud"), [("khepera1", 9600), ("khepera1", 38400), ("khepera2", 115200)])
def test_check_names_the_robot_and_measures_the_line(model, baud):
    with Bench(body=Body.drawn(model, 3), baud=baud, faults=Faults(latency_ms=16), camera=False) as bench:
        robot = bench.connect()
        robot.baudrate = 38400  # as when the port ignores the setting
        checkup = examine(robot, measure_baudrate=True)
    assert (checkup.model, checkup.baudrate, checkup.gripper, checkup.camera) == (model, baud, True, False)
    assert checkup.delay_ms == pytest.approx(16.5)
    assert checkup.problems == []
    assert "latency timer" in " ".join(checkup.notes)
    assert "No camera" in " ".join(checkup.notes)


def test_check_finds_a_line_too_slow_to_steer_by_and_does_not_blame_the_cable(robot, khepera_sim):
    khepera_sim.emulator.faults = Faults(latency_ms=190, late=0.1, late_ms=50)
    checkup = examine(robot)
    (problem,) = checkup.problems
    assert checkup.faults and "too slow: each reply is 19" in problem


@pytest.mark.parametrize(
    ("url", "latency_ms"), [("rfc2217://bridge", 250), ("rfc2217://bridge", 700), ("socket://bridge", 2000)]
)
def test_a_robot_on_a_slow_line_is_found_and_seen_to_stop(khepera_sim, monkeypatch, url, latency_ms):
    emulator, clock = khepera_sim.emulator, khepera_sim.clock
    monkeypatch.setattr(discovery, "_line", lambda url, rate: Line(VirtualLink(emulator, clock), clock, rate))
    emulator.faults = Faults(latency_ms=latency_ms)
    assert discovery.find_baudrate(url) == 38400
    emulator.world.set_speed(5, -5)
    discovery.stop_robot(url)
    assert abs(khepera_sim.truth().left_mm_s) < 1


@pytest.mark.khepera_sim(baud=9600)
def test_9600_baud_is_found_or_named_behind_a_port_that_ignores_our_rate(khepera_sim, monkeypatch):
    link, clock = VirtualLink(khepera_sim.emulator, khepera_sim.clock), khepera_sim.clock
    monkeypatch.setattr(discovery, "_line", lambda url, rate: Line(link, clock, rate))
    assert discovery.find_baudrate("socket://bridge") == 9600
    with pytest.raises(NoReply, match="give --baud 9600"):
        examine(Khepera(link, 38400, clock=clock))


def test_a_session_is_warned_of_a_line_that_runs_at_another_pace(robot):
    robot.baudrate = 9600
    warnings = []
    preflight(robot, avoid.task, Calibration.nominal(), None, warnings.append)
    (warning,) = warnings
    assert "as at 38400 baud, not 9600" in warning


@pytest.mark.parametrize(
    "delay", [lambda reply: 50e6, lambda reply: 0.2e6 * len(reply)], ids=["fixed", "long"]
)
def test_a_slow_camera_is_not_blamed_on_the_baud_rate(robot, khepera_sim, monkeypatch, delay):
    send = khepera_sim.emulator._send_reply

    def send_slowly(pieces, ready_ns):
        reply = pieces[0][1]
        send(pieces, ready_ns + round(delay(reply)) * reply.startswith(b"t,2"))

    monkeypatch.setattr(khepera_sim.emulator, "_send_reply", send_slowly)
    checkup = examine(robot, measure_baudrate=True)
    assert (checkup.baudrate, checkup.problems) == (38400, [])
    assert "The camera takes" in checkup.notes[0]


@pytest.mark.parametrize(
    ("readings", "model"),
    [
        (b"45,57,61,83,43,77,93,151", "khepera2"),  # near pykhepera's offsets, but no multiples of 4
        (b"4,0,8,4,0,0,4,0", "khepera1"),
        (b"1023,700,1023,900,400,200,3,6", "khepera1"),  # in a corner
    ],
)
def test_the_model_is_hinted_at_by_the_sensors_offsets(script, readings, model):
    script.replies |= {b"N": b"n,%b\r\n" % readings, b"O": b"o" + b",400" * 8 + b"\r\n", b"T,2,B": b""}
    assert examine(script.connect()).model == model


def test_the_search_for_the_baud_rate_names_an_echo(script, monkeypatch):
    script.replies = {each: each + b"\n" for each in (b"B", b"E", b"D,0,0")}
    monkeypatch.setattr(discovery, "_line", lambda url, rate: Line(script, script.clock, rate))
    with pytest.raises(NoReply, match="echoes our requests"):
        discovery.find_baudrate("robot")


def test_check_names_bad_sensors(script):
    script.replies |= {
        b"N": b"n,0,60,1020,60,60,60,60,60\r\n",
        b"O": b"o,400,400,400,400,400,400,400,60\r\n",
        b"T,2,N": b"t,2,n" + b",3" * 64 + b"\r\n",
    }
    checkup = examine(script.connect())
    dead, dazzled, flat = checkup.problems
    assert "sensor 0 (left)" in dead and "sensor 7 (rear left)" in dazzled and "lens" in flat
    assert "Saturated: sensor 2 (front left)" in checkup.notes[0]


@pytest.mark.slow
def test_check_on_a_port_moves_nothing(khepera_sim):
    result = khepera("check", "--port", khepera_sim.serve(), "--json")
    found = json.loads(result.stdout)
    assert (found["model"], found["gripper"], found["camera"], found["leash"]) == (
        "khepera2",
        True,
        True,
        None,
    )
    sent = {each.request.strip() for each in khepera_sim.emulator.log}
    assert sent == {b"D,0,0", *b"B E H N O T,1,B T,2,B T,2,N T,2,T emulator".split()}


def test_check_without_a_port_lists_them_and_opens_none(monkeypatch):
    monkeypatch.setattr(discovery, "serial_ports", lambda: {"COM3": "USB Serial Port"})
    monkeypatch.setattr(discovery, "WatchedLink", None)
    assert "COM3  USB Serial Port" in khepera("check").stdout


def test_check_fails_on_a_faulty_line_and_does_not_move(in_process, khepera_sim):
    khepera_sim.emulator.faults = Faults(dropped=0.1)
    result = khepera("check", "--port", "robot", "--move")
    assert result.exit_code == 1
    assert "Check the cable" in result.stdout and "mend the problems first" in result.stdout
    assert khepera_sim.truth().heading_deg == 0


def test_check_stores_a_passed_leash_and_keeps_the_rest_of_the_file(in_process, khepera_sim, tmp_path):
    before = replace(Calibration.nominal(), robot="blue", wheel_base_mm=54.5)
    before.save(tmp_path / "blue.yaml")
    result = khepera("check", "--port", "robot", "--move", "--calibration", tmp_path / "blue.yaml")
    assert (result.exit_code, "Passed" in result.stdout) == (0, True)
    assert Calibration.load(tmp_path / "blue.yaml") == replace(before, leash=True)
    assert (khepera_sim.truth().x_mm, khepera_sim.truth().y_mm) == pytest.approx((250, 250), abs=10)


def test_check_writes_a_survey_that_finds_what_the_robot_is_like(in_process, khepera_sim, tmp_path):
    (tmp_path / "khepera-survey-1.json").write_text("another robot's")
    assert "khepera-survey-2.json" in khepera("check", "--port", "robot", "--move").stdout
    text = (tmp_path / "khepera-survey-2.json").read_text()
    found = json.loads(text)
    assert '"error"' not in text and found["checkup"]["leash"]["passed"]
    assert found["refusals"]["nonsense"] == "Command not found\r\n"
    assert found["counters"]["H"] == "h,100000,-100000\r\n"
    assert (found["requests_in_flight"]["8"], found["silence"]["keeps_turning"]) == (8, True)
    assert found["speed"]["pulses_per_s_per_unit"] == pytest.approx(100, abs=3)
    assert found["restart"]["banner"].startswith("ROM of minirobot KHEPERA")
    assert [len(found["scan_periods"][code]) for code in "12"] == pytest.approx([20, 10], abs=2)
    arm = [each.request for each in khepera_sim.emulator.log if each.request.startswith(b"T,1,E")]
    assert arm and all(190 <= int(request[6:]) <= 240 for request in arm)
    assert abs(khepera_sim.truth().heading_deg) < 180


def test_a_probe_that_fails_is_recorded_and_the_survey_goes_on(robot, khepera_sim, monkeypatch):
    answer = khepera_sim.emulator.firmware.answer
    monkeypatch.setattr(
        khepera_sim.emulator.firmware, "answer", lambda line: answer(line.replace(b"K", b"Y"))
    )
    found = dict(survey(robot))
    assert "refused" in found["status"]["error"] and found["restart"]["banner"]


def test_check_doubts_another_models_file_but_refuses_nothing_on_a_hint(in_process, tmp_path):
    Calibration.nominal("khepera1").save(tmp_path / "old.yaml")
    result = khepera("check", "--port", "robot", "--calibration", tmp_path / "old.yaml")
    assert (result.exit_code, "Is it this robot's?" in result.stdout) == (0, True)


def with_firmware(monkeypatch, bench, instead_of_a_target):
    """A robot that hears these requests in place of each position target."""
    answer = bench.emulator.firmware.answer

    def altered(line):
        if not line.startswith(b"C"):
            return answer(line)
        replies = [answer(each) for each in instead_of_a_target(line)]
        return replies[-1] if replies[-1].startswith(b"z") else b"c\r\n"

    monkeypatch.setattr(bench.emulator.firmware, "answer", altered)


@pytest.mark.parametrize(
    ("firmware", "verdict"),
    [
        (lambda line: [b"J,20,16,20,16", line], "jerkily|still turned"),
        (lambda line: [b"D,0,0"], "jerkily"),
        (lambda line: [b"D,5,-5"], "still turned"),
        (lambda line: [b"Q"], "does not accept"),
    ],
    ids=["sluggish", "ignores", "runs on", "refuses"],
)
def test_firmware_that_does_not_follow_targets_fails_the_leash(
    robot, khepera_sim, monkeypatch, firmware, verdict
):
    with_firmware(monkeypatch, khepera_sim, firmware)
    trial = try_leash(robot)
    assert not trial.passed and not robot.leash
    assert any(word in trial.verdict for word in verdict.split("|"))
    khepera_sim.wait(0.5)
    assert robot.speeds() == (0, 0)


def test_the_leash_is_not_judged_on_wheels_that_do_not_turn(script):
    script.otherwise = b"d\r\n"
    with pytest.raises(Stalled, match="cannot be judged"):
        try_leash(script.connect())


@pytest.fixture
def terminal():
    ends = os.openpty()
    yield ends
    for end in ends:
        os.close(end)


@pytest.fixture
def port_at_9600(terminal, script):
    """A robot that, like real hardware, makes only noise unless the port is set to its rate."""
    import termios

    robot_end, host_end = terminal
    done = threading.Event()

    def serve():
        while not done.is_set():
            if select.select([robot_end], [], [], 0.02)[0]:
                script.write(os.read(robot_end, 1024))
                reply = script.read(0)
                os.write(robot_end, reply if termios.tcgetattr(host_end)[4] == termios.B9600 else b"\xf8\x80")

    thread = threading.Thread(target=serve)
    thread.start()
    yield os.ttyname(host_end)
    done.set()
    thread.join()


@needs_pty
def test_the_baud_rate_is_found_and_the_port_is_set_to_8n2(port_at_9600, terminal):
    import termios

    assert discovery.find_baudrate(port_at_9600) == 9600
    flags = termios.tcgetattr(terminal[1])[2]
    assert flags & (termios.CSIZE | termios.CSTOPB | termios.PARENB) == termios.CS8 | termios.CSTOPB


@needs_pty
def test_a_port_with_no_robot_is_explained(terminal, monkeypatch):
    monkeypatch.setattr(discovery, "BAUDRATES", (38400,))
    with pytest.raises(NoReply, match="Nothing came back"):
        discovery.find_baudrate(os.ttyname(terminal[1]))


def test_stop_stops_a_robot_left_running_with_its_first_bytes(khepera_sim):
    khepera_sim.place_robot(250, 250, 0)
    port = khepera_sim.serve()
    with khepera_sim.world() as world:
        world.set_speed(5, -5)
    assert khepera("stop", "--port", port).exit_code == 0
    assert khepera_sim.emulator.log[0].request == b"D,0,0\n"
    assert abs(khepera_sim.truth().left_mm_s) < 8


def driven(robot, *frames):
    console = Console(width=80, file=io.StringIO())
    keys = iter([*frames, ["q"]])
    driving.drive(
        robot, Calibration.nominal(), lambda: next(keys), lambda now: console.print(driving.render(now))
    )
    return console.file.getvalue()


def test_drive_moves_only_while_a_key_is_held(robot, khepera_sim):
    screen = driven(robot, ["up"], *[[]] * 30)
    assert 15 < khepera_sim.truth().x_mm - 250 < 35  # 40 mm/s for 0.6 s, though three seconds passed
    assert all(word in screen for word in ("front left", "odometry", "camera", "arm "))


def test_drive_turns_and_works_the_gripper(robot, khepera_sim):
    driven(robot, ["f", "c", "+"], *[["a"]] * 15)
    khepera_sim.wait(1)
    truth = khepera_sim.truth()
    assert truth.heading_deg > 45 and truth.arm > 240 and truth.jaw_mm < 5
    assert robot.speeds() == (0, 0)


@pytest.mark.khepera_sim(gripper=False, camera=False, baud=9600)
def test_drive_needs_no_turrets(robot):
    assert "gripper" not in driven(robot, ["f", "w"])


@needs_pty
def test_keys_are_read_without_waiting_and_the_terminal_is_restored(terminal, monkeypatch):
    import termios

    user, program = terminal
    before = termios.tcgetattr(program)
    with os.fdopen(program, closefd=False) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        with keyboard() as keys:
            assert keys() == []
            os.write(user, b"W\x1b[A\x1bOD \x1b")
            select.select([program], [], [], 5)
            assert keys() == ["w", "up", "left", " ", "\x1b"]
    assert termios.tcgetattr(program) == before
