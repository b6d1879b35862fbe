"""The simulator beside Enki, in ticks a CPU second on one core. Needs g++ and Debian's libenki-dev.

Both get the same arena, start and wheel commands, and compute 8 proximity readings and 64 fresh pixels on
every tick. Enki takes one physics step a tick, its fastest; ours takes one every 10 ms. The commands are open
loop because Debian's build of Enki never clears its proximity readings.
"""

import argparse
import itertools
import math
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from khepera import units
from khepera.clock import NS_PER_MS
from khepera_jit import compiled
from khepera_lab.experiment import Experiment
from khepera_lab.records import Records
from khepera_lab.runs import run_study
from khepera_lab.study import Study
from sim.arena import Arena, Obstacle
from sim.body import Body
from sim.planar import camera, infrared, motion
from sim.planar.state import State
from sim.world import World

TARGET = 2.0
TICK_MS = 30
BARE = replace(Body.nominal(), turrets=False)  # as Enki's is: an arm would hide the camera
TICKS, TICKS_PER_LEG, REPEATS = 100_000, 25, 5
LEGS = np.random.default_rng(1).integers(-10, 16, (TICKS // TICKS_PER_LEG, 2))  # left and right speeds


@dataclass(frozen=True)
class Drive:
    cpu_s: float
    travel_mm: float
    proximity: float  # summed over all ticks
    dark_ticks: float  # on which the middle pixel was dark

    def __post_init__(self) -> None:
        if not min(self.travel_mm, self.proximity, self.dark_ticks) > 0:
            sys.exit(f"the robot did not move, or did not see: {self}")


def drive(world: State, legs: np.ndarray, tick_ns: int) -> tuple[float, float, float]:
    travel_mm, proximity, dark_ticks = 0.0, 0, 0
    for leg in range(len(legs)):
        x, y = world.pose.x, world.pose.y
        motion.set_speed(world, legs[leg, 0], legs[leg, 1])
        for _ in range(TICKS_PER_LEG):
            motion.advance(world, world.time_ns + tick_ns)
            infrared.measure_proximity(world)
            camera.scan(world)
            camera.read_image(world)
            for sensor in range(units.SENSORS):
                proximity += world.proximity.readings[sensor]
            dark_ticks += world.camera.image[32] < 128
        travel_mm += math.hypot(world.pose.x - x, world.pose.y - y)
    return travel_mm, proximity, dark_ticks


compiled_drive = compiled(drive, boundscheck=False, records=1)


def drive_ours(arena: Arena, tick_ms: int) -> Drive:
    world = World(arena, BARE)
    compiled_drive(world.record, LEGS[:0], 0)
    start = time.process_time()
    seen = compiled_drive(world.record, LEGS, tick_ms * NS_PER_MS)
    return Drive(time.process_time() - start, *seen)


def drive_enki(program: Path, arena: Arena, tick_ms: int, legs: np.ndarray = LEGS) -> Drive:
    world = World(arena, BARE)
    start, ball_mm = world.truth(), arena.ball_diameter_mm
    scene = [
        (arena.width_mm, arena.height_mm),
        (start.x_mm, start.y_mm, math.radians(start.heading_deg), world.body.infrared.radius_mm),
        (len(arena.posts),),
        *((post.x_mm, post.y_mm, post.diameter_mm / 2, post.height_mm) for post in arena.posts),
        (arena.balls,),
        *((*place, ball_mm / 2, ball_mm) for place in start.balls),
        (tick_ms / 1000, TICKS_PER_LEG, len(legs)),
        *(legs * units.MM_S_PER_SPEED),
    ]
    text = "\n".join(" ".join(map(str, row)) for row in scene)
    return Drive(*map(float, subprocess.check_output([program], input=text, text=True).split()))


def race(program: Path, arena: Arena, tick_ms: int, repeats: int = REPEATS) -> tuple[float, float]:
    """The median ticks a CPU second of Enki and of ours, taking turns."""
    turns = [(drive_enki(program, arena, tick_ms), drive_ours(arena, tick_ms)) for _ in range(repeats)]
    enki, ours = (TICKS / statistics.median(each.cpu_s for each in side) for side in zip(*turns, strict=True))
    return enki, ours


def whole_study(program: Path, folder: Path, runs: int, **settings: Any) -> tuple[float, float]:
    """Ticks a CPU second of Enki's bare loop, and of a study with its records once all is loaded.

    Enki has the study's mean tick. It takes a turn after every run, since a shared computer's speed changes
    by the second.
    """
    first = run_study(Experiment(Study(runs=1, **settings)), folder / "first", jobs=1)
    ((tick_ms,),) = first.query("SELECT round(1000 * sum(seconds) / sum(ticks)) FROM trials")
    experiment, stints = Experiment(Study(runs=runs, **settings)), 10
    legs, enki_s, waited_s = itertools.cycle(np.split(LEGS, stints)), [], []

    def take_turn(_done: int, _total: int) -> None:
        paused_s = time.process_time()
        enki_s.append(drive_enki(program, Arena(), tick_ms, next(legs)).cpu_s)
        waited_s.append(time.process_time() - paused_s)

    start_s = time.process_time()
    records = run_study(experiment, folder / "timed", jobs=1, progress=take_turn)
    cpu_s = time.process_time() - start_s - sum(waited_s)
    ((ticks,),) = records.query("SELECT sum(ticks) FROM trials")
    return TICKS / stints / statistics.mean(enki_s), ticks / cpu_s


def whole_command(learner: str, runs: int, folder: Path) -> float:
    """Ticks a CPU second of `khepera run`, which also starts Python and writes the report."""
    out, start = folder / f"{learner}-command", os.times()
    command = [Path(sys.executable).with_name("khepera"), "run", "--jobs=1", f"--learner={learner}"]
    subprocess.run([*command, f"--runs={runs}", f"--out={out}"], check=True, capture_output=True)
    end = os.times()
    cpu_s = end.children_user + end.children_system - start.children_user - start.children_system
    return Records.read(out).query("SELECT sum(ticks) FROM trials")[0][0] / cpu_s


def crowded(objects: int) -> Arena:
    """A square metre: half of the objects are balls, and the rest the stick and a grid of posts."""
    places = [(200 + 130 * (i % 6), 200 + 130 * (i // 6)) for i in range(objects // 2 - 1)]
    return Arena(1000, 1000, objects // 2, obstacles=tuple(Obstacle(*at, 15, 100, 0.05) for at in places))


def show(name: str, enki: float, ours: float, remark: str = "") -> None:
    print(f"{name:48}{enki:>11,.0f}{ours:>11,.0f}{ours / enki:>7.2f}  {remark}", flush=True)


def built(folder: Path) -> Path:
    program = folder / "enki"
    if subprocess.call(["g++", "-O2", Path(__file__).with_suffix(".cpp"), "-lenki", "-o", program]):
        sys.exit("cannot build the driver for Enki: apt-get install g++ libenki-dev")
    return program


def main(runs: int, folder: Path) -> None:
    program = built(folder)
    print(f"{'ticks a CPU second':48}{'Enki':>11}{'ours':>11}{'ratio':>7}")
    for tick_ms in (10, TICK_MS):
        show(f"every sensor, {tick_ms} ms ticks", *race(program, Arena(), tick_ms), f"target {TARGET}")
    for learner in ("q-learning", "artdp"):
        enki, ours = whole_study(program, folder / learner, runs, learners=[learner])
        show(f"{learner}: {runs} runs with records", enki, ours, f"target {TARGET}")
        show(
            f"{learner}: the command, with its report",
            enki,
            whole_command(learner, runs, folder),
            f"target {TARGET}",
        )
    rates = {}
    for objects in (4, 8, 16, 32, 64):
        enki, rates[objects] = race(program, crowded(objects), TICK_MS, repeats=1)
        growth = f"costs {rates[4] / rates[objects]:.1f} times that of 4; target at most {objects // 4}"
        show(f"every sensor, {objects} objects in 1 m²", enki, rates[objects], growth if objects > 4 else "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="of each learner, in the whole studies")
    with TemporaryDirectory() as scratch:
        main(parser.parse_args().runs, Path(scratch))
