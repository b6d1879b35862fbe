"""What one robot is really like. `file` holds the values, and `procedure` measures them, step by step."""

from khepera.calibration.file import RANGES, Calibration

__all__ = ["RANGES", "Calibration"]
