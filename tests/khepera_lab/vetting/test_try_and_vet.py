import csv
import itertools

import pytest
from scipy.stats import binomtest

from khepera_lab import envs
from khepera_lab.cli.macros import _rate
from khepera_lab.vetting import vet
from khepera_lab.vetting.attempts import attempts
from macros import BALL_AND_STICK as TASK

pytestmark = pytest.mark.slow

# One compiled task serves for every fault, which a threshold selects.
FAULTY = """
from dataclasses import dataclass
from typing import NamedTuple
from khepera.tick import DONE, GRIPPER, KEEP, LOWER, drive, grip
from macros import Macro, Memory, Task
from macros.parts import elapsed_s

class State(NamedTuple):
    never: bool
    goal: bool

@dataclass(frozen=True)
class Thresholds:
    fault: float = 0

@dataclass
class Kept(Memory):
    thresholds: Thresholds = Thresholds()
    ticks: int = 0

def perceive(senses, memory):
    return State(False, False)

def reading(senses, index):
    return senses.proximity[index]  # out of bounds

def act(senses, memory):
    fault = memory.thresholds.fault
    memory.ticks += 1
    if fault == 1 and memory.ticks == 3:
        return drive(reading(senses, 8), 0)
    if fault == 2:
        return drive(100 / (senses.proximity[0] // 2000), 0)  # by zero
    if fault == 3:
        return drive(0, 300)
    if fault == 4 and elapsed_s(memory, senses) < 7:
        return drive(300, 0)
    if fault == 5 and not senses.arm_down and elapsed_s(memory, senses) < 2:
        return grip(LOWER, KEEP)
    if fault != 6:
        return DONE

def rare(senses, memory):
    return DONE

macros = Macro(act, limit_s=8), Macro(rare, needs="never")
task = Task("faulty", State, perceive, macros, Kept(), GRIPPER)
"""


def line_of(text):
    return next(number for number, line in enumerate(FAULTY.splitlines(), 1) if text in line)


@pytest.fixture
def faulty(tmp_path):
    def write(fault, source=FAULTY):
        (tmp_path / "macros.py").write_text(source)
        study = f"task: macros.py\nthresholds: {{fault: {fault}}}\nlearners: [random]\narena: {{balls: 0}}\n"
        (tmp_path / "study.yaml").write_text(study)
        return "study.yaml"

    return write


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        (1, f"macros.py, line {line_of('out of bounds')}: IndexError"),
        (3, "never ends: cut off in phase 0 by its limit of 8 s"),
        (4, "leaves the motors on: blocked at"),
        (5, "leaves the arm down"),
        (6, f"macros.py, line {line_of('def act')}: act returned None"),
    ],
)
def test_vetting_finds_each_kind_of_fault_and_its_seed_repeats_it(command, faulty, fault, finding):
    arguments = "vet", faulty(fault), "--macro", "act", "--situations"
    status, said = command(*arguments, 3, "--seed", 5)
    assert status == 1 and finding in said
    seed, situation = next(line for line in said.splitlines() if line.startswith("    seed ")).split(",", 1)
    assert situation in command(*arguments, 1, "--seed", seed.split()[1])[1]


def test_a_sound_macro_passes_but_one_that_never_starts_does_not(command, faulty):
    assert command("vet", faulty(0), "--macro", "act") == (0, "act: passed in 50 situations\n")
    status, said = command("vet", faulty(0), "--macro", "rare")
    assert status == 1 and "NOT TRIED" in said


@pytest.mark.parametrize(("fault", "text"), [(1, "out of bounds"), (2, "by zero")])
def test_an_error_in_a_compiled_macro_names_the_users_line(command, faulty, caplog, fault, text):
    status, said = command("run", faulty(fault), "--runs", 1, "--trials", 1, "--jobs", 1)
    assert (
        status == 1 and f"macros.py, line {line_of(text)}: " in said and "cannot compile" not in caplog.text
    )


@pytest.mark.parametrize(
    "statement", ["import json", "repr({1: open})", "undefined_name if index > 9 else 0"]
)
def test_what_numba_cannot_compile_still_runs_and_its_line_is_named(command, faulty, caplog, statement):
    source = FAULTY.replace("    return senses.prox", f"    {statement}\n    return senses.prox")
    status, _ = command("run", faulty(0, source), "--runs", 1, "--trials", 1, "--jobs", 1, "--no-report")
    assert status == 0 and f"macros.py, line {line_of('out of bounds')}: " in caplog.text


@pytest.mark.parametrize("macro", [macro.name for macro in TASK.macros])
def test_the_built_in_macros_pass_their_first_situations(macro):
    verdict = vet(envs.simulated(max_decisions=10_000), macro, situations=5)
    assert verdict.passed and verdict.situations == 5


def test_escape_ends_in_the_pocket_behind_the_stick():
    assert vet(envs.simulated(max_decisions=10_000), "escape", situations=1, seed=18).passed


def test_an_attempt_succeeds_when_the_macro_truly_does_its_job():
    env, outcomes = envs.simulated(), set()
    for attempt in itertools.islice(attempts(env, "grasp"), 20):
        assert TASK.decode(attempt.start).object_near and not TASK.decode(attempt.start).ball_held
        assert attempt.succeeded == (env.world.truth().held >= 0)
        outcomes.add(attempt.succeeded)
    assert outcomes == {False, True}


def test_try_shows_a_trace_and_a_rate_that_agree_with_its_file(command, tmp_path):
    status, said = command("try", "push_stick", "--times", 4, "--trace", "ticks.csv")
    with (tmp_path / "ticks.csv").open() as file:
        last = {row["attempt"]: row for row in csv.DictReader(file)}
    hits = sum("stick_hit" in row["features"] for row in last.values())
    assert (
        status == 0 and len(last) == 4 and f"achieved stick_hit in {hits} of 4" in said and " tilted " in said
    )
    assert "exists already" in command("try", "push_stick", "--trace", "ticks.csv")[1]


def test_try_runs_on_a_port_and_leaves_the_wheels_still(command, khepera_sim):
    status, said = command("try", "search", "--times", 1, "--port", khepera_sim.serve(speed=5), "--speed", 5)
    khepera_sim.wait(1)
    assert status == 0 and "of 1 attempts" in said and abs(khepera_sim.truth().left_mm_s) < 1


def test_a_misspelt_macro_is_refused_before_the_port_is_opened(command):
    assert "did you mean 'grasp'" in command("try", "grap", "--port", "nowhere")[1]


@pytest.mark.parametrize("hits", range(8))
def test_a_success_rate_has_scipys_exact_interval(hits):
    low, high = binomtest(hits, 7).proportion_ci()
    assert _rate([True] * hits + [False] * (7 - hits)).endswith(f"{low:.0%} to {high:.0%})")


def test_a_long_study_that_sweeps_is_tried_under_its_first_condition_and_says_so(command, write):
    study = write("{trials: 5000, sweep: {robot.baud: [9600, 38400]}}")
    status, said = command("try", "search", study, "--times", 1)
    assert status == 0 and "only the first: robot.baud=9600" in said
    assert said.startswith(command("try", "search", "--baud", 9600, "--times", 1)[1])
