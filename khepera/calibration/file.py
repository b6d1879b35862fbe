"""What one robot's sensors, wheels and gripper are really like, and the YAML file that holds it."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

from khepera import units
from khepera.models import MODELS, ModelName

FORMAT = 1
LINED_UP_MM = 25.0  # far enough that no Khepera I sensor saturates, and near enough that each responds
GRASP_GAP_MM = 9.0  # between the body and a ball, when the fingers come down

RANGES = {
    "mm_per_pulse": (0.06, 0.11),
    "wheel_base_mm": (45, 65),
    "offsets": (0, 500),
    "gains": (0.1, 10),
    "ball_gap_mm": (0, 40),
    "ball_diameter_mm": (20, 50),
    "stick_diameter_mm": (5, 50),
    "stick_contrast": (0.2, 1),
    "arm_lowered": (0, 255),
    "arm_carrying": (0, 255),
    "jaw_mm_per_count": (0.1, 0.6),
}


@dataclass(frozen=True)
class Calibration:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    model: ModelName
    offsets: tuple[float, ...]  # each proximity sensor's reading with nothing near
    robot: str = "nominal"
    gains: tuple[float, ...] = (1.0,) * units.SENSORS  # against the model's response to a light wall
    mm_per_pulse: float = units.MM_PER_PULSE
    wheel_base_mm: float = units.WHEEL_BASE_MM
    ball_gap_mm: float = 10.8  # from the body to a ball that reads like a wall at `LINED_UP_MM`
    ball_diameter_mm: float = 35.0
    stick_diameter_mm: float = 15.0  # as the camera measures it
    stick_contrast: float = 0.77
    arm_lowered: int = units.ARM_LOWERED
    arm_carrying: int = units.ARM_RAISED
    jaw_mm_per_count: float = units.JAW_MM_PER_COUNT
    leash: bool = False  # whether the robot follows renewed position targets smoothly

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
        if self.arm_carrying > self.arm_lowered - 20:
            raise ValueError(
                "arm_carrying must be at least 20 below arm_lowered: larger values lower the arm"
            )

    @classmethod
    def nominal(cls, model: ModelName = "khepera2") -> "Calibration":
        """The calibration of the simulator's nominal robot."""
        return cls(model, (MODELS[model].offset,) * units.SENSORS)

    @classmethod
    def load(cls, path: str | Path) -> "Calibration":
        from khepera.documents import Document

        document = Document(Path(path))
        if document.values.pop("format", None) != FORMAT:
            raise ValueError(f"{path} is no calibration file: it lacks the line 'format: {FORMAT}', unquoted")
        return document.validate(cls)

    def as_yaml(self) -> str:
        fields = {"format": FORMAT, **asdict(self)}
        return "".join(f"{name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items())

    def save(self, path: str | Path) -> None:
        draft = Path(f"{path}.part")
        draft.write_text(self.as_yaml(), encoding="utf-8")
        draft.replace(path)
