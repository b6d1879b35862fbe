"""The constants of one simulated robot. Those with no source named are estimates: no robot was measured."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from khepera import units
from khepera.calibration import Calibration
from khepera.models import HEADINGS_DEG, MODELS, RANGE_MM, Model, ModelName, echo
lazy from sim.twin import twin

# The gripper as Webots draws it. The arm is two side bars and a crossbar, which carries the fingers.
PIVOT_FORWARD_MM, PIVOT_HEIGHT_MM = -10.0, 22.0
ARM_WIDTH_MM, SIDE_BAR_MM, CROSSBAR_MM = 70.0, 10.0, 8.0
ARM_THICKNESS_MM = 8.0  # of the bars and of the fingers, upwards when the arm is level
FINGER_THICKNESS_MM = 4.0  # sideways
_TURRETS_G = 55.0

GRAVITY_M_S2 = 9.81
_AGREEING_MM = 20.0  # where echoes of every falloff agree

VERSION_REPLIES = (b"b,5.02,5.01", b"b,2.2.0,2.2.0", b"b,0,0")  # K-Team's FAQ, KiKS, Webots
LIVE_FIELDS = ("daylight", "arm_jammed", "jaws_jammed")  # those that `Engine.alter` can change


@dataclass(frozen=True)
class Body:
    """One robot, with its balls and floor. Start from `nominal`, `drawn` or `twin`; `replace` a field.

    Every field but `model` is a number, a bool or a tuple of numbers, as compiled code reads it.
    """

    model: ModelName
    infrared: Model
    offsets: tuple[float, ...]
    gains: tuple[float, ...] = (1.0,) * units.SENSORS
    headings_deg: tuple[float, ...] = HEADINGS_DEG
    turrets: bool = True  # without them it has no arm to hit or to see
    reading_step: int = 1  # a II's readings are multiples of 4 (pykhepera, NIC)
    ir_strength: float = 1.0  # of all eight sensors; the II's manual has a higher curve than was measured
    ir_falloff: float = 2.0  # the power of distance by which the echo fades; at 20 mm it changes nothing
    ir_height_mm: float = 14.5
    ir_spread_deg: float = 12.0  # of the beam, above and below the level
    black_reflectance: float = 0.5  # of infrared, against white. KiKS; matt black may return a tenth
    daylight: float = 0.0  # counts added to every proximity reading

    mm_per_pulse: float = units.MM_PER_PULSE
    wheel_base_mm: float = units.WHEEL_BASE_MM
    wheel_mismatch: float = 0.0  # how much farther the right wheel goes for a pulse, and the left less
    slip: float = 0.05  # standard deviation of each wheel's travel in a step
    motor_lag_s: float = 0.04
    mass_g: float = 135.0  # with both turrets; a bare II has 80 (RoadNarrows)
    motor_force_n: float = 1.2  # at each tyre. A blocked wheel spins if this is more than the tyre holds
    tyre_friction: float = 1.0
    wall_friction: float = 0.3  # of walls and posts, and of the robot's hard parts

    ball_mass_g: float = 3.0
    floor_friction: float = 0.4  # under a ball
    ball_deceleration_mm_s2: float = 60.0  # as it rolls

    # The arm's value is in its own counts, and falls as it rises. `arm_angle_deg` gives its elevation.
    arm_floor: float = units.ARM_LOWERED  # the value at which it is lowered: 249 (WSU) or 240 (Pyro)
    arm_floor_deg: float = -5.3  # its elevation there (KiKS), which sets how high the fingers grip
    arm_deg_per_count: float = 200 / 255  # KiKS; 1.24 if 180 is Webots' raised pose
    arm_overtravel: float = 6.0  # how many counts lower it can go, unless the fingers meet the floor
    arm_strike_deg: float = 95.0  # the elevation at which the crossbar strikes the camera turret
    arm_length_mm: float = 48.0  # from the pivot to the fingers. Webots; KiKS's is 58
    arm_per_s: float = 110.0  # its speed, in counts a second
    arm_torque_n_mm: float = 80.0
    arm_reading_offset: float = 0.0  # what it reads at rest, less what it was told
    arm_sag: float = 0.0  # how many counts lower it rests with a ball
    arm_dead_time_s: float = 0.0  # from a command to the first movement, of the arm and of the jaws
    arm_brightness: float = 0.8  # Webots
    arm_jammed: bool = False  # it stays where it is, whatever it is told

    finger_length_mm: float = 30.0  # Webots; KiKS has 37
    finger_force_n: float = 1.0  # of each
    pad_friction: float = 0.6
    jaws_open_mm: float = 55.0  # KiKS; Webots has 58
    jaws_mm_s: float = 110.0
    jaw_mm_per_count: float = units.JAW_MM_PER_COUNT
    jaws_jammed: bool = False
    barrier_mm: float = 15.0  # the light barrier's place along the fingers, from the crossbar (Webots)
    presence_empty: int = 0  # what the barrier reads; drivers differ on what counts as an object
    presence_full: int = 255

    lens_forward_mm: float = 12.0  # of the centre. Webots has 11 to 13
    lens_left_mm: float = 0.0  # those 11 to 13 may be sideways
    lens_height_mm: float = 50.0  # Szepesvári 1998
    lens_pitch_deg: float = 0.0  # upwards
    lens_yaw_deg: float = 0.0  # to the left
    image_mirrored: bool = False  # pixel 0 is the left edge, by the K213 manual
    blur_pixels: float = 0.0  # standard deviation, beside the blur of what is out of focus
    camera_noise: float = 3.0  # standard deviation, in grey levels
    edge_darkening: float = 0.2  # the share of the light that is lost at the image's edges
    camera_delay_ms: float = 0.0  # before each reply of the camera turret

    version_reply: int = 0  # which of `VERSION_REPLIES` answers `B`
    echoing_adapter: bool = False  # the host gets back each request before its reply

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name not in ("model", "infrared") and not np.isfinite(value).all():
                raise ValueError(f"a body's {name} cannot be {value}")
        for name, (low, high) in _LIMITS.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise ValueError(f"a body's {name} must be from {low:g} to {high:g}, not {value:g}")

    @property
    def moving_mass_g(self) -> float:
        """Its mass with or without `turrets`."""
        return self.mass_g - _TURRETS_G * (not self.turrets)

    @property
    def tyre_force_n(self) -> float:
        """What one tyre holds before it skids."""
        return self.tyre_friction * self.moving_mass_g * 1e-3 * GRAVITY_M_S2 / 2

    @property
    def lowest_arm_deg(self) -> float:
        """The arm's elevation at its lower stop, or with its fingertips on the floor."""
        reach, below = self.arm_length_mm + self.finger_length_mm, ARM_THICKNESS_MM / 2
        on_floor = math.atan2(below, reach) - math.asin(PIVOT_HEIGHT_MM / math.hypot(reach, below))
        return max(math.degrees(on_floor), self.arm_angle_deg(self.arm_floor + self.arm_overtravel))

    @property
    def first_arm_deg(self) -> float:
        """The arm's elevation when a world begins: raised, and clear of the camera's turret."""
        return min(self.arm_angle_deg(units.ARM_RAISED), self.arm_strike_deg - 3)

    def reach_mm(self, value: float) -> float:
        """How far ahead of the centre the fingers end, with the arm at a value; 0 without `turrets`."""
        level = math.cos(math.radians(self.arm_angle_deg(value))) * (
            self.arm_length_mm + self.finger_length_mm
        )
        return (PIVOT_FORWARD_MM + level + ARM_THICKNESS_MM / 2) * self.turrets

    def echo(self, distance_mm: np.ndarray) -> np.ndarray:
        """The light that comes back along a ray: `khepera.models.echo`, but fading by `ir_falloff`."""
        softening_mm = self.infrared.softening_mm

        def fading(mm: Any) -> Any:
            return (
                np.hypot(mm, softening_mm) ** -self.ir_falloff
                - np.hypot(RANGE_MM, softening_mm) ** -self.ir_falloff
            )

        return fading(distance_mm) * echo(_AGREEING_MM, softening_mm) / fading(_AGREEING_MM)

    def arm_angle_deg(self, value: float) -> float:
        """The arm's elevation above the level, in front of the robot, at a value in counts."""
        return self.arm_floor_deg + (self.arm_floor - value) * self.arm_deg_per_count

    def arm_value(self, angle_deg: float) -> float:
        """The inverse of `arm_angle_deg`."""
        return self.arm_floor - (angle_deg - self.arm_floor_deg) / self.arm_deg_per_count

    @property
    def is_nominal(self) -> bool:
        """Whether `Calibration.nominal` fits it, whatever turrets it has and whatever has befallen it."""
        nominal = self.nominal(self.model)
        return (
            replace(self, **{name: getattr(nominal, name) for name in ("turrets", *LIVE_FIELDS)}) == nominal
        )

    @classmethod
    def nominal(cls, model: ModelName = "khepera2") -> Body:
        """The likeliest robot of a model, with Webots' gripper. An unknown model raises `ValueError`."""
        if model not in MODELS:
            raise ValueError(f"there is no robot model {model!r}: choose {' or '.join(MODELS)}")
        infrared = MODELS[model]
        return cls(model, infrared, (infrared.offset,) * units.SENSORS, reading_step=infrared.step)

    @classmethod
    def drawn(cls, model: ModelName, seed: int) -> Body:
        """Domain randomisation: a robot with every unknown drawn from its plausible range by the seed."""
        nominal, random = cls.nominal(model), np.random.default_rng([seed, *model.encode()])

        def spread(deviation: float) -> np.ndarray:
            return np.exp(deviation * random.standard_normal(units.SENSORS).clip(-2, 2))

        side, front, rear = random.uniform((75, 0, 170), (90, 10, 180)).tolist()
        fields: dict[str, Any] = {
            "offsets": tuple((nominal.infrared.offset * spread(nominal.infrared.offset_spread)).tolist()),
            "gains": tuple(spread(nominal.infrared.gain_spread).tolist()),
            "headings_deg": (side, 45.0, front, -front, -45.0, -side, -rear, rear),
        }
        fields |= {name: float(random.uniform(*limits)) for name, limits in RANGES.items()}
        fields["image_mirrored"] = bool(random.integers(4) == 3)
        fields["arm_floor"] = round(fields["arm_floor"])
        fields["finger_force_n"] = float(np.exp(random.uniform(*np.log(RANGES["finger_force_n"]))))
        fields["presence_empty"], fields["presence_full"] = _PRESENCE[random.integers(len(_PRESENCE))]
        fields["reading_step"] = nominal.reading_step if random.random() < 0.75 else 1
        fields["version_reply"] = int(random.integers(len(VERSION_REPLIES)))
        fields["camera_delay_ms"] = float(random.choice((0, 0, 10, 50)))
        return replace(nominal, **fields)

    @classmethod
    def chosen(
        cls, model: ModelName, calibration: Calibration | None, seed: int | None, turrets: bool = True
    ) -> Body:
        """The twin of a calibration if there is one, or else a robot of the model: drawn, given a seed."""
        if calibration:
            return replace(cls.twin(calibration, seed), turrets=turrets)
        return replace(cls.nominal(model) if seed is None else cls.drawn(model, seed), turrets=turrets)

    @classmethod
    def twin(cls, calibration: Calibration, seed: int | None = None) -> Body:
        """A robot that agrees with a calibration. What that does not measure is nominal, or drawn."""
        model = calibration.model
        return twin(cls.nominal(model) if seed is None else cls.drawn(model, seed), calibration)


# Beyond these an engine could not build the robot, or the firmware could not answer for it.
_LIMITS = {
    "reading_step": (1, 64),
    "mass_g": (80, 1e4),
    "ball_mass_g": (0.1, 1e4),
    "arm_deg_per_count": (0.1, 10),
    "arm_strike_deg": (20, 150),
    "arm_length_mm": (30, 100),
    "finger_length_mm": (10, 100),
    "presence_empty": (0, 255),
    "presence_full": (0, 255),
    "version_reply": (0, len(VERSION_REPLIES) - 1),
    **dict.fromkeys(("motor_force_n", "finger_force_n", "arm_torque_n_mm"), (0.01, 1e4)),
    **dict.fromkeys(("arm_dead_time_s", "camera_delay_ms", "arm_per_s", "jaws_mm_s"), (0, 1e4)),
}

RANGES = {  # what `Body.drawn` draws from: uniformly, but the fingers' force in its logarithm
    "mm_per_pulse": (0.08, 1 / 12),
    "wheel_base_mm": (51.6, 56),
    "wheel_mismatch": (-0.01, 0.01),
    "slip": (0.02, 0.1),
    "motor_lag_s": (0.02, 0.08),
    "arm_floor": (240, 249),
    "arm_per_s": (70, 150),
    "jaws_open_mm": (55, 58),
    "jaws_mm_s": (90, 150),
    "jaw_mm_per_count": (0.25, 0.3),
    "camera_noise": (2, 5),
    "edge_darkening": (0.1, 0.3),
    "ir_strength": (0.7, 1.6),
    "ir_falloff": (1.5, 2.5),
    "ir_height_mm": (12, 17),
    "ir_spread_deg": (5, 25),
    "black_reflectance": (0.05, 0.6),
    "mass_g": (110, 190),
    "motor_force_n": (0.6, 2),
    "tyre_friction": (0.6, 1.2),
    "wall_friction": (0.15, 0.5),
    "ball_mass_g": (2, 8),
    "floor_friction": (0.2, 0.7),
    "ball_deceleration_mm_s2": (30, 200),
    "arm_floor_deg": (-10, -2),
    "arm_deg_per_count": (200 / 255, 1.24),
    "arm_overtravel": (0, 15),
    "arm_strike_deg": (60, 110),  # Pyro allows 165, which is 60° by KiKS's scale
    "arm_length_mm": (48, 58),
    "arm_torque_n_mm": (40, 150),  # the least lifts a payload of 50 g
    "arm_reading_offset": (-5, 5),
    "arm_sag": (0, 5),
    "arm_dead_time_s": (0, 0.3),
    "arm_brightness": (0.2, 0.9),
    "finger_length_mm": (30, 37),
    "finger_force_n": (0.3, 3),
    "pad_friction": (0.4, 0.9),
    "barrier_mm": (10, 22),
    "lens_forward_mm": (0, 22),
    "lens_height_mm": (46, 56),
    "lens_pitch_deg": (-3, 3),
    "blur_pixels": (0, 1.6),
    "lens_left_mm": (-13, 13),
    "lens_yaw_deg": (-2, 2),
}
_PRESENCE = ((0, 255), (0, 255), (0, 1), (0, 80), (20, 180), (255, 0))  # empty, and with an object
