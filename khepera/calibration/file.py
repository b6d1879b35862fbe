"""What one robot's sensors, wheels and gripper are really like, and the YAML file that holds it."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

from khepera import units
from khepera.models import MODELS, ModelName
lazy from khepera.documents import Document

FORMAT = 2
MODEL_GAPS_MM = (5.0, 10.0, 15.0, 20.0, 25.0, 30.0, 35.0, 45.0, 60.0, 100.0)

_GRIP_DEPTH_MM = 6.0  # how far the fingertips pass the ball's centre

RANGES = {
    "format": (1, FORMAT),
    "mm_per_pulse": (0.06, 0.11),
    "wheel_base_mm": (45, 65),
    "wheel_mismatch": (-0.05, 0.05),
    "wheel_mismatch_doubt": (0, 0.05),
    "offsets": (0, 500),
    "gains": (0.1, 10),
    "true_gaps_mm": (0, 100),
    "lined_up_mm": (10, 60),
    "ball_gap_mm": (0, 40),
    "ball_diameter_mm": (20, 50),
    "stick_diameter_mm": (5, 50),
    "stick_contrast": (0.2, 1),
    "stick_sharpness": (0, 2),
    "lens_back_mm": (-30, 90),
    "lens_left_mm": (-30, 30),
    "lens_slope": (-0.2, 0.2),
    "arm_lowered": (0, 255),
    "arm_carrying": (0, 255),
    "arm_floor": (0, 255),
    "arm_highest": (0, 255),
    "arm_offset": (-30, 30),
    "dead_time_s": (0, 2),
    "jaws_shut": (0, 255),
    "jaw_mm_per_count": (-1, 1),
    "presence_empty": (0, 1023),
    "presence_held": (0, 1023),
    "reach_mm": (15, 80),
    "barrier_gap_mm": (0, 80),
    "stroke": (0, 20),
}


@dataclass(frozen=True)
class Calibration:
    """One robot, with its lab's walls, balls and stick. A value out of range raises `ValueError`.

    Gaps are from the edge of the body, and arm poses are the values to send: larger is lower.
    """

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    model: ModelName
    offsets: tuple[float, ...]  # each proximity sensor's reading with nothing near
    robot: str = "nominal"
    gains: tuple[float, ...] = (1.0,) * units.SENSORS  # against the model's response to a light wall
    mm_per_pulse: float = units.MM_PER_PULSE
    wheel_base_mm: float = units.WHEEL_BASE_MM
    ball_gap_mm: float = 10.8  # to a ball that reads like a wall at `lined_up_mm`
    ball_diameter_mm: float = 35.0
    stick_diameter_mm: float = 15.0  # as the camera measures it
    stick_contrast: float = 0.77
    arm_lowered: int = units.ARM_LOWERED
    arm_carrying: int = units.ARM_RAISED
    jaw_mm_per_count: float = units.JAW_MM_PER_COUNT
    leash: bool = False  # whether the robot follows renewed position targets smoothly

    format: int = FORMAT  # format 1 lacks all that follows, until a session has measured it
    true_gaps_mm: tuple[float, ...] = MODEL_GAPS_MM  # where a wall is when the model says `MODEL_GAPS_MM`
    lined_up_mm: float = 25.0  # a gap at which the front sensors neither saturate nor lose a wall
    wheel_mismatch: float = 0.0  # how much farther the right wheel goes for a pulse, and the left less
    wheel_mismatch_doubt: float = 0.01
    arm_floor: int = 255  # the lowest pose that presses on nothing
    arm_highest: int = 255  # where a turret stops it, if that puts the carrying pose below the camera's line
    arm_offset: float = 0.0  # what the arm reads, less what it was told
    dead_time_s: float = 0.05  # before the arm or the jaws are seen to obey
    jaws_shut: float = 0.0  # their reading
    presence_empty: float = 0.0  # the light barrier's readings
    presence_held: float = 2.0 * units.PRESENCE_THRESHOLD
    mirrored: bool = False  # whether pixel 0 is the right edge
    stick_sharpness: float = 0.9
    lens_back_mm: float = 15.0  # behind the front of the body
    lens_left_mm: float = 0.0
    lens_slope: float = 0.0  # where the middle of the image looks: leftward over forward
    reach_mm: float = 40.5  # of the lowered fingertips
    barrier_gap_mm: float = 25.5  # to a ball that just breaks the light barrier
    stroke: int = 0  # the first to try, of the task's strokes

    def __post_init__(self) -> None:
        if not (self.robot.strip() and self.robot.isprintable()):
            raise ValueError(f"the robot's name should be one line of text, not {self.robot!r}")
        for name in "offsets", "gains":
            if len(getattr(self, name)) != units.SENSORS:
                raise ValueError(f"{name} needs {units.SENSORS} values, one a sensor")
        for name, (low, high) in RANGES.items():
            values = getattr(self, name)
            for value in values if isinstance(values, tuple) else (values,):
                if not (math.isfinite(value) and low <= value <= high):
                    raise ValueError(f"{name} is {value:g}, but must be from {low:g} to {high:g}")
        if len(self.true_gaps_mm) != len(MODEL_GAPS_MM) or sorted(self.true_gaps_mm) != [*self.true_gaps_mm]:
            raise ValueError(f"true_gaps_mm needs {len(MODEL_GAPS_MM)} values, in rising order")
        if abs(self.jaw_mm_per_count) < 0.1:
            raise ValueError(
                f"jaw_mm_per_count is {self.jaw_mm_per_count:g}, but must be at least 0.1 in size"
            )
        if self.presence_held == self.presence_empty:
            raise ValueError("presence_held must differ from presence_empty")
        if self.arm_carrying > self.arm_lowered - 10:
            raise ValueError(
                "arm_carrying must be at least 10 below arm_lowered: larger values lower the arm"
            )

    @classmethod
    def nominal(cls, model: ModelName = "khepera2") -> Calibration:
        """The calibration of the simulator's nominal robot, as `khepera calibrate` finds it, rounded."""
        radius_mm = MODELS[model].radius_mm
        return cls(
            model,
            (MODELS[model].offset,) * units.SENSORS,
            ball_gap_mm=14.0,
            arm_lowered=252,
            arm_carrying=160,
            wheel_mismatch_doubt=0.0,
            lens_back_mm=radius_mm - 12,
            reach_mm=67.5 - radius_mm,
            barrier_gap_mm=51 - radius_mm,
        )

    @classmethod
    def load(cls, path: str | Path) -> Calibration:
        """Read a file of any format. Raises `ValueError`, naming the line, if it is no calibration."""
        document = Document(Path(path))
        if type(document.values.get("format")) is not int:
            raise ValueError(f"{path} is no calibration file: it lacks the line 'format: {FORMAT}', unquoted")
        if "offsets" not in document.values and "model" not in document.values:
            raise ValueError(f"{path} is no calibration file: it has no `model` and no `offsets`")
        return document.validate(cls)

    def as_yaml(self) -> str:
        """The text of the file."""
        fields = {"format": self.format, **asdict(self)}
        return "".join(f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items())

    def save(self, path: str | Path) -> None:
        """Write the file, replacing an older one only once the new one is whole."""
        draft = Path(f"{path}.part")
        draft.write_text(self.as_yaml(), encoding="utf-8")
        draft.replace(path)


def is_present(calibration: Calibration, presence: float) -> bool:
    """Whether a reading of the light barrier says that something is between the jaws."""
    return abs(presence - calibration.presence_held) <= abs(presence - calibration.presence_empty)


def jaws_mm(calibration: Calibration, jaws: float) -> float:
    """The gap between the jaws, from their reading."""
    return (jaws - calibration.jaws_shut) * calibration.jaw_mm_per_count


def grip_gap_mm(calibration: Calibration) -> float:
    """The gap at which to grip a ball: near the fingertips, but within the light barrier."""
    near_tips_mm = calibration.reach_mm - calibration.ball_diameter_mm / 2 - _GRIP_DEPTH_MM
    return max(min(near_tips_mm, calibration.barrier_gap_mm - 1.5), 1.0)
