"""The constants of one simulated robot. Those with no source named are estimates: no robot was measured."""

from dataclasses import dataclass, replace

import numpy as np

from khepera import units
from khepera.calibration import Calibration
from khepera.models import HEADINGS_DEG, MODELS, Model, ModelName


@dataclass(frozen=True)
class Body:
    model: ModelName
    infrared: Model
    offsets: tuple[float, ...]
    gains: tuple[float, ...] = (1.0,) * units.SENSORS
    headings_deg: tuple[float, ...] = HEADINGS_DEG

    mm_per_pulse: float = units.MM_PER_PULSE
    wheel_base_mm: float = units.WHEEL_BASE_MM
    wheel_mismatch: float = 0.0  # how much farther the right wheel goes for a pulse, and the left less
    slip: float = 0.05  # standard deviation of each wheel's travel in a step
    motor_lag_s: float = 0.04
    blocked_spin: float = 0.4  # how much of their speed the wheels keep when the robot cannot move

    # The arm, in its own counts. A lift is counted back from the floor.
    arm_floor: float = units.ARM_LOWERED
    arm_per_s: float = 110.0
    lift_clearing_sensors: float = 45.0
    lift_hiding_camera: float = 85.0
    jaws_open_mm: float = 55.0  # KiKS; Webots has 58
    jaws_mm_s: float = 110.0
    jaw_mm_per_count: float = units.JAW_MM_PER_COUNT
    miss_chance: float = 0.03
    drops_per_s: float = 0.002

    camera_noise: float = 3.0
    edge_darkening: float = 0.2

    @classmethod
    def nominal(cls, model: ModelName = "khepera2") -> "Body":
        if model not in MODELS:
            raise ValueError(f"there is no robot model {model!r}: choose {' or '.join(MODELS)}")
        return cls(model, MODELS[model], (MODELS[model].offset,) * units.SENSORS)

    @classmethod
    def drawn(cls, model: ModelName, seed: int) -> "Body":
        """A robot from the measured spread between sensors, and the range of the sources' constants."""
        nominal, random = cls.nominal(model), np.random.default_rng([seed, *model.encode()])

        def between(low: float, high: float) -> float:
            return float(random.uniform(low, high))

        def spread(deviation: float) -> np.ndarray:
            return np.exp(deviation * random.standard_normal(units.SENSORS).clip(-2, 2))

        side, front, rear = between(75, 90), between(0, 10), between(170, 180)
        return replace(
            nominal,
            offsets=tuple((nominal.infrared.offset * spread(nominal.infrared.offset_spread)).tolist()),
            gains=tuple(spread(nominal.infrared.gain_spread).tolist()),
            headings_deg=(side, 45.0, front, -front, -45.0, -side, -rear, rear),
            mm_per_pulse=between(0.08, 1 / 12),
            wheel_base_mm=between(51.6, 56),
            wheel_mismatch=between(-0.01, 0.01),
            slip=between(0.02, 0.1),
            motor_lag_s=between(0.02, 0.08),
            blocked_spin=between(0, 0.9),
            arm_floor=round(between(240, 249)),
            arm_per_s=between(70, 150),
            lift_clearing_sensors=between(40, 52),
            lift_hiding_camera=between(62, 95),
            jaws_open_mm=between(55, 58),
            jaws_mm_s=between(90, 150),
            jaw_mm_per_count=between(0.25, 0.3),
            camera_noise=between(2, 5),
            edge_darkening=between(0.1, 0.3),
        )

    @classmethod
    def twin(cls, calibration: Calibration, seed: int | None = None) -> "Body":
        """A robot that agrees with a calibration. What that does not measure is nominal, or drawn."""
        base = cls.nominal(calibration.model) if seed is None else cls.drawn(calibration.model, seed)
        lift = calibration.arm_lowered - calibration.arm_carrying
        return replace(
            base,
            offsets=calibration.offsets,
            gains=calibration.gains,
            mm_per_pulse=calibration.mm_per_pulse,
            wheel_base_mm=calibration.wheel_base_mm,
            arm_floor=calibration.arm_lowered,
            lift_clearing_sensors=min(base.lift_clearing_sensors, lift - 2),
            lift_hiding_camera=max(base.lift_hiding_camera, lift + 2),
            jaw_mm_per_count=calibration.jaw_mm_per_count,
        )
