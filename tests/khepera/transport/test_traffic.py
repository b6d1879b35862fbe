"""Recording a line's traffic, and playing it back."""

import os
from pathlib import Path

import pytest

from khepera import Khepera, KheperaError
from sim.faults import Faults

HOSTILE = Faults.spoiling(0.2, seed=5, reboot=0.01, unplug=0.01, unplug_ms=2000, late_ms=500)


def errand(robot, steps):
    seen = []
    for step in range(steps):
        try:
            robot.gripper.set_arm(180 + step % 2)
            seen.append((robot.proximity(), robot.counters(), robot.faults, robot.reboots))
        except KheperaError as error:
            seen.append(str(error))
    return seen


@pytest.fixture
def recording(khepera_sim, tmp_path):
    path = tmp_path / "traffic.jsonl"
    with khepera_sim.connect(record=path) as robot:
        robot.proximity()
    return path


def last_reading(recording):
    """The index of the line that asks for the proximity sensors after connecting."""
    return max(index for index, line in enumerate(recording.read_text().splitlines()) if '"N' in line)


def test_playback_repeats_readings_faults_errors_and_time(khepera_sim, tmp_path):
    robot = khepera_sim.connect(record=tmp_path / "field.jsonl")
    khepera_sim.emulator.faults = HOSTILE
    seen = errand(robot, 200)
    assert robot.reboots and any(isinstance(each, str) for each in seen)
    again = Khepera.playback(tmp_path / "field.jsonl")
    assert errand(again, 200) == seen
    assert again.clock.now_ns() == robot.clock.now_ns()


def test_a_recording_from_a_real_port_plays_back(khepera_sim, tmp_path):
    khepera_sim.serve()
    with khepera_sim.connect(record=tmp_path / "field.jsonl") as robot:
        khepera_sim.inflict("reboot")
        seen = errand(robot, 5)
    with Khepera.playback(tmp_path / "field.jsonl") as again:
        assert errand(again, 5) == seen


def test_a_recording_of_release_0_1_plays_as_it_did():
    with Khepera.playback(Path(__file__).with_name("format_1.jsonl")) as robot:
        robot.set_speed(10, 10)
        assert robot.pose() == (0, 0, 0)
        assert robot.pose().x_mm == pytest.approx(78, abs=0.01)
        assert robot.proximity() == (64, 64, 60, 64, 68, 68, 64, 64)
        robot.restart()
        assert robot.pose() == (0, 0, 0)


def test_asking_something_else_names_the_line(recording):
    with pytest.raises(KheperaError, match=rf"line {last_reading(recording) + 1}: the driver sent b'O\\n'"):
        Khepera.playback(recording).ambient()


def test_a_recording_cut_short_plays_up_to_the_cut(recording):
    lines = recording.read_bytes().splitlines(keepends=True)
    cut = last_reading(recording) + 2
    recording.write_bytes(b"".join(lines[:cut]) + lines[cut][:9])
    robot = Khepera.playback(recording)
    assert len(robot.proximity()) == 8
    with pytest.raises(KheperaError, match="ends before"):
        robot.stop()


def test_a_recording_that_an_editor_saved_again_still_plays(recording):
    expected = Khepera.playback(recording).proximity()
    recording.write_bytes(b"\xef\xbb\xbf" + recording.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    assert Khepera.playback(recording).proximity() == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a,b\n",
        "[1]\n",
        '{"format": "khepera-traffic", "version": 3, "baudrate": 38400, "timeout_s": 0.2}\n',
    ],
)
def test_another_kind_of_file_is_refused(tmp_path, text):
    (tmp_path / "other").write_text(text)
    with pytest.raises(KheperaError, match="traffic recording"):
        Khepera.playback(tmp_path / "other")


def test_a_recording_is_never_overwritten(recording, khepera_sim):
    before = recording.read_bytes()
    with pytest.raises(KheperaError, match="cannot record"):
        khepera_sim.connect(record=recording)
    assert recording.read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_ends_the_recording_and_not_the_driving(khepera_sim, tmp_path, caplog):
    import resource

    robot = khepera_sim.connect(record=tmp_path / "field.jsonl")
    robot.proximity()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / "field.jsonl").stat().st_size, limits[1]))
    try:
        robot.proximity()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert robot.faults == 0
    assert "ends here" in caplog.text
