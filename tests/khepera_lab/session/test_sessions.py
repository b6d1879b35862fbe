import dataclasses
import sqlite3
from contextlib import nullcontext
from datetime import datetime

import numpy as np
import pytest
from rich.console import Console

from khepera.calibration import Calibration
from khepera.transport.traffic import Playback
from khepera_lab import envs
from khepera_lab.records import Records, RecordsError
from khepera_lab.records.writer import Recorder
from khepera_lab.session import run_session
from khepera_lab.session.operators import Operator, OperatorNeeded
from khepera_lab.terminal import live
from khepera_lab.trial_loop import replay_decisions
from sim.body import Body
from sim.emulator import VirtualLink
from sim.faults import Faults


class Scripted(Operator):
    """Does things at given ticks of the trials: a letter is pressed, and a function is called."""

    present = True

    def __init__(self, bench, ticks=None, answers=""):
        super().__init__()
        self.bench, self.script, self.answers = bench, ticks or {}, list(answers)
        self.ticks, self.calls = 0, []

    def watch(self, status):
        self.status = status

    def key(self):
        self.ticks += self.status.macro != "getting ready"
        deed = self.script.pop(self.ticks, "")
        return (deed() or "") if callable(deed) else deed

    def wait(self, message):
        self.calls.append(message)
        assert told_to_stand(self.bench)
        self.bench.wait(1000)
        return self.answers.pop(0)


def told_to_stand(bench):
    speeds = [each.request for each in bench.emulator.log if each.request.startswith(b"D")]
    return speeds[-1].strip() == b"D,0,0"


def aborted(records):
    return (records.trials()["outcome"] == "aborted").tolist()


def test_learners_take_turns_and_trials_carry_their_robot_session_and_times(session, tmp_path):
    calibration = dataclasses.replace(Calibration.nominal(), robot="=Ada")
    calibration.save(tmp_path / "ada.yaml")
    settings = {"learners": ["random", "q-learning"], "block": 1, "max_decisions": 2, "call_after": 9}
    records = session(robot={"calibration": str(tmp_path / "ada.yaml")}, **settings)
    trials = records.trials().sort_values("started")
    assert trials["trial"].tolist() == [1, 1, 2, 2, 3, 3]
    assert set(zip(trials["robot"], trials["session"], strict=True)) == {("=Ada", 1)}
    assert all(datetime.fromisoformat(each).tzinfo for each in trials["finished"])
    assert records.sessions()[0]["calibration"]["offsets"] == list(calibration.offsets)
    assert ",'=Ada," in (tmp_path / "out" / "trials.csv").read_text()


def test_each_decision_is_on_disk_before_the_next_and_the_wheels_wait_for_it(
    session, khepera_sim, monkeypatch
):
    commit, seen = Recorder.commit, []

    def watched(recorder):
        assert told_to_stand(khepera_sim)
        commit(recorder)
        seen.append(len(Records.read(recorder.records.folder).decisions()))

    monkeypatch.setattr(Recorder, "commit", watched)
    records = session(trials=2)
    assert sorted(set(seen)) == list(range(len(records.decisions()) + 1))


def test_a_full_disk_ends_the_session_and_the_same_call_carries_on(
    session, on_port, khepera_sim, monkeypatch, tmp_path
):
    commit, commits = Recorder.commit, iter(range(5, -1, -1))

    def filling(recorder):
        if not next(commits):
            raise sqlite3.OperationalError("database or disk is full")
        commit(recorder)

    with (
        monkeypatch.context() as patch,
        pytest.raises(RecordsError, match=r"records\.sqlite: .* disk is full"),
    ):
        patch.setattr(Recorder, "commit", filling)
        session()
    assert told_to_stand(khepera_sim)
    (cut,) = Records.read(tmp_path / "out").history("q-learning", 1)
    assert (cut.outcome, cut.decisions) == ("aborted", 3)

    records = session(robot={"model": "khepera2", "latency_ms": 5})  # the robot is no part of the study
    history = records.history("q-learning", 1)
    assert history[0] == cut
    assert records.trials()["session"].tolist() == [1, 2, 2]
    rebuilt = on_port().learner("q-learning", records.seeds("q-learning", 1).learner)
    replay_decisions(history, rebuilt, on_port().masks)
    assert np.array_equal(rebuilt.action_values(), records.action_values("q-learning", 1))


@pytest.mark.slow
def test_a_reboot_and_spoilt_bytes_abort_nothing(session, khepera_sim):
    khepera_sim.emulator.faults = Faults.spoiling(0.01, seed=1)
    operator = Scripted(khepera_sim, {80: lambda: khepera_sim.inflict("reboot")})
    assert aborted(session(operator)) == [False] * 3
    assert operator.status.faults > 5


@pytest.mark.slow
def test_a_longer_outage_costs_one_trial(session, khepera_sim):
    khepera_sim.emulator.faults = Faults(unplug_ms=8000)
    operator = Scripted(khepera_sim, {10: lambda: khepera_sim.inflict("unplug")})
    assert session(operator, max_decisions=10).trials()["outcome"].value_counts()["aborted"] == 1
    assert not operator.calls


def test_with_nobody_there_a_dead_robot_ends_the_session_in_seconds(session, khepera_sim, tmp_path):
    class Nobody(Scripted):
        wait = Operator.wait

    khepera_sim.emulator.faults = Faults(silence_ms=60_000)
    began_ns = []

    def fall_silent():
        began_ns.append(khepera_sim.clock.now_ns())
        khepera_sim.inflict("silence")

    with pytest.raises(OperatorNeeded, match="may still be turning"):
        session(Nobody(khepera_sim, {10: fall_silent}))
    assert khepera_sim.clock.now_ns() - began_ns[0] < 20e9
    assert "aborted" in (tmp_path / "out" / "trials.csv").read_text()


@pytest.mark.slow
def test_repeated_time_outs_stop_the_robot_and_call_the_operator(session, khepera_sim):
    operator = Scripted(khepera_sim, answers=" q")
    records = session(operator, max_decisions=1, trials=9, call_after=2)
    assert len(records.trials()) == 4
    assert [call[:19] for call in operator.calls] == ["2 failures in a row"] * 2


def test_a_pause_stops_the_wheels_and_is_not_counted(session, khepera_sim):
    operator = Scripted(khepera_sim, {10: "p"}, answers="p")
    records = session(operator, trials=1, max_decisions=10)
    assert operator.calls == ["Paused."]
    assert aborted(records) == [False]
    assert records.trials()["seconds"].sum() < 200


@pytest.mark.slow
def test_the_operator_aborts_corrects_and_quits(session, khepera_sim):
    operator = Scripted(khepera_sim)
    keys = {("trial 1", 1): "a", ("trial 2", 1): "f", ("trial 3", 1): "s", ("trial 3", 2): "q"}
    operator.key = lambda: keys.pop((operator.status.trial[-7:], operator.status.decisions), "")
    trials = session(operator, trials=9, max_decisions=3).trials()
    assert trials["sensed_outcome"].tolist() == ["aborted", "timeout", "timeout"]
    assert trials["outcome"].tolist() == ["timeout", "success", "timeout"]


@pytest.mark.parametrize(("tick", "left"), [(0, 3), (1, 2)], ids=["getting ready", "in the first trial"])
def test_quitting_before_a_trial_has_finished_ends_calmly(khepera, khepera_sim, monkeypatch, tick, left):
    def in_process(experiment, folder, port, operator, **_):
        link = VirtualLink(khepera_sim.emulator, khepera_sim.clock)
        return run_session(experiment, folder, link, operator=operator, clock=khepera_sim.clock)

    operator = Scripted(khepera_sim, {tick: "p"}, answers="q")
    monkeypatch.setattr("khepera_lab.cli.run.terminal_operator", lambda remote: nullcontext(operator))
    monkeypatch.setattr("khepera_lab.cli.run.run_session", in_process)
    said = khepera("run", "--port", "robot", "--out", "out", "--learner", "random", "--trials", 3).err
    assert f"{left} of 3 trials are left. The same command carries on." in said


@pytest.mark.khepera_sim(body=Body.nominal("khepera1"))
def test_a_khepera_1_with_no_calibration_is_not_called_a_khepera_2(khepera, khepera_sim, monkeypatch):
    def in_process(experiment, folder, port, operator, **_):
        link = VirtualLink(khepera_sim.emulator, khepera_sim.clock)
        return run_session(experiment, folder, link, operator=operator, clock=khepera_sim.clock)

    operator, said = Scripted(khepera_sim, {0: "p"}, answers="q"), []
    operator.say = said.append
    monkeypatch.setattr("khepera_lab.cli.run.terminal_operator", lambda remote: nullcontext(operator))
    monkeypatch.setattr("khepera_lab.cli.run.run_session", in_process)
    khepera("run", "--port", "robot", "--out", "out", "--learner", "random")
    assert Records.read("out").sessions()[0]["calibration"]["model"] == "khepera1"
    assert "khepera2" not in "".join(said)


@pytest.mark.slow
def test_repeats_on_record_leave_the_count_of_trials_to_come_right(session, on_port, khepera_sim, tmp_path):
    settings = {"trials": 2, "max_decisions": 1, "call_after": 99, "learners": ["handcrafted", "random"]}
    link, operator = VirtualLink(khepera_sim.emulator, khepera_sim.clock), Scripted(khepera_sim, {1: "q"})
    run_session(on_port(**settings), tmp_path / "out", link, clock=khepera_sim.clock, until_settled=True)
    session(operator, runs=2, **settings)
    assert operator.status.total - operator.status.done == 3


def test_reset_by_the_operator_waits_before_each_trial_and_needs_a_terminal(session, khepera_sim):
    with pytest.raises(ValueError, match="needs a terminal"):
        session(reset="operator")
    operator = Scripted(khepera_sim, answers="   ")
    session(operator, reset="operator", max_decisions=1)
    assert operator.calls == [f"Set the arena for q-learning, run 1, trial {n}." for n in (1, 2, 3)]


def test_a_second_abort_in_a_hurry_does_not_start_the_next_trial(session, khepera_sim):
    operator = Scripted(khepera_sim, {1: "a"}, answers=" aq")
    assert aborted(session(operator, reset="operator", max_decisions=1)) == [True]


@pytest.mark.slow
def test_a_twisted_tether_is_remembered_and_unwound_uncounted(session, khepera_sim):
    records = session(Scripted(khepera_sim, {1: "q"}))
    with sqlite3.connect(records.folder / "records.sqlite") as database:
        database.execute("UPDATE sessions SET turns = 5.2")
    database.close()
    left, right = khepera_sim.emulator.world.counters()
    records = session(trials=3)
    now_left, now_right = khepera_sim.emulator.world.counters()
    nominal = Calibration.nominal()
    turned = (now_right - right - now_left + left) * nominal.mm_per_pulse / nominal.wheel_base_mm / 2 / np.pi
    assert records.sessions()[1]["turns"] == pytest.approx(5.2 + turned, abs=0.05)
    assert abs(5.2 + turned) < 3


def test_the_leash_is_used_where_the_calibration_says_so(session, khepera_sim, tmp_path):
    dataclasses.replace(Calibration.nominal(), leash=True).save(tmp_path / "robot.yaml")
    session(trials=1, robot={"calibration": str(tmp_path / "robot.yaml")})
    requests = [each.request.strip() for each in khepera_sim.emulator.log]
    assert {each for each in requests if each.startswith(b"D")} == {b"D,0,0"}
    assert sum(each.startswith(b"C") for each in requests) > 10


@pytest.mark.slow
def test_recorded_traffic_plays_a_faulty_session_again(session, on_port, khepera_sim, tmp_path):
    khepera_sim.emulator.faults = Faults.spoiling(0.01, seed=2)
    recorded = session(trials=2, traffic=tmp_path / "line.jsonl")
    link = Playback(tmp_path / "line.jsonl")
    again = run_session(on_port(trials=2), tmp_path / "again", link, clock=link.clock)
    assert again.history("q-learning", 1) == recorded.history("q-learning", 1)


def test_a_jammed_arm_calls_the_operator_and_does_not_strain(session, khepera_sim, monkeypatch):
    monkeypatch.setattr(khepera_sim.emulator.world, "arm", lambda: 230)
    with pytest.raises(OperatorNeeded, match="does not rise from 230 to 160"):
        session()
    targets = [each.request for each in khepera_sim.emulator.log if each.request.startswith(b"T,1,E")]
    assert targets[-1].strip() == b"T,1,E,230"
    assert khepera_sim.emulator.world.counters() == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("jams_at", "verb"), [(240, "rise"), (0, "go down")])
def test_an_arm_that_jams_in_a_trial_aborts_it_unlearnt_and_calls_the_operator(
    session, khepera_sim, jams_at, verb
):
    world, operator, jam, calls = khepera_sim.emulator.world, Scripted(khepera_sim), {}, []
    arm_per_s = world.state.body.arm_per_s

    def jam_in_a_grasp():
        status = operator.status
        if (
            not jam
            and status.macro == "grasp"
            and world.state.gripper.arm_goal > 240
            and world.arm() > jams_at
        ):
            world.state.body.arm_per_s = 0
            jam.update(ns=khepera_sim.clock.now_ns(), decisions=status.decisions)
        return "a" if calls and status.decisions else ""

    def free_it(message):
        calls.append(message)
        assert told_to_stand(khepera_sim) and world.state.gripper.arm_goal == world.arm()
        assert khepera_sim.clock.now_ns() - jam["ns"] < 15e9
        world.state.body.arm_per_s = arm_per_s
        return " "

    operator.key, operator.wait = jam_in_a_grasp, free_it
    cut, following = session(operator, learners=["handcrafted"], trials=2).history("handcrafted", 1)
    assert (cut.outcome, cut.decisions, following.decisions) == ("aborted", jam["decisions"], 1)
    assert [f"does not {verb}" in call for call in calls] == [True]


@pytest.mark.slow
@pytest.mark.parametrize("shut", [False, True])
def test_jaws_that_jam_are_named_within_the_trial(session, khepera_sim, shut):
    world, operator = khepera_sim.emulator.world, Scripted(khepera_sim, answers="q")

    def jam():
        if operator.status.decisions and (world.truth().jaw_mm < 1) == shut:
            world.alter(jaws_jammed=True)
        return ""

    operator.key = jam
    records = session(operator, learners=["handcrafted"], trials=5, max_decisions=150)
    assert "jaws are jammed" in operator.calls[0] and aborted(records) == [True]


@pytest.mark.slow
@pytest.mark.parametrize(("doubt_deg", "cut"), [(400, False), (600, True)])
def test_the_operator_is_called_when_the_tethers_count_is_in_doubt(
    session, khepera_sim, monkeypatch, doubt_deg, cut
):
    operator, on_robot = Scripted(khepera_sim, answers=" "), envs.on_robot

    def doubting(*arguments, **options):
        env = on_robot(*arguments, **options)
        operator.script[5] = lambda: setattr(env.senses.tether, "lost_deg", doubt_deg)
        return env

    monkeypatch.setattr(envs, "on_robot", doubting)
    assert aborted(session(operator, trials=2)) == [cut, False]
    assert ["twist" in call for call in operator.calls] == [True]


def test_a_session_that_ends_to_have_the_cable_untwisted_leaves_no_twist_on_record(
    session, khepera_sim, monkeypatch, tmp_path
):
    operator, on_robot = Scripted(khepera_sim), envs.on_robot
    operator.wait = Operator().wait

    def doubting(*arguments, **options):
        env = on_robot(*arguments, **options)

        def lose_count():
            env.turns = 1
            env.senses.tether.lost_deg = 600

        operator.script[1] = lose_count
        return env

    monkeypatch.setattr(envs, "on_robot", doubting)
    with pytest.raises(OperatorNeeded, match="Untwist"):
        session(operator)
    assert Records.read(tmp_path / "out").sessions()[0]["turns"] == pytest.approx(0)


def test_ctrl_c_does_not_leave_the_arm_down(session, khepera_sim):
    def interrupt_when_lowered():
        if khepera_sim.truth().arm > 240:
            raise KeyboardInterrupt
        return ""

    operator = Operator()
    operator.key = interrupt_when_lowered
    with pytest.raises(KeyboardInterrupt):
        session(operator, learners=["handcrafted"], max_decisions=150)
    khepera_sim.wait(2)
    assert khepera_sim.truth().arm == pytest.approx(160, abs=1)


def test_a_stop_garbled_into_a_speed_does_not_last_through_a_pause(session, khepera_sim, monkeypatch):
    write, garbled = VirtualLink.write, []

    def garbling(link, data):
        write(link, garbled.pop() if garbled and data == b"D,0,0\n" else data)

    def pause():
        garbled.append(b"D,0,8\n")
        return "p"

    monkeypatch.setattr(VirtualLink, "write", garbling)
    operator = Scripted(khepera_sim, {10: pause}, answers="q")  # which checks that the wheels are still
    session(operator)
    assert (operator.calls, garbled) == (["Paused."], [])


def test_an_hour_with_the_host_frozen_is_no_part_of_a_trial(session, khepera_sim):
    def freeze():
        khepera_sim.emulator.world.set_speed(0, 0)  # as the watchdog would
        khepera_sim.wait(3600)

    records = session(Scripted(khepera_sim, {10: freeze}), trials=1)
    assert records.trials()["seconds"].sum() < 200


def test_quitting_once_the_cable_is_back_is_no_error(session, khepera_sim):
    khepera_sim.emulator.faults = Faults(unplug_ms=60_000)
    operator = Scripted(khepera_sim, {10: lambda: khepera_sim.inflict("unplug")})
    operator.wait = lambda message: khepera_sim.wait(60) or "q"
    assert aborted(session(operator)) == [True]


@pytest.mark.slow
def test_the_live_view_shows_the_session_and_takes_no_label_for_markup(session, khepera_sim):
    operator = Scripted(khepera_sim)
    session(operator, trials=2, learners=[{"name": "random", "label": "a[/b]"}])
    console = Console(width=100)
    with console.capture() as screen:
        console.print(live.render(operator.status))
    for part in (
        "a[/b], run 1, trial 2",
        "2 of 2 done",
        "0:00:00 left",
        "ticks/s",
        "lately",
        "camera",
        "p pause",
    ):
        assert part in screen.get()
