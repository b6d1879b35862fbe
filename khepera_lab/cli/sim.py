"""`khepera sim`: an emulated robot on a port."""

import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from khepera_lab.cli import shared
lazy from khepera.calibration import Calibration
lazy from khepera.calibration.procedure import Scene
lazy from khepera_lab.envs import twin_arena
lazy from khepera_lab.experiment import Experiment
lazy from khepera_lab.study import Study
lazy from khepera_lab.view.server import serving
lazy from khepera_lab.view.simulator import SimulatorPanel
lazy from sim.arena import Arena
lazy from sim.bench import Bench
lazy from sim.body import Body
lazy from sim.faults import Faults
lazy from sim.operator import SimulatedOperator


def sim(
    study: Annotated[Path | None, Argument(help="A study file to take the arena and robot from.")] = None,
    link: Annotated[Path | None, Option(help="The port's path. It appears when the robot is ready.")] = None,
    tcp: Annotated[
        int | None, Option(min=0, max=65535, help="Serve on this TCP port of 127.0.0.1; 0 picks a free one.")
    ] = None,
    task: shared.TaskOption = None,
    engine: shared.EngineOption = None,
    baud: shared.Baud = None,
    seed: Annotated[int | None, Option(help="For the scene, the noise and the faults.  [default: 1]")] = None,
    model: Annotated[str | None, Option(help="khepera1 or khepera2.  [default: khepera2]")] = None,
    robot_seed: Annotated[int | None, Option(min=0, help="Draw a plausible robot from this seed.")] = None,
    calibration: Annotated[Path | None, Option(help="Be the twin of this calibrated robot.")] = None,
    gripper: Annotated[bool, Option(help="Whether it has the gripper turret.")] = True,
    camera: Annotated[bool, Option(help="Whether it has the camera turret.")] = True,
    fault: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Such as garbled=0.01 or latency_ms=16.")
    ] = None,
    speed: Annotated[float, Option(help="Times real time. A client must keep the same time.")] = 1,
    hand: Annotated[
        bool, Option("--hand", help="Set the scenes of `khepera calibrate` by words on standard input.")
    ] = False,
    view: shared.ViewOption = False,
) -> None:
    """Serve an emulated robot on a port, until Ctrl-C. Prints the port's address."""
    settings = Study.load(
        study, task=task, seed=seed, engine=engine, baud=baud, model=model, calibration=calibration
    )
    robot = settings.robot
    twinned = Calibration.load(robot.calibration) if robot.calibration else None
    if twinned and model not in (None, twinned.model):
        raise ValueError(f"{robot.calibration} is of a {twinned.model}, not a {model}")
    body = Body.chosen(
        robot.model, twinned, settings.seed if robot_seed is None and robot.vary else robot_seed
    )
    faults = Faults.parse(fault or [], seed=settings.seed, latency_ms=robot.latency_ms)

    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(signal.Signals.__members__):
        signal.signal(signal.Signals[name], lambda *_: sys.exit(0))  # an orderly end, which removes the link
    arena = _arena(settings, twinned)
    bench = Bench(arena, body, settings.seed, robot.baud, faults, gripper, camera, settings.engine)
    with bench, ExitStack() as stack:
        print(bench.serve(link, tcp, speed), flush=True)
        print(f"A {body.model} is ready, at {robot.baud} baud. Ctrl-C ends it.", file=sys.stderr)
        if speed != 1:
            print(f"Its time is scaled: give `khepera run` the same --speed {speed:g}.", file=sys.stderr)
        if view:
            stack.enter_context(serving(SimulatorPanel(bench)))
        if hand:
            _lend_a_hand(bench)
        while bench.server and bench.server.running:
            time.sleep(0.2)


def _lend_a_hand(bench: Bench) -> None:
    """Answer each word with one line, until the input ends."""
    operator, scenes = SimulatedOperator(bench.emulator.world), {scene.name.lower(): scene for scene in Scene}
    advice = f"Type {', '.join(scenes)} or scatter to place things, or gap to measure from the wall in mm."
    print(advice, *(f"{name:>7}: {scene.value}" for name, scene in scenes.items()), sep="\n", file=sys.stderr)
    for word in filter(None, (line.strip().lower() for line in sys.stdin)):
        try:
            with bench.world():
                answer = operator.obey(word) if word in (*scenes, "gap", "scatter") else advice
        except ValueError as error:
            answer = f"Not done: {error}."
        print(answer, flush=True)


def _arena(study: Study, calibration: Calibration | None) -> Arena:
    """Without a task, any arena will do, even one with no ball or stick."""
    if not study.task:
        return twin_arena(study.make_arena(), study.arena, calibration)
    bare = study.changed({"learners": ["random"], "reset": None, "sweep": {}})
    return Experiment(bare).setup("random").arena
