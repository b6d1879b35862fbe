"""The MuJoCo engine: its speed, with sensors read as in a task, and which strokes free a ball."""

import statistics
import time
from dataclasses import replace

import numpy as np

from khepera.clock import NS_PER_S
from khepera_lab import envs
from sim.arena import Arena
from sim.body import Body
from sim.rigid import RigidWorld

TICK_NS = 28_000_000  # 36 readings of the proximity sensors a second, and an image at every sixth
SECONDS = 30
ROBOTS = range(4)
DECISIONS = 40
# The gap from the body to the ball when it is gripped, the arm's value then and in the stroke, and the speed.
STROKES = (12, 249, 249, 12), (12, 255, 255, 30), (12, 249, 185, 30), (12, 249, 185, 45), (20, 249, 200, 30)


def roaming(world: RigidWorld, tick: int, random: np.random.Generator) -> None:
    """New speeds every second, and now and then another pose. It runs into things, and takes no notice."""
    if tick % 36 == 0:
        world.set_speed(*random.integers(-10, 21, 2).tolist())
    if tick % 180 == 0:
        world.set_arm(int(random.choice([170, 249])))
        world.set_jaws(random.random() < 0.5)


def carrying(world: RigidWorld, tick: int, random: np.random.Generator) -> None:
    if tick == 0:
        world.place_robot(250, 250)
        world.place_ball(0, 250 + world.body.arm_length_mm + 12, 250)
        world.set_arm(249)
    elif tick == 50:
        world.set_jaws(True)
    elif tick == 80:
        world.set_arm(200)
        world.set_speed(8, 15)


def pushing(world: RigidWorld, tick: int, random: np.random.Generator) -> None:
    """The worst case: with its arm against a wall all the time."""
    if tick == 0:
        world.place_robot(400, 250)
        world.set_arm(230)
        world.set_speed(12, 12)


def engine_speed(script, seed: int) -> float:
    world = RigidWorld(Arena(), Body.drawn(("khepera1", "khepera2")[seed % 2], seed), seed)
    random, start_s = np.random.default_rng(seed), time.process_time()
    for tick in range(SECONDS * NS_PER_S // TICK_NS):
        script(world, tick, random)
        world.advance(tick * TICK_NS)
        world.proximity(), world.counters(), world.presence()
        if tick % 6 == 0:
            world.image()
    return SECONDS / (time.process_time() - start_s)


def task_speed(seed: int) -> float:
    """The handcrafted policy, through the macros in Python, the driver and the emulator."""
    with envs.simulated(engine="mujoco") as env:
        (state, _), start_s = env.reset(seed=seed), time.process_time()
        for _ in range(DECISIONS):
            state, _, ended, timed_out, _ = env.step(env.task.handcrafted_action(state))
            if ended or timed_out:
                state, _ = env.reset()
        return env.world.truth().time_s / (time.process_time() - start_s)


def run(world: RigidWorld, seconds: float) -> None:
    world.advance(round((world.truth().time_s + seconds) * NS_PER_S))


def frees(force_n: float, seed: int, gap_mm: float, gripping: int, striking: int, speed: int) -> int:
    """Whether three strokes, each up to 3 mm off the stick's middle, knock the ball out."""
    world = RigidWorld(Arena(balls=1), replace(Body.nominal("khepera1"), finger_force_n=force_n), seed)
    world.place_robot(300, 120, 180)
    world.place_ball(0, 255 - gap_mm, 120)
    for order, value in (world.set_arm, gripping), (world.set_jaws, True), (world.set_arm, striking):
        order(value)
        run(world, 0.8)
    for aside_mm in np.random.default_rng(seed).uniform(-3, 3, 3):
        world.place_robot(260, 120 + aside_mm, 180)
        for wheels, seconds in (speed, 0.2 + 14 / speed), (-10, 0.4), (0, 0.2):
            world.set_speed(wheels, wheels)
            run(world, seconds)
    return world.truth().knocked_out


def report(name: str, speeds: list[float]) -> None:
    print(
        f"{name:>14}: {statistics.median(speeds):4.0f} × real time in the median, {min(speeds):.0f} at least",
        flush=True,
    )


def main() -> None:
    for script in roaming, carrying, pushing:
        report(script.__name__, [engine_speed(script, seed) for seed in ROBOTS])
    report("the whole task", [task_speed(seed) for seed in ROBOTS])
    for stroke in STROKES:
        freed = [sum(frees(force_n, seed, *stroke) for seed in range(8)) for force_n in (0.5, 1, 2)]
        print(f"gap, arm, arm and speed {stroke}: {freed} of 8 freed, at 0.5, 1 and 2 N")


if __name__ == "__main__":
    main()
