"""The contract of a physics engine: what firmware needs of a world, placing things, and the truth.

`sim.world.World` is the fast planar engine, and `sim.rigid.RigidWorld` the one on MuJoCo. Controls and
readings are in the protocol's units. Motor control is written here, once; an engine supplies the rest.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from khepera import units
from sim import motors
from sim.arena import Arena
from sim.body import LIVE_FIELDS, Body

EngineName = Literal["planar", "mujoco"]

PARTS = ("body", "arm", "held ball")  # of the robot. The arm includes the fingers
# A held ball is no thing, and the turret is the camera's.
THINGS = ("wall", "stick", "obstacle", "ball", "turret")
CONTACT_GAP_NS = 250_000_000  # a touch is a new event if the last of its kind ended this long ago


@dataclass(frozen=True)
class Truth:
    """What no sensor tells. The heading is anticlockwise from the x axis, and counts whole turns.

    `contacts` counts touches by a part of the robot and a thing, as in `contacts["arm", "wall"]`. The parts
    are "body", "arm" and "held ball", and the things "wall", "stick", "obstacle", "ball" and "turret".
    """

    time_s: float
    x_mm: float
    y_mm: float
    heading_deg: float
    left_mm_s: float
    right_mm_s: float
    arm: float  # its position, on the scale of `set_arm`
    jaw_mm: float  # the gap between the jaws
    balls: list[tuple[float, float]]  # the x and y of each, in mm
    held: int  # the index of the ball in the jaws, or -1
    knocked_out: int  # how many balls the stick has knocked out of shut jaws
    knocked_at_s: float = -math.inf  # when the last one was
    contacts: Counter[tuple[str, str]] = field(default_factory=Counter)


class Engine(ABC):
    """A robot in an arena. It starts with the robot and the balls scattered by the seed."""

    name: ClassVar[EngineName]

    def __init__(self, arena: Arena | None = None, body: Body | None = None, seed: int = 0) -> None:
        self.arena, self.body, self.seed = arena or Arena(), body or Body.nominal(), seed
        self.restart(seed)

    # Time

    @abstractmethod
    def restart(self, seed: int, time_ns: int = 0) -> None:
        """Begin afresh, with the world's own time counted from `time_ns`."""

    @abstractmethod
    def advance(self, time_ns: int) -> None:
        """Take all the 10 ms steps that end by this time. How the calls divide them changes nothing."""

    @abstractmethod
    def reboot(self) -> None:
        """The motors stop, and counters and settings are lost. The gripper stays where it is."""

    # Motors

    @property
    @abstractmethod
    def wheels(self) -> tuple[motors.Wheel, motors.Wheel]:
        """The left and right controllers, which the engine runs at each step with `motors.run_motor`."""

    def set_speed(self, left: int, right: int) -> None:
        """In pulses per 10 ms."""
        for wheel, speed in zip(self.wheels, (left, right), strict=True):
            motors.command_speed(wheel, speed)

    def set_pwm(self, left: int, right: int) -> None:
        """Taken as that share of the top speed."""
        self.set_speed(*(round(pwm * units.MAX_SPEED / units.MAX_PWM) for pwm in (left, right)))

    def move_to(self, left: int, right: int) -> None:
        """Start a position move to these counter values."""
        for wheel, goal in zip(self.wheels, (left, right), strict=True):
            if not wheel.positioning:
                wheel.planned, wheel.planned_speed = wheel.count, wheel.speed
            wheel.goal, wheel.positioning = goal, True

    def set_profile(self, *speeds_and_accelerations: int) -> None:
        """The top speed and the acceleration of position moves, for the left wheel and then the right."""
        for side, wheel in enumerate(self.wheels):
            speed, acceleration = speeds_and_accelerations[2 * side : 2 * side + 2]
            wheel.top_speed = abs(speed) * units.PULSES_PER_S_PER_SPEED
            wheel.acceleration = abs(acceleration) * units.PULSES_PER_S2_PER_ACCELERATION

    def set_counters(self, left: int, right: int) -> None:
        """A position move under way keeps the distance that it has left."""
        for wheel, count in zip(self.wheels, (left, right), strict=True):
            shift = count - wheel.count
            wheel.count, wheel.planned, wheel.goal = count, wheel.planned + shift, wheel.goal + shift

    def counters(self) -> tuple[int, ...]:
        """In pulses."""
        return tuple(map(motors.counter, self.wheels))

    def speeds(self) -> tuple[int, ...]:
        """As measured, in pulses per 10 ms."""
        return tuple(round(wheel.measured / units.PULSES_PER_S_PER_SPEED) for wheel in self.wheels)

    def status(self) -> tuple[int, ...]:
        """For each wheel: whether it is on target, whether it is making a position move, and its error."""
        status: list[int] = []
        for wheel in self.wheels:
            if wheel.positioning:
                arrived = wheel.planned_speed == 0 and abs(wheel.goal - wheel.count) < 1
                status += int(arrived), 1, round(wheel.planned - wheel.count)
            else:
                error = round((wheel.wanted - wheel.measured) / units.PULSES_PER_S_PER_SPEED)
                status += int(error == 0), 0, error
        return tuple(status)

    # Sensors and turrets

    @abstractmethod
    def proximity(self) -> list[int]:
        """Eight readings of reflected infrared, larger when nearer. They hold for 20 ms."""

    @abstractmethod
    def ambient(self) -> list[int]:
        """Eight readings of ambient light, smaller when brighter."""

    @abstractmethod
    def set_arm(self, position: int) -> None:
        """Send the arm to a value from 0 to 255; larger is lower."""

    @abstractmethod
    def set_jaws(self, closed: bool) -> None:
        """Shut the jaws, or open them."""

    @abstractmethod
    def arm(self) -> int:
        """The arm's reading."""

    @abstractmethod
    def jaws(self) -> int:
        """The jaws' reading: 0 when shut."""

    @abstractmethod
    def presence(self) -> int:
        """The light barrier's reading."""

    @abstractmethod
    def resistivity(self) -> int:
        """Nothing in the arena conducts, so there is a reading only when the jaws touch each other."""

    @abstractmethod
    def image(self) -> list[int]:
        """The 64 grey levels of the camera's last scan."""

    @abstractmethod
    def light_level(self) -> int:
        """The camera's light meter, larger when darker."""

    @abstractmethod
    def set_scan_period(self, period_ms: int) -> None:
        """How often the camera scans."""

    # The operator's hand, and the truth

    @abstractmethod
    def scatter(self, band_mm: float = math.inf) -> None:
        """Put the robot and the balls down at random. `band_mm` keeps the balls that near the outer walls."""

    @abstractmethod
    def place_robot(self, x_mm: float, y_mm: float, heading_deg: float = 0.0) -> None:
        """Balls in the way are moved elsewhere. If the robot or its arm does not fit, `ValueError`."""

    @abstractmethod
    def place_ball(self, index: int, x_mm: float, y_mm: float) -> None:
        """Put a ball on the floor, out of the jaws if it is held. If it does not fit, `ValueError`."""

    @abstractmethod
    def truth(self) -> Truth:
        """Where everything is, and what has happened so far."""

    def alter(self, **changes: Any) -> None:
        """Change the `daylight`, `arm_jammed` or `jaws_jammed` of the body while the world runs."""
        if fixed := set(changes) - set(LIVE_FIELDS):
            raise ValueError(f"only {', '.join(LIVE_FIELDS)} can change in a running world, not {min(fixed)}")
        self.body = replace(self.body, **changes)
