"""Runs a study in the simulator, on this computer (`local`) or on a `cluster`."""

from khepera_lab.runs.local import run_study

__all__ = ["run_study"]
