"""Everything that the physics knows, as one block of memory that compiled code works on."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from khepera import units
from khepera.models import RAYS_DEG
from khepera.tick import filled
from sim import arena as arenas
from sim.body import Body
from sim.engine import CONTACT_GAP_NS, PARTS, THINGS
from sim.motors import Wheel

RAYS = units.SENSORS * len(RAYS_DEG)
NOISE = 4096
PANORAMA = round(360 / units.FIELD_OF_VIEW_DEG * units.PIXELS)

NOTHING, WALL, ROBOT, TURRET = -1, -2, -3, -4  # what else a contact can be with, beside a disc's index
SHELL, FINGER, HELD_BALL = range(len(PARTS))
EVENTS = [(part, thing) for part in PARTS for thing in THINGS]
_WALL, _STICK, _OBSTACLE, _BALL, _TURRET, _THINGS = range(len(THINGS) + 1)


@dataclass
class Disc:
    """A ball, the stick or an obstacle."""

    x: float = 0
    y: float = 0
    radius: float = 0
    height: float = 0
    brightness: float = 1
    vx: float = 0
    vy: float = 0


@dataclass
class Pose:
    x: float = 0
    y: float = 0
    heading: float = 0  # anticlockwise from the x axis, and never wrapped
    cos: float = 1
    sin: float = 0


@dataclass
class Gripper:
    arm: float
    arm_goal: float
    opening: float
    closing: bool = False
    held: int = NOTHING
    held_forward: float = 0  # of the robot's centre, with the arm lowered
    firmness: float = 0  # the speed of a blow that knocks the ball out
    drops_per_s: float = 0
    knocked_out: int = 0  # balls knocked out against the stick so far
    knocked_ns: int = 0  # when the last one was


@dataclass
class Contact:
    """The nearest thing found so far, and the direction to it."""

    gap: float = 0
    nx: float = 0
    ny: float = 0
    thing: int = NOTHING
    part: int = SHELL


@dataclass
class Proximity:
    """The rays of all the sensors, in the robot's frame, and what they last met."""

    x: np.ndarray
    y: np.ndarray
    dx: np.ndarray
    dy: np.ndarray
    depth: np.ndarray = filled(RAYS, 0.0)
    light: np.ndarray = filled(RAYS, 0.0)
    readings: np.ndarray = filled(units.SENSORS, 0)
    ambient: np.ndarray = filled(units.SENSORS, 0)
    refreshed: int = -1


@dataclass
class Camera:
    slopes: np.ndarray  # of each pixel's ray: leftward over forward
    vignette: np.ndarray
    panorama: np.ndarray  # the brightness of what lies behind everything, clockwise
    period_ns: int = units.SCAN_PERIODS_MS[0] * 1_000_000
    scanned_ns: int = 0
    pose: Pose = field(default_factory=Pose)  # at the last scan, which is drawn only if somebody reads it
    lift: float = 0
    holding: bool = False
    drawn: bool = False
    light: float = 1
    depth: np.ndarray = filled(units.PIXELS, 0.0)
    shade: np.ndarray = filled(units.PIXELS, 0.0)
    image: np.ndarray = filled(units.PIXELS, 0)


@dataclass
class Wire:
    """The serial line, as the compiled loop stands in for it."""

    byte_ns: int = 0
    latency_ns: int = 0
    now_ns: int = 0


@dataclass
class State:
    """In millimetres and radians. The discs are the balls, then the stick, then the obstacles."""

    body: Body
    gripper: Gripper
    proximity: Proximity
    camera: Camera
    width: float
    height: float
    wall_height: float
    wall_brightness: float
    ball_count: int
    stick: int
    disc_count: int
    wall_count: int
    light_count: int
    discs: list[Disc]
    walls: list[arenas.Wall]
    lights: list[arenas.Light]
    noise: np.ndarray
    random: np.ndarray
    time_ns: int = 0
    pose: Pose = field(default_factory=Pose)
    left: Wheel = field(default_factory=Wheel)
    right: Wheel = field(default_factory=Wheel)
    contact: Contact = field(default_factory=Contact)
    wire: Wire = field(default_factory=Wire)
    events: np.ndarray = filled(len(EVENTS), 0)  # how many contacts there have been of each kind
    touched_ns: np.ndarray = filled(len(EVENTS), -CONTACT_GAP_NS)
    room: float = 0  # the robot can surely move this far, so that most steps need no search for contacts
    rolling: float = 0  # the speed of the fastest ball


def initial_state(arena: arenas.Arena, body: Body) -> State:
    """All that no seed changes. `draw_luck` gives it the rest."""
    ball = Disc(radius=arena.ball_diameter_mm / 2, height=arena.ball_diameter_mm)
    posts = [Disc(p.x_mm, p.y_mm, p.diameter_mm / 2, p.height_mm, p.brightness) for p in arena.posts]
    discs = [ball] * arena.balls + posts
    raised = body.arm_floor - (body.lift_clearing_sensors + body.lift_hiding_camera) // 2
    return State(
        body,
        Gripper(raised, raised, body.jaws_open_mm),
        _proximity(body),
        _camera(arena, body),
        width=arena.width_mm,
        height=arena.height_mm,
        wall_height=arena.wall_height_mm,
        wall_brightness=arena.wall_brightness,
        ball_count=arena.balls,
        stick=arena.balls if arena.stick else NOTHING,
        disc_count=len(discs),
        wall_count=len(arena.all_walls),
        light_count=len(arena.lights),
        discs=_padded(discs, Disc(), arenas.MAX_BALLS + 1 + arenas.MAX_OBSTACLES),
        walls=_padded(arena.all_walls, arenas.Wall(0, 0, 0, 0), 4 + arenas.MAX_WALLS),
        lights=_padded(arena.lights, arenas.Light(0, 0), arenas.MAX_LIGHTS),
        noise=np.zeros(NOISE + units.PIXELS),
        random=np.zeros(1, np.uint64),
    )


def draw_luck(world: State, seed: int) -> None:
    """Give a world its noise, and the room that the camera sees over low walls."""
    random = np.random.default_rng(seed)
    noise = random.standard_normal(len(world.noise))
    world.noise[:] = (noise - noise.mean()) / noise.std()
    if world.wall_height < CAMERA_CUTOFF_MM:
        world.camera.panorama[:] = np.resize(_clutter(random), PANORAMA + units.PIXELS)
    world.random[:] = random.integers(2**63, size=1, dtype=np.uint64)


def _padded(items: Any, filler: Any, length: int) -> list[Any]:
    """Every arena has the same layout in memory, so one compiled loop serves them all."""
    return [*items, *[filler] * (length - len(items))]


def _proximity(body: Body) -> Proximity:
    x, y = np.tile(body.infrared.positions_mm, (len(RAYS_DEG), 1)).T
    angles = np.radians(np.add.outer(RAYS_DEG, body.headings_deg)).ravel()
    return Proximity(x, y, np.cos(angles), np.sin(angles))


CAMERA_CUTOFF_MM = 50.0  # it sees nothing lower (Szepesvári 1998)


def _camera(arena: arenas.Arena, body: Body) -> Camera:
    across = (units.PIXELS - 1 - 2 * np.arange(units.PIXELS)) / units.PIXELS
    return Camera(
        across * math.tan(math.radians(units.FIELD_OF_VIEW_DEG / 2)),
        1 - body.edge_darkening * across**2,
        np.full(PANORAMA + units.PIXELS, float(arena.wall_brightness)),
    )


def _clutter(random: np.random.Generator) -> np.ndarray:
    """A room all round: dark things of all widths, too far away to be in focus."""
    room = np.full(PANORAMA, 0.9)
    for _ in range(14):
        room[(random.integers(PANORAMA) + np.arange(random.integers(2, 40))) % PANORAMA] = random.uniform(
            0.1, 0.6
        )
    return np.mean([np.roll(room, shift) for shift in range(-4, 5)], axis=0)


def note_contact(world: State, part: int, thing: int) -> None:
    """Count a touch between a part of the robot and a thing, unless it only carries on an earlier one."""
    if thing < 0:
        kind = _WALL if thing == WALL else _TURRET
    else:
        kind = _BALL if thing < world.ball_count else _STICK if thing == world.stick else _OBSTACLE
    event = part * _THINGS + kind
    world.events[event] += world.time_ns - world.touched_ns[event] >= CONTACT_GAP_NS
    world.touched_ns[event] = world.time_ns


def uniform(world: State) -> float:
    """The world's next random number in [0, 1), from Knuth's 64-bit congruential generator."""
    world.random[0] = world.random[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(world.random[0] >> np.uint64(11)) / 2**53


def noise_index(world: State) -> int:
    """Where to start reading `world.noise`: a table of normal deviates is far cheaper than drawing each."""
    return int(uniform(world) * NOISE) & (NOISE - 1)


def ahead(pose: Pose, forward: float, left: float) -> tuple[float, float]:
    """From the robot's frame to the arena's."""
    return pose.x + forward * pose.cos - left * pose.sin, pose.y + forward * pose.sin + left * pose.cos


def seen_from(pose: Pose, x: float, y: float) -> tuple[float, float]:
    """From the arena's frame to the robot's: forward, and to the left."""
    dx, dy = x - pose.x, y - pose.y
    return dx * pose.cos + dy * pose.sin, dy * pose.cos - dx * pose.sin


def set_pose(pose: Pose, x: float, y: float, heading: float) -> None:
    pose.x, pose.y, pose.heading = x, y, heading
    pose.cos, pose.sin = math.cos(heading), math.sin(heading)
