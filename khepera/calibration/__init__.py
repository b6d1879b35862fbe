"""What one robot is really like. `file` holds the values, and `procedure` measures them."""

from khepera.calibration.file import GRASP_GAP_MM, LINED_UP_MM, RANGES, Calibration

__all__ = ["GRASP_GAP_MM", "LINED_UP_MM", "RANGES", "Calibration"]
