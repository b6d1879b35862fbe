"""Draws the manual's pictures of the arena, the sensors, the macros and a trial, from the simulator.

python docs/tools/pictures.py
"""

import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Circle

from khepera import Pose, tick
from khepera_lab import envs
from khepera_lab.experiment import Experiment
from khepera_lab.replay import trace
from khepera_lab.replay.animation import animate
from khepera_lab.runs import run_study
from khepera_lab.study import Study
from khepera_lab.view.frames import Filming
from macros.tasks.ball_and_stick import grasping, roaming, striking
from sim import drawing
from sim.body import PIVOT_FORWARD_MM, PIVOT_HEIGHT_MM
from sim.drawing import Backdrop, Shape

DOCS = Path(__file__).parents[1]
SENSORS = "LEFT LEFT_DIAGONAL FRONT_LEFT FRONT_RIGHT RIGHT_DIAGONAL RIGHT REAR_RIGHT REAR_LEFT".split()  # noqa: SIM905
PHASES = {
    "search": {roaming.LOOK_ROUND: "look round", roaming.TURN: "turn", roaming.DRIVE: "drive"},
    "escape": {roaming.BACK_OFF: "back off", roaming.TURN: "turn", roaming.DRIVE: "drive clear"},
    "grasp": {
        grasping.LINE_UP: "line up",
        grasping.PROBE: "ball or wall?",
        grasping.STAND_OFF: "lower",
        grasping.CREEP: "creep",
        grasping.CLOSING: "close",
        grasping.LIFT: "lift",
    },
    "approach": {0: "steer"},
    "push_stick": {
        striking.CHECK: "line up",
        striking.TILTING: "tilt",
        striking.STROKE: "strike",
        striking.WITHDRAW: "back off",
        striking.LIFT: "lift",
    },
}


def show(axes, back, shapes, path=()):
    left, bottom, width, height = back.box_mm
    axes.imshow(drawing.paint(back, shapes, path), extent=(left, left + width, bottom, bottom + height))


def label(axes, text, point, place):
    axes.annotate(text, point, place, ha="center", va="center", arrowprops={"arrowstyle": "-", "lw": 0.7})


def arena(env):
    env.reset(seed=1)
    world, figure = env.world, Figure(figsize=(4.6, 4.4), layout="constrained")
    world.place_robot(360, 300, heading_deg=215)
    for ball, place in enumerate([(40, 400), (465, 35), (300, 465)]):
        world.place_ball(ball, *place)
    axes, stick = figure.subplots(), world.arena.stick
    show(axes, drawing.backdrop(world.arena), drawing.scene(world.arena, world.body, world.truth()))
    label(axes, f"stick, at ({stick.x_mm:g}, {stick.y_mm:g})", (stick.x_mm, stick.y_mm), (280, 70))
    label(axes, "ball", (58, 400), (130, 400))
    label(axes, "robot", (380, 325), (430, 385))
    label(axes, "the camera's view", (200, 215), (130, 310))
    axes.set(xlabel="x, mm", ylabel="y, mm")
    return figure


def sensors(body):
    figure = Figure(figsize=(5.6, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.add_patch(Circle((0, 0), body.infrared.radius_mm, color=drawing.ROBOT))
    axes.arrow(0, -12, 0, 16, width=2, color=drawing.WHITE)
    for name in SENSORS:
        number = getattr(tick, name)
        place = 1j * complex(*body.infrared.positions_mm[number])  # the robot faces up the page
        end = place + 16j * 1j ** (body.headings_deg[number] / 90)
        axes.plot([place.real, end.real], [place.imag, end.imag], color=drawing.BEAM, lw=4)
        text = 1.08 * end
        side = "right" if place.real < 0 else "left"
        axes.text(text.real, text.imag, f"{number} {name}", ha=side, va="center")
    axes.set(aspect=1, xlim=(-100, 100), ylim=(-54, 56))
    axes.set_axis_off()
    return figure


def decisions(env):
    """The frames of each of the handcrafted policy's decisions, trial after trial."""
    filming = Filming(env)
    for seed in range(1, 1000):
        (state, _), over = env.reset(seed=seed), False
        while not over:
            action, frames = env.task.handcrafted_action(state), []
            env.on_tick = lambda senses, memory, frames=frames: frames.append(filming.shoot(senses, memory))
            state, _, *endings, _ = env.step(action)
            over = any(endings)
            yield env.task.macros[action].name, frames


def from_the_side(world, truth):
    """The robot, with the balls and the stick that are straight ahead."""
    body, stick, ball_mm = world.body, world.arena.stick, world.arena.ball_diameter_mm
    radius, along = body.infrared.radius_mm, 1j ** (body.arm_angle_deg(truth.arm) / 90)
    pivot = complex(PIVOT_FORWARD_MM, PIVOT_HEIGHT_MM)
    tip = pivot + along * (body.arm_length_mm + body.finger_length_mm)
    shapes = [Shape(drawing.ROBOT, drawing.rectangle(-radius, 2, radius, body.lens_height_mm + 6))]
    for index, place in enumerate([*truth.balls, (stick.x_mm, stick.y_mm)]):
        at = (complex(*place) - complex(truth.x_mm, truth.y_mm)) / 1j ** (truth.heading_deg / 90)
        if index == truth.held:
            at = tip - along * body.finger_length_mm / 2
            shapes.append(Shape(drawing.BALL, [(at.real, max(at.imag, ball_mm / 2))], ball_mm))
        elif at.real > 0 and abs(at.imag) < radius and index < len(truth.balls):
            shapes.append(Shape(drawing.BALL, [(at.real, ball_mm / 2)], ball_mm))
        elif at.real > 0 and abs(at.imag) < radius:
            left, right = at.real - stick.diameter_mm / 2, at.real + stick.diameter_mm / 2
            shapes.append(Shape(drawing.INK, drawing.rectangle(left, 0, right, stick.height_mm)))
    return [*shapes, Shape(drawing.INK, [(pivot.real, pivot.imag), (tip.real, tip.imag)], 5)]


def macros(env):
    """Each phase at its end, from above and from the side, in the first decision that has them all."""
    found, world = {}, env.world
    for name, frames in decisions(env):
        if PHASES[name].keys() <= {frame.memory["phase"] for frame in frames}:
            found.setdefault(name, frames)
        if len(found) == len(PHASES):
            break
    figure = Figure(figsize=(10, 8.4), layout="constrained")
    grid = figure.subplots(6, 6, height_ratios=[2, 1] * 3)
    panels = zip(grid[::2].flat, grid[1::2].flat, strict=True)
    for name, phases in PHASES.items():
        for number, (phase, title) in enumerate(phases.items(), 1):
            truths = [frame.truth for frame in found[name] if frame.memory["phase"] == phase]
            (above, beside), truth = next(panels), truths[-1]
            middle = Pose(truth.x_mm, truth.y_mm, truth.heading_deg).after(40, 40, world.body.wheel_base_mm)
            back = drawing.backdrop(world.arena)._replace(
                box_mm=(middle.x_mm - 120, middle.y_mm - 120, 240, 240)
            )
            path = [(each.x_mm, each.y_mm) for each in truths]
            show(above, back, drawing.scene(world.arena, world.body, truth), path)
            show(beside, Backdrop((-50, 0, 240, 120), []), from_the_side(world, truth))
            above.set_title(f"\n{number}. {title}", loc="left", fontsize=11)
            if number == 1:
                above.text(0, 1.17, name, transform=above.transAxes, fontsize=12, weight="bold")
    for axes in grid.flat:
        axes.set_axis_off()
    return figure


def trial():
    """The handcrafted policy's trial of median length, among nine."""
    with tempfile.TemporaryDirectory() as folder:
        records = run_study(Experiment(Study(runs=1, trials=9, learners=["handcrafted"])), folder, jobs=1)
        number = int(records.trials().sort_values("seconds")["trial"].iloc[4])
        return animate(trace(folder, "handcrafted", 1, number), speed=2)


if __name__ == "__main__":
    with envs.simulated() as env:
        arena(env).savefig(DOCS / "arena.png")
        sensors(env.world.body).savefig(DOCS / "sensors.png")
        macros(env).savefig(DOCS / "macros.png")
    (DOCS / "trial.gif").write_bytes(trial())
