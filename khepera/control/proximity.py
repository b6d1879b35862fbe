"""What a proximity reading means, on a calibrated robot and in today's light."""

import math

import numpy as np

from khepera import units
from khepera.calibration.file import MODEL_GAPS_MM, Calibration
from khepera.models import MODELS, RANGE_MM

_TABLE_STEP = 4
SATURATED, _UNSATURATED = 1012, 750  # readings
_DAYLIGHT_SMOOTHING_S = 0.3
_DAYLIGHT_RISE_PER_S = 5.0  # a dead end, where every sensor sees something, must not pass for daylight


def gap_table(calibration: Calibration) -> np.ndarray:
    """For each sensor and reading, the gap to a light wall that gives it; the range, if it could be noise."""
    model = MODELS[calibration.model]
    gaps_mm = np.arange(RANGE_MM, 0, -0.25)
    true_mm = np.interp(gaps_mm, MODEL_GAPS_MM, calibration.true_gaps_mm)
    readings = np.arange(0, units.MAX_READING + 1, _TABLE_STEP) + (_TABLE_STEP - model.step) / 2
    noise = 4 * math.hypot(model.noise, model.relative_noise * model.threshold / 2)
    table = []
    for offset, gain in zip(calibration.offsets, calibration.gains, strict=True):
        gaps = np.interp((readings - offset + model.threshold) / gain, model.wall_signal(gaps_mm), true_mm)
        gaps[readings >= SATURATED] /= 2  # it is somewhere between there and touching
        table.append(np.where(readings > offset + noise, gaps, RANGE_MM))
    return np.array(table)


def table_index(reading: float) -> int:
    return min(max(int(reading), 0), units.MAX_READING) // _TABLE_STEP


def sight_mm(table: np.ndarray) -> float:
    """The farthest gap at which every forward sensor responds."""
    return min(gaps[gaps < RANGE_MM].max() for gaps in table[1:5])


def best_gap_mm(table: np.ndarray) -> float:
    """A seeming gap, 25 mm if it can be, at which the front sensors neither saturate nor see nothing."""
    nearest_mm = table[2:4, table_index(_UNSATURATED)].max()
    return float(min(max(25.0, nearest_mm), (table[2:4][table[2:4] < RANGE_MM].max() + nearest_mm) / 2 + 2))


def unlit_excess(proximity: np.ndarray, offsets: tuple[float, ...]) -> float:
    """What the sensors that see nothing read above their offsets. Even in a corner, two face the open."""
    lowest = second = math.inf
    for sensor in range(units.SENSORS):
        excess = float(proximity[sensor]) - offsets[sensor]  # in Python, NumPy's integers are slow
        lowest, second = min(lowest, excess), min(second, max(lowest, excess))
    return second + 3  # the second lowest of eight noisy readings is about this far below their mean


def smoothed(excess: float, latest: float, tick_s: float) -> float:
    return excess + (latest - excess) * tick_s / (tick_s + _DAYLIGHT_SMOOTHING_S)


def followed(daylight: float, excess: float, tick_s: float) -> float:
    """Things that are near only add to a reading, so follow a fall at once and a rise slowly."""
    return min(excess, daylight + _DAYLIGHT_RISE_PER_S * tick_s)
