"""Everything that the physics knows, as one block of memory that compiled code works on."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from khepera import units
from khepera.models import RANGE_MM
from khepera.tick import filled
from sim import arena as arenas
from sim.body import Body
from sim.engine import CONTACT_GAP_NS, PARTS, THINGS
from sim.motors import Wheel

BEAM_DEG = tuple(range(-42, 43, 12))  # a sensor's rays: as wide as the fitted fan, but finer, for the stick
_RISES = np.array([0, 1, -1, 1, -1, 0, -1, 1]) * 0.63  # their shares of the vertical spread
RAYS = units.SENSORS * len(BEAM_DEG)
ECHO_STEP_MM = 0.1
ORDERS = 16
CLEARANCE_MM = 0.01  # left between things that have been pushed apart
NOISE = 4096
PANORAMA = round(360 / units.FIELD_OF_VIEW_DEG * units.PIXELS)

NOTHING, WALL, ROBOT, TURRET = -1, -2, -3, -4  # what else a contact can be with, beside a disc's index
SHELL, ARM, HELD_BALL = range(len(PARTS))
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
    pushed_x: float = 0  # how far the robot has pushed it, in the move that it is trying
    pushed_y: float = 0


@dataclass
class Pose:
    x: float = 0
    y: float = 0
    heading: float = 0  # anticlockwise from the x axis, and never wrapped
    cos: float = 1
    sin: float = 0


@dataclass
class Gripper:
    """The arm's values are in counts. `arm.pose_arm` keeps `cos` and `sin` those of its elevation."""

    arm: float
    arm_goal: float
    told_arm: float
    highest: float
    lowest: float
    opening: float
    cos: float = 1
    sin: float = 0
    closing: bool = False
    told_shut: bool = False
    given: int = 0  # how many orders so far
    obeyed: int = 0
    held: int = NOTHING
    held_along: float = 0  # the ball's centre, in the arm's frame
    held_above: float = 0
    knocked_out: int = 0  # balls knocked out against the stick so far
    knocked_ns: int = 0  # when the last one was


@dataclass
class Order:
    """What the gripper has been told, and when it will start on that."""

    due_ns: int = 0
    arm: float = 0
    shut: bool = False


@dataclass
class Contact:
    """The nearest thing found so far, where it is met, and the direction to it."""

    gap: float = 0
    x: float = 0
    y: float = 0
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
    dz: np.ndarray  # only the gripper is near enough for a ray's rise to matter
    echoes: np.ndarray  # by distance, in steps of `ECHO_STEP_MM`
    cos: np.ndarray  # of the heading of each sensor
    sin: np.ndarray
    spread: float  # the mean square of `dz`
    depth: np.ndarray = filled(RAYS, np.float32(0))
    light: np.ndarray = filled(RAYS, np.float32(0))
    gripper_depth: np.ndarray = filled(RAYS, np.float32(0))
    gripper_light: np.ndarray = filled(RAYS, np.float32(0))
    shadowed: bool = False  # whether those two are up to date
    readings: np.ndarray = filled(units.SENSORS, 0)
    lamplight: np.ndarray = filled(units.SENSORS, 0.0)
    ambient: np.ndarray = filled(units.SENSORS, 0)
    refreshed: int = -1


@dataclass
class Camera:
    slopes: np.ndarray  # of each pixel's ray: leftward over forward
    vignette: np.ndarray
    panorama: np.ndarray  # the brightness of what lies behind everything, in the order of the pixels
    rise: float  # of the line of sight, over the distance
    walled_in: bool  # whether that always ends on a wall
    period_ns: int = units.SCAN_PERIODS_MS[0] * 1_000_000
    scanned_ns: int = 0
    # The robot at the last scan, which is drawn only if somebody reads it.
    pose: Pose = field(default_factory=Pose)
    arm_cos: float = 1
    arm_sin: float = 0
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
    traction_n: float  # the hardest that the robot can push
    stalls: bool  # whether its motors then stop, or its wheels spin
    ball_count: int
    stick: int
    disc_count: int
    wall_count: int
    light_count: int
    discs: list[Disc]
    walls: list[arenas.Wall]
    lights: list[arenas.Light]
    orders: list[Order]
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
    extent: float = 0  # the radius of a circle round the whole robot
    energy_mj: float = 0  # what is left of the blow that it is striking
    blow_ns: int = -(10**9)  # when it last pushed on something fixed
    room: float = 0  # the robot can surely move this far, so that most steps need no search for contacts
    rolling: float = 0  # the speed of the fastest ball


def initial_state(arena: arenas.Arena, body: Body) -> State:
    """All that no seed changes. `draw_luck` gives it the rest."""
    ball = Disc(radius=arena.ball_diameter_mm / 2, height=arena.ball_diameter_mm)
    posts = [Disc(p.x_mm, p.y_mm, p.diameter_mm / 2, p.height_mm, p.brightness) for p in arena.posts]
    discs = [ball] * arena.balls + posts
    noise = np.random.default_rng(0).standard_normal(NOISE + units.PIXELS)
    raised = body.arm_value(body.first_arm_deg)
    stops = body.arm_value(body.arm_strike_deg), body.arm_value(body.lowest_arm_deg)
    return State(
        body,
        Gripper(raised, raised, raised, *stops, body.jaws_open_mm),
        _proximity(body),
        _camera(arena, body),
        width=arena.width_mm,
        height=arena.height_mm,
        wall_height=arena.wall_height_mm,
        wall_brightness=arena.wall_brightness,
        traction_n=2 * min(body.motor_force_n, body.tyre_force_n),
        stalls=body.motor_force_n < body.tyre_force_n,
        ball_count=arena.balls,
        stick=arena.balls if arena.stick else NOTHING,
        disc_count=len(discs),
        wall_count=len(arena.all_walls),
        light_count=len(arena.lights),
        discs=_padded(discs, Disc(), arenas.MAX_BALLS + 1 + arenas.MAX_OBSTACLES),
        walls=_padded(arena.all_walls, arenas.Wall(0, 0, 0, 0), 4 + arenas.MAX_WALLS),
        lights=_padded(arena.lights, arenas.Light(0, 0), arenas.MAX_LIGHTS),
        orders=[Order()] * ORDERS,
        noise=(noise - noise.mean()) / noise.std(),
        random=np.zeros(1, np.uint64),
    )


def draw_luck(world: State, random: np.random.Generator) -> None:
    """Seed a world's noise, and give it the room that the camera sees over low walls."""
    world.random[0] = random.bit_generator.random_raw()
    if not world.camera.walled_in:
        world.camera.panorama[:] = np.resize(_clutter(random), PANORAMA + units.PIXELS)


def _padded(items: Any, filler: Any, length: int) -> list[Any]:
    """Every arena has the same layout in memory, so one compiled loop serves them all."""
    return [*items, *[filler] * (length - len(items))]


def _proximity(body: Body) -> Proximity:
    x, y = np.tile(body.infrared.positions_mm, (len(BEAM_DEG), 1)).T
    angles = np.radians(np.add.outer(BEAM_DEG, body.headings_deg)).ravel()
    dz = np.repeat(np.tan(np.radians(_RISES * body.ir_spread_deg)), units.SENSORS)
    echoes = body.ir_strength * body.echo(np.arange(0, RANGE_MM + ECHO_STEP_MM / 2, ECHO_STEP_MM))
    x, y, dx, dy, rise = np.array([x, y, np.cos(angles), np.sin(angles), dz], np.float32)
    headings, echoes = np.radians(body.headings_deg), echoes.astype(np.float32)
    return Proximity(x, y, dx, dy, rise, echoes, np.cos(headings), np.sin(headings), float(np.mean(dz**2)))


def _camera(arena: arenas.Arena, body: Body) -> Camera:
    across = (units.PIXELS - 1 - 2 * np.arange(units.PIXELS)) / units.PIXELS
    rise = math.tan(math.radians(body.lens_pitch_deg))
    highest_mm = body.lens_height_mm + max(rise, 0) * math.hypot(arena.width_mm, arena.height_mm)
    return Camera(
        across * math.tan(math.radians(units.FIELD_OF_VIEW_DEG / 2)),
        1 - body.edge_darkening * across**2,
        np.full(PANORAMA + units.PIXELS, float(arena.wall_brightness)),
        rise,
        walled_in=highest_mm <= arena.wall_height_mm,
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
