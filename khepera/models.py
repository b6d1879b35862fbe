"""The Khepera I and II: their size, and how their proximity sensors respond.

The responses are fitted by `benchmarks/proximity_fit.py` to Evorobot's measurements of a Khepera I (Stefano
Nolfi and colleagues) and pykhepera's of a Khepera II (Gabriel West and Andrés Lozano).
"""

from dataclasses import dataclass
from typing import Literal

lazy import numpy as np  # the watchdog imports this module, and sees no library but pyserial
lazy from numpy.typing import ArrayLike

ModelName = Literal["khepera1", "khepera2"]

RANGE_MM = 100.0
RAYS_DEG = (-36.0, -12.0, 12.0, 36.0)  # a sensor's beam, as rays about its heading
HEADINGS_DEG = (78.0, 45.0, 9.0, -9.0, -45.0, -78.0, 180.0, 180.0)
# Forward and to the left of the centre, on a Khepera I (Player). The II's are scaled by its size.
_POSITIONS_MM = ((10, 24), (19, 17), (25, 6), (25, -6), (19, -17), (10, -24), (-24, -10), (-24, 10))
_KHEPERA1_BACKGROUND = 14  # it reads 0 to 10 in the open (Evorobot), and a II mostly 44 to 152 (pykhepera)

FINGERS_MM = 40.5  # how far the lowered fingers reach beyond the body (Webots)


@dataclass(frozen=True)
class Model:
    """A reading is `offset + max(0, gain * strength * echo - threshold)`, in steps, up to `top`."""

    radius_mm: float
    strength: float
    softening_mm: float
    threshold: float
    offset: float
    step: int
    top: int
    noise: float  # standard deviation, in counts
    relative_noise: float
    gain_spread: float  # standard deviation of the logarithm, between sensors
    offset_spread: float

    @property
    def positions_mm(self) -> np.ndarray:
        return np.array(_POSITIONS_MM) * self.radius_mm / MODELS["khepera1"].radius_mm

    def wall_signal(self, gap_mm: np.ndarray, bearing_deg: np.ndarray | float = 0.0) -> np.ndarray:
        """What a sensor of gain 1 receives from a light wall at a gap, and a bearing off its heading."""
        facing = np.cos(np.radians(np.add.outer(bearing_deg, RAYS_DEG))).clip(1e-6)
        distance_mm = np.minimum(np.asarray(gap_mm)[..., None] / facing, RANGE_MM)
        return self.strength * np.mean(facing * echo(distance_mm, self.softening_mm), axis=-1)


def echo(distance_mm: np.ndarray | float, softening_mm: float) -> np.ndarray | float:
    """The light that comes back along one ray: an inverse square, which reaches zero at the range."""
    return 1 / (distance_mm**2 + softening_mm**2) - 1 / (RANGE_MM**2 + softening_mm**2)


MODELS: dict[str, Model] = {
    "khepera1": Model(27.5, 1.06e6, 8.4, 428.0, 2.7, 1, 1023, 3.0, 0.03, 0.27, 0.0),
    "khepera2": Model(35.0, 1.24e5, 1.0, 0.0, 64.0, 4, 1020, 3.0, 0.02, 0.1, 0.49),
}


def possible_models(proximity: ArrayLike) -> list[ModelName]:
    """The models that could give these readings of the eight sensors, the likelier first.

    Even in a corner two sensors face the open, where only a Khepera I reads next to nothing. Daylight hides
    that, so the proof of a II is that its readings come in steps.
    """
    readings = np.atleast_2d(proximity).round()
    if np.sort(np.median(readings, axis=0))[1] <= _KHEPERA1_BACKGROUND:
        return ["khepera1"]
    in_steps = np.mean(readings % MODELS["khepera2"].step == 0) > 0.95
    return ["khepera2"] if in_steps else ["khepera2", "khepera1"]
