"""Whether ball and stick works on robots that its macros were not written for, in the MuJoCo engine.

    python benchmarks/robots.py [robots] [guesses] [lines] [tether]

Each robot is calibrated by the simulated operator, and nothing is set by hand. The macros were designed on
seeds below 100. The four parts take about 10, 5, 2 and 12 minutes of one core.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

from khepera import KheperaError
from khepera.calibration.procedure import calibrate
from khepera.control.tether import URGENT_DOUBT_DEG, doubt_deg
from khepera_lab import envs
from khepera_lab.envs.backends import EmulatedBackend
from macros import BALL_AND_STICK as TASK
from macros import TaskEnv
from macros.tasks.ball_and_stick.practice import practise
from sim.bench import Bench
from sim.body import Body
from sim.operator import SimulatedOperator

FIRST_SEED = 10_000
DECISIONS, SECONDS, SENSED, TRUE, TWIST, CALLED = range(6)

# Each is one way in which a real robot may differ from what the sources suggest.
WRONG_GUESSES = {
    "the arm reads 4 counts high": {"arm_reading_offset": 4},
    "the arm reads 4 counts low": {"arm_reading_offset": -4},
    "the arm sags 4 counts under a ball": {"arm_sag": 4},
    "the gripper starts 0.25 s late": {"arm_dead_time_s": 0.25},
    "presence reads 0 or 1": {"presence_full": 1},
    "presence reads under 100": {"presence_full": 80},
    "presence is inverted": {"presence_empty": 255, "presence_full": 0},
    "the fingers reach 33 mm beyond the body": {"arm_length_mm": 48, "finger_length_mm": 30},
    "the fingers reach 50 mm beyond the body": {"arm_length_mm": 58, "finger_length_mm": 37},
    "the arm's scale is Webots'": {"arm_deg_per_count": 1.24},
    "the image is mirrored": {"image_mirrored": True},
    "the image is blurred by 1.5 pixels": {"blur_pixels": 1.5},
    "daylight adds 40 counts after calibrating": {"daylight": 40},
    "readings are not multiples of 4": {"reading_step": 1},
    "the camera takes 50 ms to answer": {"camera_delay_ms": 50},
    "the version reply is KiKS's": {"version_reply": 1},
    "the version reply is Webots'": {"version_reply": 2},
    "the wheels differ by 1%": {"wheel_mismatch": 0.01},
    "black returns a tenth of the infrared": {"black_reflectance": 0.1},
}


def drawn(number):
    return Body.drawn(f"khepera{1 + number % 2}", FIRST_SEED + number)


def calibration_of(body, baud=38400):
    """With the minutes that it took. Daylight comes only afterwards."""
    with Bench(
        envs.arena_of(TASK, {"balls": 1}), replace(body, daylight=0), baud=baud, engine="mujoco"
    ) as bench:
        found = calibrate(
            bench.connect(), SimulatedOperator(bench.emulator.world), "benchmark", practise=practise
        )
        return found, bench.clock.now_ns() / 60e9


def rigid(body, calibration, reset, baud=38400):
    emulator = Bench(envs.arena_of(TASK), body, baud=baud, engine="mujoco").emulator
    return TaskEnv(EmulatedBackend(TASK, calibration, emulator), reset)


def trials(env, count, seed, call_after=None):
    """A row for each handcrafted trial.

    With `call_after`, it stops as a session does: after so many failures in a row, at a jammed arm, or with
    the tether's count in doubt. The operator then untwists the cable and sets the arena afresh.
    """
    rows, afresh, failures = np.zeros((count, 6)), True, 0
    for number, row in enumerate(rows):
        state, _ = env.reset(seed=FIRST_SEED + seed + 1000 * number if afresh else None)
        if afresh:
            origin_deg = env.world.truth().heading_deg - 360 * env.turns
        over = urgent = False
        while not over:
            state, _, ended, timed_out, info = env.step(TASK.handcrafted_action(state))
            row[:SENSED] += 1, info["seconds"]
            row[TWIST] = max(row[TWIST], abs(env.world.truth().heading_deg - origin_deg) / 360)
            urgent = call_after and (doubt_deg(env.senses.tether) > URGENT_DOUBT_DEG or not env.senses.arm_up)
            over = ended or timed_out or urgent
        failures = 0 if ended else failures + 1
        afresh = bool(call_after and (urgent or env.turns_in_doubt or failures == call_after))
        row[SENSED], row[TRUE], row[CALLED] = ended, ended and info["true_success"], afresh
        if afresh:
            env.turns = failures = 0
    return rows


def one_robot(number):
    body = drawn(number)
    try:
        found, minutes = calibration_of(body)
    except KheperaError as error:
        return str(error)
    scattered, unattended = (
        trials(rigid(body, found, reset), 12, number) for reset in ("scatter", "carry-on")
    )
    twin = trials(envs.simulated(calibration=found), 200, number)
    return scattered, unattended, twin, minutes, abs(found.wheel_mismatch - body.wheel_mismatch)


def robots(pool):
    results = list(pool.map(one_robot, range(30)))
    for number, result in enumerate(results):
        if isinstance(result, str):
            print(f"  robot {number} was not calibrated: {result}")
    scattered, unattended, twin, minutes, mismatch = map(
        np.array, zip(*(each for each in results if not isinstance(each, str)), strict=True)
    )
    print(
        f"30 drawn robots: {len(minutes)} calibrated (target 27), in {np.median(minutes):.1f} minutes, at "
        f"most {minutes.max():.1f}"
    )
    print(f"  the wheels' mismatch is found to {np.median(mismatch):.2%}, at worst {mismatch.max():.2%}")
    for name, rows, target in ("scattered", scattered, 95), ("unattended", unattended, 90):
        print(
            f"  12 {name} trials on each: {rows[..., TRUE].mean():.1%} truly succeed (target {target}%), "
            f"{rows[..., TRUE].mean(axis=1).min():.0%} on the worst robot; "
            f"{rows[..., TRUE].sum() / rows[..., SENSED].sum():.1%} of sensed successes are true (98%); "
            f"{rows[..., DECISIONS].mean():.1f} decisions, {rows[..., SECONDS].mean():.0f} s"
        )
    print(f"  their twins in the fast engine: {twin[..., TRUE].mean():.1%} truly succeed")
    for name, column in ("decisions", DECISIONS), ("seconds", SECONDS):
        ratios = twin[..., column].mean(axis=1) / scattered[..., column].mean(axis=1)
        print(
            f"{name}: off by {np.median(abs(ratios - 1)):.0%} in the median (25%); ratio "
            f"{np.median(ratios):.2f}"
        )


def one_guess(name):
    body = replace(Body.nominal(), **WRONG_GUESSES[name])
    try:
        env = rigid(body, calibration_of(body)[0], "scatter")
        return f"{trials(env, 20, len(name))[:, TRUE].sum():.0f} of 20"
    except KheperaError as error:
        return str(error)


def guesses(pool):
    print("True successes with one guess wrong (target 90%)")
    for name, result in zip(WRONG_GUESSES, pool.map(one_guess, WRONG_GUESSES), strict=True):
        print(f"  {name}: {result}", flush=True)


def one_line(number, baud=9600):
    body = drawn(number)
    found, minutes = calibration_of(body, baud)
    return trials(rigid(body, found, "scatter", baud), 10, number)[:, TRUE].mean(), minutes


def lines(pool):
    success, minutes = np.array(list(pool.map(one_line, range(6)))).T
    print(
        f"6 robots at 9600 baud: {success.mean():.0%} truly succeed; calibrating takes up to "
        f"{minutes.max():.1f} minutes"
    )


def one_tether(number):
    """The first is in MuJoCo, with the most uneven wheels; the rest are in the fast engine."""
    if number == 0:
        body = replace(drawn(number), wheel_mismatch=0.01)
        env = rigid(body, calibration_of(body)[0], "carry-on")
    else:
        env = envs.simulated(model=drawn(number).model, robot_seed=3 * FIRST_SEED + number, reset="carry-on")
    rows = trials(env, 1000, number, call_after=5)
    return rows[:, TWIST].max(), rows[:, CALLED].sum(), rows[:, TRUE].mean()


def tether(pool):
    print("1,000 unattended trials on each robot (target: under 4 turns)")
    for number, (twist, calls, success) in enumerate(pool.map(one_tether, range(13))):
        engine = "fast" if number else "MuJoCo"
        print(
            f"  {engine}: {twist:.1f} turns at most, {calls:.0f} calls for the operator, {success:.1%} truly "
            "succeed"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (robots, guesses, lines, tether)}
    with ProcessPoolExecutor() as workers:
        for name in sys.argv[1:] or parts:
            parts[name](workers)
